"""Read the points and analog channels of C3D files."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.markers import without_zeroed_markers
from latentmotion.io.mocap.c3d_file import C3dFile
from latentmotion.io.names import distinct
from latentmotion.io.unit_names import spell_unit
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording

# Vicon stores model outputs as points, and lists their labels in these parameters; with their usual units.
POINT_KINDS = {"ANGLE": "deg", "FORCE": "N", "MOMENT": "Nmm", "POWER": "W", "SCALAR": ""}


def read_c3d(path: Path, *, field: str | None = None) -> Recording:
    """Read a C3D file, with NaN for points that are flagged invalid.

    Args:
        field: "points", "analog" (at its own rate), or "points,analog" (at the points' rate). The default is
            the points, with the analog channels if they have the same rate.
    """
    fields = {name.strip().lower().removesuffix("s") for name in field.split(",")} if field else set()
    if not fields <= {"point", "analog"}:
        raise InputError(f"{path}: the fields of a C3D file are points and analog, not {field!r}")
    file = C3dFile(path)
    first, points, analog = file.frames()
    n_analog = _count_analog(file, analog.shape[1])
    present = {name for name, count in (("point", file.n_points), ("analog", n_analog)) if count}
    if absent := fields - present:
        raise InputError(f"{path}: the file has no {absent.pop()} channels")
    if not fields:
        fields = present if n_analog == analog.shape[1] or not file.n_points else {"point"}
        if not file.n_points:
            warn(f"{path}: the file has no points; its analog channels were read")
    with np.errstate(invalid="ignore", over="ignore"):
        parts = [without_zeroed_markers(_points(file, points, first))] if "point" in fields else []
        parts += [_analog(file, analog, n_analog, first)] if "analog" in fields else []
    if len(parts) == 1:
        return parts[0]
    if len(parts[0]) != len(parts[1]):
        from latentmotion.io.collection.joining import join_on_time  # SciPy's filters are slow to import

        return join_on_time(parts, ["points", "analog"])
    channels = distinct(name for part in parts for name in part.channels or ())
    units = [unit for part in parts for unit in part.units or ()]
    return parts[0].replace(values=np.hstack([part.values for part in parts]), channels=channels, units=units)


def _count_analog(file: C3dFile, words: int) -> int:
    used = [*file.numbers("ANALOG:USED", unsigned=True), 0][0] if words else 0
    if words and (not used >= 1 or used % 1 or words % used):
        raise InputError(
            f"{file.path}: a frame's {words} analog samples do not fit ANALOG:USED, which is {used}"
        )
    return int(used)


def _padded(entries: list, count: int, filler: object) -> list:
    return [*entries[:count], *[filler] * (count - len(entries))]


def _labels(file: C3dFile, group: str, count: int) -> list[str]:
    labels = _padded(file.texts(f"{group}:LABELS"), count, "")
    return distinct(label or f"{group.lower()}{number}" for number, label in enumerate(labels, 1))


def _points(file: C3dFile, stored: np.ndarray, first: int) -> Recording:
    values = stored[..., :3].astype(float) * (file.scale if file.scale > 0 else 1.0)
    values[(stored[..., 3] < 0) | ~np.isfinite(values).all(-1)] = np.nan
    labels = _labels(file, "POINT", file.n_points)
    units = dict.fromkeys(labels, spell_unit([*file.texts("POINT:UNITS"), ""][0]))
    for kind, usual in POINT_KINDS.items():
        unit = spell_unit([*file.texts(f"POINT:{kind}_UNITS"), usual][0])
        units |= dict.fromkeys(file.texts(f"POINT:{kind}S"), unit)
    channels = [f"{label}_{axis}" for label in labels for axis in "xyz"]
    return _recording(
        file, values.reshape(len(values), -1), channels, [units[name[:-2]] for name in channels], first, 1
    )


def _analog(file: C3dFile, stored: np.ndarray, count: int, first: int) -> Recording:
    unsigned = [text.upper() for text in file.texts("ANALOG:FORMAT")] == ["UNSIGNED"]
    samples = stored.reshape(-1, count)
    if unsigned and samples.dtype.kind == "i":
        samples = samples.astype(np.uint16)
    offsets = np.array(_padded(file.numbers("ANALOG:OFFSET", unsigned=unsigned), count, 0), float)
    scales = np.array(_padded(file.numbers("ANALOG:SCALE"), count, 1), float)
    values = (samples - offsets) * scales * [*file.numbers("ANALOG:GEN_SCALE"), 1][0]
    values[np.isinf(values)] = np.nan
    units = [spell_unit(unit) for unit in _padded(file.texts("ANALOG:UNITS"), count, "")]
    return _recording(file, values, _labels(file, "ANALOG", count), units, first, stored.shape[1] // count)


def _recording(
    file: C3dFile, values: np.ndarray, channels: list[str], units: list[str], first: int, per_frame: int
) -> Recording:
    stated = file.rate or [*file.numbers("POINT:RATE"), 0.0][0]
    # The shortest decimal that the stored single-precision number stands for: 59.94, not 59.939998.
    rate = float(str(np.float32(stated))) * per_frame or None
    recording = Recording(values, channels, units, rate, source=str(file.path))
    if rate is None or first <= 1:
        return recording
    return recording.replace(times=(np.arange(len(values)) + (first - 1) * per_frame) / rate)
