"""GP regression of a series on its own past and on controls, and simulation from it."""

from __future__ import annotations

import math
import warnings
from itertools import zip_longest
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.estimator import Estimator, check_count
from latentmotion.core.inputs import Clips
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.core.training import seed_from
from latentmotion.errors import DataWarning, InputError
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.propagation import Dynamics, simulate_moments, simulate_paths
from latentmotion.gp.regression import SparseGPRegressor
from latentmotion.gp.series import (
    Lags,
    Series,
    as_series,
    controls_of,
    holds_recordings,
    is_flat,
    outputs_and_controls,
)
from latentmotion.motion.recording import Recording

_LAGS = (Lags(2, 2), Lags(2, 6), Lags(4, 4), Lags(10, 10), Lags(2, 20), Lags(0, 20))
_MOST_AUTO_INPUTS = 64
_LEAST_ROWS_A_LAG = 8
_STEPS_FOR_LAGS = 1500
_REMEMBERED = 64  # steps of a history beyond the lags, from which its gaps are predicted


class _Query(NamedTuple):
    """A history followed by the steps that are asked for."""

    series: Series
    n_asked: int
    like: Recording | None


class NARX(Estimator):
    """y[t] = f(y[t-1], ..., y[t-a], u[t], ..., u[t-b+1]) + noise, with a sparse GP for f.

    `predict` is a free simulation: each uncertain prediction is fed back (Girard et al., 2003).

    Args:
        lags: The pair (a, b), or one number for both. "auto" takes the one of six pairs, from (2, 2) to
            (0, 20), that best simulates the last third of the training series from a fit to the rest.
            About 1500 steps take part in that choice.
        kernel: An RBF kernel carries uncertainty in closed form; others carry it along 512 sampled paths.
        n_inducing, max_iter: As in `SparseGPRegressor`.

    Attributes:
        lags_: The pair in use.
        regressor_: The `SparseGPRegressor` of one step, on standardized values.
    """

    def __init__(
        self,
        lags: int | tuple[int, int] | str = "auto",
        *,
        n_inducing: int = 64,
        kernel: Kernel | str = "rbf",
        max_iter: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.lags = lags
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Learn from controls X and outputs y, each one series or a list of them. NaN is missing.

        Without y, X holds the outputs; recordings bring their own `controls`.
        """
        self.check_cluster()
        clips, controls = outputs_and_controls(X, y)
        settings: dict[str, Any] = {"scale": "channel", "body": False, "rate": None}
        self.outputs_ = Preprocessor.fit(clips.recordings, **settings)
        self.controls_ = Preprocessor.fit(controls, **settings) if controls else None
        self.flat_output_ = is_flat(X if y is None else y)
        series, seed = self._each_series(clips, controls), seed_from(self.random_state)
        lags = self._chosen_lags(series, seed) if self.lags == "auto" else self._given_lags()
        self.regressor_, self.lags_ = self._regress(series, lags, lags, seed), tuple(lags)
        self.history_ = [part.copy() for part in series[-1].cut(-lags.reach - _REMEMBERED)]
        self.n_iter_ = self.regressor_.n_iter_
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "regressor_")

    @property
    def relevance_(self) -> dict[str, np.ndarray]:
        """Weights (lags, channels) of the past "outputs" and of the "controls", newest first."""
        weights, places = self.regressor_.relevance_, self._dynamics().places()
        parts = zip(Lags._fields, places, self.lags_, self.history_[::-1], strict=True)
        return {name: weights[at].reshape(lags, values.shape[1]) for name, at, lags, values in parts}

    def predict(self, X: Any, return_std: bool = False, *, history: Any = None) -> Any:
        """Simulate. The standard deviation is that of an observation, noise included.

        Args:
            X: The coming controls, or a number of steps if the model has none. Or a `Recording` (for a model
                without controls, any series): each frame is predicted from the values known before it.
            history: What came before X: a recording, a pair (controls, outputs) or, without controls, a
                series. By default, controls and steps go on from the last training series, and recordings
                start afresh.
        """
        clips, queries = self._queries(X, history)
        dynamics, means, stds = self._dynamics(), [], []
        for series, n_asked, like in queries:
            mean, variance = (part[-n_asked:] for part in simulate_moments(dynamics, series))
            means.append(self._shaped(self.outputs_.restore(mean, like)))
            stds.append(self._shaped(self.outputs_.restore_spread(mean, np.sqrt(variance), like)))
        return (clips.mirror(means), clips.mirror(stds)) if return_std else clips.mirror(means)

    def sample(self, X: Any, n_samples: int = 1, *, history: Any = None, random_state: Any = None) -> Any:
        """Simulated paths (n_samples, steps[, outputs]), noise included. Arguments are as in `predict`."""
        clips, queries = self._queries(X, history)
        rng, n_samples = np.random.default_rng(seed_from(random_state)), check_count("n_samples", n_samples)
        dynamics, results = self._dynamics(), []
        for series, n_asked, like in queries:
            paths = simulate_paths(dynamics, series, n_samples, rng)
            results.append(self._shaped(self.outputs_.restore(paths[-n_asked:].swapaxes(0, 1), like)))
        return clips.mirror(results)

    def score(self, X: Any, y: Any = None) -> float:
        """R² of a free simulation of each series from its own first steps. X and y are as in `fit`."""
        check_is_fitted(self)
        reach = Lags(*self.lags_).reach
        series = _longer_than(reach, self._each_series(*outputs_and_controls(X, y)))
        errors = _simulation_errors(self._dynamics(), series, [reach] * len(series), reach)
        truth = np.concatenate([part.outputs[reach:] for part in series])
        variation = np.nansum((truth - np.nanmean(truth, axis=0)) ** 2).clip(1e-12)
        return 1 - float(np.nansum(errors**2) / variation)

    def _dynamics(self) -> Dynamics:
        return _dynamics_of(self.regressor_, Lags(*self.lags_))

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[..., 0] if self.flat_output_ else values

    def _each_series(self, clips: Clips, controls: list[Recording]) -> list[Series]:
        return [self._series(*pair) for pair in zip_longest(clips, controls)]

    def _series(self, clip: Recording, controls: Recording | None) -> Series:
        own, rate = self.outputs_.input_rate, clip.rate
        if own and rate and not math.isclose(own, rate, rel_tol=0.01):
            raise InputError(f"{clip.name}: has {rate:g} frames a second, but the model's steps have {own:g}")
        outputs = self.outputs_.prepare(clip).frames
        if self.controls_ is None:
            return Series(outputs[:, :0], outputs)
        if controls is None:
            raise InputError(f"{clip.name}: has no controls, but the model was fitted with them")
        return Series(self.controls_.prepare(controls).frames, outputs)

    def _queries(self, X: Any, history: Any) -> tuple[Clips, list[_Query]]:
        check_is_fitted(self)
        before = None if history is None else self._history(history)
        if isinstance(X, Integral):
            if self.controls_ is not None:
                raise InputError("X must hold the coming controls, since the model was fitted with controls")
            return Clips([], "single"), [self._going_on(np.empty((check_count("X", X), 0)), before)]
        clips = as_series(X, "X")
        if self.controls_ is not None and not holds_recordings(X):
            return clips, [self._going_on(self.controls_.prepare(clip).frames, before) for clip in clips]
        series = [self._series(clip, controls_of(clip)).after(before) for clip in clips]
        return clips, [_Query(part, len(clip), clip) for part, clip in zip(series, clips, strict=True)]

    def _going_on(self, controls: np.ndarray, before: Series | None) -> _Query:
        coming = Series(controls, np.full((len(controls), self.outputs_.n_features), np.nan))
        return _Query(coming.after(before or Series(*self.history_)), len(controls), None)

    def _history(self, history: Any) -> Series:
        paired = self.controls_ is not None and isinstance(history, tuple) and len(history) == 2
        X, y = history if paired else (history, None)
        clips, controls = outputs_and_controls(X, y, names=("history", "history"))
        if len(clips) != 1:
            raise InputError(f"history must be one series, not {len(clips)}")
        (series,) = self._each_series(clips, controls)
        last_seen = np.flatnonzero(~np.isnan(series.outputs).any(axis=1)).max(initial=0)
        return series.cut(max(last_seen - max(self.lags_) - _REMEMBERED, 0))

    def _regress(self, series: list[Series], lags: Lags, room: Lags, seed: int) -> SparseGPRegressor:
        """Candidates with the same `room` share their rows and their compilation."""
        usable = _longer_than(room.reach, series)
        states = np.concatenate([part.states(lags, room) for part in usable])
        regressor = SparseGPRegressor(
            self.n_inducing,
            kernel=self.kernel,
            max_iter=self.max_iter,
            random_state=seed,
            verbose=self.verbose,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # It counts rows of a table that the user never saw.
            return regressor.fit(states, np.concatenate([part.outputs[room.reach :] for part in usable]))

    def _given_lags(self) -> Lags:
        pair = self.lags if isinstance(self.lags, tuple | list) and len(self.lags) == 2 else (self.lags,) * 2
        lags = Lags(*(check_count("lags", count, least=0) for count in pair))
        lags = lags if self.controls_ else Lags(lags.outputs, 0)
        if not any(lags):
            raise InputError(f"lags={self.lags!r} leaves nothing to predict from")
        return lags

    def _chosen_lags(self, series: list[Series], seed: int) -> Lags:
        series = _some_of(series)
        cuts = [2 * len(part.outputs) // 3 for part in series]
        early = [part.cut(0, cut) for part, cut in zip(series, cuts, strict=True)]
        first, *others = _candidates(early)
        tails = np.concatenate([part.outputs[cut:] for part, cut in zip(series, cuts, strict=True)])
        if not others or np.isnan(tails).all():
            return first
        room = Lags(*map(max, first, *others))

        def error(lags: Lags) -> float:
            dynamics = _dynamics_of(self._regress(early, lags, room, seed), room)
            return float(np.nanmean(_simulation_errors(dynamics, series, cuts, room.reach) ** 2))

        return min([first, *others], key=error)


def _some_of(series: list[Series]) -> list[Series]:
    """Evenly spread series with about as many steps as the choice of lags needs."""
    cut = [part.cut(0, _STEPS_FOR_LAGS) for part in series]
    n_wanted = math.ceil(_STEPS_FOR_LAGS / np.mean([len(part.outputs) for part in cut]))
    return [cut[i] for i in np.unique(np.linspace(0, len(cut) - 1, n_wanted).round().astype(int))]


def _candidates(series: list[Series]) -> list[Lags]:
    """The smallest lags, and the others for which there are enough whole rows and not too many inputs."""
    n_controls, n_outputs = (part.shape[1] for part in series[0])
    without_controls = sorted({Lags(lags.outputs, 0) for lags in _LAGS if lags.outputs})
    first, *others = _LAGS if n_controls else without_controls
    n_seen = np.sum([np.sum(~np.isnan(np.hstack(part)), axis=0) for part in series], axis=0).min()
    most = min(n_seen // _LEAST_ROWS_A_LAG, max(len(part.outputs) for part in series) // 2)

    def is_affordable(lags: Lags) -> bool:
        n_inputs = lags.outputs * n_outputs + lags.controls * n_controls
        return lags.reach <= most and n_inputs <= _MOST_AUTO_INPUTS

    return [first, *filter(is_affordable, others)]


def _longer_than(reach: int, series: list[Series]) -> list[Series]:
    if (longest := max(len(part.outputs) for part in series)) <= reach:
        raise InputError(
            f"X: the longest series has {longest} steps, but these lags need at least {reach + 1}"
        )
    return [part for part in series if len(part.outputs) > reach]


def _dynamics_of(regressor: SparseGPRegressor, lags: Lags) -> Dynamics:
    inputs, outputs = regressor.input_scaling_, regressor.output_scaling_
    gain = regressor.varying_inputs_ / inputs.scale
    return Dynamics(regressor.posterior_, inputs.center, gain, outputs.scale, outputs.center, lags.outputs)


def _simulation_errors(dynamics: Dynamics, series: list[Series], starts: list[int], reach: int) -> np.ndarray:
    """The errors of free simulations from each series' start on."""
    errors = []
    for part, start in zip(series, starts, strict=True):
        hidden = np.where(np.arange(len(part.outputs))[:, None] < start, part.outputs, np.nan)
        first = max(start - reach - _REMEMBERED, 0)
        mean, _ = simulate_moments(dynamics, Series(part.controls, hidden).cut(first))
        errors.append(mean[start - first :] - part.outputs[start:])
    return np.concatenate(errors)
