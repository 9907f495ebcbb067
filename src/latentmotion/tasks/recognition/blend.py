"""Turning scores into probabilities that hold for people who were not in training."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize

Scores = Float[np.ndarray, "sources rows classes"]

# The precision of the priors on the logarithms of the weights: about their usual values, and between knots.
_PULL, _SMOOTHING = 1.0, 2.0
_USUAL_LAPSE = 0.01


@dataclass(frozen=True, eq=False)
class Blend:
    """A softmax of weighted scores, with a small share `lapse` left evenly to all actions.

    The weights change with the number of steps seen, and are interpolated between the ages in `knots`. The
    lapse takes up the rare person who does an action unlike anyone else, who would otherwise flatten every
    answer.
    """

    knots: Float[np.ndarray, " knots"]
    weights: Float[np.ndarray, "sources knots"]
    lapse: float

    def __call__(self, scores: Scores, ages: Float[np.ndarray, " rows"]) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities in each row, and the winning score behind them."""
        weights = np.array([np.interp(ages, self.knots, row) for row in self.weights])
        sharp, best = _softmax(scores, weights)
        return (1 - self.lapse) * sharp + self.lapse / scores.shape[2], best

    def refit(
        self, scores: Scores, ages: np.ndarray, labels: Int[np.ndarray, " rows"], n_clips: int
    ) -> Blend:
        """The most probable blend for rows from `n_clips` held-out clips, with this one as the prior's mean."""
        if not n_clips:
            return self
        shares = np.array([np.interp(ages, self.knots, row) for row in np.eye(len(self.knots))])
        start = np.append(np.log(self.weights), np.log(self.lapse))
        bounds = [(value - 5, value + 5) for value in start[:-1]] + [
            (np.log(0.5 / (n_clips + 2)), np.log(0.5))
        ]
        data = (start, scores, shares, labels, n_clips)
        best = np.exp(optimize.minimize(penalized_loss, start, data, jac=True, bounds=bounds).x)
        return Blend(self.knots, best[:-1].reshape(self.weights.shape), float(best[-1]))


def usual_blend(knots: list[float], weights: list[float]) -> Blend:
    return Blend(np.array(knots, dtype=float), np.outer(weights, np.ones(len(knots))), _USUAL_LAPSE)


def _softmax(scores: Scores, weights: Float[np.ndarray, "sources rows"]) -> tuple[np.ndarray, np.ndarray]:
    logits = (weights[:, :, None] * scores).sum(axis=0)
    best = logits.max(axis=1)
    odds = np.exp(logits - best[:, None])
    return odds / odds.sum(axis=1, keepdims=True), best


def penalized_loss(
    logs: np.ndarray, prior: np.ndarray, scores: Scores, shares: np.ndarray, labels: np.ndarray, n_clips: int
) -> tuple[float, np.ndarray]:
    """The negative log posterior of the log weights and log lapse, and its gradient. Each clip counts once."""
    weights, lapse = np.exp(logs[:-1]).reshape(len(scores), -1), np.exp(logs[-1])
    rows, n_classes, per_row = np.arange(len(labels)), scores.shape[2], n_clips / len(labels)
    sharp, _ = _softmax(scores, weights @ shares)
    right = sharp[rows, labels]
    likelihood = (1 - lapse) * right + lapse / n_classes
    advantage = scores[:, rows, labels] - (scores * sharp).sum(axis=2)
    by_weight = -(advantage * (1 - lapse) * right / likelihood) @ shares.T * weights * per_row
    by_lapse = -lapse * ((1 / n_classes - right) / likelihood).sum() * per_row

    drift = logs - prior
    bends = np.diff(drift[:-1].reshape(weights.shape), axis=1)
    by_weight -= _SMOOTHING * np.diff(bends, axis=1, prepend=0, append=0)
    loss = -np.log(likelihood).sum() * per_row + (_PULL * drift @ drift + _SMOOTHING * (bends**2).sum()) / 2
    return loss, np.append(by_weight, by_lapse) + _PULL * drift
