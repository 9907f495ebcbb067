"""Straight lines between the rows of an array."""

import numpy as np


def rows_at(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Rows at fractional positions of any shape. Beyond either end, the end row holds."""
    positions = np.clip(positions, 0, len(rows) - 1)
    below, above = np.floor(positions).astype(int), np.ceil(positions).astype(int)
    return rows[below] + (positions - below).astype(rows.dtype)[..., None] * (rows[above] - rows[below])
