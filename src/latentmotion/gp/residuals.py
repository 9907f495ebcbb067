"""What the latent space leaves unexplained, and how that helps to fill gaps.

The models take their noise to be independent between features. Real residuals are not: those of neighbouring
pixels or joints go together, so the ones that are seen say much about the ones that are not.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.core import cluster
from latentmotion.core.pca import principal_axes

Rows = Float[np.ndarray, "rows features"]

_MOST_FACTORS = 64
_BLOCK = 128


@dataclass(frozen=True, eq=False)
class ResidualModel:
    """A factor model: the residuals' covariance is factors · factorsᵀ + diag(own)."""

    factors: Float[np.ndarray, "features k"]
    own: Float[np.ndarray, " features"]

    @classmethod
    def fit(cls, residuals: Rows, doubt: Rows) -> ResidualModel:
        """From training residuals with NaN for gaps, and the fitted function's variance at each."""
        seen = ~np.isnan(residuals)
        residuals = np.nan_to_num(residuals)
        sums = len(seen), seen.sum(axis=0), (residuals**2).sum(axis=0), (seen * doubt).sum(axis=0)
        n_rows, counts, squares, doubts = cluster.total(sums)
        spread = np.sqrt(squares / np.maximum(counts, 1) + 1e-24)
        axes, variances, rest = principal_axes(residuals / spread, min(_MOST_FACTORS, len(spread) // 2))
        # Independent residuals give eigenvalues up to this (Marchenko and Pastur), so only larger ones count.
        real = variances > (1 + np.sqrt(len(spread) / n_rows)) ** 2
        factors = axes[:, real] * np.sqrt(variances[real] - rest)
        own = np.maximum(1 - (factors**2).sum(axis=1), 0.05) * spread**2 + doubts / np.maximum(counts, 1)
        return cls(factors * spread[:, None], own)

    def given(self, residuals: Rows) -> tuple[Rows, Rows]:
        """The mean and variance of each row's missing residuals, given the others."""
        mean, variance = np.zeros_like(residuals), np.tile(self.own, (len(residuals), 1))
        holed = np.flatnonzero(np.isnan(residuals).any(axis=1))
        for rows in np.array_split(holed, len(holed) // _BLOCK + 1):
            weighted = self.factors.T * (~np.isnan(residuals[rows]) / self.own)[:, None]
            covariance = np.linalg.inv(np.eye(self.factors.shape[1]) + weighted @ self.factors)
            scores = covariance @ (weighted @ np.nan_to_num(residuals[rows, :, None]))
            mean[rows] = scores[..., 0] @ self.factors.T
            variance[rows] += ((self.factors @ covariance) * self.factors).sum(axis=2)
        return mean, variance

    def draw(self, n_rows: int, rng: np.random.Generator) -> Rows:
        """Random residuals."""
        shared = rng.standard_normal((n_rows, self.factors.shape[1])) @ self.factors.T
        return shared + np.sqrt(self.own) * rng.standard_normal(shared.shape)
