"""Channels to unscaled features and back: body features first, then every other channel made continuous."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from latentmotion.motion.body import Body
from latentmotion.motion.body_tracker import BodyTracker, Features, Values
from latentmotion.motion.continuity import Continuity
from latentmotion.motion.gaps import Row, Rows, first_known, hold_last
from latentmotion.motion.recording import Recording
from latentmotion.motion.travel import Seconds

BODY_UNIT = "body"


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Which features a layout of channels has.

    Attributes:
        channels: Of the layout; made up as x0, x1, ... where it has no names.
        units: Of the layout; "" where unknown.
        body: The body features, if any.
        plain: The columns that are features by themselves.
        reference: Typical values of those, for the first frame's angles to be near.
    """

    channels: Sequence[str]
    units: Sequence[str]
    body: Body | None
    plain: Int[np.ndarray, " plain"]
    reference: Float[np.ndarray, " plain"]

    @classmethod
    def fit(cls, layout: Recording, samples: Sequence[Recording], *, body: bool) -> FeatureMap:
        """Learn from a few frames of each clip, all in the order and units of `layout`."""
        n_channels = layout.values.shape[1]
        channels, units = (
            layout.channels or [f"x{i}" for i in range(n_channels)],
            layout.units or [""] * n_channels,
        )
        found = Body.detect(layout, samples) if body else None
        plain = np.setdiff1d(np.arange(n_channels), list(found.features_by_column(layout)) if found else [])
        rows = np.concatenate([clip.values[:, plain] for clip in samples])
        return cls(
            tuple(channels), tuple(units), found, plain, _continuity(channels, units, plain).reference(rows)
        )

    @cached_property
    def continuity(self) -> Continuity:
        return _continuity(self.channels, self.units, self.plain)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (
            *(self.body.names(self.channels) if self.body else ()),
            *(self.channels[i] for i in self.plain),
        )

    @property
    def n_body_features(self) -> int:
        return len(self.names) - len(self.plain)

    @property
    def feature_units(self) -> tuple[str, ...]:
        return (BODY_UNIT,) * self.n_body_features + tuple(self.units[i] for i in self.plain)


def _continuity(channels: Sequence[str], units: Sequence[str], columns: np.ndarray) -> Continuity:
    return Continuity([channels[i] for i in columns], [units[i] for i in columns])


class FeatureTracker:
    """A `FeatureMap` along one recording or stream. Values are in the layout's order and units."""

    def __init__(self, features: FeatureMap, like: Recording) -> None:
        self._map, self._continuity, self._split = features, features.continuity, features.n_body_features
        self._body = BodyTracker(features.body, like) if features.body else None
        self._continuous = features.reference
        self._recorded = np.full(len(features.channels), np.nan)

    def copy(self, *, forget_path: bool = False) -> FeatureTracker:
        twin = copy.copy(self)
        twin._body = self._body and self._body.copy(forget_path=forget_path)
        return twin

    def push(self, values: Rows, seconds: Seconds) -> Rows:
        if self._body or self._continuity.is_needed:
            self._recorded = hold_last(values, self._recorded)[-1].copy()
        if self._body is None:
            return self._follow(values)
        pieces, _, _ = self._body.push(values, seconds)
        if len(self._map.plain):
            pieces.append(self._follow(values.take(self._map.plain, axis=1)))
        return np.concatenate(pieces, axis=1)

    def _follow(self, plain: Rows) -> Rows:
        plain, self._continuous = self._continuity.follow(plain, self._continuous)
        return plain

    def stand_at_start(self, values: Rows) -> None:
        """Be where these frames begin."""
        if self._body or self._continuity.is_needed:
            self._recorded = first_known(values, self._recorded)
            self._follow(self._recorded[None, self._map.plain])
        if self._body:
            self._body.stand_at_start(values)

    def ahead(self, features: Features, intervals: Seconds) -> Values:
        """Channels for the next frames, going on from the last. A first interval of 0 begins at the last."""
        plain = self._continuity.resume(
            features[..., self._split :], self._continuous, self._recorded[self._map.plain]
        )
        if self._body is None:
            return plain
        last: Row = np.where(np.isnan(self._recorded), self._body.rest, self._recorded)
        return self._with_plain(self._body.ahead(features[..., : self._split], intervals, last), plain)

    def fill(self, features: Rows, recorded: Rows, seconds: Seconds) -> Rows:
        """Channels for the features of a whole recording, which meet what was recorded at both ends of a gap."""
        plain = features[:, self._split :]
        if self._continuity.is_needed:
            plain = self._continuity.resume_beside(plain, recorded[:, self._map.plain], self._map.reference)
        if self._body is None:
            return plain
        return self._with_plain(self._body.fill(features[:, : self._split], recorded, seconds), plain)

    def _with_plain(self, values: Values, plain: np.ndarray) -> Values:
        values[..., self._map.plain] = plain
        return values

    def changes(self, features: Rows, values: Rows, lag: int, stride: int) -> tuple[Rows, Rows]:
        """Every `stride`-th of the changes over `lag` frames, for `UsualChanges`."""
        assert self._body is not None
        lag = min(lag, len(values) - 1)
        later, earlier = slice(lag, None, stride), slice(None, len(values) - lag, stride)
        in_channels = (values[later] - values[earlier]) / self._body.channel_sizes()
        return (features[later] - features[earlier])[:, : self._split], in_channels

    def spread(
        self,
        std: Features,
        intervals: Seconds,
        gains: tuple[np.ndarray, np.ndarray],
        adrift: np.ndarray | None = None,
    ) -> Values:
        """Standard deviations of channels. The spread of a place adds up over the frames, or over each run of
        frames that are `adrift`, as an error in speed tends to last."""
        assert self._body is not None
        drift = self._body.drift(std[..., : self._split], intervals).cumsum(axis=-1)
        if adrift is not None:
            drift = drift - np.maximum.accumulate(np.where(adrift, 0, drift))
        variance = std[..., : self._split] ** 2 @ gains[0] + drift[..., None] ** 2 * gains[1]
        return self._with_plain(np.sqrt(variance) * self._body.channel_sizes(), std[..., self._split :])
