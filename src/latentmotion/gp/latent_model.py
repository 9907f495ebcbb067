"""A latent prior and one sparse mapping per view, under one bound (Titsias and Lawrence, 2010)."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from latentmotion.core.lbfgs import run_lbfgs
from latentmotion.core.training import Trained
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.limits import one_blas_thread
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, field_name, unconstrain
from latentmotion.gp.starts import choose_inducing
from latentmotion.gp.statistics import Statistics, Targets

START_NOISE = 0.01
START_VARIANCE = 0.5
HELD_ITERATIONS = 50
START_REACH = 1.0


class LatentModel(NamedTuple):
    """What is learned. `latents` is any of the kinds that `gp.latents` describes."""

    latents: Any
    mappings: tuple[SparseMapping, ...]


class Observations(NamedTuple):
    """What is given: the latents' context, and the targets of each view."""

    context: Any
    views: tuple[Targets, ...]


def start_mapping(
    kernel: Kernel, points: np.ndarray, n_inducing: int, rng: np.random.Generator
) -> SparseMapping:
    """For latent points of variance 1 and outputs of mean variance 1: nearly all is taken as signal."""
    n_axes = points.shape[1]
    started = kernel.started(np.ones(n_axes), START_REACH * np.sqrt(n_axes))
    return SparseMapping(started, choose_inducing(points, n_inducing, rng), np.array(START_NOISE))


def latent_statistics(model: LatentModel, data: Observations) -> tuple[tuple, list[Statistics]]:
    """The latents' marginals with their KL, and each view's sums. The sums and the KL add up over rows."""
    mean, variance, kl = model.latents.marginals(data.context)
    pairs = zip(model.mappings, data.views, strict=True)
    return (mean, variance, kl), [mapping.statistics(mean, variance, view) for mapping, view in pairs]


def latent_loss(free: LatentModel, data: Observations) -> Array:
    """Minus the bound on the log evidence."""
    model = constrain(free)
    (*_, kl), statistics = latent_statistics(model, data)
    parts = zip(model.mappings, statistics, data.views, strict=True)
    return kl - sum(mapping.bound(sums, view.pattern) for mapping, sums, view in parts)


def train_latent_model(
    start: Any, data: Any, *, max_iter: int, title: str, verbose: bool, loss: Any = latent_loss
) -> Trained:
    """L-BFGS from `start`; both it and the result are in natural units.

    The signal and noise variances are held at first. Otherwise the quickest gain is to call everything noise.
    """

    def is_held(path: tuple, leaf: np.ndarray) -> bool:
        return field_name(path) in ("noise", "variance") and np.ndim(leaf) == 0

    held = jax.tree.map_with_path(is_held, start)
    stages = {"max_iter": max_iter, "held": held, "hold_for": min(HELD_ITERATIONS, max_iter // 3)}
    with one_blas_thread():
        trained = run_lbfgs(
            loss, unconstrain(start), data, tolerance=1e-6, title=title, verbose=verbose, **stages
        )
    return trained._replace(params=constrain(trained.params))
