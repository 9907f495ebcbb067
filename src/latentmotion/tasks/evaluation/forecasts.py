"""How well movements are forecast: by horizon, beside holding the last frame and keeping its velocity."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from latentmotion.motion.gaps import hold_last
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.recording import Recording
from latentmotion.motion.units import factor_between, measure_of
from latentmotion.tasks.forecasting.forecaster import Forecaster
from latentmotion.tasks.task import encode_up_to

Frames = Float[np.ndarray, "horizon channels"]

_CUTS_PER_CLIP, _MOST_CUTS = 8, 200
_HALF_WIDTH_90 = 1.645


@dataclass
class ForecastTally:
    """One fold's sums. Each entry holds a sum and a count for every frame of the horizon."""

    n_frames: int
    rate: float | None
    n_forecasts: int = 0
    errors: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    inside: np.ndarray | int = 0

    def sums_of(self, values: Float[np.ndarray, "horizon items"]) -> Float[np.ndarray, "2 frames"]:
        """A clip at another rate has more or fewer frames in the same time; the nearest ones count."""
        rows = np.round(np.arange(1, self.n_frames + 1) * len(values) / self.n_frames).astype(int)
        values = values[np.maximum(rows, 1) - 1]
        return np.array([np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1)])


class _Gauge:
    """Measures joints by their distance, and other channels unit by unit. Angles go the short way round."""

    def __init__(self, clip: Recording, like: Recording) -> None:
        units = clip.units or [""] * clip.values.shape[1]
        measures = [measure_of(unit) for unit in units]
        self._turns = np.array([2 * np.pi / size if kind == "angle" else np.inf for kind, size in measures])
        self._rig = Rig.of(clip) if clip.skeleton else None
        of_body: set[str] = set()
        if clip.skeleton:
            of_body = {name for joint in clip.skeleton.joints for name in (*joint.channels, *joint.point)}
            self._length_unit = (like.skeleton or clip.skeleton).unit
            self._length_factor = factor_between(clip.skeleton.unit, self._length_unit)
        unit_of_kind = {measure_of(unit)[0]: unit for unit in reversed([*(like.units or ()), *units])}
        self._columns: dict[str, list[int]] = defaultdict(list)
        self._factors = np.ones(len(units))
        for column, (unit, (kind, _)) in enumerate(zip(units, measures, strict=True)):
            if not clip.channels or clip.channels[column] not in of_body:
                self._columns[unit_of_kind[kind]].append(column)
                self._factors[column] = factor_between(unit, unit_of_kind[kind])

    def change(self, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        change = later - earlier
        return change - np.where(np.isinf(self._turns), 0, self._turns) * np.round(change / self._turns)

    def errors(self, forecast: Frames, truth: Frames) -> Iterator[tuple[str, np.ndarray]]:
        if self._rig:
            distances = np.linalg.norm(self._rig.positions(forecast) - self._rig.positions(truth), axis=-1)
            yield _titled("joint distance", self._length_unit), distances * self._length_factor
        misses = np.abs(self.change(forecast, truth)) * self._factors
        for unit, columns in self._columns.items():
            yield _titled("absolute error", unit), misses[:, columns]


def _titled(measure: str, unit: str) -> str:
    return f"{measure} ({unit})" if unit else measure


def tally_forecasts(forecaster: Forecaster, test: list[Recording], like: Recording) -> ForecastTally | None:
    tally = ForecastTally(forecaster.horizon_.frames_at(like.rate), like.rate)
    for clip in test:
        gauge, held = _Gauge(clip, like), hold_last(clip.values, np.full(clip.values.shape[1], np.nan))
        moving = np.fmax.reduce(clip.values) > np.fmin.reduce(clip.values)
        for cut, mean, std in _forecasts(forecaster, clip):
            # Only what all methods can be scored on counts: channels that were seen before the cut.
            truth, last = np.full_like(mean, np.nan), held[cut - 1]
            truth[: len(clip) - cut] = np.where(np.isnan(last), np.nan, clip.values[cut : cut + len(mean)])
            velocity, ahead = (
                np.nan_to_num(gauge.change(last, held[cut - 2])),
                np.arange(1, len(mean) + 1)[:, None],
            )
            methods = {
                "model": mean,
                "last frame": last + 0 * ahead,
                "last velocity": last + velocity * ahead,
            }
            for method, frames in methods.items():
                for measure, errors in gauge.errors(frames, truth):
                    tally.errors[measure, method] = tally.errors.get((measure, method), 0) + tally.sums_of(
                        errors
                    )
            room = (_HALF_WIDTH_90 * std - np.abs(gauge.change(mean, truth)))[:, moving]
            tally.inside += tally.sums_of(np.heaviside(room, 1))
            tally.n_forecasts += 1
    return tally if tally.n_forecasts else None


def _forecasts(forecaster: Forecaster, clip: Recording) -> Iterator[tuple[int, Frames, Frames]]:
    """At even cuts that leave a whole horizon after them; a clip too short for that is cut once, early."""
    if len(clip) < 3:
        return
    horizon = forecaster.horizon_.frames_at(clip.rate)
    n_cuts = int(np.clip(len(clip) // horizon, _CUTS_PER_CLIP, _MOST_CUTS))
    cuts = np.unique(np.linspace(2, max(2, len(clip) - horizon), n_cuts + 1).astype(int)[1:]).tolist()
    tracker = forecaster.tracker()
    for cut, encoded in zip(cuts, encode_up_to(forecaster.encoder_, clip, cuts), strict=True):
        tracker.push(encoded)
        yield cut, *tracker.forecast(return_std=True)


@dataclass(frozen=True)
class ForecastScores:
    """Each list has an entry for every frame of the horizon, which is None where no clip reached so far.

    Attributes:
        errors: For each measure, such as "joint distance (cm)", the mean error of each method.
        coverage: The share of the values of moving channels that lie within the model's 90% interval.
    """

    n_forecasts: int
    frames: list[int]
    seconds: list[float] | None
    errors: dict[str, dict[str, list[float | None]]]
    coverage: list[float | None]

    @classmethod
    def of(cls, tallies: list[ForecastTally]) -> ForecastScores:
        frames, rate = list(range(1, tallies[0].n_frames + 1)), tallies[0].rate
        errors: dict[str, dict[str, list[float | None]]] = {}
        for measure, method in dict.fromkeys(key for tally in tallies for key in tally.errors):
            sums = sum(tally.errors.get((measure, method), 0) for tally in tallies)
            errors.setdefault(measure, {})[method] = _means(sums)
        return cls(
            n_forecasts=sum(tally.n_forecasts for tally in tallies),
            frames=frames,
            seconds=[frame / rate for frame in frames] if rate else None,
            errors=errors,
            coverage=_means(sum(tally.inside for tally in tallies)),
        )


def _means(sums: np.ndarray | int) -> list[float | None]:
    return [total / count if count else None for total, count in np.transpose(sums).tolist()]
