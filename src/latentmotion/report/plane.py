"""Two directions of a latent space, to draw it by."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.core.encoder import Encoder
from latentmotion.core.pca import PCA
from latentmotion.errors import InputError


class Plane(NamedTuple):
    """A space with one axis is drawn against the frame's number."""

    directions: Float[np.ndarray, "latent 1_or_2"]
    titles: tuple[str, str]

    @classmethod
    def choose(
        cls, encoder: Encoder, paths: Sequence[np.ndarray], components: Sequence[int] | None = None
    ) -> Plane:
        """The axes asked for; else the first two, if the model sorts its axes; else the widest plane."""
        width = encoder.n_components_
        if components is None and width == 1:
            return cls(np.ones((1, 1)), ("frame", "latent axis 0"))
        is_sorted = isinstance(encoder, PCA) or hasattr(encoder, "relevance_")
        if components is None and width > 2 and not is_sorted:
            return cls._widest(np.concatenate(paths))
        pair = [0, 1] if components is None else np.ravel(components).tolist()
        if len(pair) != 2 or not all(isinstance(axis, Integral) and axis in range(width) for axis in pair):
            raise InputError(f"components must be two latent axes from 0 to {width - 1}, not {components!r}")
        return cls(np.eye(width)[:, pair], (f"latent axis {pair[0]}", f"latent axis {pair[1]}"))

    @classmethod
    def _widest(cls, rows: np.ndarray) -> Plane:
        variances, directions = np.linalg.eigh(np.cov(rows.T, ddof=0))
        first, second = (
            f"principal direction {number} ({variances[-number] / (variances.sum() or 1):.0%})"
            for number in (1, 2)
        )
        widest = directions[:, [-1, -2]]
        # An eigenvector's sign is arbitrary; with the longer tail on the positive side, pictures agree.
        skews = (((rows - rows.mean(axis=0)) @ widest) ** 3).sum(axis=0)
        return cls(np.where(skews < 0, -widest, widest), (first, second))

    def flatten(self, path: Float[np.ndarray, "frames latent"]) -> Float[np.ndarray, "frames 2"]:
        flat = path @ self.directions
        return flat if flat.shape[1] == 2 else np.column_stack([np.arange(len(flat)), flat])
