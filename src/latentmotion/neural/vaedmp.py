"""Dynamic movement primitives in the latent space of a VAE."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from latentmotion.core.encoder import Features, Latents
from latentmotion.core.estimator import check_choice, check_count, check_number
from latentmotion.core.interpolation import rows_at
from latentmotion.core.networks import Network
from latentmotion.core.padding import map_rows
from latentmotion.core.preprocessor import Prepared
from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording
from latentmotion.neural.attractor import START_FRAMES, Attractor, Primitives, imitate, play
from latentmotion.neural.batches import Pool, Stretch, Windows
from latentmotion.neural.dynamics import Plan
from latentmotion.neural.estimator import NeuralEncoder
from latentmotion.neural.forcing import Forcing, NoiseEncoder, initial_noise
from latentmotion.neural.gaps import nearest_around
from latentmotion.neural.gaussians import NARROW
from latentmotion.neural.settings import PAPER, TAKE_LENGTH, check_window
from latentmotion.neural.training_set import TrainingSet

_TAKES_KEPT = 128
_NEIGHBOURS = 3


@dataclass(eq=False, repr=False, kw_only=True)
class VAEDMP(NeuralEncoder):
    """A point attractor in latent space (Chen, Karl and van der Smagt, 2016). Each recording is one movement.

    Args:
        recipe: "default", or "paper" for the networks and the order of batches of the VTSFE paper.
        noise_inference: "adapted", which also sees the force, the velocity and the goal, or "chen".
        smoothness: The weight of the penalty on the frame encoder's own acceleration.
        window: Frames that a path is rolled out through.
        gradients: "all", or "separated": only reconstruction trains the forcing term and the noise scale.
        n_noise_samples: Draws of the noise for each propagated frame.
        refit: Whether a second phase refits the decoder under the frozen encoder.

    The other settings are `NeuralEncoder`'s.
    """

    recipe: str = "default"
    noise_inference: str = "adapted"
    smoothness: float = 1.0
    window: int = 10
    gradients: str = "all"
    n_noise_samples: int = 1
    refit: bool = True

    @classmethod
    def paper(cls, n_components: int = 2, **changes: Any) -> Self:
        """VAE-DMP as the VTSFE paper ran it. Its `transform` looks four frames ahead, so it is not causal."""
        own: dict[str, Any] = {
            "noise_inference": "chen",
            "smoothness": 0.0,
            "gradients": "separated",
            "n_noise_samples": 30,
        }
        return cls(n_components, **(PAPER | own | changes))

    @property
    def causal(self) -> bool:  # type: ignore[override]
        return not self._follows_paper

    def _plan(self) -> Plan:
        check_choice("noise_inference", self.noise_inference, "adapted", "chen")
        return Plan(
            check_window(self.window, least=START_FRAMES),
            int(self.n_samples),
            check_count("n_noise_samples", self.n_noise_samples),
            separated=check_choice("gradients", self.gradients, "all", "separated") == "separated",
            anchored=self._follows_paper,
        )

    def _dynamics(self, data: TrainingSet, rng: np.random.Generator) -> Attractor:
        n_features, n_latent, paper = len(data.gains), self._n_latent, self._follows_paper
        if paper:
            start_encoder = Network.plain((START_FRAMES * n_features, *self.hidden), [n_latent] * 3, rng)
        else:
            linear = np.pad(data.linear_maps(n_latent)[0], ((0, (START_FRAMES - 1) * n_features), (0, 0)))
            start_encoder = Network.around(linear, self.hidden, rng, (0, NARROW, 0))
        adapted = self.noise_inference == "adapted"
        n_inputs = n_features + (4 if adapted else 1) * n_latent
        return Attractor(
            Forcing.create(TAKE_LENGTH, n_features, n_latent, rng, paper=paper),
            NoiseEncoder.create(n_inputs, n_latent, rng, paper=paper, corrects=adapted and not paper),
            initial_noise(n_latent, paper=paper),
            start_encoder,
            adapted,
        )

    def _windows(self, data: TrainingSet, pool: Pool, rng: np.random.Generator) -> Windows:
        offsets = rng.permutation(TAKE_LENGTH - int(self.window) + 1).astype(np.int32)
        return Windows(data.take_pool(TAKE_LENGTH, rng)[0], offsets, int(self.batch_size), TAKE_LENGTH, 1)

    def _looking_ahead(self, take: Features) -> Latents:
        """The start encoder at each frame. Where too few frames follow, it gets that frame five times."""
        ahead = np.arange(START_FRAMES) * (len(take) - 1) / (TAKE_LENGTH - 1)
        paths = []
        for frames in np.array_split(np.arange(len(take))[:, None], len(take) // 2048 + 1):
            positions = np.where(frames + ahead[-1] <= len(take) - 1, frames + ahead, frames)
            paths.append(
                self.model_.dynamics.start_encoder(rows_at(take, positions).reshape(len(frames), -1))
            )
        return np.concatenate(paths)[:, : self.n_components_]

    def _whole(self, rows: Features) -> Features:
        rows = rows * self.gains_
        return self.gap_filler_.fill(rows, nearest_around(rows))[0]

    def _latents_of(self, stretches: list[Stretch]) -> Latents:
        if self.causal:
            return super()._latents_of(stretches)
        return np.concatenate([self._looking_ahead(stretch.values) for stretch in stretches])

    def _encode(self, clips: list[Prepared]) -> list[Latents]:
        if self.causal:
            return super()._encode(clips)
        return [self._looking_ahead(self._whole(clip.frames)) for clip in clips]

    def _imitate(self, takes: list[Features]) -> Primitives:
        return map_rows(partial(imitate, self.model_), np.array(takes, np.float32), sizes=(8,))

    def _finish(self, data: TrainingSet) -> None:
        self.primitives_ = self._imitate(data.sample_takes(TAKE_LENGTH, _TAKES_KEPT))._asdict()

    def _primitives_of(self, clips: list[Prepared]) -> Primitives:
        phases = [np.linspace(0, len(clip.frames) - 1, TAKE_LENGTH) for clip in clips]
        return self._imitate(
            [rows_at(self._whole(c.frames), at) for c, at in zip(clips, phases, strict=True)]
        )

    def _perform(
        self, paths: np.ndarray, n_frames: int, like: Recording | None, n_usual: float
    ) -> np.ndarray:
        """Frames for paths of 70 latent rows, whose movements took `n_usual` frames of `like` at first."""
        check_count("n_frames", n_frames, least=2)
        spline = CubicSpline(np.linspace(0, 1, TAKE_LENGTH), paths, axis=1)
        like = self.preprocessor_.layout if like is None else like
        if like.rate:
            # Travel is decoded as a speed, so a rate that keeps the old duration keeps the distance.
            like = like.replace(rate=like.rate * (n_frames - 1) / max(n_usual - 1, 1))
        return self.preprocessor_.restore(self._decode_paths(spline(np.linspace(0, 1, n_frames))), like)

    def generate(self, movement: Any, *, goal: Any = None, n_frames: int | None = None) -> np.ndarray:
        """A recording's movement, toward another goal or over another number of frames.

        `goal` is a pose in the movement's channels, or a recording that ends in the pose. The result has
        shape (n_frames, channels), and ends as near the goal as the latent space can come.
        """
        clip = self._one_clip(movement, "movement")
        primitives = self._primitives_of([clip])
        paths = play(self.model_.dynamics, primitives)
        if goal is not None:
            paths = play(self.model_.dynamics, primitives, self._goal_of(goal, clip) - paths[0, -1])
        usual = len(clip.frames)
        return self._perform(paths, usual if n_frames is None else n_frames, clip.recording, usual)[0]

    def _goal_of(self, goal: Any, clip: Prepared) -> np.ndarray:
        if np.ndim(goal) != 1:
            return self._frame_latents(self._whole(self._one_clip(goal, "goal").frames)[-1:])[0]
        pose, n_channels = np.asarray(goal, dtype=float), clip.recording.values.shape[1]
        if len(pose) != n_channels or np.isinf(pose).any():
            raise InputError(
                f"goal must be a pose of {n_channels} numbers or NaN, like the movement's frames"
            )
        features = clip.cursor.features_of_pose(pose)
        return self._frame_latents(self._whole(np.where(np.isnan(features), clip.frames[-1:], features)))[0]

    def blend(
        self, first: Any, second: Any, weight: float = 0.5, *, n_frames: int | None = None
    ) -> np.ndarray:
        """A movement between two recordings: `weight` 0 gives the first, and 1 the second.

        Starts, goals, forces and durations are mixed. The result is in the first recording's channels.
        """
        if check_number("weight", weight, zero=True) > 1:
            raise InputError(f"weight must lie between 0 and 1, not {weight!r}")
        clips = [self._one_clip(first, "first"), self._one_clip(second, "second")]
        weights = np.array([[1 - weight, weight]])
        rates = [clip.recording.rate for clip in clips]
        in_first_rate = rates[0] / rates[1] if rates[0] and rates[1] else 1
        usual = float(weights[0] @ [len(clips[0].frames), len(clips[1].frames) * in_first_rate])
        paths = play(self.model_.dynamics, self._primitives_of(clips).mixed(weights))
        length = max(round(usual), 2) if n_frames is None else n_frames
        return self._perform(paths, length, clips[0].recording, usual)[0]

    def sample(self, n_samples: int = 1, n_frames: int = 70, *, random_state: Any = None) -> np.ndarray:
        """Whole movements, each a random blend of a training take with one of those most like it.

        The result has shape (n_samples, n_frames, channels), and no observation noise.
        """
        rng = self._generator(n_samples, random_state)
        primitives = Primitives(**self.primitives_)
        paths = play(self.model_.dynamics, primitives).reshape(len(primitives.goal), -1)
        ranks = list(range(min(2, len(paths)), min(_NEIGHBOURS + 1, len(paths)) + 1))
        takes, shares = rng.integers(len(paths), size=n_samples), rng.random((n_samples, 1))
        others = KDTree(paths).query(paths, ranks)[1][takes, rng.integers(len(ranks), size=n_samples)]
        one_hot = np.eye(len(paths))
        mixed = primitives.mixed((1 - shares) * one_hot[takes] + shares * one_hot[others])
        return self._perform(play(self.model_.dynamics, mixed), n_frames, None, n_frames)
