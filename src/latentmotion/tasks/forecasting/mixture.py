"""The distribution over coming paths: one Gaussian over the weights for each action."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from latentmotion.tasks.forecasting.pose_code import PoseCode

_NEGLIGIBLE = 1e-3
# How much a feature may miss the goal, against its variance there, before the easing takes over.
_SLACK = 1.5
_RIDGE = 0.03


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights are `means + g @ factors` for standard normal `g`; the log of the time left shares that `g`.

    Attributes:
        phase: How far along each step is, up to 1.
        goal: The displacement to be reached at the last step; NaN leaves a feature free.
        easing: How all features follow when those of the goal are moved onto it.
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
    easing: Float[np.ndarray, "given features"] | None = None

    def reaching(self, goal: Float[np.ndarray, " features"]) -> Mixture:
        """Conditioned on the last step's displacement, which also tells which action it is.

        An action keeps its time: regressed on a goal unlike any in training, that could come out as anything.
        """
        given = ~np.isnan(goal)
        miss = (goal - self.code.to_features(self.basis[-1] @ self.means))[:, given]
        ends = self.code.to_features(self.basis[-1] @ self.factors)
        effects = ends[..., given]
        variance = np.mean(np.sum(effects**2, axis=1), axis=0)
        slack = np.sqrt(_SLACK * (variance + variance.mean()) + 1e-12)
        miss, effects = miss / slack, effects / slack

        precision = np.eye(effects.shape[1]) + effects @ effects.mT
        pull = effects @ miss[..., None]
        shift = np.linalg.solve(precision, pull)[..., 0]
        misfit = np.sum(miss**2, axis=1) - np.sum(shift * pull[..., 0], axis=1)
        evidence = -(misfit + np.linalg.slogdet(precision)[1]) / 2
        # The exact posterior of so few factors is far too sure. Each is replaced by what is left when it
        # is predicted from its own end by way of the others, which is an honest leave-one-out error.
        inverse = np.linalg.inv(precision)
        left = inverse / np.diagonal(inverse, axis1=1, axis2=2)[..., None]
        return replace(
            self,
            probabilities=softmax(np.log(self.probabilities + 1e-12) + evidence),
            means=self.means + np.einsum("af,afwc->awc", shift, self.factors),
            factors=(left @ self.factors.reshape(*left.shape[:2], -1)).reshape(self.factors.shape),
            goal=goal,
            easing=_regression(ends.reshape(-1, len(goal)), given),
        )

    def _paths(
        self, weights: np.ndarray, goal: np.ndarray | None
    ) -> Float[np.ndarray, "*batch steps features"]:
        """Displacements, eased onto the goal by as much as conditioning left over."""
        paths = self.basis @ self.code.to_features(weights)
        if goal is None:
            return paths
        phase = self.phase[:, None]
        return paths + phase**2 * (3 - 2 * phase) * (
            (goal - paths[..., -1:, :])[..., ~np.isnan(goal)] @ self.easing
        )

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


def _regression(
    rows: Float[np.ndarray, "rows features"], given: np.ndarray
) -> Float[np.ndarray, "given features"]:
    """The map from the `given` features to all: the identity for those, ridge regression for the others."""
    moments, identity = rows[:, given].T @ rows, np.eye(given.sum())
    ridge = _RIDGE * moments[:, given].diagonal().mean() + 1e-18
    gains = np.linalg.solve(moments[:, given] + ridge * identity, moments)
    gains[:, given] = identity
    return gains
