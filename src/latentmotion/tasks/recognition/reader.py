"""From signals to evidence for each action. One function serves training, batch calls and streams."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.core.threads import one_blas_thread
from latentmotion.tasks.recognition.filters import FilterBank, Summary, fading_mean, summarize
from latentmotion.tasks.recognition.phases import START, Chains, Emissions, Pass, follow_each, follow_stream
from latentmotion.tasks.recognition.readout import Readout
from latentmotion.tasks.recognition.signals import Signals

PerClass = Float[np.ndarray, "steps classes"]
PerStep = Float[np.ndarray, " steps"]

_BLOCK_STEPS = 64
# Powers of the phases' likelihoods: neighbouring steps and filters say much the same, so each counts less.
_OPENING_SHARPNESS, _STREAM_SHARPNESS = 0.5, 0.3


class Evidence(NamedTuple):
    """What is known at each step. `pooled` and `ordered` take all steps so far to be one action."""

    pooled: PerClass  # From which responses have occurred, in any order.
    ordered: PerClass  # The mean log likelihood of a step, along the action's phases.
    current: PerClass  # The log probability that the action is under way, whatever came before it.
    recent_fit: PerStep  # The mean log likelihood of the last steps, under any actions.
    dissent: PerStep  # Steps since the first action came to its end that spoke for another.
    age: PerStep  # Steps since the start, from 1.

    def at(self, steps: np.ndarray | slice) -> Evidence:
        return Evidence(*(part[steps] for part in self))

    @staticmethod
    def join(parts: list[Evidence]) -> Evidence:
        return parts[0] if len(parts) == 1 else Evidence(*map(np.concatenate, zip(*parts, strict=True)))


class Memory(NamedTuple):
    """All that the reader keeps of the past. Its size is constant, and it is never changed in place."""

    past: Signals | None = None
    summary: Summary | None = None
    energy: np.ndarray | None = None
    opening_prior: np.ndarray = START
    stream_prior: np.ndarray = START
    log_likelihood: np.ndarray | float = 0.0
    recent_fit: np.ndarray | None = None
    finished: np.ndarray | bool = False
    dissent: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class Reader:
    """Filters and three read-outs.

    Attributes:
        pooled: Gives each action's score from the summary of all responses so far.
        opening: Gives each phase's log likelihood in a recording that began with its action.
        stream: Does the same where another action may have come before.
        durations: Each action's mean length in steps.
    """

    bank: FilterBank
    pooled: Readout
    opening: Readout
    stream: Readout
    durations: Float[np.ndarray, " classes"]

    @cached_property
    def _chains(self) -> Chains:
        return Chains.lasting(self.durations)

    @one_blas_thread()
    def read(self, signals: Signals, memory: Memory) -> tuple[Evidence, Memory]:
        """Evidence after each of one or more steps. How steps are split into calls does not matter."""
        parts = []
        for start in range(0, len(signals), _BLOCK_STEPS):
            evidence, memory = self._read_block(signals[start : start + _BLOCK_STEPS], memory)
            parts.append(evidence)
        return Evidence.join(parts), memory

    def _read_block(self, signals: Signals, memory: Memory) -> tuple[Evidence, Memory]:
        padded = self.bank.with_past(signals, memory.past)
        responses = self.bank.respond(padded)
        levels, energy = self.bank.levels(responses), self.bank.energy(responses, memory.energy)
        summary = summarize(responses, np.arange(1, len(signals) + 1), memory.summary)

        emissions = Emissions.of(_OPENING_SHARPNESS * self.opening(levels))
        opening = follow_each(emissions, self._chains, memory.opening_prior)
        log_likelihood = memory.log_likelihood + opening.log_likelihoods.cumsum(axis=0)

        emissions = Emissions.of(_STREAM_SHARPNESS * self.stream(np.concatenate([levels, energy], axis=1)))
        stream = follow_stream(emissions, self._chains, memory.stream_prior)
        current = stream.posteriors.sum(axis=2)
        recent_fit = fading_mean(stream.log_likelihoods, self.bank.reach, memory.recent_fit)
        finished, dissent = _dissent(opening, stream, log_likelihood.argmax(axis=1), memory)

        pooled, ordered = self.pooled(summary.features(responses, levels)), log_likelihood / summary.n_steps
        evidence = Evidence(
            pooled, ordered, np.log(current), recent_fit[:, 0], dissent.max(axis=1), summary.n_steps[:, 0]
        )
        of_filters = (padded[-self.bank.reach :], summary.newest(), energy[-1])
        of_chains = (opening.prior, stream.prior, log_likelihood[-1], recent_fit[-1], finished, dissent[-1])
        return evidence, Memory(*of_filters, *of_chains)


def _dissent(opening: Pass, stream: Pass, leaders: np.ndarray, memory: Memory) -> tuple[np.ndarray, PerClass]:
    """For each action, while it leads, sums the squared probability of its strongest rival in the stream.

    The middle of an action may look like another, so only steps after its last phase count. Coming to rest
    looks like the start of many, so a rival counts only past its first phase.
    """
    leading = leaders[:, None] == np.arange(opening.posteriors.shape[1])
    finished = np.logical_or.accumulate(leading & (opening.posteriors[:, :, -1] > 0.5)) | memory.finished
    rival = (stream.posteriors[:, :, 1:].sum(axis=2) * ~leading).max(axis=1, keepdims=True)
    return finished[-1], memory.dissent + ((leading & finished) * rival**2).cumsum(axis=0)
