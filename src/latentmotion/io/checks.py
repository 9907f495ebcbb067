"""Refusals and warnings that the readers and writers share."""

from latentmotion.errors import InputError
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording

MAX_FRAMES = 100_000_000


class NoRecordingError(InputError):
    """A file holds no numbers at all. In a folder that makes it a stray file, not a broken recording."""


def check_declared(place: str, declared: float | None, present: int, what: str = "frames") -> None:
    """Report a header whose count is stale, as after a cut or an edit, and refuse one that is absurd."""
    if declared is not None and declared > max(MAX_FRAMES, present):
        raise InputError(f"{place}: the header claims {declared:.0f} {what}, but the file holds {present}")
    if not present:
        raise InputError(f"{place}: the file holds no {what}")
    if declared is not None and declared != present:
        warn(f"{place}: the header says {declared:.0f} {what}; the {present} that are present were read")


def lacks_rate(purpose: str, recording: Recording) -> InputError:
    return InputError(f"{purpose} needs a frame rate, and {recording.name} has none; give the rate")
