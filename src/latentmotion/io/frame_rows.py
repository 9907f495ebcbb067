"""What the readers of skeleton formats share: rows of numbers, frame counts and frame numbers."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import simdjson
from jaxtyping import Float

from latentmotion.errors import DataWarning, InputError
from latentmotion.io.text import read_text

MAX_DEPTH = 200
MAX_FRAMES = 100_000_000
_NUMBERS_AT_ONCE = 16_000
_NOT_A_NUMBER = ("1.#IND", "1.#QNAN", "NAN(")  # how C on Windows prints it
_BLANK_TO_COMMA = np.uint8(ord(",") - ord(" "))


def read_utf8(path: Path) -> bytes:
    """The file's text as UTF-8 with plain blanks, and lines that end in LF or CRLF."""
    data = path.read_bytes()
    return data if data.isascii() and b"\n" in data else read_text(path).replace("\xa0", " ").encode()


def parse_rows(
    rows: Sequence[bytes], width: int, place: Callable[[int], str]
) -> Float[np.ndarray, "rows width"]:
    """Rows of `width` numbers with blanks between them; `place(row)` says where one is, for messages."""
    parser = simdjson.Parser()
    step = _NUMBERS_AT_ONCE // max(width, 1) + 1
    values = bytearray()
    for first in range(0, len(rows), step):
        block = rows[first : first + step]
        numbers = _parse_as_json(parser, block, width)
        if numbers is None:
            numbers = np.array([parse_row(row, width, place(i)) for i, row in enumerate(block, first)])
        values += numbers.tobytes()
    return np.frombuffer(values).reshape(len(rows), width)


def _parse_as_json(parser: simdjson.Parser, rows: Sequence[bytes], width: int) -> np.ndarray | None:
    """simdjson is over twice as fast as NumPy's parsers. None unless every row is plain and complete."""
    rows = list(map(bytes.strip, rows))
    content = b"".join(rows)
    if b"," in content or b"[" in content or b"]" in content:
        return None
    letters = np.frombuffer(b"[[%b]]" % b"],[".join(rows).replace(b"\t", b" "), np.uint8)
    text = (letters + (letters == ord(" ")).view(np.uint8) * _BLANK_TO_COMMA).tobytes()
    try:
        try:
            table: Any = parser.parse(text)
        except ValueError:
            while b",," in text:  # columns lined up with several blanks
                text = text.replace(b",,", b",")
            table = parser.parse(text)
        return np.frombuffer(table.as_buffer(of_type="d")) if set(map(len, table)) == {width} else None
    except (ValueError, TypeError, RuntimeError):
        return None


def parse_row(row: bytes, width: int, place: str) -> list[float]:
    """One row, in any spelling of numbers, or else an error that names the cause."""
    numbers = [parse_number(word, place) for word in row.decode(errors="replace").split()]
    if len(numbers) != width:
        raise InputError(f"{place}: the row has {len(numbers)} numbers, where {width} are needed")
    return numbers


def parse_number(word: str, place: str) -> float:
    """A finite number, or NaN. Blanks part the numbers of these formats, so a comma is a decimal mark."""
    try:
        number = float(word.replace(",", "."))
    except ValueError:
        number = math.nan if word.upper().lstrip("+-").startswith(_NOT_A_NUMBER) else math.inf
    if math.isinf(number) or "_" in word:
        raise InputError(f"{place}: {word[:40]!r} is not a number")
    return number


def check_frame_count(place: str, declared: float, present: int) -> None:
    """Report a header whose count of frames is stale, and refuse one that is absurd."""
    if declared > max(MAX_FRAMES, present):
        raise InputError(f"{place}: the header claims {declared:.0f} frames, but the file holds {present}")
    if not present:
        raise InputError(f"{place}: the file holds no frames")
    if declared != present:
        message = f"{place}: the header says {declared:.0f} frames; the {present} that are present were read"
        warnings.warn(message, DataWarning, stacklevel=2)


def on_frame_grid(
    path: Path, values: np.ndarray, numbers: Sequence[int], lines: Sequence[int]
) -> tuple[np.ndarray, int]:
    """Rows placed by their frame numbers, with NaN for frames that are absent, and the numbers' stride."""
    steps = np.diff(np.array(numbers, dtype=np.int64))
    if not len(steps):
        return values, 1
    stride = max(int(np.gcd.reduce(steps)), 1)
    rows = np.concatenate([[0], np.cumsum(steps // stride)])
    if steps.min() <= 0 or rows[-1] > 10 * len(values):
        bad = int(steps.argmin() if steps.min() <= 0 else steps.argmax()) + 1
        raise InputError(
            f"{path}, line {lines[bad]}: frame {numbers[bad]} cannot follow frame {numbers[bad - 1]}"
        )
    if rows[-1] + 1 == len(values):
        return values, stride
    grid = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    grid[rows] = values
    warnings.warn(
        f"{path}: {len(grid) - len(values)} frames are absent and became gaps", DataWarning, stacklevel=2
    )
    return grid, stride


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with `_2`, `_3` and so on after those that came before."""
    counts: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in counts:
            counts[name] += 1
            unique = f"{name}_{counts[name]}"
        counts[unique] = 1
    return list(counts)
