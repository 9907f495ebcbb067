"""Collections: many files as labelled recordings."""

import os
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from latentmotion.errors import InputError
from latentmotion.io.checks import NoRecordingError
from latentmotion.io.collection.entries import Entry, to_recordings
from latentmotion.io.collection.manifest import Manifest, find_manifest, read_manifest
from latentmotion.io.collection.pattern import NamePattern
from latentmotion.io.options import AnyPath, ReadOptions
from latentmotion.io.reading import SUFFIXES, TEXT_TABLES, WORKBOOKS, opening, read_file
from latentmotion.io.tables.dialects import load_sheets, read_sheets
from latentmotion.messages import listed, warn
from latentmotion.motion.recording import Recording

_STRAY_NAME = re.compile(
    r"\.|~\$|__macosx$|__pycache__$|(readme|licen[cs]e|copying|changelog|citation)\b|thumbs\.db$|.*~$", re.I
)
_STRAY_SUFFIX = re.compile(
    r"\.(asf|lm|osim|vsk|enf|md|rst|pdf|docx?|rtf|html|png|jpe?g|gif|svg|mp4|avi|mov"
    r"|py|m|r|sh|ipynb|ini|toml|ya?ml|log|bak)",
    re.I,
)


def read_folder(folder: AnyPath, **options: Any) -> list[Recording]:
    """Read every recording under a folder, in the natural order of their paths.

    A sub-folder's name is the label, unless the file, a `pattern` or a `manifest` gives one.
    `ReadOptions` lists the keywords.
    """
    return read_all(folder, **options)


def read_all(paths: AnyPath | Iterable[AnyPath], **options: Any) -> list[Recording]:
    """Read every recording in some files and folders; a file may hold many. Keywords as for `read_folder`."""
    settings = ReadOptions(**options)
    places = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    entries = [
        entry
        for place in places
        for entry in (_folder_entries if place.is_dir() else _file_entries)(place, settings)
    ]
    return to_recordings(_with_manifest(entries, settings), settings)


def read_take(paths: list[Path], options: ReadOptions) -> Recording:
    """The one recording that these files make up."""
    if not paths:
        raise InputError("read needs at least one file")
    entries = []
    for path in paths:
        found = _file_entries(path, options)
        if len(found) > 1:
            raise InputError(f"{path}: holds {len(found)} recordings; `read_all` gives them all")
        entries += found
    entries = _with_manifest(entries, options)
    return to_recordings(entries, options, as_one_take=True)[0]


def _with_manifest(entries: list[Entry], options: ReadOptions) -> list[Entry]:
    if options.manifest is None:
        return entries
    return read_manifest(Path(options.manifest).expanduser(), options).describe(entries)


def _file_entries(path: Path, options: ReadOptions) -> list[Entry]:
    recordings = read_file(path, options)
    facts = NamePattern(options.pattern).facts_of(path) if options.pattern else {}
    if facts is None:
        raise InputError(f"{path}: the name does not match the pattern {options.pattern!r}")
    return [Entry(path, recording, facts) for recording in recordings]


def _folder_entries(folder: Path, options: ReadOptions) -> list[Entry]:
    entries: list[Entry] = []
    manifests: list[Manifest] = []
    for path, facts in _candidates(folder, options):
        try:
            recordings, manifest = _read_member(path, options)
        except NoRecordingError as error:
            warn(f"{error}; it is left out")
            continue
        manifests += [manifest] if manifest and options.manifest is None else []
        places = path.relative_to(folder).parts[:-1]
        entries += [Entry(path, recording, facts, places) for recording in recordings]
    if not entries:
        raise InputError(f"{folder}: holds no recordings; the kinds of file read are {' '.join(SUFFIXES)}")
    for manifest in manifests:
        entries = manifest.describe(entries, is_asked_for=False)
    return entries


def _read_member(path: Path, options: ReadOptions) -> tuple[list[Recording], Manifest | None]:
    """A table in a folder is either recordings or a description of its neighbours."""
    if path.suffix.lower() not in TEXT_TABLES + WORKBOOKS:
        return read_file(path, options), None
    with opening(path):
        sheets = load_sheets(path, options)
    manifest = find_manifest(path, sheets[0], options) if len(sheets) == 1 else None
    return ([], manifest) if manifest else (read_sheets(sheets, options), None)


def _candidates(folder: Path, options: ReadOptions) -> list[tuple[Path, dict[str, str]]]:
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
        elif not _STRAY_SUFFIX.fullmatch(path.suffix):
            yield path


def _natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
