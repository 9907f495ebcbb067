"""What the recognizer reads: the latent path and every feature, each on a scale of its own, without gaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from latentmotion.core.encoder import Encoded
from latentmotion.errors import InputError
from latentmotion.motion.gaps import hold_last
from latentmotion.motion.units import BODY_UNIT

Signals = Float[np.ndarray, "steps signals"]
Staleness = Float[np.ndarray, " features"]

# Features have a mean variance near 1, so a spread below this is the rounding of a constant.
_STILL = 1e-7
_LIMIT = 4.0
# Other people's channels are less tightly coupled than those of the few in training.
_COUPLING_NOISE = 0.03
_MOST_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class SignalScaler:
    """Standardizes each feature and latent axis, so that no channel counts for more through its unit.

    Attributes:
        moving: The features that vary in training; the others are left out.
        center, scale: For those features, then for the latent axes.
        covariance: Of the standardized features.
        step_variance: Of their change in one step.
    """

    moving: Int[np.ndarray, " features"]
    center: Float[np.ndarray, " signals"]
    scale: Float[np.ndarray, " signals"]
    covariance: Float[np.ndarray, "features features"]
    step_variance: Float[np.ndarray, " features"]

    @classmethod
    def fit(cls, clips: list[Encoded]) -> SignalScaler:
        stride = sum(len(clip.step_latents) for clip in clips) // _MOST_ROWS + 1
        features = np.concatenate([clip.prepared.held_steps[::stride] for clip in clips])
        latents = np.concatenate([clip.step_latents[::stride] for clip in clips])
        moving = np.flatnonzero(features.std(axis=0) > _STILL)
        if not len(moving):
            name = clips[0].prepared.recording.name
            raise InputError(
                f"{name} and all other recordings: no channel varies, so there is nothing to read"
            )
        rows = np.hstack([features[:, moving], latents])
        # The median and the mean deviation are not led by an angle that wraps now and then.
        center = np.median(rows, axis=0)
        scale = np.maximum(1.25 * np.abs(rows - center).mean(axis=0), _STILL)
        standard = ((rows - center) / scale)[:, : len(moving)]
        change = sum((np.diff(clip.prepared.held_steps, axis=0) ** 2).sum(axis=0) for clip in clips)
        step_variance = np.asarray(change)[moving] / (stride * len(rows) * scale[: len(moving)] ** 2)
        return cls(moving, center, scale, standard.T @ standard / len(rows), step_variance + 1e-6)

    @cached_property
    def _precision(self) -> Float[np.ndarray, "features features"]:
        return np.linalg.inv(self.covariance + _COUPLING_NOISE * np.eye(len(self.moving)))

    def importance(self, units: Sequence[str]) -> Float[np.ndarray, " signals"]:
        """How often each signal is worth reading: 1, but a body's features share a scale that says so."""
        importance = np.ones(len(self.scale))
        body = np.flatnonzero(np.array(units)[self.moving] == BODY_UNIT)
        if len(body):
            importance[body] = self.scale[body] ** 2 / (self.scale[body] ** 2).mean()
        return importance

    def apply(self, clip: Encoded, staleness: Staleness | None = None) -> tuple[Signals, Staleness]:
        """The signals of one or more steps. `staleness` counts the steps since each feature was last seen."""
        prepared, n_features = clip.prepared, len(self.moving)
        rows = np.concatenate([prepared.held_steps[:, self.moving], clip.step_latents], axis=1)
        rows = (rows - self.center) / self.scale
        missing = np.isnan(prepared.steps[:, self.moving])
        if missing.any():
            clock = np.arange(1.0, len(rows) + 1)[:, None]
            before = np.full(n_features, -np.inf) if staleness is None else -staleness
            ages = clock - hold_last(np.where(missing, np.nan, clock), before)
            for step in np.flatnonzero(missing.any(axis=1)):
                self._fill(rows[step, :n_features], ages[step])
            staleness = ages[-1]
        else:
            staleness = np.zeros(n_features)
        return np.arcsinh(rows).clip(-_LIMIT, _LIMIT), staleness

    def _fill(self, row: Float[np.ndarray, " features"], ages: Staleness) -> None:
        """Weigh each held value, by its age, against what the observed features imply (a Gaussian's mean)."""
        lost = np.flatnonzero(ages)
        trust = 1 / (ages[lost] ** 2 * self.step_variance[lost])
        coupling = self._precision[lost]
        pull = trust * row[lost] - coupling @ np.where(ages, 0, row)
        row[lost] = np.linalg.solve(coupling[:, lost] + np.diag(trust), pull)
