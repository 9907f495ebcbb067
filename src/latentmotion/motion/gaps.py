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
