"""A table's clock."""

import re
from typing import NamedTuple

import numpy as np

from latentmotion.io.clock import iso_seconds
from latentmotion.io.tables.columns import SECONDS, Column, Role, role_of, time_unit_in
from latentmotion.io.tables.numbers import holds_numbers, read_numbers
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.unit_names import known_unit
from latentmotion.messages import quoted

_TIME_OF_DAY = re.compile(
    r"(?<![\d:])(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)(?![\d:])\s*([ap]m)?", re.IGNORECASE
)
_DAY = 86400.0
# Seconds since 1970, for any recording from 2001 to 2096.
_EPOCH = (1e9, 4e9)


class Clock(NamedTuple):
    """A stamp for each row: seconds, or counts of an unknown step. `rate` is what the device was set to."""

    stamps: np.ndarray
    is_seconds: bool
    rate: float | None = None


def find_clock(body: Sheet, columns: list[Column]) -> Clock | None:
    """The first clock in seconds that moves, or else the first other one. The usual headings come first."""
    columns = sorted(columns, key=lambda column: role_of(column.name) is not column.role)
    clocks = [_read_stamps(body, column) for column in columns if column.role is Role.TIME]
    counters = [column.index for column in columns if column.role is Role.COUNTER]
    clocks += [Clock(read_numbers(body, [index])[:, 0], False) for index in counters[:1]]
    moving = [clock for clock in clocks if len(body) == 1 or np.ptp(clock.stamps) > 0]
    return max(moving, key=lambda clock: clock.is_seconds, default=None)


def seconds_per_unit(column: Column, stamps: np.ndarray) -> float | None:
    """What a time column counts in, by its heading or its stamps; None if that cannot be told."""
    unit = column.unit or known_unit(time_unit_in(column.name))
    if unit in SECONDS:
        return SECONDS[unit]
    if size := next((size for size in (1e-3, 1e-6, 1e-9) if _EPOCH[0] <= stamps[0] * size < _EPOCH[1]), None):
        return size
    # Bare steps of 1 or more are frame numbers or milliseconds as often as seconds.
    return 1.0 if len(stamps) > 1 and np.median(np.abs(np.diff(stamps))) < 1 else None


def is_clock_text(cell: str) -> bool:
    return _TIME_OF_DAY.search(cell) is not None


def _read_stamps(body: Sheet, column: Column) -> Clock:
    if not holds_numbers(body, [column.index])[0]:
        return Clock(_read_clock_text(body, column), True)
    stamps = read_numbers(body, [column.index])[:, 0]
    if np.isnan(stamps).any():
        raise body.error(int(np.isnan(stamps).argmax()), f"has no value for {quoted(column.name)}")
    size = seconds_per_unit(column, stamps)
    return Clock(stamps * (size or 1), size is not None)


def _read_clock_text(body: Sheet, column: Column) -> np.ndarray:
    """Seconds since 1970 for ISO dates. Other dates read two ways, so only their time of day counts."""
    texts = body.texts(column.index)
    try:
        return iso_seconds(texts)
    except ValueError:
        return np.unwrap([_time_of_day(body, row, text) for row, text in enumerate(texts)], period=_DAY)


def _time_of_day(body: Sheet, row: int, text: str) -> float:
    found = _TIME_OF_DAY.search(text)
    if found is None:
        raise body.error(row, f"{quoted(text)} is not a time")
    hours = int(found[1] or 0)
    if found[4]:
        hours = hours % 12 + 12 * (found[4].lower() == "pm")
    return 3600 * hours + 60 * int(found[2]) + float(found[3].replace(",", "."))
