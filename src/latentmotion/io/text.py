"""Text in and out of files."""

from math import inf
from pathlib import Path

from charset_normalizer import from_bytes

from latentmotion.io.atomic import replacing

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def decode_text(data: bytes) -> str:
    # A one-byte sample turns off the scoring of prose, which misjudges rows of numbers: what decodes, wins.
    return str(from_bytes(data, steps=1, chunk_size=1, threshold=inf, cp_isolation=_ENCODINGS).best())


def read_text(path: Path) -> str:
    """The file's text, with every line ending in a line feed."""
    text = decode_text(path.read_bytes())
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def write_text(path: Path, text: str) -> None:
    """Write UTF-8. A failure leaves an earlier file as it was."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")
