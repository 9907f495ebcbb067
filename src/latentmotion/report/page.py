"""The report: one HTML file that needs no network."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from latentmotion import __version__
from latentmotion.errors import InputError
from latentmotion.io.text import write_text
from latentmotion.report.labels import readable
from latentmotion.report.parts import Parts
from latentmotion.report.player import player_data
from latentmotion.report.sections import sections
from latentmotion.tasks.task import Task

_SCRIPTS = ("drawing.js", "body.js", "charts.js", "player.js")


def write_report(path: str | Path, model: Any, X: Any, y: Any = None, *, title: str | None = None) -> Path:
    """Write a page with a player for the recordings and, below it, the model's scores on them.

    Args:
        path: The file, ending in .html.
        model: A fitted `MotionModel`, `Recognizer`, `Forecaster` or encoder.
        X, y: As for `fit`. Recordings that the model was trained on are scored apart from the others.
        title: The page's heading; by default, the model's class.
    """
    path, parts = Path(path), Parts.of(model)
    if path.suffix.casefold() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    clips = parts.clips(X, y).recordings
    kinds = [""] * len(clips)
    if isinstance(model, Task):
        kinds = ["training" if trained else "held-out" for trained in model.was_trained_on(clips)]
    template = jinja2.Template(_asset("page.html"), autoescape=True, undefined=jinja2.StrictUndefined)
    page = template.render(
        title=readable(type(model).__name__ if title is None else title),
        facts=_facts(parts),
        n_clips=len(clips),
        player=player_data(model, clips, kinds),
        sections=list(sections(model, clips, kinds)),
        version=__version__,
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
    )
    write_text(path, page)
    return path


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _facts(parts: Parts) -> list[str]:
    encoder, preprocessor = parts.encoder, parts.encoder.preprocessor_
    rate = f" at {preprocessor.input_rate:g} Hz" if preprocessor.input_rate else ""
    facts = [f"{preprocessor.n_channels}-channel input{rate}"]
    if encoder.n_components_:
        facts.append(f"{encoder.n_components_}-D latent space by {type(encoder).__name__}")
    if parts.recognizer:
        facts.append(f"{len(parts.recognizer.classes_)} actions")
    return facts
