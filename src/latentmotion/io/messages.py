"""Wording that the readers share."""

import warnings
from collections.abc import Iterable

from latentmotion.errors import DataWarning, InputError


class NoRecordingError(InputError):
    """A file holds no numbers at all. In a folder that makes it a stray file, not a broken recording."""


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


def check_count(name: str, declared: float | None, found: int, what: str = "rows") -> None:
    """Report a header whose count is stale, as it is after a file has been cut or edited."""
    if declared is not None and declared != found:
        warn(f"{name}: the header declares {declared:.0f} {what}, but {found} are present; those are kept")
