"""What a user can say about files that the files do not say themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from latentmotion.errors import InputError

AnyPath = str | PathLike[str]
Selection = str | int | Sequence[str | int]


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read`, `read_all` and `read_folder`. A format ignores those that it has no use for.

    Attributes:
        rate: Frames a second, for files that state none.
        units: The unit of channels that state none: one for all, or by channel name or pattern.
        channels: The channels to keep: names, patterns such as "Left*", "!pattern" to leave out, or
            column numbers counted from 1, such as 3 or "1-6".
        controls: Channels that drive the movement, chosen in the same way. They move to `.controls`.
        field: The part of a file to read: an MVNX or C3D field, a Vicon section, a sheet or a variable.
        skeleton: The ASF file for AMC files.
        up: The vertical axis of BVH files.
        layout: Whether a 3-D array is "recordings" (recordings, frames, channels) or "points"
            (frames, points, axes).
        min_likelihood: DeepLabCut points below this likelihood become gaps.
        time_column: The column that holds seconds, by name or number.
        sequence_column: The column that tells the recordings of one long table apart.
        label_column: The column that holds the action.
        group_column: The column that holds the person.
        pattern: What file names mean, such as "{group}_{label}_{take}".
        manifest: A table with a row per file or sequence, or a label per frame.
    """

    rate: float | None = None
    units: str | Mapping[str, str] | None = None
    channels: Selection | None = None
    controls: Selection | None = None
    field: str | None = None
    skeleton: AnyPath | None = None
    up: str | None = None
    layout: str | None = None
    min_likelihood: float | None = None
    time_column: str | int | None = None
    sequence_column: str | int | None = None
    label_column: str | int | None = None
    group_column: str | int | None = None
    pattern: str | None = None
    manifest: AnyPath | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate < float("inf"):
            raise InputError(f"rate must be a positive number of frames a second, not {self.rate}")
        if self.layout not in (None, "recordings", "points"):
            raise InputError(f"layout must be 'recordings' or 'points', not {self.layout!r}")
        if self.min_likelihood is not None and not 0 <= self.min_likelihood <= 1:
            raise InputError(f"min_likelihood must lie between 0 and 1, not {self.min_likelihood}")
