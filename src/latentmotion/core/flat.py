"""Parameters as one vector, which makes an optimizer's step one fused operation and quick to compile."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from latentmotion.core import cluster
from latentmotion.errors import InputError

Vector = Float[np.ndarray, " n"]


@dataclass(frozen=True)
class Layout:
    """Where each leaf of a tree lies in the vector. Hashable, so that it can be a static argument.

    In a cluster, the leaves marked `own` belong to this process's rows. Every process has a copy of the rest.
    """

    structure: Any
    shapes: tuple[tuple[int, ...], ...]
    own: tuple[bool, ...]
    n_processes: int

    @classmethod
    def of(cls, params: PyTree, own: PyTree = False) -> Layout:
        """`own` is a prefix of `params`, with True for the parts that belong to rows."""
        leaves, structure = jax.tree.flatten(params)
        marks = tuple(jax.tree.leaves(jax.tree.broadcast(own, params)))
        return cls(structure, tuple(map(np.shape, leaves)), marks, cluster.n_processes())

    @property
    def _sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    @property
    def shared(self) -> np.ndarray:
        """The entries that every process has a copy of."""
        return np.flatnonzero(~np.repeat(self.own, self._sizes))

    def flatten(self, params: PyTree) -> Vector:
        """In float32 unless the caller has turned on float64. Shared entries are those of rank 0."""
        vector = np.concatenate([np.ravel(np.asarray(leaf)) for leaf in jax.tree.leaves(params)])
        vector = vector.astype(jax.dtypes.canonicalize_dtype(float))
        if self.n_processes > 1:
            vector[self.shared] = cluster.first(vector[self.shared])
        return vector

    def unflatten(self, vector: Float[Array | np.ndarray, " n"]) -> PyTree:
        ends = np.cumsum(self._sizes)
        parts = (np if isinstance(vector, np.ndarray) else jax.numpy).split(vector, ends[:-1])
        leaves = [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]
        return jax.tree.unflatten(self.structure, leaves)

    def weights(self, dtype: Any) -> Vector:
        """Factors under which a copied entry counts once in a dot product over all processes."""
        return np.repeat(np.where(self.own, 1, self.n_processes**-0.5), self._sizes).astype(dtype)

    def joined(self, gradient: Float[Array, " n"]) -> Float[Array, " n"]:
        """The gradient of the sum of the processes' losses, from the gradient of this one's."""
        if self.n_processes == 1:
            return gradient
        return gradient.at[self.shared].set(cluster.across(gradient[self.shared]))


def check_same_problem(problem: PyTree, title: str) -> None:
    """Processes that compile different programs would wait for each other for ever."""
    if cluster.n_processes() > 1 and len(set(cluster.gather(eqx.tree_pformat(problem)))) > 1:
        raise InputError(f"{title}: the processes of the cluster differ in their settings or channels")


def on_device(data: PyTree) -> PyTree:
    """Copy the NumPy arrays of a tree to the device once, instead of at every call."""
    return jax.tree.map(lambda leaf: jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf, data)
