"""Text exports of single Xsens sensors: DOT, and MT Manager's."""

import re
from dataclasses import replace

import numpy as np

from latentmotion.io.names import name_key
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.columns import Role
from latentmotion.io.tables.layout import Layout
from latentmotion.io.tables.numbers import read_numbers
from latentmotion.io.tables.roles import describe_columns
from latentmotion.io.tables.sequences import split_sequences
from latentmotion.io.tables.stamps import Clock
from latentmotion.motion.recording import Recording

_BOOKKEEPING = re.compile(
    r"(packet)?counter|(sampletime|status|utc|trigin|clipcount)\w*|year|month|day|hour|minute|second|rssi|"
)
_QUATERNION = re.compile(r"(quat|oriinc|dq)_?(?:q([0-3])|([wxyz]))", re.IGNORECASE)
_UNITS = {"acc": "m/s^2", "freeacc": "m/s^2", "velinc": "m/s", "dv": "m/s", "mag": "a.u."}
_UNITS |= dict.fromkeys(["euler", "roll", "pitch", "yaw"], "deg")
# A DOT sends at most 120 packets a second, so its ticks of a microsecond step by more than an MT's of 100.
_SMALLEST_DOT_STEP = 4000


def is_export(layout: Layout) -> bool:
    keys = set(map(name_key, layout.headings))
    is_old_mt = {"counter", "accx"} <= keys and layout.preamble.find("//") is not None
    return is_old_mt or bool({"packetcounter", "sampletimefine"} & keys)


def read(layout: Layout, options: ReadOptions) -> list[Recording]:
    """The sensor's signals, split and labelled by any columns that the user has added."""
    ticks = _counts(layout, ("sampletimefine",), 2**32)
    is_mt = layout.preamble.find("//") is not None
    if not layout.preamble.rows:
        is_mt = ticks is None or (len(ticks) > 1 and bool(np.median(np.diff(ticks)) < _SMALLEST_DOT_STEP))
    clock = None
    if ticks is not None:
        clock = Clock(ticks / (1e4 if is_mt else 1e6), True, layout.rate)
    elif (counts := _counts(layout, ("packetcounter", "counter"), 2**16)) is not None:
        clock = Clock(counts, False)
    columns = [
        replace(column, name=_name(column.name), unit=column.unit or _unit(column.name, is_mt))
        for column in describe_columns(layout, options)
        if column.role not in (Role.CHANNEL, Role.TEXT) or not _BOOKKEEPING.fullmatch(name_key(column.name))
    ]
    # MT Manager writes a column for every field that was ticked, whether the sensor sent it or not.
    takes = split_sequences(layout.body, columns, clock, layout.rate, options.rate)
    is_sent = np.any([~np.isnan(take.values).all(axis=0) for take in takes], axis=0)
    return [take.take_channels(np.flatnonzero(is_sent).tolist()) if is_sent.any() else take for take in takes]


def _counts(layout: Layout, keys: tuple[str, ...], period: int) -> np.ndarray | None:
    """A counter that runs on past the point where it starts again from zero."""
    columns = [index for index, heading in enumerate(layout.headings) if name_key(heading) in keys]
    counts = read_numbers(layout.body, columns[:1])[:, 0] if columns else None
    if counts is None or np.isnan(counts).any():
        return None
    return np.unwrap(counts, period=period) if counts.max() < period else counts


def _name(heading: str) -> str:
    found = _QUATERNION.fullmatch(heading)
    return f"{found[1]}_q{found[3].lower() if found[3] else 'wxyz'[int(found[2])]}" if found else heading


def _unit(heading: str, is_mt: bool) -> str:
    kind = re.split(r"[_\[]", heading.lower())[0]
    return ("rad/s" if is_mt else "deg/s") if kind == "gyr" else _UNITS.get(kind, "")
