"""The Variational Time Series Feature Extractor."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from latentmotion.core.estimator import check_count
from latentmotion.neural.acceleration import Acceleration
from latentmotion.neural.dynamics import Plan
from latentmotion.neural.estimator import TAKE_LENGTH, NeuralEncoder, check_choice
from latentmotion.neural.forcing import Forcing, NoiseEncoder
from latentmotion.neural.training_set import TrainingSet


class VTSFE(NeuralEncoder):
    """A frame VAE whose latent acceleration is a smooth forcing term plus inferred noise."""

    def __init__(
        self,
        n_components: int = 7,
        *,
        recipe: str = "default",
        hidden: tuple[int, ...] = (128, 128),
        sensors: dict[str, Any] | None = None,
        observation_variance: float | None = None,
        kl_weight: float = 1.0,
        smoothness: float = 1.0,
        window: int = 10,
        gradients: str = "all",
        n_samples: int = 1,
        n_noise_samples: int = 1,
        n_start_samples: int = 1,
        refit: bool = True,
        batch_size: int = 8,
        learning_rate: float = 4e-3,
        max_iter: int | None = None,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.recipe = recipe
        self.hidden = hidden
        self.sensors = sensors
        self.observation_variance = observation_variance
        self.kl_weight = kl_weight
        self.smoothness = smoothness
        self.window = window
        self.gradients = gradients
        self.n_samples = n_samples
        self.n_noise_samples = n_noise_samples
        self.n_start_samples = n_start_samples
        self.refit = refit
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.scale = scale
        self.body = body
        self.rate = rate
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def paper(cls, n_components: int = 2, **changes: Any) -> Self:
        """The published light model. `n_start_samples=5, n_noise_samples=15` makes it the full one."""
        own = {
            "n_components": n_components,
            "smoothness": 0.0,
            "gradients": "separated",
            "n_noise_samples": 30,
        }
        return cls._published(own, changes)

    def _plan(self) -> Plan:
        return Plan(
            check_count("window", self.window, least=3),
            int(self.n_samples),
            check_count("n_noise_samples", self.n_noise_samples),
            check_count("n_start_samples", self.n_start_samples),
            separated=check_choice("gradients", self.gradients, "all", "separated") == "separated",
            anchored=self._follows_paper,
        )

    def _dynamics(self, data: TrainingSet, n_latent: int, rng: np.random.Generator) -> Acceleration:
        n_features, paper = len(data.gains), self._follows_paper
        return Acceleration(
            Forcing.create(
                TAKE_LENGTH if paper else self.window, n_features, n_latent, rng, 1 if paper else 0.05
            ),
            NoiseEncoder.create(
                n_features + 3 * n_latent, self.hidden[0] if paper else 32, n_latent, rng, corrects=not paper
            ),
            np.full(n_latent, 0 if paper else -2, np.float32),
        )
