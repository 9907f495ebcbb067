import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import COUNT, POSITIVE, check_output, output_option, quiet_option, seed_option
from latentmotion.cli.reading_options import reading_options
from latentmotion.errors import InputError, TrainingInterrupted


@click.command()
@click.argument("paths", metavar="FOLDER...", type=Path, nargs=-1, required=True)
@output_option("The model file to write.", required=True, metavar="MODEL")
@click.option("--encoder", default="VTSFE", metavar="NAME", help="An encoder's class name, or 'none'.")
@click.option("--components", type=COUNT, metavar="N", help="The size of the latent space.")
@click.option("--scale", type=click.Choice(["unit", "channel"]), help="One scale per unit, or per channel.")
@click.option("--no-body", is_flag=True, help="Take the channels as they are, not as a body's features.")
@click.option("--horizon", type=COUNT, metavar="FRAMES", help="How far to forecast.")
@click.option("--horizon-seconds", type=POSITIVE, metavar="S", help="The same as a duration.  [default: 0.5]")
@click.option("--max-iter", type=COUNT, metavar="N", help="Epochs or iterations of each stage.")
@click.option("--no-labels", is_flag=True, help="Learn to encode and forecast only.")
@click.option("--encoder-only", is_flag=True, help="Learn the latent space only.")
@click.option("--resume", is_flag=True, help="Go on from where the same command was stopped.")
@click.option(
    "--checkpoint-seconds", type=POSITIVE, default=10, metavar="S", help="How often to save the state."
)
@seed_option
@quiet_option
@reading_options
def command(
    paths: tuple[Path, ...],
    output: Path,
    no_labels: bool,
    resume: bool,
    checkpoint_seconds: float,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Train a model on a folder of recordings, with a sub-folder for each action."""
    import latentmotion as lm
    from latentmotion.core.checkpoints import forget_checkpoints

    model = _new_model(**settings)
    clips = lm.read_all(paths, **reading)
    check_output(output, *paths, *(Path(clip.name) for clip in clips))
    if no_labels:
        clips = [clip.replace(label=None, frame_labels=None) for clip in clips]
    kept = output.with_name(f".{output.name}.checkpoints")
    if not resume:
        forget_checkpoints(kept)
    with lm.checkpoints(kept, checkpoint_seconds), _noting_interruptions() as interrupted:
        model.fit(clips)
    if interrupted:
        # A model that is cut short must not take the place of a finished one.
        model.save(partial := output.with_suffix(f".interrupted{output.suffix}"))
        click.echo(f"Wrote the state so far to {partial}. To finish, add --resume.", err=True)
        raise SystemExit(130)
    model.save(output)
    forget_checkpoints(kept)
    if not settings["quiet"]:
        click.echo(f"Wrote {output}: a {type(model).__name__} from {len(clips)} recordings.", err=True)


def _new_model(encoder: str, encoder_only: bool, seed: int, quiet: bool, **given: Any) -> Any:
    import latentmotion as lm
    from latentmotion.tasks.task import make_encoder

    chosen, shared = make_encoder(encoder), {"random_state": seed, "verbose": not quiet}
    asked = {
        "n_components": given["components"],
        "scale": given["scale"],
        "body": False if given["no_body"] else None,
    }
    own = chosen.get_params()
    chosen.set_params(**{name: value for name, value in asked.items() if value is not None})
    optional = shared | {"max_iter": given["max_iter"]}
    chosen.set_params(
        **{name: value for name, value in optional.items() if name in own and value is not None}
    )
    horizon = {name: given[name] for name in ("horizon", "horizon_seconds")}
    if chosen.causal and not encoder_only:
        return lm.MotionModel(chosen, max_iter=given["max_iter"], **horizon, **shared)
    if any(horizon.values()):
        raise InputError(f"a {type(chosen).__name__} alone does not forecast, so it takes no horizon")
    if not encoder_only:
        click.echo(f"{type(chosen).__name__} is not causal: the model will encode and fill only.", err=True)
    return chosen


@contextmanager
def _noting_interruptions() -> Iterator[list[Warning]]:
    """Notes whether Ctrl-C ended a stage of training. A second one ends the command."""
    seen: list[Warning] = []
    show = warnings.showwarning

    def note(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is not TrainingInterrupted:
            show(message, category, *place, **more)
        elif seen:
            raise KeyboardInterrupt
        else:
            seen.append(message)
            click.echo(f"{message} Later stages still run; Ctrl-C again to quit.", err=True)

    with warnings.catch_warnings(action="always", category=TrainingInterrupted):
        warnings.showwarning = note
        yield seen
