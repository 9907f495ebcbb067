"""Whatever users pass as X becomes a list of recordings, and results go back in the same form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_array

from latentmotion.errors import InputError
from latentmotion.motion.recording import Recording


@dataclass(frozen=True)
class Clips:
    """Recordings, and the form that they came in: a list, a 3-D array, or one table or recording."""

    recordings: list[Recording]
    form: Literal["list", "stack", "single"]

    def __iter__(self) -> Iterator[Recording]:
        return iter(self.recordings)

    def __len__(self) -> int:
        return len(self.recordings)

    def mirror(self, results: Sequence[np.ndarray]) -> Any:
        """One array per recording, in the input's form."""
        if self.form == "single":
            return results[0]
        return np.stack(results) if self.form == "stack" else list(results)


def as_table(X: Any, name: str = "X") -> np.ndarray:
    """A float64 array of shape (rows, columns). Infinities are left for the caller to name."""
    try:
        return check_array(X, dtype=np.float64, ensure_all_finite=False, input_name=name)
    except ValueError as error:
        # scikit-learn prints the whole array between the cause and the advice.
        cause, *rest = str(error).splitlines()
        advice = f" {rest[-1]}" if rest and rest[-1].startswith("Reshape") else ""
        raise InputError(f"{name}: {cause}{advice}") from error


def _as_recording(item: Any, name: str) -> Recording:
    if isinstance(item, str | PurePath):
        raise InputError(f"{name} is the path {str(item)!r}; open it with latentmotion.read or read_folder")
    if not isinstance(item, Recording):
        columns = list(getattr(item, "columns", ()))
        named = columns and all(isinstance(column, str) for column in columns)
        return Recording(as_table(item, name), channels=columns if named else None, source=name)
    if not len(item):
        raise InputError(f"{item.source or name}: no frames")
    return item if item.source else item.replace(source=name)


def _form_of(X: Any, name: str) -> Literal["list", "stack", "single"]:
    if getattr(X, "ndim", None) == 3:
        return "stack"
    if isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1:
        if not len(X):
            raise InputError(f"{name} holds no recordings")
        first = next(iter(X))
        if isinstance(first, Recording | str | PurePath) or np.ndim(first) >= 2:
            return "list"
    return "single"


def _per_clip(name: str, entries: Any, clips: Clips) -> list[Any]:
    entries = list(entries if isinstance(entries, list | tuple) else np.atleast_1d(np.asarray(entries)))
    if clips.form == "single" and len(entries) == len(clips.recordings[0]) > 1:
        return [entries]
    if len(entries) != len(clips):
        raise InputError(f"{name} has {len(entries)} entries, but X has {len(clips)} recordings")
    return entries


def _labelled(clip: Recording, label: Any) -> Recording:
    if np.ndim(label):
        return clip.replace(label=None, frame_labels=label)
    return clip.replace(label=label, frame_labels=None)


def as_clips(X: Any, y: Any = None, groups: Any = None, *, name: str = "X") -> Clips:
    """`y` holds, for each recording, a label or a label per frame. It and `groups` override the recordings'.

    A single table takes one label per row. Groups per row are left out, since a table is one recording.
    """
    if not hasattr(X, "ndim") and not isinstance(X, Recording) and hasattr(X, "__array__"):
        X = X if hasattr(X, "columns") else np.asarray(X)
    form = _form_of(X, name)
    if form == "single":
        clips = Clips([_as_recording(X, name)], form)
    else:
        clips = Clips([_as_recording(item, f"{name}[{i}]") for i, item in enumerate(X)], form)
    recordings = clips.recordings
    if y is not None:
        recordings = list(map(_labelled, recordings, _per_clip("y", y, clips)))
    if groups is not None:
        pairs = zip(recordings, _per_clip("groups", groups, clips), strict=True)
        recordings = [clip if np.ndim(group) else clip.replace(group=group) for clip, group in pairs]
    return Clips(recordings, form)
