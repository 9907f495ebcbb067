"""From the spread of body features to the spread of channels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.motion.body import Body
from latentmotion.motion.gaps import mean_known
from latentmotion.motion.joint_layout import JointLayout
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.recording import Recording
from latentmotion.motion.rotations import wrap
from latentmotion.motion.travel import floor_axes

# A larger change of an angle, in radians, is a flip between two ways to write one rotation.
_LARGEST_CHANGE = 1.5
# The error of a rotation spills over into an angle that hardly moves by itself, by this share.
_SPILL = 0.15
# Models foresee where a limb goes better than how its joints share that movement.
_SHARING_DOUBT = 1.5


@dataclass(frozen=True, eq=False)
class UsualChanges:
    """Mean squared changes over a fraction of a second in training, in radians and body radii.

    The errors of neighbouring joints go together, which a spread per feature cannot say: taken as
    independent, they would spin every short bone. So an angle is held to be as uncertain, against its usual
    change, as the features of its joint are against theirs.
    """

    features: Float[np.ndarray, " feature"]
    channels: Float[np.ndarray, " channel"]

    @classmethod
    def of(cls, changes: Iterable[tuple[np.ndarray, np.ndarray]]) -> UsualChanges:
        """From blocks of changes in the features and in the channels."""
        features, channels = map(np.concatenate, zip(*changes, strict=True))
        channels = np.where(np.abs(wrap(channels)) < _LARGEST_CHANGE, wrap(channels), np.nan)
        return cls(np.nan_to_num(mean_known(features**2)), np.nan_to_num(mean_known(channels**2)))


class VarianceMap:
    """From variances of body features to those of channels, in radians and body radii.

    Attributes:
        gains: Shape (features, channels).
        drifts: 1 for each channel that moves with the body's place on the floor.
    """

    def __init__(self, body: Body, usual: UsualChanges, like: Recording) -> None:
        self._own = own = body.features_by_column(like)
        self.gains = np.zeros((len(usual.features), len(usual.channels)))
        self.drifts = np.zeros(len(usual.channels))
        *level, vertical = floor_axes(body.up)
        for column in body.points.flat:
            self.gains[own[column], column] = len(body.points) / len(own[column])
        self.drifts[body.points[:, level]] = 1
        if not isinstance(body.layout, JointLayout):
            return
        rig, layout = Rig.of(like), body.layout
        for joint in layout.joints:
            columns = np.setdiff1d(rig.rotation_columns[joint], -1)
            changes = np.maximum(usual.channels[columns], _SPILL**2 * usual.channels[columns].max())
            self._add_angles(columns, changes * (1 if joint == layout.anchor else _SHARING_DOUBT**2), usual)
        for (joint, axis), weight in zip(layout.slides, layout.slide_weights, strict=True):
            column = rig.translation_columns[joint, axis]
            self.gains[own[column], column] = weight**-2
        self.drifts[np.setdiff1d(rig.translation_columns[layout.anchor, level], -1)] = 1
        if (height := rig.translation_columns[layout.anchor, vertical]) >= 0:
            self.gains[own[height], height] = 1

    def _add_angles(self, columns: np.ndarray, changes: np.ndarray, usual: UsualChanges) -> None:
        """Swing, twist and, for the anchor, turning have an equal say."""
        groups = [group for group in np.split(np.array(self._own[columns[0]]), [3, 6]) if len(group)]
        sums = np.array([usual.features[group].sum() for group in groups])
        for group, total in zip(groups, sums + 1e-4 * sums.sum() + 1e-12, strict=True):
            self.gains[group[:, None], columns] = changes / len(groups) / total
