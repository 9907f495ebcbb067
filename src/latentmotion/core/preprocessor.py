"""The one causal preprocessor, shared by training, batch calls and streams."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentmotion.core.scaling import Scaling
from latentmotion.errors import InputError
from latentmotion.motion.gaps import hold_last
from latentmotion.motion.matching import ChannelMatch
from latentmotion.motion.recording import Recording


@dataclass(frozen=True, eq=False)
class Prepared:
    """Scaled features of some frames.

    Attributes:
        frames: (T, F), one row per input frame; NaN is missing.
        steps: (S, F), at the model's rate; NaN is missing.
        held_steps: `steps` with each gap filled by the last value, or 0 before any.
        step_of_frame: (T,), the newest row of `steps` known at each frame; -1 if an earlier push gave it.
        frame_of_step: (S,), the row of `frames` at which each step became known.
        times: (S,), seconds, or step counts without a rate.
        recording: The clip; for a bare `push`, the one that the cursor was started like.
        cursor: The state after the last frame.
    """

    frames: np.ndarray
    steps: np.ndarray
    held_steps: np.ndarray
    step_of_frame: np.ndarray
    frame_of_step: np.ndarray
    times: np.ndarray
    recording: Recording
    cursor: Cursor


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Turns recordings into centred, scaled features at one rate, and features back into channels."""

    n_channels: int
    channels: Sequence[str] | None
    units: Sequence[str] | None
    skeleton: object
    input_rate: float | None
    rate: float | None
    scaling: Scaling

    @classmethod
    def fit(
        cls, clips: Sequence[Recording], *, scale: str = "unit", body: bool = True, rate: str | float | None = "auto"
    ) -> Preprocessor:
        first = clips[0]
        blocks = [ChannelMatch.between(clip, first).to_target(clip.values) for clip in clips]
        model_rate = None if rate is None else first.rate
        scaling = Scaling.fit(blocks, scale, first.units)
        return cls(first.values.shape[1], first.channels, first.units, first.skeleton, first.rate, model_rate, scaling)

    @cached_property
    def layout(self) -> Recording:
        """A recording of no frames with the training channels, units, rate and skeleton."""
        empty = np.empty((0, self.n_channels))
        return Recording(empty, self.channels, self.units, self.input_rate, None, self.skeleton, source="the model")

    @property
    def n_features(self) -> int:
        return len(self.scaling.center)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.channels or (f"x{i}" for i in range(self.n_channels)))

    @property
    def feature_units(self) -> tuple[str, ...]:
        return tuple(self.units or [""] * self.n_channels)

    def features_of(self, channels: Sequence[str | int]) -> np.ndarray:
        names = [name.casefold() for name in self.feature_names]
        for channel in channels:
            if isinstance(channel, str) and channel.casefold() not in names:
                raise InputError(f"there is no channel {channel!r}")
        return np.array([names.index(c.casefold()) if isinstance(c, str) else c for c in channels], dtype=int)

    def start(self, like: Recording | None = None) -> Cursor:
        return Cursor(self, self.layout if like is None else like)

    def prepare(self, clip: Recording) -> Prepared:
        return self.start(clip).push(clip.values, clip.times)

    def restore(self, features: np.ndarray, like: Recording | None = None) -> np.ndarray:
        return self.start(like).extend(features, features.shape[-2])

    def restore_spread(self, mean: np.ndarray, std: np.ndarray, like: Recording | None = None) -> np.ndarray:
        return self.start(like).extend_spread(mean, std, mean.shape[-2])


class Cursor:
    """The preprocessor's state along one recording or stream."""

    def __init__(self, preprocessor: Preprocessor, like: Recording) -> None:
        self._like, self._scaling = like, preprocessor.scaling
        self._match = ChannelMatch.between(like, preprocessor.layout)
        self._held = np.zeros(preprocessor.n_features)
        self._n_frames = 0

    def copy(self) -> Cursor:
        return copy.copy(self)

    def push(self, values: np.ndarray, times: np.ndarray | None = None) -> Prepared:
        frames = self.features_of_pose(np.asarray(values, dtype=float))
        held = hold_last(frames, self._held)
        index = np.arange(len(frames))
        times = (self._n_frames + index) / (self._like.rate or 1) if times is None else times
        if len(frames):
            self._held = held[-1].copy()
        self._n_frames += len(frames)
        return Prepared(frames, frames, held, index, index, times, self._like, self)

    def features_of_pose(self, values: np.ndarray) -> np.ndarray:
        return self._scaling.apply(self._match.to_target(values))

    def steps_for(self, n_frames: int) -> int:
        return n_frames

    def extend(self, steps: np.ndarray, n_frames: int) -> np.ndarray:
        return self._match.to_source(self._scaling.undo(steps[..., :n_frames, :]))

    def extend_spread(self, mean: np.ndarray, std: np.ndarray, n_frames: int) -> np.ndarray:
        return self._match.to_source(std[..., :n_frames, :] * self._scaling.scale)
