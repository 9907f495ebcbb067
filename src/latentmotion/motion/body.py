"""What makes a recording a body, and which channels give which of its features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Int

from latentmotion.motion.joint_layout import JointLayout
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.marker_detection import FEWEST_MARKERS, MOST_MARKERS, Rigidity, find_points, find_up
from latentmotion.motion.marker_layout import FEWEST_TO_LOCATE, MarkerLayout
from latentmotion.motion.matching import point_name
from latentmotion.motion.recording import Recording
from latentmotion.motion.travel import floor_axes
from latentmotion.motion.units import measure_of

TRAVEL_NAMES = ("travel_x", "travel_y", "turning")


@dataclass(frozen=True, eq=False)
class Body:
    """Features that hold a body's pose, travel and turning, but not its place, heading or size.

    They are the joints' features if it has joints, then three for each point, then `TRAVEL_NAMES`.

    Attributes:
        layout: What locates and measures the body: its skeleton, or else its markers.
        points: The columns of markers and other places in the world.
        up: The vertical axis of recordings that have no skeleton to say so.
    """

    layout: JointLayout | MarkerLayout
    points: Int[np.ndarray, "point 3"]
    up: str

    @classmethod
    def detect(cls, like: Recording, samples: Sequence[Recording]) -> Body | None:
        """The skeleton or body markers, if any, in a few frames of some clips in the layout of `like`."""
        if not like.channels:
            return None
        points = find_points(like)
        joints = JointLayout.fit(like, samples) if like.skeleton else None
        if not joints:
            return cls._of_markers(like, samples, points)
        rig = Rig.of(like)
        is_placed = (rig.translation_columns[joints.anchor] >= 0).any()
        if not is_placed and (markers := cls._of_markers(like, samples, points)):
            return markers
        other_roots = rig.translation_columns[np.array(rig.skeleton.parents) < 0][1:]
        return cls(joints, np.vstack([points, other_roots[(other_roots >= 0).all(axis=1)]]), rig.skeleton.up)

    @classmethod
    def _of_markers(cls, like: Recording, samples: Sequence[Recording], points: np.ndarray) -> Body | None:
        """Points that a skeleton names are taken at its word; others must behave like a body."""
        declared = like.skeleton if like.skeleton and (Rig.of(like).point_columns >= 0).any() else None
        if not (FEWEST_TO_LOCATE if declared else FEWEST_MARKERS) <= len(points) <= MOST_MARKERS:
            return None
        clips = [clip.values[:, points] for clip in samples]
        clips = [np.where(np.isnan(clip).any(axis=-1, keepdims=True), np.nan, clip) for clip in clips]
        rigidity = Rigidity(clips)
        if not (len(rigidity.pairs) if declared else rigidity.is_jointed_body):
            return None
        names = [(like.channels or ())[column].rpartition(":")[2] for column in points[:, 0]]
        up = declared.up if declared else find_up(np.concatenate(clips), names)
        if up is None:
            return None
        return cls(MarkerLayout.fit([clip[..., floor_axes(up)] for clip in clips], rigidity), points, up)

    def names(self, channels: Sequence[str]) -> list[str]:
        """Of the features."""
        points = [f"{point_name(channels[x])}_body_{axis}" for x, _, _ in self.points for axis in "xyz"]
        return [*(self.layout.names if isinstance(self.layout, JointLayout) else ()), *points, *TRAVEL_NAMES]

    def features_by_column(self, like: Recording) -> dict[int, list[int]]:
        """The columns that the body takes over, each with the features that stand for it."""
        found: dict[int, list[int]] = {}
        n_features = len(self.names(like.channels or ()))
        first_point = n_features - len(TRAVEL_NAMES) - self.points.size
        if isinstance(self.layout, JointLayout):
            rig, layout = Rig.of(like), self.layout
            found = {column: [] for column in np.hstack([rig.rotation_columns, rig.translation_columns]).flat}
            for index, joint in enumerate(layout.joints):
                own = [*range(6 * index, 6 * index + 6), *([n_features - 1] * int(joint == layout.anchor))]
                found |= dict.fromkeys(rig.rotation_columns[joint], own)
            for index, (joint, axis) in enumerate(layout.slides):
                found[rig.translation_columns[joint, axis]] = [6 * len(layout.joints) + index]
            *level, vertical = rig.translation_columns[layout.anchor, floor_axes(self.up)]
            found |= {vertical: [first_point - 1]} | {
                column: [n_features - 3, n_features - 2] for column in level
            }
        for index, (*level, vertical) in enumerate(self.points[:, floor_axes(self.up)]):
            first = first_point + 3 * index
            found |= {vertical: [first + 2]} | {column: [first, first + 1] for column in level}
        return {int(column): features for column, features in found.items() if column >= 0}


def seen_as(clip: Recording, columns: np.ndarray, layout: Recording) -> Recording:
    """A recording of no frames that describes `clip` once its `columns` are in the layout's order and units.

    The skeleton stays the performer's own, and the channels are spelt as it spells them.
    """
    owner = clip if clip.skeleton is not None and clip.channels else layout
    own_units = [clip.units[column] for column in columns] if clip.units else [""] * len(columns)
    units = [unit or own for unit, own in zip(layout.units or own_units, own_units, strict=True)]
    channels, skeleton = layout.channels, owner.skeleton
    if skeleton is not None and channels and owner.channels:
        spelling = {
            name.casefold(): name for joint in skeleton.joints for name in (*joint.channels, *joint.point)
        }
        spelling |= {name: name for name in skeleton.channels}
        channels = [spelling.get(name) or spelling.get(name.casefold(), name) for name in channels]
        lengths = (unit for unit in owner.units or () if measure_of(unit)[0] == "length")
        skeleton = skeleton if skeleton.unit else replace(skeleton, unit=next(lengths, ""))
    return Recording(layout.values[:0], channels, units, clip.rate, None, skeleton, source=clip.source)
