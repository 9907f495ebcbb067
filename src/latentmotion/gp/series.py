"""Series of outputs and controls: the forms that users pass them in, and their lagged rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from latentmotion.core.inputs import Clips, as_clips
from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording


class Lags(NamedTuple):
    """How many past outputs a step sees, and how many controls, its own included."""

    outputs: int
    controls: int

    @property
    def reach(self) -> int:
        """How many steps come before the first that has them all."""
        return max(self.outputs, self.controls - 1)


class Series(NamedTuple):
    """Standardized, with NaN for gaps."""

    controls: Float[np.ndarray, "steps u"]
    outputs: Float[np.ndarray, "steps d"]

    def cut(self, start: int, stop: int | None = None) -> Series:
        return Series(self.controls[start:stop], self.outputs[start:stop])

    def after(self, before: Series | None) -> Series:
        return self if before is None else Series(*map(np.concatenate, zip(before, self, strict=True)))

    def states(self, lags: Lags, room: Lags) -> Float[np.ndarray, "rows k"]:
        """The state before each step from `room.reach` on. Of its `room`, the part past `lags` is zero."""
        n_rows, parts = len(self.outputs) - room.reach, []
        for values, used, width in zip((self.outputs[:-1], self.controls), lags, room, strict=True):
            windows = sliding_window_view(values, width, axis=0)[-n_rows:].mT[:, ::-1]
            parts.append(np.where(np.arange(width)[:, None] < used, windows, 0.0).reshape(n_rows, -1))
        return np.hstack(parts)

    def filled_controls(self) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances. A missing control is interpolated, and as unsure as a random walk that far."""
        means, variances = np.nan_to_num(self.controls), np.isnan(self.controls).astype(float)
        for column, values in enumerate(self.controls.T):
            seen, lost = np.flatnonzero(~np.isnan(values)), np.flatnonzero(np.isnan(values))
            if len(lost) and len(seen) > 1:
                means[lost, column] = np.interp(lost, seen, values[seen])
                nearest = seen[np.round(np.interp(lost, seen, np.arange(len(seen)))).astype(int)]
                pace = np.mean(np.diff(values[seen]) ** 2 / np.diff(seen))
                variances[lost, column] = np.minimum(pace * np.abs(lost - nearest), 1.0)
        return means, variances


def is_flat(series: Any) -> bool:
    first = series[0] if isinstance(series, list | tuple) and len(series) and np.ndim(series[0]) else series
    return np.ndim(first) == 1


def holds_recordings(X: Any) -> bool:
    return isinstance(X[0] if isinstance(X, list | tuple) and len(X) else X, Recording)


def as_series(X: Any, name: str) -> Clips:
    """Like `as_clips`, but a series may be flat."""
    if not is_flat(X) or (isinstance(X, np.ndarray) and X.dtype == object):
        return as_clips(X, name=name)
    several = isinstance(X, list | tuple) and len(X) and np.ndim(X[0])
    return as_clips([np.column_stack([part]) for part in X] if several else np.column_stack([X]), name=name)


def controls_of(clip: Recording) -> Recording | None:
    return None if clip.controls is None else Recording(clip.controls, source=f"the controls of {clip.name}")


def outputs_and_controls(X: Any, y: Any, names: Sequence[str] = "Xy") -> tuple[Clips, list[Recording]]:
    if y is None:
        clips = as_series(X, names[0])
        controls = [part for part in map(controls_of, clips) if part is not None]
        if 0 < len(controls) < len(clips):
            bare = next(clip for clip in clips if clip.controls is None)
            raise InputError(f"{bare.name}: has no controls, but other recordings have")
        return clips, controls
    controls, clips = as_series(X, names[0]).recordings, as_series(y, names[1])
    if len(controls) != len(clips):
        raise InputError(
            f"{names[0]} has {len(controls)} series of controls, but {names[1]} has {len(clips)}"
        )
    for given, clip in zip(controls, clips, strict=True):
        if len(given) != len(clip):
            raise InputError(
                f"{given.name} has {len(given)} steps of controls, but {clip.name} has {len(clip)}"
            )
    return clips, controls
