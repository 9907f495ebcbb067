"""Text exports of single Xsens sensors: DOT, and MT Manager's."""

import re

import numpy as np

from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.columns import Column, Role, chosen_roles, name_key, role_of
from latentmotion.io.tables.layout import Layout
from latentmotion.io.tables.numbers import holds_numbers, read_numbers
from latentmotion.io.tables.sequences import read_channels, read_texts, with_clock, with_counter, with_labels
from latentmotion.motion.recording import Recording

_BOOKKEEPING = re.compile(
    r"packetcounter|counter|sampletime\w*|status\w*|utc\w*|year|month|day|hour|minute|second|rssi|trigin\w*|clipcount\w*|"
)
_QUATERNION = re.compile(r"(quat|oriinc|dq)_?(?:q([0-3])|([wxyz]))", re.IGNORECASE)
_UNITS = {
    "acc": "m/s^2",
    "freeacc": "m/s^2",
    "velinc": "m/s",
    "dv": "m/s",
    "mag": "a.u.",
    "euler": "deg",
    "roll": "deg",
    "pitch": "deg",
    "yaw": "deg",
}
# A DOT sends at most 120 packets a second, so its ticks of a microsecond step by more than an MT's of 100.
_SMALLEST_DOT_STEP = 4000


def is_export(layout: Layout) -> bool:
    return bool({"packetcounter", "sampletimefine"} & set(map(name_key, layout.headings)))


def read(layout: Layout, options: ReadOptions) -> Recording:
    body, keys = layout.body, [name_key(heading) for heading in layout.headings]
    counters, ticks = (
        _counts(layout, keys, *clock) for clock in (("packetcounter", 2**16), ("sampletimefine", 2**32))
    )
    is_mt = layout.preamble.find("//") is not None
    if ticks is not None and len(ticks) > 1 and not layout.preamble.rows:
        is_mt = bool(np.median(np.diff(ticks)) < _SMALLEST_DOT_STEP)
    recording = _read_measurements(layout, options, is_mt)
    if ticks is not None:
        return with_clock(recording, body, ticks / (1e4 if is_mt else 1e6), layout.rate)
    if counters is not None:
        return with_counter(recording, body, counters, layout.rate or options.rate)
    return recording.replace(rate=layout.rate)


def _read_measurements(layout: Layout, options: ReadOptions, is_mt: bool) -> Recording:
    """The channels, with any column of labels or people that the user has added."""
    body, chosen = layout.body, chosen_roles(layout.headings, options)
    is_numeric = holds_numbers(body, range(len(layout.headings)))
    roles = [chosen.get(i) or role_of(name) for i, name in enumerate(layout.headings)]
    columns = [
        Column(i, _name(heading), _unit(heading, is_mt))
        for i, heading in enumerate(layout.headings)
        if is_numeric[i] and roles[i] is Role.CHANNEL and not _BOOKKEEPING.fullmatch(name_key(heading))
    ]
    recording = read_channels(body, columns)
    # MT Manager writes a column for every field that was ticked, whether the sensor sent it or not.
    recording = recording.take_channels(np.flatnonzero(~np.isnan(recording.values).all(axis=0)).tolist())
    labels, groups = (
        read_texts(body, [Column(i, "") for i, role in enumerate(roles) if role is wanted])
        for wanted in (Role.LABEL, Role.GROUP)
    )
    return with_labels(recording, labels, groups)


def _counts(layout: Layout, keys: list[str], key: str, period: int) -> np.ndarray | None:
    """A counter that runs on past the point where it starts again from zero."""
    if key not in keys:
        return None
    counts = read_numbers(layout.body, [keys.index(key)])[:, 0]
    if np.isnan(counts).any():
        return None
    return np.unwrap(counts, period=period) if counts.max() < period else counts


def _name(heading: str) -> str:
    found = _QUATERNION.fullmatch(heading)
    return f"{found[1]}_q{found[3].lower() if found[3] else 'wxyz'[int(found[2])]}" if found else heading


def _unit(heading: str, is_mt: bool) -> str:
    kind = re.split(r"[_\[]", heading.lower())[0]
    return ("rad/s" if is_mt else "deg/s") if kind == "gyr" else _UNITS.get(kind, "")
