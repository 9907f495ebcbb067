"""TRC marker files, as Motion Analysis and OpenSim write them."""

from pathlib import Path

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.messages import check_count, listed, warn
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.csv_writer import escape, format_rows, unescape
from latentmotion.io.tables.layout import check_widths, header_number
from latentmotion.io.tables.numbers import is_number, read_numbers
from latentmotion.io.tables.sequences import read_channels, with_clock, with_counter
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.text import write_text
from latentmotion.io.units import spell_unit
from latentmotion.motion.kinematics import Rig, as_points
from latentmotion.motion.recording import Recording
from latentmotion.motion.units import factor_between, measure_of

_KEYS = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"
_NO_UNIT = "unknown"


def find_header(sheet: Sheet) -> int | None:
    keys = sheet.find("datarate\t", "datarate ", within=12)
    return None if keys is None else sheet.find("frame#", "frame #", within=keys + 6)


def read(sheet: Sheet, header: int, options: ReadOptions) -> Recording:
    keys = sheet.find("datarate") or 0
    stated = dict(
        zip(*(" ".join(sheet.filled(row)).lower().split() for row in (keys, keys + 1)), strict=False)
    )
    rate, n_frames, n_markers = (
        header_number(sheet, keys + 1, stated.get(key)) for key in ("datarate", "numframes", "nummarkers")
    )
    has_axes = header + 1 < len(sheet) and not is_number(sheet.cells(header + 1)[0])
    n_axes = sum(map(bool, sheet.cells(header + 1))) if has_axes else 0
    names = _marker_names(sheet.filled(header)[2:], n_axes // 3)
    # Space-separated rows cannot show which marker is absent, so they must be whole.
    shortest = None if sheet.separator == " " else 2
    body = check_widths(sheet[header + 1 + has_axes :], 2 + 3 * len(names), shortest=shortest, step=3)
    unit = spell_unit(stated.get("units", "").replace(_NO_UNIT, ""))
    columns = [
        Column(2 + 3 * i + j, f"{name}_{axis}", unit)
        for i, name in enumerate(names)
        for j, axis in enumerate("xyz")
    ]
    recording = read_channels(body, columns)
    check_count(sheet.name, n_frames, len(body))
    check_count(sheet.name, n_markers, len(names), "markers")
    frames, times = read_numbers(body, [0, 1]).T
    if rate and len(times) > 1 and not np.nan_to_num(times).any():
        return with_counter(recording, body, frames, rate)
    return with_clock(recording, body, times, rate or None)


def _marker_names(cells: list[str], at_least: int) -> list[str]:
    """A name stands over its three columns, or the names follow each other with no room between them."""
    names = list(filter(None, cells)) if any(cells[1::3] + cells[2::3]) else cells[::3]
    names += [""] * (at_least - len(names))
    return [unescape(name) or f"marker{number}" for number, name in enumerate(names, 1)]


def write_trc(path: Path, recording: Recording) -> None:
    """Channels `Name_x`, `Name_y` and `Name_z` become a marker. Joint rotations become joint positions."""
    if recording.rate is None or recording.times is None:
        raise InputError(f"{path}: TRC needs a frame rate, and {recording.name} has none; give the rate")
    if recording.skeleton and recording.channels and len(Rig.of(recording).turned):
        recording = as_points(recording)
    names, values, unit = _markers(path, recording)
    rate, n_frames = f"{recording.rate:.10g}", len(recording)
    lines = [
        f"PathFileType\t4\t(X/Y/Z)\t{escape(path.name)}",
        "\t".join(_KEYS.split()),
        "\t".join(map(str, [rate, rate, n_frames, len(names), unit or _NO_UNIT, rate, 1, n_frames])),
        "Frame#\tTime\t" + "".join(f"{escape(name)}\t\t\t" for name in names),
        "\t\t" + "\t".join(f"{axis}{number}" for number in range(1, len(names) + 1) for axis in "XYZ"),
        "",
    ]
    rows = format_rows(np.column_stack([np.round(np.asarray(recording.times), 9), values]), "\t")
    write_text(path, "\n".join([*lines, *(f"{number}\t{row}" for number, row in enumerate(rows, 1)), ""]))


def _markers(path: Path, recording: Recording) -> tuple[list[str], np.ndarray, str]:
    """The markers' names, and their coordinates in one unit of length."""
    channels = recording.channels or [f"column {i + 1}" for i in range(recording.values.shape[1])]
    units = recording.units or [""] * len(channels)
    axes: dict[str, dict[str, int]] = {}
    for column, (name, unit) in enumerate(zip(channels, units, strict=True)):
        if (
            name[-2:-1] in ("_", ".", " ")
            and name[-1] in "xyzXYZ"
            and (not unit or measure_of(unit)[0] == "length")
        ):
            axes.setdefault(name[:-2], {})[name[-1].lower()] = column
    markers = {name: found for name, found in axes.items() if len(found) == 3}
    columns = [found[axis] for found in markers.values() for axis in "xyz"]
    if others := [channels[column] for column in sorted(set(range(len(channels))) - set(columns))]:
        raise InputError(
            f"{path}: TRC holds only points named Name_x, Name_y and Name_z, "
            f"and {recording.name} has {listed(others)}; choose channels, or write CSV"
        )
    unit = next(filter(None, units), "")
    if not unit:
        warn(f"{path}: {recording.name} states no unit of length, which other programs need; give the units")
    return (
        list(markers),
        recording.values[:, columns] * [factor_between(units[i], unit) for i in columns],
        unit,
    )
