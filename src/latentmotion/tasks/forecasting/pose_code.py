"""What the forecaster reads of a pose: its latent point, and a linear code with what that point drops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.core.pca import principal_axes
from latentmotion.motion.units import BODY_UNIT

_WIDEST = 40
# A feature that varies less than this is enlarged to it, or it would drown in the errors of the large ones.
_SMALLEST_SPREAD = 0.15
_STRIDE = 6


@dataclass(frozen=True, eq=False)
class PoseCode:
    """Orthonormal axes of the features, each feature being measured in its own `unit`."""

    axes: Float[np.ndarray, "features code"]
    unit: Float[np.ndarray, " features"]

    @classmethod
    def fit(cls, paths: Sequence[Float[np.ndarray, "steps features"]], units: Sequence[str]) -> PoseCode:
        """The axes favour the directions of movement over those in which people merely differ."""
        poses = np.concatenate(paths)
        spread = poses.std(axis=0)
        is_weighted = np.array(units) == BODY_UNIT  # By how much of the body each moves, as it should be.
        unit = np.where((spread > 1e-6) & ~is_weighted, np.minimum(spread / _SMALLEST_SPREAD, 1), 1)
        moves = [path[_STRIDE:] - path[:-_STRIDE] for path in paths]
        fitted = principal_axes(np.concatenate([0.3 * poses, *moves]) / unit, min(_WIDEST, len(unit)))
        n_axes = max(1, np.count_nonzero(fitted.variances > 1e-9 * fitted.variances[0]))
        return cls(fitted.axes[:, :n_axes] * (spread > 1e-6)[:, None], unit)

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def of(self, features: Float[np.ndarray, "*batch features"]) -> Float[np.ndarray, "*batch code"]:
        return (features / self.unit) @ self.axes

    def to_features(self, code: Float[np.ndarray, "*batch code"]) -> Float[np.ndarray, "*batch features"]:
        return (code @ self.axes.T) * self.unit

    def states(
        self, latents: Float[np.ndarray, "steps latent"], features: Float[np.ndarray, "steps features"]
    ) -> Float[np.ndarray, "steps state"]:
        """The rows that the network reads: the latent point, and then the code."""
        return np.concatenate([latents, self.of(features)], axis=1, dtype=np.float32)
