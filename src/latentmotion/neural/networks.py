"""Gaussians and the networks that give them. Both take JAX arrays in training and NumPy arrays in use."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import expit

from latentmotion.core.networks import Dense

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


@jax.custom_jvp
def _traced_elu(x: Array) -> Array:
    """`jax.nn.elu` with one exponential for both the value and the slope."""
    return jnp.maximum(x, jnp.exp(jnp.minimum(x, 0)) - 1)


@_traced_elu.defjvp
def _elu_slope(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    value = _traced_elu(*primals)
    return value, tangents[0] * (jnp.minimum(value, 0) + 1)


def elu(x: Any) -> Any:
    return np.maximum(x, np.expm1(np.minimum(x, 0))) if isinstance(x, np.ndarray) else _traced_elu(x)


def silu(x: Any) -> Any:
    return x * expit(x) if isinstance(x, np.ndarray) else jax.nn.silu(x)


_ACTIVATIONS = {"elu": elu, "silu": silu}


def output_layer(
    n_inputs: int, heads: Sequence[int], rng: np.random.Generator, *, gain: float = 1.0, bias: Any = 0.0
) -> Dense:
    """Heads side by side, each with Glorot weights of its own; `bias` has a value for all or for each."""
    weight = np.hstack([Dense.create(n_inputs, width, rng, gain=gain).weight for width in heads])
    return Dense(weight, np.repeat(np.broadcast_to(bias, len(heads)), heads).astype(np.float32))


class Network(eqx.Module):
    """Dense layers, with an optional linear path from the input to the output."""

    layers: tuple[Dense, ...]
    shortcut: Float[Array | np.ndarray, "inputs outputs"] | None
    activation: str = eqx.field(static=True)

    @classmethod
    def plain(cls, sizes: Sequence[int], heads: Sequence[int], rng: np.random.Generator) -> Network:
        """The paper's form. `sizes` runs from the input through the hidden layers."""
        hidden = [Dense.create(n_in, n_out, rng) for n_in, n_out in pairwise(sizes)]
        return cls((*hidden, output_layer(sizes[-1], heads, rng)), None, "elu")

    @classmethod
    def around(
        cls,
        linear: Float[np.ndarray, "inputs outputs"],
        hidden: Sequence[int],
        rng: np.random.Generator,
        biases: Sequence[float] = (0.0,),
    ) -> Network:
        """A head for each bias. The first starts close to a linear map, and the others close to constants."""
        n_inputs, n_outputs = linear.shape
        sizes = (n_inputs, *hidden)
        # Variance 1 / fan-in: Glorot's rule would leave a layer on a few latent axes almost linear.
        layers = [Dense.create(a, b, rng, gain=math.sqrt((a + b) / (2 * a))) for a, b in pairwise(sizes)]
        last = output_layer(sizes[-1], [n_outputs] * len(biases), rng, gain=0.1, bias=biases)
        shortcut = np.pad(linear, ((0, 0), (0, n_outputs * (len(biases) - 1))))
        return cls((*layers, last), shortcut.astype(np.float32), "silu")

    def __call__(self, x: Any) -> Any:
        hidden = x
        for layer in self.layers[:-1]:
            hidden = _ACTIVATIONS[self.activation](layer(hidden))
        output = self.layers[-1](hidden)
        return output if self.shortcut is None else output + x @ self.shortcut

    def on_rows(self, rows: Float[np.ndarray, "rows inputs"]) -> Float[np.ndarray, "rows outputs"]:
        """In NumPy, which needs no compilation, and in blocks that bound the hidden layers' memory."""
        return np.concatenate([self(rows[at : at + 2048]) for at in range(0, max(len(rows), 1), 2048)])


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
