"""Trained layers, however they were trained, and what they predict."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.stats import qmc

from latentmotion.core.padding import map_rows
from latentmotion.gp.numerics import in_float64
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.prediction import draw_functions, predict_views

_BLOCK_ENTRIES = 2**19


class Stack(eqx.Module):
    """Each hidden layer gives h = x · skip + f(x) + noise; the last h feeds one function per view.

    Results hold the views' columns side by side, and leave out the views' noise.
    """

    hidden: tuple[Posterior, ...]
    skips: tuple[Float[Any, "q h"], ...]
    outputs: tuple[Posterior, ...]

    def below(self, layer: int) -> Stack:
        """The part that takes this layer's values as its input; 0 is the top."""
        return Stack(self.hidden[layer:], self.skips[layer:], self.outputs)

    def reordered(self, order: np.ndarray) -> Stack:
        """With the top layer's axes in this order."""
        if not self.hidden:
            return Stack((), (), tuple(view.reordered(order) for view in self.outputs))
        hidden, skips = self.hidden[0].reordered(order), self.skips[0][order]
        return Stack((hidden, *self.hidden[1:]), (skips, *self.skips[1:]), self.outputs)

    def noise(self) -> Float[Array, " d"]:
        """The noise variance of each column."""
        return jnp.concatenate([jnp.full(len(view.pattern), view.noise) for view in self.outputs])

    def relevances(self) -> list[np.ndarray]:
        """For each layer from the top, a weight per input; the last has a row per view.

        A weight is the prior variance of the slope. What a skip passes on counts by its share below.
        """
        weights = [np.array([view.relevance() for view in self.outputs])]
        for layer, skip in zip(self.hidden[::-1], self.skips[::-1], strict=True):
            below = np.atleast_2d(weights[0]).sum(axis=0)
            weights.insert(0, layer.relevance() + skip**2 @ below / max(below.sum(), 1e-300))
        return weights

    def mixture(
        self, mean: Float[Array, "n q"], variance: Float[Array, "n q"] | None, n_draws: int
    ) -> tuple[Float[Array, "n draws d"], Float[Array, "n draws d"]]:
        """Equally likely Gaussians, one for each path through the hidden layers.

        Every row takes the same standard draws, so a row's result is smooth and depends on no other row.
        """
        widths = [mean.shape[1] * (variance is not None), *(skip.shape[1] for skip in self.skips)]
        first, *draws = np.split(_standard_draws(n_draws, sum(widths)), np.cumsum(widths)[:-1], axis=1)
        points = mean[:, None] if variance is None else mean[:, None] + jnp.sqrt(variance)[:, None] * first
        for layer, skip, draw in zip(self.hidden, self.skips, draws, strict=True):
            shift, spread = _at_points(layer, points)
            points = points @ skip + shift + jnp.sqrt(spread + layer.noise) * draw
        means, variances = zip(*(_at_points(view, points) for view in self.outputs), strict=True)
        return jnp.concatenate(means, axis=-1), jnp.concatenate(variances, axis=-1)


def _at_points(layer: Posterior, points: Float[Array, "n draws q"]) -> tuple[Array, Array]:
    mean, variance = layer.predict(points.reshape(-1, points.shape[-1]))
    return mean.reshape(*points.shape[:2], -1), variance.reshape(*points.shape[:2], -1)


@cache
def _standard_draws(n_draws: int, width: int) -> Float[np.ndarray, "draws width"]:
    """Mirrored Sobol points, with mean 0 and variance 1 exactly."""
    if not width:
        return np.empty((n_draws, 0))
    half = qmc.MultivariateNormalQMC(np.zeros(width), rng=0).random(n_draws // 2)
    return np.vstack([half, -half]) / np.sqrt(np.mean(half**2, axis=0))


@in_float64
def map_stack(function: Callable[..., Any], stack: Stack, n_draws: int, *rows: np.ndarray) -> Any:
    """`function(stack, n_draws, *rows)`, compiled for blocks whose paths fit in the processor's cache."""
    widest = max(
        max(view.weights.shape[0] * (view.pattern.max() + 1), len(view.pattern)) for view in stack.outputs
    )
    size = int(np.clip(_BLOCK_ENTRIES // (n_draws * widest), 1, 256))
    return map_rows(partial(function, jax.device_put(stack), n_draws), *rows, sizes=(size,))


@partial(jax.jit, static_argnums=1)
def _moments(stack: Stack, n_draws: int, mean: Array, variance: Array | None = None) -> tuple[Array, Array]:
    means, variances = stack.mixture(mean, variance, n_draws)
    return means.mean(1), variances.mean(1) + means.var(1)


def predict_stack(
    stack: Stack, mean: np.ndarray, variance: np.ndarray | None = None, *, n_draws: int = 32
) -> tuple[np.ndarray, np.ndarray]:
    """The outputs' mean and variance at exact or Gaussian inputs."""
    if stack.hidden:
        return map_stack(_moments, stack, n_draws, *((mean,) if variance is None else (mean, variance)))
    return predict_views(stack.outputs, mean, variance)


def draw_stack(
    stack: Stack, inputs: np.ndarray, n_samples: int, rng: np.random.Generator, *, prior: bool = False
) -> Float[np.ndarray, "samples rows d"]:
    """Joint draws at the rows: each is one function from every layer, composed."""

    def draw_one() -> np.ndarray:
        points = inputs
        for layer, skip in zip(stack.hidden, stack.skips, strict=True):
            (shift,) = draw_functions(layer, points, 1, rng, prior=prior)
            points = points @ skip + shift + np.sqrt(layer.noise) * rng.standard_normal(shift.shape)
        return np.hstack([draw_functions(view, points, 1, rng, prior=prior)[0] for view in stack.outputs])

    return np.stack([draw_one() for _ in range(n_samples)])
