"""The labels that recordings carry: one each, or one per frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording


def _label_or_none(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value or value == "" else value


def has_label(recording: Recording) -> bool:
    if recording.frame_labels is not None and recording.frame_labels.ndim > 1:
        shape = recording.frame_labels.shape
        raise InputError(f"{recording.name}: a frame takes one label, but the labels have shape {shape}")
    labels = [recording.label] if recording.frame_labels is None else recording.frame_labels
    return any(_label_or_none(label) is not None for label in labels)


def frame_labels_of(recording: Recording) -> list[Any]:
    """A label for every frame; None where it is None, NaN or ""."""
    if recording.frame_labels is None:
        return [_label_or_none(recording.label)] * len(recording)
    return list(map(_label_or_none, recording.frame_labels.tolist()))


def check_labelled(recordings: Sequence[Recording]) -> None:
    for recording in recordings:
        if not has_label(recording):
            raise InputError(f"{recording.name}: no label; pass y, or keep each action in a sub-folder")


def find_classes(recordings: Sequence[Recording]) -> np.ndarray:
    """The actions, sorted. There must be two or more."""
    check_labelled(recordings)
    labels = set().union(*map(frame_labels_of, recordings)) - {None}
    if len(labels) < 2:
        raise InputError(
            f"{recordings[0].name} and all other recordings have one class, {labels.pop()!r}; "
            "recognition needs two or more"
        )
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("the labels mix text and numbers; use one or the other")
    if any(isinstance(label, float) and not label.is_integer() for label in labels):
        raise InputError(
            "the labels are continuous numbers, where names or whole numbers of actions are needed"
        )
    return np.array(sorted(labels))


def label_runs(labels: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of equal labels."""
    return pairwise([0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)])
