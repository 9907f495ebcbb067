"""What file names mean: "{group}_{label}_{take}"."""

import os
import re
from pathlib import Path

from latentmotion.errors import InputError

FIELDS = ("label", "group", "take", "rate", "part")
# Of all fields, actions most often have a separator in their name, so the label takes what the others leave.
_EXPRESSIONS = {"label": "[^/]+", "rate": r"[0-9]+(?:\.[0-9]+)?"}
# Fields with nothing between them part where a number begins, as in `walk12`, or ends, as in `s01walk`.
_DIGITS_BEGIN, _DIGITS_END = "(?<![0-9])(?=[0-9]|$)", "(?<=[0-9])(?![0-9])"
_MOST_WILDCARDS = 8


class NamePattern:
    """Matches the end of a path, with or without its suffix, in any letter case."""

    def __init__(self, pattern: str) -> None:
        pieces = re.split(r"(\{[^{}]*\}|\*+)", pattern.replace("\\", "/"))
        fields = [piece[1:-1] for piece in pieces[1::2] if piece.startswith("{")]
        if unknown := [field for field in fields if field not in FIELDS]:
            raise InputError(
                f"the pattern has no field {{{unknown[0]}}}; use * or one of {', '.join(FIELDS)}"
            )
        if (
            any(brace in piece for piece in pieces[::2] for brace in "{}")
            or len(pieces) // 2 > _MOST_WILDCARDS
        ):
            raise InputError(
                f"the pattern {pattern!r} has a lone brace or over {_MOST_WILDCARDS} fields and stars"
            )
        if len(set(fields)) < len(fields):
            raise InputError(f"the pattern {pattern!r} names a field twice; write * for one of them")
        self._depth = pattern.replace("\\", "/").count("/") + 1
        parts = [_wildcard(piece) if index % 2 else re.escape(piece) for index, piece in enumerate(pieces)]
        for index in range(2, len(pieces) - 1, 2):
            if not pieces[index] and pieces[index - 1].startswith("{"):
                parts[index] = _DIGITS_END if pieces[index + 1] == "{label}" else _DIGITS_BEGIN
        self._expression = re.compile("".join(parts), re.IGNORECASE)

    def facts_of(self, path: Path) -> dict[str, str] | None:
        """The fields in a file's path, or None if it does not match."""
        parts = Path(os.path.abspath(path)).parts  # noqa: PTH100 (a link's own name counts, not its target's)
        tail = "/".join(parts[-self._depth :])
        found = self._expression.fullmatch(tail.removesuffix(path.suffix)) or self._expression.fullmatch(tail)
        if found is None:
            return None
        # Files in different folders are different takes, unless the pattern spans those folders.
        return found.groupdict() | {"folder": "/".join(parts[: -self._depth])}


def _wildcard(piece: str) -> str:
    field = piece[1:-1]
    return "[^/]*?" if piece.startswith("*") else f"(?P<{field}>{_EXPRESSIONS.get(field, '[^/]+?')})"
