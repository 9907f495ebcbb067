"""Latent points for new rows under a trained function. Each row is a problem of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.core.padding import map_rows
from latentmotion.gp.expectations import make_basis, packed_psi2, row_moments
from latentmotion.gp.latents import IndependentLatents, normal_kl
from latentmotion.gp.numerics import LOG_2PI, whitener
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.row_search import minimize_rows

RowLikelihood = Callable[[Array, Array], Float[Array, " n"]]
Layers = tuple[IndependentLatents, ...]
"""The rows' Gaussians in each latent layer, from the top down."""
RowFit = Callable[[Layers], Float[Array, " n"]]

_BLOCK = 32


def in_blocks(compiled: Callable[..., Any], functions: Any, *rows: Any) -> Any:
    """`compiled(functions, *rows)` for any number of rows. Each of `rows` is an array or a tree of them."""
    functions, (leaves, structure) = jax.device_put(functions), jax.tree.flatten(rows)
    return map_rows(
        lambda *block: compiled(functions, *jax.tree.unflatten(structure, block)), *leaves, sizes=(_BLOCK,)
    )


def row_likelihood(posterior: Posterior, values: Float[Array, "n d"]) -> RowLikelihood:
    """From the inputs' means and variances to each row's E log p(values); NaN is missing.

    The columns are summed out here, once, so a call costs the same however many there are.
    """
    seen = ~jnp.isnan(values)
    values, counts = jnp.where(seen, values, 0.0), seen.sum(1)
    linear, table = values @ posterior.weights.T, seen @ posterior.second_moment_table()
    squares, constant = (values**2).sum(1), counts * (LOG_2PI + jnp.log(posterior.noise))
    basis = make_basis(posterior.kernel, posterior.inducing)

    def likelihood(mean: Array, variance: Array) -> Array:
        moments = row_moments(basis, mean, variance)
        second = counts * moments.psi0 + (packed_psi2(moments) * table).sum(1)
        return -(constant + (squares - 2 * (moments.psi1 * linear).sum(1) + second) / posterior.noise) / 2

    return likelihood


def views_fit(posteriors: Sequence[Posterior], views: Sequence[Float[Array, "n _"]]) -> RowFit:
    """Each row's E log p(views) under its Gaussian in the lowest layer."""
    first, *others = (row_likelihood(*pair) for pair in zip(posteriors, views, strict=True))

    def fit(layers: Layers) -> Array:
        mean, variance = layers[-1].mean, layers[-1].variance
        return sum((other(mean, variance) for other in others), first(mean, variance))

    return fit


def best_gaussians(fit: RowFit, start: Layers) -> tuple[Layers, Float[Array, " n"]]:
    """From this start, each row's best Gaussians under a standard normal prior on top, and its bound."""
    ends = np.cumsum([layer.mean.shape[1] for layer in start])[:-1]

    def unpacked(free: Array) -> Layers:
        means, logs = (jnp.split(half, ends, axis=1) for half in jnp.split(free, 2, axis=1))
        return tuple(IndependentLatents(mean, jnp.exp(log)) for mean, log in zip(means, logs, strict=True))

    def losses(free: Array) -> Array:
        layers = unpacked(free)
        return normal_kl(layers[0].mean, layers[0].variance).sum(1) - fit(layers)

    mean = jnp.hstack([layer.mean for layer in start])
    variance = jnp.hstack([layer.variance for layer in start])
    variance = jnp.where(variance > 0, variance, 1.0)  # Padding rows have none.
    # At the optimum, the loss's curvature is 1 / variance along the mean and 1/2 along log variance.
    scales = jnp.hstack([variance, jnp.full_like(variance, 2.0)])
    best, loss = minimize_rows(losses, jnp.hstack([mean, jnp.log(variance)]), scales)
    return unpacked(best), -loss


@jax.jit
def infer_gaussians(
    posteriors: tuple[Posterior, ...], views: list[Float[Array, "n _"]], start: Layers
) -> tuple[Layers, Float[Array, " n"]]:
    """`best_gaussians` for one layer."""
    return best_gaussians(views_fit(posteriors, views), start)


@jax.jit
def infer_points(
    posterior: Posterior, values: Float[Array, "n d"], start: Float[Array, "n q"]
) -> tuple[Float[Array, "n q"], Float[Array, " n"]]:
    """From this start, each row's most probable point under a standard normal prior, and its log density."""
    seen = ~jnp.isnan(values)
    values = jnp.where(seen, values, 0.0)

    def losses(points: Array) -> Array:
        mean, variance = posterior.predict(points)
        variance += posterior.noise
        misfit = seen * (LOG_2PI + jnp.log(variance) + (values - mean) ** 2 / variance)
        return (misfit.sum(1) + (LOG_2PI + points**2).sum(1)) / 2

    best, loss = minimize_rows(losses, start, jnp.full_like(start, posterior.noise / values.shape[1]))
    return best, -loss


@jax.jit
def point_doubt(
    posterior: Posterior, values: Float[Array, "n d"], points: Float[Array, "n q"]
) -> Float[Array, "n d"]:
    """The variance that the outputs inherit from doubt about these most probable points, to first order."""
    slopes = jax.vmap(jax.jacfwd(lambda point: posterior.mean(point[None])[0]))(points)
    weights = ~jnp.isnan(values) / (posterior.predict(points)[1] + posterior.noise)
    white = whitener(jnp.eye(points.shape[1]) + (slopes * weights[..., None]).mT @ slopes)
    return ((slopes @ white.mT) ** 2).sum(2)
