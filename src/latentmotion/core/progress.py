"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(title: str, total: int, verbose: bool | int) -> Iterator[Callable[..., None]]:
    """Gives a function of the steps done and, optionally, the loss, that redraws the bar."""
    if not verbose:
        yield lambda done, loss=None: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description:<24}"),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[loss]}"),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, loss="")
        yield lambda done, loss=None: bar.update(
            task, completed=done, loss="" if loss is None else f"loss {loss:.4g}"
        )
