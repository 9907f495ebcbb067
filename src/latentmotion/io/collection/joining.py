"""The files of one take, such as markers, forces and EMG, as one recording."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.names import distinct
from latentmotion.io.resampling import clock_of, sample_at
from latentmotion.motion.recording import Recording, units_of


def join_on_time(parts: Sequence[Recording], names: Sequence[str]) -> Recording:
    """All channels on the frames of the slowest part, with NaN where another part does not reach.

    Faster parts are filtered against aliasing. Where parts share a channel's name, or have no names, their
    channels get the part's name from `names` in front.
    """
    clocks = [clock_of(part) for part in parts]
    slowest = min(range(len(parts)), key=lambda index: clocks[index][0])
    base, (rate, times) = parts[slowest], clocks[slowest]
    for part, (_, own) in zip(parts, clocks, strict=True):
        if own[0] > times[-1] + 0.5 / rate or own[-1] < times[0] - 0.5 / rate:
            raise InputError(
                f"{part.name}: covers {own[0]:.10g} to {own[-1]:.10g} s, but {base.name} covers "
                f"{times[0]:.10g} to {times[-1]:.10g} s, so they cannot be joined"
            )
    sampled = [part if index == slowest else sample_at(part, times, rate) for index, part in enumerate(parts)]
    shared = {
        field: next((value for part in sampled if (value := getattr(part, field)) is not None), None)
        for field in ("skeleton", "label", "group", "frame_labels", "controls")
    }
    return base.replace(
        values=np.hstack([part.values for part in sampled]),
        channels=_channels(parts, names),
        units=[unit for part in parts for unit in units_of(part)],
        source=parts[0].source,
        **shared,
    )


def _channels(parts: Sequence[Recording], names: Sequence[str]) -> list[str]:
    uses = Counter(channel for part in parts for channel in set(part.channels or ()))
    channels: list[str] = []
    for part, name in zip(parts, names, strict=True):
        own = part.channels or [str(column + 1) for column in range(part.values.shape[1])]
        # A skeleton finds its channels by name, so they keep theirs.
        is_clear = part.channels and (part.skeleton or all(uses[channel] == 1 for channel in own))
        channels += own if is_clear else [f"{name}:{channel}" for channel in own]
    return distinct(channels)
