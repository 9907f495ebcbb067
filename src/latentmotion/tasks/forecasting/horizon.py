"""How far a forecast reaches."""

from __future__ import annotations

from dataclasses import dataclass

from latentmotion.core.estimator import check_count, check_number
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.errors import InputError

DEFAULT_SECONDS = 0.5
DEFAULT_FRAMES = 15
MOST_FRAMES = 10_000


@dataclass(frozen=True)
class Horizon:
    """A number of frames at the training rate, and the duration if that is what was asked for."""

    frames: int
    seconds: float | None

    @classmethod
    def choose(cls, frames: int | None, seconds: float | None, rate: float | None) -> Horizon:
        if frames is not None and seconds is not None:
            raise InputError("give horizon or horizon_seconds, not both")
        if seconds is None and (frames is not None or rate is None):
            horizon = cls(DEFAULT_FRAMES if frames is None else check_count("horizon", frames), None)
        else:
            seconds = DEFAULT_SECONDS if seconds is None else check_number("horizon_seconds", seconds)
            if rate is None:
                raise InputError(
                    "horizon_seconds needs recordings with a rate; give the rate, or horizon in frames"
                )
            horizon = cls(max(1, round(seconds * rate)), seconds)
        if horizon.frames > MOST_FRAMES:
            raise InputError(f"a horizon of {horizon.frames} frames is past the limit of {MOST_FRAMES}")
        return horizon

    def frames_at(self, rate: float | None) -> int:
        return self.frames if self.seconds is None or rate is None else max(1, round(self.seconds * rate))


def frames_per_step(preprocessor: Preprocessor, rate: float | None) -> float:
    """For input at `rate`; None stands for the training input's."""
    rate = rate or preprocessor.input_rate
    return rate / preprocessor.rate if rate and preprocessor.rate else 1.0
