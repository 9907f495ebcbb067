"""The estimator that names actions."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.encoder import Encoded, Encoder
from latentmotion.core.inputs import Clips, as_clips
from latentmotion.core.progress import progress
from latentmotion.core.training import seed_from
from latentmotion.errors import InputError
from latentmotion.tasks.labels import check_labelled, find_classes, frame_labels_of
from latentmotion.tasks.recognition.calibration import Calibration
from latentmotion.tasks.recognition.examples import assign_folds, cut_examples
from latentmotion.tasks.recognition.pose_range import PoseRange
from latentmotion.tasks.recognition.signals import SignalScaler
from latentmotion.tasks.recognition.timeline import Segment, segments_of
from latentmotion.tasks.recognition.tracker import Decision, FrameAnswers, Tracker
from latentmotion.tasks.recognition.training import fit_readers
from latentmotion.tasks.recognition.trials import hold_trials
from latentmotion.tasks.task import Task


class Description(NamedTuple):
    probabilities: np.ndarray
    decision: Decision
    timeline: list[Segment]


class Recognizer(ClassifierMixin, Task):
    """Names the action under way at the last frame of a prefix, a whole clip or an uncut recording.

    Random causal filters read the encoder's latent path and, beside it, every feature, since a narrow code
    drops small cues. Linear read-outs say which responses have occurred and which phase of which action a
    step looks like; hidden Markov models follow the phases. Cross-validation over the training groups sets
    how much each counts, so that probabilities hold for people who were not in training.

    Args:
        encoder: A causal encoder or its name, "none", or None for `VTSFE`. A named one scales by channel.
        error_rate: The share of committed labels that may be wrong (see `decide`). A change needs no new fit.
        random_state: Seeds the encoder, the filters and the varied copies that the read-outs are trained on.
        verbose: Show progress on standard error.

    Attributes:
        classes_: The actions, sorted.
        encoder_: The fitted encoder.
    """

    def __init__(
        self,
        encoder: Any = None,
        *,
        error_rate: float = 0.05,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.encoder = encoder
        self.error_rate = error_rate
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "calibration_")

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    def _new_encoder(self) -> Encoder:
        encoder = super()._new_encoder()
        if not isinstance(self.encoder, Encoder) and "scale" in encoder.get_params():
            encoder.set_params(scale="channel")
        return encoder

    def check(self, clips: Clips) -> None:
        self._checked_error_rate()
        find_classes(clips.recordings)

    def _checked_error_rate(self) -> float:
        if not isinstance(self.error_rate, Real) or not 0 < float(self.error_rate) < 1:
            raise InputError(
                f"error_rate must be a share between 0 and 1, such as 0.05, not {self.error_rate!r}"
            )
        return float(self.error_rate)

    def _fit(self, clips: list[Encoded]) -> None:
        rng = np.random.default_rng(seed_from(self.random_state))
        recordings = [clip.prepared.recording for clip in clips]
        classes, scaler = find_classes(recordings), SignalScaler.fit(clips)
        with progress("Recognizer", 3, self.verbose) as show:
            examples = cut_examples(
                clips, [scaler.apply(clip)[0].astype(np.float32) for clip in clips], classes
            )
            folds = assign_folds(examples, [recording.group for recording in recordings])
            importance = scaler.importance(self.encoder_.preprocessor_.feature_units)
            *fold_readers, reader = fit_readers(examples, folds, importance, rng)
            show(2)
            calibration = Calibration.fit(*hold_trials(examples, folds, fold_readers, rng), examples)
            show(3)
        self.pose_range_ = PoseRange.fit(examples, folds)
        self.classes_, self.scaler_, self.reader_, self.calibration_ = classes, scaler, reader, calibration

    def tracker(self) -> Tracker:
        """Follows one stream. The batch methods run on it too, so their answers are the same."""
        check_is_fitted(self)
        return Tracker(
            self.scaler_,
            self.reader_,
            self.calibration_,
            self.pose_range_,
            self.classes_,
            self._checked_error_rate(),
        )

    def _follow(self, X: Any) -> Iterator[tuple[Tracker, FrameAnswers, Encoded]]:
        for clip in self.encode(X):
            tracker = self.tracker()
            yield tracker, tracker.push(clip), clip

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shape (recordings, classes): the probability of each action at each recording's last frame."""
        return np.array([tracker.probabilities for tracker, _, _ in self._follow(X)])

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest of `classes_` for each recording."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba_frames(self, X: Any) -> Any:
        """Shape (frames, classes) for each recording: what `predict_proba` gives for each of its prefixes."""
        clips = as_clips(X)
        return clips.mirror([answers.probabilities for _, answers, _ in self._follow(clips.recordings)])

    def decide(self, X: Any) -> list[Decision]:
        """For each recording, the label committed to and after how many frames; or "unknown"; or None as yet.

        A label is committed at the first frame where its probability reaches the threshold that kept wrong
        commitments to `error_rate` on groups held out in training.
        """
        return [tracker.verdict for tracker, _, _ in self._follow(X)]

    def timeline(self, X: Any) -> list[list[Segment]]:
        """For each recording, the actions in it, one after another."""
        return [description.timeline for description in self.describe(X)]

    def describe(self, X: Any) -> list[Description]:
        """For each recording, what `predict_proba`, `decide` and `timeline` give, from one pass."""
        return [
            Description(
                tracker.probabilities,
                tracker.verdict,
                segments_of(answers, self.classes_, clip.prepared.recording),
            )
            for tracker, answers, clip in self._follow(X)
        ]

    def score(self, X: Any, y: Any = None) -> float:
        """The share of right labels: of recordings, and of frames where there is a label per frame."""
        right: list[bool] = []
        recordings = as_clips(X, y).recordings
        check_labelled(recordings)
        for _, answers, clip in self._follow(recordings):
            recording = clip.prepared.recording
            truth = frame_labels_of(recording)
            asked = slice(-1, None) if recording.frame_labels is None else slice(None)
            guesses = self.classes_[answers.probabilities[asked].argmax(axis=1)].tolist()
            right += [a == b for a, b in zip(guesses, truth[asked], strict=True) if b is not None]
        return float(np.mean(right))
