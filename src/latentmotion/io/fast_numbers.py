"""Rows of plain numbers, read as JSON: simdjson is several times as fast as NumPy's parsers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import simdjson

# So many numbers and their text stay in the processor's cache.
NUMBERS_AT_ONCE = 16_000


class RowParser:
    """`separator` is a tab, or a blank for any run of white space."""

    def __init__(self, separator: str) -> None:
        self._parser = simdjson.Parser()
        self._separator = separator

    def parse(self, rows: Sequence[bytes], width: int) -> np.ndarray | None:
        """Shape (rows, width), or None unless every row holds just so many numbers in JSON's spelling."""
        content = b"".join(rows)
        if b"," in content or b"[" in content or b"]" in content:
            return None
        text = b"[[%b]]" % b"],[".join(rows)
        letters = np.frombuffer(text.replace(b"\t", self._separator.encode()), np.uint8)
        shift = np.uint8(ord(",") - ord(self._separator))
        text = (letters + (letters == ord(self._separator)).view(np.uint8) * shift).tobytes()
        values = self._parse(text, width)
        if values is None and self._separator == " " and b",," in text:  # columns lined up with blanks
            while b",," in text:
                text = text.replace(b",,", b",")
            values = self._parse(text, width)
        return values

    def _parse(self, text: bytes, width: int) -> np.ndarray | None:
        try:
            table: Any = self._parser.parse(text)
            if set(map(len, table)) == {width}:
                return np.frombuffer(table.as_buffer(of_type="d")).reshape(len(table), width)
        except (ValueError, TypeError, RuntimeError):
            pass
        return None
