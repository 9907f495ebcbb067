"""Delimited text as a sheet, whichever separator it uses."""

import csv
import re
from collections.abc import Iterator
from unicodedata import normalize

from latentmotion.errors import InputError
from latentmotion.io.checks import NoRecordingError
from latentmotion.io.tables.numbers import NUMBER
from latentmotion.io.tables.sheet import SAMPLE_ROWS, Sheet, join_cells
from latentmotion.io.unit_names import split_unit

_PLAIN_NUMBER = re.compile(r"[-+−]?(?:\d[\d.,'\u00a0\u202f]*(?<!,)|[.,]\d+)(?:[eEdD][-+]?\d+)?")
_SEPARATORS = ("\t", ";", ",", "|", " ")
_END = "\0"


def split_text(name: str, text: str) -> Sheet:
    if _END in text:
        line = text.count("\n", 0, text.index(_END)) + 1
        raise InputError(f"{name}, line {line}: holds a zero byte, so it is not text")
    lines = normalize("NFC", text).split("\n")
    if hint := re.fullmatch(r'"?sep=(.)"?[,;\t ]*', lines[0], re.IGNORECASE):
        lines[0] = ""
    separator = _separator_of(lines, hint[1] if hint else None)
    if "\xa0" in text:
        lines = [line.replace("\xa0", " ") for line in lines]
    # Quotation marks are mostly in the header alone, and the rows below it are split faster without csv.
    n_quoted = len(lines) - text.count("\n", text.rfind('"')) if '"' in text else 0
    rows = list(_unquoted(name, lines[:n_quoted], separator))
    width = len(next(filter(str.strip, reversed(lines)), "").split()) if separator == " " else 0
    for index in range(n_quoted, len(lines)):
        rows.append((index + 1, _with_tabs(lines[index], separator, width)))
        lines[index] = ""  # so that a large file is not held twice
    sheet = Sheet.of(name, rows, separator)
    if not sheet.rows:
        raise NoRecordingError(f"{name}: is empty")
    return sheet


def _with_tabs(line: str, separator: str, width: int) -> str:
    """Over `width` columns that are lined up with blanks, a heading may hold a single blank."""
    if separator == " ":
        cells = line.split()
        if len(cells) > width > 1 and not any(map(NUMBER.fullmatch, cells)):
            spaced = re.split(r"\s{2,}|\t", line.strip())
            cells = spaced if len(spaced) == width else cells
        return "\t".join(cells)
    return line if separator == "\t" else line.replace("\t", " ").replace(separator, "\t")


def _unquoted(name: str, lines: list[str], separator: str) -> Iterator[tuple[int, str]]:
    spaced = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
    reader = csv.reader([*(f"{line}\n" for line in spaced), _END], delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if reader.line_num <= len(lines):
                yield line, "\t" if cells == [""] else join_cells(cells)  # pandas' gap in a lone column
                line = reader.line_num + 1
    except csv.Error:
        pass
    raise InputError(f"{name}, line {line}: a quotation mark is never closed")


def _separator_of(lines: list[str], hint: str | None) -> str:
    """The separator that leaves the most digits in cells that are numbers: `1,5;2,5` is two of them."""
    filled = [line for line in lines if line.strip()]
    sample = [line[:400] for line in filled[:: max(1, len(filled) // SAMPLE_ROWS)] + filled[-3:]]
    scores = {mark: _score(sample, mark) for mark in dict.fromkeys((*(hint or ""), *_SEPARATORS))}
    best = max(scores, key=scores.__getitem__)
    # Under a heading of one word, `1,5` is a column of decimals.
    if (
        best == ","
        and hint is None
        and split_unit(filled[0].strip())[0].isidentifier()
        and all(_PLAIN_NUMBER.fullmatch(line) for line in sample if line != filled[0])
    ):
        return ";" if all(line.count(",") <= 1 for line in sample) else best
    return best


def _score(lines: list[str], separator: str) -> tuple[int, int]:
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    rows = [line.split() for line in lines] if separator == " " else rows
    cells = [cell.strip(' \t\xa0"') for row in rows if len(row) > 1 for cell in row]
    numbers = [cell for cell in cells if _PLAIN_NUMBER.fullmatch(cell) and NUMBER.fullmatch(cell)]
    n_digits = sum(map(len, numbers))
    if separator != " ":
        return n_digits, sum(len(row) > 1 for row in rows)
    # Splitting at blanks loses empty cells and finds numbers in titles, so it must win clearly.
    return n_digits * 2 // 3 if 2 * len(numbers) > sum(cell.lower() != "nan" for cell in cells) else 0, 0
