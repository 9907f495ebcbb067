"""Labelled stretches of the training recordings, their folds, and varied copies of them."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.core.encoder import Encoded
from latentmotion.errors import InputError
from latentmotion.tasks.recognition.labels import frame_labels_of, label_runs
from latentmotion.tasks.recognition.signals import Signals

N_FOLDS = 5
_LONGEST_EXAMPLE = 1500
# Standard deviations of the logarithms of a copy's duration and size, and its offset in spreads of first poses.
_STRETCH, _SIZE, _OFFSET = 0.2, 0.5, 0.3
# The most that is cut from a copy's start, since people do not all start recording at the same moment.
_CROP = 0.03


class Example(NamedTuple):
    """One action from its start."""

    signals: Signals
    label: int
    recording: int
    before: Signals  # What came before it in its recording.


def cut_examples(clips: list[Encoded], signals: list[Signals], classes: np.ndarray) -> list[Example]:
    """A clip with one label is one example; a recording with a label per frame gives one for each run."""
    index = {label: number for number, label in enumerate(classes.tolist())}
    examples = []
    for number, (clip, rows) in enumerate(zip(clips, signals, strict=True)):
        by_frame = frame_labels_of(clip.prepared.recording)
        labels = np.array([index.get(by_frame[frame], -1) for frame in clip.prepared.frame_of_step.tolist()])
        for start, stop in label_runs(labels):
            if labels[start] >= 0:
                n_pieces = -(-(stop - start) // _LONGEST_EXAMPLE)
                for begin, end in pairwise(np.linspace(start, stop, n_pieces + 1).astype(int)):
                    examples.append(Example(rows[begin:end], labels[start], number, rows[:begin]))
    if missed := set(range(len(classes))) - {example.label for example in examples}:
        raise InputError(
            f"the label {classes.item(min(missed))!r} lasts less than one step at the model's rate"
        )
    return examples


def assign_folds(examples: list[Example], groups: list[Any]) -> np.ndarray:
    """A fold for each example that keeps groups together, or else recordings, where that leaves most to test.

    A fold can only test the actions that the other folds hold too.
    """
    labels = np.array([example.label for example in examples])
    recordings = [example.recording for example in examples]
    named = [("clip", i) if groups[i] is None else ("group", groups[i]) for i in recordings]
    for keys in (named, recordings, range(len(examples))):
        folds = _deal(list(keys), labels)
        if can_be_tested(labels, folds).mean() >= 0.5:
            break
    return folds


def _deal(keys: list[Any], labels: np.ndarray) -> np.ndarray:
    """Keys go round the folds in the order of their first labels, which spreads each action over the folds."""
    in_order = dict.fromkeys(keys[i] for i in np.argsort(labels, kind="stable"))
    fold_of = {key: rank % N_FOLDS for rank, key in enumerate(in_order)}
    return np.array([fold_of[key] for key in keys])


def can_be_tested(labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    present = np.zeros((labels.max() + 1, N_FOLDS), dtype=bool)
    present[labels, folds] = True
    return present.sum(axis=1)[labels] > 1


def vary(signals: Signals, pose_spread: Float[np.ndarray, " signals"], rng: np.random.Generator) -> Signals:
    """The movement as another person might do it: at another speed and size, from another pose."""
    n_steps = max(1, round(len(signals) * np.exp(_STRETCH * rng.normal())))
    times = np.linspace(rng.uniform(0, _CROP) * (len(signals) - 1), len(signals) - 1, n_steps)
    earlier = times.astype(int)
    later, share = np.minimum(earlier + 1, len(signals) - 1), (times - earlier)[:, None]
    moved = signals[earlier] * (1 - share) + signals[later] * share
    start = moved[0] + _OFFSET * pose_spread * rng.normal(size=len(pose_spread))
    return (start + (moved - moved[0]) * np.exp(_SIZE * rng.normal())).astype(signals.dtype)


def lead_into(before: Signals, signals: Signals, rng: np.random.Generator) -> Signals:
    """`signals` made to follow `before`: half the time by a cut, else by easing over from its last pose."""
    if rng.random() < 0.5:
        return signals
    easing = np.exp(-np.arange(1, len(signals) + 1) / rng.uniform(1, 1 + len(signals) / 10))
    return (signals + easing[:, None] * (before[-1] - signals[0])).astype(signals.dtype)
