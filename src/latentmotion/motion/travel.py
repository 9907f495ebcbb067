"""Where a body is on the floor and which way it faces, as speeds that hold neither.

A place on the floor is a complex number, so that a turn about the vertical is a product.
"""

from __future__ import annotations

import copy

import numpy as np
from jaxtyping import Complex, Float

from latentmotion.motion.continuity import unwrap
from latentmotion.motion.gaps import has_gaps

Places = Complex[np.ndarray, "*batch time"]
Headings = Float[np.ndarray, "*batch time"]
Seconds = Float[np.ndarray, " time"]

# Time constants in seconds. The heading is slow enough to pass over the sway of the hips and the instant in
# which a body is upside down; speeds are smoothed only so far that sensor noise is alike at every rate.
_HEADING_LAG = 0.1
_SPEED_LAG = 0.03


def floor_axes(up: str) -> list[int]:
    """The two axes of the floor and then the vertical, as a right-handed frame."""
    vertical = "xyz".index(up)
    return [(vertical + 1) % 3, (vertical + 2) % 3, vertical]


def turned(vectors: Float[np.ndarray, "*batch vector 3"], angles: Float[np.ndarray, " *batch"]) -> np.ndarray:
    """Vectors in floor axes, turned about the vertical."""
    result = np.array(vectors, order="C")
    flat = result[..., :2].view(complex)
    flat *= np.exp(1j * angles)[..., None, None]
    return result


class _Lag:
    """How far a signal is ahead of its exponential average: its smoothed speed times the time constant.

    The update is exact for straight lines between frames, so it does not depend on their rate.
    """

    def __init__(self, time_constant: float, n_columns: int) -> None:
        self._time_constant = time_constant
        self._seconds: np.ndarray | None = None
        self.value = np.zeros((1, n_columns), dtype=complex)
        self.lead = np.zeros(n_columns, dtype=complex)

    def weights(self, intervals: Seconds) -> tuple[np.ndarray, np.ndarray]:
        """What remains of the last lead after each interval, and what a change adds to it."""
        spans = intervals[:, None] / self._time_constant
        kept = np.exp(-spans)
        return kept, (1 - kept) / spans

    def push(self, values: Complex[np.ndarray, "time column"], seconds: Seconds) -> np.ndarray:
        if has_gaps(values):
            known, leads = ~np.isnan(values).any(axis=1), np.full_like(values, complex(np.nan, np.nan))
            if known.any():
                leads[known] = self.push(values[known], seconds[known])
            return leads
        if self._seconds is None:
            self._seconds, self.value = seconds[:1] - 1, values[:1]
        kept, gain = self.weights(seconds - np.concatenate([self._seconds, seconds[:-1]]))
        leads = gain * (values - np.concatenate([self.value, values[:-1]]))
        leads[0] += kept[0] * self.lead
        reach = 1
        while reach < len(leads):  # The recursion, as a scan that doubles its reach.
            leads[reach:] += kept[reach:] * leads[:-reach]
            kept[reach:] *= kept[:-reach]
            reach *= 2
        self._seconds, self.value, self.lead = seconds[-1:], values[-1:], leads[-1]
        return leads


class Travel:
    """Follows place and heading causally. Speeds are (along, across, turning), as the body itself faces."""

    def __init__(self) -> None:
        self._facing, self._path = _Lag(_HEADING_LAG, 1), _Lag(_SPEED_LAG, 2)
        self._heading = np.zeros(1)

    def copy(self) -> Travel:
        twin = copy.copy(self)
        twin._facing, twin._path = copy.copy(self._facing), copy.copy(self._path)
        return twin

    def push(
        self, places: Places, facings: Places, seconds: Seconds
    ) -> tuple[Headings, Float[np.ndarray, "time 3"]]:
        """Headings and speeds. A facing's angle is a heading, and its length says how sure that is."""
        steady = facings[:, None] - self._facing.push(facings[:, None], seconds)
        headings, self._heading = unwrap(np.arctan2(steady.imag, steady.real), self._heading)
        speeds = self._path.push(np.concatenate([places[:, None], headings], axis=1), seconds) / _SPEED_LAG
        speeds[:, :1] *= np.exp(-1j * headings)
        return headings[:, 0], speeds.view(float)[:, :3]

    def turn(self, speeds: Float[np.ndarray, "*batch time 3"], intervals: Seconds) -> Headings:
        """The headings of the next frames. A first interval of 0 begins at the present frame."""
        return self._heading + self._changes(speeds[..., 2], intervals, self._path.lead[1].real)

    def walk(
        self, speeds: Float[np.ndarray, "*batch time 3"], intervals: Seconds, headings: Headings
    ) -> Places:
        """Their places."""
        velocities = (speeds[..., 0] + 1j * speeds[..., 1]) * np.exp(1j * headings)
        return self._path.value[0, 0] + self._changes(velocities, intervals, self._path.lead[0])

    def _changes(self, speeds: np.ndarray, intervals: Seconds, last_lead: complex) -> np.ndarray:
        leads = speeds * _SPEED_LAG
        before = np.concatenate([np.full_like(leads[..., :1], last_lead), leads[..., :-1]], axis=-1)
        kept, gain = (part[:, 0] for part in self._path.weights(np.maximum(intervals, 1e-9)))
        return ((leads - kept * before) * ((intervals > 0) / gain)).cumsum(axis=-1)
