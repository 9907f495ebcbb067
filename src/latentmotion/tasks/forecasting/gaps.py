"""Causal filling of missing features from the previous pose and from the features that are seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.core.preprocessor import Prepared

# Below 1, so that a marker that stays lost settles where the rest of the body puts it, and never drifts.
_PERSISTENCE = 0.99
_MOMENTUM = 0.5


class Pose(NamedTuple):
    """A row of features without gaps, the row before it, and the variance of those that were filled in."""

    features: Float[np.ndarray, " features"]
    previous: Float[np.ndarray, " features"]
    variance: Float[np.ndarray, " features"]


def _expected(newest: np.ndarray, previous: np.ndarray) -> np.ndarray:
    return _PERSISTENCE * newest + _MOMENTUM * (newest - previous)


def _precision(rows: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, "features features"]:
    covariance = rows.T @ rows / max(len(rows), 1)
    return np.linalg.inv(covariance + np.diag(0.003 * np.diag(covariance) + 1e-12))


@dataclass(frozen=True, eq=False)
class PoseFiller:
    """Conditions a Gaussian on the features that are seen: over poses at first, then over changes."""

    pose_precision: Float[np.ndarray, "features features"]
    change_precision: Float[np.ndarray, "features features"]

    @classmethod
    def fit(cls, clips: Sequence[Prepared]) -> PoseFiller:
        """Held values hide how features move together, so clips with gaps are filled and measured again."""
        filler = cls._from_complete([clip.held_steps for clip in clips])
        for _ in range(2 if any(np.isnan(clip.steps).any() for clip in clips) else 0):
            filler = cls._from_complete([filler.fill(clip.steps)[0] for clip in clips])
        return filler

    @classmethod
    def _from_complete(cls, paths: Sequence[np.ndarray]) -> PoseFiller:
        changes = np.concatenate(
            [path[1:] - _expected(path, np.vstack([path[:1], path[:-1]]))[:-1] for path in paths]
        )
        return cls(_precision(np.concatenate(paths)), _precision(changes))

    def fill(
        self, rows: Float[np.ndarray, "rows features"], before: Pose | None = None
    ) -> tuple[Float[np.ndarray, "rows features"], Pose]:
        """One or more rows that follow `before`, without their gaps, and the last of them as a pose."""
        holed = np.isnan(rows).any(axis=1)
        filled, pose = rows.copy() if holed.any() else rows, before
        # A whole row matters only if it is one of the two before a gap or before the end.
        for t in np.flatnonzero(np.convolve(np.append(holed, True), [1, 1, 1])[2:-1]):
            row, variance = (
                self._fill_row(rows[t], pose) if holed[t] else (rows[t].copy(), np.zeros(rows.shape[1]))
            )
            pose = Pose(row, row if pose is None else pose.features, variance)
            if holed[t]:
                filled[t] = row
        assert pose is not None
        return filled, pose

    def _fill_row(
        self, row: Float[np.ndarray, " features"], before: Pose | None
    ) -> tuple[np.ndarray, np.ndarray]:
        missing = np.isnan(row)
        if before is None:
            precision, expected, variance = self.pose_precision, np.zeros(len(row)), np.zeros(len(row))
        else:
            precision, expected = self.change_precision, _expected(before.features, before.previous)
            variance = np.where(missing, _PERSISTENCE**2 * before.variance, 0)
        couplings = precision[missing]
        covariance = np.linalg.inv(couplings[:, missing])
        filled = row.copy()
        filled[missing] = expected[missing] - covariance @ (couplings @ np.where(missing, 0, row - expected))
        variance[missing] += covariance.diagonal()
        return filled, variance
