"""`latentmotion replay`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import POSITIVE
from latentmotion.cli.reading_options import reading_options


@click.command("replay")
@click.argument("path", metavar="FILE", type=Path)
@click.option("--host", default="127.0.0.1", help="Where to send it.")
@click.option("--port", type=click.IntRange(1, 65535), default=9763, help="The UDP port.")
@click.option(
    "--speed", type=POSITIVE, default=1.0, help="A factor on the pace; the stamps stay as they are."
)
@click.option("--character", type=click.IntRange(0, 255), default=0, help="The character to send it as.")
@click.option("--loop", is_flag=True, help="Go on from the start, until Ctrl-C.")
@reading_options
def command(path: Path, host: str, port: int, reading: dict[str, Any], **sending: Any) -> None:
    """Send a recording over UDP as an Xsens MVN suit would, to try `live` without one."""
    from latentmotion.live.replay import read_for_replay, replay

    recording = read_for_replay(path, **reading)
    with suppress(KeyboardInterrupt):
        replay(recording, host, port, **sending)
