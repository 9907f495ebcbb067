"""What the neural encoders share. A subclass adds its own settings and builds its dynamics."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar

import equinox as eqx
import numpy as np
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.adam import run_adam
from latentmotion.core.encoder import Encoder, Features, Latents
from latentmotion.core.estimator import check_choice, check_count, check_number
from latentmotion.core.networks import Network
from latentmotion.core.padding import pad_rows, split_like
from latentmotion.core.pca import principal_axes
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.training import Trained, seed_from
from latentmotion.errors import InputError
from latentmotion.neural.batches import Pool, Postures, Stretch, Windows, capacity
from latentmotion.neural.dynamics import Dynamics, LatentModel, Plan
from latentmotion.neural.gaps import LINEAR_AXES, GapFiller, nearest_around
from latentmotion.neural.gaussians import NARROW
from latentmotion.neural.objective import Objective, Refit, Weights, loss, refit_loss
from latentmotion.neural.sensors import Likelihood, group_features
from latentmotion.neural.settings import TAKE_LENGTH, check_widths
from latentmotion.neural.training_set import TrainingSet

_POSTURES_A_WINDOW = 16
_WINDOW_SHARE = 0.1  # How much a window's frame counts beside a single one.
_TRIAL_STEPS, _JITTER = 0.1, 1.1  # The trial's share of the steps, and the jitter over its RMS error.
_WEIGHT_DECAY, _NORM_LIMIT = 0.05, 40.0
_REFIT_STEPS, _REFIT_RATE, _REFIT_FRAMES = 0.15, 0.25, 16384  # The first two are shares of the first phase's.
_FRAMES_FOR_NOISE = 4096


@dataclass(eq=False, repr=False)
class NeuralEncoder(Encoder):
    """A frame encoder, a decoder and dynamics, trained together under one objective.

    Args:
        n_components: Latent axes; at most as many as the data have features.
        hidden: Widths of the encoder's and the decoder's hidden layers.
        sensors: Names for groups of channels or columns. Each gets its own scale and noise level, and all
            count equally. Without them, each unit has its own noise level and channels count equally.
        observation_variance: A fixed noise variance of the scaled features; None learns it.
        kl_weight: The weight of the KL term.
        n_samples: Draws for each directly encoded frame.
        batch_size: Windows in a step. The default recipe adds 16 single frames for each.
        learning_rate: Adam's. The default recipe lowers it along a cosine.
        max_iter: Epochs. None chooses by the size of the data, within a fixed number of steps.
        scale, body, rate: Passed to the preprocessor.

    Attributes:
        model_: The networks.
        noise_: For each sensor, the RMS error of the training frames' reconstruction over their own spread.
        loss_curve_: The training loss, averaged over at most 200 runs of steps.
        n_iter_: Epochs run.
    """

    n_components: int = 7
    _: KW_ONLY
    hidden: tuple[int, ...] = (128, 128)
    sensors: dict[str, Any] | None = None
    observation_variance: float | None = None
    kl_weight: float = 1.0
    n_samples: int = 1
    batch_size: int = 8
    learning_rate: float = 4e-3
    max_iter: int | None = None
    scale: str = "unit"
    body: bool = True
    rate: str | float | None = "auto"
    random_state: Any = None
    verbose: bool = False

    # Settings of some subclasses, with the values that hold for the others.
    recipe = "default"
    smoothness = 0.0
    refit = False

    causal = True
    shardable = True
    _temporal: ClassVar[bool] = True
    _fewest_frames: ClassVar[int] = 3
    _auto_epochs: ClassVar[int] = 150
    _auto_steps: ClassVar[tuple[int, int]] = (400, 4000)

    def _plan(self) -> Plan:
        """Also checks the subclass's own settings."""
        raise NotImplementedError

    def _dynamics(self, data: TrainingSet, rng: np.random.Generator) -> Dynamics:
        raise NotImplementedError

    def _windows(self, data: TrainingSet, pool: Pool, rng: np.random.Generator) -> Windows | None:
        """The windows of the default recipe."""
        return Windows(pool, np.zeros(1, np.int32), int(self.batch_size), self._plan().window, 1)

    def _controls_of(self, clips: list[Prepared]) -> list[np.ndarray]:
        """Scaled controls for each training step."""
        return [clip.steps[:, :0] for clip in clips]

    def _finish(self, data: TrainingSet) -> None:
        """Keep what `sample` needs of the training data."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "residual_filler_")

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
        if self.observation_variance is not None:
            check_number("observation_variance", self.observation_variance)
        check_widths(self.hidden)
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
                f"{longest.recording.name}: too short to train on, and no recording is longer: "
                f"{type(self).__name__} needs {self._fewest_frames} frames at its own rate, "
                f"and this gives {length} sample{'s' * (length != 1)}"
            )

    def _fit(self, clips: list[Prepared]) -> None:
        self._check_settings()
        self._check_length(clips)
        rng = np.random.default_rng(seed_from(self.random_state))
        sensors = group_features(self.preprocessor_, self.sensors)
        groups, named = list(sensors.values()), self.sensors is not None
        data = TrainingSet.create(
            clips,
            self._n_latent,
            rng,
            balanced=groups if named else None,
            temporal=self._temporal,
            controls=self._controls_of(clips),
        )
        likelihood = Likelihood.create(groups, balanced=named, variance=self.observation_variance)
        self.gains_, self.gap_filler_, self.n_components_ = data.gains, data.gap_filler, self._n_latent
        self._train(data, likelihood, rng)
        self._measure_noise(data, sensors)
        self._finish(data)

    def _adam(self, data: TrainingSet, rng: np.random.Generator) -> Callable[..., Trained]:
        """`run_adam` with the recipe's settings and a new seed."""
        own: dict[str, Any] = {"norm_limit": _NORM_LIMIT, "weight_decay": _WEIGHT_DECAY}
        return partial(
            run_adam,
            seed=int(rng.integers(2**30)),
            learning_rate=self.learning_rate,
            n_rows=sum(len(clip.steps) for clip in data.clips),
            verbose=self.verbose,
            **({"schedule": "constant"} if self._follows_paper else own),
        )

    def _train(self, data: TrainingSet, likelihood: Likelihood, rng: np.random.Generator) -> None:
        """Single frames get jitter as large as the error that a short trial without any leaves."""
        objective, steps_an_epoch = self._objective(data, likelihood, rng)
        n_steps, name, jitter = self._n_steps(steps_an_epoch), type(self).__name__, 0.0
        n_trial = 0 if objective.postures is None else int(n_steps * _TRIAL_STEPS)
        self.model_, losses = self._start(data, rng), np.empty(0)
        if n_trial:
            adam = self._adam(data, rng)
            self.model_, losses, _ = adam(
                loss, self.model_, objective, n_steps=n_trial, title=f"{name} trial"
            )
            jitter = _JITTER * self._typical_error(data)
            objective = eqx.tree_at(lambda of: of.postures.jitter, objective, data.jitter(jitter, rng))
        if len(losses) == n_trial:  # Otherwise it was interrupted, or it diverged.
            adam = self._adam(data, rng)
            self.model_, later, _ = adam(loss, self.model_, objective, n_steps=n_steps - n_trial, title=name)
            losses = np.append(losses, later)
        if self.refit and len(losses) == n_steps:
            self._refit_decoder(data, likelihood, jitter, math.ceil(n_steps * _REFIT_STEPS), rng)
        self.n_iter_ = math.ceil(len(losses) / steps_an_epoch)
        self.loss_curve_ = np.array([run.mean() for run in np.array_split(losses, 200) if len(run)])

    def _residuals(self, stretches: list[Stretch]) -> tuple[Features, Features]:
        """The stretches' frames and what the decoder leaves of them, both with NaN in the gaps."""
        values = np.concatenate([np.where(stretch.seen, stretch.values, np.nan) for stretch in stretches])
        return values, values - self.model_.decoder.on_rows(self._latents_of(stretches))

    def _typical_error(self, data: TrainingSet) -> float:
        residuals = self._residuals(data.sample(_FRAMES_FOR_NOISE))[1]
        return math.sqrt(np.nansum(residuals**2) / max(np.sum(~np.isnan(residuals)), 1))

    def _n_steps(self, steps_an_epoch: int) -> int:
        if self.max_iter is None:
            return int(np.clip(self._auto_epochs * steps_an_epoch, *self._auto_steps))
        return int(self.max_iter) * steps_an_epoch

    def _objective(
        self, data: TrainingSet, likelihood: Likelihood, rng: np.random.Generator
    ) -> tuple[Objective, int]:
        """The objective, and the steps in an epoch."""
        plan, batch_size = self._plan(), int(self.batch_size)
        if self._follows_paper:
            offsets = np.arange(0, TAKE_LENGTH - plan.window + 1, 2, dtype=np.int32)
            pool, n_takes = data.take_pool(TAKE_LENGTH, rng)
            sweep = Windows(pool, offsets, batch_size, TAKE_LENGTH, len(offsets))
            objective = Objective(likelihood, sweep, None, Weights.create(1, self.kl_weight), plan, False)
            return objective, math.ceil(n_takes / batch_size) * len(offsets)
        pool = data.pool(rng)
        postures = Postures(pool, data.jitter(0, rng), _POSTURES_A_WINDOW * batch_size)
        weights = Weights.create(_WINDOW_SHARE / plan.window, self.kl_weight, self.smoothness)
        windows = self._windows(data, pool, rng)
        objective = Objective(likelihood, windows, postures, weights, plan, bool(self.smoothness))
        return objective, data.batches_an_epoch(postures.batch_size)

    def _start(self, data: TrainingSet, rng: np.random.Generator) -> LatentModel:
        """The default networks begin as PCA."""
        n_features, n_latent = self.preprocessor_.n_features, self._n_latent
        if self._follows_paper:
            encoder = Network.plain((n_features, *self.hidden), [n_latent, n_latent], rng)
            decoder = Network.plain((n_latent, *self.hidden), [n_features], rng)
        else:
            to_latent, to_features = data.linear_maps(n_latent)
            encoder = Network.around(to_latent, self.hidden, rng, (0, NARROW))
            decoder = Network.around(to_features, self.hidden, rng)
        return LatentModel(encoder, decoder, self._dynamics(data, rng))

    def _refit_decoder(
        self, data: TrainingSet, likelihood: Likelihood, jitter: float, n_steps: int, rng: np.random.Generator
    ) -> None:
        """The second phase, on the latent rows that `transform` gives."""
        room = capacity(len(data.gains))
        stretches = data.jittered(jitter, min(_REFIT_FRAMES, room), rng)
        latents = pad_rows(self._latents_of(stretches).astype(np.float32), room)
        refit = Refit(
            likelihood, Pool.create(stretches, rng), latents, _POSTURES_A_WINDOW * int(self.batch_size)
        )
        adam = partial(self._adam(data, rng), learning_rate=self.learning_rate * _REFIT_RATE, n_steps=n_steps)
        decoder = adam(refit_loss, self.model_.decoder, refit, title=f"{type(self).__name__} decoder").params
        self.model_ = LatentModel(self.model_.encoder, decoder, self.model_.dynamics)

    def _measure_noise(self, data: TrainingSet, sensors: dict[str, np.ndarray]) -> None:
        """What the decoder leaves of the training frames: its size, and its pattern for `impute`."""
        some = data.sample(_FRAMES_FOR_NOISE)
        values, residuals = self._residuals(some)
        errors, squares = np.nansum(residuals**2, axis=0), np.nansum(values**2, axis=0)
        counts = (~np.isnan(values)).sum(axis=0)
        # One frame with the mean error stands in for a feature that these stretches lack.
        variances = (errors + errors.sum() / max(counts.sum(), 1)) / (counts + 1)
        self.residual_std_ = np.sqrt(variances) / self.gains_
        self.noise_ = {
            name: math.sqrt(errors[features].sum() / (squares[features].sum() or math.inf))
            for name, features in sensors.items()
        }
        with cluster.alone():
            axes = principal_axes(residuals, min(LINEAR_AXES, len(errors)))
        pieces = split_like(residuals, [stretch.values for stretch in some])
        self.residual_filler_ = GapFiller.fit(axes, pieces if self._temporal else None)

    def _latents_of(self, stretches: list[Stretch]) -> Latents:
        """The latent rows of all the stretches' frames."""
        return self._frame_latents(np.concatenate([stretch.values for stretch in stretches]))

    def _frame_latents(self, rows: Features) -> Latents:
        """The encoder's mean for frames without gaps, to which `gains_` were applied."""
        return self.model_.encoder.on_rows(rows)[:, : self.n_components_]

    def encode_next(self, rows: Features, state: Any = None) -> tuple[Latents, Any]:
        filled, state = self.gap_filler_.fill_next(rows * self.gains_, state)
        return self._frame_latents(filled), state

    def _decode(self, latents: Latents) -> tuple[Features, Features]:
        mean = self.model_.decoder.on_rows(latents) / self.gains_
        return mean, np.broadcast_to(self.residual_std_, mean.shape)

    def _reconstruct(self, clips: list[Prepared]) -> list[tuple[Features, Features]]:
        return [self._across_gaps(clip) for clip in clips]

    def _across_gaps(self, clip: Prepared) -> tuple[Features, Features]:
        """Decode a first, linear guess at the gaps. Then add to them what the decoder is seen to miss in the
        frame's other features, and in the frames on both sides."""
        rows = clip.frames * self.gains_
        if not np.isnan(rows).any():
            return self._decode(*self._encode([clip]))
        spacing = len(clip.steps) / len(rows)
        guess, doubt = self.gap_filler_.fill(rows, nearest_around(rows, spacing))
        frames = guess / self.gains_
        steps = frames if clip.steps is clip.frames else frames[clip.frame_of_step]
        mean, std = self._decode(*self._encode([replace(clip, frames=frames, steps=steps)]))
        residuals = rows - mean * self.gains_
        missed, variance = self.residual_filler_.fill(residuals, nearest_around(residuals, spacing))
        gaps = np.isnan(rows)
        # A body that is decoded worse than the training ones where it is seen will be so where it is not.
        usual = np.sum(~gaps * (std * self.gains_) ** 2)
        strangeness = max(np.nansum(residuals**2) / usual, 1) if usual else 1
        spread = np.sqrt(strangeness * (variance + doubt)) / self.gains_
        return mean + gaps * missed / self.gains_, np.where(gaps, spread, std)

    def _generator(self, n_samples: Any, random_state: Any) -> np.random.Generator:
        check_is_fitted(self)
        check_count("n_samples", n_samples)
        return np.random.default_rng(seed_from(random_state))

    def _one_clip(self, X: Any, name: str) -> Prepared:
        _, clips = self.prepare(X)
        if len(clips) != 1:
            raise InputError(f"{name} must be one recording, not {len(clips)}")
        return clips[0]

    def _decode_paths(self, paths: np.ndarray) -> np.ndarray:
        """Features for latent rows with any leading axes."""
        return self._decode(paths.reshape(-1, self.n_components_))[0].reshape(*paths.shape[:-1], -1)
