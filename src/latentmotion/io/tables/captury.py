"""Captury's CSV export."""

from latentmotion.io.checks import check_declared
from latentmotion.io.names import channel_name, spread_names
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.channels import read_channels, with_counter
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.numbers import header_number, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.io.unit_names import spell_unit
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording

_COUNTERS = ("frame", "sub frame", "annotations")
_MATRIX = 9

# A column's group, component and unit; None for one that is not a channel.
Heading = tuple[str, str, str] | None


def find_header(sheet: Sheet) -> int | None:
    if not any("captury" in row[:400].lower() for row in sheet.rows[:6]):
        return None
    header = sheet.find("frame\tsub frame", within=12)
    return header if header and header + 1 < len(sheet) else None


def read(sheet: Sheet, header: int, options: ReadOptions) -> Recording:
    """The frames, without the cameras' calibration that follows them. The export states no rate."""
    width = len(sheet.filled(header + 1))
    names, components, units = (sheet.cells(row, width)[:width] for row in (header - 1, header, header + 1))
    headings: list[Heading] = [
        None if component.lower() in _COUNTERS else (name, component, unit)
        for name, component, unit in zip(spread_names(names), components, units, strict=True)
    ]
    body = sheet[header + 2 : sheet.find("camera calibration")]
    n_cells = (
        sorted(row.rstrip().count("\t") + 1 for row in body.rows)[len(body) // 2] if body.rows else width
    )
    headings = _aligned(headings, n_cells, sheet.name) if n_cells > width else headings
    body = check_widths(body, len(headings))
    columns = [
        Column(i, channel_name(*found[:2]), _unit(*found)) for i, found in enumerate(headings) if found
    ]
    recording = read_channels(body, columns)
    if (count := sheet.find("frames\t", within=header)) is not None:
        check_declared(sheet.place(count), header_number(sheet, count, sheet.cells(count)[1]), len(body))
    return with_counter(recording, body, read_numbers(body, [0])[:, 0], options.rate)


def _unit(group: str, component: str, unit: str) -> str:
    """The header calls the rotations of the head's end millimetres."""
    return (
        "deg" if group.lower().endswith("rotations") else "" if unit.lower() == "ratio" else spell_unit(unit)
    )


def _aligned(headings: list[Heading], n_cells: int, file: str) -> list[Heading]:
    """Captury Live's rows hold more than its header names: angles after the positions of each limb's end,
    and a rotation matrix before the varus angles. Without room for them, later columns get wrong names."""
    groups = [found[0].lower() if found else "" for found in headings]
    aligned: list[Heading] = []
    for heading, group, following in zip(headings, groups, [*groups[1:], ""], strict=True):
        aligned.append(heading)
        limb = group.removesuffix("positions")
        if limb.endswith("end") and not following.startswith(limb) and len(aligned) + 3 <= n_cells:
            aligned += [None] * 3
    varus = next(
        (i for i, found in enumerate(aligned) if found and "varus" in found[0].lower()), len(aligned)
    )
    if len(aligned) + _MATRIX == n_cells:
        aligned[varus:varus] = [None] * _MATRIX
    if len(aligned) == n_cells:
        return aligned
    warn(f"{file}: its rows have {n_cells} cells for {len(headings)} names, which may be shifted")
    return headings + [None] * (n_cells - len(headings))
