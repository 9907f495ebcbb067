"""The options of every command that reads recordings."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_POSITIVE = click.FloatRange(min=0, min_open=True)
_OPTIONS: dict[str, dict[str, Any]] = {
    "rate": {"type": _POSITIVE, "metavar": "HZ", "help": "Frames a second, for files that state none."},
    "pattern": {"help": "What file names mean, from {label} {group} {take} {rate} {part} and *."},
    "manifest": {
        "metavar": "TABLE",
        "help": "A table with a row per file or sequence, or a label per frame.",
    },
    "channels": {
        "multiple": True,
        "metavar": "NAMES",
        "help": "Channels to keep: names, patterns ('Left*', '!*Toe*') or numbers (1-6), with commas.",
    },
    "controls": {"multiple": True, "metavar": "NAMES", "help": "Channels that drive the movement."},
    "units": {"multiple": True, "metavar": "[NAMES=]UNIT", "help": "The unit of channels that state none."},
    "field": {"help": "The part of a file to read: MVNX or C3D field, Vicon section, sheet or variable."},
    "skeleton": {"metavar": "ASF", "help": "The skeleton for AMC files, if it is not beside them."},
    "up": {"type": click.Choice(["x", "y", "z"]), "help": "The vertical axis of BVH files."},
    "layout": {"type": click.Choice(["recordings", "points"]), "help": "How to read a 3-D array."},
    "min_likelihood": {
        "type": click.FloatRange(0, 1),
        "metavar": "P",
        "help": "DeepLabCut points below it become gaps.",
    },
    "time_column": {"metavar": "COLUMN", "help": "The column of seconds, by name or number."},
    "sequence_column": {
        "metavar": "COLUMN",
        "help": "The column that tells a long table's recordings apart.",
    },
    "label_column": {"metavar": "COLUMN", "help": "The column of actions."},
    "group_column": {"metavar": "COLUMN", "help": "The column of people."},
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options. Those given reach the command as one dict, for `read_all(paths, **reading)`."""

    @wraps(command)
    def with_reading(*args: Any, **kwargs: Any) -> Any:
        values = {name: kwargs.pop(name) for name in _OPTIONS}
        reading = {name: value for name, value in values.items() if value not in (None, ())}
        if "units" in reading:
            pairs = (entry.rpartition("=") for entry in reading["units"])
            # The unit for all the rest comes last, wherever it stood.
            reading["units"] = {
                names or "*": unit for names, _, unit in sorted(pairs, key=lambda pair: not pair[0])
            }
        return command(*args, reading=reading, **kwargs)

    for name, settings in reversed(_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(with_reading)
    return with_reading
