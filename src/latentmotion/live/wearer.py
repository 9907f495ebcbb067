"""The skeleton of the person in a stream. Models measure poses against it, as they do with a file's."""

from __future__ import annotations

import zlib
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from latentmotion.io.mocap.mvnx_body import SEGMENTS
from latentmotion.live.protocol import ITEMS, JOINTS
from latentmotion.motion.skeleton import Joint, Skeleton
from latentmotion.motion.units import factor_between


def measured_skeleton(model: Skeleton, positions: Float[np.ndarray, "segments 3"]) -> Skeleton | None:
    """The model's skeleton with the bone lengths of a suit's pose, in metres. Tips grow in proportion."""
    place = dict(zip(SEGMENTS, positions * (factor_between("m", model.unit) or 1), strict=True))
    names, own = model.names, np.linalg.norm(model.offsets, axis=1)
    lengths = {
        child: np.linalg.norm(place[names[child]] - place[names[parent]])
        for parent, child in model.bones
        if names[child] in place and names[parent] in place and own[child]
    }
    if not lengths:
        return None
    overall = sum(lengths.values()) / own[list(lengths)].sum()
    factors = [lengths[index] / own[index] if index in lengths else overall for index in range(len(model))]
    offsets = model.offsets * np.array(factors)[:, None]
    return _if_sound(model, [replace(j, offset=at) for j, at in zip(model.joints, offsets, strict=True)])


def joint_items(skeleton: Skeleton) -> np.ndarray:
    """What `replay` sends of a recording's skeleton."""
    joints = [(zlib.crc32(j.name.encode()), j.offset, j.axes, j.order[:4]) for j in skeleton.joints]
    return np.array(joints, ITEMS[JOINTS])


def replayed_skeleton(model: Skeleton, items: np.ndarray) -> Skeleton | None:
    """The model's skeleton with the offsets, axes and rotation orders of `joint_items`."""
    sent = {int(item["key"]): item for item in items}
    joints = []
    for joint in model.joints:
        if (item := sent.get(zlib.crc32(joint.name.encode()))) is not None:
            joint = replace(joint, offset=item["offset"].tolist(), axes=item["axes"].tolist())
            order = item["order"].decode(errors="replace")
            if sorted(order) == sorted(joint.order) and min(joint.signs) > 0:
                joint = replace(
                    joint, order=order, rotation=[joint.rotation[joint.order.index(a)] for a in order]
                )
        joints.append(joint)
    return _if_sound(model, joints)


def _if_sound(model: Skeleton, joints: list[Joint]) -> Skeleton | None:
    found = replace(model, joints=joints)
    is_sound = np.isfinite(found.offsets).all() and all(0 < np.abs(j.axes).sum() < np.inf for j in joints)
    return found if is_sound and found.size > 0 else None
