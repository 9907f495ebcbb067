"""Which files under a folder are to be read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from latentmotion.errors import InputError
from latentmotion.io.collection.pattern import NamePattern
from latentmotion.io.formats import SUFFIXES
from latentmotion.io.options import ReadOptions
from latentmotion.messages import listed, warn

_STRAY_NAME = re.compile(r"\.|~\$|__macosx$|__pycache__$|thumbs\.db$|.*~$", re.I)
_NOTICE = re.compile(r"readme\b.*|(licen[cs]e|copying|changelog|citation)(\b[^.]*(\.txt|\.cff)?)", re.I)
_STRAY_SUFFIX = re.compile(
    r"\.(asf|lm|osim|vsk|enf|md|rst|pdf|docx?|rtf|html|png|jpe?g|gif|svg|mp4|avi|mov"
    r"|py|m|r|sh|ipynb|ini|toml|ya?ml|log|bak)",
    re.I,
)


def files_to_read(folder: Path, options: ReadOptions) -> list[tuple[Path, dict[str, str]]]:
    """The files to read, with what their names say. Those passed over are reported."""
    manifest = options.manifest and Path(options.manifest).expanduser().resolve()
    files = [path for path in _walk(folder, set()) if not manifest or path.resolve() != manifest]
    if foreign := [path.relative_to(folder) for path in files if path.suffix.lower() not in SUFFIXES]:
        warn(f"{folder}: left out, as not in a format that is read: {listed(foreign)}")
    files = [path for path in files if path.suffix.lower() in SUFFIXES]
    if not options.pattern or not files:
        return [(path, {}) for path in files]
    pattern = NamePattern(options.pattern)
    named = {path: pattern.facts_of(path) for path in files}
    others = [path.relative_to(folder) for path, facts in named.items() if facts is None]
    if len(others) == len(files):
        raise InputError(
            f"{folder}: no file matches the pattern {options.pattern!r}; it holds {listed(others)}"
        )
    if others:
        warn(f"{folder}: left out, as not matching the pattern {options.pattern!r}: {listed(others)}")
    return [(path, facts) for path, facts in named.items() if facts is not None]


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Files in natural order, through links to folders but never around a loop of them."""
    if folder.resolve() in above:
        return
    try:
        names = sorted(os.listdir(folder), key=_natural_order)  # noqa: PTH208
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from error
    for path in (folder / name for name in names if not _STRAY_NAME.match(name)):
        if path.is_dir():
            yield from _walk(path, above | {folder.resolve()})
        elif not _STRAY_SUFFIX.fullmatch(path.suffix) and not _NOTICE.fullmatch(path.name):
            yield path


def _natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
