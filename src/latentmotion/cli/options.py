"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from latentmotion.errors import InputError

COUNT = click.IntRange(min=1)
POSITIVE = click.FloatRange(min=0, min_open=True)

model_argument = click.argument("model_path", metavar="MODEL", type=Path)
files_argument = click.argument("paths", metavar="FILE...", type=Path, nargs=-1, required=True)
first_option = click.option(
    "--first", type=COUNT, metavar="N", help="Use only the first N frames of each recording."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seeds all random draws."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")


def output_option(meaning: str, **settings: Any) -> Callable[..., Any]:
    return click.option("-o", "--output", type=Path, help=meaning, **settings)


def check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse an output that would take the place of an input."""
    if output and output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: is also an input, and would be overwritten; pick another output")


def load_model(path: Path, needs: str, to: str, part: str | None = None) -> Any:
    """Open a model that has the method `needs`; `to` says what for. Of a MotionModel, take this `part`."""
    from latentmotion.core.model_file import load

    model = load(path)
    chosen = getattr(model, part, model) if part else model
    if chosen is None:
        raise InputError(f"{path}: this model was fitted without labels, so it cannot {to}")
    if not hasattr(chosen, needs):
        raise InputError(f"{path}: this {type(model).__name__} cannot {to}")
    return chosen
