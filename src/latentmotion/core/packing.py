"""Models and their parts as JSON and named arrays, and back. No pickle."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import numpy as np
import safetensors.numpy
from sklearn.base import BaseEstimator

from latentmotion.classes import STORED, find_class
from latentmotion.errors import InputError


def pack(value: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """A description that JSON can hold, and the arrays that it names."""
    packer = _Packer()
    return packer.pack(value, "model"), packer.arrays


def unpack(description: Any, arrays: dict[str, np.ndarray]) -> Any:
    return _Unpacker(arrays).unpack(description)


def to_bytes(value: Any) -> bytes:
    description, arrays = pack(value)
    return json.dumps(description).encode() + b"\n" + safetensors.numpy.save(arrays)


def from_bytes(content: bytes) -> Any:
    description, _, arrays = content.partition(b"\n")
    return unpack(json.loads(description), safetensors.numpy.load(arrays))


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


class _Packer:
    """An object that is held twice is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._places: dict[int, str] = {}

    def pack(self, value: Any, place: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.random.RandomState):
            return None  # Its state has moved on since the fit, so it would not repeat it.
        if isinstance(value, BaseEstimator) or dataclasses.is_dataclass(value):
            return self._pack_object(value, place)
        if isinstance(value, list | tuple | range):
            kind = "list" if isinstance(value, list) else "tuple"
            return {kind: [self.pack(item, f"{place}.{i}") for i, item in enumerate(value)]}
        if isinstance(value, dict):
            return {"dict": self.pack([list(pair) for pair in value.items()], place)}
        if isinstance(value, slice):
            return {"slice": self.pack([value.start, value.stop, value.step], place)}
        if hasattr(value, "__array__"):
            return self._pack_array(np.asarray(value), place)
        raise InputError(f"{place} is a {type(value).__name__}, which a model file cannot hold")

    def _pack_array(self, array: np.ndarray, place: str) -> dict[str, Any]:
        if array.dtype.kind in "OU":
            return {"labels": self.pack(array.tolist(), place), "text": array.dtype.kind == "U"}
        self.arrays[place] = np.array(array, order="C")
        return {"array": place}

    def _pack_object(self, value: Any, place: str) -> dict[str, Any]:
        if id(value) in self._places:
            return {"same": self._places[id(value)]}
        name = type(value).__name__
        if name not in STORED or find_class(name) is not type(value):
            raise InputError(f"{place} is a {type(value).__module__}.{name}, which a model file cannot hold")
        self._places[id(value)] = place
        if isinstance(value, BaseEstimator):
            names = [*value.get_params(deep=False), *sorted(filter(_is_fitted_name, vars(value)))]
        else:
            names = [field.name for field in dataclasses.fields(find_class(name))]
        fields = {field: self.pack(getattr(value, field), f"{place}.{field}") for field in names}
        return {"class": name, "place": place, "fields": fields}


class _Unpacker:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self._objects: dict[str, Any] = {}

    def unpack(self, packed: Any) -> Any:
        match packed:
            case {"array": place}:
                return self._arrays[place]
            case {"labels": items, "text": text}:
                return np.array(self.unpack(items), dtype=str if text else object)
            case {"list": items}:
                return [self.unpack(item) for item in items]
            case {"tuple": items}:
                return tuple(self.unpack(item) for item in items)
            case {"dict": pairs}:
                return dict(self.unpack(pairs))
            case {"slice": limits}:
                return slice(*self.unpack(limits))
            case {"same": place}:
                return self._objects[place]
            case {"class": name, "place": place, "fields": fields}:
                values = {field: self.unpack(value) for field, value in fields.items()}
                return self._objects.setdefault(place, _rebuild(find_class(name), values))
        return packed


def _rebuild(kind: type, values: dict[str, Any]) -> Any:
    if issubclass(kind, BaseEstimator):
        rebuilt = kind(**{name: value for name, value in values.items() if not _is_fitted_name(name)})
    elif set(values) == {field.name for field in dataclasses.fields(kind)}:
        rebuilt = object.__new__(kind)  # Constructors may convert their arguments; these are the results.
    else:
        raise TypeError(f"{kind.__name__} has other fields than {sorted(values)}")
    vars(rebuilt).update(values)
    return rebuilt
