"""Recordings on their way into a collection, with what is known about each from outside the file."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from unicodedata import normalize

from latentmotion.errors import InputError
from latentmotion.io.collection.selection import apply_options, with_rate
from latentmotion.io.names import in_one_spelling
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.numbers import parse_rate
from latentmotion.messages import quoted, warn
from latentmotion.motion.recording import Recording


@dataclass(frozen=True)
class Entry:
    """A recording as its file states it.

    Attributes:
        facts: What a pattern or a manifest says: label, group, rate, take, part and any other field.
        places: The sub-folders above the file.
    """

    path: Path
    recording: Recording
    facts: Mapping[str, str]
    places: tuple[str, ...] = ()

    @property
    def sequence(self) -> str:
        """Which of its file's recordings this is; empty if the file holds just one."""
        return self.recording.name.removeprefix(str(self.path)).removeprefix("#")


def to_recordings(
    entries: list[Entry], options: ReadOptions, *, as_one_take: bool = False
) -> list[Recording]:
    """Label the entries, join the parts of each take and apply the user's options."""
    takes: dict[object, list[Entry]] = {}
    for index, entry in enumerate(entries):
        shared = sorted((field, fact) for field, fact in entry.facts.items() if field not in ("part", "rate"))
        key = (entry.sequence, *shared) if "part" in entry.facts else index
        takes.setdefault(None if as_one_take else key, []).append(entry)
    _report_nesting(entries)
    return _spelt_alike([apply_options(_join(parts, options), options) for parts in takes.values()])


def _spelt_alike(recordings: list[Recording]) -> list[Recording]:
    """`Walk` in one file and `walk` in the others are one action, and likewise for groups."""
    by_frame: list[list] = [
        [] if clip.frame_labels is None else clip.frame_labels.tolist() for clip in recordings
    ]
    labels = _respellings([*(clip.label for clip in recordings), *chain(*map(dict.fromkeys, by_frame))])
    groups = _respellings([clip.group for clip in recordings])
    if not labels and not groups:
        return recordings
    return [
        clip.replace(
            label=labels.get(clip.label, clip.label),
            group=groups.get(clip.group, clip.group),
            frame_labels=[labels.get(label, label) for label in own] or None,
        )
        for clip, own in zip(recordings, by_frame, strict=True)
    ]


def _respellings(names: list[object]) -> dict[object, str]:
    texts = [name for name in names if isinstance(name, str)]
    usual = in_one_spelling([text.strip() for text in texts])
    return {text: spelling for text, spelling in zip(texts, usual, strict=True) if text != spelling}


def _join(parts: list[Entry], options: ReadOptions) -> Recording:
    recordings = [_labelled(part) for part in parts]
    if len(parts) == 1:
        return recordings[0]
    from latentmotion.io.collection.joining import join_on_time

    names = [part.facts.get("part", part.path.stem) for part in parts]
    if "part" in parts[0].facts and len(set(names)) < len(names):
        twin = next(part for part, name in zip(parts, names, strict=True) if names.count(name) > 1)
        raise InputError(f"{twin.path}: another file is the same part of the same take; name a {{take}} too")
    return join_on_time([part if part.rate else with_rate(part, options.rate) for part in recordings], names)


def _labelled(entry: Entry) -> Recording:
    """A pattern or manifest outranks the file, which outranks the folders."""
    recording = entry.recording
    stated = {"label": recording.label, "group": recording.group}
    known = dict(zip(stated, entry.places, strict=False))
    if "label" in entry.facts and "group" not in entry.facts:
        known.pop("group", None)
    known |= {field: value for field, value in stated.items() if value is not None}
    known |= {field: entry.facts[field] for field in stated if field in entry.facts}
    if "rate" in entry.facts:
        rate = parse_rate(entry.facts["rate"], str(entry.path))
        if rate is None or not rate > 0:
            raise InputError(
                f"{entry.path}: its rate is given as {quoted(entry.facts['rate'])}, not as a positive number"
            )
        recording = with_rate(recording, rate)
    # macOS stores the accents in file names apart from their letters.
    known = {
        field: normalize("NFC", value) if isinstance(value, str) else value for field, value in known.items()
    }
    return recording.replace(**known) if known else recording


def _report_nesting(entries: list[Entry]) -> None:
    for entry in entries:
        if len(entry.places) > 1 and "label" not in entry.facts and entry.recording.label is None:
            warn(
                f"{entry.path}: of two levels of folders, {entry.places[0]!r} is taken as the label and "
                f"{entry.places[1]!r} as the group; a pattern such as '{{group}}/{{label}}/*' says otherwise"
            )
            return
