"""Matérn kernels over time as linear state-space models (Hartikainen and Särkkä, 2010)."""

from math import factorial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Bool, Float

from latentmotion.gp.kernels import Bias, Kernel, Matern12, Matern32, Matern52, White

# The state is the function and its derivatives, in time scaled so that the drift's eigenvalue is -1.
# Each entry is the drift matrix and the state's covariance in the long run.
_MATERN: dict[type, tuple[list, list]] = {
    Matern12: ([[-1]], [[1]]),
    Matern32: ([[0, 1], [-1, -2]], [[1, 0], [0, 1]]),
    Matern52: ([[0, 1, 0], [0, 0, 1], [-1, -3, -3]], [[1, 0, -1 / 3], [0, 1 / 3, 0], [-1 / 3, 0, 1]]),
}


def has_state_space(kernel: Kernel) -> bool:
    """Whether a finite state carries all that the past says about the future."""
    return all(type(term) in (*_MATERN, Bias, White) for term in kernel.terms)


def discretize(kernel: Kernel, gaps: Float[Array, " n"]) -> tuple[Array, Array, np.ndarray]:
    """The transitions (n, s, s) over these gaps, the long-run covariance (s, s) and the read-out (s,)."""
    transitions, covariances = zip(*(_discretize_term(term, gaps) for term in kernel.terms), strict=True)
    readout = np.concatenate([np.eye(len(covariance))[0] for covariance in covariances])
    return jax.vmap(block_diag)(*transitions), block_diag(*covariances), readout


def log_normalizer(
    kernel: Kernel,
    gaps: Float[Array, "steps lanes"],
    continues: Bool[Array, "steps lanes"],
    shift: Float[Array, "steps lanes q"],
    precision: Float[Array, "steps lanes q"],
) -> Float[Array, ""]:
    """log E exp Σ (shift · x - precision · x² / 2) under the prior, by a Kalman filter."""
    transitions, stationary, readout = discretize(kernel, gaps.ravel())
    size = len(readout)
    transitions = transitions.reshape(*gaps.shape, size, size) * continues[..., None, None]
    # The small state axes go first and products are spelt as sums, so that each step fuses into few loops.
    transitions = jnp.moveaxis(transitions, 1, -1)[..., None]
    stationary, observed = stationary[..., None, None], np.flatnonzero(readout)

    def step(state: tuple, frame: tuple) -> tuple[tuple, Array]:
        transition, shift, precision = frame
        mean: Any = sum(transition[:, k] * state[0][k] for k in range(size))
        half: Any = sum(transition[:, k, None] * state[1][k] for k in range(size))
        explained: Any = sum(half[:, None, k] * transition[:, k] for k in range(size))
        gain: Any = sum((stationary - explained)[k] for k in observed)
        level, doubt = sum(mean[k] for k in observed), sum(gain[k] for k in observed)
        damping = 1 / (1 + precision * doubt)
        term = jnp.log(damping) + damping * (2 * shift * level + shift**2 * doubt - precision * level**2)
        mean += gain * damping * (shift - precision * level)
        return (mean, explained + gain * gain[:, None] * damping * precision), term / 2

    start = jnp.zeros((size, *shift.shape[1:])), jnp.zeros((size, size, *shift.shape[1:]))
    _, terms = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), start, (transitions, shift, precision))
    return terms.sum()


def _discretize_term(term: Kernel, gaps: Array) -> tuple[Array, Array]:
    if isinstance(term, Bias | White):
        return jnp.full((len(gaps), 1, 1), float(isinstance(term, Bias))), term.variance * jnp.ones((1, 1))
    assert isinstance(term, Matern12 | Matern32 | Matern52)
    drift, stationary = map(np.array, _MATERN[type(term)])
    size = len(drift)
    scaled = (np.sqrt(2 * size - 1) * gaps / term.lengthscales[0])[:, None, None]
    # drift + I is nilpotent, so the exponential's series ends.
    powers = [np.linalg.matrix_power(drift + np.eye(size), k) / factorial(k) for k in range(size)]
    series = sum(power * scaled**k for k, power in enumerate(powers))
    return jnp.exp(-scaled) * series, term.variance * stationary
