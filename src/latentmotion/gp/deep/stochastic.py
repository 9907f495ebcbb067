"""Doubly stochastic variational inference: minibatches of rows, and draws through the layers.

Salimbeni and Deisenroth (2017). The outputs of one layer share the covariance of their inducing values,
which costs a third of the time of one covariance each and needs fewer steps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from latentmotion.core import cluster
from latentmotion.core.estimator import check_count
from latentmotion.core.padding import pad_rows, padded_size
from latentmotion.core.pca import principal_axes
from latentmotion.core.training import Trained
from latentmotion.gp.deep.stack import Stack
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import to_numpy
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.starts import choose_inducing
from latentmotion.gp.statistics import Targets
from latentmotion.gp.variational import VariationalMapping, expected_log_density

START_ROWS = 2048
_HIDDEN_NOISE = 1e-4
_HIDDEN_SPREAD = 0.01  # A hidden layer starts as its skip, almost surely.
_LEAST_EPOCHS = 3


class StochasticLayers(NamedTuple):
    """What is learned: the hidden layers from the top down, and one mapping per view."""

    hidden: tuple[VariationalMapping, ...]
    outputs: tuple[VariationalMapping, ...]

    def kl(self) -> Float[Array, ""]:
        """Of all inducing outputs from their priors."""
        return jnp.stack([layer.kl() for layer in self.hidden + self.outputs]).sum()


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


def skip_between(points: np.ndarray, width: int) -> Float[np.ndarray, "q width"]:
    """The linear part of a layer: the identity or, into a narrower layer, the leading principal axes."""
    if width >= points.shape[1]:
        return np.eye(points.shape[1], width)
    fitted = principal_axes(points, width)
    return fitted.axes / np.sqrt(np.maximum(fitted.variances, 1.0))


def start_hidden(
    kernel_for: Callable[[int], Kernel],
    points: np.ndarray,
    widths: Sequence[int],
    n_inducing: int,
    rng: np.random.Generator,
) -> tuple[tuple[VariationalMapping, ...], tuple[np.ndarray, ...], np.ndarray]:
    """Layers that pass `points` on, their skips, and what comes out. `kernel_for` takes a width."""
    layers, skips = [], []
    for width in widths:
        inducing, skip = choose_inducing(points, n_inducing, rng), skip_between(points, width)
        q = np.zeros((len(inducing), width)), _HIDDEN_SPREAD * np.eye(len(inducing))[None]
        layers.append(VariationalMapping(kernel_for(points.shape[1]), inducing, np.array(_HIDDEN_NOISE), *q))
        skips.append(skip)
        # An axis on which all inducing inputs agree would get no gradient.
        points = points @ skip + 0.1 * rng.standard_normal((len(points), width)) * ~skip.any(axis=0)
    return tuple(layers), tuple(skips), points


def _regress(mapping: SparseMapping, points: Array, targets: Targets) -> Posterior:
    return mapping.posterior(cluster.across(mapping.statistics(points, None, targets)), targets.pattern)


def start_output(mapping: SparseMapping, points: np.ndarray, values: np.ndarray) -> VariationalMapping:
    """The regression of up to `START_ROWS` rows on their points, so that signal is found at once."""
    real = pad_rows(np.ones((len(values), 1)), START_ROWS)
    targets = Targets(pad_rows(np.nan_to_num(values), START_ROWS), real, np.zeros(values.shape[1], int))
    return VariationalMapping.from_posterior(
        to_numpy(cluster.on_each(_regress, cluster.first(mapping), pad_rows(points, START_ROWS), targets))
    )
