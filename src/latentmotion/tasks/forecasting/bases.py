"""The paths that a forcing term over Gaussian bases can drive."""

import numpy as np
from jaxtyping import Float

REST_PHASES = 48
"""The rest of a movement is described at so many evenly spaced points, however long it takes."""


def forcing_responses(n_steps: int, n_bases: int) -> Float[np.ndarray, "steps bases"]:
    """The displacement that each normalized Gaussian basis of the acceleration causes, starting from rest."""
    phase = (np.arange(n_steps) + 0.5) / n_steps
    bumps = np.exp(-2 * (phase[:, None] * n_bases - np.arange(n_bases) - 0.5) ** 2)
    return (bumps / bumps.sum(axis=1, keepdims=True)).cumsum(axis=0).cumsum(axis=0) / n_steps**2


def path_basis(n_steps: int, n_weights: int) -> Float[np.ndarray, "steps weights"]:
    """Orthogonal paths that span the forcing responses, a starting velocity and a starting offset.

    The offset lets a forecast leave the noise of the last frame behind. The responses are nearly collinear,
    so they are rotated to their singular vectors; the wavier ones are smaller, as in real movements.
    """
    phase = np.arange(1, n_steps + 1) / n_steps
    responses = np.column_stack([np.full(n_steps, 0.02), phase, forcing_responses(n_steps, n_weights - 2)])
    paths = np.linalg.svd(responses, full_matrices=False)[0]
    paths *= np.where(paths[-1] < 0, -1, 1) * np.sqrt(n_steps) / np.arange(1, paths.shape[1] + 1)
    return paths.astype(np.float32)
