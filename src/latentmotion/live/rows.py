"""Frames from lines of text, as they arrive."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.names import unescape
from latentmotion.io.tables.columns import Column, Role, role_of
from latentmotion.io.tables.numbers import is_word, parse_number
from latentmotion.io.tables.stamps import seconds_per_unit
from latentmotion.io.unit_names import split_unit
from latentmotion.live.frames import Frame
from latentmotion.live.sequencing import Counts
from latentmotion.messages import quoted, warn
from latentmotion.motion.recording import Recording, units_of

_NAME = "standard input"
_WARNINGS = 5


def _separator(line: str, width: int) -> str:
    if marks := [mark for mark in "\t;" if mark in line]:
        return marks[0]
    words = line.split()
    has_decimal_commas = len(words) == width and not any(word[-1] == "," or is_word(word) for word in words)
    return "," if "," in line and not has_decimal_commas else " "


def _rows(lines: Iterable[str], like: Recording) -> Iterator[tuple[int, str]]:
    """Numbered lines without blanks and comments. NumPy writes a header as a comment, which counts."""
    awaits_header = like.channels is not None
    for number, line in enumerate(lines, 1):
        if line.startswith("#"):
            line = line[1:] if awaits_header and _is_header(line[1:], like.channels or ()) else ""
        if line.strip():
            awaits_header = False
            yield number, line


def _is_header(comment: str, channels: Sequence[str]) -> bool:
    """Whether it holds every channel's name, and no other words than those of known columns."""
    cells = comment.split(_separator(comment, 0).strip() or None)
    names = {
        split_unit(cell.strip())[0].casefold() for cell in cells if role_of(cell.strip()) is Role.CHANNEL
    }
    return names == {name.casefold() for name in channels}


class RowReader:
    """Rows of numbers in the model's channels, or in any order under a header that names them.

    The first line, which is read at once, settles the separator.

    Attributes:
        like: The model's channels, in the units that the header states.
    """

    def __init__(self, lines: Iterable[str], like: Recording) -> None:
        self._lines = _rows(lines, like)
        self.like = like
        self._first = next(self._lines, None)
        if self._first is None:
            raise InputError(f"{_NAME} holds no rows")
        number, line = self._first
        self._width = like.values.shape[1]
        self._columns = list(range(self._width))
        self._clock: Column | None = None
        self._first_stamps: list[float] = []
        self._stamp_size: float | None = None
        self._separator = _separator(line, self._width)
        cells = self._split(line)
        if all(self._number(cell) is not None for cell in cells):
            self._check_width(cells, f"{_NAME}, line {number}")
        else:
            self._read_header(cells, f"{_NAME}, line {number}")
            self._first = None

    def _split(self, line: str) -> list[str]:
        if self._separator == " ":
            return line.split()
        try:
            return next(csv.reader([line], delimiter=self._separator))
        except csv.Error:
            return [line]

    def _number(self, cell: str) -> float | None:
        number = parse_number(cell)
        return None if number is None or math.isinf(number) else number

    def _check_width(self, cells: list[str], place: str) -> None:
        """Firmware often prints a separator after every number."""
        if len(cells) < self._width or "".join(cells[self._width :]).strip():
            raise InputError(f"{place}: the row has {len(cells)} cells, where {self._width} are needed")

    def _read_header(self, cells: list[str], place: str) -> None:
        cells = cells if cells[-1].strip() else cells[:-1]
        self._width = len(cells)
        named = [split_unit(unescape(cell.strip())) for cell in cells]
        roles = [role_of(cell) for cell in cells]
        if self.like.channels:
            column = {name.casefold(): index for index, (name, _) in enumerate(named)}
            column |= {name: index for index, (name, _) in enumerate(named)}
            self._columns = [column.get(name, column.get(name.casefold(), -1)) for name in self.like.channels]
            if -1 in self._columns:
                raise InputError(
                    f"{place}: the header lacks {self.like.channel_name(self._columns.index(-1))}"
                )
            units = units_of(self.like)
            stated = [
                unit and (named[index][1] or unit) for index, unit in zip(self._columns, units, strict=True)
            ]
            self.like = self.like.replace(units=stated)
        else:
            self._columns = [index for index, role in enumerate(roles) if role is Role.CHANNEL]
            if len(self._columns) != self.like.values.shape[1]:
                needed = self.like.values.shape[1]
                raise InputError(
                    f"{place}: the header has {len(self._columns)} channels, where {needed} are needed"
                )
        clocks = (i for i, role in enumerate(roles) if role is Role.TIME and i not in self._columns)
        self._clock = next((Column(index, *named[index]) for index in clocks), None)

    def _frame(self, line: str, place: str) -> Frame:
        cells = self._split(line)
        self._check_width(cells, place)
        values = [self._number(cells[column]) for column in self._columns]
        if None in values:
            raise InputError(f"{place}: {quoted(cells[self._columns[values.index(None)]])} is not a number")
        return Frame(np.array(values), self._seconds(cells))

    def _seconds(self, cells: list[str]) -> float | None:
        """The row's time. As in a file, bare stamps that step by 1 or more are not taken for seconds."""
        stamp = self._number(cells[self._clock.index]) if self._clock else None
        if self._clock is None or stamp is None or math.isnan(stamp):
            return None
        if len(self._first_stamps) < 2:
            self._first_stamps.append(stamp)
            self._stamp_size = seconds_per_unit(self._clock, np.array(self._first_stamps))
        size = self._stamp_size or (1.0 if len(self._first_stamps) < 2 else None)
        return size and stamp * size

    def frames(self, counts: Counts) -> Iterator[Frame]:
        """A row that cannot be read is counted and left out; the first few are named."""
        for number, line in chain([self._first] if self._first else [], self._lines):
            try:
                yield self._frame(line, f"{_NAME}, line {number}")
            except InputError as error:
                counts.malformed += 1
                if counts.malformed <= _WARNINGS:
                    warn(f"{error}; it was left out")
