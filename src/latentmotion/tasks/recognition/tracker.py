"""Following one recording or stream: probabilities for every frame, and the label committed to."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.core.encoder import Encoded
from latentmotion.tasks.recognition.calibration import Answers, Calibration
from latentmotion.tasks.recognition.pose_range import PoseRange
from latentmotion.tasks.recognition.reader import Memory, Reader
from latentmotion.tasks.recognition.signals import SignalScaler, Staleness

UNKNOWN = "unknown"


class Decision(NamedTuple):
    """What can safely be said of the frames so far.

    Attributes:
        label: The action committed to; "unknown" for a movement unlike any in training; None if too soon.
        n_frames: How many frames had been seen when the action was committed to; None without one.
    """

    label: Any
    n_frames: int | None


class FrameAnswers(NamedTuple):
    probabilities: Float[np.ndarray, "frames classes"]
    unknown: np.ndarray


class Tracker:
    """Takes a stream piece by piece in constant time and memory. `copy.copy` gives a snapshot.

    Attributes:
        probabilities: For each action, that it is under way at the newest frame.
    """

    def __init__(
        self,
        scaler: SignalScaler,
        reader: Reader,
        calibration: Calibration,
        pose_range: PoseRange,
        classes: np.ndarray,
        error_rate: float,
    ) -> None:
        self._scaler, self._reader, self._calibration, self._classes = scaler, reader, calibration, classes
        # A stream's probabilities are calibrated frame by frame, so there they are their own threshold.
        self._thresholds = (calibration.threshold(error_rate), 1 - error_rate)
        self._pose_range, self._excess = pose_range, 0.0
        self._memory, self._n_frames = Memory(), 0
        self._staleness: Staleness | None = None
        self._commitment: tuple[int, int] | None = None
        self._unknown = False
        self.probabilities = np.full(len(classes), 1 / len(classes))

    @property
    def verdict(self) -> Decision:
        if self._unknown or self._commitment is None:
            return Decision(UNKNOWN if self._unknown else None, None)
        return Decision(self._classes.item(self._commitment[0]), self._commitment[1])

    @property
    def decision(self) -> Any:
        """The label committed to, "unknown", or None."""
        return self.verdict.label

    def push(self, encoded: Encoded) -> FrameAnswers:
        """Take the next frames, and answer for each. Frames between two steps repeat the last answer."""
        prepared = encoded.prepared
        known = FrameAnswers(self.probabilities[None], np.array([self._unknown]))
        if len(prepared.steps):
            signals, self._staleness = self._scaler.apply(encoded, self._staleness)
            evidence, self._memory = self._reader.read(signals, self._memory)
            answers, excess = (
                self._calibration.answer(evidence),
                self._pose_range.excess(signals, self._excess),
            )
            answers = answers._replace(unknown=answers.unknown | (excess > self._pose_range.limit))
            self._excess = excess[-1]
            self._commit(answers, self._n_frames + prepared.frame_of_step + 1)
            self.probabilities, self._unknown = answers.probabilities[-1].copy(), bool(answers.unknown[-1])
            known = FrameAnswers(*map(np.concatenate, zip(known, answers[:2], strict=True)))
        self._n_frames += len(prepared.frames)
        return FrameAnswers(*(part[prepared.step_of_frame + 1] for part in known))

    def _commit(self, answers: Answers, n_frames: np.ndarray) -> None:
        """The first action's label is final while that action lasts; a later one stands while it leads."""
        leaders, surety = answers.probabilities.argmax(axis=1), answers.probabilities.max(axis=1)
        columns = (part.tolist() for part in (leaders, surety, answers.unknown, answers.later, n_frames))
        for leader, probability, unknown, later, seen in zip(*columns, strict=True):
            if later and self._commitment and self._commitment[0] != leader:
                self._commitment = None
            if self._commitment is None and not unknown and probability >= self._thresholds[later]:
                self._commitment = (leader, seen)
