"""Which axis of an array is time: the one along which neighbours are alike."""

import numpy as np

from latentmotion.errors import InputError
from latentmotion.messages import warn

_CORNER = 200
# An axis is surely time if it is this many times as long and as smooth as another.
_CLEARLY = 4
_FEWEST_FRAMES = 30


def as_matrices(
    name: str, data: np.ndarray | list[np.ndarray], layout: str | None, lengths: dict[str, int]
) -> tuple[list[np.ndarray], list[str]]:
    """One (frames, channels) matrix per recording, and the channels' names if they are points' axes.

    `lengths` are those of the variables beside the data, such as "times" and "label".
    """
    if isinstance(data, list):
        arrays = data
    elif data.ndim == 3 and not layout and lengths.get("label") != len(data):
        arrays = _split(name, data)
    else:
        arrays = list(data) if data.ndim == 4 or (data.ndim == 3 and layout != "points") else [data]
    if any(array.ndim > 3 or not array.size for array in arrays):
        raise InputError(f"{name}: holds an array that is empty or has too many axes for (frames, channels)")
    if not layout and all(_is_transposed(array, lengths) for array in arrays):
        warn(
            f"{name}: its {arrays[0].shape} array has time along its rows, so each column is a frame; "
            "layout='recordings' makes a row a frame"
        )
        arrays = [array.T for array in arrays]
    n_points, n_axes = arrays[0].shape[1:] if arrays[0].ndim == 3 else (0, 0)
    points = [f"point{i + 1}_{axis}" for i in range(n_points) for axis in "xyz"[:n_axes] if n_axes in (2, 3)]
    return [np.ascontiguousarray(array).reshape(len(array), -1) for array in arrays], points


def _roughness(array: np.ndarray, axis: int) -> float:
    corner = np.nan_to_num(array[:_CORNER, :_CORNER].astype(float), posinf=0, neginf=0)
    return float(np.abs(np.diff(corner, axis=axis)).mean()) if corner.shape[axis] > 1 else np.inf


def _is_clearly_time(array: np.ndarray, axis: int, other: int) -> bool:
    is_longer = array.shape[axis] >= max(_CLEARLY * array.shape[other], _FEWEST_FRAMES)
    return is_longer and _CLEARLY * _roughness(array, axis) < _roughness(array, other)


def _is_transposed(array: np.ndarray, lengths: dict[str, int]) -> bool:
    if array.ndim != 2 or len(array) == lengths.get("times") or array.shape[1] == lengths.get("channels"):
        return False
    return array.shape[1] == lengths.get("times") or (len(array) > 1 and _is_clearly_time(array, 1, 0))


def _split(name: str, array: np.ndarray) -> list[np.ndarray]:
    """A 3-D array is (recordings, frames, channels), or one recording's (frames, points, axes)."""
    if len(array) == 1 or not array.size:
        return list(array) or [array]
    if array.shape[2] in (2, 3):
        first, second = _roughness(array, 0), _roughness(array, 1)
        if first < second / 2 or second < first / 2:
            return [array] if first < second else list(array)
    elif not (_is_clearly_time(array, 0, 1) and _is_clearly_time(array, 0, 2)):
        return list(array)
    elif array.shape[1] == 3:
        return [array.swapaxes(1, 2)]
    raise InputError(
        f"{name}: the shape {array.shape} may be (frames, points, axes) or (recordings, frames, channels); "
        "set layout to 'points' or 'recordings'"
    )
