"""Pictures of what `evaluate` and `assess` give."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from latentmotion.errors import InputError
from latentmotion.report.labels import ACCENT, MUTED
from latentmotion.report.plot.axes import MOST_NAMED, add_legend, axes_or_new, finish, literal
from latentmotion.tasks.evaluation import Evaluation

_MOST_COUNTED = 20
_LONGEST_SLANTED = 12


def confusion(evaluation: Evaluation, *, share: float | None = None, ax: Axes | None = None) -> Axes:
    """Counts of each answer for each true action, shaded by their part of the row.

    `share` is one of the evaluation's shares seen; by default, the largest.
    """
    scores = _scores(evaluation, "recognition")
    matches = np.flatnonzero(np.isclose(scores.shares, scores.shares[-1] if share is None else share))
    if not len(matches):
        raise InputError(f"share must be one of the evaluation's {scores.shares}, not {share!r}")
    counts = np.array(scores.confusion[matches[0]])
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax, size = axes_or_new(ax), "small" if len(counts) <= _MOST_COUNTED else "xx-small"
    ax.imshow(rates, cmap="Blues", vmin=0, vmax=1.15, interpolation="none")
    if len(counts) <= MOST_NAMED:
        _name_classes(ax, [literal(label) for label in scores.classes], size)
    for row, column in np.argwhere(counts) if len(counts) <= _MOST_COUNTED else ():
        shade = "white" if rates[row, column] > 0.6 else "black"
        ax.text(column, row, str(counts[row, column]), ha="center", va="center", color=shade, size=size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return finish(ax, f"answer with {scores.shares[matches[0]]:.0%} seen", "true action")


def _name_classes(ax: Axes, names: list[str], size: str) -> None:
    """Long names on both edges would leave no room for the cells, so the columns then go by number."""
    places = range(len(names))
    if max(map(len, names)) > _LONGEST_SLANTED:
        ax.set_xticks(places, [str(i + 1) for i in places], size=size)
        names = [f"{name}  {i + 1}" for i, name in enumerate(names)]
    else:
        ax.set_xticks(places, names, rotation=40, ha="right", rotation_mode="anchor", size=size)
    ax.set_yticks(places, names, size=size)


def accuracy(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The share of actions named rightly, against how much of each was seen, beside the baselines."""
    scores, ax = _scores(evaluation, "recognition"), axes_or_new(ax)
    right = {method: 1 - np.array(errors) for method, errors in scores.errors.items()}
    _compare(ax, scores.shares, right, marker="o", markersize=4, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return finish(ax, "share of the action seen", "named rightly")


def forecast_error(evaluation: Evaluation, *, measure: str | None = None, ax: Axes | None = None) -> Axes:
    """The mean error against how far ahead the forecast looks, beside the baselines.

    `measure` is a key of `evaluation.forecast.errors`; by default, the first.
    """
    scores = _scores(evaluation, "forecast")
    measure = next(iter(scores.errors)) if measure is None else measure
    if measure not in scores.errors:
        raise InputError(f"measure must be one of {', '.join(map(repr, scores.errors))}, not {measure!r}")
    ax = axes_or_new(ax)
    errors = {method: np.array(values, dtype=float) for method, values in scores.errors[measure].items()}
    _compare(ax, scores.seconds or scores.frames, errors, marker="o" if len(scores.frames) == 1 else "")
    ax.set(xlim=(0, None), ylim=(0, None))
    return finish(ax, "seconds ahead" if scores.seconds else "frames ahead", literal(measure))


def _scores(evaluation: Evaluation, kind: str) -> Any:
    if not isinstance(evaluation, Evaluation):
        raise InputError(f"pass the result of evaluate or assess, not a {type(evaluation).__name__}")
    if getattr(evaluation, kind) is None:
        raise InputError(f"this evaluation has no {kind} scores")
    return getattr(evaluation, kind)


def _compare(ax: Axes, across: list[float], curves: Mapping[str, np.ndarray], **style: Any) -> None:
    dashes, lines = cycle(["--", ":"]), {}
    for method, values in curves.items():
        own = {"color": ACCENT, "lw": 2.2, "zorder": 3} if method == "model" else {"ls": next(dashes)}
        (lines[method],) = ax.plot(across, values, **{"color": MUTED, **own, **style})
    ax.grid(axis="y", alpha=0.25)
    if len(lines) > 1:
        add_legend(ax, lines.items())
