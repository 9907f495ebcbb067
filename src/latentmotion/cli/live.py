"""`latentmotion live`."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from latentmotion.cli.options import POSITIVE, json_option, load_model, model_argument

if TYPE_CHECKING:
    from latentmotion.live.session import Result, Session


@click.command("live")
@model_argument
@click.option("--host", default="127.0.0.1", help="The address to listen on; 0.0.0.0 is every network.")
@click.option("--port", type=click.IntRange(0, 65535), default=9763, help="The UDP port; 0 picks a free one.")
@click.option("--stdin", "from_stdin", is_flag=True, help="Read rows of numbers from standard input instead.")
@click.option("--character", type=click.IntRange(0, 255), help="Follow only this character of the stream.")
@click.option(
    "--rate", type=POSITIVE, metavar="HZ", help="Frames a second, if not to be told from the stamps."
)
@click.option(
    "--idle", type=POSITIVE, metavar="SECONDS", help="End once the stream has been silent this long."
)
@click.option(
    "--like", type=Path, metavar="FILE", help="A recording with the skeleton of the person to follow."
)
@click.option("--forecast", is_flag=True, help="Print JSON with the coming frames in every line.")
@json_option
def command(
    model_path: Path,
    *,
    host: str,
    port: int,
    from_stdin: bool,
    character: int | None,
    rate: float | None,
    idle: float | None,
    like: Path | None,
    forecast: bool,
    as_json: bool,
) -> None:
    """Run a model on an Xsens MVN stream, or on rows from standard input.

    A terminal shows a panel; a pipe gets a line of JSON for each frame.
    """
    from latentmotion.live.display import shorten_pipe
    from latentmotion.live.network import Listener
    from latentmotion.live.newest import newest
    from latentmotion.live.rows import RowReader
    from latentmotion.live.session import Session, input_layout

    model = load_model(model_path, "stream", "follow a live stream; fit a MotionModel")
    layout = input_layout(model, like)
    if from_stdin:
        rows = RowReader(click.open_file("-", encoding="utf-8-sig", errors="replace"), layout)
        session = Session(model, rate=rate, like=rows.like)
        _show(session, session.run(rows.frames(session.counts)), as_json, forecast)
        return
    session = Session(model, rate=rate, like=layout)
    with Listener(host, port) as listener:
        shorten_pipe(sys.stdout)
        click.echo(f"Listening on {listener.host} port {listener.port}", err=True)
        frames = listener.frames(session.like, session.counts, character=character, idle=idle)
        with closing(newest(session.run(frames), listener.stop)) as results:
            _show(session, results, as_json, forecast)


def _show(session: Session, results: Iterable[Result], as_json: bool, forecast: bool) -> None:
    from latentmotion.live.display import print_json, show_panel, summary

    if sys.stdout.isatty() and not (as_json or forecast):
        with suppress(KeyboardInterrupt):
            show_panel(results, session.counts)
        return
    with suppress(KeyboardInterrupt):
        print_json(results, sys.stdout, forecast=forecast)
    click.echo(summary(session.counts), err=True)
