"""Centring and scaling of features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.core import cluster
from latentmotion.errors import InputError
from latentmotion.motion.units import BODY_UNIT, measure_of

MODES = ("unit", "channel", "peak")
# Spread below this share of a column's size is rounding, not signal.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(values - center) / scale`, column by column."""

    center: Float[np.ndarray, " column"]
    scale: Float[np.ndarray, " column"]

    @classmethod
    def fit(
        cls, blocks: Sequence[np.ndarray], mode: str = "channel", units: Sequence[str] | None = None
    ) -> Scaling:
        """Learn from arrays of shape (rows, columns), passing over NaN. In a cluster, from all its rows.

        Args:
            blocks: The training rows, in any number of pieces.
            mode: "unit" gives the columns of one kind of unit one scale and a mean variance of 1. "channel"
                gives each column variance 1, except body features, which keep their weights. "peak" divides
                all by the largest centred absolute value.
            units: One per column; None makes them all one unit.
        """
        if mode not in MODES:
            raise InputError(f"scale must be one of {', '.join(map(repr, MODES))}, not {mode!r}")
        counts = np.maximum(cluster.total(sum((~np.isnan(block)).sum(axis=0) for block in blocks)), 1)
        center = cluster.total(sum(np.nansum(block, axis=0) for block in blocks)) / counts
        squares = cluster.total(sum(np.nansum((block - center) ** 2, axis=0) for block in blocks))
        spread = np.sqrt(squares / counts)
        spread[spread <= _ROUNDING * np.abs(center)] = 0
        if mode == "peak" and spread.any():
            peak = cluster.most(max(np.nanmax(np.abs(block - center), initial=0) for block in blocks))
            return cls(center, np.full(len(center), peak))
        units = units or [""] * len(center)
        pooled = _scale_by_unit(center, spread, units)
        is_alone = (spread > 0) & (np.array(units) != BODY_UNIT) & (mode == "channel")
        return cls(center, np.where(is_alone, spread, pooled))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.center) / self.scale

    def undo(self, features: np.ndarray) -> np.ndarray:
        return features * self.scale + self.center


def _scale_by_unit(center: np.ndarray, spread: np.ndarray, units: Sequence[str]) -> np.ndarray:
    kinds, sizes = map(np.array, zip(*map(measure_of, units), strict=True))
    scale = np.empty(len(center))
    for kind in np.unique(kinds):
        members = kinds == kind
        # Where nothing moves, the values' own size still makes the features independent of the unit.
        candidates = (np.sqrt(np.mean((of * sizes)[members] ** 2)) for of in (spread, center))
        scale[members] = next(filter(None, candidates), 1.0) / sizes[members]
    return scale
