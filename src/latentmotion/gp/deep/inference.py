"""The latent points of new rows in every layer, under trained functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.core import cluster
from latentmotion.core.lbfgs import run_lbfgs
from latentmotion.core.padding import pad_rows
from latentmotion.gp.deep.collapsed import entropy
from latentmotion.gp.deep.stack import Stack
from latentmotion.gp.inference import minimize_rows, row_likelihood
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latents import IndependentLatents, normal_kl
from latentmotion.gp.limits import one_blas_thread, padded_rows
from latentmotion.gp.numerics import constrain, in_float64, unconstrain
from latentmotion.gp.temporal import TemporalLatents, Timeline
from latentmotion.gp.timing import padded_timeline, start_sites
from latentmotion.gp.variational import expected_log_density

Layers = tuple[IndependentLatents, ...]
"""The rows' Gaussians in each layer, from the top down."""
RowFit = Callable[[Layers], Float[Array, " n"]]

_DRAWS = 32


def analytic_fit(stack: Stack, views: Sequence[Array]) -> RowFit:
    """Each row's bound on E log p(views | top), for layers without skips, as in collapsed training."""
    likelihoods = [row_likelihood(*pair) for pair in zip(stack.outputs, views, strict=True)]

    def fit(layers: Layers) -> Array:
        terms = [likelihood(layers[-1].mean, layers[-1].variance) for likelihood in likelihoods]
        for function, above, below in zip(stack.hidden, layers, layers[1:], strict=False):
            terms.append(row_likelihood(function, below.mean)(above.mean, above.variance))
            terms.append((entropy(below.variance) - below.variance / (2 * function.noise)).sum(1))
        return sum(terms[1:], terms[0])

    return fit


def sampled_fit(stack: Stack, views: Sequence[Array]) -> RowFit:
    """The same from the top layer's Gaussians alone, along fixed paths, as in minibatch training."""
    values = jnp.hstack(views)[:, None]
    seen = ~jnp.isnan(values)

    def fit(layers: Layers) -> Array:
        means, variances = stack.mixture(layers[0].mean, layers[0].variance, _DRAWS)
        return (
            (seen * expected_log_density(jnp.where(seen, values, 0.0), means, variances, stack.noise()))
            .sum(2)
            .mean(1)
        )

    return fit


@jax.jit
def infer_layers(stack: Stack, views: tuple[Array, ...], start: Layers) -> tuple[Layers, Float[Array, " n"]]:
    """Each row's best Gaussians under a standard normal prior, and its bound.

    `start` holds every layer, or the top alone if the hidden ones are to be sampled.
    """
    fit = (analytic_fit if len(start) > len(stack.hidden) else sampled_fit)(stack, views)
    ends = np.cumsum([layer.mean.shape[1] for layer in start])[:-1]

    def unpacked(free: Array) -> Layers:
        means, logs = (jnp.split(half, ends, axis=1) for half in jnp.split(free, 2, axis=1))
        return tuple(IndependentLatents(mean, jnp.exp(log)) for mean, log in zip(means, logs, strict=True))

    def losses(free: Array) -> Array:
        layers = unpacked(free)
        return normal_kl(layers[0].mean, layers[0].variance).sum(1) - fit(layers)

    mean = jnp.hstack([layer.mean for layer in start])
    variance = jnp.hstack([layer.variance for layer in start]) + 1e-12  # Padding rows have none.
    scales = jnp.hstack([variance, jnp.full_like(variance, 2.0)])
    best, loss = minimize_rows(losses, jnp.hstack([mean, jnp.log(variance)]), scales)
    return unpacked(best), -loss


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
    free = unconstrain({"site": sites.site, "precision": sites.precision, "hidden": hidden})
    stages: dict[str, Any] = {"step_sizes": _step_sizes, "restarts": (20, 50), "max_iter": 200}
    with one_blas_thread():
        trained = run_lbfgs(
            _sequence_loss, free, given, tolerance=1e-5, title="Inferring a sequence", **stages
        )
    found = (
        _sequence_layers(trained.params, given)[0],
        trained.params["site"],
        constrain(trained.params)["precision"],
    )
    layers, site, precision = jax.tree.map(lambda rows: np.array(rows)[: len(times)], found)
    return layers, TemporalLatents(kernel, site, precision)


@jax.jit
def _sequence_layers(free: dict, given: _Sequence) -> tuple[Layers, Array]:
    found = constrain(free)
    mean, variance, kl = TemporalLatents(given.kernel, found["site"], found["precision"]).marginals(
        given.timeline
    )
    return (IndependentLatents(mean, variance), *found["hidden"]), kl


def _sequence_loss(free: dict, given: _Sequence) -> Array:
    layers, kl = _sequence_layers(free, given)
    return kl - jnp.sum(analytic_fit(given.stack, given.views)(layers) * given.seen)


def _step_sizes(free: dict, stage: int) -> dict:
    found, of_logs = constrain(free), np.sqrt(2)
    hidden = (
        IndependentLatents(np.sqrt(h.variance), np.full_like(h.variance, of_logs)) for h in found["hidden"]
    )
    precision = found["precision"]
    return {
        "site": (1 + precision) ** -0.5,
        "precision": np.full_like(precision, of_logs),
        "hidden": tuple(hidden),
    }
