from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import files_argument, load_model, output_option
from latentmotion.cli.reading_options import reading_options
from latentmotion.cli.results import emit


@click.command()
@files_argument
@click.option(
    "-m", "--model", "model_path", type=Path, help="Fill from this model, not from each file alone."
)
@output_option("A file, or a folder for several recordings. By default, CSV on standard output.")
@reading_options
def command(
    paths: tuple[Path, ...], model_path: Path | None, output: Path | None, reading: dict[str, Any]
) -> None:
    """Repair lost markers and frames. Observed values stay as they are."""
    import latentmotion as lm
    from latentmotion.gp.filling import fill

    model = model_path and load_model(model_path, "impute", to="fill gaps", part="encoder_")
    results = [fill(clip, model) for clip in lm.read_all(paths, **reading)]
    emit(results, output, [*paths, model_path] if model_path else paths)
