"""Parameters as one vector, which makes an optimizer's step one fused operation and quick to compile."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree


@dataclass(frozen=True)
class Layout:
    """Where each leaf of a tree lies in the vector. Hashable, so that it can be a static argument."""

    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    def unflatten(self, vector: Float[Array | np.ndarray, " n"]) -> PyTree:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        parts = (np if isinstance(vector, np.ndarray) else jax.numpy).split(vector, ends[:-1])
        leaves = [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]
        return jax.tree.unflatten(self.structure, leaves)


def flatten(params: PyTree) -> tuple[Float[np.ndarray, " n"], Layout]:
    """All leaves in one vector, in float32 unless the caller has turned on float64."""
    leaves, structure = jax.tree.flatten(params)
    vector = np.concatenate([np.ravel(np.asarray(leaf)) for leaf in leaves])
    layout = Layout(structure, tuple(np.shape(leaf) for leaf in leaves))
    return vector.astype(jax.dtypes.canonicalize_dtype(float)), layout


def on_device(data: PyTree) -> PyTree:
    """Copy the NumPy arrays of a tree to the device once, instead of at every call."""
    return jax.tree.map(lambda leaf: jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf, data)
