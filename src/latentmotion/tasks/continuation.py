"""Forecasts as recordings, ready to be written to a file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording
from latentmotion.tasks.forecasting.forecaster import Forecaster


def following(clip: Recording, values: np.ndarray, std: np.ndarray | None = None) -> Recording:
    """Frames that come after `clip`, in its channels. Spreads become channels named `..._std`."""
    times = None
    if clip.rate and clip.times is not None:
        times = clip.times[-1] + np.arange(1, len(values) + 1) / clip.rate
    if std is None:
        return Recording(
            values, clip.channels, clip.units, clip.rate, times, clip.skeleton, source=clip.source
        )
    names = clip.channels or [f"channel {column + 1}" for column in range(values.shape[1])]
    channels, units = [*names, *(f"{name}_std" for name in names)], clip.units and [*clip.units, *clip.units]
    return Recording(np.hstack([values, std]), channels, units, clip.rate, times, source=clip.source)


def continuations(
    forecaster: Forecaster,
    clips: Sequence[Recording],
    *,
    rest: bool = False,
    with_std: bool = False,
    n_samples: int | None = None,
    action: Any = None,
    random_state: Any = None,
) -> list[Recording]:
    """What follows each clip, to the horizon or for the `rest` of the movement: its mean, or samples."""
    if n_samples is None:
        if rest:
            answers = [(part.values, part.std) for part in forecaster.predict_rest(clips, action=action)]
        else:
            answers = list(zip(*forecaster.predict(clips, return_std=True, action=action), strict=True))
        pairs = zip(clips, answers, strict=True)
        return [following(clip, mean, std if with_std else None) for clip, (mean, std) in pairs]
    if with_std:
        raise InputError("samples have no spread: ask for one or the other")
    draw = forecaster.sample_rest if rest else forecaster.sample
    drawn = draw(clips, n_samples, action=action, random_state=random_state)
    return [
        following(clip, values).replace(
            source=str(Path(clip.name).with_stem(f"{Path(clip.name).stem}-{number}"))
        )
        for clip, samples in zip(clips, drawn, strict=True)
        for number, values in enumerate(samples, start=1)
    ]
