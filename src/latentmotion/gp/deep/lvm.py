"""A latent variable model of several GP layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.encoder import Features, Latents
from latentmotion.core.estimator import check_choice, check_count
from latentmotion.core.networks import Dense
from latentmotion.core.padding import split_like
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.threads import one_blas_thread
from latentmotion.core.training import Trained, seed_from
from latentmotion.errors import InputError
from latentmotion.gp.deep.collapsed import (
    DeepLatentModel,
    DeepObservations,
    Rows,
    collapsed_stack,
    deep_latent_loss,
)
from latentmotion.gp.deep.encoder import StackedEncoder, column_variances
from latentmotion.gp.deep.inference import infer_sequence
from latentmotion.gp.deep.labels import (
    UNLABELLED,
    label_probabilities,
    reordered_readout,
    start_readout,
    step_labels,
)
from latentmotion.gp.deep.starts import start_below_latents
from latentmotion.gp.inference import Layers
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.latent_training import train_latent_model
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.mrd import MRD
from latentmotion.gp.numerics import in_float64, to_numpy
from latentmotion.gp.prediction import predict_rows
from latentmotion.gp.sequences import InferredPath
from latentmotion.gp.starts import start_latents
from latentmotion.gp.temporal import TemporalLatents

_MOST_COLLAPSED_ROWS = 3000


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
    readout_: Dense | None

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
        upper = ([layer.mean for layer in layers] for layers in self._layers_of(prepared))
        means = [self._with_all_means(known) for known in upper]
        return [clips.mirror(layer) for layer in zip(*means, strict=True)]

    def sample_along(self, axis: int, *, layer: int = 0, row: int = 0, n_points: int = 7) -> Any:
        """Frames (n_points, channels), without noise, as one axis of a layer sweeps the training rows' range.

        The other axes stay where this training `row` has them.
        """
        check_is_fitted(self)
        embeddings = [self.embedding_, *self.hidden_embeddings_]
        embedding = embeddings[_check_index("layer", layer, len(embeddings))]
        start = embedding[_check_index("row", row, len(embedding))]
        points = np.tile(start, (check_count("n_points", n_points), 1))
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
        assert self.readout_ is not None
        return [
            label_probabilities(self.readout_, top.mean, top.variance) for top, *_ in self._layers_of(clips)
        ]

    @in_float64
    def _fit(self, clips: list[Prepared]) -> None:
        rows = np.concatenate([clip.steps for clip in clips])
        takes_batches = self._takes_batches(len(rows))
        rng = np.random.default_rng(seed_from(self.random_state))
        labels, readout = None, None
        if self.use_labels:
            self.classes_, labels = step_labels(clips)
            readout = start_readout(self._widths()[0], len(self.classes_))
        if not takes_batches:
            self._fit_collapsed(clips, rows, labels, readout, rng)
            return
        with one_blas_thread():
            self.readout_ = self._fit_on_batches(rows, labels, readout, rng)
        self.hidden_embeddings_ = self._with_all_means([self.embedding_])[1:]
        self.hidden_variances_ = self.time_kernel_ = None

    def _takes_batches(self, n_rows: int) -> bool:
        method = check_choice("method", self.method, "auto", "collapsed", "svi")
        if method == "auto":
            return self.time_kernel is None and cluster.total(n_rows) > _MOST_COLLAPSED_ROWS
        if method == "svi" and self.time_kernel is not None:
            raise InputError("time_kernel needs whole sequences, so it cannot be used with method='svi'")
        return method == "svi"

    def _fit_collapsed(
        self,
        clips: list[Prepared],
        rows: Features,
        labels: np.ndarray | None,
        readout: Dense | None,
        rng: np.random.Generator,
    ) -> None:
        max_iter = 600 if self.max_iter is None else check_count("max_iter", self.max_iter)
        kernel, n_inducing = as_kernel(self.kernel), check_count("n_inducing", self.n_inducing)
        views, n_rows = self._training_views(rows), padded_rows(int(cluster.most(len(rows))))
        widths, lost = self._widths(), np.isnan(rows).all(axis=1)
        points = start_latents(views, max(widths), rng)
        latents, context = self._start_latents(clips, points[:, : widths[0]], ~lost, n_rows)
        layers = start_below_latents(kernel, points, views, widths, n_inducing, n_rows, rng)
        if labels is not None:
            labels = np.pad(labels, (0, n_rows - len(rows)), constant_values=UNLABELLED)
        start = DeepLatentModel(latents, layers, readout)
        data = DeepObservations(context, Rows.of(views, n_rows), labels)
        trained = train_latent_model(
            deep_latent_loss, start, data, max_iter=max_iter, title=type(self).__name__, verbose=self.verbose
        )
        self._keep_layers(trained, data, lost)
        self._keep_prior(clips, trained.params.latents, [])

    def _keep_layers(self, trained: Trained, data: DeepObservations, lost: np.ndarray) -> None:
        model = trained.params
        mean, variance, stack = to_numpy(cluster.on_each(_summarize, model, data))
        order = self._keep_stack(trained, stack, -float(trained.losses[-1]))
        layers = (IndependentLatents(mean[:, order], variance[:, order]), *model.layers.hidden)
        top, *hidden = self._with_lost_rows(jax.tree.map(lambda part: part[: len(lost)], layers), lost)
        self.embedding_, self.embedding_variance_ = top.mean, top.variance
        self.hidden_embeddings_ = [layer.mean for layer in hidden]
        self.hidden_variances_ = [layer.variance for layer in hidden]
        self.axis_variances_ = [column_variances(layer.mean) for layer in hidden]
        self.recognition_, self.readout_ = None, reordered_readout(model.readout, order)

    def _training_layers(self) -> Layers:
        hidden = map(IndependentLatents, self.hidden_embeddings_, self.hidden_variances_)
        return *super()._training_layers(), *hidden

    def _mapped_embedding(self) -> tuple[Latents, Latents]:
        lowest = self._training_layers()[-1]
        return lowest.mean, lowest.variance

    def _start_layers(self, rows: Features) -> Layers:
        if self.recognition_ is not None:
            return super()._start_layers(rows)
        return self._start_at(self._views_of(rows))

    def _layers_of(self, clips: list[Prepared]) -> list[Layers]:
        """For each clip, its frames' Gaussians in the top layer and in those that are not sampled."""
        if self.time_kernel_ is not None:
            return [self._infer_sequence(clip.frames, self._times_of(clip))[0] for clip in clips]
        frames = [clip.frames for clip in clips]
        leaves, structure = jax.tree.flatten(self._layers_given(np.concatenate(frames)))
        by_clip = zip(*(split_like(leaf, frames) for leaf in leaves), strict=True)
        return [jax.tree.unflatten(structure, parts) for parts in by_clip]

    def _layers_given(self, rows: Features) -> Layers:
        return self._with_lost_rows(self._infer_layers(rows)[0], np.isnan(rows).all(axis=1))

    def _infer_sequence(self, rows: Features, times: np.ndarray) -> tuple[Layers, TemporalLatents]:
        views = self._views_of(rows)
        layers, sites = infer_sequence(self.stack_, self.time_kernel_, times, views, self._start_at(views))
        return self._with_lost_rows(layers, np.isnan(rows).all(axis=1)), sites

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

    def _moments_given(self, rows: Features) -> tuple[Features, Features]:
        return self._moments_below(self._layers_given(rows))

    def _moments_along(self, rows: Features, times: np.ndarray) -> tuple[Features, Features]:
        return self._moments_below(self._infer_sequence(rows, times)[0])


def _check_index(name: str, index: int, count: int) -> int:
    if check_count(name, index, least=0) >= count:
        raise InputError(f"{name} must be below {count}, not {index}")
    return index


def _summarize(model: DeepLatentModel, data: DeepObservations) -> tuple:
    mean, variance, _ = model.latents.marginals(data.context)
    return mean, variance, collapsed_stack(model.layers, mean, variance, data.rows)
