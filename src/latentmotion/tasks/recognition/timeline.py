"""A long recording's answers, frame by frame, summed up as stretches."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from latentmotion.motion.recording import Recording
from latentmotion.tasks.labels import label_runs
from latentmotion.tasks.recognition.tracker import FrameAnswers

_CONVINCING = 0.7


class Segment(NamedTuple):
    """A stretch of one action: frames `start` up to but not including `stop`.

    Attributes:
        probability: The action's mean probability over the stretch.
        unknown: Whether most of it is unlike anything in training, so that `label` is only the nearest.
        start_seconds, stop_seconds: On the recording's own clock; None without a rate or time stamps.
    """

    label: Any
    start: int
    stop: int
    probability: float
    unknown: bool
    start_seconds: float | None
    stop_seconds: float | None


def segments_of(answers: FrameAnswers, classes: np.ndarray, recording: Recording) -> list[Segment]:
    """Runs of the likeliest action. Runs that never convince are the start of the next that does."""
    probabilities = answers.probabilities
    leaders = probabilities.argmax(axis=1)
    runs = list(label_runs(leaders))
    convincing = [(start, stop) for start, stop in runs if probabilities[start:stop].max() >= _CONVINCING]
    labels, begin = np.empty_like(leaders), 0
    for start, stop in convincing or runs[-1:]:
        labels[begin:], begin = leaders[start], stop
    edges = _edge_times(recording)
    return [
        Segment(
            classes.item(labels[start]),
            start,
            stop,
            float(probabilities[start:stop, labels[start]].mean()),
            bool(answers.unknown[start:stop].mean() > 0.5),
            edges[start],
            edges[stop],
        )
        for start, stop in label_runs(labels)
    ]


def _edge_times(recording: Recording) -> list[float | None]:
    """When each frame begins, and when the last one ends."""
    if recording.times is None:
        return [None] * (len(recording) + 1)
    return [
        *recording.times.tolist(),
        float(recording.times[-1]) + (1 / recording.rate if recording.rate else 0),
    ]
