"""The distribution over coming paths: one Gaussian over the weights for each action."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from latentmotion.tasks.forecasting.pose_code import PoseCode

_NEGLIGIBLE = 1e-3
# The share of a feature's variance at the goal that the few factors are not asked to explain.
_SLACK = 0.1


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights are `means + g @ factors` for standard normal `g`; the log of the time left shares that `g`.

    Attributes:
        phase: How far along each step is, up to 1.
        goal: The displacement to be reached at the last step; NaN leaves a feature free.
    """

    basis: Float[np.ndarray, "steps weights"]
    phase: Float[np.ndarray, " steps"]
    code: PoseCode
    probabilities: Float[np.ndarray, " actions"]
    means: Float[np.ndarray, "actions weights code"]
    factors: Float[np.ndarray, "actions factors weights code"]
    log_times: Float[np.ndarray, " actions"]
    log_time_factors: Float[np.ndarray, "actions factors"]
    goal: Float[np.ndarray, " features"] | None = None

    def reaching(self, goal: Float[np.ndarray, " features"]) -> Mixture:
        """Conditioned on the last step's displacement, which also tells which action it is."""
        given = ~np.isnan(goal)
        miss = (goal - self.code.to_features(self.basis[-1] @ self.means))[:, given]
        effects = self.code.to_features(self.basis[-1] @ self.factors)[..., given]
        variance = np.mean(np.sum(effects**2, axis=1), axis=0)
        slack = np.sqrt(_SLACK * (variance + variance.mean()) + 1e-12)
        miss, effects = miss / slack, effects / slack

        precision = np.eye(effects.shape[1]) + effects @ effects.mT
        pull = effects @ miss[..., None]
        shift = np.linalg.solve(precision, pull)[..., 0]
        misfit = np.sum(miss**2, axis=1) - np.sum(shift * pull[..., 0], axis=1)
        evidence = -(misfit + np.linalg.slogdet(precision)[1]) / 2
        root = np.linalg.inv(np.linalg.cholesky(precision))
        return replace(
            self,
            probabilities=softmax(np.log(self.probabilities + 1e-12) + evidence),
            means=self.means + np.einsum("af,afwc->awc", shift, self.factors),
            factors=(root @ self.factors.reshape(*root.shape[:2], -1)).reshape(self.factors.shape),
            log_times=self.log_times + np.sum(shift * self.log_time_factors, axis=1),
            log_time_factors=(root @ self.log_time_factors[..., None])[..., 0],
            goal=goal,
        )

    def _paths(
        self, weights: np.ndarray, goal: np.ndarray | None
    ) -> Float[np.ndarray, "*batch steps features"]:
        """Displacements, eased onto the goal by as much as conditioning left over."""
        paths = self.basis @ self.code.to_features(weights)
        if goal is None:
            return paths
        phase = self.phase[:, None]
        return paths + phase**2 * (3 - 2 * phase) * np.nan_to_num(goal - paths[..., -1:, :])

    def moments(self) -> tuple[Float[np.ndarray, "steps features"], Float[np.ndarray, "steps features"]]:
        """The mean and variance of the displacements."""
        likely = np.flatnonzero(self.probabilities >= _NEGLIGIBLE * self.probabilities.max())
        shares = self.probabilities[likely] / self.probabilities[likely].sum()
        paths = self._paths(self.means[likely], self.goal)
        mean = np.tensordot(shares, paths, 1)
        no_move = None if self.goal is None else 0 * self.goal
        within = np.array([np.sum(self._paths(self.factors[i], no_move) ** 2, axis=0) for i in likely])
        return mean, np.tensordot(shares, within + (paths - mean) ** 2, 1)

    @property
    def expected_time(self) -> float:
        return float(self.probabilities @ np.exp(self.log_times))

    def sample(
        self, n_samples: int, rng: np.random.Generator
    ) -> tuple[Float[np.ndarray, "samples steps features"], Float[np.ndarray, " samples"]]:
        """Displacements, each of one action, and the time that each has left."""
        actions = rng.choice(len(self.means), n_samples, p=self.probabilities / self.probabilities.sum())
        noise = rng.standard_normal((n_samples, self.factors.shape[1]))
        weights = self.means[actions].astype(float)
        for action in np.unique(actions):
            weights[actions == action] += np.tensordot(noise[actions == action], self.factors[action], 1)
        factors = self.log_time_factors[actions]
        # The second term keeps the mean of the times at the expected time.
        log_times = self.log_times[actions] + np.sum(noise * factors - factors**2 / 2, axis=1)
        return self._paths(weights, self.goal), np.exp(log_times)
