from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import COUNT, POSITIVE, json_option, quiet_option, seed_option
from latentmotion.cli.reading_options import reading_options
from latentmotion.errors import InputError
from latentmotion.messages import printable


@click.command()
@click.argument("paths", metavar="FOLDER...", type=Path, nargs=-1, required=True)
@click.option("--folds", type=click.IntRange(min=2), default=5, metavar="N", help="At most so many folds.")
@click.option("--jobs", type=COUNT, default=1, metavar="N", help="Folds to run at once.")
@click.option("--only", type=click.Choice(["recognition", "forecast"]), help="Leave the other task out.")
@click.option("--encoder", default="VTSFE", metavar="NAME", help="A causal encoder's class name, or 'none'.")
@click.option("--horizon", type=COUNT, metavar="FRAMES", help="How far to forecast.")
@click.option("--horizon-seconds", type=POSITIVE, metavar="S", help="The same as a duration.  [default: 0.5]")
@click.option("--max-iter", type=COUNT, metavar="N", help="The forecaster's epochs.")
@json_option
@seed_option
@quiet_option
@reading_options
def command(
    paths: tuple[Path, ...],
    folds: int,
    jobs: int,
    as_json: bool,
    quiet: bool,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Cross-validate on a folder, beside simple baselines.

    Each group (a person or take; see --pattern) stays on one side of every fold.
    """
    import latentmotion as lm

    model = _new_model(**settings)
    result = lm.evaluate(
        lm.read_all(paths, **reading), model=model, n_folds=folds, n_jobs=jobs, verbose=not quiet
    )
    click.echo(result.to_json() if as_json else "\n".join(map(printable, str(result).splitlines())))


def _new_model(only: str | None, encoder: str, seed: int, **forecasting: Any) -> Any:
    import latentmotion as lm

    if only != "recognition":
        kind = lm.Forecaster if only else lm.MotionModel
        return kind(encoder=encoder, random_state=seed, **forecasting)
    if any(forecasting.values()):
        raise InputError("--only recognition makes no forecasts, so it takes no horizon and no --max-iter")
    return lm.Recognizer(encoder, random_state=seed)
