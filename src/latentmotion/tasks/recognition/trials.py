"""Trying each reader on the fold that it has not seen: on single actions, and on streams of them."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from latentmotion.tasks.recognition.calibration import Trial
from latentmotion.tasks.recognition.copies import lead_into
from latentmotion.tasks.recognition.examples import Example, can_be_tested
from latentmotion.tasks.recognition.reader import Memory, Reader

# Calibration has few numbers to learn, so these many steps are enough however large the data.
_CLIP_STEPS, _STREAM_STEPS, _FEWEST_CLIPS = 25_000, 6000, 60


def hold_trials(
    examples: list[Example], folds: np.ndarray, readers: list[Reader], rng: np.random.Generator
) -> tuple[list[Trial], list[Trial]]:
    """A trial for each held-out example, and a stream for each fold."""
    labels = np.array([example.label for example in examples])
    order = rng.permutation(np.flatnonzero(can_be_tested(labels, folds)))
    spent = np.cumsum([len(examples[i].signals) for i in order])
    singles = order[: max(_FEWEST_CLIPS, int(np.searchsorted(spent, _CLIP_STEPS)))]
    joined = order[: max(_FEWEST_CLIPS // 2, int(np.searchsorted(spent, _STREAM_STEPS)))]
    clips = [_try(readers[folds[i]], [examples[i]], rng) for i in singles]
    streams = [
        _try(readers[fold], [examples[i] for i in joined if folds[i] == fold], rng)
        for fold in np.unique(folds[joined])
    ]
    return clips, streams


def _try(reader: Reader, examples: list[Example], rng: np.random.Generator) -> Trial:
    parts = [examples[0].signals]
    parts += [lead_into(before.signals, example.signals, rng) for before, example in pairwise(examples)]
    evidence, _ = reader.read(np.concatenate(parts, dtype=float), Memory())
    return Trial(evidence, np.repeat([example.label for example in examples], list(map(len, parts))))
