"""Converting files or whole folders from one format or rate to another."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from latentmotion.errors import InputError
from latentmotion.io.reading import read, read_all
from latentmotion.io.writing import check_writable, write
from latentmotion.motion.kinematics import as_points
from latentmotion.motion.recording import Recording


def convert(
    sources: Sequence[Path],
    target: Path,
    *,
    to: str | None = None,
    resample: float | None = None,
    positions: bool = False,
    **reading: Any,
) -> list[Path]:
    """Write the sources as `target`, and return the files written.

    Without `to`, the sources are one take and `target` is a file. With a format such as "csv", `target` is a
    folder that gets a file for each recording, under the same sub-folders as in its source.
    """
    if to is None:
        if target.is_dir() or not target.suffix or any(source.is_dir() for source in sources):
            raise InputError(
                f"{target}: name a file with the suffix of a format, or a folder and a format with --to"
            )
        check_writable(target)
        jobs = [(target, read(sources, **reading))]
    else:
        suffix = check_writable(target / f"take.{to.lstrip('.')}")
        jobs = [
            (target / _name(clip, source, suffix), clip)
            for source in sources
            for clip in read_all(source, **reading)
        ]
    _check_targets(jobs, sources)
    for path, recording in jobs:
        if resample is not None:
            from latentmotion.io.resampling import change_rate

            recording = change_rate(recording, resample)
        write(path, as_points(recording) if positions else recording)
    return [path for path, _ in jobs]


def _origin(recording: Recording) -> tuple[Path, str]:
    """The file that a recording came from, and which of its recordings it is."""
    name = recording.name
    ends = [len(name), *(found.start() for found in re.finditer("#", name))]
    end = next(end for end in ends if Path(name[:end]).is_file())
    return Path(name[:end]), name[end + 1 :]


def _name(recording: Recording, source: Path, suffix: str) -> Path:
    file, sequence = _origin(recording)
    stem = "_".join(filter(None, [file.stem, re.sub(r"[^\w.-]+", "-", sequence)]))
    return (file.parent.relative_to(source) if source.is_dir() else Path()) / f"{stem}{suffix}"


def _check_targets(jobs: list[tuple[Path, Recording]], sources: Sequence[Path]) -> None:
    inputs = {path.resolve() for path in (*sources, *(_origin(recording)[0] for _, recording in jobs))}
    uses = Counter(str(path).casefold() for path, _ in jobs)
    for path, recording in jobs:
        if path.resolve() in inputs:
            raise InputError(f"{path}: is one of the files being read; write the result elsewhere")
        if uses[str(path).casefold()] > 1:
            raise InputError(f"{path}: {recording.name} and another recording would both be written here")
