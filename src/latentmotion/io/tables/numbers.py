"""Cells as numbers, in either convention for the decimal mark."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.fast_numbers import NUMBERS_AT_ONCE, RowParser
from latentmotion.io.tables.sheet import Sheet
from latentmotion.messages import quoted

NUMBER = re.compile(r"[-+−]?(?:(?:\d{1,3}(?:[.,'’\s]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+−]?\d+)?")
_C_GAPS = ("-nan", "-nan(ind)", "1.#qnan", "-1.#ind")
GAPS = frozenset(["", "-", "--", "?", "nan", "na", "n/a", "#n/a", "null", "none", *_C_GAPS])
_SPELT = {word: float(word) for word in ("inf", "-inf", "+inf", "infinity", "-infinity")}
_SPELT |= {"true": 1.0, "false": 0.0}
# Either one and a bit, or over a thousand.
_TWO_READINGS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_ONE_OR_A_THOUSAND = re.compile(r"\d[.,]\d00|10,000")
# A whole cell that is a number only if the mark is the decimal one.
_SURELY_DECIMAL = {
    mark: re.compile(
        rf"[\t\n] *[-+−]?(?![1-9]\d?\d?[{mark}]\d{{3}} *[\t\n])"
        rf"(?:\d{{1,3}}(?:[{other}'’ \u00a0\u202f]\d{{3}})+|\d*)[{mark}]\d+(?:[eE][-+]?\d+)? *[\t\n]"
    )
    for mark, other in (".,", ",.")
}
_SPELLING = str.maketrans({"−": "-", "d": "e", "D": "e"} | dict.fromkeys(" '’\u00a0\u202f\u2009"))
# Meant as a number, like `(1.5)` or `2.5 mm`: its column is refused by line, not passed over as text.
_DRESSED_NUMBER = re.compile(r"\W{0,2}\d+[.,]\d+ ?\D{1,6}")
# Clocks lie in the first columns, and are read without a pass over the rest of each row.
_FIRST_FEW = 4


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None or cell.lower() in _SPELT


def is_word(cell: str) -> bool:
    return cell.lower() not in GAPS and not is_number(cell)


def parse_number(cell: str, decimal: str | None = None) -> float | None:
    """NaN for a gap, None for a word. Without a `decimal` mark, the last one in the cell counts."""
    cell = cell.strip()
    if not NUMBER.fullmatch(cell):
        return math.nan if cell.lower() in GAPS else _SPELT.get(cell.lower())
    if decimal is None or not _TWO_READINGS.fullmatch(cell):
        last = "," if cell.rfind(",") > cell.rfind(".") else "."
        decimal = last if cell.count(last) <= 1 else ".,".replace(last, "")
    try:
        return float(cell.translate(_SPELLING).replace(".,".replace(decimal, ""), "").replace(decimal, "."))
    except ValueError:
        return None


def parse_rate(text: str, place: str) -> float | None:
    """A rate that someone has typed, in hertz; None for a word."""
    number, factor = re.sub(r"\s*(k?hz|fps)\s*$", "", text.lower()), 1000 if "khz" in text.lower() else 1
    if factor == 1 and _ONE_OR_A_THOUSAND.fullmatch(number):
        raise InputError(
            f"{place}: the rate {quoted(text)} may be a decimal or thousands; write it with no mark"
        )
    rate = parse_number(number)
    return rate and rate * factor


def header_number(sheet: Sheet, row: int, cell: str | None, *, is_rate: bool = False) -> float | None:
    """A rate or count that a header states; None if it is left out."""
    if not cell or cell.lower() in GAPS:
        return None
    # Exporters write rates with three decimals, so only a comma may be a spreadsheet's mark for thousands.
    value = parse_rate(cell, sheet.place(row)) if "," in cell and is_rate else parse_number(cell)
    if value is None or not 0 <= value < math.inf:
        raise sheet.error(row, f"the header has {quoted(cell)} where a rate or count belongs")
    return value


def holds_numbers(sheet: Sheet, columns: Sequence[int]) -> list[bool]:
    """For each column, whether at least half of its cells that are not gaps are numbers."""
    cells = _filled_cells(sheet.sample(), columns)
    cells |= _filled_cells(sheet, [column for column in columns if not cells[column]])
    return [
        2 * sum(is_number(cell) or bool(_DRESSED_NUMBER.fullmatch(cell)) for cell in cells[column])
        >= len(cells[column])
        for column in columns
    ]


def _filled_cells(sheet: Sheet, columns: Sequence[int]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {column: [] for column in columns}
    for row in sheet.rows if columns else ():
        cells = row.split("\t")
        for column, filled in found.items():
            if column < len(cells) and (cell := cells[column].strip()).lower() not in GAPS:
                filled.append(cell)
    return found


def read_numbers(sheet: Sheet, columns: Sequence[int]) -> np.ndarray:
    """These columns as an array, with NaN for gaps. Any other cell that is not a finite number is refused."""
    decimal = _decimal_mark(sheet)
    if (n_cells := max(columns) + 1) <= _FIRST_FEW:
        sheet = replace(sheet, rows=["\t".join(row.split("\t", n_cells)[:n_cells]) for row in sheet.rows])
    values, parser = np.empty((len(sheet), len(columns))), RowParser("\t")
    step = NUMBERS_AT_ONCE // n_cells + 1
    for first in range(0, len(sheet), step):
        block = sheet[first : first + step]
        try:
            values[first : first + step] = _read_clean(block, columns, decimal, parser)
        except ValueError:
            values[first : first + step] = [_read_row(block, i, columns, decimal) for i in range(len(block))]
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise sheet.error(row, f"column {columns[column] + 1} is infinite; leave the cell empty for a gap")
    return values


def _decimal_mark(sheet: Sheet) -> str | None:
    """The sheet's decimal mark, or None if its numbers do not settle it."""
    if not any("," in row for row in sheet.rows):
        return "."
    text = "\n" + "\n".join(sheet.rows) + "\n"
    marks = [mark for mark, pattern in _SURELY_DECIMAL.items() if mark in text and pattern.search(text)]
    if len(marks) == 1:
        return marks[0]
    if not re.search(r"[\t\n] *[-+−]?\d*,\d+ *[\t\n]", text):
        return "."
    return "," if not marks and sheet.separator == ";" else None


def _read_clean(block: Sheet, columns: Sequence[int], decimal: str | None, parser: RowParser) -> np.ndarray:
    """Compiled parsers, for rows with nothing but numbers and empty cells in these columns."""
    rows = block.rows
    if decimal != ".":
        # A point may part thousands here; as a comma it makes both fail, and the careful path decides.
        marks = str.maketrans(",.", ".,") if decimal else str.maketrans(".", ",")
        rows = "\n".join(rows).translate(marks).split("\n")
    table = parser.parse([row.encode() for row in rows], rows[0].count("\t") + 1)
    if table is not None and table.shape[1] > max(columns):
        return table.take(columns, axis=1)
    text = ("\t" + "\t\n\t".join(rows) + "\t").replace("\t\t", "\tnan\t").replace("\t\t", "\tnan\t")
    usecols = [column + 1 for column in columns]
    return np.loadtxt(text.split("\n"), delimiter="\t", comments=None, usecols=usecols, ndmin=2)


def _read_row(sheet: Sheet, row: int, columns: Sequence[int], decimal: str | None) -> list[float]:
    cells, values = sheet.cells(row, max(columns) + 1), []
    for column in columns:
        cell = cells[column]
        value = parse_number(cell, decimal)
        if value is None:
            raise sheet.error(row, f"column {column + 1} holds {quoted(cell)}, which is not a number")
        if decimal is None and _TWO_READINGS.fullmatch(cell):
            raise sheet.error(
                row,
                f"{quoted(cell)} may be a decimal or over a thousand; "
                "save the file with decimal points and no thousands marks",
            )
        values.append(value)
    return values
