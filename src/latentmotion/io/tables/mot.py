"""OpenSim's motion and storage files."""

import re
from pathlib import Path

import numpy as np

from latentmotion.io.checks import check_declared, lacks_rate
from latentmotion.io.names import escape, unescape
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.channels import read_channels, with_clock
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.csv_writer import format_rows
from latentmotion.io.tables.numbers import header_number, is_number, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.io.text import write_text
from latentmotion.motion.recording import Recording, names_of, units_of
from latentmotion.motion.units import factor_between

_VECTORS = {
    "vec3": "x y z",
    "unitvec3": "x y z",
    "quaternion": "qw qx qy qz",
    "vec6": "1 2 3 4 5 6",
    "spatialvec": "1 2 3 4 5 6",
}
_TRANSLATION = re.compile(r"(?:_t[xyz]|_?trans(?:lation)?_?[xyz]|_[xyz]_?trans(?:lation)?)(?:_[lr])?$")
# OpenSim works in SI units, and its tools name columns in these ways.
_UNITS = {
    re.compile(r"(?:torque|moment)(?:_[lr\d])?(?:_?m?[xyz])?$|(?:^|_)m[xyz]$"): "Nm",
    re.compile(r"force(?:_?[lr\d])?_p[xyz]$"): "m",
    re.compile(r"force(?:(?:_?[lr\d])?_v[xyz])?$|(?:^|_)f[xyz]$"): "N",
    _TRANSLATION: "m",
    re.compile(r"_(?:q[wxyz]|[xyz])$|activation|fiber_length|excitation"): "",
}
_HEADER_CHARACTERS = 4000


def with_flat_cells(text: str) -> str:
    """In a table of vectors, each cell is `x,y,z`; as columns of their own they are like any others."""
    found = re.search(r"^datatype=(\w+)", text[:_HEADER_CHARACTERS], re.IGNORECASE | re.MULTILINE)
    return text.translate(str.maketrans(",", "\t", "~[]")) if found and found[1].lower() in _VECTORS else text


def find_header(sheet: Sheet) -> int | None:
    return sheet.find("endheader", within=200)


def read(sheet: Sheet, end: int, options: ReadOptions) -> Recording:
    if end + 1 == len(sheet):
        raise sheet.error(end, "the file ends after its header")
    lines = [" ".join(sheet.filled(row)) for row in range(end)]
    pairs = [re.split(r"\s*=\s*|\s+", line, maxsplit=1) for line in lines]
    stated = {pair[0].lower(): (row, pair[1]) for row, pair in enumerate(pairs) if len(pair) == 2}
    texts = {key: value for key, (_, value) in stated.items()}
    headings = sheet.filled(end + 1)
    headings = headings[0].split() if len(headings) == 1 else headings
    if is_number(headings[0]):
        raise sheet.error(end + 1, "the names of the columns are missing")
    parts = _VECTORS.get(texts.get("datatype", "").lower(), "").split()
    clock = next((i for i, name in enumerate(headings) if name.lower() == "time"), 0)
    names = [unescape(name) for name in headings]
    names = [names[0], *(f"{name}_{part}" for name in names[1:] for part in parts)] if parts else names
    units = [unescape(unit) for unit in texts.get("channelunits", "").split("|")]
    if len(units) != len(names):
        units = [""] * len(names) if parts else _implied_units(names, lines, texts.get("indegrees", ""))
    body = check_widths(sheet[end + 2 :], len(names))
    recording = read_channels(body, [Column(i, name, units[i]) for i, name in enumerate(names) if i != clock])
    for key in stated.keys() & {"nrows", "datarows"}:
        check_declared(sheet.place(stated[key][0]), header_number(sheet, *stated[key]), len(body))
    rate = header_number(sheet, *stated["datarate"]) if "datarate" in stated else None
    return with_clock(recording, body, read_numbers(body, [clock])[:, 0], rate or None)


def _implied_units(names: list[str], header: list[str], in_degrees: str) -> list[str]:
    """Units from the columns' names. The rest are angles, in a file of coordinates."""
    keys = [re.sub(r"/(value|speed)$|_u$", "", name.lower()) for name in names]
    units = [next((unit for ending, unit in _UNITS.items() if ending.search(key)), None) for key in keys]
    title = " ".join(header[:1]).lower()
    is_degrees = in_degrees.lower() == "yes" or (
        not in_degrees and "angles are in degrees" in " ".join(header).lower()
    )
    has_coordinates = "coordinates" in title or any(map(_TRANSLATION.search, keys))
    angle = "deg" if is_degrees else "rad" if has_coordinates and in_degrees else ""
    per = "/s" if title in ("speeds", "velocities") else "/s^2" if title == "accelerations" else ""
    suffixes = ["/s" if name.endswith(("/speed", "_u")) else per for name in names]
    measured = [angle if unit is None else unit for unit in units]
    return [unit and unit + suffix for unit, suffix in zip(measured, suffixes, strict=True)]


def write_mot(path: Path, recording: Recording) -> None:
    """OpenSim takes one unit for all angles, and metres for translations, so those are converted."""
    if recording.times is None:
        raise lacks_rate(f"{path}: MOT", recording)
    (n_frames, n_channels), names, units = recording.values.shape, names_of(recording), units_of(recording)
    angle = "deg" if "deg" in units else "rad"
    wanted = ["m" if _TRANSLATION.search(name.lower()) else angle for name in names]
    factors = [
        factor_between(unit, target) if unit else None for unit, target in zip(units, wanted, strict=True)
    ]
    written = [
        target if factor else unit for unit, target, factor in zip(units, wanted, factors, strict=True)
    ]
    header = [
        "Coordinates",
        "version=1",
        f"nRows={n_frames}",
        f"nColumns={n_channels + 1}",
        f"inDegrees={'yes' if angle == 'deg' else 'no'}",
        *([f"DataRate={recording.rate:.10g}"] if recording.rate else []),
        "channelUnits=" + "|".join(map(escape, ["s", *written])),
        "endheader",
        "\t".join(["time", *map(escape, names)]),
    ]
    table = np.column_stack(
        [recording.times.round(9), recording.values * [factor or 1 for factor in factors]]
    )
    write_text(path, "\n".join([*header, *format_rows(table, "\t"), ""]))
