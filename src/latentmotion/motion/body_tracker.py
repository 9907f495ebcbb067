"""Body features along one recording or stream, and the way back to its channels."""

from __future__ import annotations

import copy
from functools import lru_cache
from typing import Any

import numpy as np
from jaxtyping import Float

from latentmotion.errors import InputError
from latentmotion.motion.body import Body
from latentmotion.motion.gaps import Rows, bridged, first_known, has_gaps, hold_last
from latentmotion.motion.joint_body import JointBody
from latentmotion.motion.joint_layout import JointLayout
from latentmotion.motion.marker_layout import MarkerLayout
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Skeleton
from latentmotion.motion.travel import Headings, Places, Seconds, Travel, floor_axes, turned

Features = Float[np.ndarray, "*batch time feature"]
Values = Float[np.ndarray, "*batch time channel"]

# Travel and turning weigh as much as the way that they take the body in this many seconds.
_TRAVEL_SECONDS = 0.2
_FRAMES_AT_ONCE = 512


@lru_cache(maxsize=32)
def _bind(
    layout: JointLayout, skeleton: Skeleton, channels: tuple[str, ...], units: tuple[str, ...]
) -> JointBody:
    return JointBody(layout, Recording(np.empty((0, len(channels))), channels, units, skeleton=skeleton))


class BodyTracker:
    """Values are in the training order and units throughout; `like` says whose skeleton they move.

    Attributes:
        rest: The row of channels that stands in before any is known; NaN for markers.
    """

    def __init__(self, body: Body, like: Recording) -> None:
        self._travel = Travel()
        self._joints: JointBody | None = None
        self._markers: MarkerLayout | None = None
        self._points = body.points[:, floor_axes(like.skeleton.up if like.skeleton else body.up)]
        self._point_scales = np.ones(self._points.shape)
        if isinstance(body.layout, JointLayout):
            try:
                self._joints = _bind(body.layout, like.skeleton, like.channels, like.units)
            except InputError as error:
                raise InputError(f"{like.name}: {error}") from None
            self._point_scales = self._joints.rig.scales[self._points]
            self._set_radius(self._joints.radius)
        else:
            self._markers = body.layout
            self._set_radius(body.layout.radius)
        self._is_measured = self._markers is None
        self.rest = self._joints.rest if self._joints else np.full(like.values.shape[1], np.nan)

    def _set_radius(self, radius: float) -> None:
        self._radius = radius
        self._point_weight = 1 / (radius * np.sqrt(len(self._points) or 1))
        self._speed_weights = _TRAVEL_SECONDS * np.array([1 / radius, 1 / radius, 1])

    def copy(self) -> BodyTracker:
        twin = copy.copy(self)
        twin._travel = self._travel.copy()
        return twin

    def forget_path(self) -> None:
        self._travel = Travel()

    def _locate(self, values: Rows) -> tuple[Places, Places, Any, Any]:
        """Places and facings, and on the way to them the joints' state and the points in floor axes."""
        points = None
        if len(self._points):
            points = values.take(self._points, axis=1) * self._point_scales
            if has_gaps(points):
                points[np.isnan(points).any(axis=-1)] = np.nan
        if self._joints:
            return *self._joints.locate(values), points
        assert self._markers is not None and points is not None
        if not self._is_measured and (radius := self._markers.measure(points)):
            self._is_measured = True
            self._set_radius(radius)
        return *self._markers.locate(points, self._radius), None, points

    def push(self, values: Rows, seconds: Seconds) -> tuple[list[Rows], Places, Headings]:
        """The features in pieces, and where the body was."""
        places, facings, located, points = self._locate(values)
        headings, speeds = self._travel.push(places, facings, seconds)
        pieces = self._joints.describe(values, located, headings) if self._joints else []
        if len(self._points):
            flat = points[..., :2].view(complex)
            flat -= places[:, None, None]
            pieces.append(turned(points, -headings).reshape(len(values), -1) * self._point_weight)
        return [*pieces, speeds * self._speed_weights], places, headings

    def stand_at_start(self, values: Rows) -> Headings:
        """Take the place, heading and size of the first frame that tells them, and give that heading."""
        for first in range(0, len(values), _FRAMES_AT_ONCE):
            # Most recordings tell at once, which spares the work on a whole block.
            for block in (values[first : first + 1], values[first : first + _FRAMES_AT_ONCE]):
                _, places, headings = self.copy().push(block, np.arange(len(block)))
                known = np.flatnonzero(~np.isnan(places + headings))
                if len(known):
                    return self.push(block[known[:1]], np.zeros(1))[2]
        # With its place never recorded, a body may still show its heading.
        return np.nan_to_num(self.push(first_known(values, self.rest * np.nan)[None], np.zeros(1))[2])

    def ahead(self, features: Features, intervals: Seconds, last: np.ndarray) -> tuple[Values, Headings]:
        """Channels for the frames after the row `last`. A first interval of 0 begins at that row."""
        speeds = features[..., -3:] / self._speed_weights
        headings = self._travel.turn(speeds, intervals)
        places = self._travel.walk(speeds, intervals, headings)
        return self._pose(features, places, headings, last, last), headings

    def _pose(
        self, features: Features, places: Places, headings: Headings, base: np.ndarray, start: np.ndarray
    ) -> Values:
        first_point = features.shape[-1] - 3 - self._points.size
        if self._joints:
            values = self._joints.pose(features[..., :first_point], places, headings, base, start)
        else:
            values = np.zeros((*features.shape[:-1], len(self.rest)))
        if len(self._points):
            points = features[..., first_point:-3].reshape(*features.shape[:-1], -1, 3) / self._point_weight
            points = turned(points, headings)
            flat = points[..., :2].view(complex)
            flat += places[..., None, None]
            values[..., self._points] = points / self._point_scales
        return values

    def fill(self, features: Rows, recorded: Rows, seconds: Seconds) -> tuple[Rows, Headings]:
        """Channels for a whole recording, on its own path and beside its own angles wherever it has them."""
        _, known_places, known_headings = self.push(recorded, seconds)
        speeds, intervals = features[:, -3:] / self._speed_weights, np.diff(seconds, prepend=seconds[0])
        first = first_known(recorded, self.rest)
        held, origin, travel = hold_last(recorded, first), np.zeros(len(recorded)), Travel()
        # A heading lags, by another amount after a gap. What must not jump is the way that the body faces.
        ahead = np.unwrap(np.angle(self._locate(self._pose(features, origin + 0j, origin, held, first))[1]))
        headings = (
            bridged(known_headings + ahead, travel.turn(speeds, intervals) + ahead, is_angle=True) - ahead
        )
        places = bridged(known_places, travel.walk(speeds, intervals, headings))
        smooth = self._pose(features, places, headings, held, first)
        if not self._joints:
            return smooth, headings
        # The recording may wrap or flip its angles, so each frame takes the solution nearest to it.
        near = smooth + hold_last(recorded - smooth, np.zeros(len(first)))
        values = self._pose(features[:, None], places[:, None], headings[:, None], held[:, None], near)
        return values[:, 0], headings

    def channel_sizes(self) -> Float[np.ndarray, " channel"]:
        """A radian or a body radius, in the unit of each channel."""
        sizes = np.full(len(self.rest), self._radius)
        if self._joints:
            columns = self._joints.rig.rotation_columns
            sizes[columns[columns >= 0]] = 1
            sizes /= self._joints.rig.scales
        return sizes

    def drift(self, std: Features, intervals: Seconds) -> Float[np.ndarray, "*batch time"]:
        """What each frame adds to the spread of the body's place along either axis, in body radii."""
        return np.sqrt(np.mean(std[..., -3:-1] ** 2, axis=-1)) * intervals / _TRAVEL_SECONDS
