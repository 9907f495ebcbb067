"""Model files: one safetensors file with the arrays by name, and everything else as JSON beside them."""

from __future__ import annotations

import dataclasses
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from sklearn.base import BaseEstimator

from latentmotion import __version__
from latentmotion.classes import STORED, find_class
from latentmotion.errors import InputError
from latentmotion.io.atomic import replacing

FORMAT_VERSION = 1
_HEADER = "latentmotion"


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


class _Packer:
    """Turns a model into JSON and named arrays. An object that is held twice is stored once."""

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


def _checksum(description: str, arrays: dict[str, np.ndarray]) -> str:
    total = zlib.crc32(description.encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return f"{total:08x}"


def save_model(model: BaseEstimator, path: str | Path) -> None:
    """Write atomically: an earlier file at `path` stays whole until the new one is complete."""
    packer = _Packer()
    packed = packer.pack(model, "model")
    header = {"format": FORMAT_VERSION, "written_by": __version__, "model": packed}
    header["checksum"] = _checksum(json.dumps(packed), packer.arrays)
    content = save(packer.arrays, metadata={_HEADER: json.dumps(header)})
    with replacing(Path(path)) as partial:
        partial.write_bytes(content)


def _read(path: Path) -> tuple[str, dict[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with safe_open(path, framework="numpy") as file:
            header = (file.metadata() or {}).get(_HEADER)
            if header is None:
                raise InputError(f"{path}: a safetensors file, but not a latentmotion model")
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path}: not a latentmotion model file, or one that was cut short") from error


def load(path: str | Path) -> Any:
    """Open a model that `save` wrote. No code in the file is run, and nothing that it names is imported."""
    text, arrays = _read(Path(path))
    try:
        header = json.loads(text)
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: format version {header['format']}, from latentmotion {header['written_by']}, is "
                f"newer than this release reads ({FORMAT_VERSION}); upgrade latentmotion"
            )
        if header["checksum"] != _checksum(json.dumps(header["model"]), arrays):
            raise InputError(f"{path}: the model file is damaged (its checksum does not match)")
        return _Unpacker(arrays).unpack(header["model"])
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: the model file is damaged or holds an unknown part ({error!r})") from error
