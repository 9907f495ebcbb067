"""Named arrays, as NumPy and MATLAB files hold them, as recordings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.clock import rate_of
from latentmotion.io.messages import NoRecordingError, listed, quoted
from latentmotion.io.tables.columns import name_key
from latentmotion.motion.recording import Recording

_NAMES = {
    "rate": "rate fs fps framerate samplerate samplingrate mocapframerate",
    "times": "times time t timestamps",
    "channels": "channels columns channelnames",
    "units": "units",
    "label": "label labels y",
    "group": "group groups",
    "frame_labels": "framelabels",
    "controls": "controls",
    "lengths": "lengths",
}
_FACT_OF = {name: fact for fact, names in _NAMES.items() for name in names.split()}

Variables = Mapping[str, np.ndarray | list[np.ndarray]]


def is_numeric(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in "biuf"


def from_variables(name: str, variables: Variables, field: str | None, layout: str | None) -> list[Recording]:
    """The recordings among a file's variables, with the rate, names and labels that lie beside them."""
    keys = {key: fact for key, value in variables.items() if (fact := _fact_of(key, value, variables))}
    facts = {fact: np.asarray(variables[key]) for key, fact in keys.items() if key != field}
    if field is not None and field not in variables:
        raise InputError(f"{name}: has no variable {quoted(field)}; it holds {listed(variables, 10)}")
    data = {
        key: value for key, value in variables.items() if key == field or (field is None and key not in keys)
    }
    matrices, facts = _matrices(name, data, facts, layout)
    if "lengths" in facts and len(matrices) == 1 and is_numeric(facts["lengths"]):
        ends = np.cumsum(facts["lengths"]).astype(int)
        matrices = (
            np.split(matrices[0], ends[:-1]) if len(ends) and ends[-1] == len(matrices[0]) else matrices
        )
    return [
        _recording(f"{name}#{index + 1}" if len(matrices) > 1 else name, matrix, facts, index, len(matrices))
        for index, matrix in enumerate(matrices)
    ]


def _fact_of(key: str, value: Any, variables: Variables) -> str | None:
    fact = _FACT_OF.get(name_key(key.rpartition(".")[2]))
    if fact is None or len(variables) == 1 or isinstance(value, list):
        return None
    if name_key(key) == "y" and not any(isinstance(v, list) or v.ndim == 3 for v in variables.values()):
        return None
    return fact if value.ndim <= 1 or fact == "controls" else None


def _matrices(
    name: str, data: Variables, facts: dict[str, np.ndarray], layout: str | None
) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
    """One (frames, channels) array per recording."""
    usable = {
        key: v for key, v in data.items() if isinstance(v, list) or (is_numeric(v) and v.ndim and v.size)
    }
    if not usable:
        raise NoRecordingError(f"{name}: holds no array of real numbers")
    tables = {key: value for key, value in usable.items() if isinstance(value, list) or value.ndim > 1}
    if not tables and len({len(vector) for vector in usable.values()}) == 1:
        names = {"channels": np.array(list(usable))} if len(usable) > 1 else {}
        return [np.column_stack(list(usable.values()))], names | facts
    if len(tables) > 1 and all(key.startswith("arr_") for key in tables):
        tables = {"": [np.asarray(table) for table in tables.values()]}
    if len(tables) != 1:
        raise InputError(
            f"{name}: holds several arrays; choose one with field: {listed(tables or usable, 10)}"
        )
    (value,) = tables.values()
    arrays = value if isinstance(value, list) else [value]
    has_labels = isinstance(value, np.ndarray) and facts.get("label", np.empty(0)).shape == value.shape[:1]
    layout = "points" if isinstance(value, list) else layout or ("recordings" if has_labels else None)
    if (
        isinstance(value, np.ndarray)
        and value.ndim in (3, 4)
        and _layout_of(name, value, layout) == "recordings"
    ):
        arrays = list(value)
    if arrays[0].ndim == 3 and arrays[0].shape[2] in (2, 3):
        points = [
            f"point{i + 1}_{axis}" for i in range(arrays[0].shape[1]) for axis in "xyz"[: arrays[0].shape[2]]
        ]
        facts = {"channels": np.array(points)} | facts
    if any(array.ndim > 3 or not array.size for array in arrays):
        raise InputError(f"{name}: holds an array that is empty or has too many axes for (frames, channels)")
    return [array.reshape(len(array), -1) for array in arrays], facts


def _layout_of(name: str, array: np.ndarray, layout: str | None) -> str:
    """Time is the axis along which neighbours are alike."""
    if array.ndim == 4:
        return "recordings"
    if layout or array.shape[2] not in (2, 3) or len(array) == 1:
        return layout or "recordings"
    corner = np.nan_to_num(array[:200, :200].astype(float), posinf=0, neginf=0)
    first, second = (
        np.abs(np.diff(corner, axis=axis)).mean() if corner.shape[axis] > 1 else np.inf for axis in (0, 1)
    )
    if first < second / 2 or second < first / 2:
        return "points" if first < second else "recordings"
    raise InputError(
        f"{name}: the shape {array.shape} may be (frames, points, axes) or (recordings, frames, channels); "
        "set layout to 'points' or 'recordings'"
    )


def _recording(
    name: str, values: np.ndarray, facts: dict[str, np.ndarray], index: int, count: int
) -> Recording:
    """Facts that do not fit this array's shape describe another of the file's arrays."""
    sizes = dict.fromkeys(("channels", "units"), values.shape[1])
    sizes |= dict.fromkeys(("times", "frame_labels", "controls"), len(values))
    fields: dict[str, Any] = {
        fact: np.atleast_1d(facts[fact])
        for fact, size in sizes.items()
        if len(np.atleast_1d(facts.get(fact, []))) == size
    }
    fields |= {
        fact: [str(text).strip() for text in fields[fact]] for fact in ("channels", "units") if fact in fields
    }
    for fact in {"label", "group", "rate"} & facts.keys():
        entries = np.atleast_1d(facts[fact])
        if len(entries) in (1, count):
            fields[fact] = entries[index % len(entries)].item()
        elif fact == "label" and len(entries) == len(values):
            fields["frame_labels"] = entries
    for fact in {"times", "rate", "controls"} & fields.keys():
        if not is_numeric(np.asarray(fields[fact])):
            raise InputError(f"{name}: its {fact} must be numbers")
    if "times" in fields:
        times = fields["times"].astype(float)
        if not np.isfinite(times).all() or (np.diff(times) < 0).any():
            raise InputError(f"{name}: its times have a gap or go backwards")
        rate = fields.get("rate") or rate_of(times)
        # Steps of 1 or more are frame numbers or milliseconds as often as seconds.
        is_seconds = "rate" in fields or (rate is not None and rate > 1)
        fields |= {"rate": rate, "times": times} if is_seconds else {"times": None}
    return Recording(values, source=name, **fields)
