"""The place, facing and size of a body that is known only by its markers, any of which may be missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from latentmotion.motion.gaps import mean_known
from latentmotion.motion.marker_detection import Points, Rigidity
from latentmotion.motion.travel import Places

FEWEST_TO_LOCATE = 3
_ALIGNMENTS = 6


@dataclass(frozen=True, eq=False)
class MarkerLayout:
    """A body's mean shape as seen from above. Points are in floor axes and the training unit.

    Attributes:
        template: Each marker's mean place about the trunk.
        weights: Large for the markers that keep that place, which are the trunk's.
        pairs: Markers at a steady distance, by which a performer is measured.
        lengths: Those distances in the training clips.
        radius: The root mean square distance of the markers from their middle.
    """

    template: Float[np.ndarray, "point 2"]
    weights: Float[np.ndarray, " point"]
    pairs: Int[np.ndarray, "pair 2"]
    lengths: Float[np.ndarray, " pair"]
    radius: float

    @classmethod
    def fit(cls, clips: Sequence[Points], rigidity: Rigidity) -> MarkerLayout:
        """Align all frames to their mean shape in a few rounds, trusting the steadiest markers most."""
        points = np.concatenate(clips)
        centred = points - mean_known(points, axis=1)[:, None]
        radius = float(np.sqrt(np.nanmean(centred**2) * 3))
        flat = points[..., 0] + 1j * points[..., 1]
        fullest = np.isnan(flat).sum(axis=1).argmin()
        shape, weights = np.nan_to_num(centred[fullest, :, :2]) @ [1, 1j], 1.0 - np.isnan(flat[fullest])
        for _ in range(_ALIGNMENTS):
            places, facings = _align(flat, shape, weights)
            aligned = (flat - places[:, None]) * np.exp(-1j * np.angle(facings))[:, None]
            shape = np.nan_to_num(mean_known(aligned))
            wander = mean_known(np.abs(aligned - shape) ** 2)
            weights = np.nan_to_num(1 / (wander + (0.05 * radius) ** 2))
            weights /= weights.sum() or 1
            shape -= weights @ shape
        # Shoulders and hips go along x, whichever way the first performer faced.
        shape *= np.exp(-0.5j * np.angle(weights @ shape**2))
        shape *= np.sign(shape.real[np.argmax(np.abs(shape.real) >= 0.5 * np.abs(shape.real).max())])
        return cls(
            np.column_stack([shape.real, shape.imag]), weights, rigidity.pairs, rigidity.lengths, radius
        )

    @cached_property
    def _shape(self) -> np.ndarray:
        return self.template @ [1, 1j]

    def measure(self, points: Points) -> float | None:
        """The performer's radius, from the first frame that shows enough markers to be located."""
        enough = (~np.isnan(points).any(axis=-1)).sum(axis=1) >= FEWEST_TO_LOCATE
        if not enough.any():
            return None
        ends = points[enough.argmax()][self.pairs]
        distances = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=-1)
        seen = distances > 0
        return self.radius * (distances[seen].sum() / self.lengths[seen].sum() if seen.any() else 1.0)

    def locate(self, points: Points, radius: float) -> tuple[Places, Places]:
        """The place and facing that lay the template best over the markers that are seen."""
        flat = np.ascontiguousarray(points[..., :2]).view(complex)[..., 0]
        return _align(flat, self._shape * (radius / self.radius), self.weights)


def _align(flat: np.ndarray, shape: np.ndarray, weights: np.ndarray) -> tuple[Places, Places]:
    seen = ~np.isnan(flat)
    shares = seen * weights
    total = shares.sum(axis=1) + 1e-300
    weighted = np.where(seen, flat, 0) * weights
    middle, shape_middle = weighted.sum(axis=1) / total, shares @ shape / total
    facings = weighted @ shape.conj() - total * shape_middle.conj() * middle
    facings[seen.sum(axis=1) < FEWEST_TO_LOCATE] = np.nan
    return middle - shape_middle * np.exp(1j * np.arctan2(facings.imag, facings.real)), facings
