"""The preprocessor's state along one recording or stream."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

from latentmotion.core.training_clips import FRAMES_AT_ONCE, NOMINAL_RATE, check_finite, rate_of
from latentmotion.errors import InputError
from latentmotion.motion.body import seen_as
from latentmotion.motion.clock import Clock
from latentmotion.motion.features import FeatureTracker
from latentmotion.motion.gaps import blended_in, hold_last
from latentmotion.motion.matching import ChannelMatch
from latentmotion.motion.recording import Recording
from latentmotion.motion.resampling import Resampler

if TYPE_CHECKING:
    from latentmotion.core.preprocessor import Preprocessor

Features = Float[np.ndarray, "*batch rows features"]
Values = Float[np.ndarray, "*batch frames channels"]
# Input that is faster than the model by less than this has next to nothing that could alias.
_WORTH_FILTERING = 1.1
# How long the part of a pose that a model misses tends to last.
_MISS_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Prepared:
    """Scaled features of some frames. NaN is missing. Where no resampling is needed, `steps` is `frames`.

    Attributes:
        frames: One row per input frame.
        steps: Rows at the model's rate.
        held_steps: `steps` with each gap filled by the last value, or 0 before any.
        step_of_frame: The newest row of `steps` known at each frame; -1 if an earlier push gave it.
        frame_of_step: The row of `frames` at which each step became known.
        times: Of the steps: seconds, or counts without a rate.
        recording: The one that the cursor was started like.
        cursor: The cursor itself, whose state is that after its latest frame.
    """

    frames: Float[np.ndarray, "frames features"]
    steps: Float[np.ndarray, "steps features"]
    held_steps: Float[np.ndarray, "steps features"]
    step_of_frame: Int[np.ndarray, " frames"]
    frame_of_step: Int[np.ndarray, " steps"]
    times: Float[np.ndarray, " steps"]
    recording: Recording
    cursor: Cursor


class Cursor:
    """Takes frames in the channels, units and rate of `like`. Any chunking gives the same rows."""

    def __init__(self, preprocessor: Preprocessor, like: Recording) -> None:
        self._preprocessor, self._like, self._scaling = preprocessor, like, preprocessor.scaling
        self._match = ChannelMatch.between(like, preprocessor.layout)
        has_body = preprocessor.features.body is not None
        rate = rate_of(like, preprocessor.input_rate, is_needed=has_body or preprocessor.rate is not None)
        self._clock, self._frame_period = Clock(rate, like.name), 1 / (rate or NOMINAL_RATE)
        # A model without a rate counts frames, even those of a recording that has one.
        self._takes_times = rate is not None or like.rate is None
        view = seen_as(like, self._match.columns, preprocessor.layout) if has_body else like
        self._tracker = FeatureTracker(preprocessor.features, view)
        self._resampler = None
        if rate and preprocessor.rate and preprocessor.input_rate:
            # A model that learned from filtered steps gets them from every input, so that all lag alike.
            filtered = max(rate, preprocessor.input_rate) > _WORTH_FILTERING * preprocessor.rate
            self._resampler = Resampler(rate / preprocessor.rate, preprocessor.n_features, filtered=filtered)
        self._held = np.zeros(preprocessor.n_features)
        self._present = np.full(preprocessor.n_features, np.nan)

    def copy(self) -> Cursor:
        """A cursor that stays where this one is now."""
        twin = copy.copy(self)
        twin._clock, twin._resampler = copy.copy(self._clock), copy.copy(self._resampler)
        twin._tracker = self._tracker.copy()
        return twin

    def _checked(self, values: np.ndarray) -> np.ndarray:
        values = np.asarray(values, dtype=float)
        if values.ndim != 2 or values.shape[1] != len(self._match.columns) or not len(values):
            expected = f"one or more frames of {len(self._match.columns)} channels"
            raise InputError(f"{self._like.name}: expected {expected}, not an array of shape {values.shape}")
        check_finite(values, self._like, self._clock.n_frames)
        return values

    def push(self, values: Float[np.ndarray, "frames channels"], times: np.ndarray | None = None) -> Prepared:
        """Take the next frames. Without `times` in seconds, they follow the last one evenly."""
        values = self._checked(values)
        ticks, times = self._clock.advance(len(values), times if self._takes_times else None)
        seconds = ticks * self._frame_period
        frames = np.empty((len(values), len(self._held)))
        for first in range(0, len(values), FRAMES_AT_ONCE):
            block = slice(first, first + FRAMES_AT_ONCE)
            frames[block] = self._scaling.apply(
                self._tracker.push(self._match.to_target(values[block]), seconds[block])
            )
        self._present = frames[-1].copy()
        steps = frames
        step_of_frame = frame_of_step = np.arange(len(frames))
        if self._resampler:
            steps, due, frame_of_step = self._resampler.push(frames, ticks)
            if steps is not frames:
                times = times[frame_of_step] - (ticks[frame_of_step] - due) * self._frame_period
                step_of_frame = frame_of_step.searchsorted(step_of_frame, side="right") - 1
        held = steps
        if len(steps):
            held = hold_last(steps, self._held)
            self._held = held[-1].copy()
        return Prepared(frames, steps, held, step_of_frame, frame_of_step, times, self._like, self)

    def features_of_pose(self, values: Float[np.ndarray, " channels"]) -> Float[np.ndarray, " features"]:
        """The features that a pose, such as a goal, settles; NaN for the others. The cursor does not move."""
        pose = self._match.to_target(self._checked(np.asarray(values)[None]))[0]
        settled = self._preprocessor.features_of(np.flatnonzero(~np.isnan(pose)).tolist())
        features = np.full(len(self._held), np.nan)
        features[settled] = self._tracker.of_pose(pose)[settled]
        return self._scaling.apply(features)

    def steps_for(self, n_frames: int) -> int:
        """How many future steps cover so many coming frames. It is the same after every frame."""
        return self._resampler.steps_for(n_frames) if self._resampler else n_frames

    def _to_frames(self, present: np.ndarray, steps: Features, n_frames: int) -> Features:
        if self._resampler is None:
            return steps[..., :n_frames, :]
        return self._resampler.to_frames(
            np.where(np.isnan(present), steps[..., 0, :], present), steps, n_frames
        )

    def extend(self, steps: Features, n_frames: int) -> Values:
        """Future steps as the coming frames of the input, going on from where the body is."""
        features = self._scaling.undo(self._to_frames(self._present, steps, n_frames))
        return self._match.to_source(
            self._tracker.ahead(features, np.full(features.shape[-2], self._frame_period))
        )

    def extend_spread(self, mean: Features, std: Features, n_frames: int) -> Values:
        """The standard deviation of the channels that `extend` gives for `mean`."""
        std = np.sqrt(self._to_frames(self._present * 0, np.broadcast_to(std, mean.shape) ** 2, n_frames))
        return self._spread(std, np.full(std.shape[-2], self._frame_period))

    def _spread(self, std: Features, intervals: np.ndarray, adrift: np.ndarray | None = None) -> Values:
        std = std * self._scaling.scale
        if self._preprocessor.features.body:
            std = self._tracker.spread(std, intervals, self._preprocessor.variance_map, adrift)
        return self._match.to_source(std)

    def _seconds_from_start(self, n_frames: int) -> np.ndarray:
        """Rows that are as many as the recording's frames are taken to fall on its stamps."""
        stamps = self._like.times if n_frames == len(self._like) else None
        return self._clock.advance(n_frames, stamps)[0] * self._frame_period

    def _stand_at_start(self, n_frames: int) -> np.ndarray:
        check_finite(self._like.values, self._like)
        self._tracker.stand_at_start(self._match.to_target(self._like.values))
        return np.diff(self._seconds_from_start(n_frames), prepend=0)

    def restore(self, features: Features) -> Values:
        """See `Preprocessor.restore`. This and the three methods after it each use up a new cursor."""
        intervals = self._stand_at_start(features.shape[-2])
        return self._match.to_source(self._tracker.ahead(self._scaling.undo(features), intervals))

    def restore_spread(self, std: Features) -> Values:
        return self._spread(std, self._stand_at_start(std.shape[-2]))

    def fill(self, features: Features) -> Values:
        recorded, seconds = self._match.to_target(self._like.values), self._seconds_from_start(len(features))
        if self._preprocessor.features.body:
            # What a model misses of the pose at the ends of a gap would show as a jump.
            known = self._preprocessor.prepare(self._like).frames
            features = blended_in(known, features, seconds / _MISS_SECONDS)
        values = self._tracker.fill(self._scaling.undo(features), recorded, seconds)
        return np.where(np.isnan(self._like.values), self._match.to_source(values), self._like.values)

    def fill_spread(self, std: Features) -> Values:
        turning = self._preprocessor.features.n_body_features - 1
        adrift = np.isnan(self._preprocessor.prepare(self._like).frames[:, turning])
        return np.where(
            np.isnan(self._like.values), self._spread(std, self._stand_at_start(len(std)), adrift), 0
        )
