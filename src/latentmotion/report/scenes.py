"""One recording as the player shows it: a body or a few channels, and the model's answers at each frame."""

from __future__ import annotations

import base64
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentmotion.core.training_clips import NOMINAL_RATE
from latentmotion.motion.recording import Recording
from latentmotion.report.following import SAMPLES_LAST, Answers, follow
from latentmotion.report.labels import channel_title, readable
from latentmotion.report.parts import HALF_WIDTH_90, Parts, liveliest_channels
from latentmotion.report.stick_figure import StickFigure

# For all scenes together. Frames bound the wait, since each costs a forecast; a number takes 8/3 bytes.
MOST_FRAMES, MOST_NUMBERS = 1900, 3_600_000
_SLOWEST_RATE = 10
_N_SAMPLES = 6
_BODY_LEADS, _CHANNEL_LEADS = 8, 10
_N_CHANNELS = 6
_MISSING = 65535


def pack(array: Any) -> dict[str, Any]:
    """Sixteen bits a number, on a scale for each entry of the last axis. `unpack` in the page undoes it."""
    values = np.asarray(array, dtype=float)
    rows = np.where(np.isfinite(values), values, np.nan).reshape(-1, values.shape[-1])
    low, high = np.nan_to_num(np.fmin.reduce(rows)), np.nan_to_num(np.fmax.reduce(rows))
    step = np.where(high > low, high - low, 1) / (_MISSING - 1)
    codes = np.nan_to_num(np.round((rows - low) / step), nan=_MISSING).astype("<u2")
    text = base64.b64encode(codes.tobytes()).decode()
    return {"shape": values.shape, "low": low.tolist(), "step": step.tolist(), "codes": text}


@dataclass(frozen=True, eq=False)
class Scene:
    """A plan for showing one recording, which tells its size before the model is run.

    Attributes:
        frames: Those of the clip that are shown: about 30 a second, and of a long clip 10, from its start.
        n_numbers: About how many the page has to hold for it.
    """

    parts: Parts
    clip: Recording
    body: StickFigure | None
    frames: np.ndarray
    stride: int
    n_numbers: int

    @classmethod
    def plan(cls, parts: Parts, clip: Recording, share: float) -> Scene:
        """`share` is how much of the page's frames and numbers it may take."""
        body = StickFigure.of(clip)
        if body:
            per_frame = 3 * len(body.names) * (2 + _BODY_LEADS + _N_SAMPLES // SAMPLES_LAST)
        else:
            per_frame = _N_CHANNELS * (1 + _CHANNEL_LEADS * (2 + _N_SAMPLES // SAMPLES_LAST))
        per_frame += len(parts.recognizer.classes_) if parts.recognizer else 0
        most, rate = int(share * min(MOST_FRAMES, MOST_NUMBERS // per_frame)), clip.rate or NOMINAL_RATE
        stride = max(
            1, round(rate / NOMINAL_RATE), min(math.ceil(len(clip) / most), int(rate / _SLOWEST_RATE))
        )
        frames = np.arange(0, len(clip), stride)[:most]
        return cls(parts, clip, body, frames, stride, per_frame * len(frames))

    def data(self, latents: np.ndarray, number_of: Callable[[Any], int]) -> dict[str, Any]:
        """`latents` is the clip's whole path; `number_of` gives a label's place in the page's list."""
        clip, parts, answers = self.clip, self.parts, Answers()
        if parts.recognizer or parts.forecaster:
            n_leads = _BODY_LEADS if self.body else _CHANNEL_LEADS
            answers = follow(
                parts, clip, self.frames, n_leads=n_leads, n_samples=_N_SAMPLES, with_spread=not self.body
            )
        decoded = None
        if not parts.forecaster and parts.encoder.n_components_:
            decoded = parts.reconstruction(clip, latents)[0][self.frames]
        data = {
            "nFrames": len(self.frames),
            "clipFrames": len(clip),
            "stride": self.stride,
            "rate": clip.rate,
            "seconds": None
            if clip.times is None
            else (clip.times[self.frames] - clip.times[0]).round(3).tolist(),
            "leads": answers.leads,
            "samplesLast": SAMPLES_LAST,
        }
        if parts.recognizer:
            data["probabilities"] = pack(answers.probabilities)
            data["decisions"] = list(map(number_of, answers.decisions))
        stage = self._body(self.body, answers, decoded) if self.body else self._channels(answers, decoded)
        return data | stage

    def _body(self, body: StickFigure, answers: Answers, decoded: np.ndarray | None) -> dict[str, Any]:
        poses = {"recorded": self.clip.values[self.frames], "decoded": decoded}
        if answers.means:
            later = self.frames + answers.leads[-1]
            followed = np.where(
                (later < len(self.clip))[:, None], self.clip.values.take(later, 0, mode="clip"), np.nan
            )
            ends = np.array([samples[:, -1] for samples in answers.samples])
            poses |= {"forecast": np.array(answers.means), "samples": ends, "followed": followed}
        names = [name.rpartition(":")[2].casefold() for name in body.names]
        shape = {
            "bones": body.bones,
            "sides": body.sides.tolist(),
            "isJointed": body.is_jointed,
            "head": names.index("head") if "head" in names else None,
        }
        packed = {
            name: pack(body.places(rows) / body.size) for name, rows in poses.items() if rows is not None
        }
        return {"body": shape, **packed}

    def _channels(self, answers: Answers, decoded: np.ndarray | None) -> dict[str, Any]:
        columns = sorted(liveliest_channels(self.clip, _N_CHANNELS))
        curves = {"recorded": self.clip.values[self.frames], "decoded": decoded}
        if answers.means:
            curves |= {"forecast": np.array(answers.means), "samples": np.array(answers.samples)}
            curves["reach"] = HALF_WIDTH_90 * np.array(answers.spreads)
        packed = {name: pack(rows[..., columns]) for name, rows in curves.items() if rows is not None}
        return {"channels": [readable(channel_title(self.clip, column), 60) for column in columns], **packed}
