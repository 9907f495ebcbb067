"""The whole job in one estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.encoder import Encoded
from latentmotion.core.inputs import Clips, as_clips
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording
from latentmotion.tasks.forecasting.forecaster import Forecaster
from latentmotion.tasks.labels import has_label
from latentmotion.tasks.recognition.recognizer import Recognizer
from latentmotion.tasks.recognition.timeline import Segment
from latentmotion.tasks.recognition.tracker import Decision
from latentmotion.tasks.stream import Stream
from latentmotion.tasks.task import Task


class MotionModel(Task):
    """One encoder, shared by a `Recognizer` and a `Forecaster`. Without labels it encodes and forecasts.

    Args:
        encoder: A causal encoder, its class name, "none", or None for a default `VTSFE`.
        horizon: Frames to forecast.
        horizon_seconds: The same as a duration. With neither, half a second, or 15 frames without a rate.
        error_rate: The share of committed labels that may be wrong.
        max_iter: The forecaster's epochs. The encoder has its own.
        random_state: Seeds the fit and the samples.
        verbose: Show progress on standard error.

    Attributes:
        encoder_, recognizer_, forecaster_: The fitted parts; `recognizer_` is None without labels.
    """

    def __init__(
        self,
        encoder: Any = None,
        horizon: int | None = None,
        *,
        horizon_seconds: float | None = None,
        error_rate: float = 0.05,
        max_iter: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.encoder = encoder
        self.horizon = horizon
        self.horizon_seconds = horizon_seconds
        self.error_rate = error_rate
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def _parts(self, clips: list[Recording]) -> tuple[Recognizer | None, Forecaster]:
        settings = self.get_params(deep=False)
        recognizer, forecaster = (
            part.set_params(
                **{name: settings[name] for name in part.get_params(deep=False) if name in settings}
            )
            for part in (Recognizer(), Forecaster())
        )
        return recognizer if any(map(has_label, clips)) else None, forecaster

    def check(self, clips: Clips) -> None:
        for part in filter(None, self._parts(clips.recordings)):
            part.check(clips)

    def _fit(self, clips: list[Encoded]) -> None:
        recognizer, forecaster = self._parts([clip.prepared.recording for clip in clips])
        self.recognizer_ = recognizer and recognizer.fit_with(self.encoder_, clips)
        self.forecaster_ = forecaster.fit_with(self.encoder_, clips)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "forecaster_")

    @property
    def preprocessor_(self) -> Preprocessor:
        """Knows the training channels, units, rate and skeleton."""
        return self.encoder_.preprocessor_

    @property
    def classes_(self) -> np.ndarray:
        """The actions, in the order of `predict_proba`. A model without labels lacks this attribute."""
        if self.recognizer_ is None:
            raise AttributeError("a MotionModel that was fitted without labels has no classes_")
        return self.recognizer_.classes_

    def _labelled_part(self) -> Recognizer:
        check_is_fitted(self)
        if self.recognizer_ is None:
            raise InputError("this model was fitted without labels, so it cannot name actions")
        return self.recognizer_

    def transform(self, X: Any) -> Any:
        """One latent row for every input frame."""
        check_is_fitted(self)
        return self.encoder_.transform(X)

    def inverse_transform(self, Z: Any, *, start: Any = None, return_std: bool = False) -> Any:
        """Frames for latent rows; the body begins where `start` began."""
        check_is_fitted(self)
        return self.encoder_.inverse_transform(Z, start=start, return_std=return_std)

    def impute(self, X: Any, *, return_std: bool = False) -> Any:
        """The input's values with every NaN filled in."""
        check_is_fitted(self)
        return self.encoder_.impute(X, return_std=return_std)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest action of each clip or prefix."""
        return self._labelled_part().predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (prefixes, classes)."""
        return self._labelled_part().predict_proba(X)

    def decide(self, X: Any) -> list[Decision]:
        """For each prefix, the label that is safe to commit to, if any; see `Recognizer.decide`."""
        return self._labelled_part().decide(X)

    def timeline(self, X: Any) -> list[list[Segment]]:
        """For each uncut recording, the actions in it, one after another."""
        return self._labelled_part().timeline(X)

    def forecast(self, X: Any, return_std: bool = False, *, action: Any = None, goal: Any = None) -> Any:
        """The frames that follow each prefix, as (prefixes, horizon, channels); see `Forecaster.predict`."""
        check_is_fitted(self)
        return self.forecaster_.predict(X, return_std, action=action, goal=goal)

    def sample(self, X: Any, n_samples: int = 10, **conditions: Any) -> Any:
        """Ways to go on, as (prefixes, n_samples, horizon, channels); see `Forecaster.sample`."""
        check_is_fitted(self)
        return self.forecaster_.sample(X, n_samples, **conditions)

    def score(self, X: Any, y: Any = None) -> float:
        """The recognizer's score or, for a model without labels, the forecaster's. Higher is better."""
        check_is_fitted(self)
        return (self.recognizer_ or self.forecaster_).score(X, y)

    def stream(self, like: Any = None) -> Stream:
        """Follow live frames in the training layout, or in the channels, units and rate of `like`."""
        check_is_fitted(self)
        return Stream(
            self, like if like is None or isinstance(like, Recording) else as_clips(like).recordings[0]
        )
