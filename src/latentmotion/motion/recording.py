"""The container that every reader returns and every model accepts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from latentmotion.errors import InputError

if TYPE_CHECKING:
    from latentmotion.motion.skeleton import Skeleton


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """One take: a row per frame, a column per channel, and NaN where a value is missing.

    Attributes:
        values: Shape (frames, channels).
        channels: One name per channel, or None if the source names none.
        units: One unit per channel, such as "m", "mm", "deg" or "rad"; "" or None where unknown.
        rate: Frames a second, or None if the source does not say.
        times: Seconds, shape (frames,). Follows from `rate` unless the source has its own stamps.
        skeleton: The joints that the channels move.
        label: The action.
        group: The person or take.
        frame_labels: One action per frame, shape (frames,).
        controls: Inputs that drive the movement, shape (frames, controls).
        source: Where it came from, for messages.
    """

    values: np.ndarray
    channels: Sequence[str] | None = None
    units: Sequence[str] | None = None
    rate: float | None = None
    times: np.ndarray | None = None
    skeleton: Skeleton | None = None
    label: Any = None
    group: Any = None
    frame_labels: np.ndarray | None = None
    controls: np.ndarray | None = None
    source: str | None = None

    def __post_init__(self) -> None:
        values = np.asarray(self.values, dtype=float)
        if values.ndim != 2:
            raise InputError(f"{self.name}: values must have shape (frames, channels), not {values.shape}")
        if self.rate is not None and not 0 < self.rate < np.inf:
            raise InputError(
                f"{self.name}: the rate must be a positive number of frames a second, not {self.rate}"
            )
        n_frames, n_channels = values.shape
        times = np.arange(n_frames) / self.rate if self.times is None and self.rate else self.times
        units = (self.units,) * n_channels if isinstance(self.units, str) else self.units
        object.__setattr__(self, "values", values)
        self._keep("channels", self.channels, n_channels, lambda names: tuple(map(str, names)))
        self._keep("units", units, n_channels, tuple)
        self._keep("times", times, n_frames, lambda stamps: np.asarray(stamps, dtype=float))
        self._keep("frame_labels", self.frame_labels, n_frames, np.asarray)
        self._keep("controls", self.controls, n_frames, lambda rows: np.column_stack([rows]).astype(float))

    def _keep(self, field: str, entries: Any, expected: int, convert: Any) -> None:
        if entries is None:
            return
        if len(entries) != expected:
            raise InputError(f"{self.name}: {field} has {len(entries)} entries, where {expected} are needed")
        object.__setattr__(self, field, convert(entries))

    @property
    def name(self) -> str:
        """What messages call this recording."""
        return self.source or "the recording"

    def channel_name(self, column: int) -> str:
        """What messages call a channel."""
        return f"channel {self.channels[column]!r}" if self.channels else f"column {column + 1}"

    def replace(self, **changes: Any) -> Recording:
        """A copy with other fields. A new rate or length drops the per-frame fields that it outdates."""
        if len(changes.get("values", self.values)) != len(self):
            changes = {"times": None, "frame_labels": None, "controls": None} | changes
        if changes.get("rate", self.rate) != self.rate:
            changes = {"times": None} | changes
        return replace(self, **changes)

    def take_channels(self, columns: Sequence[int]) -> Recording:
        """Only these columns, in this order, with their names and units."""
        names, units = (
            None if of is None else [of[i] for i in columns] for of in (self.channels, self.units)
        )
        return replace(self, values=self.values[:, list(columns)], channels=names, units=units)

    def __getitem__(self, frames: slice) -> Recording:
        """A stretch of frames: `clip[:14]`. A step divides the rate, with no filtering."""
        if not isinstance(frames, slice) or (frames.step or 1) < 1:
            raise TypeError("a Recording takes a forward slice of frames; index `.values` for anything else")
        per_frame = {field: getattr(self, field) for field in ("values", "times", "frame_labels", "controls")}
        cut = {field: rows[frames] for field, rows in per_frame.items() if rows is not None}
        return replace(self, rate=self.rate and self.rate / (frames.step or 1), **cut)

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        known = {field: getattr(self, field) for field in ("rate", "label", "group", "source")}
        details = "".join(f", {field}={value!r}" for field, value in known.items() if value is not None)
        return f"Recording({len(self)} frames × {self.values.shape[1]} channels{details})"


def names_of(recording: Recording) -> list[str]:
    """The channels' names, made up where the recording has none."""
    return list(recording.channels or (f"channel{i + 1}" for i in range(recording.values.shape[1])))


def units_of(recording: Recording) -> list[str]:
    """The channels' units, with "" where they are unknown."""
    return list(recording.units or [""] * recording.values.shape[1])
