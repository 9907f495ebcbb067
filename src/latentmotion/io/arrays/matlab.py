"""MATLAB's .mat files, up to version 7.2."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from latentmotion.errors import InputError
from latentmotion.io.arrays.matlab_check import check_framing
from latentmotion.io.arrays.variables import from_variables, is_numeric
from latentmotion.messages import quoted
from latentmotion.motion.recording import Recording

_DAMAGE = (
    MatReadError,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    OSError,
    MemoryError,
    struct.error,
    UnboundLocalError,
    zlib.error,
)


def read_mat(path: Path, *, field: str | None = None, layout: str | None = None) -> list[Recording]:
    """A matrix is one recording; a cell array or an array of structures is many. Fields are named `a.b`."""
    data = path.read_bytes()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            check_framing(data)
            contents = loadmat(io.BytesIO(data))
        except NotImplementedError as error:
            raise InputError(
                f"{path}: version 7.3 is not read; save it again with save(..., '-v7')"
            ) from error
        except _DAMAGE as error:
            raise InputError(f"{path}: is damaged or not a MATLAB file ({quoted(error)})") from error
    variables = {
        name: found
        for key, value in contents.items()
        if not key.startswith("__")
        for name, found in _flatten(key, value)
    }
    return from_variables(str(path), variables, field, layout)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray | list[np.ndarray]]]:
    if not isinstance(value, np.ndarray) or not value.size:
        return
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flatten(f"{name}.{field}", value[field])
    elif not value.dtype.hasobject:
        # MATLAB has no vectors: a row or a column is a matrix too.
        yield name, value.ravel() if value.ndim == 2 and 1 in value.shape else value
    elif value.size == 1:
        yield from _flatten(name, value.item())
    else:
        yield from _gathered([dict(_flatten(name, cell)) for cell in value.ravel(order="F")])


def _gathered(cells: list[dict[str, Any]]) -> Iterator[tuple[str, np.ndarray | list[np.ndarray]]]:
    """What the cells hold under each name: single values as a vector, arrays as a list."""
    for name in dict.fromkeys(name for cell in cells for name in cell):
        held = [cell[name] for cell in cells if name in cell]
        arrays = [array for entry in held for array in (entry if isinstance(entry, list) else [entry])]
        if all(array.size == 1 for array in arrays):
            yield name, np.array([array.item() for array in arrays])
        elif all(map(is_numeric, arrays)):
            yield name, arrays
