"""Tables that describe recordings: a row per file or sequence, or a row per frame."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.collection.entries import Entry
from latentmotion.io.formats import opening
from latentmotion.io.names import name_key
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.columns import Role, chosen_roles, role_of
from latentmotion.io.tables.dialects import load_sheets
from latentmotion.io.tables.labels import read_names
from latentmotion.io.tables.numbers import holds_numbers, is_number, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.messages import listed, warn

_FIELDS = {"rate": "rate", "fps": "rate", "framerate": "rate", "samplerate": "rate", "part": "part"}
_FIELDS |= {"category": "label", "target": "label"}
_FIELDS |= dict.fromkeys(["end", "stop", "endtime", "endframe"], "end")
# Headings that say which recording a row is about, if no usual one does.
_KEY = re.compile(r"name|id|\w*(?:file|path)(?:name)?")
_TITLE_ROWS = 20


@dataclass(frozen=True)
class Manifest:
    """The rows of a describing table, and the column of each field that it has."""

    path: Path
    body: Sheet
    columns: dict[str, int]

    def describe(self, entries: list[Entry], *, is_asked_for: bool = True) -> list[Entry]:
        """The entries with this table's facts. One found in a folder gives way to a pattern."""
        rows_of = self._match(entries)
        if not any(rows_of):
            if is_asked_for:
                raise InputError(
                    f"{self.path}: lists none of the recordings, such as {entries[0].recording.name}"
                )
            warn(f"{self.path}: left out: it is not a recording, and lists none of those beside it")
            return entries
        if unlisted := [
            entry.recording.name for entry, rows in zip(entries, rows_of, strict=True) if not rows
        ]:
            warn(f"{self.path}: has no row for {listed(unlisted)}")
        if unused := sorted(set(range(len(self.body))).difference(*rows_of)):
            line = self.body.lines[unused[0]]
            warn(f"{self.path}, line {line}: names no recording that was read ({len(unused)} such rows)")
        texts = {field: self._cells(field) for field in self.columns}
        pairs = zip(entries, rows_of, strict=True)
        return [self._fill(entry, rows, texts, is_asked_for) if rows else entry for entry, rows in pairs]

    def _cells(self, field: str) -> list[str]:
        if field not in self.columns:
            return [""] * len(self.body)
        return read_names(self.body, self.columns[field], has_gaps=field in ("label", "rate"))

    def _match(self, entries: list[Entry]) -> list[list[int]]:
        """The rows of each entry: by the longest tail of its path that is listed, then by its sequence."""
        files = self.body.texts(self.columns["file"]) if "file" in self.columns else [""] * len(self.body)
        files = [str(PurePosixPath(file.replace("\\", "/"))).casefold().lstrip("./") for file in files]
        sequences = [sequence.casefold() for sequence in self._cells("sequence")]
        by_file: dict[str | None, list[int]] = defaultdict(list)
        by_sequence: dict[tuple[str | None, str], list[int]] = defaultdict(list)
        for row, (file, sequence) in enumerate(zip(files, sequences, strict=True)):
            by_file[file].append(row)
            by_sequence[file, sequence].append(row)
        names = [next((tail for tail in _tails(entry.path) if tail in by_file), None) for entry in entries]
        if not any(names) and any(names := _by_stem(entries, files)):
            warn(f"{self.path}: its paths lead to none of the recordings, so bare names are compared")
        if not any(names):
            anywhere = defaultdict(list)
            for row, sequence in enumerate(sequences):
                anywhere[sequence].append(row)
            return [anywhere[(entry.sequence or entry.path.stem).casefold()] for entry in entries]
        is_by_sequence = any(sequences)
        return [
            by_sequence[name, entry.sequence.casefold()]
            if entry.sequence and is_by_sequence
            else by_file[name]
            for entry, name in zip(entries, names, strict=True)
        ]

    def _fill(self, entry: Entry, rows: list[int], table: dict[str, list[str]], outranks: bool) -> Entry:
        recording, own = entry.recording, self.body.take(rows)
        texts = {field: [cells[row] for row in rows] for field, cells in table.items()}
        facts: dict[str, str] = {
            field: texts[field][0] for field in ("label", "group", "rate", "part") if field in texts
        }
        facts["take"] = texts["sequence"][0] if "sequence" in texts else ""
        if len(rows) > 1:
            if len(rows) != len(recording) or "label" not in texts or "end" in texts:
                raise own.error(
                    0,
                    f"{recording.name} has {len(rows)} rows here, for {len(recording)} frames; "
                    "list it once, or label each frame",
                )
            order = (
                np.argsort(read_numbers(own, [self.columns["clock"]])[:, 0], kind="stable")
                if "clock" in texts
                else slice(None)
            )
            recording = recording.replace(frame_labels=np.array(texts["label"])[order])
            facts["label"] = facts["label"] if len(set(texts["label"])) == 1 else ""
        facts = {field: fact for field, fact in facts.items() if fact}
        return replace(
            entry,
            recording=recording,
            facts={**entry.facts, **facts} if outranks else {**facts, **entry.facts},
        )


def _by_stem(entries: list[Entry], files: list[str]) -> list[str | None]:
    """Each entry's listed file, after the files were moved or converted; none if two have one name."""
    listed_as = {PurePosixPath(file).stem.lstrip("0"): file for file in files if file}
    stems = {entry.path: _tails(entry.path)[-1].lstrip("0") for entry in entries}
    is_clear = len(listed_as) == len(set(files)) and max(Counter(stems.values()).values()) == 1
    return [listed_as.get(stems[entry.path]) if is_clear else None for entry in entries]


def _tails(path: Path) -> list[str]:
    """Every way to name a file, from its whole path down to its bare stem."""
    parts = [normalize("NFC", part).casefold().strip("\\/") for part in path.absolute().parts]
    tails = ["/".join(parts[start:]).lstrip("./") for start in range(len(parts))]
    return [form for tail in tails for form in (tail, tail.removesuffix(path.suffix.casefold()))]


def read_manifest(path: Path, options: ReadOptions) -> Manifest:
    with opening(path):
        sheets = load_sheets(path)
    found = _parse(path, sheets[0], options)
    if found is None:
        raise InputError(
            f"{path}: a manifest needs a 'file' or 'sequence' column, "
            "and one of 'label', 'group', 'rate' and 'part'"
        )
    return _checked(*found)


def find_manifest(path: Path, sheet: Sheet, options: ReadOptions) -> Manifest | None:
    """The sheet as a manifest, unless it holds measurements of its own."""
    found = _parse(path, sheet, options)
    if found is None:
        return None
    manifest, headings = found
    others = [
        i
        for i, heading in enumerate(headings)
        if role_of(heading) is Role.CHANNEL and i not in manifest.columns.values()
    ]
    is_recording = any(holds_numbers(manifest.body, others)) and _has_a_row_per_frame(manifest, headings)
    return None if is_recording else _checked(manifest, headings)


def _has_a_row_per_frame(manifest: Manifest, headings: list[str]) -> bool:
    """Whether a table's other numbers are measurements, rather than facts such as each person's age."""
    keys = [manifest.columns[field] for field in ("file", "sequence") if field in manifest.columns]
    if "clock" in manifest.columns or role_of(headings[keys[0]]) not in (Role.FILE, Role.SEQUENCE):
        return True
    n_named = len(set(zip(*map(manifest.body.texts, keys), strict=True)))
    return n_named < len(manifest.body) and "end" not in manifest.columns


def _checked(manifest: Manifest, headings: list[str]) -> Manifest:
    return replace(manifest, body=check_widths(manifest.body, len(headings), shortest=1))


def _parse(path: Path, sheet: Sheet, options: ReadOptions) -> tuple[Manifest, list[str]] | None:
    for row in range(min(len(sheet) - 1, _TITLE_ROWS)):
        headings = sheet.filled(row)
        if any(map(is_number, headings)) or len(sheet.filled(row + 1)) > len(headings):
            continue  # A title such as `Trial,3,Subject,5`.
        chosen = chosen_roles(headings, options)
        columns: dict[str, int] = {role.value: column for column, role in chosen.items()}
        for column, heading in enumerate(headings):
            role = role_of(heading)
            field = (
                "clock" if role in (Role.TIME, Role.COUNTER) else _FIELDS.get(name_key(heading), role.value)
            )
            if column not in chosen and heading:
                columns.setdefault(field, column)
        columns.pop(Role.CHANNEL.value, None)
        keys = [column for column, heading in enumerate(headings) if _KEY.fullmatch(name_key(heading))]
        if keys and not columns.keys() & {"file", "sequence", "clock"}:
            columns["file"] = keys[0]
        if columns.keys() & {"file", "sequence"} and columns.keys() & {"label", "group", "rate", "part"}:
            return Manifest(path, sheet[row + 1 :], columns), headings
    return None
