"""Named arrays, as NumPy and MATLAB files hold them, as recordings."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.arrays.axes import as_matrices
from latentmotion.io.checks import NoRecordingError
from latentmotion.io.clock import rate_of
from latentmotion.io.names import name_key
from latentmotion.messages import listed, quoted, warn
from latentmotion.motion.recording import Recording

_NAMES = {
    "rate": "rate fs fps freq frequency srate framerate samplerate samplingrate mocapframerate",
    "period": "dt",
    "times": "times time t timestamp timestamps",
    "counter": "frame frames index",
    "channels": "channels columns channelnames columnnames colheaders names header",
    "units": "units",
    "label": "label labels action y",
    "group": "group groups subject",
    "frame_labels": "framelabels",
    "controls": "controls",
    "lengths": "lengths",
}
_FACT_OF = {name: fact for fact, names in _NAMES.items() for name in names.split()}
_PER_FRAME = ("times", "label", "frame_labels", "controls")

Variables = Mapping[str, np.ndarray | list[np.ndarray]]
Facts = dict[str, np.ndarray]


def is_numeric(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in "biuf"


def from_variables(name: str, variables: Variables, field: str | None, layout: str | None) -> list[Recording]:
    """The recordings among a file's variables, with the rate, names and labels that lie beside them."""
    if field is not None and field not in variables:
        raise InputError(f"{name}: has no variable {quoted(field)}; it holds {listed(variables, 10)}")
    keys = {key: fact for key in variables if key != field and (fact := _fact_of(key, variables))}
    facts = {fact: _plain(np.asarray(variables[key])) for key, fact in keys.items()}
    data = {key: variables[key] for key in ([field] if field is not None else variables) if key not in keys}
    array, channels = _chosen(name, data)
    lengths = {fact: len(entries) for fact, entries in facts.items() if len(entries) > 1}
    matrices, points = as_matrices(name, array, layout, lengths)
    if any(np.isinf(matrix).any() for matrix in matrices):
        raise InputError(f"{name}: holds an infinite value; NaN marks a gap")
    facts = ({"channels": np.array(channels or points)} if channels or points else {}) | facts
    pieces = _cut_by_lengths(matrices, facts)
    recordings = [
        _recording(f"{name}#{index + 1}" if len(pieces) > 1 else name, matrix, own, index, len(pieces))
        for index, (matrix, own) in enumerate(pieces)
    ]
    if field is None:
        _report_misfits(name, lengths, recordings)
    return recordings


def _cut_by_lengths(matrices: list[np.ndarray], facts: Facts) -> list[tuple[np.ndarray, Facts]]:
    """Each recording's values and facts. What has an entry per frame is cut where the values are."""
    lengths, n_frames = facts.get("lengths"), len(matrices[0])
    if lengths is None or len(matrices) > 1 or not is_numeric(lengths) or lengths.sum() != n_frames:
        return [(matrix, facts) for matrix in matrices]
    cut = [fact for fact in _PER_FRAME if len(facts.get(fact, ())) == n_frames]
    return [
        (matrices[0][start:stop], facts | {fact: facts[fact][start:stop] for fact in cut})
        for start, stop in pairwise([0, *np.cumsum(lengths).astype(int)])
    ]


def _report_misfits(name: str, sizes: Mapping[str, int], recordings: list[Recording]) -> None:
    """A label or name beside the only array was meant for it. `sizes` are those of the facts."""
    lengths = [len(clip) for clip in recordings]
    possible = {*lengths, sum(lengths), len(lengths), recordings[0].values.shape[1]}
    for fact, size in sizes.items():
        if size not in possible:
            warn(f"{name}: the {size} entries for {fact!r} fit no axis of the data, and are left out")


def _fact_of(key: str, variables: Variables) -> str | None:
    """What a variable says about the data, if its name suggests something and its content agrees."""
    value, name = variables[key], name_key(key.rpartition(".")[2])
    fact = _FACT_OF.get(name)
    if fact is None or len(variables) == 1 or isinstance(value, list):
        return None
    if name == "y" and all(not isinstance(other, list) and other.ndim < 2 for other in variables.values()):
        return None  # an axis, beside x
    if value.ndim > 1:
        return fact if fact == "controls" else None
    if fact == "counter":
        return fact if is_numeric(value) and (np.diff(value.ravel().astype(float)) == 1).all() else None
    is_measured = value.size > 1 and name in ("freq", "frequency", "dt")
    return None if is_measured else fact


def _plain(entries: np.ndarray) -> np.ndarray:
    entries = np.atleast_1d(entries)
    return np.strings.decode(entries, errors="replace") if entries.dtype.kind == "S" else entries


def _chosen(name: str, data: Variables) -> tuple[np.ndarray | list[np.ndarray], list[str]]:
    """The one array or list of arrays that holds the movement, and its channels if it is made of vectors."""
    usable = {k: v for k, v in data.items() if isinstance(v, list) or (is_numeric(v) and v.ndim and v.size)}
    if not usable:
        raise NoRecordingError(f"{name}: holds no array of real numbers")
    tables = {key: value for key, value in usable.items() if isinstance(value, list) or value.ndim > 1}
    vectors = {key: value for key, value in usable.items() if len(value) > 1} or usable
    if not tables and len(set(map(len, vectors.values()))) == 1:
        return np.column_stack(list(vectors.values())), list(vectors) if len(vectors) > 1 else []
    if len(tables) > 1 and all(key.startswith("arr_") for key in tables):
        return [np.asarray(table) for table in tables.values()], []
    if len(tables) != 1:
        raise InputError(
            f"{name}: holds several arrays; choose one with field: {listed(tables or vectors, 10)}"
        )
    return next(iter(tables.values())), []


def _recording(name: str, values: np.ndarray, facts: Facts, index: int, count: int) -> Recording:
    """Facts that do not fit this array's shape describe another of the file's arrays."""
    n_frames, n_channels = values.shape
    sizes = dict.fromkeys(("channels", "units"), n_channels)
    sizes |= dict.fromkeys(("times", "frame_labels", "controls"), n_frames)
    fields: dict[str, Any] = {fact: facts[fact] for fact in sizes if len(facts.get(fact, ())) == sizes[fact]}
    for fact in {"label", "group", "rate", "period"} & facts.keys():
        entries = facts[fact]
        if len(entries) in (1, count):
            fields[fact] = entries[index % len(entries)].item()
        elif fact == "label" and len(entries) == n_frames:
            fields["frame_labels"] = entries
        elif fact == "label" and len(entries) == n_channels and entries.dtype.kind == "U":
            fields["channels"] = entries  # as MATLAB's users call them
    for fact in {"channels", "units"} & fields.keys():
        fields[fact] = [str(text).strip() for text in fields[fact]]
    for fact in {"times", "rate", "period", "controls"} & fields.keys():
        if not is_numeric(np.asarray(fields[fact])):
            raise InputError(f"{name}: its {fact} must be numbers")
    period, times = fields.pop("period", None), fields.pop("times", None)
    rate = fields.pop("rate", None) or (round(1 / period, 6) if period else None)
    return Recording(values, source=name, **fields, **_clock(name, times, rate and float(rate)))


def _clock(name: str, times: np.ndarray | None, rate: float | None) -> dict[str, Any]:
    if times is None:
        return {"rate": rate}
    times = times.astype(float)
    if not np.isfinite(times).all() or (np.diff(times) < 0).any():
        raise InputError(f"{name}: its times have a gap or go backwards")
    shown = rate_of(times) or rate or 0
    # Steps of 1 or more are frame numbers or milliseconds as often as seconds.
    is_seconds = 0.5 < shown / rate < 2 if rate else shown > 1
    return {"rate": rate or shown, "times": times} if is_seconds else {"rate": rate}
