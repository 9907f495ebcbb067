"""The exact GP that bridges one gap: linear plus smooth in other channels, plus a drift in time."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import linalg

from latentmotion.core.lbfgs import run_lbfgs
from latentmotion.core.padding import map_rows, pad_rows
from latentmotion.gp.kernels import RBF, Matern32, Matern52
from latentmotion.gp.numerics import constrain, log_determinant, unconstrain, whitener

# Everything is padded to these sizes, so that all gaps share one compilation.
TRAINING_FRAMES = 1024
MOST_INPUTS = 384
_TUNING_FRAMES = 320
_TUNING_COLUMNS = 32


class Points(NamedTuple):
    """Frames as the regression sees them. Times count frames."""

    inputs: Float[Any, "n k"]
    times: Float[Any, "n 1"]
    sequence: Int[Any, " n"]


class Covariance(eqx.Module):
    """Relative to the noise's. Each column has its own amplitude, which is solved for."""

    variance: Float[Any, ""]  # of the linear part
    smooth: RBF
    quick: Matern52
    slow: Matern32

    def between(self, a: Points, b: Points) -> Array:
        """Without noise."""
        products = a.inputs @ b.inputs.T
        squared = (a.inputs**2).sum(1)[:, None] + (b.inputs**2).sum(1) - 2 * products
        smooth = self.smooth.variance * self.smooth.correlation(squared / self.smooth.lengthscales**2)
        drift = self.quick.cross(a.times, b.times) + self.slow.cross(a.times, b.times)
        return self.variance * (1 + products) + smooth + drift * (a.sequence[:, None] == b.sequence)

    def own(self, a: Points) -> Array:
        """The variance at each point, with noise."""
        steady = 1 + self.smooth.variance + self.quick.variance + self.slow.variance
        return steady + self.variance * (1 + (a.inputs**2).sum(1))


def tune(points: Points, outputs: np.ndarray) -> tuple[float, Covariance]:
    """The least loss (minus the log evidence, up to a constant) on the first frames, and its settings."""
    present = pad_rows(np.ones(min(len(outputs), _TUNING_FRAMES)), _TUNING_FRAMES)
    few = Points(*(pad_rows(part[:_TUNING_FRAMES], _TUNING_FRAMES) for part in points))
    moving = outputs[:_TUNING_FRAMES, outputs[:_TUNING_FRAMES].std(axis=0) > 1e-9]
    moving = moving[:, :: moving.shape[1] // (_TUNING_COLUMNS + 1) + 1]
    table = pad_rows(pad_rows(moving, _TUNING_FRAMES).T, _TUNING_COLUMNS).T
    data = few, present, table, pad_rows(np.ones(moving.shape[1]), _TUNING_COLUMNS)
    start = Covariance(1e3, RBF(1.0, 1e2), Matern52(4.0, 10.0), Matern32(60.0, 30.0))
    free = unconstrain(jax.tree.map(np.asarray, start))
    trained = run_lbfgs(_tuning_loss, free, data, max_iter=20, tolerance=1e-3, title="Bridging a gap")
    return trained.losses[-1], constrain(trained.params)


def _tuning_loss(free: Covariance, data: tuple) -> Array:
    points, present, outputs, counted = data
    gram = constrain(free).between(points, points) * present * present[:, None]
    white = whitener(gram + jnp.eye(len(present)))
    energies = jnp.log(jnp.sum((white @ outputs) ** 2, axis=0) + 1e-300 + (1 - counted))
    return (present.sum() * energies.sum() + counted.sum() * log_determinant(white)) / 2


@jax.jit
def _rows_of(covariance: Covariance, points: Points, *block: Array) -> tuple[Array, Array]:
    return covariance.between(Points(*block), points), covariance.own(Points(*block))


def predict_gap(covariance: Covariance, points: Points, outputs: np.ndarray, queries: Points) -> tuple:
    """The mean and variance of the outputs at the queries, noise included."""
    n_known = len(outputs)
    padded = jax.device_put(Points(*(pad_rows(part, TRAINING_FRAMES) for part in points)))

    def rows_of(some: Points) -> tuple[np.ndarray, np.ndarray]:
        cross, own = map_rows(lambda *block: _rows_of(covariance, padded, *block), *some, sizes=(128,))
        return cross[:, :n_known], own

    root = linalg.cholesky(rows_of(points)[0] + np.eye(n_known), lower=True)
    whitened = linalg.solve_triangular(root, outputs, lower=True)
    cross, own = rows_of(queries)
    reach = linalg.solve_triangular(root, cross.T, lower=True)
    left = np.maximum(own - (reach**2).sum(axis=0), 1)
    return reach.T @ whitened, np.outer(left, np.mean(whitened**2, axis=0))
