"""From time stamps to a frame rate."""

import numpy as np

from latentmotion.io.messages import warn

# A step this many times the usual one means that frames were lost.
JUMP = 1.5


def rate_of(times: np.ndarray) -> float | None:
    """The rate behind stamps that may be rounded, jittered or missing some frames."""
    steps = np.diff(times)
    if not len(steps) or times[-1] <= times[0]:
        return None
    usual = float(np.median(steps))
    is_long = steps > JUMP * usual
    # Coarse rounding repeats stamps, or makes many of the steps look long; lost frames do neither.
    is_rounded = np.mean(steps == 0) > 0.1 or (is_long.mean() > 0.2 and _wander(times) <= usual)
    run_steps = steps if is_rounded else steps[~is_long]
    mean = float(run_steps.mean())
    n_runs = 1 if is_rounded else 1 + int(is_long.sum())
    noise = max(float(np.abs(run_steps - mean).max()), float(np.spacing(np.abs(times).max())))
    error = min(2 * n_runs * noise / run_steps.sum(), 0.02) + 1e-9
    return _round_within(1 / mean, error)


def is_even(times: np.ndarray) -> bool:
    """Whether the stamps are many enough, and close enough to a straight line, to show the rate for sure."""
    return len(times) > 20 and _wander(times) < 0.3 * (times[-1] - times[0]) / (len(times) - 1)


def _wander(times: np.ndarray) -> float:
    return float(np.abs(times - np.linspace(times[0], times[-1], len(times))).max())


def _round_within(rate: float, error: float) -> float:
    """The roundest number that the stamps cannot tell from `rate`."""
    for decimals in range(-1, 9):
        if abs(round(rate, decimals) - rate) <= error * rate:
            return round(rate, decimals)
    return rate


def warn_of_jumps(name: str, times: np.ndarray, rate: float) -> None:
    steps = np.diff(times) * rate
    lost = round((times[-1] - times[0]) * rate) + 1 - len(times)
    if lost > 0 and (steps > JUMP).any():
        first = times[np.argmax(steps > JUMP)] - times[0]
        warn(
            f"{name}: the clock skips {lost} frames, first after {first:.6g} s; "
            "the rows present keep their times"
        )
