"""Causal resampling from a recording's frames to a model's steps, and from future steps back to frames."""

from __future__ import annotations

import math
from functools import cache, lru_cache

import numpy as np
from jaxtyping import Float, Int

# The filter against aliasing, in steps and cycles a step. At 30 Hz it lags by 25 ms, keeps movement up to
# 10 Hz within a tenth, and leaves at most a twentieth of anything above 20 Hz.
_DELAY = 0.75
_SPAN = 4
_PASS_EDGE, _STOP_EDGE = 0.15, 0.6
_FINE_TAPS_A_STEP = 24
_FEWEST_TAPS_A_STEP = 4
# Lost frames are bridged by a straight line up to this many steps or frames; past it the steps are missing.
_LONGEST_BRIDGE = 3.5
# Rates that differ by less than this share, as do 29.97 and 30 Hz, count as one.
_SAME_RATE = 2e-3
_TAPS_AT_ONCE = 2048
_TOLERANCE = 1e-6


@cache
def _fine_low_pass() -> tuple[Float[np.ndarray, " taps"], Float[np.ndarray, " taps"]]:
    """Lags in steps and their weights: the least-squares fit to a pure delay below the pass edge.

    A symmetric filter of this quality would lag by half its span. This one is lopsided, and still passes
    constants and ramps exactly.
    """
    lags = np.arange(_SPAN * _FINE_TAPS_A_STEP + 1) / _FINE_TAPS_A_STEP
    frequencies = np.linspace(0, _FINE_TAPS_A_STEP / 2, 20 * _FINE_TAPS_A_STEP + 1)
    passed = frequencies <= _PASS_EDGE + _TOLERANCE
    emphasis = np.where(passed | (frequencies >= _STOP_EDGE - _TOLERANCE), 1, 0.02)
    response = emphasis[:, None] * np.exp(-2j * np.pi * np.outer(frequencies, lags - _DELAY))
    moments = np.stack([np.ones_like(lags), lags - _DELAY])
    system = np.block([[(response.conj().T @ response).real, moments.T], [moments, np.zeros((2, 2))]])
    return lags, np.linalg.solve(system, np.r_[passed @ response.real, 1, 0])[: len(lags)]


@lru_cache(maxsize=16)
def _low_pass(taps_a_step: int) -> tuple[Float[np.ndarray, " taps"], Float[np.ndarray, " taps"]]:
    """The same filter for straight lines between so many taps: two neighbours share each weight."""
    lags, weights = _fine_low_pass()
    if taps_a_step > _FINE_TAPS_A_STEP:
        shared = np.interp(np.arange(_SPAN * taps_a_step + 1) / taps_a_step, lags, weights)
    else:
        shared = (
            np.maximum(1 - np.abs(np.arange(_SPAN * taps_a_step + 1)[:, None] - lags * taps_a_step), 0)
            @ weights
        )
    return np.arange(len(shared)) / taps_a_step, shared / shared.sum()


class Resampler:
    """Step k is the filtered signal at tick `k * frames_a_step`, given out by the first frame at or after it.

    The filter is defined in time and read off straight lines between the frames, so every input rate and any
    uneven spacing gives the same steps.
    """

    def __init__(self, frames_a_step: float, n_columns: int, *, filtered: bool) -> None:
        is_whole = abs(frames_a_step - round(frames_a_step)) < _SAME_RATE * frames_a_step
        self.frames_a_step = round(frames_a_step) if is_whole else frames_a_step
        # Taps that fall between frames must be closer, or the corners of the lines would alias.
        taps_a_step = max(math.ceil(self.frames_a_step * (1 if is_whole else 2)), _FEWEST_TAPS_A_STEP)
        lags, weights = _low_pass(taps_a_step) if filtered else (np.zeros(1), np.ones(1))
        self._lags, self._weights = lags * self.frames_a_step, weights
        self._delay = float(lags @ weights)
        self._may_pass_through = self.frames_a_step == 1 and not filtered
        self._rows, self._ticks = np.empty((0, n_columns)), np.empty(0)
        self._n_steps = 0

    def push(
        self, rows: Float[np.ndarray, "time column"], ticks: Float[np.ndarray, " time"]
    ) -> tuple[Float[np.ndarray, "step column"], Float[np.ndarray, " step"], Int[np.ndarray, " step"]]:
        """The steps that these frames complete, their ticks, and the frame that completes each."""
        n_steps = math.floor(ticks[-1] / self.frames_a_step + _TOLERANCE) + 1
        due = np.arange(self._n_steps, n_steps, dtype=float) * self.frames_a_step
        self._n_steps = n_steps
        if self._may_pass_through and len(due) == len(ticks) and (due == ticks).all():
            self._rows, self._ticks = rows[-1:].copy(), ticks[-1:]
            return rows, due, np.arange(len(rows))
        known = np.concatenate([self._rows, rows]) if len(self._rows) else rows
        known_ticks = np.concatenate([self._ticks, ticks])
        oldest = max(known_ticks.searchsorted(ticks[-1] - self._lags[-1]) - 1, 0)
        self._rows, self._ticks = known[oldest:].copy(), known_ticks[oldest:]
        steps, at_once = np.empty((len(due), rows.shape[1])), _TAPS_AT_ONCE // len(self._lags) + 1
        for first in range(0, len(due), at_once):
            steps[first : first + at_once] = self._filter(known, known_ticks, due[first : first + at_once])
        return steps, due, ticks.searchsorted(due - _TOLERANCE * self.frames_a_step)

    def _filter(self, rows: np.ndarray, ticks: np.ndarray, due: np.ndarray) -> np.ndarray:
        places = np.interp(due[:, None] - self._lags, ticks, np.arange(len(ticks)))
        below = (places + _TOLERANCE).astype(int)
        shares = places - below
        taps = rows.take(below, axis=0)
        if shares.max() > _TOLERANCE:
            above = below + (shares > _TOLERANCE)
            taps += shares[..., None] * (rows.take(above, axis=0) - taps)
            taps[ticks[above] - ticks[below] > _LONGEST_BRIDGE * max(self.frames_a_step, 1)] = np.nan
        steps = self._weights @ taps
        if math.isnan(steps.sum()):
            # The newest value stands in for lost ones, so that a gap spoils only the steps inside it.
            steps = self._weights @ np.where(np.isnan(taps), taps[:, :1], taps)
        return steps

    def steps_for(self, n_frames: int) -> int:
        """How many future steps cover so many coming frames, wherever the last frame fell."""
        reach = (n_frames - min(self.frames_a_step, 1)) / self.frames_a_step + self._delay
        return math.ceil(reach - _TOLERANCE) + 1

    def to_frames(
        self,
        now: Float[np.ndarray, "*batch column"],
        steps: Float[np.ndarray, "*batch step column"],
        n_frames: int,
    ) -> Float[np.ndarray, "*batch frames column"]:
        """The coming frames, on straight lines from the present one through future steps less their lag."""
        tick = self._ticks[-1] if len(self._ticks) else -1.0
        ahead = (self._n_steps + np.arange(steps.shape[-2]) - self._delay) * self.frames_a_step - tick
        # A lagging step that speaks of the present, or nearly, knows less than the present frame does.
        first = min(int(ahead.searchsorted(self.frames_a_step / 2)), len(ahead) - 1)
        knots = np.concatenate([now[..., None, :], steps[..., first:, :]], axis=-2)
        knot_ticks = np.r_[0, np.maximum(ahead[first:], _TOLERANCE)]
        places = np.interp(np.arange(1, n_frames + 1), knot_ticks, np.arange(len(knot_ticks)))
        below, above = (knots.take(side(places).astype(int), axis=-2) for side in (np.floor, np.ceil))
        return below + (places % 1)[:, None] * (above - below)
