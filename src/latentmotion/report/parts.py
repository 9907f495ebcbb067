"""The parts of a fitted model that pictures draw on, whatever its class."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.encoder import Encoder
from latentmotion.core.inputs import Clips, as_clips
from latentmotion.errors import InputError
from latentmotion.motion.gaps import mean_known
from latentmotion.motion.recording import Recording
from latentmotion.tasks.forecasting.forecaster import Forecaster
from latentmotion.tasks.motion_model import MotionModel
from latentmotion.tasks.recognition.recognizer import Recognizer
from latentmotion.tasks.task import Task

Frames = Float[np.ndarray, "frames channels"]
HALF_WIDTH_50, HALF_WIDTH_90 = 0.674, 1.645


class Parts(NamedTuple):
    encoder: Encoder
    recognizer: Recognizer | None
    forecaster: Forecaster | None

    @classmethod
    def of(cls, model: Any) -> Parts:
        if not isinstance(model, Task | Encoder):
            raise InputError(
                "model must be a MotionModel, Recognizer, Forecaster or an encoder, "
                f"not a {type(model).__name__}"
            )
        check_is_fitted(model)
        if isinstance(model, Encoder):
            return cls(model, None, None)
        if isinstance(model, MotionModel):
            return cls(model.encoder_, model.recognizer_, model.forecaster_)
        recognizer = model if isinstance(model, Recognizer) else None
        return cls(model.encoder_, recognizer, model if isinstance(model, Forecaster) else None)

    def clips(self, X: Any, y: Any = None) -> Clips:
        """Input as recordings; a dict of views is joined side by side."""
        if not isinstance(X, Mapping):
            return as_clips(X, y)
        joined = self.encoder.prepare(X)[0]
        return as_clips(joined.recordings[0] if joined.form == "single" else joined.recordings, y)

    def one_clip(self, X: Any) -> Recording:
        clips = self.clips(X).recordings
        if len(clips) > 1:
            raise InputError(f"this picture shows one recording, but {len(clips)} were given")
        return clips[0]

    def check_latent_space(self) -> None:
        if not self.encoder.n_components_:
            raise InputError("this model was fitted with the encoder 'none', so it has no latent space")

    def reconstruction(self, clip: Recording, latents: np.ndarray) -> tuple[Frames, Frames]:
        """The mean and spread of what the clip's latent path decodes to."""
        mean, std = (
            np.hstack(list(part.values())) if isinstance(part, Mapping) else part
            for part in self.encoder.inverse_transform(latents, start=clip, return_std=True)
        )
        return mean, std


def liveliest_channels(clip: Recording, count: int) -> list[int]:
    """The columns that vary most. Units cannot be compared, so they take turns, the commonest first."""
    variances = np.nan_to_num(mean_known((clip.values - mean_known(clip.values)) ** 2))
    by_unit = defaultdict(list)
    for column in np.argsort(-variances, kind="stable").tolist():
        by_unit[clip.units[column] if clip.units else ""].append(column)
    ranks = {
        column: (not variances[column], place, -len(columns))
        for columns in by_unit.values()
        for place, column in enumerate(columns)
    }
    return sorted(ranks, key=ranks.__getitem__)[:count]
