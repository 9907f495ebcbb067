"""Channels to unscaled features and back: body features first, then every other channel made continuous."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from latentmotion.motion.body import TRAVEL_NAMES, Body
from latentmotion.motion.body_tracker import BodyTracker, Features, Values
from latentmotion.motion.continuity import Continuity
from latentmotion.motion.directions import Directions
from latentmotion.motion.gaps import Row, Rows, first_known, hold_last
from latentmotion.motion.recording import Recording, units_of
from latentmotion.motion.spread import VarianceMap
from latentmotion.motion.travel import Headings, Seconds
from latentmotion.motion.units import BODY_UNIT


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Which features a layout of channels has.

    Attributes:
        channels: Of the layout; made up as x0, x1, ... where it has no names.
        units: Of the layout; "" where unknown.
        body: The body features, if any.
        plain: The columns that are features by themselves.
        directions: Those of them that are seen from the body's heading.
        reference: Typical plain features, for the first frame's angles to be near.
    """

    channels: Sequence[str]
    units: Sequence[str]
    body: Body | None
    plain: Int[np.ndarray, " plain"]
    directions: Directions | None
    reference: Float[np.ndarray, " plain"]

    @classmethod
    def fit(cls, layout: Recording, samples: Sequence[Recording], *, body: bool) -> FeatureMap:
        """Learn from a few frames of each clip, all in the order and units of `layout`."""
        n_channels = layout.values.shape[1]
        channels = tuple(layout.channels or (f"x{i}" for i in range(n_channels)))
        units = tuple(units_of(layout))
        found = Body.detect(layout, samples) if body else None
        taken = found.features_by_column(layout) if found else {}
        plain = np.setdiff1d(np.arange(n_channels), list(taken))
        directions = Directions.find(layout, taken, found.up) if found else None
        draft = cls(channels, units, found, plain, directions, np.zeros(len(plain)))
        if directions:
            rows = [FeatureTracker(draft, clip).push(clip.values, np.arange(len(clip))) for clip in samples]
            seen = np.concatenate(rows)[:, draft.n_body_features :]
        else:
            seen = np.concatenate([clip.values[:, plain] for clip in samples])
        return replace(draft, reference=draft.continuity.reference(seen))

    @cached_property
    def continuity(self) -> Continuity:
        return Continuity([self.channels[i] for i in self.plain], [self.units[i] for i in self.plain])

    @cached_property
    def names(self) -> tuple[str, ...]:
        of_body = self.body.names(self.channels) if self.body else []
        return (*of_body, *(self.channels[i] for i in self.plain))

    @property
    def n_body_features(self) -> int:
        return len(self.names) - len(self.plain)

    @property
    def feature_units(self) -> tuple[str, ...]:
        return (BODY_UNIT,) * self.n_body_features + tuple(self.units[i] for i in self.plain)


class FeatureTracker:
    """A `FeatureMap` along one recording or stream. Values are in the layout's order and units."""

    def __init__(self, features: FeatureMap, like: Recording) -> None:
        self._plain, self._directions = features.plain, features.directions
        self._continuity, self._split = features.continuity, features.n_body_features
        self._body = BodyTracker(features.body, like) if features.body else None
        # The latest known values: the plain ones as features, and all as they were recorded.
        self._continuous = features.reference
        self._recorded = np.full(len(features.channels), np.nan)

    def copy(self) -> FeatureTracker:
        twin = copy.copy(self)
        twin._body = self._body and self._body.copy()
        return twin

    @property
    def _last(self) -> Row:
        return np.where(np.isnan(self._recorded), self._body.rest if self._body else np.nan, self._recorded)

    def _turn(self, values: Values, angles: Headings) -> Values:
        return self._directions.turn(values, angles) if self._directions else values

    def _follow(self, values: Rows) -> Rows:
        """The plain features."""
        if self._body or self._continuity.is_needed:
            self._recorded = hold_last(values, self._recorded)[-1].copy()
        plain = values.take(self._plain, axis=1) if self._body else values
        plain, self._continuous = self._continuity.follow(plain, self._continuous)
        return plain

    def push(self, values: Rows, seconds: Seconds) -> Rows:
        if self._body is None:
            return self._follow(values)
        pieces, _, headings = self._body.push(values, seconds)
        return np.concatenate([*pieces, self._follow(self._turn(values, -headings))], axis=1)

    def of_pose(self, values: Row) -> Row:
        """The features of one pose, which has no speed. Where it is NaN, the body stays as it last was."""
        twin = self.copy()
        if twin._body:
            twin._body.forget_path()
        features = twin.push(np.where(np.isnan(values), self._last, values)[None], np.zeros(1))[0]
        if self._body:
            features[self._split - len(TRAVEL_NAMES) : self._split] = np.nan
        return features

    def stand_at_start(self, values: Rows) -> None:
        """Be where these frames begin."""
        first = first_known(values, self._recorded)[None]
        self._follow(self._turn(first, -self._body.stand_at_start(values)) if self._body else first)

    def ahead(self, features: Features, intervals: Seconds) -> Values:
        """Channels for the next frames, going on from the last. A first interval of 0 begins at the last."""
        plain = features[..., self._split :]
        plain = self._continuity.resume(plain, self._continuous, self._recorded[self._plain])
        if self._body is None:
            return plain
        values, headings = self._body.ahead(features[..., : self._split], intervals, self._last)
        values[..., self._plain] = plain
        return self._turn(values, headings)

    def fill(self, features: Rows, recorded: Rows, seconds: Seconds) -> Rows:
        """Channels for the features of a whole recording, which meet it at both ends of a gap."""
        if self._body is None:
            return self._continuity.resume_beside(features, recorded, self._continuous)
        values, headings = self._body.fill(features[:, : self._split], recorded, seconds)
        beside = self._turn(recorded, -headings)[:, self._plain]
        values[:, self._plain] = self._continuity.resume_beside(
            features[:, self._split :], beside, self._continuous
        )
        return self._turn(values, headings)

    def changes(self, features: Rows, values: Rows, lag: int, stride: int) -> tuple[Rows, Rows]:
        """Every `stride`-th of the changes over `lag` frames, for `UsualChanges`."""
        assert self._body is not None
        lag = min(lag, len(values) - 1)
        later, earlier = slice(lag, None, stride), slice(None, len(values) - lag, stride)
        in_channels = (values[later] - values[earlier]) / self._body.channel_sizes()
        return (features[later] - features[earlier])[:, : self._split], in_channels

    def spread(
        self, std: Features, intervals: Seconds, variances: VarianceMap, adrift: np.ndarray | None = None
    ) -> Values:
        """Standard deviations of a body's channels.

        An error in speed tends to last, so the spread of a place adds up: over all frames, or over each run
        of frames that are `adrift`.
        """
        assert self._body is not None
        drift = self._body.drift(std[..., : self._split], intervals).cumsum(axis=-1)
        if adrift is not None:
            drift = drift - np.maximum.accumulate(np.where(adrift, 0, drift))
        variance = std[..., : self._split] ** 2 @ variances.gains + drift[..., None] ** 2 * variances.drifts
        spread = np.sqrt(variance) * self._body.channel_sizes()
        spread[..., self._plain] = std[..., self._split :]
        return self._directions.blur(spread) if self._directions else spread
