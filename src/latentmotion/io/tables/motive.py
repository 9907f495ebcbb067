"""OptiTrack Motive's CSV export."""

from collections import Counter

from latentmotion.io.checks import check_declared
from latentmotion.io.names import spread_names, without_subject
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.channels import read_channels, with_clock
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.numbers import header_number, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.io.unit_names import spell_unit
from latentmotion.messages import listed, warn
from latentmotion.motion.recording import Recording


def find_header(sheet: Sheet) -> int | None:
    return sheet.find("format version\t", within=12)


def read(sheet: Sheet, top: int, options: ReadOptions) -> Recording:
    """Positions and rotations. The errors and quality figures beside them are not movement."""
    cells = sheet.cells(top)
    stated = {key.lower(): value for key, value in zip(cells[::2], cells[1::2], strict=False)}
    header = sheet.find("frame\t", within=top + 12)
    if header is None or header < top + 4:
        raise sheet.error(top, "the rows that name the columns of this Motive export are missing")
    # The rows between the names and the kinds hold IDs and, from Motive 3.1 on, parents.
    width = max(len(sheet.filled(row)) for row in (header - 1, header))
    types = next((row for row in range(top, header - 2) if sheet.cells(row, 2)[1].lower() == "type"), top + 1)
    rows = [sheet.cells(row, width) for row in (types, types + 1, header - 1, header)]
    body = check_widths(sheet[header + 1 :], width, shortest=2, step=3)
    recording = read_channels(body, _columns(sheet.name, rows, stated))
    check_declared(
        sheet.place(top), header_number(sheet, top, stated.get("total exported frames")), len(body)
    )
    rate = header_number(sheet, top, stated.get("export frame rate") or stated.get("capture frame rate"))
    return with_clock(recording, body, read_numbers(body, [1])[:, 0], rate or None)


def _columns(file: str, rows: list[list[str]], stated: dict[str, str]) -> list[Column]:
    types, names, kinds, axes = rows
    types, names = spread_names(types), spread_names(names)
    bones = [name for kind, name in zip(types, names, strict=False) if kind.lower() == "bone"]
    names = without_subject(names, bones)
    length = spell_unit(stated.get("length units", ""))
    turning = ("q", "") if stated.get("rotation type", "quaternion").lower() == "quaternion" else ("r", "deg")
    prefixes = {"position": ("", length), "rotation": turning}
    moving = [i for i in range(2, min(map(len, rows))) if kinds[i].lower() in prefixes]
    unlabeled = {i for i in moving if names[i].lower().startswith("unlabeled")}
    if unlabeled and len(unlabeled) < len(moving):
        strays = dict.fromkeys(names[i] for i in sorted(unlabeled))
        warn(f"{file}: left out, as they are other markers in each take: {listed(strays)}")
        moving = [i for i in moving if i not in unlabeled]
    # An asset's expected marker has the name of the one that was seen.
    n_types = Counter(name for _, name in {(types[i], names[i]) for i in moving})
    columns = []
    for i in moving:
        name = (
            f"{types[i]} {names[i]}" if n_types[names[i]] > 1 and types[i].lower() != "marker" else names[i]
        )
        prefix, unit = prefixes[kinds[i].lower()]
        columns.append(Column(i, f"{name}_{prefix}{axes[i].lower()}", unit))
    return columns
