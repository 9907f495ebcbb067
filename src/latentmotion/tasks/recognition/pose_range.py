"""Noticing poses beyond all those of training, which a linear read-out takes for very clear known ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.tasks.recognition.examples import Example
from latentmotion.tasks.recognition.filters import fading_mean
from latentmotion.tasks.recognition.signals import Signals

_MEMORY_STEPS = 7
_LEAST_LIMIT = 0.02
_MOST_TRIED = 400


@dataclass(frozen=True, eq=False)
class PoseRange:
    """Each signal's extremes in training, and the excess over them that held-out examples stayed within."""

    lowest: Float[np.ndarray, " signals"]
    highest: Float[np.ndarray, " signals"]
    limit: float

    @classmethod
    def fit(cls, examples: list[Example], folds: np.ndarray) -> PoseRange:
        lowest = np.array([example.signals.min(axis=0) for example in examples], dtype=float)
        highest = np.array([example.signals.max(axis=0) for example in examples], dtype=float)
        peaks = []
        for fold in np.unique(folds):
            others = cls(lowest[folds != fold].min(axis=0), highest[folds != fold].max(axis=0), 0.0)
            tried = np.flatnonzero(folds == fold)[:: len(examples) // _MOST_TRIED + 1]
            peaks += [others.excess(examples[i].signals).max() for i in tried]
        return cls(
            lowest.min(axis=0), highest.max(axis=0), max(float(np.quantile(peaks, 0.99)), _LEAST_LIMIT)
        )

    def excess(self, signals: Signals, before: float = 0.0) -> Float[np.ndarray, " steps"]:
        """How far the last few steps lay outside, as a mean share of the signals' ranges."""
        outside = np.maximum(np.maximum(self.lowest - signals, signals - self.highest), 0)
        shares = outside @ (1 / (self.highest - self.lowest + 0.1)) / signals.shape[1]
        return fading_mean(shares[:, None], _MEMORY_STEPS, np.array([before]))[:, 0]
