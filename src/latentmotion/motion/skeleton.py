"""A tree of joints, and the names of the channels that move them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.errors import InputError

QUATERNION = "quaternion"
END_SUFFIX = "_End"
_AXES = frozenset("XYZ")


@dataclass(frozen=True)
class Joint:
    """One joint. Its local rotation is `axes @ turn @ inverse(axes)`, where the channels give `turn`.

    Attributes:
        name: Channels `name_x`, `name_y` and `name_z`, if a recording has them, are its place in the world.
        parent: The index of an earlier joint, or -1 for a root.
        offset: Its place in the parent's frame, at rest.
        order: The axis of each rotation channel, as intrinsic turns: "ZXY" is Rz @ Rx @ Ry. Up to three
            different letters, or "quaternion".
        rotation: The channels that turn it: one per letter of `order`, or w, x, y and z.
        translation: The channels that take the place of the x, y and z of `offset`; "" for none.
        signs: One factor per angle, for formats that count some angles clockwise.
        axes: The frame that the turns are about, as a quaternion (w, x, y, z).
    """

    name: str
    parent: int = -1
    offset: Sequence[float] = (0.0, 0.0, 0.0)
    order: str = ""
    rotation: Sequence[str] = ()
    translation: Sequence[str] = ("", "", "")
    signs: Sequence[float] = (1.0, 1.0, 1.0)
    axes: Sequence[float] = (1.0, 0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        # Tuples of plain values make joints hashable and comparable.
        vars(self).update(
            offset=tuple(map(float, self.offset)),
            rotation=tuple(self.rotation),
            translation=tuple(self.translation),
            signs=tuple(map(float, self.signs)),
            axes=tuple(map(float, self.axes)),
        )
        is_quaternion = self.order == QUATERNION
        if not is_quaternion and len(_AXES.intersection(self.order)) != len(self.order):
            raise InputError(
                f"joint {self.name!r} must turn about different axes of X, Y, Z, not {self.order!r}"
            )
        if len(self.rotation) != (4 if is_quaternion else len(self.order)):
            raise InputError(
                f"joint {self.name!r}: the channels {self.rotation} do not fit order {self.order!r}"
            )
        if (len(self.offset), len(self.translation), len(self.signs), len(self.axes)) != (3, 3, 3, 4):
            raise InputError(
                f"joint {self.name!r}: offset, translation and signs take 3 entries, axes takes 4"
            )

    @classmethod
    def euler(
        cls, name: str, parent: int, offset: Sequence[float], order: str, *, moves: bool = False
    ) -> Joint:
        """A joint with the usual channel names: `name_rx` and so on, and `name_tx` if it `moves`."""
        translation = [f"{name}_t{axis}" if moves else "" for axis in "xyz"]
        return cls(name, parent, offset, order, [f"{name}_r{axis}" for axis in order.lower()], translation)

    @property
    def channels(self) -> tuple[str, ...]:
        """Its translation channels, then its rotation channels."""
        return (*filter(None, self.translation), *self.rotation)

    @property
    def point(self) -> tuple[str, ...]:
        """The names of the channels that would hold its place in the world."""
        return tuple(f"{self.name}_{axis}" for axis in "xyz")


@dataclass(frozen=True, repr=False)
class Skeleton:
    """Joints, parents first. Channels are found by name, so a skeleton stays valid when channels are
    selected or reordered: one that is absent counts as being at rest.

    Attributes:
        joints: The tips of limbs are joints without channels, named `parent_End`.
        up: The world's vertical axis: "x", "y" or "z".
        unit: The unit of the offsets, or "" if the source does not say.
    """

    joints: Sequence[Joint]
    up: str = "y"
    unit: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "joints", tuple(self.joints))
        if self.up not in ("x", "y", "z"):
            raise InputError(f"up must be 'x', 'y' or 'z', not {self.up!r}")
        for index, joint in enumerate(self.joints):
            if not -1 <= joint.parent < index:
                raise InputError(f"joint {joint.name!r} must come after its parent")

    @classmethod
    def of_points(cls, names: Sequence[str], *, up: str = "z", unit: str = "") -> Skeleton:
        """A body known only by its points."""
        return cls([Joint(name) for name in names], up, unit)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)

    @property
    def parents(self) -> tuple[int, ...]:
        return tuple(joint.parent for joint in self.joints)

    @property
    def offsets(self) -> Float[np.ndarray, "joints 3"]:
        return np.array([joint.offset for joint in self.joints]).reshape(-1, 3)

    @property
    def channels(self) -> tuple[str, ...]:
        """Every translation and rotation channel, joint by joint."""
        return tuple(name for joint in self.joints for name in joint.channels)

    @property
    def bones(self) -> list[tuple[int, int]]:
        """Pairs of (parent, child)."""
        return [(parent, child) for child, parent in enumerate(self.parents) if parent >= 0]

    @property
    def rest_positions(self) -> Float[np.ndarray, "joints 3"]:
        places: list[tuple[float, float, float]] = []
        for joint in self.joints:
            x, y, z = places[joint.parent] if joint.parent >= 0 else (0.0, 0.0, 0.0)
            places.append((x + joint.offset[0], y + joint.offset[1], z + joint.offset[2]))
        return np.array(places).reshape(-1, 3)

    @property
    def size(self) -> float:
        """The sum of the bones' lengths, in `unit`: a measure of the body that no pose changes."""
        return float(np.linalg.norm(self.offsets[np.array(self.parents) >= 0], axis=1).sum())

    def __len__(self) -> int:
        return len(self.joints)

    def __repr__(self) -> str:
        return f"Skeleton({len(self)} joints, up={self.up!r}, unit={self.unit!r})"
