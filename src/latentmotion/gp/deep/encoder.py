"""What the deep encoders share: a stack from latents to features, and its training on minibatches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from latentmotion.core import cluster
from latentmotion.core.adam import run_adam
from latentmotion.core.encoder import Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.networks import Dense
from latentmotion.core.padding import map_rows
from latentmotion.core.training import Trained
from latentmotion.gp.deep.amortized import AmortizedModel, Examples, Projection, Recognition, amortized_loss
from latentmotion.gp.deep.batches import Batches
from latentmotion.gp.deep.inference import infer_layers
from latentmotion.gp.deep.labels import reordered_readout
from latentmotion.gp.deep.stack import Stack, predict_stack
from latentmotion.gp.deep.starts import (
    START_ROWS,
    hidden_widths,
    start_stochastic_hidden,
    start_stochastic_output,
)
from latentmotion.gp.deep.stochastic import StochasticLayers, stochastic_stack
from latentmotion.gp.encoder import Inferred, MappedEncoder
from latentmotion.gp.inference import Layers, in_blocks
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import in_float64, to_numpy
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.prediction import predict_means
from latentmotion.gp.relevance import axis_order
from latentmotion.gp.residuals import ResidualModel
from latentmotion.gp.starts import choose_inducing, some_rows, start_latents

_START_NOISE = 0.1
_CHECKED_ROWS = 4096

_recognize = jax.jit(Recognition.__call__)


def column_variances(rows: np.ndarray) -> np.ndarray:
    """Over the rows of a whole cluster."""
    count, sums, squares = cluster.total((len(rows), rows.sum(axis=0), (rows**2).sum(axis=0)))
    return np.maximum(squares / count - (sums / count) ** 2, 0.0)


class StackedEncoder(MappedEncoder):
    """A subclass writes `_fit`, which calls `_fit_on_batches` or ends with `_keep_stack`."""

    shardable = True
    n_layers: int
    n_hidden: int | Sequence[int] | None
    n_inducing: int
    kernel: Kernel | str
    batch_size: int
    max_iter: Any
    verbose: bool
    stack_: Stack
    recognition_: Recognition | None

    @property
    def posteriors_(self) -> tuple[Posterior, ...]:  # type: ignore[override]
        """The function of each view."""
        return self.stack_.outputs

    @property
    def relevance_(self) -> Any:
        """One weight per axis; with several layers, a list of them from the top down.

        Hidden axes have no set scale, so theirs refer to the training rows' spread. With several views, the
        lowest layer has a row for each.
        """
        pairs = zip(self.stack_.relevances(), [1.0, *self.axis_variances_], strict=True)
        *hidden, lowest = (weights * variances for weights, variances in pairs)
        lowest = lowest[0] if len(lowest) == 1 else lowest
        return [*hidden, lowest] if hidden else lowest

    def _relevances(self) -> np.ndarray:
        return np.atleast_2d(jax.tree.leaves(self.relevance_)[-1])

    def _widths(self) -> list[int]:
        """Of each layer, from the top down."""
        n_axes = check_count("n_components", self.n_components)
        usual = max(min(2 * n_axes, n_axes + 5, self.preprocessor_.n_features), n_axes)
        return [n_axes, *hidden_widths(self.n_layers, self.n_hidden, usual)]

    def _started_kernel(self, width: int) -> Kernel:
        return as_kernel(self.kernel).started(np.ones(width), np.sqrt(width))

    def _fit_on_batches(
        self, rows: Features, labels: np.ndarray | None, readout: Dense | None, rng: np.random.Generator
    ) -> Dense | None:
        """Train a recognition network with the layers. Gives the read-out for the labels, trained."""
        batches, few = Batches.create(len(rows), self.batch_size, rng), some_rows(len(rows), START_ROWS, rng)
        n_steps = batches.n_steps(self.max_iter, int(np.clip(1000 + batches.n_rows // 2, 1500, 8000)))
        views = tuple(batches.padded(view, np.float32) for view in self._training_views(rows))
        self.projection_ = Projection.fit(rows[few], self.columns_, self.feature_scales_)
        coordinates = self.projection_(rows)
        recognition, layers, skips = self._start(coordinates[few], self._views_of(rows[few]), rng)
        indices = None if labels is None else batches.padded(labels)
        trained = run_adam(
            amortized_loss,
            AmortizedModel(recognition, layers, readout).freed(),
            Examples(batches.padded(coordinates, np.float32), views, indices, skips, batches),
            seed=int(rng.integers(2**31)),
            n_steps=n_steps,
            learning_rate=0.005,
            n_rows=len(rows),
            title=type(self).__name__,
            verbose=self.verbose,
        )
        model = trained.params.natural()
        order = self._keep_stack(trained, stochastic_stack(model.layers, skips), batches.final_bound(trained))
        self.recognition_ = model.recognition.reordered(order)
        self.embedding_, self.embedding_variance_ = self._recognize(coordinates)
        self._check_on(rows[some_rows(len(rows), _CHECKED_ROWS, rng)])
        return reordered_readout(model.readout, order)

    def _start(
        self, coordinates: np.ndarray, views: list[np.ndarray], rng: np.random.Generator
    ) -> tuple[Recognition, StochasticLayers, tuple]:
        """Principal components on top, passed down unchanged to a regression of each view on them."""
        (n_axes, *widths), n_inducing = self._widths(), check_count("n_inducing", self.n_inducing)
        points = start_latents(views, n_axes, rng)
        hidden, skips, lowest = start_stochastic_hidden(self._started_kernel, points, widths, n_inducing, rng)
        kernel, inducing = self._started_kernel(lowest.shape[1]), choose_inducing(lowest, n_inducing, rng)
        mapping = SparseMapping(kernel, inducing, np.array(_START_NOISE))
        outputs = tuple(start_stochastic_output(mapping, lowest, view) for view in views)
        return Recognition.create(coordinates, points, rng), StochasticLayers(hidden, outputs), skips

    def _keep_stack(self, trained: Trained, stack: Stack, bound: float) -> np.ndarray:
        """Store the stack with its top axes sorted by relevance, and give that order."""
        stack = to_numpy(stack)
        order = axis_order(stack.relevances()[0])
        self.__dict__.pop("_on_device", None)
        self.stack_, self.n_components_ = stack.reordered(order), len(order)
        self.bound_, self.n_evals_, self.n_iter_ = bound, trained.n_evals, len(trained.losses)
        return order

    def _check_on(self, rows: Features) -> None:
        """A view's features share one noise in training; afterwards each gets the size of its own errors."""
        points, _ = self._recognize(self.projection_(rows))
        self.axis_variances_ = [column_variances(means) for means in self._with_all_means([points])[1:]]
        mean, variance = self._moments_from(0, points, None)
        errors, shared = rows - mean, super()._noise()
        squares, counts = cluster.total((np.nansum(errors**2, axis=0), np.sum(~np.isnan(errors), axis=0)))
        # The shared noise counts as one more row, for features of which little was seen.
        self.noise_ = (squares + shared) / (counts + 1)
        self.residuals_ = ResidualModel.fit(errors, variance)

    def _noise(self) -> np.ndarray:
        return super()._noise() if self.recognition_ is None else self.noise_

    @cached_property
    def _on_device(self) -> Recognition:
        return jax.device_put(self.recognition_)

    def __getstate__(self) -> dict[str, Any]:
        """Outside their scope, the device's arrays would be copied in single precision."""
        return {name: value for name, value in super().__getstate__().items() if name != "_on_device"}

    @in_float64
    def _recognize(self, coordinates: np.ndarray) -> tuple[Latents, Latents]:
        return map_rows(partial(_recognize, self._on_device), coordinates)

    def _start_layers(self, rows: Features) -> Layers:
        """Where inference starts."""
        return (IndependentLatents(*self._recognize(self.projection_(rows))),)

    @in_float64
    def _infer_layers(self, rows: Features) -> tuple[Layers, np.ndarray]:
        """Each row's best Gaussians in the top layer and in those that are not sampled, and its bound."""
        return in_blocks(infer_layers, self.stack_, self._views_of(rows), self._start_layers(rows))

    def _infer_rows(self, rows: Features) -> Inferred:
        (top, *_), bound = self._infer_layers(rows)
        return Inferred(top.mean, top.variance, bound)

    def _with_all_means(self, means: list[Latents]) -> list[Latents]:
        """The means of the upper layers, and below them those that the functions lead to."""
        below = self.stack_.below(len(means) - 1)
        for function, skip in zip(below.hidden, below.skips, strict=True):
            means = [*means, means[-1] @ skip + predict_means(function, means[-1])]
        return means

    def _moments_from(self, layer: int, mean: Latents, variance: Latents | None) -> tuple[Features, Features]:
        """The features' mean and variance without noise, from points in a layer."""
        return self._as_features(*predict_stack(self.stack_.below(layer), mean, variance))

    def _decode(self, latents: Latents) -> tuple[Features, Features]:
        mean, variance = self._moments_from(0, latents, None)
        return mean, np.sqrt(variance + self._noise())

    def _mean_features(self, posteriors: tuple[Posterior, ...], points: np.ndarray) -> np.ndarray:
        return self._decode(points.reshape(-1, points.shape[-1]))[0].reshape(*points.shape[:-1], -1)
