"""L-BFGS for models with latent points, whose parameters differ in curvature by orders of magnitude."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from latentmotion.core import cluster
from latentmotion.core.lbfgs import Loss, run_lbfgs
from latentmotion.core.threads import one_blas_thread
from latentmotion.core.training import Trained
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, field_name, unconstrain
from latentmotion.gp.temporal import TemporalLatents

_LATENT_KINDS = IndependentLatents, TemporalLatents
# Step sizes are renewed at these iterations, and then at even intervals.
_RESTARTS, _INTERVAL = (30, 80, 180), 200
_SHARED_STEP, _INDUCING_STEP, _POINT_STEP, _FIRST_MEAN_STEP = 0.3, 0.01, 0.05, 0.1


def train_latent_model(
    loss: Loss, start: Any, data: Any, *, max_iter: int, title: str, verbose: bool
) -> Trained:
    """`loss` takes unconstrained parameters, while `start` and the result are in natural units."""
    with one_blas_thread():
        trained = run_lbfgs(
            loss,
            unconstrain(start),
            data,
            max_iter=max_iter,
            tolerance=1e-6,
            step_sizes=_step_sizes,
            restarts=[*_RESTARTS, *range(_RESTARTS[-1] + _INTERVAL, max_iter, _INTERVAL)],
            own=rows_own(start),
            title=title,
            verbose=verbose,
        )
    return trained._replace(params=constrain(trained.params))


def rows_own(model: Any) -> Any:
    """A tree like `model` with True for the parameters of single rows, which a cluster does not share."""

    def of_part(part: Any) -> Any:
        per_row = isinstance(part, _LATENT_KINDS)
        return jax.tree.map(lambda leaf: per_row and np.ndim(leaf) == 2, part)

    return jax.tree.map(of_part, model, is_leaf=lambda part: isinstance(part, _LATENT_KINDS))


def gaussian_steps(variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far a Gaussian's mean, and the logarithm of its variance, may move for about one nat."""
    return np.sqrt(variance), np.full_like(variance, np.sqrt(2))


def _step_sizes(free: Any, stage: int) -> Any:
    """How far each parameter may move for about one nat. L-BFGS cannot learn scales so unequal.

    Signal and noise variances are held in stage 0, when the quickest gain is to call everything noise.
    """
    model = constrain(free)
    n_rows = cluster.n_processes() * max(len(np.atleast_1d(leaf)) for leaf in jax.tree.leaves(model))
    shared = _SHARED_STEP / np.sqrt(n_rows)

    def of_leaf(path: tuple, leaf: np.ndarray) -> np.ndarray:
        if np.ndim(leaf) == 0 and field_name(path) in ("noise", "variance"):
            return np.array(shared * (0.3 if field_name(path) == "noise" else 1.0) * (stage > 0))
        return np.full_like(leaf, shared if np.ndim(leaf) < 2 else _POINT_STEP)

    def of_gaussians(variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        of_means, of_logs = gaussian_steps(variance)
        return of_means if stage else np.full_like(variance, _FIRST_MEAN_STEP), of_logs

    def of_part(path: tuple, part: Any) -> Any:
        if isinstance(part, IndependentLatents):
            return IndependentLatents(*of_gaussians(part.variance))
        sizes = jax.tree.map_with_path(lambda rest, leaf: of_leaf(path + rest, leaf), part)
        if isinstance(part, TemporalLatents):
            return TemporalLatents(sizes.kernel, *of_gaussians(1 / (1 + part.precision)))
        return replace(sizes, inducing=_inducing_steps(part)) if isinstance(part, SparseMapping) else sizes

    kinds = *_LATENT_KINDS, SparseMapping
    return jax.tree.map_with_path(of_part, model, is_leaf=lambda part: isinstance(part, kinds))


def _inducing_steps(mapping: SparseMapping) -> np.ndarray:
    """In proportion to each axis's shortest length scale."""
    scales = [leaf for path, leaf in jax.tree.leaves_with_path(mapping) if field_name(path) == "lengthscales"]
    reach = np.minimum(np.min(scales, axis=0), 10.0) if scales else 1.0
    return np.full_like(mapping.inducing, _INDUCING_STEP) * reach
