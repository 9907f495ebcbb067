"""A table's columns as a recording, and its stamps as that recording's clock."""

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.clock import evened, is_even, rate_of, warn_of_jumps
from latentmotion.io.names import distinct
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.numbers import read_numbers
from latentmotion.io.tables.sheet import Sheet
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording


def read_channels(body: Sheet, columns: list[Column]) -> Recording:
    """The values, names and units of these columns."""
    if not body.rows or not columns:
        raise InputError(f"{body.name}: has a header, but no {'channels' if body.rows else 'rows'}")
    is_named = any(column.name for column in columns)
    names = distinct(column.name or f"column {column.index + 1}" for column in columns)
    units = [column.unit for column in columns]
    values = read_numbers(body, [column.index for column in columns])
    return Recording(values, names if is_named else None, units if any(units) else None, source=body.name)


def with_clock(recording: Recording, body: Sheet, times: np.ndarray, rate: float | None) -> Recording:
    """The recording with these stamps in seconds, and the rate that the file states or that they show."""
    if np.isnan(times).any():
        raise body.error(int(np.isnan(times).argmax()), "has no time or frame number")
    if (backwards := np.flatnonzero(np.diff(times) < 0)).size:
        raise body.error(
            backwards[0] + 1, "the time goes backwards; a table of takes needs a sequence_column"
        )
    shown = rate_of(times)
    if rate and shown and abs(shown / rate - 1) > 0.05 and is_even(times):
        warn(f"{recording.name}: states {rate:g} Hz, but its rows come at {shown:g} Hz, which is used")
        rate = shown
    rate = rate or shown
    if rate:
        times = evened(times, rate)
        warn_of_jumps(recording.name, times, rate)
    return recording.replace(rate=rate, times=times)


def with_counter(recording: Recording, body: Sheet, counts: np.ndarray, rate: float | None) -> Recording:
    """The recording with the times that a frame counter gives, if there is a rate and the counter rises."""
    counts = _unwrapped(counts)
    steps = np.diff(counts)
    if (steps < 0).any():
        warn(
            f"{body.place(int((steps < 0).argmax()) + 1)}: the frame number goes back, but the rows are read "
            "in their order as one take; a table of takes needs a sequence_column"
        )
    if rate is None or not len(steps) or not (steps > 0).all():
        return recording.replace(rate=rate)
    frames = (counts - counts[0]) / np.sort(steps)[(len(steps) - 1) // 4]
    return with_clock(recording, body, frames / rate, rate)


def _unwrapped(counts: np.ndarray) -> np.ndarray:
    """A device's counter of 8, 16 or 32 bits runs on where it starts again from zero."""
    period = counts.max() + 1
    wraps = period in (2**8, 2**16, 2**32) and (np.diff(counts) < 0).any()
    return np.unwrap(counts, period=period) if wraps else counts
