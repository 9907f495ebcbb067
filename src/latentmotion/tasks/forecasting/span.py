"""What turns the networks' outputs into paths."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from latentmotion.core.networks import LiveModule
from latentmotion.tasks.forecasting.bases import REST_PHASES, path_basis
from latentmotion.tasks.forecasting.movements import Movements


class PathSpan(LiveModule):
    """A stretch of the future: its basis, and the usual size of the weights along each axis of the code."""

    basis: Float[np.ndarray, "steps weights"]
    scale: Float[np.ndarray, " code"]

    @classmethod
    def horizon(cls, movements: Movements, n_latent: int, n_steps: int) -> PathSpan:
        ahead = np.minimum(np.arange(len(movements.states)) + (n_steps + 1) // 2, movements.clip[:, 1])
        return cls(path_basis(n_steps, 8 if n_steps < 24 else 12), _scale(movements, n_latent, ahead))

    @classmethod
    def rest(cls, movements: Movements, n_latent: int) -> PathSpan:
        ahead = np.arange(len(movements.states)) + (movements.remaining + 1) // 2
        return cls(path_basis(REST_PHASES, 12), _scale(movements, n_latent, ahead))

    @property
    def n_steps(self) -> int:
        return self.basis.shape[0]

    @property
    def n_weights(self) -> int:
        return self.basis.shape[1]


def _scale(movements: Movements, n_latent: int, ahead: np.ndarray) -> Float[np.ndarray, " code"]:
    code = movements.states[:, n_latent:]
    spread = np.maximum(np.sqrt(np.mean((code[ahead] - code) ** 2, axis=0)), 1e-6)
    return np.sqrt(spread * spread.mean())
