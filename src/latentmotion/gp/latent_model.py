"""A latent prior and one sparse mapping per view, under one bound (Titsias and Lawrence, 2010)."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array

from latentmotion.core import cluster
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain
from latentmotion.gp.starts import choose_inducing
from latentmotion.gp.statistics import Statistics, Targets

_START_NOISE = 0.01
START_REACH = 0.3


class LatentModel(NamedTuple):
    """What is learned. `latents` is any of the kinds that `gp.latents` describes."""

    latents: Any
    mappings: tuple[SparseMapping, ...]


class Observations(NamedTuple):
    """What is given: the latents' context, and the targets of each view."""

    context: Any
    views: tuple[Targets, ...]


def start_mapping(
    kernel: Kernel, points: np.ndarray, n_inducing: int, rng: np.random.Generator, reach: float = START_REACH
) -> SparseMapping:
    """For latent points of variance 1 and outputs of mean variance 1: nearly all is taken as signal."""
    n_axes = points.shape[1]
    started = kernel.started(np.ones(n_axes), reach * np.sqrt(n_axes))
    return SparseMapping(started, choose_inducing(points, n_inducing, rng), np.array(_START_NOISE))


def latent_statistics(model: LatentModel, data: Observations) -> tuple[tuple, list[Statistics]]:
    """The latents' marginals with their KL, and each view's sums. A cluster adds up the sums and the KL."""
    mean, variance, kl = model.latents.marginals(data.context)
    pairs = zip(model.mappings, data.views, strict=True)
    kl, statistics = cluster.across(
        (kl, [mapping.statistics(mean, variance, view) for mapping, view in pairs])
    )
    return (mean, variance, kl), statistics


def latent_loss(free: LatentModel, data: Observations) -> Array:
    """Minus the bound on the log evidence."""
    model = constrain(free)
    (*_, kl), statistics = latent_statistics(model, data)
    parts = zip(model.mappings, statistics, data.views, strict=True)
    return kl - sum(mapping.bound(sums, view.pattern) for mapping, sums, view in parts)


def summarize(model: LatentModel, data: Observations) -> tuple:
    """The latents' means and variances, and each view's sums and posterior."""
    (mean, variance, _), statistics = latent_statistics(model, data)
    parts = zip(model.mappings, statistics, data.views, strict=True)
    return (
        mean,
        variance,
        statistics,
        tuple(mapping.posterior(sums, view.pattern) for mapping, sums, view in parts),
    )
