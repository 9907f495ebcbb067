"""Random causal filters, and the running summaries of their responses."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.tasks.recognition.signals import Signals

Responses = Float[np.ndarray, "steps filters"]

# Cosine orders by the window's share of a typical action: 0 is the mean pose, 1 its slope, 2 its bend.
_ORDERS = {0.0: (0, 0, 1, 1), 0.06: (0, 1, 1, 2), 0.12: (0, 1, 1, 2), 0.22: (1, 1, 2, 3), 0.4: (1, 2, 3, 4)}
_LONGEST_WINDOW = 128
# Little data gains nothing from many filters, and is fitted sooner with few.
_FEWEST_MIXES, _MOST_MIXES, _STEPS_PER_MIX = 16, 72, 30
_MOST_MIXED = 3
_LEAST_GAIN, _MOST_GAIN = 2.0, 7.0
_ENERGY_MEMORY = 0.4  # In longest windows.


@dataclass(frozen=True, eq=False)
class FilterBank:
    """Each filter is a cosine window over a random mix of a few signals, less a threshold.

    Random filters under a linear read-out follow ROCKET (Dempster, Petitjean and Webb, 2020); these look only
    backwards. Responses have a spread of 1 on the training data.
    """

    kernels: Float[np.ndarray, "kernels window"]
    mixes: Float[np.ndarray, "kernels signals mixes"]
    thresholds: Float[np.ndarray, " filters"]
    gains: Float[np.ndarray, " filters"]

    @classmethod
    def draw(
        cls, samples: list[Signals], lengths: np.ndarray, importance: np.ndarray, rng: np.random.Generator
    ) -> FilterBank:
        """Filters for actions of these lengths. Each threshold is one of the responses to the samples."""
        kernels = _cosine_kernels(float(np.median(lengths)))
        n_mixes = int(np.clip(lengths.sum() // _STEPS_PER_MIX, _FEWEST_MIXES, _MOST_MIXES))
        mixes = _sparse_mixes(len(kernels), importance, n_mixes, rng)
        n_filters = len(kernels) * n_mixes
        raw = cls(
            kernels,
            mixes,
            np.zeros(n_filters),
            np.exp(rng.uniform(np.log(_LEAST_GAIN), np.log(_MOST_GAIN), n_filters)),
        )
        responses = np.concatenate([raw.respond(raw.with_past(sample)) for sample in samples])
        spread = responses.std(axis=0) + 1e-3
        thresholds = responses[rng.integers(len(responses), size=n_filters), np.arange(n_filters)] / spread
        return replace(raw, mixes=mixes / spread.reshape(len(kernels), 1, -1), thresholds=thresholds)

    @property
    def reach(self) -> int:
        """How many earlier steps a response depends on."""
        return self.kernels.shape[1] - 1

    def astype(self, dtype: type) -> FilterBank:
        return FilterBank(*(part.astype(dtype) for part in vars(self).values()))

    def with_past(self, signals: Signals, past: Signals | None = None) -> Signals:
        """`reach` earlier steps, then the signals. Before a recording began, its first step stood still."""
        if past is None or len(past) < self.reach:
            past = signals[:1] if past is None else past
            past = past[np.maximum(np.arange(len(past) - self.reach, len(past)), 0)]
        return np.concatenate([past[-self.reach :], signals])

    def respond(self, padded: Signals) -> Responses:
        """A row for each step after the first `reach`."""
        n_steps = len(padded) - self.reach
        windows = padded[np.arange(n_steps)[:, None] + np.arange(self.reach + 1)]
        mixed = (self.kernels @ windows).swapaxes(0, 1) @ self.mixes
        return mixed.swapaxes(0, 1).reshape(n_steps, -1) - self.thresholds

    def levels(self, responses: Responses) -> Responses:
        """Which side of its threshold each response is on, softly."""
        return np.tanh(self.gains * responses)

    def energy(self, responses: Responses, before: np.ndarray | None = None) -> Responses:
        """The recent size of every second response, which marks a cyclic movement all through its cycle."""
        return fading_mean(np.abs(responses[:, ::2]), _ENERGY_MEMORY * self.reach, before)


def _cosine_kernels(typical_steps: float) -> Float[np.ndarray, "kernels window"]:
    """Oldest step first. Windows grow from 2 steps in even ratios when actions are long."""
    longest = np.clip(max(_ORDERS) * typical_steps, 8, _LONGEST_WINDOW)
    kernels = []
    for rank, (share, orders) in enumerate(_ORDERS.items()):
        span = max(2 + rank, round(longest * share / max(_ORDERS)))
        for order in orders:
            wave = np.cos(np.pi * order * (np.arange(span) + 0.5) / span)
            kernels.append(np.pad(wave / np.abs(wave).sum(), (round(longest) - span, 0)))
    return np.array(kernels)


def _sparse_mixes(
    n_kernels: int, importance: np.ndarray, n_mixes: int, rng: np.random.Generator
) -> np.ndarray:
    """Each mix takes a few signals, drawn by importance: the first of some exponential clocks to ring."""
    shape = (n_kernels, len(importance), n_mixes)
    counts = np.exp(rng.uniform(0, np.log(_MOST_MIXED + 1), (n_kernels, 1, n_mixes))).astype(int)
    ranks = (rng.exponential(size=shape) / importance[:, None]).argsort(axis=1).argsort(axis=1)
    return rng.normal(size=shape) * (ranks < counts)


class Summary(NamedTuple):
    """The responses so far: the first, their extremes, the sum of their sizes, and how many there were."""

    first: Float[np.ndarray, " filters"]
    highest: Float[np.ndarray, "*steps filters"]
    lowest: Float[np.ndarray, "*steps filters"]
    total: Float[np.ndarray, "*steps filters"]
    n_steps: Float[np.ndarray, "*steps 1"]

    def newest(self) -> Summary:
        return Summary(self.first, *(part[-1] for part in self[1:]))

    def features(self, responses: Responses, levels: Responses) -> Float[np.ndarray, "steps 4*filters"]:
        """Half the filters are read as they are, and half by their change since the first step.

        Changes leave out a person's own stance, and their root lets the first small moves count.
        """
        half = len(self.first) // 2
        changes = np.concatenate([part[:, 1::2] for part in (self.highest, self.lowest, responses)], axis=1)
        changes.reshape(-1, 3, half)[:] -= self.first[1::2]
        changes /= np.sqrt(np.abs(changes) + 0.01)
        plain = (self.highest[:, ::2], self.lowest[:, ::2], self.total[:, ::2] / self.n_steps)
        return np.concatenate([*plain, changes, levels], axis=1)


def summarize(responses: Responses, ends: np.ndarray, before: Summary | None = None) -> Summary:
    """The summary after each of the rising step counts `ends`, going on from `before`."""
    first = responses[0]
    if before is None:
        before = Summary(first, first, first, np.zeros_like(first), np.zeros(1, first.dtype))
    highest, lowest, total = np.empty((3, len(ends), len(first)), first.dtype)
    high, low, size, start = before.highest, before.lowest, before.total, 0
    for row, end in enumerate(ends.tolist()):
        part = responses[start:end]
        single = end - start == 1  # Every step of a stream; the reductions would triple its cost.
        high = np.maximum(high, part[0] if single else part.max(axis=0), out=highest[row])
        low = np.minimum(low, part[0] if single else part.min(axis=0), out=lowest[row])
        size = np.add(size, np.abs(part[0]) if single else np.abs(part).sum(axis=0), out=total[row])
        start = end
    return Summary(before.first, highest, lowest, total, before.n_steps + ends[:, None].astype(first.dtype))


def fading_mean(rows: Responses, memory: float, before: np.ndarray | None = None) -> Responses:
    """The running mean that forgets by a factor e in about `memory` steps."""
    means, mean = rows / memory, rows[0] if before is None else before
    for row in means:
        row += (1 - 1 / memory) * mean
        mean = row
    return means
