"""A body in three dimensions, still or moving."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes

from latentmotion.core.training_clips import NOMINAL_RATE
from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording
from latentmotion.report.labels import ACCENT, INK
from latentmotion.report.plot.axes import axes_or_new
from latentmotion.report.stick_figure import StickFigure


def skeleton(clip: Recording, frame: int = 0, *, ghost: Any = None, ax: Axes | None = None) -> Axes:
    """One frame of a recording that has a skeleton or points in space, on 3-D axes.

    `ghost` is a second set of values in the recording's shape, such as its reconstruction.
    """
    if isinstance(clip, Recording) and not (isinstance(frame, Integral) and -len(clip) <= frame < len(clip)):
        raise InputError(f"{clip.name} has {len(clip)} frames, so there is no frame {frame!r}")
    ax, show = _stage(clip, ghost, slice(frame, frame + 1 or None), ax)
    show(0)
    return ax


def animate(clip: Recording, *, ghost: Any = None, ax: Axes | None = None) -> FuncAnimation:
    """The same in motion, at its true speed and about 30 pictures a second at most.

    Keep the result while it plays; its `save` writes a GIF or a video.
    """
    rate = getattr(clip, "rate", None) or NOMINAL_RATE
    stride = max(round(rate / NOMINAL_RATE), 1)
    ax, show = _stage(clip, ghost, slice(None, None, stride), ax)
    return FuncAnimation(ax.figure, show, math.ceil(len(clip) / stride), interval=1000 * stride / rate)


def _stage(clip: Recording, ghost: Any, frames: slice, ax: Any) -> tuple[Any, Callable[[int], list]]:
    """Axes that hold all these frames, and a function that shows one of them."""
    body = StickFigure.of(clip) if isinstance(clip, Recording) else None
    if body is None:
        name = clip.name if isinstance(clip, Recording) else "clip"
        raise InputError(f"{name} has neither a skeleton nor points with x, y and z channels")
    if ghost is not None and np.shape(ghost) != clip.values.shape:
        raise InputError(f"ghost must have the recording's shape {clip.values.shape}, not {np.shape(ghost)}")
    ax = axes_or_new(ax, projection="3d")
    if ax.name != "3d":
        raise InputError("ax must be 3-D: make it with figure.add_subplot(projection='3d')")
    takes = {INK: clip.values} | ({} if ghost is None else {ACCENT: np.asarray(ghost, dtype=float)})
    places = [body.places(values[frames]) for values in takes.values()]
    _frame_view(ax, np.concatenate(places).reshape(-1, 3), body.size)
    style = {"marker": "o", "markersize": 3, "linewidth": 2.5 if body.is_jointed else 0.6}
    lines = [
        ax.plot([], [], [], color=shade, alpha=1 if shade == INK else 0.6, **style)[0] for shade in takes
    ]
    # One line runs through all bones and then all points, lifted between them by a row of NaN.
    route = [i for pair in [*body.bones, *zip(range(len(body.names)))] for i in (*pair, -1)]

    def show(number: int) -> list:
        for line, own in zip(lines, places, strict=True):
            line.set_data_3d(np.vstack([own[number], np.full(3, np.nan)])[route].T)
        return lines

    return ax, show


def _frame_view(ax: Any, points: np.ndarray, size: float) -> None:
    margin = size * np.array([0.2, 0.2, 0])
    points = np.vstack([points, [(np.nan, np.nan, 0), (np.nan, np.nan, size)]])
    low, high = np.nan_to_num(np.fmin.reduce(points)) - margin, np.nan_to_num(np.fmax.reduce(points)) + margin
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    ax.set_box_aspect(high - low)
    ax.view_init(elev=12, azim=-50)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_ticks([])
        axis.line.set_alpha(0)
        axis.pane.set_visible(axis is ax.zaxis)
