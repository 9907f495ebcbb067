"""Turning scores into probabilities that hold for people who were not in training."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize, special

# Precisions of the priors: on the log weights about their usual values and between knots, and on the lapse.
_PULL, _SMOOTHING, _LAPSE_PULL = 0.7, 1.2, 0.3
# Not quite 1, so that the likeliest action still stands out.
_MOST_LAPSE = 0.99


class Scores(NamedTuple):
    """Each source's score for each action, the steps seen, and signs of an odd movement (0 is middling)."""

    values: Float[np.ndarray, "sources rows classes"]
    ages: Float[np.ndarray, " rows"]
    oddness: Float[np.ndarray, "rows signs"]


@dataclass(frozen=True, eq=False)
class Blend:
    """A softmax of weighted scores, with a share (the lapse) left evenly to all actions.

    The lapse takes up the rare person who moves unlike anyone else, who would otherwise flatten every answer.

    Attributes:
        knots: The ages between which the weights are interpolated.
        lapse_line: Intercept and slopes of the lapse's log odds against oddness.
        least_lapse: So many clips cannot vouch for more certainty than this leaves.
    """

    knots: Float[np.ndarray, " knots"]
    weights: Float[np.ndarray, "sources knots"]
    lapse_line: Float[np.ndarray, " 1+signs"]
    least_lapse: float

    @classmethod
    def usual(cls, knots: np.ndarray, weights: list[float], n_signs: int) -> Blend:
        return cls(knots, np.outer(weights, np.ones(len(knots))), np.array([-4.6] + [1.0] * n_signs), 0.1)

    def __call__(
        self, scores: Scores
    ) -> tuple[Float[np.ndarray, "rows classes"], Float[np.ndarray, " rows"]]:
        """The probabilities in each row, and the winning score behind them."""
        weights = np.array([np.interp(scores.ages, self.knots, row) for row in self.weights])
        sharp, best = _softmax(scores, weights)
        lapse = _lapse(scores, self.lapse_line, self.least_lapse)[:, None]
        return (1 - lapse) * sharp + lapse / sharp.shape[1], best

    def refit(self, scores: Scores, labels: Int[np.ndarray, " rows"], n_clips: int) -> Blend:
        """The most probable blend for rows from `n_clips` held-out clips. This one is the prior's mean."""
        shares = np.array([np.interp(scores.ages, self.knots, row) for row in np.eye(len(self.knots))])
        start = np.append(np.log(self.weights), self.lapse_line)
        problem = Problem(start, scores, shares, labels, n_clips)
        n_free = self.weights.size + 1
        bounds = [(value - 5, value + 5) for value in start[:n_free]] + [(0, 6)] * len(start[n_free:])
        log_weights, line = problem.split(optimize.minimize(problem.loss, start, jac=True, bounds=bounds).x)
        return Blend(self.knots, np.exp(log_weights), line, problem.least_lapse)


def _softmax(scores: Scores, weights: Float[np.ndarray, "sources rows"]) -> tuple[np.ndarray, np.ndarray]:
    logits = (weights[:, :, None] * scores.values).sum(axis=0)
    best = logits.max(axis=1)
    odds = np.exp(logits - best[:, None])
    return odds / odds.sum(axis=1, keepdims=True), best


def _lapse(scores: Scores, line: np.ndarray, least: float) -> Float[np.ndarray, " rows"]:
    return least + (_MOST_LAPSE - least) * special.expit(line[0] + scores.oddness @ line[1:])


class Problem(NamedTuple):
    """Held-out rows, and the prior's mean of the log weights followed by the lapse's line."""

    prior: np.ndarray
    scores: Scores
    shares: Float[np.ndarray, "knots rows"]
    labels: Int[np.ndarray, " rows"]
    n_clips: int

    @property
    def least_lapse(self) -> float:
        return 0.5 / (self.n_clips + 4)

    def split(self, point: np.ndarray) -> tuple[Float[np.ndarray, "sources knots"], np.ndarray]:
        n_weights = len(self.scores.values) * len(self.shares)
        return point[:n_weights].reshape(-1, len(self.shares)), point[n_weights:]

    def loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior, in which each clip counts once, and its gradient."""
        (log_weights, line), values, least = self.split(point), self.scores.values, self.least_lapse
        rows, per_row = np.arange(len(self.labels)), self.n_clips / len(self.labels)
        weights, lapse = np.exp(log_weights), _lapse(self.scores, line, least)
        sharp, _ = _softmax(self.scores, weights @ self.shares)
        right, even = sharp[rows, self.labels], 1 / sharp.shape[1]
        likelihood = (1 - lapse) * right + lapse * even
        advantage = values[:, rows, self.labels] - (values * sharp).sum(axis=2)
        by_weight = -(advantage * (1 - lapse) * right / likelihood) @ self.shares.T * weights * per_row
        by_odds = (
            (right - even) / likelihood * (lapse - least) * (_MOST_LAPSE - lapse) / (_MOST_LAPSE - least)
        )
        by_line = per_row * np.append(by_odds.sum(), by_odds @ self.scores.oddness)

        drift, line_drift = self.split(point - self.prior)
        bends = np.diff(drift, axis=1)
        penalty = (
            _PULL * (drift**2).sum() + _SMOOTHING * (bends**2).sum() + _LAPSE_PULL * (line_drift**2).sum()
        )
        by_weight += _PULL * drift - _SMOOTHING * np.diff(bends, axis=1, prepend=0, append=0)
        gradient = np.append(by_weight, by_line + _LAPSE_PULL * line_drift)
        return penalty / 2 - np.log(likelihood).sum() * per_row, gradient
