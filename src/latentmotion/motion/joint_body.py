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
        reference = Wire(layout.skeleton, layout.anchor)
        offsets = rig.skeleton.offsets[own] * (own >= 0)[:, None] * reference.has_bone[:, None]
        ratio = (
            np.linalg.norm(offsets, axis=1).sum() / np.linalg.norm(reference.offsets[own >= 0], axis=1).sum()
        )
        if not ratio > 0 or not np.isin(self.joints, rig.turned).all():
            raise InputError("its skeleton does not have the bones and channels of the model's")
        self.radius = reference.radius * ratio
        whole, each = _rest_turns(reference, offsets / ratio, layout.joints)
        self._axes = each @ layout.axes
        self._frames = _orthonormal(self._axes.mT)
        self._facing = whole @ layout.upright @ [0.5, -0.5j]
        self._plane = np.eye(3)[self.floor[:2]].T @ [1, 1j]
        self._unmixing = np.linalg.inv(layout.mixing)
        self._parents = np.array(rig.skeleton.parents)
        self._jumps = _jumps(self._parents, np.union1d(rig.turned, self.anchor))
        self._above = _nearest_among(self._parents, rig.turned)
        self.slide_columns = rig.translation_columns[own[layout.slides[:, 0]], layout.slides[:, 1]]
        self.slide_scales = rig.scales[self.slide_columns] * layout.slide_weights / self.radius
        self.rest = self._rest_row(like.values.shape[1])

    def _rest_row(self, n_channels: int) -> np.ndarray:
        rig, rest = self.rig, np.zeros(n_channels)
        present = rig.translation_columns >= 0
        columns = rig.translation_columns[present]
        rest[columns] = rig.skeleton.offsets[present] / rig.scales[columns]
        rest[rig.rotation_columns[rig.rotation_columns[:, 3] >= 0, 0]] = 1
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
        batch, n_joints = features.shape[:-1], len(self.joints)
        vectors = self._unmixing @ features[..., : 6 * n_joints].reshape(*batch, -1, 3)
        vectors = turned(vectors, headings).take(np.argsort(self.floor), axis=-1)
        orientations = np.empty((*batch, len(self._parents) + 1, 3, 3))
        orientations[...] = np.eye(3)  # The last one stands above the roots.
        values = np.array(np.broadcast_to(base, (*batch, base.shape[-1])))
        position = np.stack([places.real, places.imag, features[..., -1] * self.radius], axis=-1)
        position = position.take(np.argsort(self.floor), axis=-1)
        if self.anchor:
            carriers, origins = self.rig.to_world(self.rig.rotations(values), self.rig.translations(values))
            orientations[..., :-1, :, :], parent = carriers, self._parents[self.anchor]
            position = ((position - origins[..., parent, :])[..., None, :] @ carriers[..., parent, :, :])[
                ..., 0, :
            ]
        orientations[..., self.joints, :, :] = (
            _orthonormal(vectors.reshape(*batch, -1, 2, 3)).mT @ self._frames
        )
        columns = self.rig.translation_columns[self.anchor]
        values[..., columns[columns >= 0]] = (position / self.rig.scales[columns])[..., columns >= 0]
        slides = features[..., 6 * n_joints : -1] / self.slide_scales
        values[..., self.slide_columns] = slides + self.rest[self.slide_columns]
        rotations = orientations.take(self._above, axis=-3).mT @ orientations[..., :-1, :, :]
        return self.rig.with_rotations(values, rotations, start)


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


def _rest_turns(reference: Wire, offsets: np.ndarray, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotations that take the reference's rest pose to another's: as a whole, and joint by joint."""
    products = np.einsum("bx,by->bxy", offsets, reference.offsets) / reference.radius**2
    whole = _unless_slight(_nearest_rotation(products.sum(axis=0) + 1e-6 * np.eye(3)), np.eye(3))
    each = np.einsum("jb,bxy->jxy", reference.bones_of(joints), products)
    # A single bone leaves the twist open, so it is taken from the whole.
    each += (1e-3 * np.linalg.norm(each, axis=(1, 2), keepdims=True) + 1e-9) * whole
    return whole, _unless_slight(_nearest_rotation(each), whole)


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
