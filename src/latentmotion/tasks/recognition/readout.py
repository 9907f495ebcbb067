"""Linear read-outs in closed form, for all the data and for each fold left out, from one set of sums."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg

Rows = Float[np.ndarray, "rows features"]

# Wider features are solved in blocks whose answers are averaged, since the cost is cubic in the width.
_WIDEST_BLOCK = 1500


@dataclass(frozen=True, eq=False)
class Readout:
    """A linear map of standardized rows, each brought to unit size so that faint movements count in full."""

    center: Float[np.ndarray, " features"]
    scale: Float[np.ndarray, " features"]
    weights: Float[np.ndarray, "features outputs"]
    offsets: Float[np.ndarray, " outputs"]

    def __call__(self, rows: Rows) -> Float[np.ndarray, "rows outputs"]:
        standard = (rows - self.center) / self.scale
        return standard @ self.weights / _sizes(standard) + self.offsets


def _sizes(rows: Rows) -> Float[np.ndarray, "rows 1"]:
    return np.sqrt(np.vecdot(rows, rows)[:, None] / rows.shape[1] + 1e-6)


class Table:
    """Training rows in float32, added fold after fold, with the output that each belongs to."""

    def __init__(self, capacity: int) -> None:
        self._rows, self._n_rows = np.empty((capacity, 0), np.float32), 0
        self._targets, self._folds = np.empty((2, capacity), int)

    def add(self, rows: Rows, targets: Int[np.ndarray, " rows"] | int, fold: int) -> None:
        if not self._n_rows:
            self._rows = np.empty((len(self._rows), rows.shape[1]), np.float32)
        place = slice(self._n_rows, self._n_rows + len(rows))
        self._rows[place], self._targets[place], self._folds[place] = rows, targets, fold
        self._n_rows += len(rows)

    @property
    def rows(self) -> Rows:
        return self._rows[: self._n_rows]

    def by_fold(self) -> Iterator[tuple[Rows, Int[np.ndarray, " rows"]]]:
        """The rows and targets of each fold."""
        folds = self._folds[: self._n_rows]
        for start, stop in pairwise(np.searchsorted(folds, np.arange(folds[-1] + 2))):
            yield self._rows[start:stop], self._targets[start:stop]


class _Sums(NamedTuple):
    products: Float[np.ndarray, "features features"]
    totals: Float[np.ndarray, "outputs features"]
    counts: Float[np.ndarray, " outputs"]


def fit_readouts(table: Table, n_outputs: int, penalty: float, *, discriminant: bool) -> list[Readout]:
    """One read-out without each fold, and last the one from all rows. Overwrites the table's rows.

    With `discriminant`, the outputs are the log likelihoods of shrunken linear discriminant analysis, up to a
    constant in each row. Otherwise they are ridge regression's estimates of 1 for the target and 0 elsewhere.
    """
    rows = table.rows
    center = rows.mean(axis=0, dtype=float).astype(rows.dtype)
    rows -= center
    scale = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows)) + 0.02
    rows /= scale
    rows /= _sizes(rows)
    n_models, n_blocks = len(list(table.by_fold())) + 1, -(-rows.shape[1] // _WIDEST_BLOCK)
    weights, offsets = np.zeros((n_models, rows.shape[1], n_outputs)), np.zeros((n_models, n_outputs))
    for block in range(n_blocks):
        columns = slice(block, None, n_blocks)
        for model, sums in enumerate(_training_sums(table, columns, n_outputs)):
            weights[model, columns], offset = _solve(sums, penalty, discriminant)
            offsets[model] += offset
    return [
        Readout(center.astype(float), scale.astype(float), weight / n_blocks, offset / n_blocks)
        for weight, offset in zip(weights, offsets, strict=True)
    ]


def _training_sums(table: Table, columns: slice, n_outputs: int) -> Iterator[_Sums]:
    parts = []
    for whole_rows, targets in table.by_fold():
        rows = np.ascontiguousarray(whole_rows[:, columns])
        indicators = (np.arange(n_outputs)[:, None] == targets).astype(rows.dtype)
        parts.append(_Sums(rows.T @ rows, indicators @ rows, indicators.sum(axis=1)))
    whole = _Sums(*(reduce(np.add, same) for same in zip(*parts, strict=True)))
    for part in parts:
        yield _Sums(*map(np.subtract, whole, part))
    yield whole


def _solve(sums: _Sums, penalty: float, discriminant: bool) -> tuple[np.ndarray, np.ndarray]:
    n_rows = max(sums.counts.sum(), 1)
    mean, shares = sums.totals.sum(axis=0) / n_rows, sums.counts / n_rows
    means = sums.totals / np.maximum(sums.counts, 1)[:, None]
    shifts = np.where(shares[:, None] > 0, means - mean, 0)
    covariance = sums.products / n_rows
    covariance -= (means.T * shares) @ means if discriminant else np.outer(mean, mean)
    covariance.flat[:: len(mean) + 1] += penalty
    factor = linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve(factor, shifts.T, check_finite=False)
    if discriminant:
        return weights, -mean @ weights - np.vecdot(shifts, weights.T) / 2
    return weights * shares, (1 - mean @ weights) * shares
