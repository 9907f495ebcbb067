"""From the spread of body features to the spread of channels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.motion.body import TRAVEL_NAMES, Body
from latentmotion.motion.joint_layout import JointLayout
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.marker_detection import mean_known
from latentmotion.motion.recording import Recording
from latentmotion.motion.rotations import wrap
from latentmotion.motion.travel import floor_axes

# A larger change of an angle, in radians, is a flip between two ways to write one rotation.
_LARGEST_CHANGE = 1.5


@dataclass(frozen=True, eq=False)
class UsualChanges:
    """Mean squared changes over a fraction of a second in training, in radians and body radii.

    The errors of neighbouring joints go together, which a spread per feature cannot say: taken as independent,
    they would spin every short bone. So an angle is held to be as uncertain, against its usual change, as the
    features of its joint are against theirs.
    """

    features: Float[np.ndarray, " feature"]
    channels: Float[np.ndarray, " channel"]

    @classmethod
    def of(cls, changes: Iterable[tuple[np.ndarray, np.ndarray]]) -> UsualChanges:
        """From blocks of changes in the features and in the channels."""
        features, channels = map(np.concatenate, zip(*changes, strict=True))
        channels = np.where(np.abs(wrap(channels)) < _LARGEST_CHANGE, wrap(channels), np.nan)
        return cls(np.nan_to_num(mean_known(features**2)), np.nan_to_num(mean_known(channels**2)))


def variance_map(
    body: Body, usual: UsualChanges, like: Recording
) -> tuple[Float[np.ndarray, "feature channel"], Float[np.ndarray, " channel"]]:
    """From variances of features to those of channels, and a 1 for each channel that drifts with the body."""
    own = body.features_by_column(like)
    gains, drifts = np.zeros((len(usual.features), len(usual.channels))), np.zeros(len(usual.channels))
    level = floor_axes(body.up)[:2]
    for column in body.points.flat:
        gains[own[column], column] = len(body.points) / len(own[column])
    drifts[body.points[:, level]] = 1
    if isinstance(body.layout, JointLayout):
        rig, layout = Rig.of(like), body.layout
        for column in np.setdiff1d(rig.rotation_columns[layout.joints], -1):
            groups = [group for group in np.split(np.array(own[column]), [3, 6]) if len(group)]
            usual_sums = np.array([usual.features[group].sum() for group in groups])
            for group, usual_sum in zip(groups, usual_sums, strict=True):
                gains[group, column] = (
                    usual.channels[column] / len(groups) / (usual_sum + 1e-4 * usual_sums.sum() + 1e-12)
                )
        for (joint, axis), weight in zip(layout.slides, layout.slide_weights, strict=True):
            column = rig.translation_columns[joint, axis]
            gains[own[column], column] = weight**-2
        for column in np.setdiff1d(rig.translation_columns[layout.anchor], -1):
            is_level = own[column][0] >= len(usual.features) - len(TRAVEL_NAMES)
            drifts[column], gains[own[column], column] = is_level, not is_level
    return gains, drifts
