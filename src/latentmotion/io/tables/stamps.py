"""A table's clock."""

import re
from typing import NamedTuple

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.clock import is_even, iso_seconds
from latentmotion.io.tables.columns import SECONDS, Column, Role, hinted_clock, role_of, words_of
from latentmotion.io.tables.numbers import holds_numbers, parse_number, read_numbers
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.unit_names import known_unit, split_unit
from latentmotion.messages import quoted

_TIME_OF_DAY = re.compile(
    r"(?<![\d:])(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)(?![\d:])\s*([ap]m)?", re.IGNORECASE
)
_DAY = 86400.0
# Seconds since 1970, for any recording from 2001 to 2096.
_EPOCH = (1e9, 4e9)
# Days as spreadsheets and MATLAB count them, from 2000 to 2099. As seconds, such steps would be over 50 kHz.
_DATES, _LONGEST_DATE_STEP = ((36_526, 73_051), (730_486, 767_011)), 2e-5
_UNITS = SECONDS | dict.fromkeys(["h", "hrs", "hour", "hours"], 3600.0) | {"days": _DAY}
_GLUED = re.compile(r"^(?:time|stamp|timestamp|elapsed)(?=..)|elapsed$")
# Shares of a cycle, counts, and units such as `(1/100 s)` or `(mm:ss)`.
_NOT_SECONDS = re.compile(r"norm|percent|pct|[(\[](?:frame|sample|tick|\d[^)\]]{0,9}s|[hm]{1,2}:)", re.I)
# The clocks of a table are compared over so many rows.
_COMPARED_ROWS = 500
_SAME_RATE = 1.05


class Clock(NamedTuple):
    """A stamp for each row: seconds, or counts of an unknown step. `rate` is what the device was set to."""

    stamps: np.ndarray
    is_seconds: bool
    rate: float | None = None


def find_clock(body: Sheet, columns: list[Column]) -> Clock | None:
    """The first clock in seconds that moves, or else the first other one. The usual headings come first."""
    columns = sorted(columns, key=lambda column: role_of(column.name) is not column.role)
    counters = [column for column in columns if column.role is Role.COUNTER]
    found = None
    for column in [column for column in columns if column.role is Role.TIME] + counters[:1]:
        if found and column.role is Role.COUNTER:
            break
        clock = _read_stamps(body, column)
        if len(body) == 1 or np.ptp(clock.stamps) > 0:
            if clock.is_seconds:
                return clock
            found = found or clock
    return found


def check_one_rate(body: Sheet, headings: list[str]) -> None:
    """Refuse signals that stand side by side, each beside a clock of its own rate, as EMG systems write."""
    timed = [
        i for i, heading in enumerate(headings) if Role.TIME in (role_of(heading), hinted_clock(heading))
    ]
    top, rates = body[:_COMPARED_ROWS], {}
    for index in timed if len(timed) > 1 else ():
        stamps = np.array([parse_number(cell) for cell in top.texts(index)], float)
        stamps = stamps[: np.append(np.isfinite(stamps), False).argmin()]
        size = is_even(stamps) and seconds_per_unit(Column(index, *split_unit(headings[index])), stamps)
        if size:
            rates[index] = (len(stamps) - 1) / np.ptp(stamps * size)
    if rates and max(rates.values()) > _SAME_RATE * min(rates.values()):
        fast, slow = (pick(rates, key=rates.__getitem__) for pick in (max, min))
        raise InputError(
            f"{body.name}: column {fast + 1} is a clock at {rates[fast]:.4g} Hz, and column {slow + 1} one "
            f"at {rates[slow]:.4g} Hz; save each rate as a file of its own, or name one as the time_column"
        )


def seconds_per_unit(column: Column, stamps: np.ndarray) -> float | None:
    """What a time column counts in, by its heading or its stamps; None if that cannot be told."""
    if column.unit in SECONDS:
        return SECONDS[column.unit]
    if _NOT_SECONDS.search(column.name):
        return None
    words = [word for part in words_of(column.name) if (word := _GLUED.sub("", part))]
    # A unit follows the word for time. Further from the end, `s` or `min` may mean anything.
    spellings = [*words[-1:], *(word for word in words[1:] if word not in ("s", "h", "min"))]
    sizes = (_UNITS.get(known_unit(word) or word) for word in spellings)
    return next(filter(None, sizes), None) or _unit_of_stamps(stamps)


def _unit_of_stamps(stamps: np.ndarray) -> float | None:
    if size := next((size for size in (1e-3, 1e-6, 1e-9) if _EPOCH[0] <= stamps[0] * size < _EPOCH[1]), None):
        return size
    if len(stamps) == 1:
        return None
    steps = np.abs(np.diff(stamps))
    is_date = any(first <= stamps[0] < last for first, last in _DATES)
    if is_date and 0 < np.quantile(steps, 0.99) < _LONGEST_DATE_STEP:
        return _DAY
    # Bare steps of 1 or more are frame numbers or milliseconds as often as seconds.
    return 1.0 if np.median(steps) < 1 else None


def is_clock_text(cell: str) -> bool:
    return _TIME_OF_DAY.search(cell) is not None


def _read_stamps(body: Sheet, column: Column) -> Clock:
    if not holds_numbers(body, [column.index])[0]:
        return Clock(_read_clock_text(body, column), True)
    stamps = read_numbers(body, [column.index])[:, 0]
    if np.isnan(stamps).any():
        name = quoted(column.name) if column.name else f"column {column.index + 1}"
        raise body.error(int(np.isnan(stamps).argmax()), f"has no value for {name}")
    size = seconds_per_unit(column, stamps) if column.role is Role.TIME else None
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
