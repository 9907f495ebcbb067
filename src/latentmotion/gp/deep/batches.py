"""Minibatches of rows, and how many of them a fit takes."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from latentmotion.core import cluster
from latentmotion.core.estimator import check_count
from latentmotion.core.padding import pad_rows, padded_size
from latentmotion.core.training import Trained

_LEAST_EPOCHS = 3


class Batches(NamedTuple):
    """Takes the rows in one shuffled order, round and round. Few rows so appear several times in a batch.

    The counts are arrays and the order is padded, so that similar inputs share a compilation.

    Attributes:
        n_own: This process's rows; `n_rows` counts those of a whole cluster.
    """

    order: Int[Any, " padded"]
    n_own: Int[Any, ""]
    n_rows: Int[Any, ""]
    size: int

    @classmethod
    def create(cls, n_own: int, size: int, rng: np.random.Generator) -> Batches:
        order = pad_rows(rng.permutation(n_own), padded_size(int(cluster.most(n_own)), smallest=1024))
        return cls(order, np.array(n_own), np.array(cluster.total(n_own)), check_count("batch_size", size))

    def rows(self, step: Array) -> Int[Array, " size"]:
        return self.order[(step.astype(int) * self.size + jnp.arange(self.size)) % self.n_own]

    def padded(self, table: np.ndarray, dtype: Any = None) -> Array:
        """On the device at once, so that no second copy lives through training."""
        return jax.device_put(pad_rows(np.asarray(table, dtype), len(self.order)))

    def n_steps(self, n_epochs: int | None, usual: int) -> int:
        """For so many epochs; None gives the `usual` number, or three epochs if that is more."""
        epoch = -(-int(self.n_own) // self.size)
        if n_epochs is None:
            return max(usual, _LEAST_EPOCHS * epoch)
        return epoch * check_count("max_iter", n_epochs)

    def final_bound(self, trained: Trained) -> float:
        """From the last 5% of the losses per row, when the learning rate has all but ended."""
        return -float(trained.losses[-(len(trained.losses) // 20 + 1) :].mean() * self.n_rows)
