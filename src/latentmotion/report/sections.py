"""What stands below the player: headline figures and pictures, apart for held-out and training clips."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from latentmotion.motion.recording import Recording
from latentmotion.report import plot
from latentmotion.report.labels import INK, MUTED, readable
from latentmotion.report.parts import Parts
from latentmotion.tasks.evaluation import Evaluation, ForecastScores, RecognitionScores, assess

_NOTES = {
    "held-out": "The model was not trained on these. They tell of new people only if the performers are new.",
    "training": "The model was trained on these, so the figures flatter it.",
}
_MOST_FORECAST = 100
_MOST_MEASURES = 4
_EARLY_SHARE = 0.2
_STYLE: Any = {
    "svg.fonttype": "none",  # The browser sets the text, so every script that it has a font for shows.
    "svg.hashsalt": "latentmotion",
    "font.sans-serif": ["DejaVu Sans", "Helvetica Neue", "Arial"],
    "font.size": 9,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
}


class Picture(NamedTuple):
    title: str
    address: str


class Section(NamedTuple):
    """`headlines` are pairs of a figure and what it means."""

    kind: str
    title: str
    note: str
    headlines: list[tuple[str, str]]
    pictures: list[Picture]


def sections(model: Any, clips: Sequence[Recording], kinds: Sequence[str]) -> Iterator[Section]:
    parts = Parts.of(model)
    for kind in _NOTES:
        if own := [clip for clip, its_kind in zip(clips, kinds, strict=True) if its_kind == kind]:
            yield _scores_section(parts, own, kind)
    if hasattr(parts.encoder, "relevance_"):
        picture = _picture("Relevance of each latent axis", partial(plot.relevance, parts.encoder))
        yield Section("", "The latent space", "An axis with no bar is not used.", [], [picture])


def _scores_section(parts: Parts, clips: list[Recording], kind: str) -> Section:
    note, labels, forecasts = _NOTES[kind], None, None
    if parts.recognizer:
        labels = assess(parts.recognizer, clips).recognition
        if labels is None:
            note += " They have no labels, so recognition is not scored."
    if parts.forecaster:
        drawn = np.sort(np.random.default_rng(0).permutation(len(clips))[:_MOST_FORECAST])
        forecasts = assess(parts.forecaster, [clips[i] for i in drawn]).forecast
        if len(drawn) < len(clips):
            note += f" Forecasts are scored on {len(drawn)} of them, drawn at random."
    title = f"{len(clips):,} recording{'s' * (len(clips) > 1)}"
    headlines = [*_label_headlines(labels), *_forecast_headlines(forecasts)]
    pictures = list(_score_pictures(Evaluation(len(clips), [], labels, forecasts)))
    return Section(kind, title, note, headlines, pictures)


def _label_headlines(scores: RecognitionScores | None) -> Iterator[tuple[str, str]]:
    if scores is None:
        return
    for at in (scores.shares.index(_EARLY_SHARE), -1):
        yield f"{1 - scores.errors['model'][at]:.1%}", f"named rightly with {scores.shares[at]:.0%} seen"


def _forecast_headlines(scores: ForecastScores | None) -> Iterator[tuple[str, str]]:
    if scores is None:
        return
    measure, errors = next(iter(scores.errors.items()))
    reached = [i for i, error in enumerate(errors["model"]) if error is not None]
    for i in reached[-1:]:
        ahead = f"{scores.seconds[i]:.2g} s" if scores.seconds else f"{scores.frames[i]} frames"
        name, _, unit = readable(measure).removesuffix(")").partition(" (")
        model, still = (f"{_three_digits(errors[by][i])} {unit}".strip() for by in ("model", "last frame"))
        yield model, f"{name} {ahead} ahead; {still} by holding still"
    if coverage := [share for share in scores.coverage if share is not None]:
        yield f"{np.mean(coverage):.1%}", "of values within the 90% interval"


def _three_digits(value: Any) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _score_pictures(evaluation: Evaluation) -> Iterator[Picture]:
    if evaluation.recognition:
        yield _picture("How early actions are named", partial(plot.accuracy, evaluation))
        yield _picture("What is taken for what", partial(plot.confusion, evaluation))
    for measure in list(evaluation.forecast.errors)[:_MOST_MEASURES] if evaluation.forecast else ():
        yield _picture("Forecast error", partial(plot.forecast_error, evaluation, measure=measure))


def _picture(title: str, draw: Callable[..., Any]) -> Picture:
    """As an image, an SVG runs no script, and the reader can save it for a slide."""
    file = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(4.2, 3.3), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Picture(title, "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode())
