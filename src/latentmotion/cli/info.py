import json
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

import click

from latentmotion.cli.options import json_option
from latentmotion.cli.reading_options import reading_options
from latentmotion.messages import printable

_MOST_LISTED = 24


@click.command()
@click.argument("paths", metavar="[FILE, FOLDER or MODEL]...", type=Path, nargs=-1)
@json_option
@reading_options
def command(paths: tuple[Path, ...], as_json: bool, reading: dict[str, Any]) -> None:
    """Describe recordings or a model. With no argument, show the versions and the device."""
    for facts in [_facts_of(path, reading) for path in paths] or [_installation()]:
        if as_json:
            click.echo(json.dumps(facts, default=str))
            continue
        for name, fact in facts.items():
            lead = f"{name.replace('_', ' '):<14} "
            click.echo(
                textwrap.fill(
                    printable(_in_words(fact)), 110, initial_indent=lead, subsequent_indent=" " * 15
                )
            )


def _facts_of(path: Path, reading: dict[str, Any]) -> dict[str, Any]:
    import latentmotion as lm
    from latentmotion.io.formats import SUFFIXES
    from latentmotion.motion.summary import summarize

    if path.is_file() and path.suffix.lower() not in (*SUFFIXES, ".asf"):
        from latentmotion.tasks.summary import summarize_model

        return {"file": str(path)} | summarize_model(lm.load(path))
    return {"file": str(path)} | summarize(lm.read_all(path, **reading))


def _installation() -> dict[str, Any]:
    import platform
    from importlib.metadata import version

    import jax

    packages = {name: version(name) for name in ("latentmotion", "jax", "numpy", "scipy", "scikit-learn")}
    devices = Counter(f"{device.platform} ({device.device_kind})" for device in jax.devices())
    return packages | {
        "python": platform.python_version(),
        "system": platform.platform(),
        "devices": dict(devices),
    }


def _in_words(fact: Any) -> str:
    if isinstance(fact, dict):
        fact = [f"{name}: {_in_words(value)}" for name, value in fact.items()]
    if isinstance(fact, list):
        more = f" and {len(fact) - _MOST_LISTED} more" if len(fact) > _MOST_LISTED else ""
        return ", ".join(map(_in_words, fact[:_MOST_LISTED])) + more or "none"
    return "not stated" if fact is None else f"{fact:.6g}" if isinstance(fact, float) else str(fact)
