"""What all GP encoders share: functions from a latent space to views of the features."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.encoder import Encoder, Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.padding import split_like
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.training import Trained, seed_from
from latentmotion.gp.anchors import Anchors
from latentmotion.gp.numerics import LEAST_NOISE
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.prediction import predict_means, predict_views
from latentmotion.gp.relevance import active_axes, axis_order
from latentmotion.gp.residuals import ResidualModel

_MOST_ANCHORS = 4096


class Inferred(NamedTuple):
    """Latent rows, their variances (None for points), and a bound on each row's log density."""

    mean: Latents
    variance: Latents | None
    bound: np.ndarray


class MappedEncoder(Encoder):
    """A subclass writes `_infer_rows`, and `_fit`, which ends with `_keep` and `_learn_residuals`.

    Attributes:
        embedding_: The training rows in the latent space, with the most relevant axis first.
        bound_: What training maximized, in scaled features; compare it between models of the same data.
        n_evals_: How often that was evaluated.
    """

    causal = True
    n_components: int
    embedding_variance_: Latents | None

    def _infer_rows(self, rows: Features) -> Inferred:
        raise NotImplementedError

    def _view_features(self) -> list[np.ndarray]:
        """The features of each view."""
        return [np.arange(self.preprocessor_.n_features)]

    @property
    def relevance_(self) -> np.ndarray:
        """One weight per latent axis, the prior variance of the mapping's slope along it."""
        return self._relevances()[0]

    @property
    def active_axes_(self) -> Any:
        """Like `relevance_`: whether the typical slope along each axis is at least 5% of the steepest."""
        return jax.tree.map(active_axes, self.relevance_)

    @property
    def n_active_(self) -> int:
        """How many axes of `embedding_` are active (in any view)."""
        return int(np.atleast_2d(jax.tree.leaves(self.active_axes_)[0]).any(axis=0).sum())

    def novelty(self, X: Any) -> Any:
        """How unlike the training data each frame is: minus its log density per observed feature.

        The density is a lower bound, in scaled features. Frames are judged one by one; empty ones get NaN.
        """
        clips, prepared = self.prepare(X)
        frames = [clip.frames for clip in prepared]
        rows = np.concatenate(frames)
        still = np.delete(rows, np.concatenate(self.columns_), axis=1)
        surprise = np.nansum(still**2, axis=1) / (2 * LEAST_NOISE) - self._infer_rows(rows).bound
        counts = np.sum(~np.isnan(rows), axis=1)
        return clips.mirror(split_like(surprise / np.where(counts, counts, np.nan), frames))

    def sample(self, n_samples: int = 1, *, random_state: Any = None) -> Any:
        """New rows (n_samples, channels), noise included, from latent points drawn under the prior."""
        check_is_fitted(self)
        rng = np.random.default_rng(seed_from(random_state))
        points = rng.standard_normal((check_count("n_samples", n_samples), self.n_components_))
        rows = self._decode(points)[0] + self.residuals_.draw(n_samples, rng)
        return self.preprocessor_.restore(rows[:, None])[:, 0]

    def encode_next(self, rows: Features, state: Any = None) -> tuple[Latents, Any]:
        return self._infer_rows(rows).mean, None

    def _encode(self, clips: list[Prepared]) -> list[Latents]:
        frames = [clip.frames for clip in clips]
        return split_like(self._infer_rows(np.concatenate(frames)).mean, frames)

    def _decode(self, latents: Latents) -> tuple[Features, Features]:
        mean, variance = self._function_moments(self.posteriors_, latents, None)
        return mean, np.sqrt(variance + self._noise())

    def _reconstruct(self, clips: list[Prepared]) -> list[tuple[Features, Features]]:
        frames = [clip.frames for clip in clips]
        rows = np.concatenate(frames)
        mean, variance = self._corrected(rows, *self._moments_given(rows))
        return list(zip(split_like(mean, frames), split_like(np.sqrt(variance), frames), strict=True))

    def _moments_given(self, rows: Features) -> tuple[Features, Features]:
        """The features' mean and variance without noise, under each row's inferred latent point."""
        return self._function_moments(self.posteriors_, *self._infer_rows(rows)[:2])

    def _corrected(self, rows: Features, mean: Features, variance: Features) -> tuple[Features, Features]:
        """The mean and variance with noise, and with what each row's seen residuals say about its gaps."""
        gaps, (shift, doubt) = np.isnan(rows), self.residuals_.given(rows - mean)
        return mean + gaps * shift, variance + np.where(gaps, doubt, self._noise())

    def _training_views(self, rows: Features) -> list[np.ndarray]:
        """Settle which features each mapping models, and their scales. Constant ones need no model."""
        self.__dict__.pop("_anchors", None)
        squares, counts = cluster.total((np.nansum(rows**2, axis=0), np.sum(~np.isnan(rows), axis=0)))
        spread = np.sqrt(squares / np.maximum(counts, 1))
        self.columns_, self.feature_scales_ = [], np.ones(len(spread))
        for features in self._view_features():
            varying = features[spread[features] > 1e-9 * spread[features].max()]
            self.columns_.append(varying if len(varying) else features)
            if len(varying):
                self.feature_scales_[varying] = np.sqrt(np.mean(spread[varying] ** 2))
        return self._views_of(rows)

    def _views_of(self, rows: Features) -> list[np.ndarray]:
        return [rows[:, columns] / self.feature_scales_[columns] for columns in self.columns_]

    def _keep(
        self, trained: Trained, posteriors: tuple[Posterior, ...], mean: Latents, variance: Latents | None
    ) -> None:
        order = axis_order(np.array([posterior.relevance() for posterior in posteriors]))
        self.posteriors_ = tuple(posterior.reordered(order) for posterior in posteriors)
        self.embedding_ = mean[:, order]
        self.embedding_variance_ = None if variance is None else variance[:, order]
        self.bound_, self.n_evals_ = -float(trained.losses[-1]), trained.n_evals
        self.n_iter_, self.n_components_ = max(len(trained.losses) - 1, 1), len(order)

    def _learn_residuals(self, rows: Features) -> Features:
        """From the training rows. Gives their reconstructions."""
        mean, variance = self._function_moments(self.posteriors_, *self._mapped_embedding())
        self.residuals_ = ResidualModel.fit(rows - mean, variance)
        _ = self._anchors  # Cached now, so that `transform` leaves the estimator as it was.
        return mean

    def _mapped_embedding(self) -> tuple[Latents, Latents | None]:
        """The mean and variance of the training points that `posteriors_` take."""
        return self.embedding_, self.embedding_variance_

    def _relevances(self) -> np.ndarray:
        """Of the layer that the views see, with a row for each."""
        return np.array([posterior.relevance() for posterior in self.posteriors_])

    def _noise(self) -> np.ndarray:
        noise = np.full(len(self.feature_scales_), LEAST_NOISE)
        for posterior, columns in zip(self.posteriors_, self.columns_, strict=True):
            noise[columns] = posterior.noise
        return noise * self.feature_scales_**2

    def _function_moments(
        self, posteriors: tuple[Posterior, ...], mean: Latents, variance: Latents | None
    ) -> tuple[Features, Features]:
        """The features' mean and variance without noise."""
        return self._as_features(*predict_views(posteriors, mean, variance))

    def _as_features(self, mean: np.ndarray, variance: np.ndarray) -> tuple[Features, Features]:
        """From the views' columns, side by side."""
        columns = np.concatenate(self.columns_)
        means, variances = np.zeros((2, len(mean), len(self.feature_scales_)))
        means[:, columns], variances[:, columns] = mean, variance
        return means * self.feature_scales_, variances * self.feature_scales_**2

    def _mean_features(self, posteriors: tuple[Posterior, ...], points: np.ndarray) -> np.ndarray:
        """At exact latent points with any leading axes."""
        mean, _ = self._function_moments(posteriors, points.reshape(-1, points.shape[-1]), None)
        return mean.reshape(*points.shape[:-1], -1)

    @cached_property
    def _anchors(self) -> tuple[np.ndarray, Anchors]:
        """Some training rows' indices, and their reconstructions."""
        points, _ = self._mapped_embedding()
        picked = np.arange(0, len(points), len(points) // _MOST_ANCHORS + 1)
        parts = [predict_means(part, points[picked]) / np.sqrt(part.noise) for part in self.posteriors_]
        return picked, Anchors(np.hstack(parts))

    def _nearest(self, views: list[np.ndarray], in_order: bool = False) -> np.ndarray:
        """For each row, the training row that best matches what was seen: where inference starts."""
        picked, anchors = self._anchors
        rows = np.hstack(
            [view / np.sqrt(part.noise) for view, part in zip(views, self.posteriors_, strict=True)]
        )
        return picked[anchors.in_order(rows) if in_order else anchors.nearest(rows)]
