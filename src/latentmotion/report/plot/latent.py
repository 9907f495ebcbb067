"""Pictures of a latent space: the paths through it, and the axes that matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from sklearn.utils.validation import check_is_fitted

from latentmotion.errors import InputError
from latentmotion.report.labels import MUTED, colour, label_colours, labels_by_frame
from latentmotion.report.parts import Parts
from latentmotion.report.plane import Plane
from latentmotion.report.plot.axes import MOST_NAMED, add_legend_beside, axes_or_new, finish, literal
from latentmotion.tasks.labels import label_runs


def latent_paths(
    model: Any, X: Any, y: Any = None, *, components: Sequence[int] | None = None, ax: Axes | None = None
) -> Axes:
    """Each recording's path through the latent space, coloured by label, with a dot where it starts.

    One table without a rate is drawn as a dot per row.

    Args:
        model: A fitted encoder, or a model that has one.
        X, y: As for `fit`: a label per recording, or per frame.
        components: Two latent axes. By default, the first two of a Gaussian process model or of `PCA`,
            which sort theirs; for the others, the plane in which the paths spread most.
    """
    parts = Parts.of(model)
    parts.check_latent_space()
    clips = parts.clips(X, y)
    paths = parts.encoder.transform(clips.recordings)
    plane = Plane.choose(parts.encoder, paths, components)
    is_table = clips.form == "single" and clips.recordings[0].times is None
    pieces = defaultdict(list)
    for clip, path in zip(clips, map(plane.flatten, paths), strict=True):
        labels = labels_by_frame(clip)
        for start, stop in label_runs(np.array(labels, dtype=object)):
            pieces[labels[start]].append(path[start : stop + (not is_table)])
    ax, colours = axes_or_new(ax), label_colours(model, pieces)
    for label, own in pieces.items():
        shade = colours.get(label, MUTED if colours else colour(0))
        dots = np.concatenate(own if is_table else [piece[:1] for piece in own])
        ax.scatter(*dots.T, s=10, color=shade, linewidths=0, zorder=3)
        if not is_table:
            ax.add_collection(LineCollection(own, colors=shade, linewidths=1.2, alpha=0.7))
    ax.autoscale_view()
    style: dict[str, Any] = {"marker": "o", "linestyle": ""} if is_table else {"linewidth": 2.5}
    add_legend_beside(
        ax, {key: Line2D([], [], color=colours[key], **style) for key in colours if key in pieces}
    )
    return finish(ax, *plane.titles)


def relevance(model: Any, *, ax: Axes | None = None) -> Axes:
    """A bar for each latent axis or input of a Gaussian process model, as a share of the largest.

    Views get a colour each, and layers stand side by side. Each view and layer is scaled by itself.
    """
    check_is_fitted(model)
    model = getattr(model, "encoder_", model)
    if not hasattr(model, "relevance_"):
        raise InputError(f"a {type(model).__name__} has no relevance weights; Gaussian process models do")
    ax, blocks = axes_or_new(ax), _relevance_blocks(model)
    legend: dict[Any, Artist] = {}
    starts = np.cumsum([0, *(len(next(iter(rows.values()))) + 1 for rows in blocks.values())])
    places = [np.arange(start, stop - 1) for start, stop in pairwise(starts)]
    for (title, rows), own in zip(blocks.items(), places, strict=True):
        width = 0.8 / len(rows)
        for number, (name, weights) in enumerate(rows.items()):
            shade = (
                MUTED if name is None and any(len(rows) > 1 for rows in blocks.values()) else colour(number)
            )
            bars = ax.bar(own - 0.4 + (number + 0.5) * width, weights, width, color=shade)
            legend |= {name: bars.patches[0]} if name is not None else {}
        ax.text(own.mean(), 1.04, title, horizontalalignment="center")
    names = [str(number) for own in places for number in range(len(own))]
    inputs = [literal(name) for name in getattr(model, "feature_names_in_", ())]
    names[: len(inputs)] = inputs
    every = len(names) // MOST_NAMED + 1
    ax.set_xticks(np.concatenate(places)[::every], names[::every], rotation=90 if inputs else 0)
    ax.set_ylim(0, 1.12 if len(blocks) > 1 else 1.03)
    add_legend_beside(ax, legend)
    across = "latent axis" if hasattr(model, "transform") else "input"
    return finish(ax, "lag, newest first" if "outputs" in blocks else across, "relevance")


def _relevance_blocks(model: Any) -> dict[str, dict[Any, np.ndarray]]:
    """For each layer's title, the weights of each view, or of None where it has only one."""
    weights = model.relevance_
    if isinstance(weights, Mapping):  # The lags of a NARX are inputs of one kernel, so they share a scale.
        largest = max(part.max(initial=0) for part in weights.values())
        return {
            kind: {
                f"channel {i + 1}" if len(part.T) > 1 else None: row / largest for i, row in enumerate(part.T)
            }
            for kind, part in weights.items()
            if part.size
        }
    layers = weights if isinstance(weights, list) else [weights]
    blocks = {}
    for number, layer in enumerate(layers, start=1):
        rows = np.atleast_2d(layer)
        names = model.view_names_ if len(rows) > 1 else [None]
        shares = {name: row / (row.max() or 1) for name, row in zip(names, rows, strict=True)}
        blocks[f"layer {number}" if len(layers) > 1 else ""] = shares
    return blocks
