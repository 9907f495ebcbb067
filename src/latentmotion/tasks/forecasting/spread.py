"""The spread of a forecast, learned from the errors on held-out folds by quantile regression."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar
from scipy.special import softmax

from latentmotion.core.adam import run_adam
from latentmotion.core.networks import Dense, LiveModule, silu
from latentmotion.core.padding import pad_rows
from latentmotion.tasks.forecasting.ensemble import Answer, ForcingEnsemble
from latentmotion.tasks.forecasting.examples import PAST_THE_END
from latentmotion.tasks.forecasting.held_out import HeldOut
from latentmotion.tasks.forecasting.history import Moments, Numbers

N_CUTS = 4096
LEVEL, DEVIATIONS = 0.9, 1.645  # Errors are heavier-tailed than a Gaussian; this interval is the exact one.
_N_KNOTS, _WIDTH, _BATCH = 6, 32, 64
_LEAST = 1e-6
HINDSIGHT = (3, 8)
"""Steps back to the forecasts whose errors are already known."""
_N_TERMS = 6 + len(HINDSIGHT)


class Signs(NamedTuple):
    """What gives away a large error."""

    context: Float[Numbers, "batch context"]
    moves: Float[Numbers, "batch knots features"]  # The forecast's own displacements.
    activity: Float[Numbers, "batch activity features"]

    @classmethod
    def of(
        cls, ensemble: ForcingEnsemble, moments: Moments, answer: Answer, pool: Callable[[Answer], Answer]
    ) -> Signs:
        """`pool` is how the members' answers were made into `answer`."""
        past, code = moments.past(ensemble.reader.lags), ensemble.code
        moves = ensemble.horizon.basis[_knots(ensemble.horizon.n_steps)] @ code.to_features(answer.weights)
        changes = code.to_features(past.changes[..., -code.width :])
        misses = [code.to_features(_miss(ensemble, moments, lag, pool)) for lag in HINDSIGHT]
        activity = [
            np.sqrt(np.mean(moves**2, axis=1)),
            3 * np.abs(np.diff(changes[:, :3], axis=1)).mean(axis=1),
            3 * np.abs(changes[:, :3]).mean(axis=1),
            np.abs(changes[:, 3:]).mean(axis=1),
            *(2 * np.abs(miss) for miss in misses),
        ]
        sizes = np.sqrt(np.mean(np.concatenate([moves, 3 * np.stack(misses, axis=1)], axis=1) ** 2, axis=2))
        doubt = 3 * (1 - softmax(answer.logits, axis=1).max(axis=1, keepdims=True))
        context = [
            ensemble.reader.outline(past),
            np.log(sizes / ensemble.horizon.scale.mean() + 0.03) + 1,
            doubt,
        ]
        parts = np.concatenate(context, axis=1), moves, np.stack(activity, axis=1)
        return cls(*(part.astype(np.float32) for part in parts))


def _knots(n_steps: int) -> Int[np.ndarray, " knots"]:
    return np.unique(np.round((n_steps - 1) * np.linspace(0, 1, _N_KNOTS) ** 1.7)).astype(int)


def _miss(
    ensemble: ForcingEnsemble, now: Moments, lag: int, pool: Callable[[Answer], Answer]
) -> Float[np.ndarray, "batch code"]:
    """How far off a forecast of the present was, a few steps ago: some people are harder to foresee."""
    then = now.earlier(min(lag, ensemble.horizon.n_steps))
    weights = pool(ensemble.ask(then.past(ensemble.reader.lags))).weights
    n_steps = now.rows - then.rows
    foreseen = (ensemble.horizon.basis[n_steps - 1, None] @ weights)[:, 0] * (n_steps > 0)[:, None]
    return (now.states[now.rows] - now.states[then.rows])[:, -ensemble.code.width :] - foreseen


class SpreadNetwork(LiveModule):
    """Variance as a sum of the usual error, the forecast's size and recent activity, in learned shares."""

    hidden: Dense
    factors: Dense  # Log factors by knot, by feature, and by term of the sum.
    term_by_knot: Float[Numbers, "terms knots"]
    term_by_feature: Float[Numbers, "terms features"]

    @classmethod
    def create(cls, signs: Signs, rng: np.random.Generator) -> SpreadNetwork:
        _, n_knots, n_features = signs.moves.shape
        return cls(
            Dense.create(signs.context.shape[1], _WIDTH, rng),
            Dense.create(_WIDTH, n_knots + n_features + _N_TERMS, rng, gain=0),
            np.zeros((_N_TERMS, n_knots), np.float32),
            np.zeros((_N_TERMS, n_features), np.float32),
        )

    def __call__(
        self, signs: Signs, usual: Float[Numbers, "knots features"]
    ) -> Float[Numbers, "batch knots features"]:
        xp, n_knots = signs.moves.__array_namespace__(), len(usual)
        factors = xp.exp(3 * xp.tanh(self.factors(silu(self.hidden(signs.context))) / 6))
        by_knot, by_feature = xp.exp(4 * self.term_by_knot), xp.exp(2 * self.term_by_feature)
        growth = xp.mean(usual**2, axis=1) / xp.mean(usual[-1] ** 2)
        terms = factors[:, -_N_TERMS:, None] * by_feature
        variance = (
            terms[:, 0, None] * by_knot[0, :, None] * 0.1 * usual**2
            + terms[:, 1, None] * by_knot[1, :, None] * 0.03 * signs.moves**2
            + (by_knot[2:].T * 0.05 * growth[:, None]) @ (terms[:, 2:] * signs.activity**2)
        )
        return (
            xp.sqrt(variance + _LEAST**2) * factors[:, :n_knots, None] * factors[:, None, n_knots:-_N_TERMS]
        )


class _Errors(NamedTuple):
    by_cut: tuple[Signs, Numbers, Numbers]  # With the errors' sizes and weights, shaped like `Signs.moves`.
    usual: Float[Numbers, "knots features"]
    n_cuts: Int[Numbers, ""]


def _pinball_loss(network: SpreadNetwork, errors: _Errors, key: PRNGKeyArray, step: Array) -> Scalar:
    rows = (jax.random.uniform(key, (_BATCH,)) * errors.n_cuts).astype(int)
    signs, sizes, weights = jax.tree.map(lambda part: part[rows], errors.by_cut)
    excess = (sizes - DEVIATIONS * network(signs, errors.usual)) / errors.usual
    return jnp.mean(weights * jnp.maximum(LEVEL * excess, (LEVEL - 1) * excess))


@dataclass(frozen=True, eq=False)
class ForecastSpread:
    """Standard deviations at a few steps of the horizon, the knots, and straight lines between them."""

    usual: Float[np.ndarray, "knots features"]
    network: SpreadNetwork
    to_steps: Float[np.ndarray, "steps knots"]

    @classmethod
    def fit(cls, held_out: HeldOut, anchors: np.ndarray, *, n_steps: int, seed: int) -> ForecastSpread:
        """`anchors` has the features at each cut, without gaps."""
        horizon = held_out.ensemble.horizon.n_steps
        knots = _knots(horizon)
        signs = Signs.of(held_out.ensemble, held_out.moments, held_out.ask(), held_out.by_stranger)
        rows, reached = held_out.rows_ahead(knots + 1)
        sizes = np.abs(held_out.movements.features[rows] - anchors[:, None] - signs.moves).astype(np.float32)
        weights = np.where(reached, 1, PAST_THE_END).astype(np.float32)[..., None] * ~np.isnan(sizes)
        sizes, counts = np.nan_to_num(sizes), weights.sum(axis=0) + 1e-9
        usual = np.maximum(np.sqrt((weights * sizes**2).sum(axis=0) / counts), _LEAST)
        weights *= (usual > _LEAST) * len(sizes) / counts
        padded = jax.tree.map(lambda part: pad_rows(part, N_CUTS), (signs, sizes, weights))
        network = run_adam(
            _pinball_loss,
            SpreadNetwork.create(signs, np.random.default_rng(seed)),
            _Errors(padded, usual, np.array(len(sizes), np.int32)),
            seed=seed,
            n_steps=n_steps,
            learning_rate=1e-2,
            weight_decay=0.3,
            title="Forecast spread",
        ).params
        # Weight decay pulls the spread off its level, so each knot is set right at the end.
        ratios = sizes / (DEVIATIONS * network(signs, usual))
        levels = [_quantile(ratios[:, knot], weights[:, knot]) for knot in range(len(knots))]
        to_steps = [np.interp(np.arange(horizon), knots, at_knots) for at_knots in np.diag(levels)]
        return cls(usual, network, np.column_stack(to_steps))

    def __call__(self, signs: Signs) -> Float[np.ndarray, "batch steps features"]:
        return self.to_steps @ self.network(signs, self.usual)


def _quantile(values: np.ndarray, weights: np.ndarray) -> float:
    if not weights.any():
        return 1.0
    return float(np.quantile(values, LEVEL, weights=weights, method="inverted_cdf"))
