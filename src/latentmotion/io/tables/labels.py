"""Cells that name an action, a person or a take."""

import re

from latentmotion.io.names import in_one_spelling, unescape
from latentmotion.io.tables.numbers import GAPS
from latentmotion.io.tables.sheet import Sheet

# Among numbers these are gaps, but many data sets call the time between actions so.
NULL_CLASSES = frozenset(["none", "null"])
_NO_LABEL = {gap for gap in GAPS if any(map(str.isalpha, gap))} - NULL_CLASSES
_WHOLE = re.compile(r"(-?\d+)[.,]0")


def read_names(body: Sheet, column: int, *, has_gaps: bool) -> list[str]:
    """A column's texts, each in one spelling: pandas writes 1 as 1.0 in a column that has a gap.

    With `has_gaps`, `NaN`, `NA` and the like are empty. Without, they may be a person's name or initials.
    """
    texts = in_one_spelling(body.texts(column))
    names = {text: found[1] if (found := _WHOLE.fullmatch(text)) else unescape(text) for text in set(texts)}
    names |= {text: "" for text in names if has_gaps and text.lower() in _NO_LABEL}
    return [names[text] for text in texts]
