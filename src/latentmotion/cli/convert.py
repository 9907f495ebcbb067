"""`latentmotion convert`."""

from pathlib import Path
from typing import Any

import click

from latentmotion.cli.reading_options import reading_options


@click.command("convert")
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="SOURCE... [TARGET]"
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The target, if it is not the last argument."
)
@click.option(
    "--to", metavar="FORMAT", help="Write every recording into the target folder: csv, bvh, c3d, trc, ..."
)
@click.option(
    "--resample",
    type=click.FloatRange(min=0, min_open=True),
    metavar="HZ",
    help="Change the rate, without aliasing.",
)
@click.option("--positions", is_flag=True, help="Write joint positions in place of a skeleton's rotations.")
@reading_options
def command(
    paths: tuple[Path, ...],
    output: Path | None,
    to: str | None,
    resample: float | None,
    positions: bool,
    reading: dict[str, Any],
) -> None:
    """Write recordings in another format or at another rate.

    The target's suffix names the format. Several sources for one target are joined on time.
    """
    from latentmotion.io.conversion import convert

    *sources, target = (*paths, output) if output else paths
    if not sources:
        raise click.UsageError("name a target after the source, or with -o")
    # After `convert *.csv`, the last of the user's recordings stands where the target does.
    if not output and target.is_file() and (len(sources) > 1 or target.suffix == sources[0].suffix):
        raise click.UsageError(
            f"{target}: exists, and may be meant as a source; to replace it, put -o before it"
        )
    for path in convert(sources, target, to=to, resample=resample, positions=positions, **reading):
        click.echo(path)
