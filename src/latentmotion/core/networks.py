"""Dense networks. They take JAX arrays in training and NumPy arrays in use, which compiles nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


class LiveModule(eqx.Module):
    """A module that runs on every frame of a stream. Its methods are plain ones, not trees of arrays.

    Equinox builds such a tree at every call of a method, which takes longer than a small network does.
    """

    __getattribute__ = object.__getattribute__


class Dense(LiveModule):
    """An affine map of the last axis."""

    weight: Float[Array | np.ndarray, "inputs outputs"]
    bias: Float[Array | np.ndarray, " outputs"]

    @classmethod
    def create(cls, n_inputs: int, n_outputs: int, rng: np.random.Generator, *, gain: float = 1.0) -> Dense:
        """Glorot-uniform weights times `gain`. NumPy draws them, since JAX would compile each draw."""
        limit = gain * np.sqrt(6 / (n_inputs + n_outputs))
        weight = rng.uniform(-limit, limit, (n_inputs, n_outputs))
        return cls(weight.astype(np.float32), np.zeros(n_outputs, np.float32))

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        return x @ self.weight + self.bias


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
    return x * (1 + x.__array_namespace__().tanh(x / 2)) / 2


_ACTIVATIONS = {"elu": elu, "silu": silu}


def output_layer(
    n_inputs: int, heads: Sequence[int], rng: np.random.Generator, *, gain: float = 1.0, bias: Any = 0.0
) -> Dense:
    """Heads side by side, each with Glorot weights of its own; `bias` has a value for all or for each."""
    weight = np.hstack([Dense.create(n_inputs, width, rng, gain=gain).weight for width in heads])
    return Dense(weight, np.repeat(np.broadcast_to(bias, len(heads)), heads).astype(np.float32))


class Network(LiveModule):
    """Dense layers, with an optional linear path from the input to the output."""

    layers: tuple[Dense, ...]
    shortcut: Float[Array | np.ndarray, "inputs outputs"] | None
    activation: str = eqx.field(static=True)

    @classmethod
    def plain(
        cls, sizes: Sequence[int], heads: Sequence[int], rng: np.random.Generator, gain: float = 1.0
    ) -> Network:
        """ELU layers. `sizes` runs from the input through the hidden ones; `gain` scales the last."""
        hidden = [Dense.create(n_in, n_out, rng) for n_in, n_out in pairwise(sizes)]
        return cls((*hidden, output_layer(sizes[-1], heads, rng, gain=gain)), None, "elu")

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
