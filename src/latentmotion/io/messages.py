"""Wording that the readers and writers share."""

import warnings
from collections.abc import Iterable

from latentmotion.errors import DataWarning, InputError
from latentmotion.motion.recording import Recording

MAX_FRAMES = 100_000_000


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


def check_count(place: str, declared: float | None, present: int, what: str = "frames") -> None:
    """Report a header whose count is stale, as after a cut or an edit, and refuse one that is absurd."""
    if declared is not None and declared > max(MAX_FRAMES, present):
        raise InputError(f"{place}: the header claims {declared:.0f} {what}, but the file holds {present}")
    if not present:
        raise InputError(f"{place}: the file holds no {what}")
    if declared is not None and declared != present:
        warn(f"{place}: the header says {declared:.0f} {what}; the {present} that are present were read")


def lacks_rate(purpose: str, recording: Recording) -> InputError:
    return InputError(f"{purpose} needs a frame rate, and {recording.name} has none; give the rate")
