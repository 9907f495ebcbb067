"""How the joints of a skeleton become features that are weighed as a viewer would weigh them.

Each joint that turns carries two unit vectors, along and across its bones. They are free of Euler angles, so
they are continuous everywhere. One triangular matrix mixes them, such that the distance between two rows of
features is the root mean square distance between the two bodies, taken as wires of even weight.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from latentmotion.motion.gaps import Rows, first_known, range_of
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Skeleton
from latentmotion.motion.travel import floor_axes

# A twist moves no point of a wire. It counts as this share of the same swing, as limbs have a thickness.
_TWIST_SHARE = 0.25
# Even a joint with no bone counts by this many body radii a radian, so that it can be restored.
_SHORTEST_LEVER = 0.004
# A translation that moves by less than this many body radii within each clip is a bone's length, and a joint
# that turns by less than this many radians in all of them is stiff, as fingers are without gloves.
_STILL = 1e-3


@dataclass(frozen=True, eq=False)
class JointLayout:
    """The part of the body features that comes from a skeleton's rotation and translation channels.

    Attributes:
        skeleton: The skeleton whose proportions stand for every performer's.
        anchor: The joint that carries the body about, usually the hips.
        upright: Two vectors in the anchor's frame that lie level in a usual pose.
        joints: The anchor, and the joints below it that turn in training.
        axes: Two orthogonal unit vectors in each one's frame.
        mixing: From those vectors in the body's frame to features.
        slides: Joint and axis of each translation channel that moves within a clip.
        slide_weights: The root of the share of the body that each of them carries.
        usual: A training frame, for the angles of the joints that are no feature.
    """

    skeleton: Skeleton
    anchor: int
    upright: Float[np.ndarray, "3 2"]
    joints: Int[np.ndarray, " joint"]
    axes: Float[np.ndarray, "joint 3 2"]
    mixing: Float[np.ndarray, "vector vector"]
    slides: Int[np.ndarray, "slide 2"]
    slide_weights: Float[np.ndarray, " slide"]
    usual: Float[np.ndarray, " channel"]

    @classmethod
    def fit(cls, like: Recording, samples: Sequence[Recording]) -> JointLayout | None:
        """Learn from a few frames of some clips in the layout of `like`. None if no bone turns."""
        rig = Rig.of(like)
        skeleton = rig.skeleton
        if not len(rig.turned) or not skeleton.size:
            return None
        reach = np.nan_to_num(np.fmax.reduce([range_of(clip.values) for clip in samples])) * rig.scales
        reach = np.where(rig.translation_columns >= 0, reach[rig.translation_columns], 0)
        anchor = _find_anchor(skeleton, reach)
        wire = Wire(skeleton, anchor)
        swing = range_of(np.concatenate([clip.values for clip in samples])) * rig.scales
        is_lively = np.where(rig.rotation_columns >= 0, swing[rig.rotation_columns], 0).max(axis=1) > _STILL
        joints = rig.turned[(rig.turned == anchor) | ((rig.turned > anchor) & is_lively[rig.turned])]
        if not len(joints) or not wire.length:
            return None
        slides = np.argwhere((reach > _STILL * wire.radius) & wire.has_bone[:, None])
        slide_weights = np.sqrt(wire.carried[slides[:, 0]]) + _SHORTEST_LEVER
        own = np.concatenate([clip.values for clip in samples if clip.skeleton == skeleton])
        upright, usual = _find_upright(rig, own, anchor), first_known(own, np.zeros(len(swing)))
        return cls(skeleton, anchor, upright, joints, *_weigh(wire, joints), slides, slide_weights, usual)

    @property
    def names(self) -> list[str]:
        """Of the features. In floor axes, x and y are level and z is up."""
        names = self.skeleton.names
        vectors = [
            f"{names[j]}_{way}_{axis}" for j in self.joints for way in ("along", "across") for axis in "xyz"
        ]
        return [*vectors, *(f"{names[j]}_slide_{'xyz'[axis]}" for j, axis in self.slides), "height"]


class Wire:
    """A skeleton at rest, from its anchor on, as a wire whose weight adds up to 1.

    Attributes:
        masses: Half of each bone that meets a joint.
        below: Whether the joint of the column is the row's joint or hangs from it.
        carried: The weight that hangs from each joint.
        radius: The root mean square distance of the wire from its middle, in the skeleton's unit.
    """

    def __init__(self, skeleton: Skeleton, anchor: int) -> None:
        self.parents = np.array(skeleton.parents)
        self.has_bone: Bool[np.ndarray, " joint"] = self.parents >= anchor
        self.offsets = skeleton.offsets * self.has_bone[:, None]
        lengths = np.linalg.norm(self.offsets, axis=1)
        self.length = float(lengths.sum())
        ends = lengths + np.bincount(self.parents[self.has_bone], lengths[self.has_bone], len(lengths))
        self.masses = ends / (2 * self.length or 1)
        self.below = np.eye(len(lengths), dtype=bool)
        for joint in np.flatnonzero(self.has_bone)[::-1]:
            self.below[self.parents[joint]] |= self.below[joint]
        self.carried = self.below @ self.masses
        rest = self.below.T @ self.offsets
        self.radius = float(np.sqrt(self.masses @ ((rest - self.masses @ rest) ** 2).sum(axis=1)))

    def bones_of(self, joints: np.ndarray) -> Bool[np.ndarray, "joint bone"]:
        """Which bones, each named by its far end, are fixed to each of the turning `joints`."""
        owner = np.full(len(self.parents), -1)
        for joint in np.flatnonzero(self.has_bone):
            parent = self.parents[joint]
            owner[joint] = parent if parent in joints else owner[parent]
        return owner == joints[:, None]


def _find_anchor(skeleton: Skeleton, reach: Float[np.ndarray, "joint 3"]) -> int:
    """The root, unless it is a mere reference on the floor from which the hips move freely."""
    anchor, parents = 0, skeleton.parents
    while parents.count(anchor) == 1 and parents.index(anchor) == anchor + 1:
        if reach[anchor + 1].max() <= _STILL * skeleton.size:
            break
        anchor += 1
    return anchor


def _find_upright(rig: Rig, values: Rows, anchor: int) -> Float[np.ndarray, "3 2"]:
    """The two axes of the anchor's frame that are not the one that usually points up."""
    values = values[:: len(values) // 500 + 1]
    orientations, _ = rig.to_world(rig.rotations(values), rig.translations(values))
    vertical = np.nansum(orientations[:, anchor, floor_axes(rig.skeleton.up)[2]], axis=0)
    nearest = int(np.abs(vertical).argmax())
    level = floor_axes("xyz"[nearest])[:2]
    return np.eye(3)[:, level if vertical[nearest] >= 0 else level[::-1]]


def _weigh(wire: Wire, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's two vectors, and the matrix that mixes them."""
    offsets, fixed = wire.offsets / wire.radius, wire.bones_of(joints)
    moments = np.einsum("jb,b,bx,by->jxy", fixed, wire.carried, offsets, offsets)
    # Any direction across a single bone would do; an uneven nudge makes the choice repeatable.
    nudge = 1e-4 * (np.trace(moments, axis1=1, axis2=2)[:, None, None] + 1e-6) * np.diag([1.0, 0.31, 0.53])
    sizes, axes = (part[..., :0:-1] for part in np.linalg.eigh(moments + nudge))
    axes = axes * np.sign(np.einsum("x,jxv->jv", [1.0, 0.83, 0.71], axes))[:, None]
    # How far each point of the wire lies along each vector.
    levers = np.einsum("jb,bx,jxv->jvb", fixed, offsets, axes).reshape(2 * len(joints), -1) @ wire.below
    least = _SHORTEST_LEVER**2 + sizes[:, :1] * [0, _TWIST_SHARE**2]
    metric = (levers * wire.masses) @ levers.T + np.diag(least.ravel())
    # Factored from the tips inwards, a joint's features hold only itself and the joints that it hangs from.
    return axes, np.linalg.cholesky(metric[::-1, ::-1])[::-1, ::-1].T.copy()
