"""The forecasting estimator."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.encoder import Encoded
from latentmotion.core.estimator import check_count
from latentmotion.core.inputs import Clips
from latentmotion.core.training import seed_from
from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording
from latentmotion.tasks.forecasting.history import Moments
from latentmotion.tasks.forecasting.horizon import Horizon
from latentmotion.tasks.forecasting.movements import action_names
from latentmotion.tasks.forecasting.predictor import PathPredictor
from latentmotion.tasks.forecasting.tracker import ForecastTracker, Rest
from latentmotion.tasks.task import Task

_FEWEST_MOVES = 10


class Forecaster(Task):
    """Predicts how a movement goes on from a prefix of any length, with spreads, samples and the time left.

    The coming path is driven by a forcing term over Gaussian bases, as in Chaveroche et al., "A Variational
    Time Series Feature Extractor for Action Prediction". Here its weights have a distribution given the past,
    which is read from the encoder's latent path and from a wider linear code. All uncertainty is learned from
    errors on held-out groups, so with `groups` it holds for people or takes that training has not seen.

    Args:
        horizon: Frames to forecast.
        horizon_seconds: The same as a duration. With neither, half a second, or 15 frames without a rate.
        encoder: A causal encoder, its class name, "none", or None for a default `VTSFE`.
        max_iter: Epochs. By default training grows at most with the square root of the number of frames.
        random_state: Seeds the fit, and the samples unless they get a seed of their own.
        verbose: Show progress on standard error.

    Attributes:
        actions_: The labels that a forecast can be conditioned on.
        horizon_: Its `frames` at the training rate, and its `seconds` if it is a duration.
    """

    def __init__(
        self,
        horizon: int | None = None,
        *,
        horizon_seconds: float | None = None,
        encoder: Any = None,
        max_iter: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.horizon = horizon
        self.horizon_seconds = horizon_seconds
        self.encoder = encoder
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def check(self, clips: Clips) -> None:
        Horizon.choose(self.horizon, self.horizon_seconds, clips.recordings[0].rate)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        _check_enough([len(clip) for clip in clips], clips.recordings[0].name)

    def _fit(self, clips: list[Encoded]) -> None:
        preprocessor, prepared = self.encoder_.preprocessor_, [clip.prepared for clip in clips]
        _check_enough([len(clip.steps) for clip in prepared], prepared[0].recording.name)
        self.horizon_ = Horizon.choose(self.horizon, self.horizon_seconds, preprocessor.input_rate)
        self.actions_ = action_names(prepared)
        self.predictor_ = PathPredictor.fit(
            clips,
            self.actions_,
            preprocessor,
            n_steps=preprocessor.start().steps_for(self.horizon_.frames),
            epochs=self.max_iter,
            seed=seed_from(self.random_state),
            verbose=self.verbose,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def tracker(self) -> ForecastTracker:
        """Follows one stream: `push(encoded)`, then `forecast`, `sample`, `rest` or `sample_rest`."""
        check_is_fitted(self)
        return ForecastTracker(self)

    def action_number(self, action: Any) -> int | None:
        """The place of `action` among the actions; None if it does not narrow them down."""
        if action is None:
            return None
        if not self.actions_:
            raise InputError(f"action is {action!r}, but the model was fitted without labels")
        if np.ndim(action) or action not in self.actions_:
            raise InputError(f"action must be one of {', '.join(map(repr, self.actions_))}, not {action!r}")
        return self.actions_.index(action) if len(self.actions_) > 1 else None

    def _trackers(self, X: Any, action: Any, goal: Any) -> Iterator[tuple[ForecastTracker, dict[str, Any]]]:
        """A tracker at the end of each prefix, with that prefix's conditions."""
        prefixes = self.encode(X)
        actions = _for_each("action", action, np.ndim(action) > 0, len(prefixes))
        goals = _for_each("goal", goal, _holds_poses(goal), len(prefixes))
        for prefix, its_action, its_goal in zip(prefixes, actions, goals, strict=True):
            tracker = self.tracker()
            tracker.push(prefix)
            yield tracker, {"action": its_action, "goal": its_goal}

    def predict(self, X: Any, return_std: bool = False, *, action: Any = None, goal: Any = None) -> Any:
        """The frames after each prefix, in its channels and at its rate: (prefixes, horizon, channels).

        Args:
            X: Prefixes of one frame or more.
            return_std: Also return the spread. 1.645 times it, either side, is a 90% interval.
            action: The label of what is being done, for all prefixes or for each.
            goal: The pose at the last frame of the horizon, for all prefixes or for each: a value for each
                channel, where NaN leaves it free, or a recording that ends in that pose.
        """
        answers = [
            tracker.forecast(return_std, **given) for tracker, given in self._trackers(X, action, goal)
        ]
        return tuple(map(_stacked, zip(*answers, strict=True))) if return_std else _stacked(answers)

    def sample(
        self, X: Any, n_samples: int = 10, *, action: Any = None, goal: Any = None, random_state: Any = None
    ) -> Any:
        """Smooth continuations, (prefixes, n_samples, horizon, channels). Each follows one action."""
        trackers = self._trackers(X, action, goal)
        return _stacked(
            [tracker.sample(n_samples, random_state=random_state, **given) for tracker, given in trackers]
        )

    def predict_rest(self, X: Any, *, action: Any = None, goal: Any = None) -> list[Rest]:
        """For each prefix, the rest of its movement and the expected time left. `goal` is the final pose."""
        return [tracker.rest(**given) for tracker, given in self._trackers(X, action, goal)]

    def sample_rest(
        self, X: Any, n_samples: int = 10, *, action: Any = None, goal: Any = None, random_state: Any = None
    ) -> list[list[Float[np.ndarray, "frames channels"]]]:
        """For each prefix, `n_samples` endings, each of one action and of its own length."""
        trackers = self._trackers(X, action, goal)
        return [
            tracker.sample_rest(n_samples, random_state=random_state, **given) for tracker, given in trackers
        ]

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean absolute error, in scaled features, of forecasts from every step of whole clips."""
        totals = [sums for clip in self.encode(X) for sums in self._error_sums(clip)]
        error, count = np.sum([(0, 0), *totals], axis=0)
        if not count:
            raise InputError("X: no clip has a second frame to compare a forecast with")
        return -float(error / count)

    def _error_sums(self, clip: Encoded) -> Iterator[tuple[float, int]]:
        """The sum and number of errors, for a block of cuts at a time."""
        steps, ensemble = clip.prepared.steps, self.predictor_.ensemble
        features, _ = self.predictor_.filler.fill(steps)
        states, horizon = ensemble.code.states(clip.step_latents, features), ensemble.horizon.n_steps
        truth = np.pad(steps, ((0, horizon), (0, 0)), constant_values=np.nan)
        for cuts in np.array_split(np.arange(len(steps)), len(steps) * horizon // 8192 + 1):
            moves, _ = self.predictor_.forecast(Moments(states, cuts, 0 * cuts), with_spread=False)
            errors = np.abs(features[cuts, None] + moves - truth[cuts[:, None] + np.arange(1, horizon + 1)])
            yield float(np.nansum(errors)), int(np.count_nonzero(~np.isnan(errors)))


def _check_enough(lengths: list[int], first_name: str) -> None:
    n_moves = sum(lengths) - len(lengths)
    if n_moves < _FEWEST_MOVES:
        place = first_name if len(lengths) == 1 else f"{first_name} and the {len(lengths) - 1} others"
        raise InputError(
            f"{place}: too short to learn a forecast from; {n_moves} samples follow another, "
            f"where {_FEWEST_MOVES} are needed"
        )


def _holds_poses(goal: Any) -> bool:
    if isinstance(goal, list | tuple):
        return any(np.ndim(entry) for entry in goal)
    return not isinstance(goal, Recording) and np.ndim(goal) > 1


def _for_each(name: str, value: Any, several: bool, n_prefixes: int) -> list[Any]:
    if several and len(value) != n_prefixes:
        raise InputError(f"{name} has {len(value)} entries, but X has {n_prefixes} prefixes")
    if not several:
        return [value] * n_prefixes
    return list(value if isinstance(value, list | tuple) else np.asarray(value))


def _stacked(answers: Any) -> Any:
    """One array, or a list where prefixes at several rates give several lengths."""
    return np.stack(answers) if len({answer.shape for answer in answers}) == 1 else list(answers)
