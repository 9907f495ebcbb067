"""What the readers of skeleton formats share: rows of numbers, and frame numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from latentmotion.errors import InputError
from latentmotion.io.fast_numbers import NUMBERS_AT_ONCE, RowParser
from latentmotion.io.text import read_text
from latentmotion.messages import quoted, warn

MAX_DEPTH = 200
_NOT_A_NUMBER = ("1.#IND", "1.#QNAN", "NAN(")  # how C on Windows prints it


def read_utf8(path: Path) -> bytes:
    """The file's text as UTF-8 with plain blanks, and lines that end in LF or CRLF."""
    data = path.read_bytes()
    return data if data.isascii() and b"\n" in data else read_text(path).replace("\xa0", " ").encode()


def parse_rows(
    rows: Sequence[bytes], width: int, place: Callable[[int], str]
) -> Float[np.ndarray, "rows width"]:
    """Rows of `width` numbers with blanks between them; `place(row)` says where one is, for messages."""
    parser, step = RowParser(" "), NUMBERS_AT_ONCE // max(width, 1) + 1
    values = bytearray()
    for first in range(0, len(rows), step):
        block = rows[first : first + step]
        numbers = parser.parse(list(map(bytes.strip, block)), width)
        if numbers is None:
            numbers = np.array([parse_row(row, width, place(i)) for i, row in enumerate(block, first)])
        values += numbers.tobytes()
    return np.frombuffer(values).reshape(len(rows), width)


def parse_row(row: bytes, width: int, place: str) -> list[float]:
    """One row, in any spelling of numbers, or else an error that names the cause."""
    numbers = [parse_word(word, place) for word in row.decode(errors="replace").split()]
    if len(numbers) != width:
        raise InputError(f"{place}: the row has {len(numbers)} numbers, where {width} are needed")
    return numbers


def parse_word(word: str, place: str) -> float:
    """A finite number, or NaN. Blanks part the numbers of these formats, so a comma is a decimal mark."""
    try:
        number = float(word.replace(",", "."))
    except ValueError:
        number = math.nan if word.upper().lstrip("+-").startswith(_NOT_A_NUMBER) else math.inf
    if math.isinf(number) or "_" in word:
        raise InputError(f"{place}: {quoted(word)} is not a number")
    return number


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
    warn(f"{path}: {len(grid) - len(values)} frames are absent and became gaps")
    return grid, stride
