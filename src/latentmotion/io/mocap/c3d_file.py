"""The binary layout of a C3D file: a header, a block of parameters, then frames of points and analog samples.

A damaged file can crash or hang ezc3d, which also stops after 65,535 frames of most files and lags behind new
Pythons. Here every size is checked against the file before anything is allocated.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.checks import check_declared
from latentmotion.io.text import decode_text

BLOCK = 512
INTEL, _DEC, _MIPS = 84, 85, 86
MAGIC = 80
LONGEST_SHORT_COUNT = 65535


class C3dFile:
    """Parameters are looked up as "GROUP:NAME"."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._data = data = path.read_bytes()
        if len(data) < 2 or data[1] != MAGIC or data[0] < 2:
            raise InputError(f"{path}: not a C3D file")
        start = (data[0] - 1) * BLOCK
        self._processor = self._bytes(start + 3, 1)[0]
        if self._processor not in (INTEL, _DEC, _MIPS):
            raise InputError(
                f"{path}, byte {start + 3}: not a C3D file: unknown processor type {self._processor}"
            )
        self._endian = ">" if self._processor == _MIPS else "<"
        words = self._numbers(self._bytes(0, 24), "u2").tolist()
        self.n_points, self._analog_words, self._first, self._last = words[1:5]
        self.scale, _, self.rate = self._numbers(data[12:24], "f4").tolist()
        self._data_start = (words[8] - 1) * BLOCK
        if self._data_start < BLOCK or not math.isfinite(self.scale):
            raise InputError(f"{path}: the C3D header is damaged: it has no start of data, or no scale")
        self._bytes(self._data_start, 0)
        self._parameters = self._read_parameters(start + 4)

    def _bytes(self, start: int, count: int) -> bytes:
        if start + count > len(self._data):
            raise InputError(
                f"{self.path}, byte {len(self._data)}: the file is cut, or its parameters are damaged"
            )
        return self._data[start : start + count]

    def _numbers(self, data: bytes | memoryview, kind: str) -> np.ndarray:
        if kind == "f4" and self._processor == _DEC:
            # VAX floats have their halves swapped and count the exponent from two further down.
            swapped = np.frombuffer(data, "<u2").reshape(-1, 2)[:, ::-1].copy()
            with np.errstate(invalid="ignore"):
                return swapped.view("<f4").ravel() / 4
        return np.frombuffer(data, self._endian + kind)

    def _read_parameters(self, at: int) -> dict[str, Any]:
        groups: dict[int, str] = {}
        found: dict[tuple[int, str], Any] = {}
        while at != self._data_start and at < len(self._data):
            length, group = np.frombuffer(self._bytes(at, 2), "i1").tolist()
            if not length or not group:
                break
            name = self._bytes(at + 2, abs(length)).decode("latin-1").strip().upper()
            at += 2 + abs(length)
            step = int(self._numbers(self._bytes(at, 2), "u2")[0])
            if group < 0:
                groups[-group] = name
            else:
                found[group, name] = at + 2
            if not step:
                break
            at += step
        return {f"{groups.get(group)}:{name}": start for (group, name), start in found.items()}

    def _value(self, name: str) -> tuple[int, list[int], bytes]:
        """A parameter's type (-1 for text, else the bytes of a number), its dimensions and its bytes."""
        at = self._parameters[name]
        kind, rank = np.frombuffer(self._bytes(at, 2), "i1").tolist()
        if kind not in (-1, 1, 2, 4) or not 0 <= rank <= 7:
            raise InputError(f"{self.path}, byte {at}: the parameter {name} is damaged")
        shape = list(self._bytes(at + 2, rank))
        return kind, shape, self._bytes(at + 2 + rank, abs(kind) * math.prod(shape))

    def _continued(self, name: str) -> list[str]:
        """A list holds 255 entries, and goes on in NAME2, NAME3 and so on."""
        names: list[str] = []
        while (following := f"{name}{len(names) + 1}" if names else name) in self._parameters:
            names.append(following)
        return names

    def texts(self, name: str) -> list[str]:
        texts = []
        for kind, shape, data in map(self._value, self._continued(name)):
            if kind == -1 and data:
                width = shape[0] if shape else 1
                texts += [_decode(data[at : at + width]) for at in range(0, len(data), width)]
            elif kind == -1 and len(shape) == 2:
                texts += [""] * shape[1]
        return texts

    def numbers(self, name: str, *, unsigned: bool = False) -> list[float]:
        kinds = {1: "u1", 2: "u2" if unsigned else "i2", 4: "f4"}
        values = map(self._value, self._continued(name))
        return [x for kind, _, data in values if kind > 0 for x in self._numbers(data, kinds[kind]).tolist()]

    def _frame_span(self) -> tuple[int, float | None]:
        """The first frame's number, and the count of frames if it is stated. The header's ends at 65,535."""
        if self._last != LONGEST_SHORT_COUNT and self._last >= self._first - 1:
            short = self._last - self._first + 1
        else:
            short = None
        ends = [self.numbers(f"TRIAL:ACTUAL_{end}_FIELD", unsigned=True) for end in ("START", "END")]
        if all(len(words) == 2 and np.isfinite(words).all() for words in ends):
            first, last = (int(low + 65536 * high) for low, high in ends)
            if last > LONGEST_SHORT_COUNT and last >= first:
                return first, last - first + 1
        for name in ("POINT:LONG_FRAMES", "POINT:FRAMES"):
            for count in self.numbers(name, unsigned=True)[:1]:
                if count > LONGEST_SHORT_COUNT:
                    return self._first, count
        return self._first, short

    def frames(self) -> tuple[int, np.ndarray, np.ndarray]:
        """The first frame's number, stored points (frames, points, 4) and analog words (frames, words)."""
        kind = "f4" if self.scale < 0 else "i2"
        n_words = 4 * self.n_points + self._analog_words
        if not n_words:
            raise InputError(f"{self.path}: the file has neither points nor analog channels")
        size = n_words * int(kind[1])
        body = memoryview(self._data)[self._data_start :]
        first, declared = self._frame_span()
        count = len(body) // size
        if declared is not None and count >= declared:
            count = int(declared)
        else:
            # Zeros pad the last block; they are not frames.
            padding = min(len(body), BLOCK - 1) if len(body) % BLOCK == 0 else 0
            used = len(body) - padding + len(bytes(body[len(body) - padding :]).rstrip(b"\0"))
            if used > count * size:
                raise InputError(f"{self.path}, byte {len(self._data)}: the file is cut in frame {count + 1}")
            count = -(-used // size)
        check_declared(str(self.path), count if declared is None else declared, count)
        words = self._numbers(body[: count * size], kind).reshape(count, n_words)
        split = 4 * self.n_points
        return first, words[:, :split].reshape(count, self.n_points, 4), words[:, split:]


def _decode(text: bytes) -> str:
    return decode_text(text).strip(" \0")
