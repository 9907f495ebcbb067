"""A latent variable model of several GP layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from scipy.special import softmax
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.encoder import Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.networks import Dense
from latentmotion.core.padding import pad_rows, split_like
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.training import seed_from
from latentmotion.errors import InputError
from latentmotion.gp.deep.collapsed import (
    CollapsedLayers,
    DeepLatentModel,
    DeepObservations,
    Rows,
    collapsed_stack,
    deep_latent_loss,
)
from latentmotion.gp.deep.encoder import StackedEncoder, column_variances
from latentmotion.gp.deep.inference import Layers, infer_sequence
from latentmotion.gp.deep.labels import UNLABELLED, reordered_readout, start_readout, step_labels
from latentmotion.gp.deep.settings import check_method
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.latent_model import start_mapping, train_latent_model
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.limits import one_blas_thread, padded_rows
from latentmotion.gp.mrd import MRD
from latentmotion.gp.numerics import in_float64, to_numpy
from latentmotion.gp.prediction import predict_rows
from latentmotion.gp.sequences import InferredPath
from latentmotion.gp.starts import start_latents
from latentmotion.gp.statistics import make_targets

_MOST_COLLAPSED_ROWS = 3000
_HIDDEN_VARIANCE = 0.1
_HIDDEN_NOISE = 0.1
_SMALLEST_AXIS = 0.1


class DeepGPLVM(StackedEncoder, MRD):
    """A deep GP with latent inputs (Damianou and Lawrence, 2013). `transform` gives layer 0, the top.

    Args:
        n_components: The width of the top layer.
        n_layers: GP layers; one is a Bayesian GP-LVM. Compare depths by `bound_`, under one `method`.
        n_hidden: The width between layers, or one for each gap. None: a few more than `n_components`.
        views: As in `MRD`. Each view has its own function from the lowest latent layer.
        time_kernel: The kernel of a prior over time on the top layer, as in `DynamicalGPLVM`.
        use_labels: Whether the labels of some rows or recordings shape the top layer, and `predict` names the
            others. None, NaN and -1 mean no label.
        method: "collapsed" maximizes the analytic bound on all rows. "svi" trains on minibatches, like
            `GPAutoencoder`, and takes no `time_kernel`. "auto" takes the first up to 3,000 rows.
        max_iter: Iterations for "collapsed" (None: 600), epochs for "svi" (None: 1,500 to 8,000 steps).

    Attributes:
        hidden_embeddings_: The training rows in each layer below the top.
        shared_axes_, private_axes_: As in `MRD`, for the lowest latent layer.
        bound_: The bound on the log evidence, in scaled features; for "svi", an estimate of it.
    """

    hidden_variances_: Any

    def __init__(
        self,
        n_components: int = 5,
        n_inducing: int = 50,
        *,
        n_layers: int = 2,
        n_hidden: int | Sequence[int] | None = None,
        views: Mapping[Any, Any] | None = None,
        kernel: Kernel | str = "rbf",
        time_kernel: Kernel | str | None = None,
        use_labels: bool = False,
        method: str = "auto",
        batch_size: int = 128,
        max_iter: int | None = None,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_inducing = n_inducing
        self.n_layers = n_layers
        self.n_hidden = n_hidden
        self.views = views
        self.kernel = kernel
        self.time_kernel = time_kernel
        self.use_labels = use_labels
        self.method = method
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.scale = scale
        self.body = body
        self.rate = rate
        self.random_state = random_state
        self.verbose = verbose

    def transform_layers(self, X: Any) -> list[Any]:
        """What `transform` gives, for every latent layer from the top down."""
        clips, prepared = self.prepare(X)
        means = [
            self._with_all_means([layer.mean for layer in layers]) for layers in self._layers_of(prepared)
        ]
        return [clips.mirror(layer) for layer in zip(*means, strict=True)]

    def sample_along(self, axis: int, *, layer: int = 0, row: int = 0, n_points: int = 7) -> Any:
        """Frames (n_points, channels), without noise, as one axis of a layer sweeps the training rows' range.

        The other axes stay where this training `row` has them.
        """
        check_is_fitted(self)
        embeddings = [self.embedding_, *self.hidden_embeddings_]
        embedding = embeddings[_check_index("layer", layer, len(embeddings))]
        points = np.tile(
            embedding[_check_index("row", row, len(embedding))], (check_count("n_points", n_points), 1)
        )
        values = embedding[:, _check_index("axis", axis, embedding.shape[1])]
        points[:, axis] = np.linspace(np.quantile(values, 0.02), np.quantile(values, 0.98), n_points)
        frames = self.preprocessor_.restore(self._moments_from(layer, points, None)[0][:, None])[:, 0]
        return self._by_view(frames) if self.view_layouts_ else frames

    @available_if(lambda self: self.use_labels)
    def predict_proba(self, X: Any) -> Any:
        """For every frame, the probability of each of `classes_`."""
        clips, prepared = self.prepare(X)
        return clips.mirror(self._probabilities(prepared))

    @available_if(lambda self: self.use_labels)
    def predict(self, X: Any) -> Any:
        """The most probable label of every frame."""
        clips, prepared = self.prepare(X)
        return clips.mirror([self.classes_[rows.argmax(axis=1)] for rows in self._probabilities(prepared)])

    def _probabilities(self, clips: list[Prepared]) -> list[np.ndarray]:
        """MacKay's approximation to the read-out's mean over an uncertain point."""
        assert self.readout_ is not None
        weight, tops = self.readout_.weight, [layers[0] for layers in self._layers_of(clips)]
        blurs = [
            np.sqrt(1 + np.pi / 8 * top.variance @ (2 * weight.var(axis=1, keepdims=True))) for top in tops
        ]
        return [
            softmax(self.readout_(top.mean) / blur, axis=1) for top, blur in zip(tops, blurs, strict=True)
        ]

    def _relevances(self) -> np.ndarray:
        """Of the lowest latent layer, by view."""
        return np.atleast_2d(jax.tree.leaves(self.relevance_)[-1])

    @in_float64
    def _fit(self, clips: list[Prepared]) -> None:
        method = check_method(self.method, ("auto", "collapsed", "svi"))
        if method == "svi" and self.time_kernel is not None:
            raise InputError("time_kernel needs whole sequences, so it cannot be used with method='svi'")
        rows, rng = (
            np.concatenate([clip.steps for clip in clips]),
            np.random.default_rng(seed_from(self.random_state)),
        )
        labels, readout = None, None
        if self.use_labels:
            self.classes_, labels = step_labels(clips)
            readout = start_readout(self._widths()[0], len(self.classes_))
        if method == "svi" or (
            method == "auto" and self.time_kernel is None and cluster.total(len(rows)) > _MOST_COLLAPSED_ROWS
        ):
            with one_blas_thread():
                self.readout_ = self._fit_on_batches(rows, labels, readout, rng)
            self.hidden_embeddings_, self.hidden_variances_ = (
                self._with_all_means([self.embedding_])[1:],
                None,
            )
            self.time_kernel_ = None
        else:
            self._fit_collapsed(clips, rows, labels, readout, rng)

    def _fit_collapsed(
        self,
        clips: list[Prepared],
        rows: Features,
        labels: np.ndarray | None,
        readout: Dense | None,
        rng: np.random.Generator,
    ) -> None:
        max_iter = 600 if self.max_iter is None else check_count("max_iter", self.max_iter)
        views, n_rows, seen = (
            self._training_views(rows),
            padded_rows(int(cluster.most(len(rows)))),
            ~np.isnan(rows).all(axis=1),
        )
        widths = self._widths()
        points = start_latents(views, max(widths), rng)
        latents, context = self._start_latents(clips, points[:, : widths[0]], seen, n_rows)
        start = DeepLatentModel(latents, self._start_layers_at(points, views, n_rows, rng), readout)
        given = Rows(
            tuple(make_targets(view, n_rows) for view in views), pad_rows(seen[:, None] * 1.0, n_rows)
        )
        labels = (
            None if labels is None else np.pad(labels, (0, n_rows - len(rows)), constant_values=UNLABELLED)
        )
        data, title = DeepObservations(context, given, labels), type(self).__name__
        trained = train_latent_model(
            start, data, loss=deep_latent_loss, max_iter=max_iter, title=title, verbose=self.verbose
        )
        model, (mean, variance, stack) = (
            trained.params,
            to_numpy(cluster.on_each(_summarize, trained.params, data)),
        )
        order = self._keep_stack(trained, stack, -float(trained.losses[-1]))
        layers = (IndependentLatents(mean[:, order], variance[:, order]), *model.layers.hidden)
        top, *hidden = self._with_lost_rows(jax.tree.map(lambda part: part[: len(rows)], layers), ~seen)
        self.embedding_, self.embedding_variance_ = top.mean, top.variance
        self.hidden_embeddings_ = [layer.mean for layer in hidden]
        self.axis_variances_ = [column_variances(layer.mean) for layer in hidden]
        self.hidden_variances_ = [layer.variance for layer in hidden]
        self.recognition_, self.readout_ = None, reordered_readout(model.readout, order)
        self._keep_prior(clips, model.latents, [])

    def _start_layers_at(
        self, points: np.ndarray, views: list[np.ndarray], n_rows: int, rng: np.random.Generator
    ) -> CollapsedLayers:
        """Every layer starts as the leading columns of `points`.

        Hidden axes get the size that they have in the data. Were they alike, a narrower layer above could
        explain so little of them that it would be switched off.
        """
        kernel, n_inducing = as_kernel(self.kernel), check_count("n_inducing", self.n_inducing)
        loadings = cluster.total([np.nan_to_num(view).T @ points for view in views])
        sizes = np.sqrt(sum(np.mean(part**2, axis=0) for part in loadings))
        sizes = np.maximum(sizes / sizes.max().clip(1e-12), _SMALLEST_AXIS)
        n_axes, *widths = self._widths()
        layers = [
            points[:, :n_axes],
            *((points * sizes)[:, :width] / _rms(sizes[:width]) for width in widths),
        ]
        mappings = (start_mapping(kernel, layer, n_inducing, rng) for layer in layers[:-1])
        hidden = (
            IndependentLatents(pad_rows(layer, n_rows), np.full((n_rows, layer.shape[1]), _HIDDEN_VARIANCE))
            for layer in layers[1:]
        )
        return CollapsedLayers(
            tuple(replace(mapping, noise=np.array(_HIDDEN_NOISE)) for mapping in mappings),
            tuple(hidden),
            tuple(start_mapping(kernel, layers[-1], n_inducing, rng) for _ in views),
        )

    def _training_layers(self) -> Layers:
        hidden = map(IndependentLatents, self.hidden_embeddings_, self.hidden_variances_)
        return IndependentLatents(self.embedding_, self.embedding_variance_), *hidden

    def _mapped_embedding(self) -> tuple[Latents, Latents]:
        lowest = self._training_layers()[-1]
        return lowest.mean, lowest.variance

    def _start_layers(self, rows: Features) -> Layers:
        if self.recognition_ is not None:
            return super()._start_layers(rows)
        nearest = self._nearest(self._views_of(rows))
        return jax.tree.map(lambda part: part[nearest], self._training_layers())

    def _layers_of(self, clips: list[Prepared]) -> list[Layers]:
        """For each clip, its frames' Gaussians in the top layer and in those that are not sampled."""
        if self.time_kernel_ is not None:
            return [self._infer_sequence(clip.frames, self._times_of(clip))[0] for clip in clips]
        frames = [clip.frames for clip in clips]
        rows = np.concatenate(frames)
        layers = self._with_lost_rows(self._infer_layers(rows)[0], np.isnan(rows).all(axis=1))
        each = split_like(np.arange(len(rows)), frames)
        return [
            tuple(IndependentLatents(layer.mean[at], layer.variance[at]) for layer in layers) for at in each
        ]

    def _infer_sequence(self, rows: Features, times: np.ndarray) -> tuple[Layers, Any]:
        found = infer_sequence(
            self.stack_, self.time_kernel_, times, self._views_of(rows), self._start_layers(rows)
        )
        return self._with_lost_rows(found[0], np.isnan(rows).all(axis=1)), found[1]

    def _infer_path(self, rows: Features, times: np.ndarray) -> InferredPath:
        (top, *_), sites = self._infer_sequence(rows, times)
        return InferredPath(top.mean, top.variance, sites, self.posteriors_)

    def _with_lost_rows(self, layers: Layers, lost: np.ndarray) -> Layers:
        """Where nothing was seen, each layer is what the one above predicts."""
        done = [layers[0]]
        for function, layer in zip(self.stack_.hidden, layers[1:], strict=False):
            mean, variance = layer.mean.copy(), layer.variance.copy()
            if lost.any():
                mean[lost], spread = predict_rows(function, done[-1].mean[lost], done[-1].variance[lost])
                variance[lost] = spread + function.noise
            done.append(IndependentLatents(mean, variance))
        return tuple(done)

    def _moments_below(self, layers: Layers) -> tuple[Features, Features]:
        return self._moments_from(len(layers) - 1, layers[-1].mean, layers[-1].variance)

    def _reconstruct(self, clips: list[Prepared]) -> list[tuple[Features, Features]]:
        times = [None if self.time_kernel_ is None else self._times_of(clip) for clip in clips]
        parts = zip(clips, self._layers_of(clips), times, strict=True)
        return [self._refined(clip.frames, *self._moments_below(layers), at) for clip, layers, at in parts]


def _rms(values: np.ndarray) -> float:
    return np.sqrt(np.mean(values**2))


def _check_index(name: str, index: int, count: int) -> int:
    if check_count(name, index, least=0) >= count:
        raise InputError(f"{name} must be below {count}, not {index}")
    return index


def _summarize(model: DeepLatentModel, data: DeepObservations) -> tuple:
    mean, variance, _ = model.latents.marginals(data.context)
    return mean, variance, collapsed_stack(model.layers, mean, variance, data.rows)
