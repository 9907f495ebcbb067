"""Time along a recording or stream, counted in frame periods so that even frames fall on whole numbers."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from latentmotion.errors import InputError

# A pause counts as at most this many seconds, so that a leap in the stamps cannot ask for endless steps.
LONGEST_PAUSE = 5.0
# Many exporters round their stamps to milliseconds.
STAMP_ROUNDING = 1.001e-3
_SHORTEST_INTERVAL = 2.0**-10


class Clock:
    """Gives each frame its tick: 0 for the first, and 1 more for each period of the rate since."""

    def __init__(self, rate: float | None, name: str) -> None:
        self.rate = rate
        self.tick = -1.0
        self._name = name
        self._stamp: float | None = None
        self.n_frames = 0

    def advance(
        self, n_frames: int, stamps: Float[np.ndarray, " time"] | None = None
    ) -> tuple[Float[np.ndarray, " time"], Float[np.ndarray, " time"]]:
        """Ticks and times of the next frames, at least one. Without stamps or a rate they follow evenly."""
        if stamps is None or self.rate is None:
            ticks = np.arange(1.0, n_frames + 1) + self.tick
        else:
            ticks = self._intervals(stamps, self.rate).cumsum() + self.tick
        if stamps is None:
            stamps = ticks / (self.rate or 1)
            if self._stamp is not None:
                stamps += self._stamp - self.tick / (self.rate or 1)
        self.tick, self._stamp = float(ticks[-1]), float(stamps[-1])
        self.n_frames += n_frames
        return ticks, stamps

    def _intervals(self, stamps: np.ndarray, rate: float) -> np.ndarray:
        before = stamps[0] - 1 / rate if self._stamp is None else self._stamp
        intervals = (stamps - np.concatenate([[before], stamps[:-1]])) * rate
        if not 0 <= intervals.min() <= intervals.max() < np.inf:
            frame = self.n_frames + int(np.argmin((intervals >= 0) & np.isfinite(intervals))) + 1
            raise InputError(
                f"{self._name}: the time of frame {frame} is missing or earlier than the one before"
            )
        intervals = np.minimum(intervals, np.ceil(LONGEST_PAUSE * rate))
        whole = np.rint(intervals)
        is_even = np.abs(intervals - whole) <= min(STAMP_ROUNDING * rate, 0.5)
        return np.maximum(np.where(is_even, whole, intervals), _SHORTEST_INTERVAL)
