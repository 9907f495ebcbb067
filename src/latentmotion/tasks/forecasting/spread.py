"""The spread of a forecast, learned from the errors on held-out folds by quantile regression."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar
from scipy.special import softmax

from latentmotion.core.adam import run_adam
from latentmotion.core.networks import Dense
from latentmotion.core.padding import pad_rows
from latentmotion.tasks.forecasting.ensemble import ForcingEnsemble
from latentmotion.tasks.forecasting.examples import PAST_THE_END
from latentmotion.tasks.forecasting.held_out import HeldOut
from latentmotion.tasks.forecasting.history import Numbers, Past
from latentmotion.tasks.forecasting.network import silu

N_CUTS = 4096
_LEVEL, _DEVIATIONS = 0.9, 1.645  # Errors are heavier-tailed than a Gaussian; this interval is the exact one.
_N_KNOTS, _WIDTH, _BATCH = 6, 32, 64
_LEAST = 1e-6


class _Signs(NamedTuple):
    """What gives away a large error."""

    context: Float[Numbers, "batch context"]
    moves: Float[Numbers, "batch knots features"]  # The forecast's own displacements.
    activity: Float[Numbers, "batch 4 features"]


def _signs(ensemble: ForcingEnsemble, past: Past, logits: np.ndarray, moves: np.ndarray) -> _Signs:
    changes = ensemble.code.to_features(past.changes[..., ensemble.reader.n_latent :])
    travel = np.sqrt(np.mean(moves**2, axis=1))
    jerk, speed = np.abs(np.diff(changes[:, :3], axis=1)).mean(axis=1), np.abs(changes[:, :3]).mean(axis=1)
    activity = np.stack([travel, 3 * jerk, 3 * speed, np.abs(changes[:, 3:]).mean(axis=1)], axis=1)
    size = np.log(np.sqrt(np.mean(moves**2, axis=2)) / ensemble.horizon.scale.mean() + 0.03)
    doubt = 3 * (1 - softmax(logits, axis=1).max(axis=1, keepdims=True))
    context = np.concatenate([ensemble.reader.outline(past), size + 1, doubt], axis=1)
    return _Signs(*(part.astype(np.float32) for part in (context, moves, activity)))


class SpreadNetwork(eqx.Module):
    """Variance as a sum of the usual error, the forecast's size and recent activity, in learned shares."""

    hidden: Dense
    factors: Dense  # Log factors by knot, by feature, and by term of the sum.
    term_by_knot: Float[Numbers, "6 knots"]
    term_by_feature: Float[Numbers, "6 features"]

    @classmethod
    def create(cls, signs: _Signs, rng: np.random.Generator) -> SpreadNetwork:
        _, n_knots, n_features = signs.moves.shape
        return cls(
            Dense.create(signs.context.shape[1], _WIDTH, rng),
            Dense.create(_WIDTH, n_knots + n_features + 6, rng, gain=0),
            np.zeros((6, n_knots), np.float32),
            np.zeros((6, n_features), np.float32),
        )

    def __call__(
        self, signs: _Signs, usual: Float[Numbers, "knots features"]
    ) -> Float[Numbers, "batch knots features"]:
        xp, n_knots = signs.moves.__array_namespace__(), len(usual)
        factors = xp.exp(3 * xp.tanh(self.factors(silu(self.hidden(signs.context))) / 6))
        by_knot, by_feature = xp.exp(4 * self.term_by_knot), xp.exp(2 * self.term_by_feature)
        growth = xp.mean(usual**2, axis=1) / xp.mean(usual[-1] ** 2)
        terms = factors[:, -6:, None] * by_feature
        variance = (
            terms[:, 0, None] * by_knot[0, :, None] * 0.1 * usual**2
            + terms[:, 1, None] * by_knot[1, :, None] * 0.03 * signs.moves**2
            + (by_knot[2:].T * 0.05 * growth[:, None]) @ (terms[:, 2:] * signs.activity**2)
        )
        return xp.sqrt(variance + _LEAST**2) * factors[:, :n_knots, None] * factors[:, None, n_knots:-6]


class _Errors(NamedTuple):
    signs: _Signs
    sizes: Float[Numbers, "cuts knots features"]
    weights: Float[Numbers, "cuts knots features"]
    usual: Float[Numbers, "knots features"]
    n_cuts: Int[Numbers, ""]


def _pinball_loss(network: SpreadNetwork, errors: _Errors, key: PRNGKeyArray, step: Array) -> Scalar:
    rows = (jax.random.uniform(key, (_BATCH,)) * errors.n_cuts).astype(int)
    signs, sizes, weights = jax.tree.map(lambda part: part[rows], errors[:3])
    excess = (sizes - _DEVIATIONS * network(signs, errors.usual)) / errors.usual
    return jnp.mean(weights * jnp.maximum(_LEVEL * excess, (_LEVEL - 1) * excess))


@dataclass(frozen=True, eq=False)
class ForecastSpread:
    """Standard deviations at a few steps of the horizon, the knots, and straight lines between them."""

    knots: Int[np.ndarray, " knots"]
    usual: Float[np.ndarray, "knots features"]
    network: SpreadNetwork
    to_steps: Float[np.ndarray, "steps knots"]

    @classmethod
    def fit(cls, held_out: HeldOut, anchors: np.ndarray, *, n_steps: int, seed: int) -> ForecastSpread:
        """`anchors` has the features at each cut, without gaps."""
        ensemble, horizon = held_out.ensemble, held_out.ensemble.horizon.n_steps
        knots = np.unique(np.round((horizon - 1) * np.linspace(0, 1, _N_KNOTS) ** 1.7)).astype(int)
        answer = held_out.ask()
        moves = ensemble.horizon.basis[knots] @ ensemble.code.to_features(answer.weights)
        rows, reached = held_out.rows_ahead(knots + 1)
        sizes = np.abs(held_out.movements.features[rows] - anchors[:, None] - moves).astype(np.float32)
        weights = np.where(reached, 1, PAST_THE_END).astype(np.float32)[..., None] * ~np.isnan(sizes)
        sizes, counts = np.nan_to_num(sizes), weights.sum(axis=0) + 1e-9
        usual = np.maximum(np.sqrt((weights * sizes**2).sum(axis=0) / counts), _LEAST)
        weights *= (usual > _LEAST) * len(sizes) / counts
        signs = _signs(ensemble, held_out.past, answer.logits, moves)
        padded = jax.tree.map(lambda part: pad_rows(part, N_CUTS), (signs, sizes, weights))
        network = run_adam(
            _pinball_loss,
            SpreadNetwork.create(signs, np.random.default_rng(seed)),
            _Errors(*padded, usual, np.array(len(sizes), np.int32)),
            seed=seed,
            n_steps=n_steps,
            learning_rate=1e-2,
            weight_decay=0.3,
            title="Forecast spread",
        ).params
        # Weight decay pulls the spread off its level, so each knot is set right at the end.
        ratios = sizes / (_DEVIATIONS * network(signs, usual))
        levels = [_quantile(ratios[:, knot], weights[:, knot]) for knot in range(len(knots))]
        to_steps = [np.interp(np.arange(horizon), knots, at_knots) for at_knots in np.diag(levels)]
        return cls(knots, usual, network, np.column_stack(to_steps))

    def __call__(
        self,
        ensemble: ForcingEnsemble,
        past: Past,
        logits: np.ndarray,
        moves: Float[np.ndarray, "batch steps features"],
    ) -> Float[np.ndarray, "batch steps features"]:
        return self.to_steps @ self.network(_signs(ensemble, past, logits, moves[:, self.knots]), self.usual)


def _quantile(values: np.ndarray, weights: np.ndarray) -> float:
    if not weights.any():
        return 1.0
    return float(np.quantile(values, _LEVEL, weights=weights, method="inverted_cdf"))
