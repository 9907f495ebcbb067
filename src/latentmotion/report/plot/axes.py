"""What the plots share: new axes, and users' text kept from matplotlib's markup."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from latentmotion.report.labels import readable

_LONGEST_TEXT = 40
MOST_NAMED = 40


def axes_or_new(ax: Axes | None, **settings: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Importing it picks a window system, which callers with axes may not want.

    return pyplot.figure(layout="constrained").add_subplot(**settings)


def literal(text: object) -> str:
    """Between two bare dollar signs, matplotlib would read a formula."""
    return readable(text, _LONGEST_TEXT).replace("$", r"\$")


def finish(ax: Axes, across: str, up: str) -> Axes:
    ax.set(xlabel=across, ylabel=up)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_legend(ax: Axes, entries: Iterable[tuple[object, Artist]], **settings: Any) -> None:
    """The names go in afterwards, since matplotlib drops an entry that begins with an underscore."""
    names, handles = zip(*entries, strict=True)
    legend = ax.legend(handles, ["name"] * len(handles), frameon=False, **settings)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(literal(name))


def add_legend_beside(ax: Axes, entries: dict[Any, Artist]) -> None:
    """Past a few dozen entries, colours cannot be told apart and the legend would crowd out the plot."""
    if 0 < len(entries) <= MOST_NAMED:
        columns = 1 + len(entries) // 18
        add_legend(ax, entries.items(), loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)
