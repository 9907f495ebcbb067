"""Every new array shape costs a compilation, so inputs are padded to a few sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


def padded_size(n: int, smallest: int = 16) -> int:
    """The next power of two."""
    return max(smallest, 1 << (n - 1).bit_length())


def pad_rows(rows: np.ndarray, size: int) -> np.ndarray:
    """Zeros appended along the first axis."""
    if len(rows) == size:
        return rows
    padded = np.zeros((size, *rows.shape[1:]), rows.dtype)
    padded[: len(rows)] = rows
    return padded


def map_rows(function: Callable[..., Any], *arrays: np.ndarray, sizes: Sequence[int] = (1, 512)) -> Any:
    """Apply a compiled function that treats rows independently, in blocks of one of the rising `sizes`.

    The function returns an array or a tree of arrays with a row per input row. The result is in NumPy.
    """
    n_rows = len(arrays[0])
    size = next((size for size in sizes if size >= max(n_rows, 1)), sizes[-1])
    blocks = [
        jax.tree.map(np.asarray, function(*(pad_rows(array[start : start + size], size) for array in arrays)))
        for start in range(0, max(n_rows, 1), size)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:n_rows], *blocks)


def split_like(rows: np.ndarray, parts: Sequence[Any]) -> list[np.ndarray]:
    """Undo the concatenation of `parts`."""
    return np.split(rows, np.cumsum([len(part) for part in parts])[:-1])
