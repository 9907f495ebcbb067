"""The .ts format of aeon and sktime: a line for each recording, with colons between channels."""

import re
from pathlib import Path

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.checks import NoRecordingError
from latentmotion.io.clock import iso_seconds, rate_of
from latentmotion.io.tables.numbers import parse_number
from latentmotion.io.text import read_text
from latentmotion.messages import quoted
from latentmotion.motion.recording import Recording

_OUTER_COLON = re.compile(r"(?<=\))\s*:")
_PAIR = re.compile(r"\(([^(),]*),([^(),]*)\)")


def read_ts(path: Path) -> list[Recording]:
    lines = [(number, line.strip()) for number, line in enumerate(read_text(path).split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith(("#", "%"))]
    start = next((index for index, (_, line) in enumerate(lines) if line.lower() == "@data"), None)
    if start is None:
        raise NoRecordingError(f"{path}: has no line '@data', so it is cut short or not a time series file")
    tags = {words[0]: words[1:] for words in (line.lower().split() for _, line in lines[:start])}
    cases = lines[start + 1 :]
    if not cases:
        raise InputError(f"{path}, line {lines[start][0]}: the file ends after its header")
    recordings = [_read_case(f"{path}, line {number}", line, tags) for number, line in cases]
    _check_shapes(path, [number for number, _ in cases], recordings, tags)
    names = [f"{path}#{index + 1}" if len(cases) > 1 else str(path) for index in range(len(cases))]
    return [recording.replace(source=name) for recording, name in zip(recordings, names, strict=True)]


def _is_set(tags: dict[str, list[str]], tag: str) -> bool:
    return tags.get(tag, [])[:1] == ["true"]


def _read_case(place: str, line: str, tags: dict[str, list[str]]) -> Recording:
    is_stamped = _is_set(tags, "@timestamps")
    series = _OUTER_COLON.split(line) if is_stamped else line.split(":")
    label: str | float | None = None
    if _is_set(tags, "@classlabel") or _is_set(tags, "@targetlabel"):
        text, classes = series.pop().strip(), tags.get("@classlabel", [])[1:]
        if not series or "," in text or (classes and text.lower() not in classes):
            raise InputError(
                f"{place}: ends in {quoted(text)}, not in a label that the header lists; is it cut short?"
            )
        label = text if _is_set(tags, "@classlabel") else _numbers(place, [text]).item()
    if is_stamped:
        return _stamped(place, series).replace(label=label)
    channels = [_numbers(place, text.split(",")) for text in series]
    if len(lengths := set(map(len, channels))) > 1:
        raise InputError(
            f"{place}: its channels have from {min(lengths)} to {max(lengths)} values; write ? for a gap"
        )
    return Recording(np.column_stack(channels), label=label)


def _numbers(place: str, cells: list[str]) -> np.ndarray:
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        parsed = [parse_number(cell) for cell in cells]
        if None in parsed:
            raise InputError(f"{place}: {quoted(cells[parsed.index(None)])} is not a number") from None
        values = np.array(parsed, dtype=float)
    if np.isinf(values).any():
        raise InputError(f"{place}: holds an infinite value; write ? for a gap")
    return values


def _stamped(place: str, series: list[str]) -> Recording:
    """Channels of `(stamp,value)` pairs, on the stamps of all. Only dates say how long a step is."""
    pairs = [_PAIR.findall(text) for text in series]
    if not all(pairs) or any(_PAIR.sub("", text).strip(", ") for text in series):
        raise InputError(f"{place}: holds something other than (time,value) pairs")
    is_dated = parse_number(pairs[0][0][0]) is None
    stamps = [
        (_seconds if is_dated else _numbers)(place, [stamp for stamp, _ in channel]) for channel in pairs
    ]
    times = np.unique(np.concatenate(stamps))
    values = np.full((len(times), len(pairs)), np.nan)
    for column, (own, channel) in enumerate(zip(stamps, pairs, strict=True)):
        values[times.searchsorted(own), column] = _numbers(place, [value for _, value in channel])
    return Recording(values, rate=rate_of(times), times=times) if is_dated else Recording(values)


def _seconds(place: str, stamps: list[str]) -> np.ndarray:
    try:
        return iso_seconds(stamps)
    except ValueError as error:
        raise InputError(f"{place}: a time stamp is not a number or an ISO date") from error


def _check_shapes(
    path: Path, lines: list[int], recordings: list[Recording], tags: dict[str, list[str]]
) -> None:
    n_frames, n_channels = recordings[0].values.shape
    is_equal = _is_set(tags, "@equallength") and not _is_set(tags, "@timestamps")
    for line, recording in zip(lines, recordings, strict=True):
        found = recording.values.shape
        if found[1] != n_channels or (is_equal and found[0] != n_frames):
            raise InputError(
                f"{path}, line {line}: has {found[1]} channels of {found[0]} values, "
                f"where line {lines[0]} has {n_channels} of {n_frames}"
            )
