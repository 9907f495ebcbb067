"""What the neural encoders share. A subclass names its settings and builds its dynamics."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from latentmotion.core.adam import run_adam
from latentmotion.core.encoder import Encoder, Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.training import seed_from
from latentmotion.errors import InputError
from latentmotion.neural.batches import Postures, Windows
from latentmotion.neural.dynamics import Dynamics, LatentModel, Plan
from latentmotion.neural.gaps import Nearest
from latentmotion.neural.networks import Network
from latentmotion.neural.objective import Objective, Refit, Weights, loss, refit_loss
from latentmotion.neural.sensors import Likelihood, group_features
from latentmotion.neural.training_set import TrainingSet

PAPER_SETTINGS = {
    "n_components": 2,
    "recipe": "paper",
    "hidden": (200,),
    "observation_variance": 1 / (2 * math.pi),
    "n_samples": 30,
    "batch_size": 7,
    "learning_rate": 1e-3,
    "max_iter": 60,
    "refit": False,
    "scale": "peak",
    "body": False,
    "rate": None,
}
TAKE_LENGTH = 70
"""The frames that a whole take is resampled to, for the models that read one."""

_FRAMES_A_WINDOW = 16  # Single frames in a step, for each of its windows.
_AUTO_EPOCHS, _FEWEST_STEPS = 150, 400
_WINDOW_SHARE = 0.1
_JITTER = 0.15
_REFIT = (0.15, 0.25, 1.0)
_DECAY = 0.05


def check_number(name: str, value: Any, *, zero: bool = False) -> float:
    """A setting that must be a positive number, or zero if that is allowed."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (value == 0 and not zero):
        raise InputError(f"{name} must be a number {'of at least' if zero else 'above'} 0, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, *choices: str) -> str:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return str(value)


class NeuralEncoder(Encoder):
    """A frame encoder, a decoder and dynamics, trained together under one objective.

    Attributes:
        model_: The networks.
        noise_: For each sensor, the standard deviation of the training frames about their reconstruction,
            as a share of the sensor's own.
        loss_curve_: The training loss, averaged over at most 200 runs of steps.
        n_iter_: Epochs run.
    """

    causal: ClassVar[bool] = True
    _fewest_frames: ClassVar[int] = 3
    _most_steps: ClassVar[int] = 4000
    _temporal: ClassVar[bool] = True

    n_components: int
    recipe: str
    hidden: tuple[int, ...]
    sensors: dict[str, Any] | None
    observation_variance: float | None
    kl_weight: float
    smoothness: float
    n_samples: int
    refit: bool
    batch_size: int
    learning_rate: float
    max_iter: int | None
    random_state: Any
    verbose: bool

    def _plan(self) -> Plan:
        raise NotImplementedError

    def _dynamics(self, data: TrainingSet, n_latent: int, rng: np.random.Generator) -> Dynamics:
        raise NotImplementedError

    def _windows(self, data: TrainingSet, rng: np.random.Generator) -> Windows | None:
        """The windows of the default recipe."""
        return Windows(data.pool(rng), np.zeros(1, np.int32), int(self.batch_size), self._plan().window, 1)

    def _finish(self, data: TrainingSet) -> None:
        """Keep what `sample` needs of the training data."""

    @classmethod
    def _published(cls, own: dict[str, Any], changes: dict[str, Any]) -> Self:
        return cls(**(PAPER_SETTINGS | own | changes))

    @property
    def _follows_paper(self) -> bool:
        return self.recipe == "paper"

    @property
    def _n_latent(self) -> int:
        return min(int(self.n_components), self.preprocessor_.n_features)

    def _check_settings(self) -> None:
        for name in ("n_components", "n_samples", "batch_size"):
            check_count(name, getattr(self, name))
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        if not isinstance(self.hidden, tuple | list) or not self.hidden:
            raise InputError(
                f"hidden must list one or more layer widths, such as (128, 128), not {self.hidden!r}"
            )
        for width in self.hidden:
            check_count("each width in hidden", width)
        if self.observation_variance is not None:
            check_number("observation_variance", self.observation_variance)
        check_number("learning_rate", self.learning_rate)
        check_number("kl_weight", self.kl_weight, zero=True)
        check_number("smoothness", self.smoothness, zero=True)
        check_choice("recipe", self.recipe, "default", "paper")
        if self.smoothness and self._follows_paper:
            raise InputError("smoothness belongs to the default recipe; with recipe='paper' it must be 0")
        self._plan()

    def _check_length(self, clips: list[Prepared]) -> None:
        longest = max(clips, key=lambda clip: len(clip.steps))
        if (length := len(longest.steps)) < self._fewest_frames:
            raise InputError(
                f"{longest.recording.name}: too short to train on, and no recording is longer: it gives "
                f"{length} sample{'s' * (length != 1)} in time, and {type(self).__name__} needs {self._fewest_frames}"
            )

    def _fit(self, clips: list[Prepared]) -> None:
        self._check_settings()
        self._check_length(clips)
        seed = seed_from(self.random_state)
        rng = np.random.default_rng(seed)
        groups = group_features(self.preprocessor_, self.sensors)
        data = self._training_set(clips, list(groups.values()) if self.sensors else None, rng)
        likelihood = Likelihood.create(
            list(groups.values()), balanced=bool(self.sensors), variance=self.observation_variance
        )
        self.gains_, self.gap_filler_ = data.gains, data.gap_filler
        self._train(data, likelihood, seed, rng)
        self.n_components_ = self._n_latent
        self._measure_noise(data, groups)
        self._finish(data)

    def _training_set(self, clips: list[Prepared], balanced: Any, rng: np.random.Generator) -> TrainingSet:
        return TrainingSet.create(clips, self._n_latent, rng, balanced=balanced, temporal=self._temporal)

    def _train(self, data: TrainingSet, likelihood: Likelihood, seed: int, rng: np.random.Generator) -> None:
        objective, n_steps, steps_an_epoch = self._objective(data, likelihood, rng)
        options: dict[str, Any] = {"seed": seed, "verbose": self.verbose}
        if self._follows_paper:
            options["schedule"] = "constant"
        else:
            options |= {"norm_limit": 40.0, "weight_decay": _DECAY}
        name, rate = type(self).__name__, self.learning_rate
        model, losses, _ = run_adam(
            loss,
            self._start(data, rng),
            objective,
            n_steps=n_steps,
            learning_rate=rate,
            title=name,
            **options,
        )
        if self.refit:
            postures = self._postures(data, _JITTER * _REFIT[2], rng)
            decoder, _, _ = run_adam(
                refit_loss,
                model.decoder,
                Refit(likelihood, postures, self._frame_encoder(model)),
                n_steps=math.ceil(n_steps * _REFIT[0]),
                learning_rate=rate * _REFIT[1],
                title=f"{name} decoder",
                **options,
            )
            model = LatentModel(model.encoder, decoder, model.dynamics)
        self.model_, self.n_iter_ = model, math.ceil(len(losses) / steps_an_epoch)
        self.loss_curve_ = np.array([run.mean() for run in np.array_split(losses, 200) if len(run)])

    def _frame_encoder(self, model: LatentModel) -> Network:
        return model.encoder

    def _postures(self, data: TrainingSet, jitter: float, rng: np.random.Generator) -> Postures:
        return Postures(data.pool(rng), data.jitter(jitter, rng), _FRAMES_A_WINDOW * int(self.batch_size))

    def _objective(
        self, data: TrainingSet, likelihood: Likelihood, rng: np.random.Generator
    ) -> tuple[Objective, int, int]:
        """The objective, the steps to run, and the steps in an epoch."""
        plan, batch_size = self._plan(), int(self.batch_size)
        if self._follows_paper:
            offsets = np.arange(0, TAKE_LENGTH - plan.window + 1, 2, dtype=np.int32)
            pool, n_takes = data.take_pool(TAKE_LENGTH, rng)
            windows: Windows | None = Windows(pool, offsets, batch_size, TAKE_LENGTH, len(offsets))
            postures, window_weight = None, 1.0
            steps_an_epoch = math.ceil(n_takes / batch_size) * len(offsets)
        else:
            windows, postures = self._windows(data, rng), self._postures(data, _JITTER, rng)
            window_weight = _WINDOW_SHARE / plan.window
            steps_an_epoch = math.ceil(data.n_frames / postures.batch_size)
        weights = Weights(*np.array([window_weight, self.kl_weight, self.smoothness, 1], np.float32)[:, None])
        weights = Weights(*(weight.reshape(()) for weight in weights))
        objective = Objective(likelihood, windows, postures, weights, plan, bool(self.smoothness))
        return objective, self._n_steps(steps_an_epoch), steps_an_epoch

    def _n_steps(self, steps_an_epoch: int) -> int:
        if self.max_iter is None:
            return min(max(_AUTO_EPOCHS * steps_an_epoch, _FEWEST_STEPS), self._most_steps)
        return int(self.max_iter) * steps_an_epoch

    def _start(self, data: TrainingSet, rng: np.random.Generator) -> LatentModel:
        """The default networks begin as PCA."""
        n_features, n_latent = self.preprocessor_.n_features, self._n_latent
        if self._follows_paper:
            encoder = Network.plain((n_features, *self.hidden), [n_latent, n_latent], rng)
            decoder = Network.plain((n_latent, *self.hidden), [n_features], rng)
        else:
            to_latent, to_features = data.linear_maps(n_latent)
            encoder = Network.around(to_latent, self.hidden, rng, log_variance=-5.0)
            decoder = Network.around(to_features, self.hidden, rng)
        return LatentModel(encoder, decoder, self._dynamics(data, n_latent, rng))

    def _measure_noise(self, data: TrainingSet, groups: dict[str, np.ndarray]) -> None:
        some = data.some_stretches(8192)
        values, seen = np.concatenate([s.values for s in some]), np.concatenate([s.seen for s in some])
        decoded = self.model_.decoder.on_rows(np.concatenate([self._path_of(stretch) for stretch in some]))
        errors, squares = ((decoded - values) ** 2 * seen).sum(axis=0), (values**2 * seen).sum(axis=0)
        # One frame with the mean error stands in for a feature that these stretches lack.
        pooled = errors.sum() / max(seen.sum(), 1)
        self.residual_std_ = np.sqrt((errors + pooled) / (seen.sum(axis=0) + 1)) / self.gains_
        self.noise_ = {
            name: math.sqrt(errors[of].sum() / squares[of].sum()) if squares[of].any() else 0.0
            for name, of in groups.items()
        }

    def _path_of(self, stretch: Any) -> Latents:
        return self._latents(stretch.values)

    def _latents(self, rows: Features) -> Latents:
        """The encoder's mean for whole frames that the sensors' gains were applied to."""
        return self.model_.encoder.on_rows(rows)[:, : self.n_components_]

    def encode_next(self, rows: Features, state: Nearest | None = None) -> tuple[Latents, Any]:
        filled, state = self.gap_filler_.fill_next(rows * self.gains_, state)
        return self._latents(filled), state

    def _decode(self, latents: Latents) -> tuple[Features, Features]:
        mean = self.model_.decoder.on_rows(latents) / self.gains_
        return mean, np.broadcast_to(self.residual_std_, mean.shape)
