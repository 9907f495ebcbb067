"""From channels to joint rotations and positions, and from rotations back to channels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording
from latentmotion.motion.rotations import (
    EulerOrders,
    continuous_quaternions,
    matrix_to_quaternion,
    quaternion_to_matrix,
)
from latentmotion.motion.skeleton import QUATERNION, Joint, Skeleton
from latentmotion.motion.units import factor_between

FRAMES_AT_ONCE = 512


class Rig:
    """A skeleton bound to the columns of a table, so that each call is a few array operations.

    Angles are in degrees unless their unit is "rad". Lengths come out in the skeleton's unit.

    Attributes:
        rotation_columns: Shape (joints, 4): the columns that turn each joint, padded with -1.
        translation_columns: Shape (joints, 3), with -1 where there is no such channel.
        point_columns: Shape (joints, 3): the columns of each joint's place in the world, or -1.
        turned: The joints that have a rotation channel.
        scales: Per column, the factor to radians or to the skeleton's unit.
    """

    def __init__(
        self, skeleton: Skeleton, channels: Sequence[str], units: Sequence[str] | None = None
    ) -> None:
        column = {name: index for index, name in enumerate(channels) if name}
        joints = skeleton.joints

        def find(names: Sequence[Sequence[str]]) -> np.ndarray:
            return np.array([[column.get(name, -1) for name in row] for row in names], int)

        self.skeleton = skeleton
        self.translation_columns = find([joint.translation for joint in joints])
        self.point_columns = find([joint.point for joint in joints])
        self.point_columns[(self.point_columns < 0).any(1)] = -1
        slots = [_rotation_slots(joint, column) for joint in joints]
        self.rotation_columns = find([names for _, names, _ in slots])
        self.turned = np.flatnonzero((self.rotation_columns >= 0).any(1))
        self._quaternions = np.flatnonzero(self.rotation_columns[:, 3] >= 0)
        self._eulers = np.setdiff1d(self.turned, self._quaternions)
        self._orders = EulerOrders([slots[joint][0] for joint in self._eulers])
        self._angle_columns = self.rotation_columns[self._eulers, :3]
        self.scales = self._scales(units or [""] * len(channels))
        signs = np.array([slots[joint][2] for joint in self._eulers]).reshape(-1, 3)
        self._to_radians = signs * self.scales[self._angle_columns]
        axes = np.array([joint.axes for joint in joints])
        self._axes = quaternion_to_matrix(axes) if axes[:, 1:].any() else None
        self._offsets = skeleton.offsets
        self._levels = _levels(skeleton.parents)

    @classmethod
    def of(cls, recording: Recording) -> Rig:
        if recording.skeleton is None or recording.channels is None:
            raise InputError(f"{recording.name} has no skeleton")
        return cls(recording.skeleton, recording.channels, recording.units)

    def _scales(self, units: Sequence[str]) -> np.ndarray:
        scales = np.array([factor_between(unit, self.skeleton.unit) or 1.0 for unit in units])
        for column in self._angle_columns[self._angle_columns >= 0]:
            scales[column] = 1.0 if units[column] == "rad" else np.pi / 180
        return scales

    def _angles(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._angle_columns >= 0, values[..., self._angle_columns] * self._to_radians, 0.0)

    def rotations(
        self, values: Float[np.ndarray, "*batch channels"]
    ) -> Float[np.ndarray, "*batch joints 3 3"]:
        """Each joint's rotation in its parent's frame; NaN where one of its channels is."""
        turns = np.empty((*values.shape[:-1], len(self._offsets), 3, 3))
        turns[...] = np.eye(3)
        if len(self._eulers):
            turns[..., self._eulers, :, :] = self._orders.to_matrix(self._angles(values))
        if len(self._quaternions):
            quaternions = values[..., self.rotation_columns[self._quaternions]]
            turns[..., self._quaternions, :, :] = quaternion_to_matrix(quaternions)
        return turns if self._axes is None else self._axes @ turns @ self._axes.mT

    def translations(
        self, values: Float[np.ndarray, "*batch channels"]
    ) -> Float[np.ndarray, "*batch joints 3"]:
        """Each joint's place in its parent's frame."""
        columns = self.translation_columns
        return np.where(columns >= 0, values[..., columns] * self.scales[columns], self._offsets)

    def to_world(
        self,
        rotations: Float[np.ndarray, "*batch joints 3 3"],
        translations: Float[np.ndarray, "*batch joints 3"],
    ) -> tuple[Float[np.ndarray, "*batch joints 3 3"], Float[np.ndarray, "*batch joints 3"]]:
        """Forward kinematics: local rotations and translations as orientations and places in the world."""
        orientations, places = rotations.copy(), translations.copy()
        for joints, parents in self._levels:
            above = orientations[..., parents, :, :]
            places[..., joints, :] = places[..., parents, :] + (above @ places[..., joints, :, None])[..., 0]
            orientations[..., joints, :, :] = above @ orientations[..., joints, :, :]
        return orientations, places

    def positions(self, values: Float[np.ndarray, "*batch channels"]) -> Float[np.ndarray, "*batch joints 3"]:
        """Each joint's place in the world: as recorded where it was, or else by forward kinematics.

        In a body of points alone, one whose channels are absent is NaN.
        """
        columns = self.point_columns
        recorded = np.where(columns >= 0, values[..., columns] * self.scales[columns], np.nan)
        if not len(self.turned) and (self.translation_columns < 0).all():
            return recorded
        _, places = self.to_world(self.rotations(values), self.translations(values))
        return np.where(columns >= 0, recorded, places)

    def with_rotations(
        self,
        values: Float[np.ndarray, "*batch frames channels"],
        rotations: Float[np.ndarray, "*batch frames joints 3 3"],
        start: Float[np.ndarray, "*batch channels"] | None = None,
    ) -> Float[np.ndarray, "*batch frames channels"]:
        """A copy of `values` whose rotation channels give these local rotations.

        Angles and quaternions go on from the row `start` (by default, from zero) without a jump. A joint
        with fewer than three angles loses the part of its rotation that they cannot express.
        """
        values = np.array(values, dtype=float)
        start = np.zeros(values.shape[-1]) if start is None else start
        turns = rotations if self._axes is None else self._axes.mT @ rotations @ self._axes
        if len(self._eulers):
            present = self._angle_columns >= 0
            angles = self._orders.to_angles(turns[..., self._eulers, :, :])
            angles = self._orders.continuous(angles, self._angles(start), is_free=present.sum(1) == 3)
            values[..., self._angle_columns[present]] = (angles / self._to_radians)[..., present]
        if len(self._quaternions):
            columns = self.rotation_columns[self._quaternions]
            quaternions = matrix_to_quaternion(turns[..., self._quaternions, :, :])
            values[..., columns] = continuous_quaternions(quaternions, start[..., columns])
        return values


def joint_positions(recording: Recording) -> Float[np.ndarray, "frames joints 3"]:
    """Where each joint of `recording.skeleton` is in the world, in the skeleton's unit."""
    rig = Rig.of(recording)
    positions = np.empty((len(recording), len(rig.skeleton), 3))
    for first in range(0, len(recording), FRAMES_AT_ONCE):
        frames = slice(first, first + FRAMES_AT_ONCE)
        positions[frames] = rig.positions(recording.values[frames])
    return positions


def turning_rig(recording: Recording) -> Rig | None:
    """The recording's rig, if any of its channels turn a joint."""
    rig = Rig.of(recording) if recording.skeleton and recording.channels else None
    return rig if rig is not None and len(rig.turned) else None


def as_points(recording: Recording) -> Recording:
    """The same take with joint positions for channels: `Hips_x`, `Hips_y` and so on."""
    body = Rig.of(recording).skeleton
    return recording.replace(
        values=joint_positions(recording).reshape(len(recording), 3 * len(body)),
        channels=[name for joint in body.joints for name in joint.point],
        units=body.unit,
        skeleton=Skeleton([Joint(j.name, j.parent, j.offset) for j in body.joints], body.up, body.unit),
    )


def _rotation_slots(joint: Joint, present: dict[str, int]) -> tuple[str, list[str], list[float]]:
    """A full Euler order for the joint's channels that are present, with a channel and a sign per slot."""
    if joint.order == QUATERNION:
        return "", list(joint.rotation) if all(name in present for name in joint.rotation) else [""] * 4, []
    turns = [
        turn for turn in zip(joint.order, joint.rotation, joint.signs, strict=False) if turn[1] in present
    ]
    idle = [(axis, "", 1.0) for axis in "XYZ" if all(axis != turn[0] for turn in turns)]
    # Only the middle angle is limited to a quarter turn, so an idle axis goes there.
    axes, names, signs = zip(*turns[:1], *idle, *turns[1:], strict=True)
    return "".join(axes), [*names, ""], list(signs)


def _levels(parents: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The joints at each depth below the roots, with their parents."""
    depths: list[int] = []
    for parent in parents:
        depths.append(0 if parent < 0 else depths[parent] + 1)
    levels = [np.flatnonzero(np.array(depths) == depth) for depth in range(1, max(depths) + 1)]
    return [(joints, np.array(parents)[joints]) for joints in levels]
