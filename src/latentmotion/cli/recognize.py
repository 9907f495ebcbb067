import json
from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import files_argument, first_option, json_option, load_model, model_argument
from latentmotion.cli.reading_options import reading_options
from latentmotion.messages import printable


@click.command()
@model_argument
@files_argument
@first_option
@click.option(
    "--error-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of decisions that may be wrong.  [default: 0.05]",
)
@json_option
@reading_options
def command(
    model_path: Path,
    paths: tuple[Path, ...],
    first: int | None,
    error_rate: float | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Name the action in each recording. One with several actions gets a timeline."""
    import latentmotion as lm

    clips = [clip[:first] for clip in lm.read_all(paths, **reading)]
    model = load_model(model_path, "describe", to="name actions", part="recognizer_")
    if error_rate is not None:
        model.set_params(error_rate=error_rate)
    labels = model.classes_.tolist()
    for clip, (probabilities, decision, timeline) in zip(clips, model.describe(clips), strict=True):
        answer = {
            "file": clip.name,
            "label": labels[probabilities.argmax()],
            "probabilities": dict(zip(labels, probabilities.tolist(), strict=True)),
            "decision": decision.label,
            "decided_after": decision.n_frames,
            "timeline": [segment._asdict() for segment in timeline],
        }
        click.echo(json.dumps(answer) if as_json else _in_words(answer))


def _in_words(answer: dict[str, Any]) -> str:
    if answer["decided_after"]:
        verdict = f"decided on {answer['decision']} after {answer['decided_after']} frames"
    else:
        verdict = "unlike anything in training" if answer["decision"] else "too early to decide"
    lines = [
        f"{answer['file']}: {answer['label']} ({answer['probabilities'][answer['label']]:.0%}; {verdict})"
    ]
    for part in answer["timeline"] if len(answer["timeline"]) > 1 else ():
        span = f"frames {part['start'] + 1:6} to {part['stop']:6}"
        if part["start_seconds"] is not None:
            span = f"{part['start_seconds']:8.2f} to {part['stop_seconds']:8.2f} s"
        surety = "unfamiliar" if part["unknown"] else f"{part['probability']:.0%}"
        lines.append(f"  {span}  {part['label']} ({surety})")
    return "\n".join(map(printable, lines))
