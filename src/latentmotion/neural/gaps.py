"""Networks need whole frames, so missing values get a linear estimate before they are encoded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.core.encoder import Features
from latentmotion.core.pca import PrincipalAxes

LINEAR_AXES = 24
_ROWS_A_SOLVE = 512


class Nearest(NamedTuple):
    """For each entry, the nearest observed value of its feature and how many rows away it is.

    `across` is the length of the gap where both of its ends are known, and infinite elsewhere.
    """

    values: Features
    distance: Features
    across: Features | float = np.inf

    @property
    def last(self) -> Nearest:
        return Nearest(self.values[-1:].copy(), self.distance[-1:].copy())


def nearest_before(rows: Features, earlier: Nearest | None = None) -> Nearest:
    """`earlier` describes the row before the first. Where nothing came before, the distance is infinite."""
    values, distance = (0.0, np.inf) if earlier is None else earlier[:2]
    index = np.arange(len(rows))[:, None]
    source = np.maximum.accumulate(np.where(np.isnan(rows), -1, index), axis=0)
    found = source >= 0
    return Nearest(
        np.where(found, np.take_along_axis(rows, source, axis=0), values),
        np.where(found, index - source, distance + index + 1),
    )


def nearest_around(rows: Features, spacing: float = 1.0) -> Nearest:
    """Straight lines across the gaps. A value with rows on both sides counts as nearer than either.

    `spacing` is the distance between two rows, in the steps that a filler was fitted on.
    """
    before = nearest_before(rows)
    after = Nearest(*(part[::-1] for part in nearest_before(rows[::-1])[:2]))
    near_before, near_after = (1 / np.maximum(side.distance, 1e-9) for side in (before, after))
    total = near_before + near_after
    with np.errstate(divide="ignore", invalid="ignore"):
        line = np.nan_to_num((near_before * before.values + near_after * after.values) / total)
        distance = np.where(np.isnan(rows), spacing / total, 0)
    return Nearest(
        np.where(np.isnan(rows), line, rows), distance, spacing * (before.distance + after.distance)
    )


@dataclass(frozen=True, eq=False)
class GapFiller:
    """Probabilistic PCA of a frame, in which a gap's nearest value counts as a noisy observation.

    Attributes:
        loadings: Principal axes, each times its standard deviation.
        noise: The variance of a feature about them.
        changes: Each feature's RMS first and second difference, or None if rows are independent.
    """

    loadings: Float[np.ndarray, "features axes"]
    noise: float
    changes: Float[np.ndarray, "2 features"] | None

    @classmethod
    def fit(cls, axes: PrincipalAxes, stretches: Sequence[Features] | None) -> GapFiller:
        """`stretches` are runs of consecutive rows, with NaN; None makes rows independent."""
        noise = max(axes.noise, 1e-4 * axes.variances.sum() / len(axes.axes), 1e-12)
        loadings = axes.axes * np.sqrt(axes.variances)
        if stretches is None:
            return cls(loadings, noise, None)
        differences = [np.concatenate([np.diff(rows, n, axis=0) for rows in stretches]) for n in (1, 2)]
        # One change as large as the data's spread keeps a rarely seen feature from seeming still.
        spread = np.sum(loadings**2, axis=1) + noise
        squares = [
            (np.nansum(of**2, axis=0) + spread) / (np.sum(~np.isnan(of), axis=0) + 1) for of in differences
        ]
        return cls(loadings, noise, np.sqrt(squares))

    def fill(self, rows: Features, nearest: Nearest) -> tuple[Features, Features]:
        """The rows with their gaps filled, and the variance of each entry, which is 0 if it was observed."""
        filled, variance = rows.copy(), np.zeros_like(rows)
        holed = np.flatnonzero(np.isnan(rows).any(axis=1))
        for start in range(0, len(holed), _ROWS_A_SOLVE):
            block = holed[start : start + _ROWS_A_SOLVE]
            missing = np.isnan(rows[block])
            drift, lost = self._drift(
                nearest.distance[block], np.broadcast_to(nearest.across, rows.shape)[block]
            )
            mean, doubt = self._posterior(nearest.values[block], np.where(missing, drift, 0))
            doubt += lost
            filled[block], variance[block] = np.where(missing, mean, rows[block]), np.where(missing, doubt, 0)
        return filled, variance

    def _drift(self, distance: Features, across: Features) -> tuple[Any, Any]:
        """The variance of each nearest value, and a further one for rows in which nothing was observed.

        Such a row takes its freshest values as they are, since the mean pose is a worse guess than they.
        """
        if self.changes is None:
            return np.inf, 0
        speed, bend = self.changes
        pace = np.minimum(speed, bend * across / 2)  # A line across a gap errs only as the path bends.
        freshest = np.nan_to_num(distance.min(axis=1, keepdims=True), posinf=0)
        moved, spread = (freshest * pace) ** 2, np.sum(self.loadings**2, axis=1) + self.noise
        return ((distance - freshest) * pace) ** 2, moved * spread / (moved + spread)

    def _posterior(self, values: Features, drift: Features) -> tuple[Features, Features]:
        weights = 1 / (self.noise + drift)
        precision = (self.loadings.T * weights[:, None]) @ self.loadings + np.eye(self.loadings.shape[1])
        gains = np.linalg.solve(precision, self.loadings.T[None])
        mean = np.einsum("raf,rf->ra", gains, weights * values) @ self.loadings.T
        variance = np.einsum("fa,raf->rf", self.loadings, gains)
        trust = self.noise * weights
        return mean + trust * (values - mean), (1 - trust) ** 2 * variance + (1 - trust) * self.noise

    def fill_next(self, rows: Features, earlier: Nearest | None) -> tuple[Features, Nearest]:
        """Causal: `earlier` is what the last call returned, and any chunking gives the same rows."""
        if not np.isnan(rows).any():
            return rows, Nearest(rows[-1:].copy(), np.zeros_like(rows[-1:]))
        nearest = nearest_before(rows, earlier)
        return self.fill(rows, nearest)[0], nearest.last
