"""Changing the rate of a whole recording. The filter looks ahead, so models never use it."""

import numpy as np
from jaxtyping import Float
from scipy.interpolate import CubicSpline
from scipy.signal import butter, sosfiltfilt

from latentmotion.errors import InputError
from latentmotion.io.clock import JUMP
from latentmotion.motion.clock import STAMP_ROUNDING
from latentmotion.motion.kinematics import Rig, turning_rig
from latentmotion.motion.matching import QUATERNION_SUFFIXES, channel_groups
from latentmotion.motion.recording import Recording
from latentmotion.motion.rotations import continuous_quaternions, matrix_to_quaternion, quaternion_to_matrix

MOST_VALUES = 500_000_000
# Run both ways, this keeps 97% at 0.3 of the new rate and under 1% from its Nyquist frequency on.
_ORDER, _CUTOFF = 8, 0.375
_TURNS = {"deg": 360.0, "rad": 2 * np.pi}


def change_rate(recording: Recording, rate: float) -> Recording:
    """The same movement at another rate, without aliasing or lag. Gaps stay gaps."""
    own_rate, times = clock_of(recording)
    if not 0 < rate < np.inf:
        raise InputError(f"the new rate must be a positive number of frames a second, not {rate}")
    n_frames = (times[-1] - times[0]) * rate + 1e-6
    _check_size(recording, n_frames * max(own_rate / rate, 1))
    return sample_at(recording, times[0] + np.arange(int(n_frames) + 1) / rate, rate)


def clock_of(recording: Recording) -> tuple[float, Float[np.ndarray, " frames"]]:
    """The rate and the stamps, freed of their rounding where no frame is lost."""
    if recording.rate is None or recording.times is None or not len(recording):
        raise InputError(f"{recording.name}: has no frame rate, or no frames; give the rate")
    even = recording.times[0] + np.arange(len(recording)) / recording.rate
    is_near = np.abs(recording.times - even).max() < STAMP_ROUNDING
    is_rounded = is_near or (np.diff(recording.times) == 0).any()
    return recording.rate, even if is_rounded and abs(even[-1] - recording.times[-1]) < 1 else recording.times


def _check_size(recording: Recording, n_frames: float) -> None:
    if n_frames * recording.values.shape[1] > MOST_VALUES:
        raise InputError(
            f"{recording.name}: resampling it would take {n_frames:.3g} frames, over {MOST_VALUES:,} values"
        )


def sample_at(recording: Recording, times: Float[np.ndarray, " new"], rate: float) -> Recording:
    """The recording at these times, filtered for this rate; NaN in its gaps and outside it."""
    own_rate, own_times = clock_of(recording)
    _check_size(recording, (own_times[-1] - own_times[0]) * own_rate)
    sampler = _Sampler(own_times, own_rate, times, rate)
    values = _with_turns(recording, sampler)
    if rig := turning_rig(recording):
        values = _with_rotations(rig, recording.values, values, sampler)
    nearest = np.rint(np.interp(times, own_times, np.arange(len(own_times)))).astype(int)
    return recording.replace(
        values=values,
        rate=rate,
        times=times,
        frame_labels=None if recording.frame_labels is None else recording.frame_labels[nearest],
        controls=None if recording.controls is None else sampler(recording.controls),
    )


class _Sampler:
    """Low-passes columns on an even grid, and reads them off a spline."""

    def __init__(self, own_times: np.ndarray, own_rate: float, times: np.ndarray, rate: float) -> None:
        self._ticks, self._wanted = (own_times - own_times[0]) * own_rate, (times - own_times[0]) * own_rate
        self._ratio = own_rate / rate
        last = len(own_times) - 1
        places = np.interp(self._wanted, self._ticks, np.arange(last + 1))
        self._below, self._above = np.floor(places + 1e-3).astype(int), np.ceil(places - 1e-3).astype(int)
        is_outside = (self._wanted < -0.501) | (self._wanted > self._ticks[-1] + 0.501)
        self._is_lost = is_outside | (self._ticks[self._above] - self._ticks[self._below] > JUMP)

    def __call__(self, values: Float[np.ndarray, "frames columns"]) -> Float[np.ndarray, "new columns"]:
        missing = ~np.isfinite(values)
        grid = np.arange(max(round(self._ticks[-1]), 1) + 1)
        even = np.zeros((len(grid), values.shape[1]))
        for column in np.flatnonzero(~missing.all(axis=0)):
            seen = ~missing[:, column]
            even[:, column] = np.interp(grid, self._ticks[seen], values[seen, column])
        if self._ratio > 1.001:
            sections = butter(_ORDER, _CUTOFF / self._ratio, fs=1, output="sos")
            even = _filtered(sections, even, self._ratio)
        sampled = CubicSpline(grid, even)(self._wanted.clip(0, grid[-1]))
        sampled[missing[self._below] | missing[self._above] | self._is_lost[:, None]] = np.nan
        return sampled


def _filtered(sections: np.ndarray, values: np.ndarray, ratio: float) -> np.ndarray:
    """The trend is set aside: the filter starts at rest, and would bend it at the ends of a short take."""
    trend = np.linspace(values[0], values[-1], len(values))
    return trend + sosfiltfilt(sections, values - trend, axis=0, padlen=min(len(values) - 1, int(20 * ratio)))


def _with_turns(recording: Recording, sampler: _Sampler) -> np.ndarray:
    """Sample every channel, without crossing the wrap of an angle or a quaternion's change of sign."""
    values, wraps = recording.values.copy(), []
    for column, unit in enumerate(recording.units or ()):
        seen = np.isfinite(values[:, column])
        angles, turn = values[seen, column], _TURNS.get(unit)
        if turn and (np.abs(np.diff(angles)) > turn / 2).any():
            values[seen, column] = np.unwrap(angles, period=turn)
            wraps.append((column, turn, 0 if angles.min() >= 0 else -turn / 2))
    quaternions = channel_groups(recording.channels or (), QUATERNION_SUFFIXES)[1]
    if len(quaternions):
        values[:, quaternions] = continuous_quaternions(values[:, quaternions], np.zeros(quaternions.shape))
    values = sampler(values)
    for column, turn, lowest in wraps:
        values[:, column] = (values[:, column] - lowest) % turn + lowest
    values[:, quaternions] /= np.maximum(
        np.linalg.norm(values[:, quaternions], axis=-1, keepdims=True), 1e-12
    )
    return values


def _with_rotations(rig: Rig, original: np.ndarray, sampled: np.ndarray, sampler: _Sampler) -> np.ndarray:
    """Euler angles jump near gimbal lock, so a skeleton's rotations are sampled as quaternions."""
    quaternions = matrix_to_quaternion(rig.rotations(original))
    quaternions = continuous_quaternions(quaternions, quaternions[0])
    turns = sampler(quaternions.reshape(len(original), -1)).reshape(len(sampled), -1, 4)
    return rig.with_rotations(sampled, quaternion_to_matrix(turns), start=original[0])
