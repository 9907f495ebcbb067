"""One performer's skeleton channels to body features and back."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from latentmotion.errors import InputError
from latentmotion.motion.gaps import Rows, has_gaps
from latentmotion.motion.joint_layout import JointLayout, Wire
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.recording import Recording
from latentmotion.motion.travel import Headings, Places, floor_axes, turned

Rotations = Float[np.ndarray, "*batch joint 3 3"]

# Bones that point less than this apart at rest differ by the performers' build, which is left out. More is
# another rest pose, such as arms down for arms out.
_BUILD_ANGLE = np.radians(25)


class JointBody:
    """A `JointLayout` bound to a performer's skeleton, which may differ in size, rest pose and order.

    Attributes:
        radius: The performer's size, in the skeleton's unit.
        rest: A row of channels for the rest pose.
    """

    def __init__(self, layout: JointLayout, like: Recording) -> None:
        self.rig = rig = Rig.of(like)
        own = _same_joints(layout, like)
        self._layout, self.anchor, self.joints = layout, int(own[layout.anchor]), own[layout.joints]
        self.floor = floor_axes(rig.skeleton.up)
        self.radius, whole, each = _compare(layout, rig.skeleton.offsets[own], own >= 0)
        if not self.radius > 0 or not np.isin(self.joints, rig.turned).all():
            raise InputError("its skeleton does not have the bones and channels of the model's")
        self._axes = each @ layout.axes
        self._frames = _orthonormal(self._axes.mT)
        self._facing = whole @ layout.upright @ [0.5, -0.5j]
        self._plane = np.eye(3)[self.floor[:2]].T @ [1, 1j]
        self._unmixing = np.linalg.inv(layout.mixing)
        self._parents = np.array(rig.skeleton.parents)
        self._jumps = _jumps(self._parents, np.union1d(rig.turned, self.anchor))
        self._above = _nearest_among(self._parents, rig.turned)
        stiff = np.setdiff1d(rig.turned, self.joints)
        self._stiff_columns = np.setdiff1d(rig.rotation_columns[stiff], -1)
        self._carriers = stiff[Wire(rig.skeleton, 0).below[stiff][:, self.joints].any(axis=1)]
        self.slide_columns = rig.translation_columns[own[layout.slides[:, 0]], layout.slides[:, 1]]
        self.slide_scales = rig.scales[self.slide_columns] * layout.slide_weights / self.radius
        self.rest = self._rest_row(like.values.shape[1])

    def _rest_row(self, n_channels: int) -> np.ndarray:
        rig, rest = self.rig, np.zeros(n_channels)
        present = rig.translation_columns >= 0
        columns = rig.translation_columns[present]
        rest[columns] = rig.skeleton.offsets[present] / rig.scales[columns]
        rest[rig.rotation_columns[rig.rotation_columns[:, 3] >= 0, 0]] = 1
        rest[self._stiff_columns] = self._layout.usual[self._stiff_columns]
        return rest

    def locate(self, values: Rows) -> tuple[Places, Places, tuple[Rotations, np.ndarray]]:
        """The anchor's place and facing, and what `describe` needs besides.

        The facing is the twist of the anchor about the vertical. Unlike the direction of one of its axes, it
        is well defined for a body that bows, lies or leans, and fades only when that is upside down.
        """
        orientations, translations = self.rig.rotations(values), self.rig.translations(values)
        if self.anchor:
            translations = self.rig.to_world(orientations, translations)[1]
        for joints, ancestors in self._jumps:
            orientations[:, joints] = orientations.take(ancestors, axis=1) @ orientations.take(joints, axis=1)
        position = translations[:, self.anchor].take(self.floor, axis=1)
        facings = orientations[:, self.anchor] @ self._facing @ self._plane
        return position[:, :2].view(complex)[:, 0], facings, (orientations, position[:, 2:])

    def describe(self, values: Rows, located: tuple[Rotations, np.ndarray], headings: Headings) -> list[Rows]:
        """The layout's features, in pieces."""
        orientations, heights = located
        vectors = (orientations.take(self.joints, axis=1) @ self._axes).mT.take(self.floor, axis=-1)
        vectors = turned(vectors.reshape(len(values), -1, 3), -headings)
        if has_gaps(vectors):
            lost = np.isnan(vectors).any(axis=-1)
            mixed = self._layout.mixing @ np.nan_to_num(vectors)
            mixed[lost @ (self._layout.mixing != 0).T.astype(float) > 0] = np.nan
        else:
            mixed = self._layout.mixing @ vectors
        slides = (values - self.rest).take(self.slide_columns, axis=1) * self.slide_scales
        return [mixed.reshape(len(values), -1), slides, heights / self.radius]

    def pose(
        self, features: np.ndarray, places: Places, headings: Headings, base: np.ndarray, start: np.ndarray
    ) -> Float[np.ndarray, "*batch time channel"]:
        """Channels for features. `base` gives those that are no feature, such as the lengths of bones, and
        angles go on from the row `start`."""
        batch, n_mixed = features.shape[:-1], 6 * len(self.joints)
        values = np.array(np.broadcast_to(base, (*batch, base.shape[-1])))
        position = np.stack([places.real, places.imag, features[..., -1] * self.radius], axis=-1)
        columns = self.rig.translation_columns[self.anchor]
        position = self._from_parent(position.take(np.argsort(self.floor), axis=-1), base)
        values[..., columns[columns >= 0]] = (position / self.rig.scales[columns])[..., columns >= 0]
        slides = features[..., n_mixed:-1] / self.slide_scales
        values[..., self.slide_columns] = slides + self.rest[self.slide_columns]
        vectors = turned(self._unmixing @ features[..., :n_mixed].reshape(*batch, -1, 3), headings)
        pairs = vectors.take(np.argsort(self.floor), axis=-1).reshape(*batch, -1, 2, 3)
        values = self.rig.with_rotations(values, self._local_rotations(pairs, base), start)
        values[..., self._stiff_columns] = base[..., self._stiff_columns]
        return values

    def _from_parent(self, position: Float[np.ndarray, "*batch 3"], base: np.ndarray) -> np.ndarray:
        """The anchor's place in the world, as seen from the joint that it hangs from."""
        parent = self._parents[self.anchor]
        if parent < 0:
            return position
        orientations, origins = self.rig.to_world(self.rig.rotations(base), self.rig.translations(base))
        return ((position - origins[..., parent, :])[..., None, :] @ orientations[..., parent, :, :])[
            ..., 0, :
        ]

    def _local_rotations(self, pairs: Float[np.ndarray, "*batch joint 2 3"], base: np.ndarray) -> Rotations:
        orientations = np.empty((*pairs.shape[:-3], len(self._parents) + 1, 3, 3))
        orientations[...] = np.eye(3)  # The last one stands above the roots.
        orientations[..., self.joints, :, :] = _orthonormal(pairs).mT @ self._frames
        if len(self._carriers):
            held = self.rig.rotations(base)
            for joint in self._carriers:
                above = orientations[..., self._above[joint], :, :]
                orientations[..., joint, :, :] = above @ held[..., joint, :, :]
        return orientations.take(self._above, axis=-3).mT @ orientations[..., :-1, :, :]


def _same_joints(layout: JointLayout, like: Recording) -> np.ndarray:
    """For each joint of the layout's skeleton, the recording's joint of that name; -1 for an absent tip."""
    assert like.skeleton is not None
    if like.skeleton.names == layout.skeleton.names:
        return np.arange(len(like.skeleton))
    index = {name.casefold(): joint for joint, name in enumerate(like.skeleton.names)}
    own = np.array([index.get(name.casefold(), -1) for name in layout.skeleton.names])
    for joint in (layout.anchor, *layout.joints, *layout.slides[:, 0]):
        if own[joint] < 0:
            raise InputError(f"its skeleton has no joint {layout.skeleton.names[joint]!r}")
    return own


def _compare(
    layout: JointLayout, offsets: Float[np.ndarray, "joint 3"], is_present: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Another skeleton's radius, and the rotations from the layout's rest pose to its own: as a whole, and
    joint by joint."""
    reference = Wire(layout.skeleton, layout.anchor)
    shared = is_present & reference.has_bone
    ratio = (
        np.linalg.norm(offsets[shared], axis=1).sum()
        / np.linalg.norm(reference.offsets[shared], axis=1).sum()
    )
    products = np.einsum("b,bx,by->bxy", shared, offsets, reference.offsets) / (
        ratio * reference.radius**2 or 1
    )
    whole = _unless_slight(_nearest_rotation(products.sum(axis=0) + 1e-6 * np.eye(3)), np.eye(3))
    each = np.einsum("jb,bxy->jxy", reference.bones_of(layout.joints), products)
    # A single bone leaves the twist open, so it is taken from the whole.
    each += (1e-3 * np.linalg.norm(each, axis=(1, 2), keepdims=True) + 1e-9) * whole
    return reference.radius * ratio, whole, _unless_slight(_nearest_rotation(each), whole)


def _unless_slight(rotations: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    cosines = ((rotations * otherwise).sum(axis=(-2, -1), keepdims=True) - 1) / 2
    return np.where(cosines < np.cos(_BUILD_ANGLE), rotations, otherwise)


def _nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def _orthonormal(pairs: Float[np.ndarray, "*batch 2 3"]) -> Float[np.ndarray, "*batch 3 3"]:
    """Right-handed frames as rows, the first along the first vector. The nudges keep zero vectors finite."""
    along = _unit(pairs[..., 0, :] + [1e-14, 0, 0])
    normal = _unit(np.cross(along, pairs[..., 1, :] + [0, 1e-14, 2e-14]))
    return np.stack([along, np.cross(normal, along), normal], axis=-2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...x,...x->...", vectors, vectors))[..., None]


def _nearest_among(parents: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Each joint's nearest ancestor among `joints`, or -1."""
    nearest = np.full(len(parents), -1)
    for joint in np.flatnonzero(parents >= 0):
        nearest[joint] = parents[joint] if parents[joint] in joints else nearest[parents[joint]]
    return nearest


def _jumps(parents: np.ndarray, joints: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rounds of (joints, ancestors) that compose all chains of rotations, each round reaching twice as far.

    A frame of a stream then takes four array products, where a walk down the tree takes one for every level.
    """
    ancestors, rounds = _nearest_among(parents, joints), []
    while len(pending := joints[ancestors[joints] >= 0]):
        rounds.append((pending, ancestors[pending]))
        ancestors[pending] = ancestors[ancestors[pending]]
    return rounds
