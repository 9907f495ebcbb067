from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import files_argument, load_model, model_argument, output_option
from latentmotion.cli.reading_options import reading_options
from latentmotion.cli.results import emit


@click.command()
@model_argument
@files_argument
@output_option("A file, or a folder for several recordings. By default, CSV on standard output.")
@reading_options
def command(model_path: Path, paths: tuple[Path, ...], output: Path | None, reading: dict[str, Any]) -> None:
    """Give a latent row for every frame."""
    import latentmotion as lm

    clips = lm.read_all(paths, **reading)
    model = load_model(model_path, "transform", to="encode", part="encoder_")
    results = []
    for clip, path in zip(clips, model.transform(clips), strict=True):
        names = [f"z{axis + 1}" for axis in range(path.shape[1])]
        results.append(lm.Recording(path, names, rate=clip.rate, times=clip.times, source=clip.source))
    emit(results, output, [model_path, *paths])
