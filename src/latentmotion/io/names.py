"""The names of channels, as files give them and as we write them."""

import re
from collections import Counter
from collections.abc import Iterable

# A spreadsheet may split a line at any of these marks, whichever one we meant.
_TO_MARK = re.compile(r"""(^|[;,])(?=['"\s]*[=+\-@])|^(?=['"])""")
# A leading apostrophe marks text, unless it and a last one are the quotes of an ordinary name.
_ESCAPED = re.compile(r"""^'(?:(?!.*'$)|(?=['"]))|(?:^|(?<=[;,]))'(?=['"\s]*[=+\-@])""")


def name_key(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", heading.casefold())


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


def spread_names(cells: list[str]) -> list[str]:
    """Each name repeated over the empty cells that follow it, as over merged cells."""
    names = list(cells)
    for index in range(1, len(names)):
        names[index] = names[index] or names[index - 1]
    return names


def channel_name(group: str, component: str) -> str:
    """`Hip` over `X` as `Hip_x`."""
    is_axis = re.fullmatch(r"[rtq]?[xyz]|qw", component, re.IGNORECASE)
    return "_".join(filter(None, [group, component.lower() if is_axis else component]))


def in_one_spelling(texts: list[str]) -> list[str]:
    """Words that differ only in letter case get their commonest spelling. `A` and `a` stay two letters."""
    spellings = {text.casefold(): text for text, _ in reversed(Counter(texts).most_common())}
    return [spellings[text.casefold()] if len(text) > 1 else text for text in texts]


def is_marked(text: str) -> bool:
    """Whether an apostrophe in front says that this is text."""
    return _ESCAPED.match(text) is not None


def escape(text: object) -> str:
    """Text on one line that no spreadsheet takes for a formula."""
    return _TO_MARK.sub(r"\1'", re.sub(r"[\x00-\x1f]", " ", str(text)))


def unescape(text: str) -> str:
    return _ESCAPED.sub("", text) if "'" in text else text


def without_subject(names: list[str], owned: Iterable[str]) -> list[str]:
    """`Anna:LASI` as `LASI` if all `owned` names are Anna's, so that her takes match other people's."""
    prefixes = {f"{name.partition(':')[0]}:" for name in owned if ":" in name}
    return [name.removeprefix(min(prefixes)) for name in names] if len(prefixes) == 1 else names
