"""The variational autoencoder of single frames."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from latentmotion.neural.batches import Pool
from latentmotion.neural.dynamics import Independent, Plan
from latentmotion.neural.estimator import NeuralEncoder
from latentmotion.neural.settings import PAPER
from latentmotion.neural.training_set import TrainingSet

_PAPER_WINDOW = 10


@dataclass(eq=False, repr=False, kw_only=True)
class VAE(NeuralEncoder):
    """A VAE (Kingma and Welling, 2014) to which frames, or the rows of a table, are independent.

    Args:
        recipe: "default", or "paper" for the networks and the order of batches of the VTSFE paper.
        refit: Whether a second phase refits the decoder under the frozen encoder.

    The other settings are `NeuralEncoder`'s.
    """

    recipe: str = "default"
    refit: bool = True

    _temporal: ClassVar[bool] = False
    _fewest_frames: ClassVar[int] = 2

    @classmethod
    def paper(cls, n_components: int = 2, **changes: Any) -> Self:
        """The VTSFE paper's chain of independent VAEs."""
        return cls(n_components, **(PAPER | changes))

    def _plan(self) -> Plan:
        return Plan(_PAPER_WINDOW, int(self.n_samples))

    def _dynamics(self, data: TrainingSet, rng: np.random.Generator) -> Independent:
        return Independent()

    def _windows(self, data: TrainingSet, pool: Pool, rng: np.random.Generator) -> None:
        return None

    def sample(self, n_samples: int = 1, *, random_state: Any = None) -> np.ndarray:
        """Frames decoded from the prior, without observation noise; shape (n_samples, channels)."""
        latents = self._generator(n_samples, random_state).standard_normal((n_samples, 1, self.n_components_))
        return self.preprocessor_.restore(self._decode_paths(latents), None)[:, 0]
