"""A recording as points and bones in space, stood on a floor and turned to the viewer."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from latentmotion.motion.gaps import mean_known
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.marker_detection import MOST_MARKERS, Rigidity, find_points, find_up
from latentmotion.motion.matching import point_name
from latentmotion.motion.recording import Recording

Places = Float[np.ndarray, "*batch points 3"]

_SURVEYED_FRAMES, _LINK_FRAMES = 200, 24
_FEWEST_POINTS = 3
# Two markers further apart than this share of the body are on no one limb, however steady their distance.
_LONGEST_LINK = 0.35
_LEFT = re.compile(r"left|(?<![a-z])l(?![a-z])|^l")


@dataclass(frozen=True, eq=False)
class StickFigure:
    """In its places z is up and the floor is at 0. The body starts at the origin, facing along x.

    Attributes:
        bones: Pairs of points: a skeleton's bones, or else markers that keep their distance.
        sides: For each point, 1 on the left, -1 on the right, and 0 in the middle or where names do not say.
        size: The body's longest extent, in the recording's unit of length.
    """

    names: list[str]
    bones: list[tuple[int, int]]
    is_jointed: bool
    sides: np.ndarray
    size: float
    _positions: Callable[[np.ndarray], Places]
    _turn: Float[np.ndarray, "3 3"]
    _origin: Float[np.ndarray, " 3"]

    @classmethod
    def of(cls, clip: Recording) -> StickFigure | None:
        """None for a recording that has neither a skeleton nor three points in space."""
        names, positions = _points_of(clip)
        if not _FEWEST_POINTS <= len(names) <= MOST_MARKERS:
            return None
        survey = positions(clip.values[:: len(clip) // _SURVEYED_FRAMES + 1])
        survey = survey[(~np.isnan(survey).any(axis=-1)).sum(axis=1) >= _FEWEST_POINTS]
        if not len(survey):
            return None
        size = float(np.quantile((np.nanmax(survey, axis=1) - np.nanmin(survey, axis=1)).max(axis=1), 0.9))
        if not size:
            return None
        up = clip.skeleton.up if clip.skeleton else find_up(survey, names) or "z"
        upright, sides = np.roll(np.eye(3), 2 - "xyz".index(up), axis=1), _sides(names)
        turn = upright @ _facing_turn(survey @ upright, sides)
        floor = np.quantile(np.nanmin(survey @ turn[:, 2], axis=1), 0.1)
        origin = np.array([*mean_known(survey[0] @ turn)[:2], floor])
        bones = clip.skeleton.bones if clip.skeleton else []
        return cls(names, bones or _links(survey, size), bool(bones), sides, size, positions, turn, origin)

    def places(self, values: Float[np.ndarray, "*batch channels"]) -> Places:
        """For frames in the recording's channels. A missing point is NaN."""
        return self._positions(values) @ self._turn - self._origin


def _points_of(clip: Recording) -> tuple[list[str], Callable[[np.ndarray], Places]]:
    if clip.skeleton and clip.channels:
        rig = Rig.of(clip)
        if len(rig.turned) or (rig.point_columns >= 0).any() or (rig.translation_columns >= 0).any():
            return list(clip.skeleton.names), rig.positions
    channels, columns = clip.channels or (), find_points(clip)
    names = [point_name(channels[column]) for column in columns[:, 0]]
    return names, lambda values: values[..., columns]


def _sides(names: Sequence[str]) -> np.ndarray:
    """A point is on the left if its name, with "right" or "r" for "left" or "l", is another's."""
    plain = [name.rpartition(":")[2].casefold() for name in names]
    mirrored = [_LEFT.sub(lambda word: "right" if word[0] == "left" else "r", name, 1) for name in plain]
    pairs = {name: mirror for name, mirror in zip(plain, mirrored, strict=True) if mirror != name}
    left = {name for name, mirror in pairs.items() if mirror in plain}
    right = {pairs[name] for name in left}
    return np.array([(name in left) - (name in right) for name in plain])


def _facing_turn(places: Places, sides: np.ndarray) -> Float[np.ndarray, "3 3"]:
    """About z, so that the left of the first frames lies along y; without sides, their widest direction."""
    flat = places[: len(places) // 10 + 1, :, :2] @ [1, 1j]
    flat = np.nan_to_num(flat - mean_known(flat, axis=1)[:, None])
    leftward = np.angle((flat @ sides).sum()) if sides.any() else np.angle((flat**2).sum()) / 2
    cos, sin = np.cos(leftward), np.sin(leftward)
    return np.array([[sin, cos, 0], [-cos, sin, 0], [0, 0, 1]])


def _links(places: Places, size: float) -> list[tuple[int, int]]:
    """Markers that keep their distance, and a tree of near neighbours to join those parts into one body."""
    places = places[:: len(places) // _LINK_FRAMES + 1]
    widest = squareform(np.fmax.reduce([pdist(frame) for frame in places]))
    tree = np.transpose(minimum_spanning_tree(np.nan_to_num(widest)).nonzero())
    pairs = np.unique(np.sort(np.vstack([Rigidity([places]).pairs, tree]), axis=1), axis=0)
    return [(a, b) for a, b in pairs.tolist() if widest[a, b] < _LONGEST_LINK * size]
