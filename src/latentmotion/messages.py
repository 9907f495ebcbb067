"""Warnings, and users' own text as messages and displays show it."""

import warnings
from collections.abc import Iterable

from latentmotion.errors import DataWarning


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


def quoted(text: object) -> str:
    """A user's text, short and on one line."""
    words = str(text)
    return repr(words if len(words) <= 60 else f"{words[:57]}...")


def listed(entries: Iterable[object], at_most: int = 4) -> str:
    names = list(entries)
    shown = ", ".join(map(quoted, names[:at_most]))
    return shown if len(names) <= at_most else f"{shown} and {len(names) - at_most} more"


def printable(text: object) -> str:
    """Text from a file, without the control characters that a terminal would act on."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))
