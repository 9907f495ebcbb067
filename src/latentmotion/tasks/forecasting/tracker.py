"""Forecasts from the newest frames of a recording or a stream, in the user's channels and at their rate."""

from __future__ import annotations

import math
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from latentmotion.core.encoder import Encoded
from latentmotion.core.estimator import check_count
from latentmotion.core.interpolation import rows_at
from latentmotion.core.preprocessor import Cursor
from latentmotion.core.training import seed_from
from latentmotion.errors import InputError
from latentmotion.motion.matching import ChannelMatch
from latentmotion.motion.recording import Recording
from latentmotion.tasks.forecasting.bases import REST_PHASES
from latentmotion.tasks.forecasting.gaps import Pose
from latentmotion.tasks.forecasting.history import Moments
from latentmotion.tasks.forecasting.horizon import frames_per_step
from latentmotion.tasks.forecasting.mixture import Mixture
from latentmotion.tasks.forecasting.movements import LONGEST_REST
from latentmotion.tasks.forecasting.spread import HINDSIGHT

if TYPE_CHECKING:
    from latentmotion.tasks.forecasting.forecaster import Forecaster


class Rest(NamedTuple):
    """The rest of a movement, over the time that it is expected to take."""

    values: Float[np.ndarray, "frames channels"]
    std: Float[np.ndarray, "frames channels"]
    remaining_frames: float
    remaining_seconds: float | None


class _Seen(NamedTuple):
    window: Float[np.ndarray, "window state"]
    age: int
    pose: Pose
    cursor: Cursor
    recording: Recording


class ForecastTracker:
    """Follows one recording or stream in constant time and memory. `copy.copy` gives a snapshot.

    The batch methods of `Forecaster` push each prefix into a tracker, so both give the same answers.
    """

    def __init__(self, forecaster: Forecaster) -> None:
        self._forecaster, self._predictor = forecaster, forecaster.predictor_
        self._window_size = self._predictor.ensemble.reader.lags[-1] + max(HINDSIGHT) + 1
        self._preprocessor = forecaster.encoder_.preprocessor_
        self._newest: _Seen | None = None

    def push(self, encoded: Encoded) -> None:
        """Take the next frames. They may hold no step, when the input is faster than the model."""
        prepared, before = encoded.prepared, self._newest
        if not len(prepared.steps):
            self._newest = before and before._replace(cursor=prepared.cursor.copy())
            return
        size = self._window_size
        features, pose = self._predictor.filler.fill(prepared.steps, before and before.pose)
        states = self._predictor.ensemble.code.states(encoded.step_latents[-size:], features[-size:])
        earlier = np.repeat(states[:1], size, axis=0) if before is None else before.window
        window = np.concatenate([earlier[len(states) :], states])
        age = (-1 if before is None else before.age) + len(features)
        self._newest = _Seen(window, age, pose, prepared.cursor.copy(), prepared.recording)

    @property
    def _seen(self) -> _Seen:
        if self._newest is None:
            raise InputError("a forecast needs at least one frame")
        return self._newest

    @property
    def _n_frames(self) -> int:
        return self._forecaster.horizon_.frames_at(self._seen.recording.rate)

    @property
    def _frames_per_step(self) -> float:
        return frames_per_step(self._preprocessor, self._seen.recording.rate)

    def _moments(self, moves: Float[np.ndarray, "paths steps features"] | None = None) -> Moments:
        """The present, or the end of each of some paths from it."""
        windows, age = self._seen.window[None], self._seen.age
        if moves is not None:
            ensemble = self._predictor.ensemble
            ahead = windows[:, -1:] + (ensemble.code.of(moves) @ ensemble.to_state).astype(np.float32)
            windows, age = np.hstack([windows.repeat(len(moves), axis=0), ahead]), age + moves.shape[1]
        rows = np.arange(1, len(windows) + 1) * windows.shape[1] - 1
        return Moments(windows.reshape(-1, windows.shape[2]), rows, rows - age)

    def _to_horizon(self, moves: np.ndarray, std: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        """So many frames of a slower input outlast the trained horizon; the forecast then feeds on itself."""
        n_steps = self._seen.cursor.steps_for(self._n_frames)
        while moves.shape[1] < n_steps:
            more, more_std = self._predictor.forecast(self._moments(moves), with_spread=std is not None)
            moves = np.concatenate([moves, moves[:, -1:] + more], axis=1)
            if std is not None and more_std is not None:
                std = np.concatenate([std, np.hypot(std[:, -1:], more_std)], axis=1)
        return moves[:, :n_steps], None if std is None else std[:, :n_steps]

    def _frames(self, moves: np.ndarray, n_frames: int) -> np.ndarray:
        return self._seen.cursor.extend(self._seen.pose.features + moves, n_frames)

    def _spread(self, moves: np.ndarray, std: np.ndarray, n_frames: int) -> np.ndarray:
        """Features that had to be filled in add their own doubt."""
        seen, gains = self._seen, self._predictor.channel_gains
        std = np.sqrt(std**2 + seen.pose.variance)
        std = seen.cursor.extend_spread(seen.pose.features + moves, std, n_frames)
        if gains is None:
            return std
        match = ChannelMatch.between(seen.recording, self._preprocessor.layout)
        return std * gains.at(np.arange(1, n_frames + 1) / self._frames_per_step, match)

    def _steps_within(self, n_frames: int) -> int:
        """How many steps are sure to have passed by the last of so many frames."""
        return max(1, int(n_frames / self._frames_per_step + 1e-6))

    def _mixture(self, action: Any, goal: Any, *, rest: bool) -> Mixture:
        mixture = self._predictor.mixture(self._moments(), self._forecaster.action_number(action), rest=rest)
        if goal is None:
            return mixture
        if not rest:
            arrival = self._steps_within(self._n_frames)
            if arrival > len(mixture.basis):
                raise InputError(
                    f"goal: {self._n_frames} frames at this prefix's rate reach past the trained "
                    "horizon; fit with horizon_seconds to use one model at several rates"
                )
            steps = np.minimum(np.arange(self._seen.cursor.steps_for(self._n_frames)), arrival - 1)
            mixture = replace(mixture, basis=mixture.basis[steps], phase=(steps + 1) / arrival)
        return mixture.reaching(self._move_to(goal))

    def _move_to(self, goal: Any) -> Float[np.ndarray, " features"]:
        if isinstance(goal, Recording):
            goal = ChannelMatch.between(goal, self._seen.recording).to_target(goal.values[-1])
        try:
            move = self._seen.cursor.features_of_pose(goal) - self._seen.pose.features
        except ValueError as error:
            raise InputError(f"goal: must be one finite pose in the prefix's channels ({error})") from error
        if np.isnan(move).all():
            raise InputError("goal: fixes no part of the pose; NaN leaves a channel free")
        return move

    def _generator(self, random_state: Any) -> np.random.Generator:
        """Seeded by the pose too: prefixes get draws of their own that do not depend on their batch."""
        seed = seed_from(self._forecaster.random_state if random_state is None else random_state)
        return np.random.default_rng(
            [seed, zlib.crc32(self._seen.pose.features.astype(np.float32).tobytes())]
        )

    def _narrowed(self, variance: Float[np.ndarray, "steps features"]) -> Float[np.ndarray, "steps features"]:
        """The calibrated spread, changed in the proportion in which conditions change the mixture's."""
        _, std = self._predictor.forecast(self._moments(), with_spread=True)
        assert std is not None
        _, free = self._mixture(None, None, rest=False).moments()
        steps = np.minimum(np.arange(len(variance)), len(free) - 1)
        return std[0, steps] * np.sqrt(variance / (free[steps] + 1e-18))

    def forecast(self, return_std: bool = False, *, action: Any = None, goal: Any = None) -> Any:
        """The coming frames, (horizon, channels), and their spread if asked. See `Forecaster.predict`."""
        if action is None and goal is None:
            moves, std = self._predictor.forecast(self._moments(), with_spread=return_std)
        else:
            mean, variance = self._mixture(action, goal, rest=False).moments()
            moves, std = mean[None], self._narrowed(variance)[None] if return_std else None
        moves, std = self._to_horizon(moves, std)
        frames = self._frames(moves[0], self._n_frames)
        return frames if std is None else (frames, self._spread(moves[0], std[0], self._n_frames))

    def sample(
        self, n_samples: int = 10, *, action: Any = None, goal: Any = None, random_state: Any = None
    ) -> Float[np.ndarray, "samples horizon channels"]:
        """Ways in which the movement may go on. See `Forecaster.sample`."""
        mixture = self._mixture(action, goal, rest=False)
        moves, _ = mixture.sample(check_count("n_samples", n_samples), self._generator(random_state))
        return self._frames(self._to_horizon(moves, None)[0], self._n_frames)

    def _frames_left(self, steps_and_one: float) -> float:
        return min(max(steps_and_one - 1, 0), LONGEST_REST) * self._frames_per_step

    def _whole_frames(self, n_frames: float) -> int:
        """At least one step's worth."""
        return max(math.ceil(self._frames_per_step), round(n_frames))

    def _timed(
        self, path: Float[np.ndarray, "phases features"], n_frames: int
    ) -> Float[np.ndarray, "steps features"]:
        """A path that starts from 0, stretched over so many frames."""
        steps = np.arange(1, self._seen.cursor.steps_for(n_frames) + 1)
        return rows_at(np.vstack([0 * path[:1], path]), steps / self._steps_within(n_frames) * REST_PHASES)

    def rest(self, *, action: Any = None, goal: Any = None) -> Rest:
        """The rest of the movement and the time that it takes. See `Forecaster.predict_rest`."""
        mixture = self._mixture(action, goal, rest=True)
        remaining = self._frames_left(mixture.expected_time)
        n_frames, rate = self._whole_frames(remaining), self._seen.recording.rate
        moves, variance = (self._timed(part, n_frames) for part in mixture.moments())
        std = self._spread(moves, np.sqrt(np.maximum(variance, 0)), n_frames)
        return Rest(self._frames(moves, n_frames), std, remaining, remaining / rate if rate else None)

    def sample_rest(
        self, n_samples: int = 10, *, action: Any = None, goal: Any = None, random_state: Any = None
    ) -> list[Float[np.ndarray, "frames channels"]]:
        """Ways in which the movement may end, each of its own length. See `Forecaster.sample_rest`."""
        mixture = self._mixture(action, goal, rest=True)
        paths, times = mixture.sample(check_count("n_samples", n_samples), self._generator(random_state))
        lengths = [self._whole_frames(self._frames_left(time)) for time in times]
        return [self._frames(self._timed(path, n), n) for path, n in zip(paths, lengths, strict=True)]
