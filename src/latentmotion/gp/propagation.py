"""Running a one-step GP on its own outputs, by matching moments (Girard et al., 2003) or by sampling.

The state holds the past outputs and then the past controls, each with the newest first.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.core.padding import pad_rows
from latentmotion.gp.kernels import RBF
from latentmotion.gp.numerics import in_float64
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.series import Series

_LARGEST_EXPONENT = 600.0
_CHUNK = 64
_PATHS = 512


class Gaussian(NamedTuple):
    mean: Float[Any, " k"]
    covariance: Float[Any, "k k"]


class Steps(NamedTuple):
    """For each step, the controls with their variance, and the outputs where they are known (else NaN)."""

    controls: Float[Any, "*steps u"]
    control_variance: Float[Any, "*steps u"]
    known: Float[Any, "*steps d"]


class Dynamics(eqx.Module):
    """The next output is f((state - center) · gain) · scale + offset, from `lags` past outputs."""

    function: Posterior
    center: Float[Any, " k"]
    gain: Float[Any, " k"]
    scale: Float[Any, " d"]
    offset: Float[Any, " d"]
    lags: int = eqx.field(static=True)

    def places(self) -> tuple[slice, slice]:
        """Where the outputs and the controls lie in the state."""
        split = self.lags * len(self.scale)
        return slice(0, split), slice(split, len(self.center))


def gaussian_input_moments(
    function: Posterior, point: Gaussian
) -> tuple[Float[Array, " d"], Float[Array, "d d"], Float[Array, "k d"]]:
    """The exact mean and covariance of f(x), and its covariance with x, for an RBF kernel and any Gaussian x.

    On the axes of x's covariance, measured in length scales, each basis function is a product of bumps.
    """
    kernel = function.kernel
    assert isinstance(kernel, RBF)
    spectrum, axes = jnp.linalg.eigh(point.covariance / jnp.outer(kernel.lengthscales, kernel.lengthscales))
    spectrum = jnp.maximum(spectrum, 0.0)
    offsets = ((function.inducing - point.mean) / kernel.lengthscales) @ axes
    psi1 = kernel.variance * jnp.exp(-(offsets**2 @ (1 / (1 + spectrum)) + jnp.log1p(spectrum).sum()) / 2)
    # Ψ2 - ψ1 ψ1ᵀ without the subtraction, which large weights would turn into noise.
    pull = spectrum / (1 + 2 * spectrum)
    own = offsets**2 @ (pull * spectrum / (1 + spectrum)) / 2
    excess = jnp.log1p(pull * spectrum).sum() / 2 + (offsets * pull) @ offsets.T - own - own[:, None]
    among_bases = jnp.outer(psi1, psi1) * jnp.expm1(jnp.minimum(excess, _LARGEST_EXPONENT))
    unexplained = kernel.variance - (function.shrinkage() * (among_bases + jnp.outer(psi1, psi1))).sum((1, 2))
    covariance = function.weights.T @ among_bases @ function.weights
    slopes = (offsets * psi1[:, None]).T @ function.weights
    with_input = kernel.lengthscales[:, None] * ((axes * spectrum / (1 + spectrum)) @ slopes)
    doubt = jnp.maximum(unexplained, 0.0)[function.pattern]
    return psi1 @ function.weights, covariance + jnp.diag(doubt), with_input


def _shift_order(size: int, place: slice, width: int) -> np.ndarray:
    """Indices into (state, new values) that put the new ones first in `place` and drop its oldest."""
    order = np.arange(size)
    order[place] = np.concatenate([size + np.arange(width), order[place]])[: place.stop - place.start]
    return order


def _pushed(state: Gaussian, place: slice, new: Gaussian, between: Float[Array, "k new"]) -> Gaussian:
    order = _shift_order(len(state.mean), place, len(new.mean))
    covariance = jnp.block([[state.covariance, between], [between.T, new.covariance]])
    return Gaussian(jnp.concatenate([state.mean, new.mean])[order], covariance[order][:, order])


@jax.jit
def _match_moments(dynamics: Dynamics, state: Gaussian, steps: Steps) -> tuple[Gaussian, tuple[Array, Array]]:
    """The last state, and each step's predicted mean and variance."""
    outputs, controls = dynamics.places()
    gain, scale = dynamics.gain, dynamics.scale
    # Where the gain is 0 the input is constant, and so is uncorrelated with the output.
    ungain = jnp.where(gain > 0, 1 / gain, 0.0)

    def advance(state: Gaussian, step: Steps) -> tuple[Gaussian, tuple[Array, Array]]:
        control = Gaussian(step.controls, jnp.diag(step.control_variance))
        state = _pushed(state, controls, control, jnp.zeros((len(gain), len(step.controls))))
        point = Gaussian((state.mean - dynamics.center) * gain, state.covariance * jnp.outer(gain, gain))
        mean, covariance, between = gaussian_input_moments(dynamics.function, point)
        mean = mean * scale + dynamics.offset
        covariance = (covariance + dynamics.function.noise * jnp.eye(len(mean))) * jnp.outer(scale, scale)
        free = jnp.isnan(step.known)
        kept = Gaussian(jnp.where(free, mean, step.known), covariance * jnp.outer(free, free))
        state = _pushed(state, outputs, kept, between * jnp.outer(ungain, scale * free))
        return state, (mean, jnp.diag(covariance))

    return jax.lax.scan(advance, state, steps)


@jax.jit
def _follow_paths(
    dynamics: Dynamics, states: Float[Array, "paths k"], steps: Steps, draws: Float[Array, "steps paths u+d"]
) -> tuple[Array, Float[Array, "steps paths d"]]:
    """The last states, and each step's outputs, given standard normal `draws`."""
    outputs, controls = dynamics.places()

    def pushed(states: Array, place: slice, new: Array) -> Array:
        return jnp.hstack([states, new])[:, _shift_order(states.shape[1], place, new.shape[1])]

    def advance(states: Array, given: tuple[Steps, Array]) -> tuple[Array, Array]:
        step, (for_controls, for_outputs) = given[0], jnp.split(given[1], [len(given[0].controls)], axis=1)
        states = pushed(states, controls, step.controls + jnp.sqrt(step.control_variance) * for_controls)
        mean, variance = dynamics.function.predict((states - dynamics.center) * dynamics.gain)
        scaled = mean + jnp.sqrt(variance + dynamics.function.noise) * for_outputs
        drawn = scaled * dynamics.scale + dynamics.offset
        return pushed(states, outputs, jnp.where(jnp.isnan(step.known), drawn, step.known)), drawn

    return jax.lax.scan(advance, states, (steps, draws))


def _chunks(series: Series) -> list[Steps]:
    """Pieces of one length, so that any series shares one compilation."""
    parts, starts = (*series.filled_controls(), series.outputs), range(0, len(series.outputs), _CHUNK)
    return [Steps(*(pad_rows(part[start : start + _CHUNK], _CHUNK) for part in parts)) for start in starts]


@in_float64
def simulate_paths(
    dynamics: Dynamics, series: Series, n_paths: int, rng: np.random.Generator, keep: Callable = np.asarray
) -> np.ndarray:
    """Draws (steps, paths, d) of each step given the known ones before it, or what `keep` makes of them.

    Before the series, the state is taken as standard normal.
    """
    dynamics, kept = jax.device_put(dynamics), []
    states = rng.standard_normal((n_paths, len(dynamics.center)))
    for steps in _chunks(series):
        draws = rng.standard_normal((_CHUNK, n_paths, steps.controls.shape[1] + steps.known.shape[1]))
        states, outputs = _follow_paths(dynamics, states, steps, draws)
        kept.append(keep(np.asarray(outputs)))
    return np.concatenate(kept)[: len(series.outputs)]


@in_float64
def simulate_moments(dynamics: Dynamics, series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of what `simulate_paths` draws; for an RBF kernel, by matching moments."""
    if not isinstance(dynamics.function.kernel, RBF):
        both = simulate_paths(
            dynamics, series, _PATHS, np.random.default_rng(0), lambda y: np.stack([y.mean(1), y.var(1)], -1)
        )
        return both[..., 0], both[..., 1]
    size, chunks = len(dynamics.center), []
    dynamics, state = jax.device_put(dynamics), Gaussian(np.zeros(size), np.eye(size))
    for steps in _chunks(series):
        state, moments = _match_moments(dynamics, state, steps)
        chunks.append(moments)
    mean, variance = (np.concatenate(parts)[: len(series.outputs)] for parts in zip(*chunks, strict=True))
    return mean, variance
