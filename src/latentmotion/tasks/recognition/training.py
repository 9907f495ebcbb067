"""Fitting readers to varied copies of the examples: one without each fold, and one from them all."""

from __future__ import annotations

import numpy as np

from latentmotion.core.threads import one_blas_thread
from latentmotion.tasks.recognition.copies import Copier
from latentmotion.tasks.recognition.examples import Example
from latentmotion.tasks.recognition.filters import FilterBank, summarize
from latentmotion.tasks.recognition.phases import N_PHASES
from latentmotion.tasks.recognition.reader import Reader
from latentmotion.tasks.recognition.readout import Readout, Table, fit_readouts

# The rows that read-outs are fitted to, which keeps time and memory level as the data grows.
_POOLED_ROWS, _PHASE_ROWS = 12_000, 24_000
_POOLED_PENALTY, _OPENING_PENALTY, _STREAM_PENALTY = 0.7, 0.5, 0.15
_N_SAMPLES, _SAMPLE_STEPS = 60, 300


def fit_readers(
    examples: list[Example], folds: np.ndarray, importance: np.ndarray, rng: np.random.Generator
) -> list[Reader]:
    """A reader that has not seen each fold, and last the one that has seen them all."""
    labels = np.array([example.label for example in examples])
    lengths = np.array([len(example.signals) for example in examples])
    durations = np.bincount(labels, lengths) / np.bincount(labels)
    drawn = [examples[i].signals[:_SAMPLE_STEPS] for i in rng.permutation(len(examples))[:_N_SAMPLES]]
    # Beginnings count again, which puts more thresholds where the first, small moves cross them.
    samples = drawn[: _N_SAMPLES // 3] + [signals[: len(signals) // 3 + 1] for signals in drawn]
    bank = FilterBank.draw(samples, lengths, importance, rng)
    quick_bank, copier = bank.astype(np.float32), Copier(examples, folds, rng)
    readouts = (*_fit_opening(quick_bank, copier, rng), _fit_stream(quick_bank, copier, rng))
    return [
        Reader(bank, pooled, opening, stream, durations)
        for pooled, opening, stream in zip(*readouts, strict=True)
    ]


def _fit_opening(bank: FilterBank, copier: Copier, rng: np.random.Generator) -> list[list[Readout]]:
    pooled, phased = _opening_tables(bank, copier, rng)
    return [
        fit_readouts(pooled, copier.n_classes, _POOLED_PENALTY, discriminant=False),
        fit_readouts(phased, copier.n_classes * N_PHASES, _OPENING_PENALTY, discriminant=True),
    ]


def _fit_stream(bank: FilterBank, copier: Copier, rng: np.random.Generator) -> list[Readout]:
    phased = _stream_table(bank, copier, rng)
    return fit_readouts(phased, copier.n_classes * N_PHASES, _STREAM_PENALTY, discriminant=True)


@one_blas_thread()
def _opening_tables(bank: FilterBank, copier: Copier, rng: np.random.Generator) -> tuple[Table, Table]:
    n_cuts, n_steps = max(2, _POOLED_ROWS // len(copier)), max(N_PHASES, _PHASE_ROWS // len(copier))
    pooled, phased = Table(n_cuts * len(copier)), Table(n_steps * len(copier))
    for signals, label, fold in copier.alone():
        responses = bank.respond(bank.with_past(signals))
        # Short prefixes are the hard ones, so they get more of the cuts.
        shares = 0.04 + 0.96 * _spread_shares(n_cuts, len(signals), rng) ** 1.8
        ends = np.unique((shares * len(signals)).astype(int) + 1)
        newest = responses[ends - 1]
        pooled.add(summarize(responses, ends).features(newest, bank.levels(newest)), label, fold)
        steps, states = _draw_phases(n_steps, len(signals), label, rng)
        phased.add(bank.levels(responses[steps]), states, fold)
    return pooled, phased


@one_blas_thread()
def _stream_table(bank: FilterBank, copier: Copier, rng: np.random.Generator) -> Table:
    n_steps = max(N_PHASES, _PHASE_ROWS // len(copier))
    phased = Table(n_steps * len(copier))
    for before, (signals, label, fold) in copier.after_others(3 * bank.reach // 2):
        responses = bank.respond(bank.with_past(np.concatenate([before, signals])))
        steps, states = _draw_phases(n_steps, len(signals), label, rng)
        steps += len(before)
        phased.add(np.hstack([bank.levels(responses[steps]), bank.energy(responses)[steps]]), states, fold)
    return phased


def _spread_shares(count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """One random share from each of `count` equal parts; no more than there are steps, or else phases."""
    count = min(count, max(length, N_PHASES))
    return (np.arange(count) + rng.random(count)) / count


def _draw_phases(
    count: int, length: int, label: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Steps of an action, and their states: a phase is an equal part of the action's time."""
    shares = _spread_shares(count, length, rng)
    return (shares * length).astype(int), label * N_PHASES + (shares * N_PHASES).astype(int)
