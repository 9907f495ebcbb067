"""Model files: one safetensors file with the arrays by name, and everything else as JSON beside them."""

from __future__ import annotations

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from sklearn.base import BaseEstimator

from latentmotion import __version__
from latentmotion.core.packing import pack, unpack
from latentmotion.errors import InputError
from latentmotion.io.atomic import replacing

FORMAT_VERSION = 1
_HEADER = "latentmotion"


def _checksum(description: str, arrays: dict[str, np.ndarray]) -> str:
    total = zlib.crc32(description.encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return f"{total:08x}"


def save_model(model: BaseEstimator, path: str | Path) -> None:
    """Write atomically: an earlier file at `path` stays whole until the new one is complete."""
    packed, arrays = pack(model)
    header = {"format": FORMAT_VERSION, "written_by": __version__, "model": packed}
    header["checksum"] = _checksum(json.dumps(packed), arrays)
    content = save(arrays, metadata={_HEADER: json.dumps(header)})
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
        return unpack(header["model"], arrays)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: the model file is damaged or holds an unknown part ({error!r})") from error
