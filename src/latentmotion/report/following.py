"""What a model says at chosen frames of a recording, from the frames up to each and no later one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentmotion.motion.recording import Recording
from latentmotion.report.parts import Parts
from latentmotion.tasks.task import encode_up_to

# Samples cost more than all else together, and new ones at every frame would only flicker.
SAMPLES_LAST = 3


@dataclass
class Answers:
    """An entry for each chosen frame, or of `samples` for every third; none where the model lacks that part.

    Attributes:
        leads: How many frames ahead each row of a mean, spread or sample lies. The last is the horizon.
    """

    leads: list[int] = field(default_factory=list)
    probabilities: list[np.ndarray] = field(default_factory=list)
    decisions: list[Any] = field(default_factory=list)
    means: list[np.ndarray] = field(default_factory=list)
    spreads: list[np.ndarray] = field(default_factory=list)
    samples: list[np.ndarray] = field(default_factory=list)


def follow(
    parts: Parts, clip: Recording, frames: np.ndarray, *, n_leads: int, n_samples: int, with_spread: bool
) -> Answers:
    """Runs the trackers that a live stream runs."""
    action = parts.recognizer.tracker() if parts.recognizer else None
    future = parts.forecaster.tracker() if parts.forecaster else None
    answers = Answers()
    horizon = parts.forecaster.horizon_.frames_at(clip.rate) if parts.forecaster else 0
    answers.leads = np.unique(np.ceil(np.arange(1, n_leads + 1) * horizon / n_leads)).astype(int).tolist()
    rows = np.array(answers.leads) - 1
    for number, encoded in enumerate(encode_up_to(parts.encoder, clip, frames + 1)):
        if action:
            action.push(encoded)
            answers.probabilities.append(action.probabilities)
            answers.decisions.append(action.decision)
        if future:
            future.push(encoded)
            mean, *spread = future.forecast(return_std=True) if with_spread else [future.forecast()]
            answers.means.append(mean[rows])
            answers.spreads += [part[rows] for part in spread]
        if future and number % SAMPLES_LAST == 0:
            answers.samples.append(future.sample(n_samples, random_state=0)[:, rows])
    return answers
