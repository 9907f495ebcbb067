"""Live results as a panel in a terminal, or as JSON lines."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from latentmotion.live.sequencing import Counts
from latentmotion.live.session import Result
from latentmotion.messages import printable

_SHOWN_CLASSES = 8
_PIPE_BYTES = 4096


def print_json(results: Iterable[Result], output: TextIO, *, forecast: bool = False) -> None:
    for result in results:
        output.write(json.dumps(result.as_dict(forecast=forecast)) + "\n")
        output.flush()


def shorten_pipe(output: TextIO) -> None:
    """A pipe is a queue too: at its usual size, a slow reader would be hundreds of results behind."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # not a pipe
            fcntl.fcntl(output.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def summary(counts: Counts) -> str:
    return ", ".join(f"{count} {name}" for name, count in asdict(counts).items())


def show_panel(results: Iterable[Result], counts: Counts, console: Console | None = None) -> None:
    """Redraw each character's newest result ten times a second."""
    latest: dict[int, Result] = {}

    def draw() -> RenderableType:
        panels: list[RenderableType] = [_panel(result) for _, result in sorted(latest.copy().items())]
        return Group(
            *panels or [Text("Waiting for frames. Ctrl-C ends.")], Text(summary(counts), style="dim")
        )

    with Live(get_renderable=draw, console=console, refresh_per_second=10):
        for result in results:
            latest[result.character] = result


def _label(label: object, style: str = "") -> Text:
    """Labels are the user's text: neither markup nor terminal codes."""
    return Text(printable(label), style=style)


def _panel(result: Result) -> Panel:
    update = result.update
    rows = Table.grid(padding=(0, 2))
    if update.probabilities is not None:
        # Bars keep the classes' order, so that they do not jump about.
        for index in sorted((-update.probabilities).argsort()[:_SHOWN_CLASSES]):
            name, share = result.classes[index], float(update.probabilities[index])
            bar = ProgressBar(1.0, share, width=40, complete_style="cyan", finished_style="cyan")
            rows.add_row(_label(name, "bold" if name == update.label else ""), bar, f"{share:4.0%}")
        rows.add_row("decision", _label("not yet" if update.decision is None else update.decision, "bold"))
    rows.add_row("latent", " ".join(f"{value:+.2f}" for value in update.latent[:7]))
    clock = "" if result.time is None else f", {result.time:.1f} s"
    return Panel(rows, title=f"character {result.character}, frame {result.frame}{clock}", expand=False)
