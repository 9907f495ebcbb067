"""Users' labels and names as they are shown, and the colour of each label."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable
from typing import Any

from latentmotion.messages import printable
from latentmotion.motion.recording import Recording
from latentmotion.tasks.labels import frame_labels_of, has_label

INK, MUTED, ACCENT = "#1f2a3a", "#8893a3", "#f0592b"
_PALETTE = (
    *("#3b74d9", "#e9a10e", "#1fa67a", "#d6408b", "#7d56d4", "#21b2cf"),
    *("#8fae1b", "#a3643c", "#c62f3e", "#1c5f6b", "#e58fd0", "#5b6678"),
)
_GOLDEN_TURN = 0.381966


def readable(text: object, longest: int = 120) -> str:
    """One line of printable letters. A long one loses its middle, since names often differ at an end."""
    line = str(text)
    if len(line) > longest:
        line = f"{line[: longest // 2]}…{line[1 - longest // 2 :]}"
    return printable(line)


def labels_by_frame(clip: Recording) -> list[Any]:
    return frame_labels_of(clip) if has_label(clip) else [None] * len(clip)


def label_colours(model: Any, labels: Iterable[Any]) -> dict[Any, str]:
    """The model's classes come first, so that an action keeps its colour from picture to picture."""
    known = model.classes_.tolist() if hasattr(model, "classes_") else []
    others = sorted(set(labels) - {None, *known}, key=lambda label: (isinstance(label, str), label))
    return {label: colour(number) for number, label in enumerate([*known, *others])}


def colour(number: int) -> str:
    if number < len(_PALETTE):
        return _PALETTE[number]
    parts = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, 0.38 + 0.1 * (number % 3), 0.6)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def channel_title(clip: Recording, column: int) -> str:
    name = clip.channels[column] if clip.channels else f"channel {column + 1}"
    return f"{name} ({clip.units[column]})" if clip.units and clip.units[column] else name
