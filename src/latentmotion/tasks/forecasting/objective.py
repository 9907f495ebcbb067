"""The loss that trains the ensemble."""

from __future__ import annotations

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from latentmotion.tasks.forecasting.examples import BATCH, REST_BATCH, Batch, Examples, Targets
from latentmotion.tasks.forecasting.history import Numbers, PastReader
from latentmotion.tasks.forecasting.movements import N_FOLDS
from latentmotion.tasks.forecasting.network import DEPTH, WIDTH, ForcingNetwork
from latentmotion.tasks.forecasting.span import PathSpan

_DROPOUT = 0.08
_REST_WEIGHT = 0.25
_ACTION_WEIGHT = 0.05
_DURATION_WEIGHT = 0.2


class ForecastLoss(eqx.Module):
    """Absolute errors of both paths, the cross-entropy of the action, and a gamma loss on the time left.

    Absolute errors make the forecast a median, which follows the likelier action instead of blurring several.
    The gamma loss is least at the expected time.
    """

    reader: PastReader
    horizon: PathSpan
    rest: PathSpan
    axes: Float[Numbers, "features code"]
    usual_remaining: Float[Numbers, ""]

    def __call__(self, network: ForcingNetwork, examples: Examples, key: PRNGKeyArray, step: Array) -> Scalar:
        keys, spans = jax.random.split(key, N_FOLDS + 1), (self.horizon.n_steps, self.rest.n_steps)
        draw = jax.vmap(lambda member, key: examples.draw(member, key, self.reader, spans))
        batch: Batch = draw(jnp.arange(N_FOLDS), keys[1:])
        inputs, changes = self.reader.inputs(batch.past), self.reader.code_changes(batch.past)
        n_units = inputs.shape[2] + (DEPTH + 1) * WIDTH
        kept = _dropout_factors(keys[0], _DROPOUT * examples.novelty, n_units)
        seen = network.read(inputs * kept[..., (DEPTH + 1) * WIDTH :], batch.backwards[..., None] * 1.0)
        hidden = network.think(seen, batch.told, lambda h, i: h * kept[..., i * WIDTH : (i + 1) * WIDTH])

        horizon = network.horizon_head(hidden, changes, self.horizon.scale)
        rest = network.rest_head(hidden[:, :REST_BATCH], changes[:, :REST_BATCH], self.rest.scale)
        log_time = network.log_time(hidden[:, :REST_BATCH])
        time = (batch.remaining + 1) / self.usual_remaining
        return (
            self._path_error(horizon, self.horizon, batch.horizon)
            + _REST_WEIGHT * self._path_error(rest, self.rest, batch.rest)
            + _DURATION_WEIGHT * jnp.mean(time * jnp.exp(-log_time) + log_time - jnp.log(time) - 1)
            + _ACTION_WEIGHT * _cross_entropy(network.logits(seen), batch.action)
        )

    def _path_error(
        self, weights: Float[Array, "members batch weights code"], span: PathSpan, to: Targets
    ) -> Scalar:
        moves = jnp.einsum("msw,mbwc->mbsc", span.basis[to.steps], weights)
        errors = (moves - to.moves).reshape(-1, moves.shape[-1]) @ (self.axes.T / span.scale.mean())
        distances = jnp.sqrt(errors**2 + 1e-3).mean(axis=-1)
        return distances @ to.weights.ravel() / (to.weights.sum() + 1e-6)


def _dropout_factors(key: PRNGKeyArray, rate: Scalar, n_units: int) -> Float[Array, "1 batch units"]:
    """Four units share each random word, and the members share their masks: random bits are dear."""
    words, threshold = jax.random.bits(key, (BATCH, n_units // 4 + 1), jnp.uint32), jnp.round(256 * rate)
    return (words.view(jnp.uint8)[None, :, :n_units] >= threshold) / (1 - threshold / 256)


def _cross_entropy(logits: Float[Array, "*batch actions"], action: Int[Array, "*batch"]) -> Scalar:
    """Steps without an action add nothing."""
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(action, logits.shape[-1]), axis=-1))
