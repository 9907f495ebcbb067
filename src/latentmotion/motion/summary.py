"""What some recordings hold, as plain values."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from latentmotion.motion.recording import Recording


def summarize_layout(clip: Recording) -> dict[str, Any]:
    """Channels, units and skeleton."""
    facts: dict[str, Any] = {
        "n_channels": clip.values.shape[1],
        "channels": clip.channels and list(clip.channels),
    }
    facts["units"] = dict(Counter(filter(None, clip.units or ()))) or None
    return facts | {"joints": len(clip.skeleton) if clip.skeleton else []}


def summarize(clips: Sequence[Recording]) -> dict[str, Any]:
    """Lengths, rates, channels, gaps, labels and groups. The layout is that of the first recording."""
    lengths, rates = [len(clip) for clip in clips], list(dict.fromkeys(clip.rate for clip in clips))
    facts: dict[str, Any] = {"recordings": len(clips), "frames": sum(lengths)}
    if len(clips) > 1:
        facts["lengths"] = {
            "shortest": min(lengths),
            "median": int(np.median(lengths)),
            "longest": max(lengths),
        }
    facts["rate_hz"] = rates[0] if len(rates) == 1 else rates
    facts["seconds"] = None if None in rates else sum(len(clip) / (clip.rate or 1) for clip in clips)
    facts |= summarize_layout(clips[0])
    if others := [clip.name for clip in clips if _channel_set(clip) != _channel_set(clips[0])]:
        facts["other_channels"] = others
    gaps: Counter[str] = Counter()
    for clip in clips:
        counts = np.isnan(clip.values).sum(axis=0)
        gaps.update(
            {
                clip.channels[i] if clip.channels else str(i + 1): int(counts[i])
                for i in np.flatnonzero(counts).tolist()
            }
        )
    per_frame = Counter(
        str(label) for clip in clips if clip.frame_labels is not None for label in clip.frame_labels
    )
    facts |= {
        "gaps": dict(gaps.most_common()),
        "labels": _counted(clips, "label"),
        "groups": _counted(clips, "group"),
    }
    return facts | ({"frame_labels": dict(per_frame)} if per_frame else {})


def _channel_set(clip: Recording) -> frozenset[str] | int:
    return frozenset(map(str.casefold, clip.channels)) if clip.channels else clip.values.shape[1]


def _counted(clips: Sequence[Recording], field: str) -> dict[str, int]:
    return dict(Counter(str(value) for clip in clips if (value := getattr(clip, field)) is not None))
