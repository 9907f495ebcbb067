from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import check_output, model_argument, output_option
from latentmotion.cli.reading_options import reading_options
from latentmotion.errors import InputError


@click.command()
@model_argument
@click.argument("paths", metavar="FOLDER...", type=Path, nargs=-1, required=True)
@output_option("The HTML file to write.", default="report.html")
@click.option("--title", help="The page's heading.  [default: the model file's name]")
@reading_options
def command(
    model_path: Path, paths: tuple[Path, ...], output: Path, title: str | None, reading: dict[str, Any]
) -> None:
    """Write one offline page: a player for the recordings, and the model's scores on them."""
    import latentmotion as lm

    check_output(output, model_path, *paths)
    model = lm.load(model_path)
    if not hasattr(getattr(model, "encoder_", model), "transform"):
        raise InputError(f"{model_path}: a {type(model).__name__} has no encoder, so it cannot be played")
    lm.write_report(output, model, lm.read_all(paths, **reading), title=title or model_path.name)
    click.echo(output)
