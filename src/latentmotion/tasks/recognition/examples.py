"""Labelled stretches of the training recordings, and their folds."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from latentmotion.core.encoder import Encoded
from latentmotion.errors import InputError
from latentmotion.tasks.folds import deal_folds, group_keys
from latentmotion.tasks.labels import frame_labels_of, label_runs
from latentmotion.tasks.recognition.signals import Signals

N_FOLDS = 5
_LONGEST_EXAMPLE = 1500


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
    of_recording = group_keys(groups)
    for keys in ([of_recording[i] for i in recordings], recordings, range(len(examples))):
        folds = deal_folds(keys, labels, N_FOLDS)
        if can_be_tested(labels, folds).mean() >= 0.5:
            break
    return folds


def can_be_tested(labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    present = np.zeros((labels.max() + 1, N_FOLDS), dtype=bool)
    present[labels, folds] = True
    return present.sum(axis=1)[labels] > 1
