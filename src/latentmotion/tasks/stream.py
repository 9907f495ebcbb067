"""A fitted model, one frame at a time."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording

if TYPE_CHECKING:
    from latentmotion.tasks.motion_model import MotionModel


@dataclass(frozen=True)
class Update:
    """What the model makes of the frames so far. It stays valid after later frames are pushed.

    Attributes:
        latent: The newest frame's latent row.
        label: The likeliest action; None for a model without labels, as are the next two.
        probabilities: One for each of the model's `classes_`.
        decision: The label once it is safe to commit to, "unknown" for an unfamiliar movement, or None.
    """

    latent: np.ndarray
    label: Any
    probabilities: np.ndarray | None
    decision: Any
    _future: Any = field(repr=False)

    def forecast(self, return_std: bool = False) -> Any:
        """The coming frames, shape (horizon, channels), and their spread if asked."""
        return self._future.forecast(return_std=return_std)

    def sample(self, n_samples: int = 1, **options: Any) -> np.ndarray:
        """Ways that the movement may go on, shape (n_samples, horizon, channels)."""
        return self._future.sample(n_samples, **options)


class Stream:
    """Takes frames in constant time and memory, and gives the answers of the batch methods."""

    def __init__(self, model: MotionModel, like: Recording | None = None) -> None:
        self._model, self._like = model, like
        self._n_channels = model.encoder_.n_features_in_ if like is None else like.values.shape[1]
        self.reset()

    def reset(self) -> None:
        """Forget all frames. There is no need to between actions."""
        model = self._model
        self._cursor = model.encoder_.preprocessor_.start(self._like)
        self._state = None
        self._action = model.recognizer_ and model.recognizer_.tracker()
        self._future = model.forecaster_.tracker()

    def push(self, frame: Any, time: float | None = None) -> Update:
        """Take the next frame: a value for each channel, NaN where missing.

        `time`, in seconds, lets the stream bridge lost frames. A refused frame changes nothing.
        """
        values = np.asarray(frame, dtype=float)
        if values.shape != (self._n_channels,):
            raise InputError(
                f"a frame must hold {self._n_channels} values, not an array of shape {values.shape}"
            )
        prepared = self._cursor.push(values[None], None if time is None else np.array([time], dtype=float))
        encoded = self._model.encoder_.follow(prepared, self._state)
        self._state = encoded.state
        self._future.push(encoded)
        latent = np.asarray(encoded.frame_latents[-1], dtype=float)
        if self._action is None:
            return Update(latent, None, None, None, copy(self._future))
        self._action.push(encoded)
        probabilities = self._action.probabilities
        label = self._model.classes_[probabilities.argmax()]
        return Update(latent, label, probabilities, self._action.decision, copy(self._future))
