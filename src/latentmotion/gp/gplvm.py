"""The GP-LVM with latent points as parameters."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.core.encoder import Features
from latentmotion.core.estimator import check_count
from latentmotion.core.padding import pad_rows
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.training import seed_from
from latentmotion.gp.encoder import Inferred, MappedEncoder
from latentmotion.gp.exact import ExactMapping, check_exact_size
from latentmotion.gp.inference import in_blocks, infer_points, point_doubt
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.latent_model import start_mapping
from latentmotion.gp.latent_training import train_latent_model
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, in_float64, to_numpy
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.starts import start_latents
from latentmotion.gp.statistics import Targets, make_targets


class PointModel(NamedTuple):
    """What is learned."""

    points: Float[Any, "n q"]
    mapping: ExactMapping | SparseMapping


class GPLVM(MappedEncoder):
    """The GP-LVM (Lawrence, 2005). It uses every axis that it is given, so give it few.

    Args:
        n_inducing: None gives the exact likelihood, at a cost cubic in the rows.
    """

    def __init__(
        self,
        n_components: int = 2,
        n_inducing: int | None = 50,
        *,
        kernel: Kernel | str = "rbf",
        max_iter: int = 400,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.max_iter = max_iter
        self.scale = scale
        self.body = body
        self.rate = rate
        self.random_state = random_state
        self.verbose = verbose

    @in_float64
    def _fit(self, clips: list[Prepared]) -> None:
        n_axes = check_count("n_components", self.n_components)
        max_iter = check_count("max_iter", self.max_iter, least=0)
        n_inducing = 1 if self.n_inducing is None else check_count("n_inducing", self.n_inducing)
        rng = np.random.default_rng(seed_from(self.random_state))
        rows = np.concatenate([clip.steps for clip in clips])
        views, n_rows = self._training_views(rows), padded_rows(len(rows))
        targets = make_targets(views[0], n_rows)
        if self.n_inducing is None:
            check_exact_size(len(rows), targets, "GPLVM(n_inducing=None)", "the sparse GPLVM(n_inducing=50)")
        points = start_latents(views, n_axes, rng)
        sparse = start_mapping(as_kernel(self.kernel), points, n_inducing, rng)
        mapping = ExactMapping(sparse.kernel, sparse.noise) if self.n_inducing is None else sparse
        start = PointModel(pad_rows(points, n_rows), mapping)
        trained = train_latent_model(
            _loss, start, targets, max_iter=max_iter, title="GPLVM", verbose=self.verbose
        )
        points, posterior = to_numpy(_summarize(trained.params, targets))
        self._keep(trained, (posterior,), points[: len(rows)], None)
        self._learn_residuals(rows)

    @in_float64
    def _infer_rows(self, rows: Features) -> Inferred:
        views = self._views_of(rows)
        start = self.embedding_[self._nearest(views)]
        points, density = in_blocks(infer_points, self.posteriors_[0], views[0], start)
        return Inferred(points, None, density)

    @in_float64
    def _moments_given(self, rows: Features) -> tuple[Features, Features]:
        points, (columns,) = self._infer_rows(rows).mean, self.columns_
        mean, variance = self._function_moments(self.posteriors_, points, None)
        added = in_blocks(point_doubt, self.posteriors_[0], self._views_of(rows)[0], points)
        variance[:, columns] += added * self.feature_scales_[columns] ** 2
        return mean, variance


def _standardized(points: Array, targets: Targets) -> Array:
    """The likelihood leaves each axis's scale free. A prior would shrink it for ever, so it is 1."""
    present = targets.seen.max(axis=1, keepdims=True)
    squares = (present * points**2).sum(0) / present.sum()
    return present * points / jnp.sqrt(squares + 1e-12)


def _loss(free: PointModel, targets: Targets) -> Array:
    points, mapping = constrain(free)
    points = _standardized(points, targets)
    if isinstance(mapping, ExactMapping):
        return -mapping.evidence(points, targets)
    return -mapping.bound_at(points, None, targets)


@jax.jit
def _summarize(model: PointModel, targets: Targets) -> tuple[Array, Posterior]:
    points, mapping = _standardized(model.points, targets), model.mapping
    if isinstance(mapping, ExactMapping):
        return points, mapping.posterior(points, targets)
    return points, mapping.posterior(mapping.statistics(points, None, targets), targets.pattern)
