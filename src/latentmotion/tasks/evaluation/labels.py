"""How well actions are named by the share seen, beside the nearest clip and the commonest action."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from latentmotion.core.preprocessor import Prepared
from latentmotion.motion.recording import Recording
from latentmotion.tasks.labels import frame_labels_of, has_label, label_runs
from latentmotion.tasks.recognition.recognizer import Recognizer
from latentmotion.tasks.recognition.tracker import Decision

SHARES = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
_SKETCH_STEPS = 8


class _Action(NamedTuple):
    """One labelled stretch, and the last frame seen at each share of it."""

    label: Any
    start: int
    cuts: np.ndarray


@dataclass
class LabelTally:
    """One fold's answers. `truth`, `guesses` and `surety` have a row per action and a column per share."""

    truth: list[Any] = field(default_factory=list)
    guesses: dict[str, list[list[Any]]] = field(default_factory=lambda: {"model": []})
    surety: list[np.ndarray] = field(default_factory=list)
    frames_right: list[bool] = field(default_factory=list)
    decisions: list[_Outcome] = field(default_factory=list)


def tally_labels(
    recognizer: Recognizer, train: list[Recording] | None, test: list[Recording], shares: list[float]
) -> LabelTally | None:
    """The baselines need the training side. Recordings without labels are passed over."""
    tally, sketches = LabelTally(), []
    for clip in filter(has_label, test):
        (encoded,), tracker = recognizer.encode([clip]), recognizer.tracker()
        probabilities = tracker.push(encoded).probabilities
        guesses = recognizer.classes_[probabilities.argmax(axis=1)]
        for action in _actions(clip, shares):
            tally.truth.append(action.label)
            tally.guesses["model"].append(guesses[action.cuts].tolist())
            tally.surety.append(probabilities[action.cuts].max(axis=1))
            sketches.append(_sketch(encoded.prepared, action))
        pairs = zip(guesses.tolist(), frame_labels_of(clip), strict=True)
        tally.frames_right += [guess == label for guess, label in pairs if label is not None]
        if clip.frame_labels is None:
            tally.decisions.append(_Outcome.of(tracker.verdict, clip))
    if train:
        tally.guesses |= _baseline_guesses(recognizer, train, np.array(sketches), shares)
    return tally if tally.truth else None


def _actions(clip: Recording, shares: list[float]) -> Iterator[_Action]:
    labels = frame_labels_of(clip)
    for start, stop in label_runs(np.array(labels, dtype=object)):
        if labels[start] is not None:
            seen = np.maximum(np.round(np.multiply(shares, stop - start)).astype(int), 1)
            yield _Action(labels[start], start, start + seen - 1)


def _sketch(clip: Prepared, action: _Action) -> np.ndarray:
    """For each share, the scaled features at a few even steps of what was seen, in one row."""
    frames = np.linspace(action.start, action.cuts, _SKETCH_STEPS, axis=1).round().astype(int)
    return clip.held_steps[clip.step_of_frame[frames]].reshape(len(frames), -1).astype(np.float32)


def _baseline_guesses(
    recognizer: Recognizer, train: list[Recording], sketches: np.ndarray, shares: list[float]
) -> dict[str, list[list[Any]]]:
    """The nearest clip is told the share, which a live recognizer is not."""
    labels, known = [], []
    for clip in train:
        prepared = recognizer.encoder_.preprocessor_.prepare(clip)
        for action in _actions(clip, shares):
            labels.append(action.label)
            known.append(_sketch(prepared, action))
    pairs = zip(sketches.swapaxes(0, 1), np.swapaxes(known, 0, 1), strict=True)
    nearest = np.transpose([pairwise_distances_argmin(*pair) for pair in pairs])
    commonest, _ = Counter(labels).most_common(1)[0]
    return {
        "nearest clip": np.array(labels)[nearest].tolist(),
        "commonest action": [[commonest] * len(shares)] * len(sketches),
    }


class _Outcome(NamedTuple):
    committed: bool
    wrong: bool
    share_seen: float
    unknown: bool

    @staticmethod
    def of(decision: Decision, clip: Recording) -> _Outcome:
        if decision.n_frames is None:
            return _Outcome(False, False, 0.0, decision.label is not None)
        return _Outcome(True, bool(decision.label != clip.label), decision.n_frames / len(clip), False)


@dataclass(frozen=True)
class RecognitionScores:
    """All rates are shares of 1. An action is a clip, or a run of equal labels in a long recording.

    Attributes:
        errors: For the model and each baseline, the error at each of `shares`.
        confusion: At each of `shares`, counts with a row for the true class and a column for the answer.
        calibration_error: The mean gap between the model's confidence and its accuracy, in ten bins.
        frame_accuracy: Over every labelled frame, from the first.
        decisions: Of whole clips, the shares `committed` and `unknown`; of those committed, the share `wrong`
            and the mean `share_seen` by then. None where there is nothing to count.
    """

    classes: list[Any]
    n_actions: int
    shares: list[float]
    errors: dict[str, list[float]]
    confusion: list[list[list[int]]]
    calibration_error: float
    frame_accuracy: float
    decisions: dict[str, float | None]

    @classmethod
    def of(cls, tallies: list[LabelTally], shares: list[float]) -> RecognitionScores:
        truth = np.array([label for tally in tallies for label in tally.truth], dtype=object)
        guesses = {
            method: np.array([row for tally in tallies for row in tally.guesses[method]], dtype=object)
            for method in tallies[0].guesses
        }
        classes = sorted(
            {*truth, *guesses["model"].ravel()}, key=lambda label: (isinstance(label, str), label)
        )
        number = np.vectorize(classes.index)
        confusion = np.zeros((len(shares), len(classes), len(classes)), dtype=int)
        np.add.at(confusion, (np.arange(len(shares)), number(truth)[:, None], number(guesses["model"])), 1)
        surety = np.concatenate([tally.surety for tally in tallies])
        return cls(
            classes=classes,
            n_actions=len(truth),
            shares=shares,
            errors={name: (rows != truth[:, None]).mean(axis=0).tolist() for name, rows in guesses.items()},
            confusion=confusion.tolist(),
            calibration_error=calibration_error(surety.ravel(), (guesses["model"] == truth[:, None]).ravel()),
            frame_accuracy=float(np.concatenate([tally.frames_right for tally in tallies]).mean()),
            decisions=_decision_rates([outcome for tally in tallies for outcome in tally.decisions]),
        )


def calibration_error(surety: np.ndarray, right: np.ndarray) -> float:
    gaps = np.bincount(np.minimum(surety * 10, 9).astype(int), right - surety)
    return float(np.abs(gaps).sum() / len(right))


def _decision_rates(outcomes: list[_Outcome]) -> dict[str, float | None]:
    committed = [outcome for outcome in outcomes if outcome.committed]
    among = {"committed": outcomes, "wrong": committed, "share_seen": committed, "unknown": outcomes}
    return {
        name: float(np.mean([getattr(outcome, name) for outcome in counted])) if counted else None
        for name, counted in among.items()
    }
