"""Where a lost marker would be if it moved rigidly with its neighbours."""

from itertools import combinations

import numpy as np
from jaxtyping import Float
from scipy import linalg

_NEIGHBOURS = 6
_RIDGE = 1e-5


def rigid_estimate(
    marker: Float[np.ndarray, "n 3"], others: Float[np.ndarray, "n k 3"], n_known: int
) -> tuple[Float[np.ndarray, "n 3"], int]:
    """The estimate for every frame, fitted on the first `n_known`, and the firmest neighbour's index.

    It adds to that neighbour a weighted sum of the arms to the next ones and of their cross products. The
    weights are the same for x, y and z, so it holds wherever the body goes and however it turns.
    """
    known = slice(n_known)
    distances = np.linalg.norm(others[known] - marker[known, None], axis=2)
    anchor, *rest = np.argsort(distances.std(axis=0) + 0.02 * distances.mean(axis=0))[:_NEIGHBOURS]
    arms = (others[:, rest] - others[:, [anchor]]).swapaxes(0, 1)
    size = np.sqrt(np.mean(arms[:, known] ** 2)) + 1e-12
    vectors = np.stack([*arms, *(np.cross(a, b) / size for a, b in combinations(arms, 2))], axis=2)
    design, offsets = (
        vectors[known].reshape(-1, vectors.shape[2]),
        (marker - others[:, anchor])[known].ravel(),
    )
    ridge = _RIDGE * len(design) * size**2 * np.eye(design.shape[1])
    weights = linalg.solve(design.T @ design + ridge, design.T @ offsets, assume_a="pos")
    return others[:, anchor] + vectors @ weights, int(anchor)
