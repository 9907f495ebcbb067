"""Repair of recordings: lost markers, lost channels and lost frames."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from latentmotion.core import cluster
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.errors import DataWarning, InputError
from latentmotion.gp.bridging import Frames, bridge_gaps
from latentmotion.motion.matching import channel_groups
from latentmotion.motion.recording import Recording

_MOST_GROWTH = 10


def fill(recording: Recording, model: Any = None) -> Recording:
    """The recording with every gap filled and a row for every dropped frame. Observed values stay.

    Args:
        model: Anything with `impute`, best a `DynamicalGPLVM` of similar recordings. Without one, each gap is
            bridged from the rest of this recording, and channels that were never seen stay empty.
    """
    if not isinstance(recording, Recording):
        raise InputError(
            f"fill takes a Recording, not a {type(recording).__name__}; wrap an array in lm.Recording"
        )
    recording = _with_dropped_frames(recording)
    if not np.isnan(recording.values).any():
        return recording
    with cluster.alone():
        values = _bridged_values(recording) if model is None else model.impute([recording])[0]
    return recording.replace(values=values)


def _bridged_values(recording: Recording) -> np.ndarray:
    empty = np.isnan(recording.values).all(axis=0)
    if empty.all():
        raise InputError(f"{recording.name}: has no values to fill its gaps from")
    if empty.any():
        first, count = recording.channel_name(int(empty.argmax())), empty.sum()
        message = f"{recording.name}: {count} channels were never seen and stay empty, such as {first}"
        warnings.warn(message, DataWarning, stacklevel=3)
    kept = np.flatnonzero(~empty)
    clip = recording.take_channels(kept.tolist())
    # Joint rotations need body features; markers are bridged best as they were measured.
    preprocessor = Preprocessor.fit([clip], body=clip.skeleton is not None, rate=None)
    rows = preprocessor.prepare(clip).frames
    times = np.arange(len(rows), dtype=float) if clip.times is None else clip.times
    guess = np.column_stack([_interpolated(times, column) for column in rows.T])
    origin = preprocessor.scaling.center / preprocessor.scaling.scale
    frames = Frames(guess + origin, ~np.isnan(rows), times, np.zeros(len(rows), int))
    mean = bridge_gaps(frames, len(rows), _markers(preprocessor))[0] - origin
    values = recording.values.copy()
    values[:, kept] = preprocessor.fill(mean, clip)
    return values


def _markers(preprocessor: Preprocessor) -> np.ndarray | None:
    """The features of each point. Unnamed columns are tried in threes; a bridge drops what does not help."""
    if preprocessor.skeleton is not None:
        return None
    if preprocessor.channels is not None:
        return channel_groups(preprocessor.feature_names, ("x", "y", "z"))[1]
    return None if preprocessor.n_features % 3 else np.arange(preprocessor.n_features).reshape(-1, 3)


def _interpolated(times: np.ndarray, column: np.ndarray) -> np.ndarray:
    seen = ~np.isnan(column)
    return np.interp(times, times[seen], column[seen]) if seen.any() else np.zeros(len(column))


def _with_dropped_frames(recording: Recording) -> Recording:
    """Insert a row of NaN for each frame that the rate and the time stamps show to be absent."""
    if recording.rate is None or recording.times is None or len(recording) < 2:
        return recording
    gaps = np.diff(recording.times) * recording.rate
    places = np.append(0, np.cumsum(np.where(gaps > 1.75, np.round(gaps), 1)))
    if places[-1] + 1 == len(recording):
        return recording
    if places[-1] > _MOST_GROWTH * len(recording):
        raise InputError(
            f"{recording.name}: by its time stamps, more than nine frames in ten are absent "
            f"(the longest pause is {gaps.max() / recording.rate:g} s); split it at its pauses"
        )
    frames = np.arange(int(places[-1]) + 1)
    values = np.full((len(frames), recording.values.shape[1]), np.nan)
    values[places.astype(int)] = recording.values
    last_seen = np.searchsorted(places, frames, side="right") - 1
    held = {name: getattr(recording, name) for name in ("frame_labels", "controls")}
    held = {name: rows[last_seen] for name, rows in held.items() if rows is not None}
    return recording.replace(values=values, times=np.interp(frames, places, recording.times), **held)
