"""The latent points of new rows in every layer, under trained functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.core import cluster
from latentmotion.core.padding import pad_rows
from latentmotion.gp.deep.stack import Stack
from latentmotion.gp.inference import Layers, RowFit, best_gaussians, row_likelihood, views_fit
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latents import IndependentLatents, normal_entropy
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.numerics import constrain, in_float64, to_numpy
from latentmotion.gp.path_search import Path, fit_path
from latentmotion.gp.temporal import TemporalLatents, Timeline
from latentmotion.gp.timing import padded_timeline, start_sites
from latentmotion.gp.variational import expected_log_density

_DRAWS = 32
_MOST_ITERATIONS = 200


def analytic_fit(stack: Stack, views: Sequence[Array]) -> RowFit:
    """Each row's bound on E log p(views | top), for layers without skips, as in collapsed training."""
    of_views = views_fit(stack.outputs, views)

    def fit(layers: Layers) -> Array:
        total = of_views(layers)
        for function, above, below in zip(stack.hidden, layers, layers[1:], strict=False):
            total += row_likelihood(function, below.mean)(above.mean, above.variance)
            total += (normal_entropy(below.variance) - below.variance / (2 * function.noise)).sum(1)
        return total

    return fit


def sampled_fit(stack: Stack, views: Sequence[Array]) -> RowFit:
    """The same from the top layer's Gaussians alone, along fixed paths, as in minibatch training."""
    values = jnp.hstack(views)[:, None]
    seen = ~jnp.isnan(values)

    def fit(layers: Layers) -> Array:
        means, variances = stack.mixture(layers[0].mean, layers[0].variance, _DRAWS)
        densities = expected_log_density(jnp.where(seen, values, 0.0), means, variances, stack.noise())
        return (seen * densities).sum(2).mean(1)

    return fit


@jax.jit
def infer_layers(stack: Stack, views: list[Array], start: Layers) -> tuple[Layers, Float[Array, " n"]]:
    """`best_gaussians` from a start in every layer, or in the top alone if the hidden ones are sampled."""
    fit = analytic_fit if len(start) > len(stack.hidden) else sampled_fit
    return best_gaussians(fit(stack, views), start)


class _Sequence(NamedTuple):
    stack: Stack
    kernel: Kernel
    timeline: Timeline
    views: tuple
    seen: Any


@cluster.alone()
@in_float64
def infer_sequence(
    stack: Stack, kernel: Kernel, times: np.ndarray, views: list[np.ndarray], start: Layers
) -> tuple[Layers, TemporalLatents]:
    """The frames' Gaussians under a prior over time, and the top layer's sites.

    The hidden points of a frame without values are left out, and stay at their start.
    """
    n_rows, seen = padded_rows(len(times)), ~np.isnan(np.hstack(views)).all(axis=1)
    padded = tuple(pad_rows(view, n_rows) for view in views)
    given = _Sequence(stack, kernel, padded_timeline(kernel, [times], n_rows), padded, pad_rows(seen, n_rows))
    sites = start_sites(kernel, start[0].mean, seen[:, None] / start[0].variance, n_rows)
    hidden = jax.tree.map(lambda rows: np.pad(rows, ((0, n_rows - len(rows)), (0, 0)), "edge"), start[1:])
    path = fit_path(_sequence_loss, sites, hidden, given, _MOST_ITERATIONS)
    layers, _ = to_numpy(_sequence_layers(path, given))
    path, layers = jax.tree.map(lambda rows: rows[: len(times)], (path, layers))
    return layers, path.sites(kernel)


@jax.jit
def _sequence_layers(path: Path, given: _Sequence) -> tuple[Layers, Array]:
    mean, variance, kl = path.sites(given.kernel).marginals(given.timeline)
    return (IndependentLatents(mean, variance), *path.hidden), kl


def _sequence_loss(free: Path, given: _Sequence) -> Array:
    layers, kl = _sequence_layers(constrain(free), given)
    return kl - jnp.sum(analytic_fit(given.stack, given.views)(layers) * given.seen)
