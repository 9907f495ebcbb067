"""The Variational Time Series Feature Extractor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latentmotion.core import cluster
from latentmotion.core.estimator import check_choice, check_count
from latentmotion.core.padding import split_like
from latentmotion.neural.acceleration import Acceleration
from latentmotion.neural.batches import Stretch
from latentmotion.neural.dynamics import Plan
from latentmotion.neural.estimator import NeuralEncoder
from latentmotion.neural.forcing import Forcing, NoiseEncoder, initial_noise
from latentmotion.neural.motion_field import triples_of, wander
from latentmotion.neural.settings import PAPER, TAKE_LENGTH, check_window
from latentmotion.neural.training_set import TrainingSet

_STATES_KEPT = 4096


@dataclass(eq=False, repr=False, kw_only=True)
class VTSFE(NeuralEncoder):
    """A VAE whose latent acceleration is a smooth forcing term plus inferred noise.

    From Chaveroche, Malaisé, Colas, Charpillet and Ivaldi, "A Variational Time Series Feature Extractor for
    Action Prediction". The dynamics shape training only: a latent row depends on one frame.

    Args:
        recipe: "default", or "paper" for the published networks, whole takes and order of batches.
        smoothness: The weight of the penalty on the encoder's own acceleration.
        window: Frames that a path is rolled out through.
        gradients: "all", or "separated": only reconstruction trains the forcing term and the noise scale.
        n_noise_samples: Draws of the noise for each propagated frame (the paper's M).
        n_start_samples: Starts for each of a window's first two frames (P). 1 is the light model.
        refit: Whether a second phase refits the decoder under the frozen encoder.

    The other settings are `NeuralEncoder`'s.
    """

    recipe: str = "default"
    smoothness: float = 1.0
    window: int = 10
    gradients: str = "all"
    n_noise_samples: int = 1
    n_start_samples: int = 1
    refit: bool = True

    @classmethod
    def paper(cls, n_components: int = 2, **changes: Any) -> Self:
        """The published light model. With `n_start_samples=5, n_noise_samples=15` it is the full one."""
        own: dict[str, Any] = {"smoothness": 0.0, "gradients": "separated", "n_noise_samples": 30}
        return cls(n_components, **(PAPER | own | changes))

    def _plan(self) -> Plan:
        return Plan(
            check_window(self.window, least=3),
            int(self.n_samples),
            check_count("n_noise_samples", self.n_noise_samples),
            check_count("n_start_samples", self.n_start_samples),
            separated=check_choice("gradients", self.gradients, "all", "separated") == "separated",
            anchored=self._follows_paper,
        )

    def _dynamics(self, data: TrainingSet, rng: np.random.Generator) -> Acceleration:
        n_features, n_latent, paper = len(data.gains), self._n_latent, self._follows_paper
        span = TAKE_LENGTH if paper else int(self.window)
        return Acceleration(
            Forcing.create(span, n_features, n_latent, rng, paper=paper),
            NoiseEncoder.create(n_features + 3 * n_latent, n_latent, rng, paper=paper, corrects=not paper),
            initial_noise(n_latent, paper=paper),
        )

    def _finish(self, data: TrainingSet) -> None:
        longest = max(data.stretches, key=lambda stretch: len(stretch.values))
        # Among very many clips of one or two frames, the few longer ones might all be passed over.
        some = [Stretch(*cluster.first([part[:3] for part in longest])), *data.sample(_STATES_KEPT)]
        self.motion_field_ = triples_of(split_like(self._latents_of(some), [part.values for part in some]))

    def sample(
        self, n_samples: int = 1, n_frames: int = 70, *, start: Any = None, random_state: Any = None
    ) -> np.ndarray:
        """New movements, without observation noise; shape (n_samples, n_frames, channels).

        They go on from the end of the recording `start`, or else from states seen in training. Each step
        takes the acceleration of a training state near its own.
        """
        rng = self._generator(n_samples, random_state)
        if start is None:
            cursor, pairs = self.preprocessor_.start(None), rng.choice(self.motion_field_, n_samples)[:, :2]
        else:
            clip = self._one_clip(start, "start")
            latents = self.follow(clip).step_latents
            cursor, pairs = clip.cursor, np.tile(latents[[max(len(latents) - 2, 0), -1]], (n_samples, 1, 1))
        paths = wander(self.motion_field_, pairs, cursor.steps_for(check_count("n_frames", n_frames)), rng)
        return cursor.extend(self._decode_paths(paths), n_frames)
