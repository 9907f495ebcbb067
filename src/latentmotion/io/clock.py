"""Time stamps: the rate behind them, and the frames that they skip."""

from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.checks import MAX_FRAMES
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording

# A step this many times the usual one means that frames were lost.
JUMP = 1.5
# Devices count in whole microseconds, so 120 Hz shows as 120.0048.
_FINEST_ERROR = 5e-5


def iso_seconds(stamps: Iterable[str]) -> np.ndarray:
    """Seconds since 1970. Raises ValueError for a stamp that is not an ISO date."""
    moments = [datetime.fromisoformat(stamp.strip()) for stamp in stamps]
    return np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments])


def rate_of(times: np.ndarray) -> float | None:
    """The rate behind stamps that may be rounded, jittered or missing some frames."""
    steps = np.diff(times)
    if not len(steps) or times[-1] <= times[0]:
        return None
    if is_coarse(times):
        # The first and last stamps may stand for any number of rows; those between them are complete.
        ticks = np.flatnonzero(steps)
        steps = steps[ticks[0] + 1 : ticks[-1] + 1] if len(ticks) > 1 else steps
        return _round_within(1 / steps.mean(), min(1 / len(steps), 0.02))
    usual = float(np.median(steps))
    is_long = _is_jump(steps / usual)
    # Rounding may make many of the steps look long, but keeps the stamps near a straight line.
    if is_long.mean() > 0.2 and _wander(times) <= usual:
        is_long[:] = False
    run_steps = steps[~is_long]
    mean = float(run_steps.mean())
    noise = max(float(np.abs(run_steps - mean).max()), float(np.spacing(np.abs(times).max())))
    error = min(2 * (1 + is_long.sum()) * noise / run_steps.sum(), 0.02)
    return _round_within(1 / mean, error)


def is_coarse(times: np.ndarray) -> bool:
    """Whether the clock ticks more slowly than the frames come, so that stamps repeat."""
    return len(times) > 1 and bool(np.mean(np.diff(times) == 0) > 0.1)


def evened(times: np.ndarray, rate: float) -> np.ndarray:
    """A coarse clock's stamps as the even times that they were rounded from, if they fit those."""
    if not is_coarse(times):
        return times
    steps, even = np.diff(times), times[0] + np.arange(len(times)) / rate
    return even if steps.any() and np.abs(times - even).max() <= 1.5 * np.median(steps[steps > 0]) else times


def _is_jump(steps: np.ndarray) -> np.ndarray:
    """Which steps, in periods, hide lost frames. A stamp that is merely late is followed by a short step."""
    padded = np.pad(steps, 1, constant_values=1)
    return (steps > JUMP) & (padded[:-2] + steps + padded[2:] > JUMP + 2)


def is_even(times: np.ndarray) -> bool:
    """Whether the stamps are many enough, and close enough to a straight line, to show the rate for sure."""
    return len(times) > 20 and _wander(times) < 0.3 * (times[-1] - times[0]) / (len(times) - 1)


def _wander(times: np.ndarray) -> float:
    return float(np.abs(times - np.linspace(times[0], times[-1], len(times))).max())


def _round_within(rate: float, error: float) -> float:
    """The roundest number that the stamps cannot tell from `rate`."""
    for decimals in range(-1, 9):
        if abs(round(rate, decimals) - rate) <= (error + _FINEST_ERROR) * rate:
            return float(round(rate, decimals))
    return float(rate)


def with_lost_frames_as_gaps(recording: Recording) -> Recording:
    """The recording with a row of NaN for each frame that its clock skips, for formats without stamps."""
    if recording.times is None or recording.rate is None:
        return recording
    steps = np.diff(recording.times) * recording.rate
    n_skipped = np.where(_is_jump(steps), np.rint(steps) - 1, 0)
    if not n_skipped.any():
        return recording
    if n_skipped.sum() * recording.values.shape[1] > MAX_FRAMES:
        raise InputError(f"{recording.name}: its clock skips {n_skipped.sum():.0f} frames; cut it there")
    rows = np.cumsum(np.insert(n_skipped + 1, 0, 0)).astype(int)
    values = np.full((rows[-1] + 1, recording.values.shape[1]), np.nan)
    values[rows] = recording.values
    return recording.replace(
        values=values, times=recording.times[0] + np.arange(len(values)) / recording.rate
    )


def warn_of_jumps(name: str, times: np.ndarray, rate: float) -> None:
    jumps = _is_jump(np.diff(times) * rate)
    lost = round((times[-1] - times[0]) * rate) + 1 - len(times)
    if lost > 0 and jumps.any():
        first = times[jumps.argmax()] - times[0]
        warn(
            f"{name}: the clock skips {lost} frames, first after {first:.6g} s; "
            "the rows present keep their times"
        )
