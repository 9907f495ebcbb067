"""What all encoders share: users' channels outside, scaled features inside."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.estimator import Estimator
from latentmotion.core.inputs import Clips, as_clips
from latentmotion.core.padding import split_like
from latentmotion.core.preprocessor import Prepared, Preprocessor
from latentmotion.errors import InputError

Features = Float[np.ndarray, "rows features"]
Latents = Float[np.ndarray, "rows latent"]


class Encoded(NamedTuple):
    """A stretch of a recording with its latent path, and the encoder's state after it."""

    prepared: Prepared
    frame_latents: Latents  # A row for each of `prepared.frames`.
    step_latents: Latents  # A row for each of `prepared.steps`.
    state: Any


class Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A model with a latent row for every frame.

    A subclass writes `_fit` and `_decode`, and either `encode_next` if it is causal or `_encode` if not. Its
    constructor's `scale`, `body` and `rate`, where it has them, go to the preprocessor.
    """

    causal: ClassVar[bool] = False
    """Whether a frame's latent row depends on no later frame."""
    needs_model_rate: ClassVar[bool] = False
    """Whether `encode_next` has a memory that counts on the model's rate."""

    preprocessor_: Preprocessor
    n_components_: int
    """Set by `_fit`."""

    def _fit(self, clips: list[Prepared]) -> None:
        raise NotImplementedError

    def encode_next(self, rows: Features, state: Any = None) -> tuple[Latents, Any]:
        """Encode one or more rows (NaN is missing) that follow `state`, which is None at the start."""
        raise NotImplementedError

    def _encode(self, clips: list[Prepared]) -> list[Latents]:
        """A latent row for each of every clip's `frames`."""
        return [self.follow(clip).frame_latents for clip in clips]

    def _decode(self, latents: Latents) -> tuple[Features, Features]:
        """Mean and standard deviation of the features, noise included."""
        raise NotImplementedError

    def _reconstruct(self, clips: list[Prepared]) -> list[tuple[Features, Features]]:
        """Mean and standard deviation for each of every clip's `frames`."""
        return self._decode_each(self._encode(clips))

    def _decode_each(self, paths: list[Latents]) -> list[tuple[Features, Features]]:
        mean, std = self._decode(np.concatenate(paths))
        return list(zip(split_like(mean, paths), split_like(std, paths), strict=True))

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Learn the latent space of a list of recordings or arrays, a 3-D array, or one table."""
        self.check_cluster()
        clips = as_clips(X, y, groups)
        settings = {name: getattr(self, name) for name in ("scale", "body", "rate") if hasattr(self, name)}
        self.preprocessor_ = Preprocessor.fit(clips.recordings, **settings)
        self._fit([self.preprocessor_.prepare(clip) for clip in clips])
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_components_")

    @property
    def n_features_in_(self) -> int:
        return self.preprocessor_.n_channels

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def prepare(self, X: Any) -> tuple[Clips, list[Prepared]]:
        """New input as recordings and as this model's features."""
        check_is_fitted(self)
        clips = as_clips(X)
        first = clips.recordings[0]
        if first.source == "X" and not first.channels and first.values.shape[1] != self.n_features_in_:
            raise InputError(  # In scikit-learn's words, which its checks look for.
                f"X has {first.values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return clips, [self.preprocessor_.prepare(clip) for clip in clips]

    def follow(self, prepared: Prepared, state: Any = None) -> Encoded:
        """Causally encode a clip, or the next frames of a stream, from the last call's `state`."""
        origin = np.zeros((1, self.n_components_))
        frame_state, step_state, newest = state or (None, None, origin)
        steps = origin[:0]
        if len(prepared.steps):
            steps, step_state = self.encode_next(prepared.steps, step_state)
        if prepared.frames is prepared.steps:
            frames = steps
        elif self.needs_model_rate:
            frames = np.concatenate([newest, steps])[prepared.step_of_frame + 1]
        else:
            frames, frame_state = self.encode_next(prepared.frames, frame_state)
        return Encoded(
            prepared, frames, steps, (frame_state, step_state, steps[-1:] if len(steps) else newest)
        )

    @cluster.alone()
    def transform(self, X: Any) -> Any:
        """One latent row for every input frame, in the input's form."""
        clips, prepared = self.prepare(X)
        return clips.mirror([np.asarray(path, dtype=float) for path in self._encode(prepared)])

    def inverse_transform(self, Z: Any, *, start: Any = None, return_std: bool = False) -> Any:
        """Frames for latent rows, in the training channels and units.

        `start` is a recording, or one for each path: the body begins where it began, and the result is in its
        channels and at its rate.
        """
        check_is_fitted(self)
        paths = as_clips(Z, name="Z")
        for path in paths:
            if path.values.shape[1] != self.n_components_ or not np.isfinite(path.values).all():
                raise InputError(f"{path.name}: latent rows must be {self.n_components_} finite numbers each")
        starts: list[Any] = [None] if start is None else as_clips(start, name="start").recordings
        if len(starts) not in (1, len(paths)):
            raise InputError(f"start has {len(starts)} recordings, but Z has {len(paths)} paths")
        parts = list(
            zip(self._decode_each([path.values for path in paths]), starts * len(paths), strict=False)
        )
        means = paths.mirror([self.preprocessor_.restore(mean, like) for (mean, _), like in parts])
        if not return_std:
            return means
        return means, paths.mirror(
            [self.preprocessor_.restore_spread(*moments, like) for moments, like in parts]
        )

    @cluster.alone()
    def impute(self, X: Any, *, return_std: bool = False) -> Any:
        """The input's values with every NaN filled in. Observed values stay, with a spread of 0."""
        clips, prepared = self.prepare(X)
        pairs = list(zip(self._reconstruct(prepared), clips, strict=True))
        means = clips.mirror([self.preprocessor_.fill(mean, clip) for (mean, _), clip in pairs])
        if not return_std:
            return means
        return means, clips.mirror([self.preprocessor_.fill_spread(std, clip) for (_, std), clip in pairs])

    @cluster.alone()
    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared error of reconstruction, in scaled features: higher is better."""
        _, prepared = self.prepare(X)
        pairs = zip(prepared, self._reconstruct(prepared), strict=True)
        return -float(np.nanmean(np.concatenate([clip.frames - mean for clip, (mean, _) in pairs]) ** 2))
