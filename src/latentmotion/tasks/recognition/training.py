"""Fitting readers to varied copies of the examples: one without each fold, and one from them all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from latentmotion.tasks.recognition.examples import Example, lead_into, vary
from latentmotion.tasks.recognition.filters import FilterBank, summarize
from latentmotion.tasks.recognition.phases import N_PHASES
from latentmotion.tasks.recognition.reader import Reader
from latentmotion.tasks.recognition.readout import Table, fit_readouts
from latentmotion.tasks.recognition.signals import Signals

# Budgets that keep the time and memory of a fit level as the data grows.
_COPIES_PER_EXAMPLE, _USUAL_COPIES, _MOST_COPIES, _MOST_STEPS = 6, 1500, 6000, 600_000
_POOLED_ROWS, _PHASE_ROWS = 12_000, 24_000
_POOLED_PENALTY, _OPENING_PENALTY, _STREAM_PENALTY = 0.7, 0.5, 0.15


class _Copy(NamedTuple):
    signals: Signals
    before: Signals
    label: int
    fold: int


def fit_readers(examples: list[Example], folds: np.ndarray, rng: np.random.Generator) -> list[Reader]:
    """A reader that has not seen each fold, and last the one that has seen them all."""
    labels = np.array([example.label for example in examples])
    lengths = np.array([len(example.signals) for example in examples])
    durations = np.bincount(labels, lengths) / np.bincount(labels)
    samples = [examples[i].signals[:300] for i in rng.permutation(len(examples))[:60]]
    bank = FilterBank.draw(samples, lengths, rng)

    picks = _balanced_picks(labels, lengths, rng)
    picks = picks[np.argsort(folds[picks], kind="stable")]
    quick_bank, per_copy = bank.astype(np.float32), 1 / len(picks)
    n_cuts, n_frames = max(2, round(_POOLED_ROWS * per_copy)), max(N_PHASES, round(_PHASE_ROWS * per_copy))
    pooled, opening, stream = [], [], []
    for copy in _copies(examples, folds, picks, rng):
        first, second = _opening_rows(quick_bank, copy, n_cuts, n_frames, rng)
        pooled.append(first)
        opening.append(second)
        stream.append(_stream_rows(quick_bank, copy, n_frames, rng))

    n_classes = len(durations)
    readouts = (
        fit_readouts(_join(pooled), n_classes, _POOLED_PENALTY, discriminant=False),
        fit_readouts(_join(opening), n_classes * N_PHASES, _OPENING_PENALTY, discriminant=True),
        fit_readouts(_join(stream), n_classes * N_PHASES, _STREAM_PENALTY, discriminant=True),
    )
    return [Reader(bank, *three, durations) for three in zip(*readouts, strict=True)]


def _balanced_picks(labels: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Examples to copy, as many for each action. An action's examples are all used before any is used again."""
    wanted = min(_COPIES_PER_EXAMPLE * len(labels), max(_USUAL_COPIES, len(labels)), _MOST_COPIES)
    n_classes = labels.max() + 1
    per_class = max(_COPIES_PER_EXAMPLE, int(min(wanted, _MOST_STEPS / lengths.mean()) / n_classes))
    members = (rng.permutation(np.flatnonzero(labels == label)) for label in range(n_classes))
    return np.concatenate([np.resize(part, per_class) for part in members])


def _copies(
    examples: list[Example], folds: np.ndarray, picks: np.ndarray, rng: np.random.Generator
) -> Iterator[_Copy]:
    """What leads into a copy is its true past or another example of its fold, so no fold leaks into another."""
    pose_spread = np.std([example.signals[0] for example in examples], axis=0)
    for pick in picks:
        example = examples[pick]
        signals = vary(example.signals, pose_spread, rng)
        if len(example.before) and rng.random() < 0.5:
            before = example.before[-200:] + (signals[0] - example.signals[0])
        else:
            before = examples[rng.choice(np.flatnonzero(folds == folds[pick]))].signals[-200:]
        yield _Copy(signals, before, example.label, folds[pick])


def _spread_shares(count: int, n_steps: int, rng: np.random.Generator) -> np.ndarray:
    count = min(count, n_steps)
    return (np.arange(count) + rng.random(count)) / count


def _phase_table(rows: np.ndarray, copy: _Copy, count: int, rng: np.random.Generator) -> Table:
    shares = _spread_shares(count, len(rows), rng)
    targets = copy.label * N_PHASES + (shares * N_PHASES).astype(int)
    return Table(rows[(shares * len(rows)).astype(int)], targets, np.full(len(shares), copy.fold))


def _opening_rows(
    bank: FilterBank, copy: _Copy, n_cuts: int, n_frames: int, rng: np.random.Generator
) -> tuple[Table, Table]:
    responses = bank.respond(bank.with_past(copy.signals))
    levels = bank.levels(responses)
    # Short prefixes are the hard ones, so they get more of the cuts.
    shares = 0.03 + 0.97 * _spread_shares(n_cuts, len(levels), rng) ** 1.5
    ends = np.unique((shares * len(levels)).astype(int) + 1)
    rows = summarize(responses, ends).features(levels[ends - 1])
    pooled = Table(rows, np.full(len(ends), copy.label), np.full(len(ends), copy.fold))
    return pooled, _phase_table(levels, copy, n_frames, rng)


def _stream_rows(bank: FilterBank, copy: _Copy, n_frames: int, rng: np.random.Generator) -> Table:
    before = copy.before[-3 * bank.reach // 2 :]
    joined = np.concatenate([before, lead_into(before, copy.signals, rng)])
    n_steps = len(copy.signals)
    responses = bank.respond(bank.with_past(joined))
    rows = np.concatenate([bank.levels(responses[-n_steps:]), bank.energy(responses)[-n_steps:]], axis=1)
    return _phase_table(rows, copy, n_frames, rng)


def _join(tables: list[Table]) -> Table:
    """Empties the list, to free its memory."""
    joined = Table(*map(np.concatenate, zip(*tables, strict=True)))
    tables.clear()
    return joined
