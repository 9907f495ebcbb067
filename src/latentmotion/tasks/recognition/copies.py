"""Varied copies of the examples, which stand in for people and streams that training lacks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from latentmotion.core.interpolation import rows_at
from latentmotion.tasks.recognition.examples import Example
from latentmotion.tasks.recognition.signals import Signals

_COPIES_PER_EXAMPLE, _USUAL_COPIES, _MOST_COPIES, _MOST_STEPS = 6, 1500, 3000, 400_000
# Standard deviations: of the logarithms of a copy's duration and size, and of its shift, in spreads of the
# examples' first poses.
_STRETCH, _SIZE, _SHIFT = 0.2, 0.5, 0.3


class Copy(NamedTuple):
    signals: Signals
    label: int
    fold: int


class Copier:
    """Makes as many copies of each action, fold after fold. No copy draws on two folds."""

    def __init__(self, examples: list[Example], folds: np.ndarray, rng: np.random.Generator) -> None:
        self._examples, self._folds, self._rng = examples, folds, rng
        # A few examples understate how much first poses differ.
        self._pose_spread = np.sqrt(
            np.var([example.signals[0] for example in examples], axis=0) + 3 / len(examples)
        )
        labels = np.array([example.label for example in examples])
        self.n_classes = int(labels.max()) + 1
        affordable = min(_MOST_COPIES, _MOST_STEPS / np.mean([len(example.signals) for example in examples]))
        wanted = min(_COPIES_PER_EXAMPLE * len(labels), max(_USUAL_COPIES, len(labels)), affordable)
        per_class = max(_COPIES_PER_EXAMPLE, int(wanted / self.n_classes))
        members = (rng.permutation(np.flatnonzero(labels == label)) for label in range(self.n_classes))
        picks = np.concatenate([np.resize(part, per_class) for part in members])
        self._picks = picks[np.argsort(folds[picks], kind="stable")]

    def __len__(self) -> int:
        return len(self._picks)

    def alone(self) -> Iterator[Copy]:
        for pick in self._picks:
            example = self._examples[pick]
            yield Copy(self._vary(example.signals), example.label, self._folds[pick])

    def after_others(self, n_before: int) -> Iterator[tuple[Signals, Copy]]:
        """Each copy with up to so many steps that lead into it: its true past, or another example's end."""
        for pick, copy in zip(self._picks, self.alone(), strict=True):
            example = self._examples[pick]
            if len(example.before) and self._rng.random() < 0.5:
                yield example.before[-n_before:] + (copy.signals[0] - example.signals[0]), copy
            else:
                other = self._examples[self._rng.choice(np.flatnonzero(self._folds == copy.fold))].signals
                yield other[-n_before:], copy._replace(signals=lead_into(other, copy.signals, self._rng))

    def _vary(self, signals: Signals) -> Signals:
        """The movement as another person might do it: at another speed and size, from another pose."""
        rng, last = self._rng, len(signals) - 1
        n_steps = max(1, round(len(signals) * np.exp(_STRETCH * rng.normal())))
        moved = rows_at(signals, np.linspace(0, last, n_steps))
        start = moved[0] + _SHIFT * self._pose_spread * rng.standard_normal(moved.shape[1], moved.dtype)
        return start + (moved - moved[0]) * float(np.exp(_SIZE * rng.normal()))


def lead_into(before: Signals, signals: Signals, rng: np.random.Generator) -> Signals:
    """`signals` made to follow `before`: half the time by a cut, else by easing over from its last pose."""
    if rng.random() < 0.5:
        return signals
    easing = np.exp(-np.arange(1, len(signals) + 1) / rng.uniform(1, 1 + len(signals) / 10))
    return signals + easing.astype(signals.dtype)[:, None] * (before[-1] - signals[0])
