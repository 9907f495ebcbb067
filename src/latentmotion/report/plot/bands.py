"""Predictions with their intervals: a regression, a forecast and a reconstruction."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.estimator import check_count
from latentmotion.core.inputs import as_table
from latentmotion.errors import InputError
from latentmotion.io.clock import rate_of
from latentmotion.motion.matching import column_of
from latentmotion.motion.recording import Recording
from latentmotion.report.labels import ACCENT, INK, MUTED, channel_title
from latentmotion.report.parts import HALF_WIDTH_50, HALF_WIDTH_90, Parts, liveliest_channels
from latentmotion.report.plot.axes import add_legend, axes_or_new, finish, literal

_GRID_POINTS = 400


def regression(
    model: Any,
    X: Any,
    y: Any,
    *,
    column: int | str = 0,
    output: int = 0,
    span: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A regressor's mean and the 90% interval of an observation, over the points `X` and `y`.

    Args:
        column: The input to vary, by number or name. The others are held at their medians in `X`.
        output: The output to draw.
        span: The range of that input. By default, a tenth more than the points cover on each side.
    """
    check_is_fitted(model)
    if not hasattr(model, "predict") or not hasattr(model, "n_features_in_"):
        raise InputError(
            f"model must be a regressor of rows, such as GPRegressor, not a {type(model).__name__}"
        )
    inputs, outputs = as_table(X), as_table(np.column_stack([y]), "y")
    if len(inputs) != len(outputs):
        raise InputError(f"X has {len(inputs)} rows, but y has {len(outputs)}")
    names = [str(name) for name in getattr(X, "columns", (f"input {i}" for i in range(inputs.shape[1])))]
    column, output = column_of(column, names), column_of(output, [""] * outputs.shape[1])
    low, high = np.nanmin(inputs[:, column]), np.nanmax(inputs[:, column])
    grid = np.tile(np.nanmedian(inputs, axis=0), (_GRID_POINTS, 1))
    first, last = (1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low) if span is None else span
    grid[:, column] = np.linspace(first, last, _GRID_POINTS)
    answers = model.predict(type(X)(grid, columns=X.columns) if hasattr(X, "iloc") else grid, return_std=True)
    mean, std = (part.reshape(_GRID_POINTS, -1)[:, output] for part in answers)
    ax = axes_or_new(ax)
    points = ax.scatter(inputs[:, column], outputs[:, output], s=9, color=INK, alpha=0.6, linewidths=0)
    add_legend(ax, {"data": points, **_band(ax, grid[:, column], mean, std, "mean")}.items())
    others = ", with the others at their medians" if len(names) > 1 else ""
    return finish(ax, literal(names[column]) + others, literal(getattr(y, "name", None) or "output"))


def forecast(
    model: Any,
    clip: Any,
    seen: int | None = None,
    *,
    channel: int | str | None = None,
    n_samples: int = 5,
    ax: Axes | None = None,
) -> Axes:
    """The fan of one channel's forecast: its mean, its 50% and 90% intervals, and samples.

    Args:
        model: A fitted `MotionModel` or `Forecaster`.
        clip: One recording.
        seen: How many frames the model is given; by default, all. What really followed is drawn dashed.
        channel: A name or number; by default, the one that varies most.
    """
    parts = Parts.of(model)
    if parts.forecaster is None:
        raise InputError(f"model must be a MotionModel or Forecaster, not a {type(model).__name__}")
    clip = parts.one_clip(clip)
    seen, column = len(clip) if seen is None else seen, _column(clip, channel)
    if not isinstance(seen, Integral) or not 1 <= seen <= len(clip):
        raise InputError(f"seen must be a number of frames from 1 to {len(clip)}, not {seen!r}")
    n_samples = check_count("n_samples", n_samples, least=0)
    mean, std = (part[0, :, column] for part in parts.forecaster.predict([clip[:seen]], return_std=True))
    (times, across), values = _clock(clip), clip.values[:, column]
    coming = times[seen - 1] + np.arange(len(mean) + 1) / (clip.rate or rate_of(times) or 1)
    ax, last = axes_or_new(ax), values[seen - 1]
    mean, std = np.r_[last, mean], np.r_[0, std]
    entries: dict[str, Artist] = {"seen": ax.plot(times[:seen], values[:seen], color=INK)[0]}
    if seen < len(clip):
        after = slice(seen - 1, seen + len(mean) - 1)
        entries["what followed"] = ax.plot(times[after], values[after], "--", color=INK, zorder=3)[0]
    entries |= _band(ax, coming, mean, std, "forecast")
    entries["50% interval"] = _shade(ax, coming, mean, HALF_WIDTH_50 * std, 0.3)
    for sample in parts.forecaster.sample([clip[:seen]], n_samples)[0] if n_samples else ():
        entries["samples"] = ax.plot(coming, np.r_[last, sample[:, column]], color=MUTED, linewidth=0.7)[0]
    add_legend(ax, entries.items())
    return finish(ax, across, literal(channel_title(clip, column)))


def reconstruction(
    model: Any, clip: Any, *, channel: int | str | None = None, ax: Axes | None = None
) -> Axes:
    """One channel as recorded, and as decoded from the recording's latent path, with its 90% interval.

    `channel` is a name or number; by default, the one that varies most.
    """
    parts = Parts.of(model)
    parts.check_latent_space()
    clip = parts.one_clip(clip)
    column, (times, across) = _column(clip, channel), _clock(clip)
    mean, std = parts.reconstruction(clip, parts.encoder.transform(clip))
    ax = axes_or_new(ax)
    (recorded,) = ax.plot(times, clip.values[:, column], color=INK)
    decoded = _band(ax, times, mean[:, column], std[:, column], "reconstruction")
    add_legend(ax, {"recorded": recorded, **decoded}.items())
    return finish(ax, across, literal(channel_title(clip, column)))


def _column(clip: Recording, channel: int | str | None) -> int:
    if channel is None:
        return liveliest_channels(clip, 1)[0]
    return column_of(channel, clip.channels or [f"channel {i + 1}" for i in range(clip.values.shape[1])])


def _clock(clip: Recording) -> tuple[np.ndarray, str]:
    return (np.arange(len(clip)), "frame") if clip.times is None else (clip.times, "time (s)")


def _band(ax: Axes, across: np.ndarray, mean: np.ndarray, std: np.ndarray, name: str) -> dict[str, Artist]:
    (line,) = ax.plot(across, mean, color=ACCENT, linewidth=2)
    return {name: line, "90% interval": _shade(ax, across, mean, HALF_WIDTH_90 * std, 0.16)}


def _shade(ax: Axes, across: np.ndarray, mean: np.ndarray, reach: np.ndarray, alpha: float) -> Artist:
    return ax.fill_between(across, mean - reach, mean + reach, color=ACCENT, alpha=alpha, linewidth=0)
