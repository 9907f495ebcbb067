"""Each action as a chain of phases: forward passes of hidden Markov models (Rabiner, 1989)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

N_PHASES = 8

Occupancy = Float[np.ndarray, "classes phases"]

# No one step can rule a phase out.
_FLOOR = 1e-5
# Where an action begins: mostly in its first phase.
START = 0.2 ** np.arange(N_PHASES) + 1e-3
START /= START.sum()
# Chances in the time of one phase: that an action is broken off or goes on from anywhere; that from its last
# phase it starts again; and that from there another action begins.
_BREAK, _REPEAT, _LEAVE = 3e-3, 0.05, 0.5


class Emissions(NamedTuple):
    """Each phase's likelihood at each step as a ratio to the step's best, and the log of that best."""

    ratios: Float[np.ndarray, "steps classes phases"]
    log_best: Float[np.ndarray, "steps 1"]

    @staticmethod
    def of(log_likelihoods: Float[np.ndarray, "steps states"]) -> Emissions:
        log_best = log_likelihoods.max(axis=1, keepdims=True)
        ratios = np.exp(log_likelihoods - log_best) + _FLOOR / log_likelihoods.shape[1]
        return Emissions(ratios.reshape(len(ratios), -1, N_PHASES), log_best)


class Chains(NamedTuple):
    """Transitions from row to column within each action, and the chance in one step that another begins."""

    transitions: Float[np.ndarray, "classes phases phases"]
    exits: Occupancy

    @staticmethod
    def lasting(durations: Float[np.ndarray, " classes"]) -> Chains:
        """Chains that take each action through its phases in about so many steps."""
        advance = np.minimum(N_PHASES / durations, 0.8)[:, None, None]
        onward = np.eye(N_PHASES, k=1)
        onward[-1, [0, -1]] = _REPEAT, 1 - _REPEAT
        transitions = (1 - advance) * np.eye(N_PHASES) + advance * ((1 - _BREAK) * onward + _BREAK / N_PHASES)
        return Chains(transitions, advance[:, 0] * np.append(np.full(N_PHASES - 1, _BREAK), _LEAVE))


class Pass(NamedTuple):
    """The phases' probabilities after each step, each step's log likelihood, and the next step's prior."""

    posteriors: Float[np.ndarray, "steps classes phases"]
    log_likelihoods: Float[np.ndarray, "steps #classes"]
    prior: Occupancy


def follow_each(emissions: Emissions, chains: Chains, prior: Occupancy) -> Pass:
    """Follow every action on its own, as if all steps belonged to it."""
    posteriors, totals = np.empty_like(emissions.ratios), np.empty(emissions.ratios.shape[:2])
    for ratio, joint, total in zip(emissions.ratios, posteriors, totals, strict=True):
        np.multiply(prior, ratio, out=joint)
        joint /= joint.sum(axis=1, out=total)[:, None]
        prior = (joint[:, None] @ chains.transitions)[:, 0]
    return Pass(posteriors, np.log(totals) + emissions.log_best, prior)


def follow_stream(emissions: Emissions, chains: Chains, prior: Occupancy) -> Pass:
    """Follow all actions as one model, in which the end of any may lead to the start of any other."""
    entry = START / (len(chains.exits) - 1)
    posteriors, totals = np.empty_like(emissions.ratios), np.empty(len(emissions.ratios))
    for step, (ratio, joint) in enumerate(zip(emissions.ratios, posteriors, strict=True)):
        np.multiply(prior, ratio, out=joint)
        totals[step] = total = joint.sum()
        joint /= total
        leaving = joint * chains.exits
        outflow = leaving.sum(axis=1, keepdims=True)
        prior = ((joint - leaving)[:, None] @ chains.transitions)[:, 0] + (outflow.sum() - outflow) * entry
    return Pass(posteriors, np.log(totals)[:, None] + emissions.log_best, prior)
