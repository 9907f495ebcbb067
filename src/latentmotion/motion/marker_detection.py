"""Telling the markers of a body from other triples of numbers, and finding which way is up."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import pdist

from latentmotion.motion.gaps import mean_known
from latentmotion.motion.matching import AXES, channel_groups
from latentmotion.motion.recording import Recording, units_of
from latentmotion.motion.units import measure_of

Points = Float[np.ndarray, "time point 3"]

FEWEST_MARKERS, MOST_MARKERS = 6, 1000
_DISTANCES_IN_ALL = 4_000_000
_PARTNERS = 3
# With no unit to go by, these words mark a triple as something other than a place.
_NOT_A_PLACE = re.compile(
    r"acc(?!r)|gyr|mag|vel(?!v)|force|moment|torque|power|angle|euler|rot(?!u)", re.IGNORECASE
)
_CHEST = re.compile(r"neck|chest|shoulder|stern|clav|acrom|strn|[lr]sho|c7", re.IGNORECASE)
_HIPS = re.compile(r"hip|pelvis|waist|sacr|[ap]sis|[lr][ap]si|[lr][fb]wt", re.IGNORECASE)


def find_points(clip: Recording) -> Int[np.ndarray, "point 3"]:
    """The columns of the triples `Name_x`, `Name_y`, `Name_z` in the commonest unit that may be a length."""
    found, units = [], units_of(clip)
    for name, columns in zip(*channel_groups(clip.channels or (), AXES), strict=True):
        unit, *others = {units[column] for column in columns}
        if not others and (measure_of(unit)[0] == "length" if unit else not _NOT_A_PLACE.search(name)):
            found.append((unit, columns))
    counts = Counter(unit for unit, _ in found)
    commonest = max(counts, key=lambda unit: (bool(unit), counts[unit]), default="")
    return np.array([columns for unit, columns in found if unit == commonest], dtype=int).reshape(-1, 3)


class Rigidity:
    """How steady the distance between each two points is within a clip, whoever performs it.

    Attributes:
        pairs: Each point with the few that keep their distance to it best.
        lengths: Those distances.
        is_jointed_body: Whether many points move together with another, yet not all as one rigid object.
    """

    def __init__(self, clips: Sequence[Points]) -> None:
        n_points = clips[0].shape[1]
        first, second = np.triu_indices(n_points, 1)
        n_frames = max(_DISTANCES_IN_ALL // len(first), 12)
        clips = clips[:: len(clips) * 12 // n_frames + 1]
        measures = [
            self._measure(clip[:: len(clip) * len(clips) // n_frames + 1], first, second) for clip in clips
        ]
        lengths, wobble, motion = mean_known(np.array(measures))
        slack = np.sqrt(wobble) / np.where(lengths > 0, lengths, np.nan)
        # Two points that move on their own pass a third of their variance on to their distance.
        linked = (slack < 0.15) & (wobble < 0.1 * motion / 3)
        n_linked = len(np.union1d(first[linked], second[linked]))
        self.is_jointed_body = n_linked >= max(n_points / 3, FEWEST_MARKERS) and np.mean(slack > 0.01) > 0.05
        table, number = np.full((n_points, n_points), np.inf), np.zeros((n_points, n_points), dtype=int)
        table[first, second] = table[second, first] = np.nan_to_num(slack, nan=np.inf).round(9)
        number[first, second] = number[second, first] = np.arange(len(first))
        partners = table.argsort(axis=1, kind="stable")[:, :_PARTNERS]
        chosen = np.unique(
            np.take_along_axis(number, partners, 1)[np.take_along_axis(table, partners, 1) < 0.15]
        )
        self.pairs, self.lengths = np.column_stack([first[chosen], second[chosen]]), lengths[chosen]

    @staticmethod
    def _measure(points: Points, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        distances = np.array([pdist(frame) for frame in points])
        lengths = mean_known(distances)
        motion = mean_known((points - mean_known(points)) ** 2).sum(axis=-1)
        measures = np.array([lengths, mean_known((distances - lengths) ** 2), motion[first] + motion[second]])
        return np.where((~np.isnan(distances)).sum(axis=0) >= 2, measures, np.nan)


def find_up(points: Points, names: Sequence[str]) -> str | None:
    """The vertical axis, or None if the points do not tell.

    It is the one along which the body stands. For a body that lies or goes on all fours, or for several
    bodies, it is the one on which the lowest point stays at 0.
    """
    seen = (~np.isnan(points).any(axis=-1)).sum(axis=1)
    points = points[seen >= max(np.median(seen), 3)]
    if not len(points):
        return None
    low, high = np.nanmin(points, axis=1), np.nanmax(points, axis=1)
    extent = np.median(high - low, axis=0)
    is_floor = np.any([np.quantile(np.abs(end), 0.6, axis=0) < 0.08 * extent for end in (low, high)], axis=0)
    is_aloft = np.median(low * high, axis=0) > 0
    for axis in _trunk_axis(points, names) or _long_axis(points, extent):
        if is_floor[axis] or is_aloft[axis] or not is_floor.any():
            return "xyz"[axis]
    return "xyz"[np.argmax(extent * is_floor)] if is_floor.any() else None


def _trunk_axis(points: Points, names: Sequence[str]) -> list[int]:
    """The axis that mostly leads from the hips to the chest, if the names say which markers those are."""
    chest, hips = ([bool(words.search(name)) for name in names] for words in (_CHEST, _HIPS))
    trunk = mean_known(points[:, chest], axis=1) - mean_known(points[:, hips], axis=1)
    lengths = np.linalg.norm(trunk, axis=1, keepdims=True)
    direction = mean_known(trunk / np.where(lengths > 0, lengths, np.nan))
    return np.flatnonzero(np.abs(direction) > 0.75).tolist()


def _long_axis(points: Points, extent: np.ndarray) -> list[int]:
    """The axis along which the body is clearly longest, if its middle does not travel along it."""
    longest, second, _ = np.argsort(-extent)
    is_level = np.nanmean(points[..., longest], axis=1).std() < 0.3 * extent[longest]
    return [longest] if is_level and extent[longest] > 1.15 * extent[second] else []
