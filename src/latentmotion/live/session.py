"""Runs a model on frames as they come, with a stream for each character."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from latentmotion.io.clock import rate_of
from latentmotion.io.reading import read
from latentmotion.live.frames import Frame
from latentmotion.live.sequencing import Counts
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.recording import Recording

if TYPE_CHECKING:
    from latentmotion.tasks.motion_model import MotionModel
    from latentmotion.tasks.stream import Update

MEASURE_SECONDS = 0.25
LONGEST_GAP_SECONDS = 1.0
_MEASURE_FRAMES = 512


@dataclass(frozen=True)
class Result:
    """What the model makes of a character after one more frame; `frame` counts that character's from 0."""

    character: int
    frame: int
    time: float | None
    update: Update
    classes: tuple[Any, ...]
    counts: Counts

    def as_dict(self, *, forecast: bool = False) -> dict[str, Any]:
        """Plain values for JSON, which has no NaN."""
        update = self.update
        fields: dict[str, Any] = {"character": self.character, "frame": self.frame, "time": self.time}
        if update.probabilities is not None:
            fields["label"], fields["decision"] = (
                np.array(update.label).item(),
                np.array(update.decision).item(),
            )
            fields["probabilities"] = dict(
                zip(map(str, self.classes), _plain(update.probabilities), strict=True)
            )
        fields["latent"] = _plain(update.latent)
        if forecast:
            fields["forecast"] = _plain(update.forecast())
        return fields | {"counts": asdict(self.counts)}


def _plain(numbers: np.ndarray) -> list:
    rounded = np.asarray(numbers, float).round(6)
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()


def measure_rate(times: list[float], expected: float) -> float:
    """Frames a second from rounded stamps, some of which may be missing."""
    rate = rate_of(np.array(times)) or expected
    return expected if abs(rate / expected - 1) < 0.015 else rate


class _Follower:
    """One character. It starts at the model's rate, and starts again if the first stamps show another."""

    def __init__(self, model: MotionModel, like: Recording, measures_rate: bool) -> None:
        self._model, self._like, self._measures_rate = model, like, measures_rate
        self.n_frames = 0
        self._knows_wearer = False
        self._start()

    def _start(self) -> None:
        self._stream = self._model.stream(self._like)
        self._early: list[Frame] | None = [] if self._measures_rate and self._like.rate else None
        self._tick = -1
        self._time: float | None = None

    def push(self, frame: Frame) -> Update:
        self.n_frames += 1
        if frame.time is not None and self._time is not None:
            longest = max(LONGEST_GAP_SECONDS, 5 / (self._like.rate or np.inf))
            if not 0 <= frame.time - self._time <= longest:
                self._knows_wearer = False
                self._start()  # another take: the body has jumped
        if frame.skeleton is not None and not self._knows_wearer:
            self._like, self._knows_wearer = self._like.replace(skeleton=frame.skeleton), True
            self._start()
        if self._early is not None:
            self._measure(frame)
        return self._advance(frame)

    def _measure(self, frame: Frame) -> None:
        early, expected = self._early or [], self._like.rate
        times = [earlier.time for earlier in (*early, frame) if earlier.time is not None]
        if expected is None or len(times) <= len(early) or frame.time == self._time:
            self._early = None  # no clock to measure by
        elif len(early) < 3 or (times[-1] - times[0] < MEASURE_SECONDS and len(early) < _MEASURE_FRAMES):
            self._early = [*early, frame]
        else:
            if (rate := measure_rate(times, expected)) != expected:
                self._like = self._like.replace(rate=rate)
                self._start()
                for earlier in early:
                    self._advance(earlier)
            self._early = None

    def _advance(self, frame: Frame) -> Update:
        """Stamps are rounded, so they only say how many frames have passed."""
        rate, passed = self._like.rate, 1
        if rate and frame.time is not None and self._time is not None:
            passed = max(round((frame.time - self._time) * rate), 1)
        self._tick, self._time = self._tick + passed, frame.time
        return self._stream.push(frame.values, self._tick / rate if rate else None)


class Session:
    """A fitted MotionModel, ready for live frames: all compilation is over once it is made.

    Args:
        rate: The frames' rate. By default it is measured from their stamps, or else is the model's.
        like: The frames' channels and units, if not the model's.
    """

    def __init__(
        self, model: MotionModel, *, rate: float | None = None, like: Recording | None = None
    ) -> None:
        like = input_layout(model) if like is None else like
        self.like = like.replace(rate=rate) if rate else like
        self.counts = Counts()
        self._model, self._measures_rate = model, rate is None
        self._classes = tuple(model.classes_) if model.recognizer_ else ()
        self._followers: dict[int, _Follower] = {}
        model.stream(self.like).push(np.full(self.like.values.shape[1], np.nan)).forecast()

    def run(self, frames: Iterable[Frame]) -> Iterator[Result]:
        for frame in frames:
            if frame.character not in self._followers:
                self._followers[frame.character] = _Follower(self._model, self.like, self._measures_rate)
            follower = self._followers[frame.character]
            update = follower.push(frame)
            self.counts.frames += 1
            yield Result(
                frame.character, follower.n_frames - 1, frame.time, update, self._classes, self.counts
            )


def input_layout(model: MotionModel, wearer: Path | None = None) -> Recording:
    """No frames, with the model's channels, units and rate, and its skeleton or that of the file `wearer`."""
    layout = model.preprocessor_.layout
    return layout if wearer is None else layout.replace(skeleton=Rig.of(read(wearer)).skeleton)
