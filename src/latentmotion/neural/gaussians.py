"""The Gaussians that the encoders give, and draws from them in few compiled calls."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

LOG_VARIANCE_LIMIT = 20.0
NARROW = -5.0
"""The log-variance that the default recipe's encoders start with."""


class Gaussian(NamedTuple):
    """A Gaussian with independent axes."""

    mean: Float[Array, "*batch latent"]
    log_variance: Float[Array, "*batch latent"]

    @classmethod
    def from_output(cls, output: Float[Array, "*batch twice_latent"]) -> Gaussian:
        """A network's output holds the means and then the log-variances."""
        mean, log_variance = jnp.split(output, 2, axis=-1)
        return cls(mean, jnp.clip(log_variance, -LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT))

    def at(self, index: Any) -> Gaussian:
        return Gaussian(self.mean[index], self.log_variance[index])

    def draw(self, normal: Float[Array, "*samples latent"]) -> Float[Array, "*samples latent"]:
        return self.mean + jnp.exp(self.log_variance / 2) * normal

    def kl(self, prior_variance: Any = 1.0) -> Float[Array, "*batch"]:
        """KL divergence from a centred Gaussian, summed over the axes."""
        moment = (self.mean**2 + jnp.exp(self.log_variance)) / prior_variance
        return 0.5 * (moment + np.log(prior_variance) - self.log_variance - 1).sum(axis=-1)


def _cut(whole: Array, leading_shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    parts = jnp.split(whole, np.cumsum([math.prod(shape) for shape in leading_shapes])[:-1])
    return [part.reshape(*shape, *whole.shape[1:]) for part, shape in zip(parts, leading_shapes, strict=True)]


def apply_jointly(network: Callable[[Array], Array], inputs: Any) -> Any:
    """One pass over the rows of every array in a tree, which compiles and runs quicker than one pass each."""
    leaves, structure = jax.tree.flatten(inputs)
    rows = jnp.concatenate([leaf.reshape(-1, leaf.shape[-1]) for leaf in leaves])
    return jax.tree.unflatten(structure, _cut(network(rows), [leaf.shape[:-1] for leaf in leaves]))


def normal_draws(key: Array, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """Standard normal arrays from one call of the generator, since each call is slow to compile."""
    return _cut(jax.random.normal(key, (sum(map(math.prod, shapes)),), jnp.float32), shapes)
