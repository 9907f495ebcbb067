"""The Xsens MVN body: its segments, its joints and what its joint angles mean.

Joint angles turn about anatomical axes, from a pose with the arms down and the palms forward. Orientations
since MVNX 4, and the points on segments in every version, count from a T-pose instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.motion.rotations import EulerOrders, quaternion_to_matrix
from latentmotion.motion.skeleton import QUATERNION, Joint


class Link(NamedTuple):
    """A joint, and the segments on its two sides."""

    name: str
    parent: str
    child: str


def _chain(parent: str, side: str, joints: str, segments: str) -> list[Link]:
    children = [side + segment for segment in segments.split()]
    names = [f"j{side}{joint}" for joint in joints.split()]
    return [Link(*link) for link in zip(names, [parent, *children], children, strict=False)]


_SIDES = ("Right", "Left")
_ARM = ("T4Shoulder Shoulder Elbow Wrist", "Shoulder UpperArm ForeArm Hand")
_LEG = ("Hip Knee Ankle BallFoot", "UpperLeg LowerLeg Foot Toe")
LINKS = (
    *_chain("Pelvis", "", "L5S1 L4L3 L1T12 T9T8 T1C7 C1Head", "L5 L3 T12 T8 Neck Head"),
    *(link for side in _SIDES for link in _chain("T8", side, *_ARM)),
    *(link for side in _SIDES for link in _chain("Pelvis", side, *_LEG)),
)
SEGMENTS = ("Pelvis", *(link.child for link in LINKS))
TIPS = {"Head": "pTopOfHead"} | {
    f"{side}{segment}": f"p{side}{point}"
    for side in _SIDES
    for segment, point in (("Hand", "TopOfHand"), ("Toe", "Toe"))
}
_ANATOMICAL_AXES = (np.sqrt(0.5), np.sqrt(0.5), 0.0, 0.0)  # x forward, y up, z to the right
_ARMS_DOWN = {
    "RightUpperArm": (1, -1, 0, 0),
    "RightForeArm": (1, -1, 1, 1),
    "RightHand": (1, -1, 1, 1),
    "LeftUpperArm": (1, 1, 0, 0),
    "LeftForeArm": (1, 1, 1, -1),
    "LeftHand": (1, 1, 1, -1),
}


def anatomical_frames(segments: Sequence[str]) -> Float[np.ndarray, "segments 3 3"]:
    """Each segment's frame for joint angles, as seen from its T-pose frame."""
    return quaternion_to_matrix(np.array([_ARMS_DOWN.get(name, (1, 0, 0, 0)) for name in segments], float))


def _signs(segment: str) -> tuple[int, int, int]:
    """For the angles about z, x and y: Xsens counts flexion, abduction and inward rotation as positive."""
    flexion = -1 if segment.endswith(("LowerLeg", "Toe")) else 1
    if segment.startswith("Right"):
        return flexion, -1, 1
    return (flexion, 1, -1) if segment.startswith("Left") else (-1, 1, 1)


def root_joint(segment: str) -> Joint:
    rotation = [f"{segment}_q{axis}" for axis in "wxyz"]
    return Joint(segment, order=QUATERNION, rotation=rotation, translation=[f"{segment}_t{a}" for a in "xyz"])


def angle_joint(link: Link, parent: int, offset: Sequence[float]) -> Joint:
    rotation = [f"{link.name}_r{axis}" for axis in "zxy"]
    return Joint(link.child, parent, offset, "ZXY", rotation, signs=_signs(link.child), axes=_ANATOMICAL_AXES)


class JointAngles:
    """Computes what MVN exports as `jointAngle` from the segments' orientations."""

    def __init__(self, segments: Sequence[str], links: Sequence[Link], *, from_t_pose: bool) -> None:
        self._parents = [segments.index(link.parent) for link in links]
        self._children = [segments.index(link.child) for link in links]
        axes = quaternion_to_matrix(np.array(_ANATOMICAL_AXES))
        self._frames = anatomical_frames(segments) @ axes if from_t_pose else axes
        self._orders = EulerOrders(["ZXY"] * len(links))
        self._signs = np.array([_signs(link.child) for link in links])

    def __call__(
        self, orientations: Float[np.ndarray, "*batch segments 4"]
    ) -> Float[np.ndarray, "*batch joints 3"]:
        """Degrees about x, y and z."""
        frames = quaternion_to_matrix(orientations) @ self._frames
        turns = frames[..., self._parents, :, :].mT @ frames[..., self._children, :, :]
        return np.degrees(self._orders.to_angles(turns) * self._signs)[..., [1, 2, 0]]
