"""Causal filling of missing values."""

import numpy as np
from jaxtyping import Float


def hold_last(
    rows: Float[np.ndarray, "time column"], before: Float[np.ndarray, " column"]
) -> Float[np.ndarray, "time column"]:
    """Each NaN replaced by the last value above it, or by `before`. Rows without a gap are not copied."""
    missing = np.isnan(rows)
    if not missing.any():
        return rows
    if len(rows) == 1:
        return np.where(missing, before, rows)
    newest = np.maximum.accumulate(np.where(missing, 0, np.arange(1, len(rows) + 1)[:, None]), axis=0)
    return np.take_along_axis(np.vstack([before, rows]), newest, axis=0)
