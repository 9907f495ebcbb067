"""NumPy's .npy and .npz files. Pickles are never loaded."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.arrays.variables import from_variables
from latentmotion.io.atomic import replacing
from latentmotion.messages import quoted
from latentmotion.motion.recording import Recording

_DAMAGE = (
    ValueError,
    EOFError,
    SyntaxError,
    TypeError,
    RuntimeError,
    zlib.error,
    zipfile.BadZipFile,
    tokenize.TokenError,
)


def read_npy(path: Path, *, layout: str | None = None) -> list[Recording]:
    with _undamaged(path), path.open("rb") as file:
        array = _load(path, file, path.stat().st_size)
    variables = {name: array[name] for name in array.dtype.names} if array.dtype.names else {"values": array}
    return from_variables(str(path), variables, None, layout)


def read_npz(path: Path, *, field: str | None = None, layout: str | None = None) -> list[Recording]:
    variables = {}
    with _undamaged(path), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                variables[member.filename.removesuffix(".npy")] = _load(path, file, member.file_size)
    return from_variables(str(path), variables, field, layout)


def _load(path: Path, file: IO[bytes], n_bytes: int) -> np.ndarray:
    """Check the header before NumPy sets aside the memory that it claims."""
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = (
        np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{path}: holds pickled Python objects, which are never loaded; save plain arrays")
    if np.prod(shape, dtype=float) * max(dtype.itemsize, 1) > n_bytes:
        raise InputError(f"{path}: is cut short: its header claims an array of shape {shape}")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: is damaged or not a NumPy file ({quoted(error)})") from error


def write_npy(path: Path, recording: Recording) -> None:
    """The values alone."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.save(file, recording.values, allow_pickle=False)


def write_npz(path: Path, recording: Recording) -> None:
    """Every field but the skeleton, under its own name."""
    fields = ("values", "channels", "units", "rate", "times", "label", "group", "frame_labels", "controls")
    arrays: dict[str, Any] = {
        field: np.asarray(value) for field in fields if (value := getattr(recording, field)) is not None
    }
    for field, array in arrays.items():
        if array.dtype.hasobject:
            texts = ["" if entry is None else str(entry) for entry in array.flat]
            arrays[field] = np.reshape(texts, array.shape)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)
