"""A latent prior and one sparse mapping per view, under one bound (Titsias and Lawrence, 2010)."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from latentmotion.core import cluster
from latentmotion.core.lbfgs import run_lbfgs
from latentmotion.core.training import Trained
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.limits import one_blas_thread
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, field_name, unconstrain
from latentmotion.gp.starts import choose_inducing
from latentmotion.gp.statistics import Statistics, Targets
from latentmotion.gp.temporal import TemporalLatents

START_NOISE = 0.01
START_VARIANCE = 0.5
START_REACH = 0.3
# Several views start nearly linear and sure of their points, which keeps shared and private axes apart.
VIEWS_REACH, VIEWS_VARIANCE = 1.0, 0.1
# The iterations at which step sizes are renewed, and the first ones: see `step_sizes`.
RESTARTS = (30, 80, 180)
SHARED_STEP, INDUCING_STEP, POINT_STEP, FIRST_MEAN_STEP = 0.3, 0.01, 0.05, 0.1
LATENT_KINDS = IndependentLatents, TemporalLatents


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
    return SparseMapping(started, choose_inducing(points, n_inducing, rng), np.array(START_NOISE))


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


def train_latent_model(
    start: Any, data: Any, *, max_iter: int, title: str, verbose: bool, loss: Any = latent_loss
) -> Trained:
    """L-BFGS from `start`; both it and the result are in natural units."""
    restarts = [end for end in RESTARTS if end < max_iter] + list(range(RESTARTS[-1] + 200, max_iter, 200))
    with one_blas_thread():
        trained = run_lbfgs(
            loss,
            unconstrain(start),
            data,
            max_iter=max_iter,
            tolerance=1e-6,
            step_sizes=step_sizes,
            restarts=restarts,
            own=rows_own(start),
            title=title,
            verbose=verbose,
        )
    return trained._replace(params=constrain(trained.params))


def rows_own(model: Any) -> Any:
    """A tree like `model` with True for the parameters of single rows, which a cluster does not share."""

    def of_part(part: Any) -> Any:
        per_row = isinstance(part, LATENT_KINDS)
        return jax.tree.map(lambda leaf: per_row and np.ndim(leaf) == 2, part)

    return jax.tree.map(of_part, model, is_leaf=lambda part: isinstance(part, LATENT_KINDS))


def step_sizes(free: Any, stage: int) -> Any:
    """How far each parameter may move for about one nat. L-BFGS cannot learn scales so unequal.

    Signal and noise variances are held in stage 0, when the quickest gain is to call everything noise.
    """
    model = constrain(free)
    n_rows = cluster.n_processes() * max(len(np.atleast_1d(leaf)) for leaf in jax.tree.leaves(model))
    shared = SHARED_STEP / np.sqrt(n_rows)

    def of_leaf(path: tuple, leaf: np.ndarray) -> np.ndarray:
        if np.ndim(leaf) == 0 and field_name(path) in ("noise", "variance"):
            return np.array(shared * (0.3 if field_name(path) == "noise" else 1.0) * (stage > 0))
        return np.full_like(leaf, shared if np.ndim(leaf) < 2 else POINT_STEP)

    def of_gaussians(variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean_steps = np.sqrt(variance) if stage else np.full_like(variance, FIRST_MEAN_STEP)
        return mean_steps, np.full_like(variance, np.sqrt(2))

    def of_part(path: tuple, part: Any) -> Any:
        if isinstance(part, IndependentLatents):
            return IndependentLatents(*of_gaussians(part.variance))
        sizes = jax.tree.map_with_path(lambda rest, leaf: of_leaf(path + rest, leaf), part)
        if isinstance(part, TemporalLatents):
            return TemporalLatents(sizes.kernel, *of_gaussians(1 / (1 + part.precision)))
        if isinstance(part, SparseMapping):
            scales = [
                leaf for at, leaf in jax.tree.leaves_with_path(part) if field_name(at) == "lengthscales"
            ]
            reach = np.minimum(np.min(scales, axis=0), 10.0) if scales else 1.0
            return replace(sizes, inducing=np.full_like(part.inducing, INDUCING_STEP) * reach)
        return sizes

    kinds = *LATENT_KINDS, SparseMapping
    return jax.tree.map_with_path(of_part, model, is_leaf=lambda part: isinstance(part, kinds))
