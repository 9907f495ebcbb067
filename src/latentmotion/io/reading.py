"""`read`, `read_all` and `read_folder`: files and folders as labelled recordings."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from latentmotion.errors import InputError
from latentmotion.io.checks import NoRecordingError
from latentmotion.io.collection.entries import Entry, to_recordings
from latentmotion.io.collection.folder import files_to_read
from latentmotion.io.collection.manifest import Manifest, find_manifest, read_manifest
from latentmotion.io.collection.pattern import NamePattern
from latentmotion.io.formats import SUFFIXES, opening, read_file
from latentmotion.io.options import AnyPath, ReadOptions
from latentmotion.io.tables.dialects import TABLE_SUFFIXES, load_sheets, read_sheets
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording


def read(path: AnyPath | Sequence[AnyPath], **options: Any) -> Recording:
    """Read one take. Several paths are the files of one take, and are joined on time.

    The format follows from the suffix and the first lines. `ReadOptions` lists the keywords.
    """
    settings, entries = ReadOptions(**options), []
    for part in _paths(path):
        found = _file_entries(part, settings)
        if len(found) > 1:
            raise InputError(f"{part}: holds {len(found)} recordings; `read_all` gives them all")
        entries += found
    if not entries:
        raise InputError("read needs at least one file")
    return to_recordings(_with_manifest(entries, settings), settings, as_one_take=True)[0]


def read_folder(folder: AnyPath, **options: Any) -> list[Recording]:
    """Read every recording under a folder, in the natural order of their paths.

    A sub-folder's name is the label, unless the file, a `pattern` or a `manifest` gives one.
    `ReadOptions` lists the keywords.
    """
    return read_all(folder, **options)


def read_all(paths: AnyPath | Iterable[AnyPath], **options: Any) -> list[Recording]:
    """Read every recording in some files and folders; a file may hold many. Keywords as for `read_folder`."""
    settings = ReadOptions(**options)
    entries = [
        entry
        for place in _paths(paths)
        for entry in (_folder_entries if place.is_dir() else _file_entries)(place, settings)
    ]
    return to_recordings(_with_manifest(entries, settings), settings)


def _paths(given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(path).expanduser() for path in ([given] if isinstance(given, str | PathLike) else given)]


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
    for path, facts in files_to_read(folder, options):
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
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return read_file(path, options), None
    with opening(path):
        sheets = load_sheets(path, options.field)
    manifest = find_manifest(path, sheets[0], options) if len(sheets) == 1 else None
    return ([], manifest) if manifest else (read_sheets(sheets, options), None)
