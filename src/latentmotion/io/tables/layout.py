"""Where a plain table's preamble, header and body lie."""

import re
from collections import Counter
from dataclasses import dataclass

from latentmotion.io.checks import NoRecordingError
from latentmotion.io.tables.header import COMMENT, RATE, Shape, find_header, names_a_clock
from latentmotion.io.tables.numbers import GAPS, is_number, is_word, parse_rate
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.messages import warn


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
        for row, text in enumerate(self.preamble.rows):
            if found := RATE.fullmatch(text.strip()[:100]):
                return parse_rate(found[1], self.preamble.place(row)) or None
        return None


def find_layout(sheet: Sheet) -> Layout:
    """The header is the last row of words before the numbers begin; what lies above it is a preamble."""
    rows = [index for index, row in enumerate(sheet.rows) if not COMMENT.match(row)]
    shape = _shape_of(sheet.take(rows[len(rows) // 2 :]).sample())
    start = _first_numbers(sheet, rows, shape)
    header = find_header(sheet, start, shape)
    first, headings, units = header or (start, [], [])
    while not header and first and _continues_data(sheet, first - 1, shape):
        first -= 1
    body = sheet.take([row for row in rows if row >= first])
    if not body.rows:
        raise NoRecordingError(f"{sheet.name}: holds no rows of numbers")
    width = len(headings) or _width_of(body)
    if not header and first:
        _check_title(sheet, first - 1, body, width)
    if len(body) < len(sheet) - first:
        _check_comments(sheet[first:], shape)
    padding = [""] * width
    return Layout(sheet[:first], headings or padding, (units + padding)[:width], check_widths(body, width))


def _check_title(sheet: Sheet, row: int, body: Sheet, width: int) -> None:
    """Names straight above a table without a header may have been meant as one."""
    names = re.split(r"[\t,;|]", sheet.rows[row].strip())
    is_list = sheet.separator != " " and len(names) > 1 and all(map(is_word, names))
    if not is_list or COMMENT.match(sheet.rows[row]):
        return
    if sheet.separator == "," and width == 2 * len(names) and "." not in "".join(body.sample().rows):
        raise sheet.error(row, f"has {len(names)} names for {width} columns; decimal commas need quotes")
    if sheet.lines[row] + 1 == body.lines[0]:
        warn(f"{sheet.place(row)}: is taken for a title, as it is not a name for each of the {width} columns")


def _check_comments(rows: Sheet, shape: Shape) -> None:
    """A row of data may begin like a comment, with `#1` for a label or `####` for a number."""
    for row, text in enumerate(rows.rows):
        cells = rows.filled(row) if COMMENT.match(text) else []
        if len(cells) == shape.width and any(map(is_number, cells[1:])):
            warn(f"{rows.place(row)}: begins like a comment, and is left out with any other such rows")
            return


def _shape_of(sample: Sheet) -> Shape:
    rows = [sample.filled(row) for row in range(len(sample))]
    rows = [cells for cells in rows if any(map(is_number, cells))]
    balance: Counter[int] = Counter()
    for cells in rows:
        balance.update(
            {i: 3 if is_number(cell) else -2 for i, cell in enumerate(cells) if cell.lower() not in GAPS}
        )
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    return Shape(width, [column for column, lead in balance.items() if lead > 0])


def _first_numbers(sheet: Sheet, rows: list[int], shape: Shape) -> int:
    """The first row that is mostly numbers or, in a sparse table, has some and no words."""
    for row in rows if shape.numeric else ():
        cells = sheet.cells(row)
        if 2 * sum(map(is_number, shape.pick(cells))) > len(shape.numeric) and not names_a_clock(cells):
            return row
    for row in rows if shape.numeric else ():
        cells = shape.pick(sheet.cells(row))
        if any(map(is_number, cells)) and not any(map(is_word, cells)):
            return row
    raise NoRecordingError(f"{sheet.name}: holds no rows of numbers")


def _continues_data(sheet: Sheet, row: int, shape: Shape) -> bool:
    """Whether a row above the first full one is data too: one with gaps, or with a stray word."""
    cells = sheet.cells(row)
    chosen = shape.pick(cells)
    is_full = shape.width > 2 and sum(map(bool, cells)) == shape.width and any(map(is_number, chosen))
    return not COMMENT.match(sheet.rows[row]) and (is_full or not any(map(is_word, chosen)))


def _width_of(body: Sheet) -> int:
    """The width of a table without a header, not counting a separator at the end of every row."""
    counts = [row.count("\t") for row in body.rows]
    usual = Counter(counts).most_common(1)[0][0]
    rows = (row for row, count in zip(body.rows, counts, strict=True) if count == usual)
    return max(row.rstrip().count("\t") for row in rows) + 1
