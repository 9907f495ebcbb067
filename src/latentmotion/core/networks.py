"""Plain layers that hold only arrays, so that a model file can store them by name."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float


class Dense(eqx.Module):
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


class MLP(eqx.Module):
    """Dense layers with a function of `jax.nn` between them, and a linear output."""

    layers: tuple[Dense, ...]
    activation: str = eqx.field(static=True)

    @classmethod
    def create(
        cls,
        sizes: Sequence[int],
        rng: np.random.Generator,
        *,
        activation: str = "elu",
        last_gain: float = 1.0,
    ) -> MLP:
        """`sizes` runs from the input through the hidden layers to the output."""
        hidden = [Dense.create(n_in, n_out, rng) for n_in, n_out in pairwise(sizes[:-1])]
        return cls((*hidden, Dense.create(sizes[-2], sizes[-1], rng, gain=last_gain)), activation)

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        for layer in self.layers[:-1]:
            x = getattr(jax.nn, self.activation)(layer(x))
        return self.layers[-1](x)
