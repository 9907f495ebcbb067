"""The rows that name a plain table's columns."""

import re
from typing import NamedTuple

import numpy as np

from latentmotion.io.names import channel_name, spread_names
from latentmotion.io.tables.columns import Role, role_of
from latentmotion.io.tables.numbers import is_number, is_word, parse_number
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.unit_names import known_unit

COMMENT = re.compile(r" *(?:#(?![A-Z/0]{3}|n/a)|//|%)[#\t ]?")
RATE = re.compile(
    r"\W*(?:(?:update|output|sampl(?:e|ing)|frame|data)[ _]?(?:rate|frequency)|rate|frequency|fp?s)"
    r"\s*(?:[(\[]hz[)\]])?[\s:=]+(\d+(?:[.,]\d+)?\s*(?:k?hz|fps)?)\s*",
    re.IGNORECASE,
)
_NAME_AND_UNIT = re.compile(r"[^\s,;]+(?:\s[(\[][^)\]]{1,20}[)\]])?")
# In fewer rows, `1,2,3` at the top is as likely a first frame that someone typed.
_FEWEST_UNDER_NUMBERS = 20


class Shape(NamedTuple):
    """The usual number of cells in a row of data, and the columns that hold numbers."""

    width: int
    numeric: list[int]

    def pick(self, cells: list[str]) -> list[str]:
        return [cells[column] for column in self.numeric if column < len(cells)]


class Header(NamedTuple):
    """`end` is the first row below it."""

    end: int
    headings: list[str]
    units: list[str]


def find_header(sheet: Sheet, start: int, shape: Shape) -> Header | None:
    """The last row of words above the numbers that begin at `start`, with the rows that belong to it."""
    rows = (row for row in reversed(range(start)) if _is_header(sheet, row, shape))
    row = next(rows, None)
    if row is None:
        return _numbered_header(sheet, start)
    headings, units = _headings(sheet, row, shape.width), []
    if _is_units(headings) and next(rows, None) == row - 1:
        row, headings, units = row - 1, _headings(sheet, row - 1, shape.width), headings
    elif row + 1 < start and _is_units(sheet.filled(row + 1)):
        units = sheet.filled(row + 1)
    end = row + 1 + bool(units)
    headings = _with_groups(sheet, row, headings)
    if end < start and (names := index_names(sheet, end)) and len(names) < len(headings):
        end, headings = end + 1, [*names, *headings[len(names) :]]
    if len(headings) == shape.width - 1 and _numbers_its_rows(sheet[start:]):
        headings, units = ["", *headings], units and ["", *units]  # as R writes them
    return Header(end, headings, units)


def index_names(sheet: Sheet, row: int) -> list[str]:
    """Under a header of several rows, pandas names the index in a row of its own."""
    cells = sheet.filled(row) if row < len(sheet) else []
    return cells if all(is_word(cell) and role_of(cell) is not Role.CHANNEL for cell in cells) else []


def names_a_clock(cells: list[str]) -> bool:
    return len(cells) > 1 and role_of(cells[0]) in (Role.TIME, Role.COUNTER) and all(cells[1:3])


def _with_groups(sheet: Sheet, row: int, headings: list[str]) -> list[str]:
    """Headings that repeat, as `X`, `Y` and `Z` do, get the names in the row above in front."""
    named = [heading for heading in headings if heading]
    if not row or len(set(named)) == len(named) or COMMENT.match(sheet.rows[row - 1]):
        return headings
    above = sheet.cells(row - 1, len(headings))
    if len(set(filter(None, above))) < 2:
        return headings
    return [
        channel_name(group, name) if name and role_of(name) is Role.CHANNEL else name or own
        for own, group, name in zip(above, spread_names(above), headings, strict=False)
    ]


def _numbered_header(sheet: Sheet, row: int) -> Header | None:
    """The 0, 1, 2, ... that pandas writes above unnamed columns, unless they may be a first frame."""
    cells = sheet.filled(row)
    columns = [index for index, cell in enumerate(cells) if is_number(cell)]
    numbers, first = [cells[index] for index in columns], int(cells[columns[0]] == "1") if columns else 0
    if numbers != [str(first + step) for step in range(len(numbers))] or row + 1 == len(sheet):
        return None
    words = [cell for cell in cells if is_word(cell)]
    below = [sheet.cells(row + 1, len(cells))[index] for index in columns]
    changes = {(parse_number(cell) or 0) - int(number) for cell, number in zip(below, numbers, strict=True)}
    is_header = (
        (words and all(role_of(word) is not Role.CHANNEL for word in words))
        or (not cells[0] and all(cells[1:]) and not first and _numbers_its_rows(sheet[row + 1 :]))
        or (len(numbers) > 1 and not first and re.search("[.,]", "".join(sheet.rows[row + 1 : row + 4])))
        or (len(numbers) > 2 and len(sheet) - row > _FEWEST_UNDER_NUMBERS and len(changes) > 1)
    )
    if not is_header or any(role_of(word) is Role.CHANNEL for word in words):
        return None
    return Header(row + 1, cells if words else ["" if cell else "index" for cell in cells], [])


def _numbers_its_rows(body: Sheet) -> bool:
    firsts = body[:_FEWEST_UNDER_NUMBERS].texts(0)
    return (
        len(firsts) > 2
        and all(map(str.isdecimal, firsts))
        and bool((np.diff(np.array(firsts, float)) == 1).all())
    )


def _headings(sheet: Sheet, row: int, width: int) -> list[str]:
    comment = COMMENT.match(sheet.rows[row])
    text = sheet.rows[row][comment.end() :] if comment else sheet.rows[row]
    cells = [cell.strip() for cell in text.rstrip().split("\t")]
    if len(cells) != width and (comment or sheet.separator == " "):
        # np.savetxt takes the header as the user typed it, with any separator and blanks before units.
        names = [name.replace("\t", " ") for name in _NAME_AND_UNIT.findall(text)]
        if len(names) == width and (len(cells) == 1 or sheet.separator == " "):
            return names
    return ["frame", *cells[1:]] if comment and not cells[0] and len(cells) > 1 else cells


def _is_header(sheet: Sheet, row: int, shape: Shape) -> bool:
    width, cells = shape.width, _headings(sheet, row, shape.width)
    chosen = shape.pick(cells)
    n_words = sum(map(is_word, chosen))
    if COMMENT.match(sheet.rows[row]):
        return len(cells) == width and n_words == len(shape.numeric) and ":" not in cells[0]
    if names_a_clock(cells) and 2 * len(cells) > width and (len(cells) > 2 or is_word(cells[1])):
        return True
    is_one_short = len(cells) == width - 1 > 1 and _numbers_its_rows(sheet[row + 1 :])
    return (
        (len(cells) == width or sheet.separator != " " or is_one_short)
        and 2 * sum(map(bool, cells)) >= width + bool(cells[0])
        and n_words > sum(map(is_number, chosen))
        and not RATE.fullmatch(sheet.rows[row][:100])
    )


def _is_units(cells: list[str]) -> bool:
    stated = [cell for cell in cells if cell]
    return 2 * sum(cell == "-" or known_unit(cell) is not None for cell in stated) > len(stated)
