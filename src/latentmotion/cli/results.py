"""Where a command's recordings go: standard output, a file, or a folder of files."""

from __future__ import annotations

import os.path
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from latentmotion.cli.options import check_output
from latentmotion.errors import InputError

if TYPE_CHECKING:
    from latentmotion.motion.recording import Recording


def emit(results: Sequence[Recording], output: Path | None, inputs: Sequence[Path]) -> None:
    """Print a result as CSV, write it to a file, or write each as CSV in a folder (a path with no suffix)."""
    from latentmotion.io.tables.csv_writer import format_table
    from latentmotion.io.writing import write

    if len(results) > 1 and (output is None or (output.suffix and not output.is_dir())):
        raise InputError(f"there are {len(results)} recordings, so give a folder for the results: -o FOLDER")
    if output is None:
        click.echo(format_table(results[0]), nl=False)
        return
    targets = (
        [output] if output.suffix and not output.is_dir() else [output / name for name in _names(results)]
    )
    sources = [Path(result.name) for result in results]
    for target, source in zip(targets, sources, strict=True):
        check_output(target, source, *inputs)
    for target, result in zip(targets, results, strict=True):
        write(target, result)


def _names(results: Sequence[Recording]) -> list[str]:
    """The sources' paths below their common folder, so that `bend/1.bvh` and `kick/1.bvh` stay apart."""
    sources = [Path(result.name).absolute() for result in results]
    root = os.path.commonpath([os.path.normpath(source.parent) for source in sources])
    whole = [os.path.relpath(source, root) for source in sources]
    short = [str(Path(name).with_suffix("")) for name in whole]
    return [f"{name}.csv" for name in (short if len(set(short)) == len(short) else whole)]
