"""Cross-validation, and the same scores for a model that is already fitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.estimator import check_count
from latentmotion.core.inputs import Clips, as_clips
from latentmotion.core.progress import progress
from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording
from latentmotion.tasks.evaluation.forecasts import ForecastScores, ForecastTally, tally_forecasts
from latentmotion.tasks.evaluation.labels import SHARES, LabelTally, RecognitionScores, tally_labels
from latentmotion.tasks.evaluation.results import Evaluation
from latentmotion.tasks.folds import deal_folds, group_keys
from latentmotion.tasks.forecasting.forecaster import Forecaster
from latentmotion.tasks.motion_model import MotionModel
from latentmotion.tasks.recognition.recognizer import Recognizer
from latentmotion.tasks.task import Task


class _Tallies(NamedTuple):
    labels: LabelTally | None
    forecasts: ForecastTally | None


def evaluate(
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    model: Task | None = None,
    n_folds: int = 5,
    shares: Sequence[float] = SHARES,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> Evaluation:
    """Cross-validate a model on recordings, keeping each group on one side.

    Each fold fits a new copy of the model, encoder and scaling included, on the other folds alone.

    Args:
        X, y, groups: As for `fit`. A recording without a group is a group of its own.
        model: A `MotionModel`, `Recognizer` or `Forecaster`; by default `MotionModel(random_state=0)`.
        n_folds: At most so many; with fewer groups, each is a fold.
        shares: How much of each action is seen before it is named.
        n_jobs: Folds at once, through joblib, so `joblib.parallel_config` can send them to a cluster.
        verbose: Show progress on standard error.
    """
    clips = as_clips(X, y, groups)
    model, shares = _checked(MotionModel(random_state=0) if model is None else model, shares)
    model.check(clips)
    folds = _folds_of(clips.recordings, check_count("n_folds", n_folds, least=2))
    sides = [_sides(model, clips.recordings, folds == fold) for fold in range(folds.max() + 1)]
    jobs = (delayed(_run_fold)(clone(model), *both, shares, clips.recordings[0][:1]) for both in sides)
    tallies = []
    with progress("Folds", len(sides), verbose) as show:
        for tally in Parallel(n_jobs, return_as="generator")(jobs):
            tallies.append(tally)
            show(len(tallies))
    held_out = [sorted({str(clip.group) for clip in test if clip.group is not None}) for _, test in sides]
    return _summed_up(tallies, shares, len(clips), held_out)


def assess(model: Task, X: Any, y: Any = None, *, shares: Sequence[float] = SHARES) -> Evaluation:
    """Score a fitted model, with no new fit. The figures are held-out only if the recordings are."""
    model, shares = _checked(model, shares)
    check_is_fitted(model)
    clips = as_clips(X, y).recordings
    return _summed_up([_tally(model, None, clips, shares, clips[0])], shares, len(clips), [])


def _checked(model: Any, shares: Sequence[float]) -> tuple[Task, list[float]]:
    if not isinstance(model, MotionModel | Recognizer | Forecaster):
        raise InputError(
            f"model must be a MotionModel, Recognizer or Forecaster, not a {type(model).__name__}"
        )
    values = np.unique(shares)
    if values.dtype.kind not in "fi" or not len(values) or not ((values > 0) & (values <= 1)).all():
        raise InputError(f"shares must be numbers above 0 and at most 1, not {shares!r}")
    return model, values.astype(float).tolist()


def _folds_of(clips: list[Recording], n_folds: int) -> np.ndarray:
    folds = deal_folds(
        group_keys([clip.group for clip in clips]), [str(clip.label) for clip in clips], n_folds
    )
    if not folds.any():
        cause = (
            "is the only recording" if len(clips) == 1 else f"and all others are of group {clips[0].group!r}"
        )
        raise InputError(f"{clips[0].name} {cause}, so nothing can be held out")
    return folds


def _sides(
    model: Task, clips: list[Recording], held_out: np.ndarray
) -> tuple[list[Recording], list[Recording]]:
    """The training and the test side. A side that cannot be trained on is refused before any fold runs."""
    train, test = ([clips[i] for i in np.flatnonzero(side)] for side in (~held_out, held_out))
    try:
        model.check(Clips(train, "list"))
    except InputError as error:
        raise InputError(f"with the fold of {test[0].name} held out: {error}") from error
    return train, test


def _run_fold(
    model: Task, train: list[Recording], test: list[Recording], shares: list[float], like: Recording
) -> _Tallies:
    return _tally(model.fit(train), train, test, shares, like)


def _tally(
    model: Task, train: list[Recording] | None, test: list[Recording], shares: list[float], like: Recording
) -> _Tallies:
    """`like` gives the rate and the units of the results, which the folds must agree on."""
    parts = (model.recognizer_, model.forecaster_) if isinstance(model, MotionModel) else (model,)
    labels, forecasts = None, None
    for part in parts:
        if isinstance(part, Recognizer):
            labels = tally_labels(part, train, test, shares)
        elif isinstance(part, Forecaster):
            forecasts = tally_forecasts(part, test, like)
    return _Tallies(labels, forecasts)


def _summed_up(
    tallies: list[_Tallies], shares: list[float], n_clips: int, folds: list[list[str]]
) -> Evaluation:
    labels = [tally.labels for tally in tallies if tally.labels]
    forecasts = [tally.forecasts for tally in tallies if tally.forecasts]
    return Evaluation(
        n_recordings=n_clips,
        folds=folds,
        recognition=RecognitionScores.of(labels, shares) if labels else None,
        forecast=ForecastScores.of(forecasts) if forecasts else None,
    )
