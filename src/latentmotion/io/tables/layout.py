"""Where a table's header and body lie, and whether its rows are whole."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace

from latentmotion.io.frame_rows import MAX_FRAMES
from latentmotion.io.messages import NoRecordingError, quoted
from latentmotion.io.tables.columns import Role, role_of
from latentmotion.io.tables.numbers import GAPS, is_number, is_word, parse_number
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.units import known_unit

_COMMENT = re.compile(r" *(?:#(?![A-Z/0]{3})|//|%)[#\t ]?")
_RATE = re.compile(
    r"\W*(?:(?:update|output|sampl(?:e|ing)|frame|data)[ _]?(?:rate|frequency)|rate|frequency|fps)"
    r"\s*(?:[(\[]hz[)\]])?[\s:=]+(\d+(?:[.,]\d+)?)\s*(?:hz|fps)?\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """A sheet in parts. A table without a header has empty `headings`, one per column."""

    preamble: Sheet
    headings: list[str]
    units: list[str]
    body: Sheet

    @property
    def rate(self) -> float | None:
        """The rate that a line above the table states, such as `// Update Rate: 100.0Hz`."""
        found = next(filter(None, (_RATE.fullmatch(row.strip()[:100]) for row in self.preamble.rows)), None)
        return parse_number(found[1]) or None if found else None


def check_widths(body: Sheet, width: int, *, shortest: int | None = None, step: int = 1) -> Sheet:
    """The body with `width` cells or more in every row. Cells past the width must be empty.

    Formats that let a row end early, after `shortest` cells and a multiple of `step` more, have it padded.
    """
    rows = list(body.rows)
    counts = [row.count("\t") + 1 for row in rows]
    is_closed = counts.count(width + 1) > max(len(rows) / 2, 1)
    if step > 1 and len(rows) > 1 and min(counts[:-1]) >= width:
        shortest = None  # A last row that alone is short has been cut.
    for index, (row, n_cells) in enumerate(zip(body.rows, counts, strict=True)):
        if n_cells > width:
            n_cells = max(width, row.rstrip().count("\t") + 1)
        elif n_cells == width and is_closed and row.endswith("\t"):
            n_cells -= 1  # Its last separator closes the row, as in the others, so a cell has been lost.
        elif shortest is not None and n_cells >= shortest and (n_cells - shortest) % step == 0:
            rows[index], n_cells = row + "\t" * (width - n_cells), width
        if n_cells != width:
            hint = "; the file seems to be cut short" if index == len(rows) - 1 and n_cells < width else ""
            raise body.error(index, f"has {n_cells} cells, where the table has {width} columns{hint}")
    return replace(body, rows=rows)


def header_number(sheet: Sheet, row: int, cell: str | None) -> float | None:
    """A rate or count that a header states; None if it is left out."""
    if not cell or cell.lower() in GAPS:
        return None
    # Counts are whole, and a rate with three decimals is far commoner than one with a thousands mark.
    value = parse_number(cell)
    if value is None or not 0 <= value < math.inf:
        raise sheet.error(row, f"the header has {quoted(cell)} where a rate or count belongs")
    if value > MAX_FRAMES:
        raise sheet.error(row, f"the header claims {cell}, but the file has {sheet.lines[-1]} lines")
    return value


def spread_names(cells: list[str]) -> list[str]:
    """Each name repeated over the empty cells that follow it, as over merged cells."""
    names = list(cells)
    for index in range(1, len(names)):
        names[index] = names[index] or names[index - 1]
    return names


def channel_name(group: str, component: str) -> str:
    """`Hip` over `X` as `Hip_x`."""
    is_axis = re.fullmatch(r"[rtq]?[xyz]|qw", component, re.IGNORECASE)
    return "_".join(filter(None, [group, component.lower() if is_axis else component]))


def find_layout(sheet: Sheet) -> Layout:
    """The header is the last row of words before the numbers begin; what lies above it is a preamble."""
    comments = {index for index, row in enumerate(sheet.rows) if _COMMENT.match(row)}
    rows = [index for index in range(len(sheet)) if index not in comments]
    width, numeric = _shape_of(sheet.take(rows[len(rows) // 2 :]).sample())
    start = next((row for row in rows if _is_data(sheet.cells(row, width), numeric)), None)
    if start is None:
        sparse = ((row, _at(sheet.cells(row), numeric)) for row in rows if numeric)
        start = next(
            (row for row, cells in sparse if any(map(is_number, cells)) and not any(map(is_word, cells))),
            None,
        )
    if start is None:
        raise NoRecordingError(f"{sheet.name}: holds no rows of numbers")
    header, headings, units = _find_header(sheet, start, width, numeric)
    if header is None:
        while start and start - 1 not in comments and _continues_data(sheet.cells(start - 1), numeric, width):
            start -= 1
    first = start if header is None else header + 1 + bool(units)
    body = sheet.take([row for row in rows if row >= first])
    if not body.rows:
        raise NoRecordingError(f"{sheet.name}: holds no rows of numbers")
    width = len(headings) or _width_of(body)
    padding = [""] * width
    return Layout(sheet[:first], headings or padding, (units + padding)[:width], check_widths(body, width))


def _shape_of(sample: Sheet) -> tuple[int, list[int]]:
    """The usual number of cells in a row, and the columns that hold numbers."""
    rows = [sample.filled(row) for row in range(len(sample))]
    rows = [cells for cells in rows if any(map(is_number, cells))]
    if not rows:
        return 0, []
    balance: Counter[int] = Counter()
    for cells in rows:
        balance.update(
            {i: 3 if is_number(cell) else -2 for i, cell in enumerate(cells) if cell.lower() not in GAPS}
        )
    return Counter(map(len, rows)).most_common(1)[0][0], [
        column for column, lead in balance.items() if lead > 0
    ]


def _width_of(body: Sheet) -> int:
    """The width of a table without a header, not counting a separator at the end of every row."""
    usual = Counter(row.count("\t") for row in body.rows).most_common(1)[0][0]
    return max(row.rstrip().count("\t") for row in body.rows if row.count("\t") == usual) + 1


def _at(cells: list[str], columns: list[int]) -> list[str]:
    return [cells[column] for column in columns if column < len(cells)]


def _is_data(cells: list[str], numeric: list[int]) -> bool:
    chosen = _at(cells, numeric)
    n_numbers = sum(map(is_number, chosen))
    return 2 * n_numbers > len(numeric) and not _names_a_clock(cells)


def _continues_data(cells: list[str], numeric: list[int], width: int) -> bool:
    """Whether a row above the first full one is data too: one with gaps, or with a stray word."""
    chosen = _at(cells, numeric)
    return not any(map(is_word, chosen)) or (
        width > 2 and sum(map(bool, cells)) == width and any(map(is_number, chosen))
    )


def _names_a_clock(cells: list[str]) -> bool:
    return len(cells) > 1 and role_of(cells[0]) in (Role.TIME, Role.COUNTER) and all(cells[1:3])


def _counts_columns(sheet: Sheet, row: int) -> bool:
    """Whether a row is the 0, 1, 2, ... that pandas writes above unnamed columns, and not a first frame."""
    cells = sheet.filled(row)
    names = cells[1:] if not cells[0] else cells
    below = "".join(sheet.rows[row + 1 : row + 4])
    return (
        row == 0
        and len(names) > 1
        and names == [str(i) for i in range(len(names))]
        and bool(re.search("[.,]", below))
    )


def _find_header(
    sheet: Sheet, start: int, width: int, numeric: list[int]
) -> tuple[int | None, list[str], list[str]]:
    if _counts_columns(sheet, start):
        return start, ["" if cell else "index" for cell in sheet.filled(start)], []
    headers = (row for row in reversed(range(start)) if _is_header(sheet, row, width, numeric))
    row = next(headers, None)
    if row is None:
        return None, [], []
    headings, units = _headings(sheet, row), []
    if _is_units(headings) and next(headers, None) == row - 1:
        row, headings, units = row - 1, _headings(sheet, row - 1), headings
    elif row + 1 < start and _is_units(sheet.filled(row + 1)):
        units = sheet.filled(row + 1)
    named = [heading for heading in headings if heading]
    if row and len(set(named)) < len(named) and not _COMMENT.match(sheet.rows[row - 1]):
        groups = spread_names(sheet.cells(row - 1, len(headings)))
        if len(set(filter(None, groups))) > 1:
            headings = [
                channel_name(group, name) if name and role_of(name) is Role.CHANNEL else name
                for group, name in zip(groups, headings, strict=False)
            ]
    return row, headings, units


def _headings(sheet: Sheet, row: int) -> list[str]:
    comment = _COMMENT.match(sheet.rows[row])
    text = sheet.rows[row][comment.end() :] if comment else sheet.rows[row]
    cells = [cell.strip() for cell in text.rstrip().split("\t")]
    return ["frame", *cells[1:]] if comment and not cells[0] and len(cells) > 1 else cells


def _is_header(sheet: Sheet, row: int, width: int, numeric: list[int]) -> bool:
    cells = _headings(sheet, row)
    chosen = _at(cells, numeric)
    n_words = sum(map(is_word, chosen))
    if _COMMENT.match(sheet.rows[row]):
        return len(cells) == width and n_words == len(numeric) and ":" not in cells[0]
    if _names_a_clock(cells) and 2 * len(cells) > width and (len(cells) > 2 or is_word(cells[1])):
        return True
    fits = len(cells) == width or sheet.separator != " "
    return (
        fits
        and 2 * sum(map(bool, cells)) >= width + bool(cells[0])
        and n_words > sum(map(is_number, chosen))
        and not _RATE.fullmatch(sheet.rows[row][:100])
    )


def _is_units(cells: list[str]) -> bool:
    stated = [cell for cell in cells if cell]
    return 2 * sum(cell == "-" or known_unit(cell) is not None for cell in stated) > len(stated)
