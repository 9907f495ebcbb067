"""The one causal preprocessor, shared by training, batch calls and streams."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentmotion.core import cluster
from latentmotion.core.cursor import Cursor, Features, Prepared, Values
from latentmotion.core.scaling import Scaling
from latentmotion.core.training_clips import (
    FRAMES_AT_ONCE,
    NOMINAL_RATE,
    check_finite,
    check_observed,
    common_layout,
    model_rate,
    rate_of,
)
from latentmotion.errors import InputError
from latentmotion.motion.body import seen_as
from latentmotion.motion.clock import Clock
from latentmotion.motion.features import FeatureMap, FeatureTracker
from latentmotion.motion.gaps import has_gaps, range_of
from latentmotion.motion.matching import ChannelMatch, column_of
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Skeleton
from latentmotion.motion.spread import UsualChanges, VarianceMap

__all__ = ["Cursor", "Prepared", "Preprocessor"]

# So many frames, spread over the training clips, show what kind of body they hold and how it usually moves.
_SAMPLED_FRAMES = 4000
_FEWEST_SAMPLED_A_CLIP = 12
_CHANGE_SECONDS = 0.25


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Turns recordings into centred, scaled features at one rate, and features back into channels.

    Attributes:
        channels: Of the training input, as are `units`, `skeleton` and `input_rate`; None where it had none.
        rate: Steps a second, or None if frames are kept as they are.
        features: Which channels become body features, and which stay as they are.
        scaling: Of the features.
        usual_changes: How the spread of body features is told in angles.
    """

    channels: Sequence[str] | None
    units: Sequence[str] | None
    skeleton: Skeleton | None
    input_rate: float | None
    rate: float | None
    features: FeatureMap
    scaling: Scaling
    usual_changes: UsualChanges | None

    @classmethod
    def fit(
        cls,
        clips: Sequence[Recording],
        *,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
    ) -> Preprocessor:
        """Learn the layout, the body and the scale of the training clips.

        Args:
            clips: Recordings with the same channels, in any order, letter case, unit and rate.
            scale: "unit", "channel" or "peak"; see `Scaling.fit`.
            body: Whether a skeleton or body markers become body features.
            rate: Steps a second. "auto" brings the clips' rate down to about 30; None keeps the frames.
        """
        if not clips or not all(clip.values.size for clip in clips):
            raise InputError(
                f"{next((c.name for c in clips if not c.values.size), 'X')}: has no values to train on"
            )
        layout = common_layout(clips)
        step_rate = model_rate(rate, layout)
        matches = [ChannelMatch.between(clip, layout) for clip in clips]
        for clip in clips:
            check_finite(clip.values, clip)
        check_observed(clips, matches)
        features = _fit_features(clips, matches, layout, body=body)
        blocks, usual_changes = _survey(features, clips, matches, layout)
        scaling = Scaling.fit(blocks, scale, features.feature_units)
        description = layout.channels, layout.units, layout.skeleton, layout.rate
        return cls(*description, step_rate, features, scaling, cluster.first(usual_changes))

    @property
    def n_channels(self) -> int:
        return len(self.features.channels)

    @property
    def n_features(self) -> int:
        return len(self.scaling.center)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.features.names

    @property
    def feature_units(self) -> tuple[str, ...]:
        """Body features share the unit "body"."""
        return self.features.feature_units

    @cached_property
    def layout(self) -> Recording:
        """A recording of no frames with the training channels, units, rate and skeleton."""
        empty = np.empty((0, self.n_channels))
        return Recording(
            empty, self.channels, self.units, self.input_rate, None, self.skeleton, source="the model"
        )

    @cached_property
    def _view(self) -> Recording:
        return seen_as(self.layout, np.arange(self.n_channels), self.layout)

    @cached_property
    def variance_map(self) -> VarianceMap:
        """Only for a model with body features."""
        assert self.features.body is not None and self.usual_changes is not None
        return VarianceMap(self.features.body, self.usual_changes, self._view)

    @cached_property
    def _features_by_column(self) -> dict[int, list[int]]:
        features = self.features
        own = {int(column): [features.n_body_features + i] for i, column in enumerate(features.plain)}
        return own | (features.body.features_by_column(self._view) if features.body else {})

    def features_of(self, channels: Sequence[str | int]) -> np.ndarray:
        """The features that stand for these training channels or columns, each once."""
        columns = [column_of(channel, self.features.channels) for channel in channels]
        found = dict.fromkeys(feature for column in columns for feature in self._features_by_column[column])
        return np.array(list(found), dtype=int)

    def start(self, like: Recording | None = None) -> Cursor:
        """A cursor for frames in the channels, units, rate and skeleton of `like`, or of the training."""
        return Cursor(self, self.layout if like is None else like)

    def prepare(self, clip: Recording) -> Prepared:
        return self.start(clip).push(clip.values, clip.times)

    def restore(self, features: Features, like: Recording | None = None) -> Values:
        """Channels for rows at the rate of `like`, in its channels and units, begun where it began.

        Without `like` they are the training channels, and a body begins at the origin.
        """
        return self.start(like).restore(features)

    def restore_spread(self, mean: Features, std: Features, like: Recording | None = None) -> Values:
        """The standard deviation of the channels that `restore` gives for `mean`."""
        return self.start(like).restore_spread(np.broadcast_to(std, mean.shape))

    def fill(self, features: Features, clip: Recording) -> Values:
        """The clip's values, with its gaps filled from a row of features for every frame.

        Unlike `restore`, this keeps to the clip's own path, so that a body also meets the far end of a gap.
        """
        return self.start(clip).fill(features)

    def fill_spread(self, std: Features, clip: Recording) -> Values:
        """The standard deviation of what `fill` gives: 0 where the clip has a value."""
        return self.start(clip).fill_spread(std)


def _fit_features(
    clips: Sequence[Recording], matches: Sequence[ChannelMatch], layout: Recording, *, body: bool
) -> FeatureMap:
    """From samples of every process's clips, as a joint may turn on one of them alone."""
    n_clips = cluster.total(len(clips))
    own = [_sample(clip, match, layout, n_clips) for clip, match in zip(clips, matches, strict=True)]
    everyones = cluster.gather([(clip.values, clip.channels, clip.units, clip.skeleton) for clip in own])
    samples = [
        Recording(values, channels, units, skeleton=skeleton)
        for part in everyones
        for values, channels, units, skeleton in part
    ]
    view = seen_as(layout, np.arange(layout.values.shape[1]), layout)
    return cluster.first(FeatureMap.fit(view, samples, body=body))


def _sample(clip: Recording, match: ChannelMatch, layout: Recording, n_clips: int) -> Recording:
    """Evenly spaced frames, and the extremes of each channel that is still in those but not throughout."""
    stride = len(clip) // max(_SAMPLED_FRAMES // n_clips, _FEWEST_SAMPLED_A_CLIP) + 1
    rows = set(range(0, len(clip), stride))
    for column in np.flatnonzero(
        np.nan_to_num(range_of(clip.values[::stride])) < range_of(clip.values) / 100
    ):
        rows |= {int(np.nanargmin(clip.values[:, column])), int(np.nanargmax(clip.values[:, column]))}
    return seen_as(clip, match.columns, layout).replace(values=match.to_target(clip.values[sorted(rows)]))


def _survey(
    features: FeatureMap, clips: Sequence[Recording], matches: Sequence[ChannelMatch], layout: Recording
) -> tuple[list[np.ndarray], UsualChanges | None]:
    """The unscaled features of the training frames, in blocks, and how a body's usually change."""
    blocks, changes = [], []
    stride = sum(map(len, clips)) // _SAMPLED_FRAMES
    for clip, match in zip(clips, matches, strict=True):
        rate = rate_of(clip, layout.rate, is_needed=features.body is not None)
        tracker = FeatureTracker(features, seen_as(clip, match.columns, layout) if features.body else clip)
        frames_a_second = rate or NOMINAL_RATE
        seconds = Clock(rate, clip.name).advance(len(clip), clip.times)[0] / frames_a_second
        # Body features are costly and the same at any rate, so a fast clip is thinned.
        thinning = int(frames_a_second // NOMINAL_RATE) if features.body and not has_gaps(clip.values) else 1
        thinning = max(thinning, 1)
        lag = max(round(_CHANGE_SECONDS * frames_a_second / thinning), 1)
        for first in range(0, len(clip), FRAMES_AT_ONCE * thinning):
            block = slice(first, first + FRAMES_AT_ONCE * thinning, thinning)
            values = match.to_target(clip.values[block])
            blocks.append(tracker.push(values, seconds[block]))
            if features.body:
                changes.append(tracker.changes(blocks[-1], values, lag, stride // thinning + 1))
    return blocks, UsualChanges.of(changes) if changes else None
