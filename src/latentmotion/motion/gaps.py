"""Missing values: finding them, holding the last value through them, and bridging them."""

import math

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "time column"]
Row = Float[np.ndarray, " column"]
_ROWS_AT_ONCE = 4096


def has_gaps(values: np.ndarray) -> bool:
    """Whether finite or NaN values hold a NaN, with no temporary array."""
    return math.isnan(values.sum().real)


def range_of(rows: Rows) -> Row:
    """The largest less the smallest value of each column; NaN where it has none."""
    return np.fmax.reduce(rows) - np.fmin.reduce(rows)


def mean_known(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Like `np.nanmean`, but silent where nothing is known."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def hold_last(rows: Rows, before: Row) -> Rows:
    """Each NaN replaced by the last value above it, or by `before`. Rows without a gap are not copied."""
    if not has_gaps(rows):
        return rows
    if len(rows) == 1:
        return np.where(np.isnan(rows), before, rows)
    held = np.empty_like(rows)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        block = np.vstack([held[first - 1] if first else before, rows[first : first + _ROWS_AT_ONCE]])
        newest = np.maximum.accumulate(np.where(np.isnan(block), 0, np.arange(len(block))[:, None]), axis=0)
        held[first : first + _ROWS_AT_ONCE] = np.take_along_axis(block, newest[1:], axis=0)
    return held


def first_known(rows: Rows, otherwise: Row) -> Row:
    """The first value of each column that is not NaN."""
    if not len(rows):
        return otherwise
    first = rows[np.isnan(rows).argmin(axis=0), np.arange(rows.shape[1])]
    return np.where(np.isnan(first), otherwise, first)


def blended_in(known: Rows, guess: Rows, times: Float[np.ndarray, " time"]) -> Rows:
    """`known` with its gaps taken from `guess`, which is bent to meet it at their ends.

    A bend fades by 1/e in a unit of time, as does the mean of an Ornstein-Uhlenbeck process.
    """
    blended, times = known.copy(), np.r_[-np.inf, times, np.inf]
    for column in np.flatnonzero(np.isnan(known).any(axis=0)):
        seen, guessed = np.r_[0, known[:, column], 0], np.r_[0, guess[:, column], 0]
        ends, lost = np.flatnonzero(~np.isnan(seen)), np.flatnonzero(np.isnan(seen))
        after = ends[ends.searchsorted(lost)]
        before = ends[ends.searchsorted(lost) - 1]
        # The guess is carried to each end from inside the gap, since it may mean something else outside.
        miss_before = seen[before] - 2 * guessed[before + 1] + guessed[np.minimum(before + 2, after - 1)]
        miss_after = seen[after] - 2 * guessed[after - 1] + guessed[np.maximum(after - 2, before + 1)]
        left, right = np.exp(times[before] - times[lost]), np.exp(times[lost] - times[after])
        bend = miss_before * left * (1 - right**2) + miss_after * right * (1 - left**2)
        blended[lost - 1, column] = guessed[lost] + bend / (1 - (left * right) ** 2)
    return blended


def bridged(known: np.ndarray, estimate: np.ndarray, *, is_angle: bool = False) -> np.ndarray:
    """One real or complex series, with each gap taking the shape of `estimate` and meeting both its ends."""
    is_seen = ~np.isnan(known)
    seen = np.flatnonzero(is_seen)
    if not len(seen):
        return estimate
    # The move onto the far end of a gap mixes a guess with a measurement, so the one before stands in.
    moves = np.diff(estimate, prepend=estimate[0])
    far_ends = np.flatnonzero(is_seen[1:] & ~is_seen[:-1]) + 1
    moves[far_ends] = moves[far_ends - 1]
    path = moves.cumsum()
    misses = (known - path)[seen]
    return path + np.interp(np.arange(len(known)), seen, np.unwrap(misses) if is_angle else misses)
