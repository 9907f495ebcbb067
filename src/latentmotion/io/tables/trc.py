"""TRC marker files, as Motion Analysis and OpenSim write them."""

from pathlib import Path

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.checks import check_declared, lacks_rate
from latentmotion.io.markers import point_columns, without_zeroed_markers
from latentmotion.io.names import escape, unescape
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.channels import read_channels, with_clock, with_counter
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.csv_writer import format_rows
from latentmotion.io.tables.numbers import header_number, is_number, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.io.text import write_text
from latentmotion.io.unit_names import spell_unit
from latentmotion.messages import listed, warn
from latentmotion.motion.recording import Recording, names_of, units_of
from latentmotion.motion.units import factor_between, measure_of

_KEYS = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"
_NO_UNIT = "unknown"


def find_header(sheet: Sheet) -> int | None:
    keys = sheet.find("datarate\t", "datarate ", within=12)
    return None if keys is None else sheet.find("frame#", "frame #", "frame\t", within=keys + 6)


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
    names = _marker_names(sheet.filled(header)[2:], n_axes // 3, n_markers)
    # Space-separated rows cannot show which marker is absent, so they must be whole.
    shortest = None if sheet.separator == " " else 2
    body = check_widths(sheet[header + 1 + has_axes :], 2 + 3 * len(names), shortest=shortest, step=3)
    unit = spell_unit(stated.get("units", "").replace(_NO_UNIT, ""))
    columns = [
        Column(2 + 3 * i + j, f"{name}_{axis}", unit)
        for i, name in enumerate(names)
        for j, axis in enumerate("xyz")
    ]
    recording = without_zeroed_markers(read_channels(body, columns))
    check_declared(sheet.place(keys + 1), n_frames, len(body))
    check_declared(sheet.place(keys + 1), n_markers, len(names), "markers")
    frames, times = read_numbers(body, [0, 1]).T
    # Scripts often fill the time column with zeros, frame numbers or milliseconds.
    if rate and rate > 1 and len(times) > 1 and not 0 < np.median(np.diff(np.nan_to_num(times))) < 1:
        return with_counter(recording, body, frames, rate)
    return with_clock(recording, body, times, rate or None)


def _marker_names(cells: list[str], n_columns: int, declared: float | None) -> list[str]:
    """A name stands over its three columns or over each of them, or the names just follow each other."""
    names = list(filter(None, cells)) if any(cells[1::3] + cells[2::3]) else cells[::3]
    if len(names) == 3 * (declared or 0) and all(name[-1:] in ("x", "X") for name in names[::3]):
        names = [name[:-1].rstrip("_. ") for name in names[::3]]
    elif len(names) == 1 and len(names[0].split()) == declared:
        names = names[0].split()
    names += [""] * (n_columns - len(names))
    return [unescape(name) or f"marker{number}" for number, name in enumerate(names, 1)]


def write_trc(path: Path, recording: Recording) -> None:
    """Channels `Name_x`, `Name_y` and `Name_z` become a marker. Joint rotations become joint positions."""
    # Reading a table would otherwise wait for the import of the kinematics.
    from latentmotion.motion.kinematics import as_points, turning_rig

    if recording.rate is None or recording.times is None:
        raise lacks_rate(f"{path}: TRC", recording)
    times, recording = recording.times, as_points(recording) if turning_rig(recording) else recording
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
    rows = format_rows(np.column_stack([times.round(9), values]), "\t")
    write_text(path, "\n".join([*lines, *(f"{number}\t{row}" for number, row in enumerate(rows, 1)), ""]))


def _markers(path: Path, recording: Recording) -> tuple[list[str], np.ndarray, str]:
    """The markers' names, and their coordinates in one unit of length."""
    channels, units = names_of(recording), units_of(recording)
    markers = {
        name: columns
        for name, columns in point_columns(recording).items()
        if all(measure_of(units[column])[0] in ("", "length") for column in columns)
    }
    columns = [column for found in markers.values() for column in found]
    if others := [channels[column] for column in sorted(set(range(len(channels))) - set(columns))]:
        raise InputError(
            f"{path}: TRC holds only points named Name_x, Name_y and Name_z, "
            f"and {recording.name} has {listed(others)}; choose channels, or write CSV"
        )
    unit = next(filter(None, units), "")
    if not unit:
        warn(f"{path}: {recording.name} states no unit of length, which other programs need; give the units")
    factors = [factor_between(units[column], unit) for column in columns]
    return list(markers), recording.values[:, columns] * factors, unit
