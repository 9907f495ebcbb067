"""The player's data: which recordings it holds, and the latent space behind them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any

import numpy as np

from latentmotion.motion.recording import Recording
from latentmotion.report.labels import label_colours, labels_by_frame, readable
from latentmotion.report.parts import Parts
from latentmotion.report.plane import Plane
from latentmotion.report.scenes import MOST_FRAMES, MOST_NUMBERS, Scene, pack

_FEWEST_SCENES, _MOST_SCENES = 4, 60
_MOST_PATHS, _MOST_PATH_POINTS = 120, 12_000
# Held-out clips say more, so two of them come for each training clip.
_TRAINING_DELAY = 2
_NO_LABEL, _UNKNOWN = -1, -2


def varied_order(clips: Sequence[Recording], kinds: Sequence[str]) -> list[int]:
    """An order in which any first few cover the labels evenly, with held-out clips and new groups early."""
    taken: Counter[Any] = Counter()

    def turn(*key: Any) -> int:
        taken[key] += 1
        return taken[key]

    groups = {group: number for number, group in enumerate(dict.fromkeys(clip.group for clip in clips))}
    labels = {label: number for number, label in enumerate(dict.fromkeys(clip.label for clip in clips))}
    within = [
        (turn(kind, clip.label, clip.group), (groups[clip.group] - labels[clip.label]) % len(groups))
        for clip, kind in zip(clips, kinds, strict=True)
    ]
    order = sorted(range(len(clips)), key=within.__getitem__)
    ranks = {
        i: turn(kinds[i], clips[i].label) * (_TRAINING_DELAY if kinds[i] == "training" else 1) for i in order
    }
    return sorted(order, key=ranks.__getitem__)


def player_data(model: Any, clips: Sequence[Recording], kinds: Sequence[str]) -> dict[str, Any]:
    """`kinds` says of each clip whether it is "held-out" or "training", or "" if the model cannot tell."""
    parts, order = Parts.of(model), varied_order(clips, kinds)
    drawn = order[:_MOST_PATHS]
    latents = dict(zip(drawn, parts.encoder.transform([clips[i] for i in drawn]), strict=True))
    scenes = _scenes_within_budget(parts, clips, order)
    labels = {i: labels_by_frame(clips[i]) for i in drawn}
    colours = label_colours(model, set().union(*labels.values()))
    numbers = {None: _NO_LABEL} | {label: number for number, label in enumerate(colours)}
    plane = Plane.choose(parts.encoder, list(latents.values())) if parts.encoder.n_components_ else None

    def path(i: int, frames: np.ndarray) -> dict[str, Any]:
        points = plane and pack(plane.flatten(latents[i])[frames])
        return {"latent": points, "truth": [numbers[labels[i][frame]] for frame in frames]}

    names, each = _short_names(clips), _MOST_PATH_POINTS // len(drawn)
    return {
        "labels": [{"name": readable(label), "colour": shade} for label, shade in colours.items()],
        "isTable": len(clips) == 1 and clips[0].times is None,
        "plane": plane and plane.titles,
        "paths": [path(i, _evenly(len(clips[i]), each)) for i in drawn] if plane else [],
        "scenes": [
            {"name": names[i], "kind": kinds[i], **path(i, scenes[i].frames)}
            | scenes[i].data(latents[i], lambda label: numbers.get(label, _UNKNOWN))
            for i in sorted(scenes, key=lambda i: (kinds[i], i))
        ],
    }


def _scenes_within_budget(parts: Parts, clips: Sequence[Recording], order: list[int]) -> dict[int, Scene]:
    scenes, n_frames, n_numbers = {}, 0, 0
    for i in order[:_MOST_SCENES]:
        scene = Scene.plan(parts, clips[i], 1 / min(len(clips), _FEWEST_SCENES))
        n_frames, n_numbers = n_frames + len(scene.frames), n_numbers + scene.n_numbers
        if n_frames > MOST_FRAMES or n_numbers > MOST_NUMBERS:
            break
        scenes[i] = scene
    return scenes


def _evenly(n_frames: int, most: int) -> np.ndarray:
    return np.linspace(0, n_frames - 1, min(n_frames, most)).round().astype(int)


def _short_names(clips: Sequence[Recording]) -> list[str]:
    """Without the folder that all have in common, which a page that is passed on should not give away."""
    paths = [PurePath(clip.name).parts for clip in clips]
    folders = zip(*(path[:-1] for path in paths), strict=False)
    n_shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return [readable(PurePath(*path[n_shared:])) for path in paths]
