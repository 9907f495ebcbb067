"""A table's time column as seconds."""

import re
from datetime import UTC, datetime

import numpy as np

from latentmotion.io.messages import quoted
from latentmotion.io.tables.columns import SECONDS, Column, time_unit_in
from latentmotion.io.tables.numbers import holds_numbers, read_numbers
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.units import known_unit

_TIME_OF_DAY = re.compile(
    r"(?<![\d:])(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)(?![\d:])\s*([ap]m)?", re.IGNORECASE
)
_DAY = 86400.0
# Seconds since 1970, for any recording from 2001 to 2096.
_EPOCH = (1e9, 4e9)


def read_stamps(body: Sheet, column: Column) -> tuple[np.ndarray, bool]:
    """The stamps, and whether they are known to be seconds rather than counts of an unknown step."""
    if not holds_numbers(body, [column.index])[0]:
        return _read_clock(body, column), True
    stamps = read_numbers(body, [column.index])[:, 0]
    if np.isnan(stamps).any():
        raise body.error(int(np.isnan(stamps).argmax()), f"has no value for {quoted(column.name)}")
    unit = column.unit or known_unit(time_unit_in(column.name))
    if unit in SECONDS:
        return stamps * SECONDS[unit], True
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH[0] <= stamps[0] / per_second < _EPOCH[1] and (
            per_second > 1 or np.median(np.diff(stamps[:99], append=stamps[:99][-1])) < 1
        ):
            return stamps / per_second, True
    # Bare steps of 1 or more are frame numbers or milliseconds as often as seconds.
    return stamps, len(stamps) > 1 and float(np.median(np.abs(np.diff(stamps)))) < 1


def is_clock_text(cell: str) -> bool:
    return _TIME_OF_DAY.search(cell) is not None


def _read_clock(body: Sheet, column: Column) -> np.ndarray:
    """Seconds since 1970 for ISO dates. Other dates read two ways, so only their time of day counts."""
    texts = body.texts(column.index)
    try:
        moments = [datetime.fromisoformat(text) for text in texts]
        return np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments])
    except ValueError:
        seconds = [_time_of_day(body, row, text) for row, text in enumerate(texts)]
    return np.unwrap(seconds, period=_DAY)


def _time_of_day(body: Sheet, row: int, text: str) -> float:
    found = _TIME_OF_DAY.search(text)
    if found is None:
        raise body.error(row, f"{quoted(text)} is not a time")
    hours = int(found[1] or 0)
    if found[4]:
        hours = hours % 12 + 12 * (found[4].lower() == "pm")
    return 3600 * hours + 60 * int(found[2]) + float(found[3].replace(",", "."))
