"""Channels of a body that are stated in the world's axes, such as orientations and velocities."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from latentmotion.motion.matching import AXES, QUATERNION_SUFFIXES, channel_groups
from latentmotion.motion.recording import Recording
from latentmotion.motion.travel import Headings, floor_axes

_DERIVATIVE = re.compile(r"(.+)_(?:angular)?(?:velocity|acceleration)")


@dataclass(frozen=True, eq=False)
class Directions:
    """Pairs of columns that turn like a complex number when the body turns about the vertical.

    A vector has one such pair. A quaternion has two, which turn by half the angle.
    """

    pairs: Int[np.ndarray, "pair 2"]
    shares: Float[np.ndarray, " pair"]

    @classmethod
    def find(cls, like: Recording, taken: Collection[int], up: str) -> Directions | None:
        """Those that are named after a point or joint of the body, and are not `taken` by its features."""
        channels, (first, second, vertical) = like.channels or (), floor_axes(up)
        vectors = list(zip(*channel_groups(channels, AXES), strict=True))
        owners = {stem for stem, columns in vectors if columns[0] in taken}
        owners |= {name.casefold() for name in like.skeleton.names} if like.skeleton else set()
        found = [
            (columns[[first, second]], 1.0)
            for stem, columns in vectors
            if (match := _DERIVATIVE.fullmatch(stem)) and match[1] in owners and columns[0] not in taken
        ]
        for stem, (scalar, *vector) in zip(*channel_groups(channels, QUATERNION_SUFFIXES), strict=True):
            if stem in owners and scalar not in taken:
                found += [([scalar, vector[vertical]], 0.5), ([vector[first], vector[second]], 0.5)]
        return cls(*map(np.array, zip(*found, strict=True))) if found else None

    def turn(self, values: Float[np.ndarray, "*batch time channel"], angles: Headings) -> np.ndarray:
        flat = (
            values.take(self.pairs, axis=-1).view(complex)
            * np.exp(1j * angles[..., None] * self.shares)[..., None]
        )
        values = values.copy()
        values[..., self.pairs] = flat.view(float)
        return values

    def blur(self, std: Float[np.ndarray, "*batch channel"]) -> np.ndarray:
        """Spreads that hold at any heading."""
        std = std.copy()
        std[..., self.pairs] = np.sqrt(np.mean(std[..., self.pairs] ** 2, axis=-1, keepdims=True))
        return std
