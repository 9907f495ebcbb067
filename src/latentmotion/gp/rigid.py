"""Where a lost marker would be if it moved rigidly with its neighbours."""

from itertools import combinations

import numpy as np
from jaxtyping import Float
from scipy import linalg

_NEIGHBOURS = 6
_RIDGE = 1e-5


def rigid_form(
    values: Float[np.ndarray, "3 n d"], own: np.ndarray, others: np.ndarray, n_known: int, n_near: int
) -> tuple[Float[np.ndarray, "n inputs"], Float[np.ndarray, "n 3"]]:
    """The arms from the firmest neighbour to the `n_near` nearest markers, and the marker's rigid estimate.

    `values` holds the frames before, at and after each frame. `own` and the rows of `others` are the columns
    of markers. Nearer markers weigh more.
    """
    estimate, anchor = _rigid_estimate(values[1][:, own], values[1][:, others], n_known)
    reach = np.linalg.norm(values[1, :n_known][:, others] - estimate[:n_known, None], axis=2).mean(axis=0)
    near = np.argsort(reach)[:n_near]
    arms = values[..., others[near]] - values[:, :, None, others[anchor]]
    arms /= (reach[near, None] + reach[near[2]] + 1e-12) ** 2
    return np.hstack(arms.reshape(3, len(estimate), -1)), estimate


def _rigid_estimate(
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
    design = vectors[known].reshape(-1, vectors.shape[2])
    offsets = (marker - others[:, anchor])[known].ravel()
    ridge = _RIDGE * len(design) * size**2 * np.eye(design.shape[1])
    weights = linalg.solve(design.T @ design + ridge, design.T @ offsets, assume_a="pos")
    return others[:, anchor] + vectors @ weights, int(anchor)
