"""Rows of cells, with the line that each came from."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from unicodedata import normalize

from latentmotion.errors import InputError
from latentmotion.io.messages import NoRecordingError
from latentmotion.io.units import split_unit

NUMBER = re.compile(r"[-+−]?(?:(?:\d{1,3}(?:[.,'’\s]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+−]?\d+)?")
_PLAIN_NUMBER = re.compile(r"[-+−]?(?:\d[\d.,'\u00a0\u202f]*(?<!,)|[.,]\d+)(?:[eEdD][-+]?\d+)?")
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 12
_END = "\0"


@dataclass(frozen=True)
class Sheet:
    """The rows that are not blank. Each is one string with tabs between its cells, which takes little memory.

    Attributes:
        name: What messages call it.
        lines: The line of each row, counted from 1.
        separator: What parted the cells in the file; a space stands for any run of white space.
        bare_lines: The lines that held separators and nothing else.
    """

    name: str
    rows: list[str]
    lines: list[int]
    separator: str = "\t"
    bare_lines: Sequence[int] = ()

    @classmethod
    def of(cls, name: str, numbered_rows: Iterable[tuple[int, str]], separator: str = "\t") -> Sheet:
        rows, lines, bare_lines = [], [], []
        for line, row in numbered_rows:
            if row and not row.isspace():
                rows.append(row)
                lines.append(line)
            elif "\t" in row:
                bare_lines.append(line)
        return cls(name, rows, lines, separator, bare_lines)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Sheet:
        return replace(self, rows=self.rows[rows], lines=self.lines[rows])

    def take(self, rows: Sequence[int]) -> Sheet:
        return replace(self, rows=[self.rows[row] for row in rows], lines=[self.lines[row] for row in rows])

    def sample(self) -> Sheet:
        """A few rows from all over the sheet."""
        return self[:: max(1, len(self) // _SAMPLE_ROWS)]

    def cells(self, row: int, width: int = 0) -> list[str]:
        """The cells of a row, padded with empty ones to at least `width`."""
        cells = [cell.strip() for cell in self.rows[row].split("\t")]
        return cells + [""] * (width - len(cells))

    def filled(self, row: int) -> list[str]:
        """The cells of a row, without the empty ones at its end."""
        return [cell.strip() for cell in self.rows[row].rstrip().split("\t")]

    def texts(self, column: int) -> list[str]:
        return [(row.split("\t", column + 1)[column : column + 1] or [""])[0].strip() for row in self.rows]

    def find(self, *starts: str, within: int | None = None) -> int | None:
        """The first row that begins with one of these lower-case texts."""
        heads = (
            row[:40].lstrip(" ").replace(" \t", "\t").replace("\t ", "\t").lower()
            for row in self.rows[:within]
        )
        return next((index for index, head in enumerate(heads) if head.startswith(starts)), None)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]}: {cause}")


def join_cells(cells: Iterable[str]) -> str:
    return "\t".join(cell.replace("\t", " ").replace("\n", " ") for cell in cells)


def split_text(name: str, text: str) -> Sheet:
    """Delimited text as a sheet, whichever separator it uses."""
    if _END in text:
        line = text.count("\n", 0, text.index(_END)) + 1
        raise InputError(f"{name}, line {line}: holds a zero byte, so it is not text")
    lines = normalize("NFC", text).split("\n")
    if hint := re.fullmatch(r'"?sep=(.)"?[,;\t ]*', lines[0], re.IGNORECASE):
        lines[0] = ""
    separator = _separator_of(lines, hint[1] if hint else None)
    if '"' in text:
        sheet = Sheet.of(name, _unquoted(name, lines, separator), separator)
    else:
        sheet = Sheet.of(name, enumerate((_with_tabs(line, separator) for line in lines), 1), separator)
    if not sheet.rows:
        raise NoRecordingError(f"{name}: is empty")
    return sheet


def _with_tabs(line: str, separator: str) -> str:
    if separator == " ":
        return "\t".join(line.split())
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
                yield line, join_cells(cells)
                line = reader.line_num + 1
    except csv.Error:
        pass
    raise InputError(f"{name}, line {line}: a quotation mark is never closed")


def _separator_of(lines: list[str], hint: str | None) -> str:
    """The separator that leaves the most digits in cells that are numbers: `1,5;2,5` is two of them."""
    filled = [line for line in lines if line.strip()]
    sample = [line[:400] for line in filled[:: max(1, len(filled) // _SAMPLE_ROWS)] + filled[-3:]]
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
    cells = [cell.strip(' \t"') for row in rows if len(row) > 1 for cell in row]
    numbers = [cell for cell in cells if _PLAIN_NUMBER.fullmatch(cell) and NUMBER.fullmatch(cell)]
    n_digits = sum(map(len, numbers))
    if separator != " ":
        return n_digits, sum(len(row) > 1 for row in rows)
    # Splitting at blanks loses empty cells and finds numbers in titles, so it must win clearly.
    return n_digits * 2 // 3 if 2 * len(numbers) > sum(cell.lower() != "nan" for cell in cells) else 0, 0
