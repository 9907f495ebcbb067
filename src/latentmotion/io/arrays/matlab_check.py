"""The framing of a version 5 MAT file. SciPy's reader trusts it, and crashes where it is wrong."""

import math
import struct
import zlib
from collections.abc import Iterator

DEEPEST = 32
_HEADER = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = frozenset([1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18])
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
# The plain elements that open an array of each class: flags, shape, name, then data or the names of fields.
_N_PLAIN = {_CELL: 3, _STRUCT: 5, _OBJECT: 6, _CHAR: 4, _SPARSE: 6, _FUNCTION: 3, _OPAQUE: 4}
_NUMERIC = range(6, 16)
_IS_COMPLEX = 0x800


def check_framing(data: bytes) -> None:
    """Raise ValueError unless each element is of a known type, fits its parent and matches its shape."""
    order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(data[_HEADER - 4 : _HEADER])
    if order is None:
        if 0 in data[:4] or data[_HEADER - 4 : _HEADER] in (b"\0\2IM", b"\2\0MI"):
            return  # Versions 4 and 7.3, which that reader never sees.
        raise ValueError("no MAT header")
    for kind, content in _elements(memoryview(data)[_HEADER:], order, is_padded=False):
        is_packed = kind == _COMPRESSED
        variables = _elements(memoryview(zlib.decompress(content)), order) if is_packed else [(kind, content)]
        for kind, content in variables:
            if kind != _MATRIX:
                raise ValueError("a variable is not an array")
            _check_array(content, order, 0)


def _elements(data: memoryview, order: str, is_padded: bool = True) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        # Up to four bytes of content may be packed into the tag.
        kind, size, start, room = (
            (kind & 0xFFFF, kind >> 16, at + 4, 4) if kind >> 16 else (kind, size, at + 8, len(data) - at - 8)
        )
        if size > room:
            raise ValueError("it is cut short")
        yield kind, data[start : start + size]
        at = start + size + (-(start + size) % 8 if is_padded else 0)


def _check_array(data: memoryview, order: str, depth: int) -> None:
    if depth > DEEPEST:
        raise ValueError(f"its cells or structures are nested over {DEEPEST} deep")
    if not (parts := list(_elements(data, order))):
        return
    flags, _ = struct.unpack(f"{order}II", parts[0][1])
    group = flags & 0xFF
    has_imaginary_part = bool(flags & _IS_COMPLEX) and (group in _NUMERIC or group == _SPARSE)
    n_plain = (4 if group in _NUMERIC else _N_PLAIN[group]) + has_imaginary_part
    plain, inner = parts[:n_plain], parts[n_plain:]
    if (
        len(plain) < n_plain
        or any(kind not in _PLAIN_TYPES for kind, _ in plain)
        or any(kind != _MATRIX for kind, _ in inner)
    ):
        raise ValueError("an array lacks a part")
    if len(inner) != _count_inner(group, [content for _, content in plain], order, len(data)):
        raise ValueError("an array does not have the shape that it claims")
    for _, content in inner:
        _check_array(content, order, depth + 1)


def _count_inner(group: int, plain: list[memoryview], order: str, n_bytes: int) -> int:
    """How many arrays an array of this class and shape must hold; -1 if it could not have that shape."""
    if group in (_FUNCTION, _OPAQUE):
        return 1
    shape = struct.unpack(f"{order}{len(plain[1]) // 4}I", plain[1])
    size = math.prod(shape)
    if len(shape) < 2 or (size > n_bytes and group != _SPARSE):
        return -1
    if group in (_STRUCT, _OBJECT):
        return size * (len(plain[-1]) // struct.unpack(f"{order}I", plain[-2])[0])
    return size if group == _CELL else 0
