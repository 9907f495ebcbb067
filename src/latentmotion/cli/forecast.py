from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import (
    COUNT,
    files_argument,
    first_option,
    load_model,
    model_argument,
    output_option,
    seed_option,
)
from latentmotion.cli.reading_options import reading_options
from latentmotion.cli.results import emit


@click.command()
@model_argument
@files_argument
@output_option("A file in any writable format, or a folder. By default, CSV on standard output.")
@first_option
@click.option("--std", "with_std", is_flag=True, help="Add each channel's spread as a further channel.")
@click.option("--samples", "n_samples", type=COUNT, metavar="N", help="Write N possible futures to a folder.")
@click.option("--rest", is_flag=True, help="Go on to the end of the movement, not to the horizon.")
@click.option("--action", metavar="LABEL", help="Assume this action.")
@seed_option
@reading_options
def command(
    model_path: Path,
    paths: tuple[Path, ...],
    output: Path | None,
    first: int | None,
    action: str | None,
    seed: int,
    reading: dict[str, Any],
    **form: Any,
) -> None:
    """Predict the frames that follow each recording."""
    import latentmotion as lm
    from latentmotion.tasks.continuation import continuations

    clips = [clip[:first] for clip in lm.read_all(paths, **reading)]
    model = load_model(model_path, "predict_rest", to="forecast", part="forecaster_")
    typed = {str(label): label for label in model.actions_}
    futures = continuations(model, clips, action=typed.get(action or "", action), random_state=seed, **form)
    emit(futures, output, [model_path, *paths])
