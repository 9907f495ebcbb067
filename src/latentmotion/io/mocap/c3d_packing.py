"""The bytes of a floating-point C3D file for Intel processors."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from latentmotion.errors import InputError
from latentmotion.io.mocap.c3d_file import BLOCK, INTEL, LONGEST_SHORT_COUNT, MAGIC

LONGEST_LIST = 255  # Of entries in a parameter, of bytes in a text, and of blocks of parameters.
_FLOATS = -1.0  # A negative scale says that the frames hold floats.

Groups = dict[str, dict[str, Any]]
"""Values by group and name: an int, a float, a text, or a list of one of them."""


def pack_c3d(
    where: str,
    groups: Groups,
    points: Float[np.ndarray, "frames points 3"],
    analog: Float[np.ndarray, "frames analog"],
    rate: float,
    first: int,
) -> bytes:
    """`groups` has the labels and units under "POINT" and "ANALOG". Frames count from `first`."""
    n_frames, n_points, n_analog = *points.shape[:2], analog.shape[1]
    last = first + n_frames - 1
    groups = _completed(groups, n_frames, n_points, n_analog, rate, first)
    n_blocks = len(_parameter_section(groups, 0)) // BLOCK
    if n_blocks > LONGEST_LIST:
        raise InputError(f"{where}: the channels' names need more room than a C3D file has")
    groups["POINT"]["DATA_START"] = data_start = 2 + n_blocks
    counts = n_points, n_analog, first, min(last, LONGEST_SHORT_COUNT)
    header = struct.pack("<2B5Hf2Hf", 2, MAGIC, *counts, 0, _FLOATS, data_start, min(n_analog, 1), rate)
    seen = np.isfinite(points).all(axis=2, keepdims=True)
    flagged = np.concatenate([np.where(seen, points, 0), seen - 1.0], axis=2, dtype="<f4")
    frames = np.hstack([flagged.reshape(n_frames, 4 * n_points), analog], dtype="<f4")
    return _in_blocks(header) + _parameter_section(groups, n_blocks) + _in_blocks(frames.tobytes())


def _completed(
    groups: Groups, n_frames: int, n_points: int, n_analog: int, rate: float, first: int
) -> Groups:
    """With the parameters that other programs expect in every file."""
    point: dict[str, Any] = {"USED": n_points, "SCALE": _FLOATS, "RATE": float(rate), "DATA_START": 0}
    point |= {"FRAMES": min(n_frames, LONGEST_SHORT_COUNT), "DESCRIPTIONS": [""] * n_points}
    if n_frames >= LONGEST_SHORT_COUNT:
        point["LONG_FRAMES"] = float(n_frames)
    analog = {"USED": n_analog, "RATE": float(rate if n_analog else 0), "DESCRIPTIONS": [""] * n_analog}
    analog |= {"GEN_SCALE": 1.0, "SCALE": [1.0] * n_analog, "OFFSET": [0] * n_analog}
    span = {"ACTUAL_START_FIELD": first, "ACTUAL_END_FIELD": first + n_frames - 1}
    return {
        "POINT": point | groups["POINT"],
        "ANALOG": analog | groups["ANALOG"],
        "FORCE_PLATFORM": {"USED": 0},
        "TRIAL": {name: [frame & 0xFFFF, frame >> 16] for name, frame in span.items()},
    }


def _in_blocks(content: bytes) -> bytes:
    return content + bytes(-len(content) % BLOCK)


def _parameter_section(groups: Groups, n_blocks: int) -> bytes:
    records = [bytes([1, MAGIC, n_blocks, INTEL])]
    for number, (group, parameters) in enumerate(groups.items(), 1):
        records.append(_record(-number, group, b""))
        records += [_record(number, name, _value(part)) for name, part in _in_parts(parameters)]
    return _in_blocks(b"".join(records) + bytes(2))  # A record without a name ends the section.


def _in_parts(parameters: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A long list goes on in NAME2, NAME3 and so on. An empty one is left out."""
    for name, value in parameters.items():
        if not isinstance(value, list):
            yield name, value
            continue
        for part, start in enumerate(range(0, len(value), LONGEST_LIST), 1):
            yield f"{name}{part}" if start else name, value[start : start + LONGEST_LIST]


def _record(group: int, name: str, value: bytes) -> bytes:
    """After the name come the distance to the next record, the value, and an empty description."""
    return struct.pack(f"<bb{len(name)}sH", len(name), group, name.encode(), len(value) + 3) + value + b"\0"


def _value(value: Any) -> bytes:
    """The type (-1 for text, else the bytes of a number), the dimensions, and the entries."""
    entries, shape = (value, [len(value)]) if isinstance(value, list) else ([value], [])
    if isinstance(entries[0], str):
        texts = [entry.encode() for entry in entries]
        width = max(1, *map(len, texts))
        kind, shape, data = -1, [width, *shape], b"".join(text.ljust(width) for text in texts)
    else:
        numbers = np.array(entries, "<f4" if isinstance(entries[0], float) else "<u2")
        kind, data = numbers.itemsize, numbers.tobytes()
    return struct.pack("<bB", kind, len(shape)) + bytes(shape) + data
