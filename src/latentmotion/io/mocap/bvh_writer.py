"""Write any recording with joint rotations as BVH."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.atomic import replacing
from latentmotion.io.checks import lacks_rate
from latentmotion.io.clock import with_lost_frames_as_gaps
from latentmotion.io.names import distinct
from latentmotion.messages import warn
from latentmotion.motion.kinematics import FRAMES_AT_ONCE, Rig, turning_rig
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import END_SUFFIX, QUATERNION, Joint, Skeleton


def write_bvh(path: Path, recording: Recording) -> None:
    """Write a BVH file whose joints are where the recording's are, in the same axes and length unit."""
    recording = with_lost_frames_as_gaps(recording)
    rig = _check(path, recording)
    target = Skeleton(list(_bvh_joints(rig.skeleton)))
    children: dict[int, list[int]] = {joint: [] for joint in range(-1, len(target))}
    for joint, parent in enumerate(target.parents):
        children[parent].append(joint)
    channels: list[str] = []
    hierarchy = [line for root in children[-1] for line in _describe(target, children, root, channels)]
    values = _convert(recording, rig, Rig(target, channels))
    timing = [f"Frames: {len(values)}", f"Frame Time: {1 / (recording.rate or 1):.10f}"]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.write("\n".join(["HIERARCHY", *hierarchy, "MOTION", *timing, ""]))
        np.savetxt(file, values, fmt="%.10g")


def _check(path: Path, recording: Recording) -> Rig:
    if (rig := turning_rig(recording)) is None:
        raise InputError(
            f"{path}: BVH holds joint rotations, and {recording.name} has none; use C3D, TRC or CSV"
        )
    if recording.rate is None:
        raise lacks_rate(f"{path}: BVH", recording)
    used = np.setdiff1d(np.hstack([rig.rotation_columns, rig.translation_columns]), [-1])
    gaps = used[~np.isfinite(recording.values).all(0)[used]]
    if len(gaps):
        gap = f"{recording.channel_name(gaps[0])} of {recording.name}"
        raise InputError(
            f"{path}: BVH cannot mark gaps, and {gap} has some; fill them first, or use C3D or CSV"
        )
    if others := sorted(set(range(recording.values.shape[1])) - set(used)):
        left_out = (
            f"{len(others)} that move no joint were left out, such as {recording.channel_name(others[0])}"
        )
        warn(f"{path}: BVH holds joint channels only; {left_out}")
    return rig


def _is_plain(joint: Joint) -> bool:
    """Whether BVH means the same by the joint's angles as the joint does."""
    return joint.order != QUATERNION and min(joint.signs) > 0 and not any(joint.axes[1:])


def _bvh_joints(skeleton: Skeleton) -> Iterator[Joint]:
    names = distinct(re.sub(r"[{}\r\n]", "_", name).strip() or "joint" for name in skeleton.names)
    inner = set(skeleton.parents)
    for index, (name, joint) in enumerate(zip(names, skeleton.joints, strict=True)):
        is_tip = index not in inner and joint.parent >= 0 and not joint.channels and END_SUFFIX in name
        # Many programs expect three angles at every joint.
        order = joint.order if _is_plain(joint) else ""
        order += "".join(axis for axis in "ZXY" if axis not in order)
        moves = joint.parent < 0 or any(joint.translation)
        yield Joint.euler(name, joint.parent, joint.offset, "" if is_tip else order, moves=moves)


def _describe(
    skeleton: Skeleton, children: dict[int, list[int]], index: int, channels: list[str]
) -> list[str]:
    """The lines for a joint and all below it. Their channels are added to `channels` in the file's order."""
    joint = skeleton.joints[index]
    inside = ["OFFSET " + " ".join(f"{length:.10g}" for length in joint.offset)]
    if joint.channels:
        kinds = [
            name[-1].upper() + ("rotation" if name[-2] == "r" else "position") for name in joint.channels
        ]
        inside.append(f"CHANNELS {len(kinds)} {' '.join(kinds)}")
        channels += joint.channels
    for child in children[index]:
        inside += _describe(skeleton, children, child, channels)
    title = f"{'ROOT' if joint.parent < 0 else 'JOINT'} {joint.name}" if joint.channels else "End Site"
    return [title, "{", *["\t" + line for line in inside], "}"]


def _convert(recording: Recording, source: Rig, target: Rig) -> np.ndarray:
    values = np.zeros((len(recording), len(target.scales)))
    moving = target.translation_columns >= 0
    joints = source.skeleton.joints
    converts = not all(map(_is_plain, joints))
    for first in range(0, len(values), FRAMES_AT_ONCE):
        rows, given = values[first : first + FRAMES_AT_ONCE], recording.values[first : first + FRAMES_AT_ONCE]
        if converts:
            rows[:] = target.with_rotations(
                rows, source.rotations(given), values[first - 1] if first else None
            )
        rows[:, target.translation_columns[moving]] = source.translations(given)[:, moving]
    column = {name: index for index, name in enumerate(recording.channels or ())}
    for joint, columns in zip(joints, target.rotation_columns, strict=True):
        if _is_plain(joint) and columns[0] >= 0:  # the user's own angles, not an equivalent solution
            values[:, columns[:3]] = 0
            for name, written in zip(joint.rotation, columns, strict=False):
                if name in column:
                    values[:, written] = recording.values[:, column[name]] * np.degrees(
                        source.scales[column[name]]
                    )
    return values
