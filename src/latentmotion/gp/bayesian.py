"""The Bayesian GP-LVM, and its base for several views and other priors."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from latentmotion.core import cluster
from latentmotion.core.encoder import Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.padding import pad_rows
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.training import seed_from
from latentmotion.gp.encoder import Inferred, MappedEncoder
from latentmotion.gp.inference import Layers, in_blocks, infer_gaussians
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.latent_model import (
    START_REACH,
    LatentModel,
    Observations,
    latent_loss,
    start_mapping,
    summarize,
)
from latentmotion.gp.latent_training import train_latent_model
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.numerics import in_float64, to_numpy
from latentmotion.gp.starts import start_latents
from latentmotion.gp.statistics import Statistics, make_targets

_START_VARIANCE = 0.5
# Several views start nearly linear and sure of their points, which keeps shared and private axes apart.
_VIEWS_REACH, _VIEWS_VARIANCE = 1.0, 0.1


class VariationalEncoder(MappedEncoder):
    """Gaussian latent rows, integrated out under a standard normal prior unless a subclass brings another.

    Attributes:
        embedding_variance_: The variance of each entry of `embedding_`.
    """

    shardable = True
    n_inducing: int
    kernel: Kernel | str
    max_iter: int
    random_state: Any
    verbose: bool

    @in_float64
    def _fit(self, clips: list[Prepared]) -> None:
        n_axes = check_count("n_components", self.n_components)
        n_inducing = check_count("n_inducing", self.n_inducing)
        max_iter, kernel = check_count("max_iter", self.max_iter, least=0), as_kernel(self.kernel)
        rng = np.random.default_rng(seed_from(self.random_state))
        rows = np.concatenate([clip.steps for clip in clips])
        views, n_rows = self._training_views(rows), padded_rows(int(cluster.most(len(rows))))
        points = start_latents(views, n_axes, rng)
        latents, context = self._start_latents(clips, points, ~np.isnan(rows).all(axis=1), n_rows)
        reach = START_REACH if len(views) == 1 else _VIEWS_REACH
        start = LatentModel(
            latents, tuple(start_mapping(kernel, points, n_inducing, rng, reach) for _ in views)
        )
        data = Observations(context, tuple(make_targets(view, n_rows) for view in views))
        trained = train_latent_model(
            latent_loss, start, data, max_iter=max_iter, title=type(self).__name__, verbose=self.verbose
        )
        mean, variance, statistics, posteriors = to_numpy(cluster.on_each(summarize, trained.params, data))
        self._keep(trained, posteriors, mean[: len(rows)], variance[: len(rows)])
        self._keep_prior(clips, trained.params.latents, statistics)

    def _start_latents(
        self, clips: list[Prepared], points: Latents, seen: np.ndarray, n_rows: int
    ) -> tuple[Any, Any]:
        """The latents' distribution and its context; `seen` marks the rows that have any value."""
        variance = np.ones((n_rows, points.shape[1]))
        variance[np.flatnonzero(seen)] = self._start_variance()
        return IndependentLatents(pad_rows(points, n_rows), variance), None

    def _start_variance(self) -> float:
        return _START_VARIANCE if len(self.columns_) == 1 else _VIEWS_VARIANCE

    def _keep_prior(self, clips: list[Prepared], latents: Any, statistics: list[Statistics]) -> None:
        """Keep what new data need under this prior."""
        self._learn_residuals(np.concatenate([clip.steps for clip in clips]))

    @in_float64
    def _infer_rows(self, rows: Features) -> Inferred:
        views = self._views_of(rows)
        (top,), bound = in_blocks(infer_gaussians, self.posteriors_, views, self._start_at(views))
        return Inferred(top.mean, top.variance, bound)

    def _training_layers(self) -> Layers:
        return (IndependentLatents(self.embedding_, self.embedding_variance_),)

    def _start_at(self, views: list[np.ndarray], in_order: bool = False) -> Layers:
        """The Gaussians of the training rows that match best."""
        nearest = self._nearest(views, in_order)
        return jax.tree.map(lambda rows: rows[nearest], self._training_layers())


class BayesianGPLVM(VariationalEncoder):
    """The Bayesian GP-LVM (Titsias and Lawrence, 2010), which switches off latent axes that it does not need.

    Rows are independent, so it encodes tables as well as the frames of recordings, and is causal.
    """

    def __init__(
        self,
        n_components: int = 7,
        n_inducing: int = 50,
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
