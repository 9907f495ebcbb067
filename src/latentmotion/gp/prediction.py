"""A posterior's predictions for any number of rows, from NumPy to NumPy, in bounded memory."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from scipy import linalg

from latentmotion.core.padding import map_rows, pad_rows
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.limits import check_memory, padded_rows
from latentmotion.gp.numerics import in_float64
from latentmotion.gp.posterior import Posterior

_mean = jax.jit(Posterior.mean)
_predict = jax.jit(Posterior.predict)
_covariance = jax.jit(Posterior.covariance)
_BLOCK_ENTRIES = 2**22


@in_float64
def predict_means(posterior: Posterior, inputs: np.ndarray) -> np.ndarray:
    """The function's mean at exact inputs."""
    light = Posterior(posterior.kernel, posterior.inducing, None, posterior.weights, None, None, None)
    return map_rows(partial(_mean, jax.device_put(light)), inputs, sizes=(256,))


@in_float64
def predict_rows(
    posterior: Posterior, mean: np.ndarray, variance: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The function's mean and variance, without noise, at Gaussian or exact inputs."""
    n_inducing = len(posterior.inducing)
    per_row = n_inducing * (posterior.pattern.max() + 1 if variance is None else n_inducing)
    size = int(np.clip(_BLOCK_ENTRIES // per_row, 8, 256))
    inputs = (mean,) if variance is None else (mean, variance)
    return map_rows(partial(_predict, jax.device_put(posterior)), *inputs, sizes=(size,))


def predict_views(
    posteriors: Sequence[Posterior], mean: np.ndarray, variance: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """`predict_rows` of several functions, side by side."""
    means, variances = zip(*(predict_rows(view, mean, variance) for view in posteriors), strict=True)
    return np.hstack(means), np.hstack(variances)


@in_float64
def draw_functions(
    posterior: Posterior, inputs: np.ndarray, n_samples: int, rng: np.random.Generator, *, prior: bool = False
) -> np.ndarray:
    """Joint draws (n_samples, rows, outputs) of the function, without noise."""
    n_rows, pattern = len(inputs), posterior.pattern
    if prior:
        draws = draw_prior(posterior.kernel, inputs, n_samples * len(pattern), rng)
        return draws.reshape(n_rows, n_samples, -1).swapaxes(0, 1)
    samples = np.tile(predict_means(posterior, inputs), (n_samples, 1, 1))
    covariances = np.asarray(_covariance(posterior, _padded(inputs, 6 + 2 * pattern.max())))
    for number, covariance in enumerate(covariances[:, :n_rows, :n_rows]):
        members = pattern == number
        draws = _draw_normal(covariance, n_samples * members.sum(), rng)
        samples[..., members] += draws.reshape(n_rows, n_samples, members.sum()).swapaxes(0, 1)
    return samples


def draw_prior(kernel: Kernel, inputs: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Joint draws (rows, n_draws) of a function with this covariance."""
    n_rows = len(inputs)
    return _draw_normal(kernel(_padded(inputs, 6))[:n_rows, :n_rows], n_draws, rng)


def _padded(inputs: np.ndarray, n_matrices: int) -> np.ndarray:
    """The inputs of a joint sample that holds so many matrices of rows × rows."""
    n_rows = len(inputs)
    check_memory(n_matrices * n_rows**2, f"A joint sample of {n_rows:,} rows", "ask for fewer rows")
    return pad_rows(inputs, padded_rows(n_rows))


def _draw_normal(covariance: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Columns from N(0, covariance), which may be singular."""
    spectrum, vectors = linalg.eigh(covariance)
    standard = vectors.T @ rng.standard_normal((len(vectors), n_draws))
    return (vectors * np.sqrt(np.maximum(spectrum, 0))) @ standard
