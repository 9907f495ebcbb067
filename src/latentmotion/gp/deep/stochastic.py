"""Doubly stochastic variational inference: minibatches of rows, and draws through the layers.

Salimbeni and Deisenroth (2017). The outputs of one layer share the covariance of their inducing values,
which costs a third of the time of one covariance each and needs fewer steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from latentmotion.gp.deep.stack import Stack
from latentmotion.gp.variational import VariationalMapping, expected_log_density


class StochasticLayers(NamedTuple):
    """What is learned: the hidden layers from the top down, and one mapping per view."""

    hidden: tuple[VariationalMapping, ...]
    outputs: tuple[VariationalMapping, ...]

    def kl(self) -> Float[Array, ""]:
        """Of all inducing outputs from their priors."""
        return jnp.stack([layer.kl() for layer in self.hidden + self.outputs]).sum()


def expected_fit(
    layers: StochasticLayers,
    skips: Sequence[Array],
    inputs: Float[Array, "n q"],
    views: Sequence[Float[Array, "n _"]],
    key: Array,
    n_draws: int = 1,
) -> Float[Array, ""]:
    """An unbiased estimate of the mean over rows of E log p(views | inputs). NaN is missing."""
    n_rows, points = len(inputs), inputs
    for number, (layer, skip) in enumerate(zip(layers.hidden, skips, strict=True)):
        mean, variance = layer.marginals(points)
        shape = (-1, n_rows, mean.shape[1])
        mean, spread = (points @ skip + mean).reshape(shape), jnp.sqrt(variance + layer.noise).reshape(shape)
        draws = standard_normal(jax.random.fold_in(key, number), (n_draws, *shape[1:]))
        points = (mean + spread * draws).reshape(-1, shape[2])
    fit = jnp.zeros(())
    for layer, values in zip(layers.outputs, views, strict=True):
        mean, variance = (part.reshape(-1, *values.shape) for part in layer.marginals(points))
        seen = ~jnp.isnan(values)
        densities = expected_log_density(jnp.where(seen, values, 0.0), mean, variance, layer.noise)
        fit += (seen * densities).sum() / len(mean)
    return fit / n_rows


def standard_normal(key: Array, shape: tuple[int, ...]) -> Array:
    """Single precision is plenty for noise, and takes half the time."""
    return jax.random.normal(key, shape, jnp.float32)


@jax.jit
def stochastic_stack(layers: StochasticLayers, skips: tuple[Array, ...]) -> Stack:
    """The trained layers in the form that predicts."""
    hidden, outputs = (tuple(layer.posterior() for layer in part) for part in layers)
    return Stack(hidden, skips, outputs)
