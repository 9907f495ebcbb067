"""What the tasks share: a causal encoder under a read-out."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn import decomposition
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from latentmotion.classes import find_class
from latentmotion.core.encoder import Encoded, Encoder
from latentmotion.core.estimator import Estimator
from latentmotion.core.inputs import Clips, as_clips
from latentmotion.core.pca import PCA
from latentmotion.core.threads import one_blas_thread
from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording

ENCODERS = (
    "VTSFE",
    "VAE",
    "VAEDMP",
    "DVBF",
    "GPLVM",
    "BayesianGPLVM",
    "DynamicalGPLVM",
    "DeepGPLVM",
    "GPAutoencoder",
    "PCA",
)


def make_encoder(choice: Any) -> Encoder:
    """A new encoder from an instance, a class name in any letter case, "none", or None for the default."""
    if isinstance(choice, Encoder):
        return clone(choice)
    if isinstance(choice, decomposition.PCA):
        return PCA(choice.n_components)
    names = {name.casefold(): name for name in ENCODERS}
    spelling = str("VTSFE" if choice is None else choice).casefold().replace("-", "").replace("_", "")
    if spelling == "none":
        return PCA(n_components=0)
    if spelling not in names:
        raise InputError(f"the encoder must be 'none' or one of {', '.join(ENCODERS)}, not {choice!r}")
    return find_class(names[spelling])()


class Task(Estimator):
    """A model that reads a causal encoder's latent path, and the features beside it.

    A subclass has the parameters `encoder`, `random_state` and `verbose`, and writes `check` and `_fit`.
    """

    encoder: Any
    random_state: Any
    verbose: bool | int
    encoder_: Encoder

    def check(self, clips: Clips) -> None:
        """Refuse training data or settings that cannot work, before time goes into the encoder."""
        raise NotImplementedError

    def _fit(self, clips: list[Encoded]) -> None:
        """Labels and groups are on each clip's `prepared.recording`."""
        raise NotImplementedError

    def _new_encoder(self) -> Encoder:
        encoder = make_encoder(self.encoder)
        own = encoder.get_params(deep=False)
        shared = {"random_state": self.random_state, "verbose": self.verbose}
        return encoder.set_params(**{name: value for name, value in shared.items() if _is_unset(own, name)})

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Train the encoder and then the task. Labels and groups default to the recordings' own."""
        self.check_cluster()
        clips = as_clips(X, y, groups)
        encoder = self._new_encoder()
        if not encoder.causal:
            raise InputError(
                f"{type(encoder).__name__} is not causal, so it cannot serve a {type(self).__name__}; "
                "use it alone, or pick a causal encoder such as VTSFE or GPAutoencoder"
            )
        self.check(clips)
        encoder.fit(clips.recordings)
        return self.fit_with(encoder, encode_all(encoder, clips.recordings))

    def fit_with(self, encoder: Encoder, clips: list[Encoded]) -> Self:
        """Train on clips that a fitted encoder has encoded, and keep that encoder."""
        self.encoder_ = encoder
        self.training_digests_ = _digests([clip.prepared.recording for clip in clips])
        self._fit(clips)
        return self

    def was_trained_on(self, X: Any) -> np.ndarray:
        """For each recording, whether training had one with the same values."""
        check_is_fitted(self)
        return np.isin(_digests(as_clips(X).recordings), self.training_digests_)

    def encode(self, X: Any) -> list[Encoded]:
        """New clips or prefixes, with their features and latent paths."""
        check_is_fitted(self)
        return encode_all(self.encoder_, X)


def _digests(clips: list[Recording]) -> np.ndarray:
    """Eight bytes for each clip, whatever the order of its channels."""
    rows = (np.sort(np.nan_to_num(clip.values).astype("<f4", order="C"), axis=1) for clip in clips)
    return np.frombuffer(b"".join(hashlib.sha256(part.data).digest()[:8] for part in rows), "<i8")


def _is_unset(params: dict[str, Any], name: str) -> bool:
    return name in params and (params[name] is None or params[name] is False)


def encode_up_to(encoder: Encoder, clip: Recording, stops: Iterable[int]) -> Iterator[Encoded]:
    """The frames up to each of the rising `stops`, as a stream would bring them."""
    cursor, state = encoder.preprocessor_.start(clip), None
    for start, stop in pairwise([0, *stops]):
        times = None if clip.times is None else clip.times[start:stop]
        encoded = encoder.follow(cursor.push(clip.values[start:stop], times), state)
        state = encoded.state
        yield encoded


@one_blas_thread()
def encode_all(encoder: Encoder, X: Any) -> list[Encoded]:
    return [encoder.follow(clip) for clip in encoder.prepare(X)[1]]
