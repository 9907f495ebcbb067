"""What the preprocessor asks of recordings, and the layout and rate that a set of them has in common."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence
from numbers import Real

import numpy as np

from latentmotion.core import cluster
from latentmotion.errors import DataWarning, InputError
from latentmotion.motion.matching import ChannelMatch
from latentmotion.motion.recording import Recording
from latentmotion.motion.units import measure_of

FRAMES_AT_ONCE = 1024
# Human movement is told well at this rate. It also sets how many frames a body's speeds are smoothed over
# where there is no rate; they are then speeds a frame.
NOMINAL_RATE = 30.0
# Squares of larger numbers overflow. Some exporters write them for a missing value.
_LARGEST = 1e150
_FASTEST_MODEL = 10_000


def check_finite(values: np.ndarray, clip: Recording, n_earlier: int = 0) -> None:
    """Refuse infinities among frames of `clip`, which follow `n_earlier` others."""
    for first in range(0, len(values), FRAMES_AT_ONCE):
        is_huge = np.abs(values[first : first + FRAMES_AT_ONCE]) > _LARGEST
        if is_huge.any():
            row, column = np.argwhere(is_huge)[0]
            value = values[first + row, column]
            size = "infinite" if np.isinf(value) else f"{value:.3g}"
            raise InputError(
                f"{clip.name}: {clip.channel_name(column)} is {size} at frame {n_earlier + first + row + 1}; "
                "use NaN for a missing value"
            )


def check_observed(clips: Sequence[Recording], matches: Sequence[ChannelMatch]) -> None:
    """Refuse a channel that no training clip has a value of, and warn of one that a clip lacks wholly."""
    pairs = list(zip(clips, matches, strict=True))
    empty = np.array([np.isnan(clip.values).all(axis=0)[match.columns] for clip, match in pairs])
    never = cluster.total((~empty).sum(axis=0)) == 0
    if not empty.any():
        return
    index, channel = np.argwhere(empty & never if never.any() else empty)[0]
    clip, match = pairs[index]
    cause = f"{clip.name}: {clip.channel_name(match.columns[channel])} is all NaN"
    if never.any():
        here = ", as in every other recording" if len(clips) > 1 else ""
        others = f" and the {never.sum() - 1} others like it" if never.sum() > 1 else ""
        raise InputError(f"{cause}{here}, so nothing can be learned of it; leave out this channel{others}")
    more = f", as are {empty.sum() - 1} more channels of this or other recordings" if empty.sum() > 1 else ""
    warnings.warn(f"{cause}{more}; training treats the values as missing", DataWarning, stacklevel=2)


def common_layout(clips: Sequence[Recording]) -> Recording:
    """A recording of no frames with the channels that most clips have, so the odd one out is blamed."""
    widths = [clip.values.shape[1] for clip in clips]
    names = [frozenset(name.strip().casefold() for name in clip.channels or ()) for clip in clips]
    kinds = [tuple(sorted(measure_of(unit)[0] for unit in clip.units or () if unit)) for clip in clips]
    votes = Counter([*widths, *filter(None, names), *filter(None, kinds)])
    ranks = [
        (votes[width], votes[named], clip.skeleton is not None, votes[kind])
        for clip, width, named, kind in zip(clips, widths, names, kinds, strict=True)
    ]
    rates = Counter(clip.rate for clip in clips if clip.rate)
    rate = max(rates, key=lambda rate: (rates[rate], -rate), default=None)
    chosen = clips[ranks.index(max(ranks))]
    # In a cluster, the first process chooses for all.
    width, channels, units, rate, skeleton, source = cluster.first(
        (chosen.values.shape[1], chosen.channels, chosen.units, rate, chosen.skeleton, chosen.source)
    )
    return Recording(np.empty((0, width)), channels, units, rate, skeleton=skeleton, source=source)


def model_rate(choice: str | float | None, layout: Recording) -> float | None:
    """The rate of the steps. "auto" divides the clips' rate by a whole number, to get near 30."""
    if choice is None:
        return None
    if choice == "auto":
        return layout.rate and layout.rate / max(round(layout.rate / NOMINAL_RATE), 1)
    if not isinstance(choice, Real) or isinstance(choice, bool) or not 0 < float(choice) <= _FASTEST_MODEL:
        raise InputError(
            f"rate must be 'auto', None or up to {_FASTEST_MODEL} steps a second, not {choice!r}"
        )
    if layout.rate is None:
        raise InputError(
            f"{layout.name}: has no frame rate, so it cannot be resampled to {choice} Hz; give its rate"
        )
    return float(choice)


def rate_of(clip: Recording, training_rate: float | None, *, is_needed: bool) -> float | None:
    """The rate at which a model takes a clip. Only a bare array is taken to be at the training rate."""
    if training_rate is None or clip.rate:
        return training_rate and clip.rate
    if clip.times is not None and len(clip) > 1 and (period := np.median(np.diff(clip.times))) > 0:
        return float(1 / period)
    if is_needed and clip.channels:
        raise InputError(
            f"{clip.name}: has no frame rate, while the training recordings are at {training_rate:g} Hz; "
            "give its rate (rate= when reading it, or --rate)"
        )
    return training_rate
