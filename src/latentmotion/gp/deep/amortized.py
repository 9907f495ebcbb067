"""Latent points as a function of their rows (Dai et al., 2016), so that training needs only minibatches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import linalg

from latentmotion.core import cluster
from latentmotion.core.networks import Dense, Network
from latentmotion.core.pca import PrincipalAxes, principal_axes
from latentmotion.gp.deep.batches import Batches
from latentmotion.gp.deep.labels import label_fit, readout_penalty
from latentmotion.gp.deep.stochastic import StochasticLayers, expected_fit, standard_normal
from latentmotion.gp.latents import normal_kl
from latentmotion.gp.numerics import constrain, unconstrain

_MOST_COORDINATES = 64
_NETWORK_WIDTHS = (128, 64)
_START_LOG_VARIANCE = -5.0
_LEAST_NOISE = 1e-3  # of a feature's variance; without it a gap would be filled from rounding errors
_BLOCK = 8192
_PACE = 8.0


@dataclass(frozen=True, eq=False)
class Projection:
    """Principal coordinates of weighted features. In a row with gaps they are those to be expected."""

    gains: Float[np.ndarray, " features"]
    axes: Float[np.ndarray, "features k"]
    variances: Float[np.ndarray, " k"]
    noise: float

    @classmethod
    def fit(cls, rows: np.ndarray, views: list[np.ndarray], scales: np.ndarray) -> Projection:
        """`views` are columns of mean variance 1 after dividing by `scales`. All weigh the same."""
        n_columns, gains = sum(map(len, views)), np.zeros(len(scales))
        size = min(n_columns, _MOST_COORDINATES)
        for columns in views:
            gains[columns] = np.sqrt(size / (len(views) * len(columns))) / scales[columns]
        axes, variances, noise = principal_axes(rows * gains, size)
        return cls(gains, axes, variances, max(noise, _LEAST_NOISE * size / n_columns))

    def __call__(self, rows: np.ndarray) -> Float[np.ndarray, "rows k"]:
        fitted = PrincipalAxes(self.axes, self.variances, self.noise)
        return np.concatenate(
            [fitted.project(rows[at : at + _BLOCK] * self.gains) for at in range(0, len(rows), _BLOCK)]
        )


class Recognition(eqx.Module):
    """From coordinates to the latent mean and log variance: a linear map, and a network that corrects it."""

    linear: Dense
    network: Network

    @classmethod
    def create(cls, coordinates: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> Recognition:
        """One that gives about these `points`."""
        n_inputs, n_axes = coordinates.shape[1], points.shape[1]
        scatter, joint, n_rows = cluster.total(
            (coordinates.T @ coordinates, coordinates.T @ points, len(points))
        )
        weight = linalg.solve(scatter + 1e-4 * n_rows * np.eye(n_inputs), joint, assume_a="pos")
        linear = Dense(np.hstack([weight, 0 * weight]), np.repeat([0.0, _START_LOG_VARIANCE], n_axes))
        return cls(linear, Network.plain([n_inputs, *_NETWORK_WIDTHS], [2 * n_axes], rng, gain=0.01))

    def __call__(self, coordinates: Float[Array, "n k"]) -> tuple[Float[Array, "n q"], Float[Array, "n q"]]:
        """The mean and the variance, which stays below the prior's."""
        mean, odds = jnp.split(self.linear(coordinates) + self.network(coordinates), 2, axis=1)
        return mean, jax.nn.sigmoid(odds) + 1e-12

    def reordered(self, order: np.ndarray) -> Recognition:
        both = np.concatenate([order, len(order) + order])
        linear, last = (
            Dense(old.weight[:, both], old.bias[both]) for old in (self.linear, self.network.layers[-1])
        )
        return Recognition(linear, eqx.tree_at(lambda network: network.layers[-1], self.network, last))


class AmortizedModel(NamedTuple):
    """What is learned. `readout` is None without labels."""

    recognition: Recognition
    layers: StochasticLayers
    readout: Dense | None

    def freed(self) -> AmortizedModel:
        """What Adam moves. Kernels, noises and the read-out have far to go, so they take longer steps."""
        return unconstrain(self)._scaled(1 / _PACE)

    def natural(self) -> AmortizedModel:
        """The inverse of `freed`."""
        return constrain(self._scaled(_PACE))

    def _scaled(self, factor: float) -> AmortizedModel:
        layers = jax.tree.map(lambda leaf: leaf * factor if leaf.ndim < 2 else leaf, self.layers)
        return AmortizedModel(
            self.recognition, layers, jax.tree.map(lambda leaf: leaf * factor, self.readout)
        )


class Examples(NamedTuple):
    """All that a training step is given."""

    coordinates: Any
    views: tuple
    labels: Any
    skips: tuple
    batches: Batches


def amortized_loss(free: AmortizedModel, data: Examples, key: Array, step: Array) -> Array:
    """Minus the bound per row, estimated on one batch."""
    model, rows, (for_points, for_layers) = free.natural(), data.batches.rows(step), jax.random.split(key)
    mean, variance = model.recognition(data.coordinates[rows])
    points = mean + jnp.sqrt(variance) * standard_normal(for_points, mean.shape)
    fit = expected_fit(model.layers, data.skips, points, [view[rows] for view in data.views], for_layers)
    of_batch, of_all = normal_kl(mean, variance).sum(), model.layers.kl()
    if model.readout is not None:
        of_batch -= label_fit(model.readout, mean, variance, data.labels[rows])
        of_all += readout_penalty(model.readout)
    return of_batch / len(rows) + of_all / data.batches.n_rows - fit
