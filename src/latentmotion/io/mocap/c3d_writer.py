"""Write points, and other channels as analog samples, to C3D."""

from __future__ import annotations

from pathlib import Path

import ezc3d
import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.atomic import replacing
from latentmotion.io.checks import lacks_rate
from latentmotion.io.clock import with_lost_frames_as_gaps
from latentmotion.io.markers import point_columns
from latentmotion.io.mocap.c3d import POINT_KINDS
from latentmotion.io.mocap.c3d_file import LONGEST_SHORT_COUNT
from latentmotion.messages import quoted
from latentmotion.motion.kinematics import as_points, turning_rig
from latentmotion.motion.recording import Recording, names_of, units_of
from latentmotion.motion.units import measure_of

_LIST_LENGTH = 255


def write_c3d(path: Path, recording: Recording) -> None:
    """Write a C3D file. Channels `Name_x`, `Name_y` and `Name_z` become a point, flagged invalid in gaps;
    joint rotations become the joints' positions; any other channel becomes an analog one."""
    if recording.rate is None:
        raise lacks_rate(f"{path}: C3D", recording)
    recording = with_lost_frames_as_gaps(_with_joint_positions(recording))
    channels, units = names_of(recording), units_of(recording)
    if too_long := [name for name in channels if len(name.encode()) > _LIST_LENGTH]:
        raise InputError(f"{path}: C3D names hold {_LIST_LENGTH} bytes, and {quoted(too_long[0])} is longer")
    file = ezc3d.c3d()
    for group in ("POINT", "ANALOG"):
        file["parameters"][group]["RATE"]["value"] = np.array([recording.rate], float)
    in_points = _add_points(file, recording)
    analog = [column for column in range(len(channels)) if column not in in_points]
    _set_list(file, "ANALOG", "LABELS", [channels[column] for column in analog])
    _set_list(file, "ANALOG", "UNITS", [units[column] for column in analog])
    if analog:
        file["data"]["analogs"] = recording.values[:, analog].T[None].copy()
    else:
        file["parameters"]["ANALOG"]["RATE"]["value"] = np.zeros(1)
    _set_frame_span(file, recording)
    with replacing(path) as temporary:
        written = temporary.with_suffix(".c3d")  # ezc3d appends this suffix to any other
        file.write(str(written))
        written.replace(temporary)


def _with_joint_positions(recording: Recording) -> Recording:
    if (rig := turning_rig(recording)) is None:
        return recording
    points = as_points(recording)
    replaced = {*rig.skeleton.channels, *names_of(points)}
    rest = recording.take_channels([i for i, name in enumerate(names_of(recording)) if name not in replaced])
    return points.replace(
        values=np.hstack([points.values, rest.values]),
        channels=names_of(points) + names_of(rest),
        units=units_of(points) + units_of(rest),
    )


def _add_points(file: ezc3d.c3d, recording: Recording) -> set[int]:
    """Store each triple whose unit C3D can state for a point, and return the columns taken."""
    triples, units = point_columns(recording), units_of(recording)
    unit_of = {name: units[at[0]] for name, at in triples.items() if len({units[i] for i in at}) == 1}
    length = next((unit for unit in unit_of.values() if measure_of(unit)[0] == "length"), "")
    labels = [name for name, unit in unit_of.items() if unit in (length, *filter(None, POINT_KINDS.values()))]
    file.add_parameter("POINT", "UNITS", [length])
    for kind, unit in POINT_KINDS.items():
        if unit and (members := [name for name in labels if unit_of[name] == unit]):
            _set_list(file, "POINT", f"{kind}S", members)
            file.add_parameter("POINT", f"{kind}_UNITS", [unit])
    _set_list(file, "POINT", "LABELS", labels)
    columns = np.array([triples[name] for name in labels], int).reshape(-1, 3)
    points = recording.values[:, columns].T.copy()
    gaps = ~np.isfinite(points).all(0, keepdims=True)
    file["data"]["points"] = np.where(gaps, np.nan, points)
    file["data"]["meta_points"] = {"residuals": -gaps.astype(float)}
    return set(columns.ravel().tolist())


def _set_list(file: ezc3d.c3d, group: str, name: str, entries: list[str]) -> None:
    for part, first in enumerate(range(0, len(entries), _LIST_LENGTH), 1):
        file.add_parameter(group, f"{name}{part}" if first else name, entries[first : first + _LIST_LENGTH])


def _set_frame_span(file: ezc3d.c3d, recording: Recording) -> None:
    start = 0 if recording.times is None else round(recording.times[0] * (recording.rate or 0))
    if 0 < start < LONGEST_SHORT_COUNT - len(recording):
        file["header"]["points"]["first_frame"] = start
    if len(recording) >= LONGEST_SHORT_COUNT:
        file.add_parameter("POINT", "LONG_FRAMES", [float(len(recording))])
