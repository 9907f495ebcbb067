import contextlib
import shlex
from pathlib import Path

import click

from latentmotion.cli.options import COUNT, seed_option
from latentmotion.errors import InputError

_PATTERN = ("--pattern", "{group}_{take}")
_NOTE = """\
These takes are simulated, by `latentmotion demo`. Lay out your own recordings the same way:

    takes/<action>/<person>_<number>.bvh

A sub-folder's name is the label. With --pattern '{group}_{take}', a file's name says who moved, so that the
model can learn how far to trust itself on new people. Any format that latentmotion reads will do.
"""


@click.command()
@click.argument("folder", type=Path, default="latentmotion-demo")
@click.option("--max-iter", type=COUNT, default=25, metavar="N", help="Epochs of each stage of training.")
@seed_option
def command(folder: Path, max_iter: int, seed: int) -> None:
    """Simulate seven actions, train on four performers and test on two others.

    Everything is written to FOLDER (by default, latentmotion-demo).
    """
    _write_takes(folder, seed)
    with contextlib.chdir(folder):
        _run("fit", "takes", *_PATTERN, "--max-iter", max_iter, "--seed", seed, "-o", "model.lm")
        _run("recognize", "model.lm", "held-out/kick/p5_1.bvh", "held-out/lift/p6_1.bvh", "--first", 14)
        _run("forecast", "model.lm", "held-out/kick/p5_1.bvh", "--first", 14, "-o", "forecast.bvh")
        _show_held_out()
        _run("report", "model.lm", "held-out", *_PATTERN, "--title", "Simulated takes", "-o", "report.html")
    click.echo(f"\nDrew {folder / 'latent-paths.png'}. Open {folder / 'report.html'} in a browser.")


def _write_takes(folder: Path, seed: int) -> None:
    from latentmotion.datasets.simulation import simulate, write_takes
    from latentmotion.io.text import write_text

    note = folder / "README.txt"
    is_ours = note.is_file() and note.read_bytes().startswith(_NOTE[:50].encode())
    if folder.exists() and any(folder.iterdir()) and not is_ours:
        raise InputError(f"{folder}: holds other files; give the demo a new or empty folder")
    takes = simulate(n_performers=6, n_takes=2, random_state=seed)
    write_text(note, _NOTE)
    write_takes(folder / "takes", [take for take in takes if take.group not in ("p5", "p6")])
    write_takes(folder / "held-out", [take for take in takes if take.group in ("p5", "p6")])
    click.echo(f"Simulated {len(takes)} takes of 7 actions by 6 performers, in {folder}.")


def _run(*words: object) -> None:
    """Show an ordinary command, and run it."""
    from latentmotion.cli.main import latentmotion

    arguments = list(map(str, words))
    click.secho(f"\n$ latentmotion {shlex.join(arguments)}", bold=True)
    latentmotion.main(arguments, standalone_mode=False)


def _show_held_out() -> None:
    from matplotlib.figure import Figure

    import latentmotion as lm

    model, clips = lm.load("model.lm"), lm.read_folder("held-out", pattern=_PATTERN[1])
    click.secho("\nOn the two simulated performers whom the model has not seen:", bold=True)
    click.echo(str(lm.assess(model, clips)))
    figure = Figure(figsize=(7, 5), layout="constrained")
    lm.plot.latent_paths(model, clips, ax=figure.subplots())
    figure.savefig("latent-paths.png", dpi=130)
