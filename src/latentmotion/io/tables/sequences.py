"""From a table's columns to its recordings."""

from collections import Counter
from itertools import pairwise

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.clock import is_even, rate_of, warn_of_jumps
from latentmotion.io.frame_rows import distinct
from latentmotion.io.messages import quoted, warn
from latentmotion.io.tables.columns import Column, Role
from latentmotion.io.tables.csv_writer import unescape
from latentmotion.io.tables.layout import channel_name
from latentmotion.io.tables.numbers import read_numbers
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.tables.stamps import read_stamps
from latentmotion.motion.recording import Recording

# A long table whose points each appear in few frames would grow out of all proportion as a wide one.
_SPARSEST = 50


def read_channels(body: Sheet, columns: list[Column]) -> Recording:
    """The values, names and units of these columns."""
    if not body.rows or not columns:
        raise InputError(f"{body.name}: has a header, but no {'channels' if body.rows else 'rows'}")
    is_named = any(column.name for column in columns)
    names = distinct(column.name or f"column {column.index + 1}" for column in columns)
    units = [column.unit for column in columns]
    values = read_numbers(body, [column.index for column in columns])
    return Recording(values, names if is_named else None, units if any(units) else None, source=body.name)


def with_clock(recording: Recording, body: Sheet, times: np.ndarray, rate: float | None) -> Recording:
    """The recording with these stamps in seconds, and the rate that the file states or that they show."""
    if np.isnan(times).any():
        raise body.error(int(np.isnan(times).argmax()), "has no time or frame number")
    if (backwards := np.flatnonzero(np.diff(times) < 0)).size:
        raise body.error(
            backwards[0] + 1, "the time goes backwards; a table of takes needs a sequence_column"
        )
    shown = rate_of(times)
    if rate and shown and abs(shown / rate - 1) > 0.05 and is_even(times):
        warn(f"{recording.name}: states {rate:g} Hz, but its rows come at {shown:g} Hz, which is used")
        rate = shown
    rate = rate or shown
    if rate:
        warn_of_jumps(recording.name, times, rate)
    return recording.replace(rate=rate, times=times)


def with_counter(recording: Recording, body: Sheet, counts: np.ndarray, rate: float | None) -> Recording:
    """The recording with the times that a frame counter gives, if there is a rate and the counter rises."""
    steps = np.diff(counts)
    if rate is None or not len(steps) or not (steps > 0).all():
        return recording.replace(rate=rate)
    return with_clock(
        recording, body, (counts - counts[0]) / np.quantile(steps, 0.25, method="lower") / rate, rate
    )


def split_sequences(
    body: Sheet, columns: list[Column], rate: float | None, given_rate: float | None
) -> list[Recording]:
    """One recording for each sequence in the table. `rate` is the file's own, `given_rate` the user's."""
    having = {role: [column for column in columns if column.role is role] for role in Role}
    whole = read_channels(body, having[Role.CHANNEL])
    if having[Role.CONTROL]:
        whole = whole.replace(controls=read_channels(body, having[Role.CONTROL]).values)
    stamps, is_seconds = _clock(body, having[Role.TIME], having[Role.COUNTER])
    keys = [
        read_texts(body, [column])
        for role in (Role.SEQUENCE, Role.FILE, Role.GROUP)
        for column in having[role]
    ]
    labels, groups, points = (read_texts(body, having[role]) for role in (Role.LABEL, Role.GROUP, Role.POINT))
    pieces = _pieces(len(body), [key for key in keys if key is not None], stamps, labels, points is not None)
    recordings = []
    for rows, name in zip(pieces, _names(body, pieces, keys[0] if keys else None), strict=True):
        piece = whole.replace(
            values=whole.values[rows],
            controls=None if whole.controls is None else whole.controls[rows],
            source=name,
        )
        piece = with_labels(piece, *(None if texts is None else texts[rows] for texts in (labels, groups)))
        if points is not None and stamps is not None and len(set(stamps[rows])) < len(rows):
            piece, firsts = _widened(piece, body.take(rows.tolist()), stamps[rows], points[rows])
            rows = rows[firsts]
        if stamps is None:
            recordings.append(piece.replace(rate=rate))
        elif is_seconds:
            recordings.append(with_clock(piece, body.take(rows.tolist()), stamps[rows], None))
        else:
            recordings.append(with_counter(piece, body.take(rows.tolist()), stamps[rows], rate or given_rate))
    return recordings


def _clock(body: Sheet, times: list[Column], counters: list[Column]) -> tuple[np.ndarray | None, bool]:
    """The first clock in seconds that moves, or else the first other one."""
    clocks = [read_stamps(body, column) for column in times]
    clocks += [(read_numbers(body, [column.index])[:, 0], False) for column in counters[:1]]
    moving = [clock for clock in clocks if len(body) == 1 or np.ptp(clock[0]) > 0]
    return max(moving, key=lambda clock: clock[1], default=(None, False))


def read_texts(body: Sheet, columns: list[Column]) -> np.ndarray | None:
    """The first column's cells. Those that differ only in letter case get their commonest spelling."""
    if not columns:
        return None
    texts = body.texts(columns[0].index)
    spellings = {text.casefold(): unescape(text) for text, _ in reversed(Counter(texts).most_common())}
    return np.array([spellings[text.casefold()] for text in texts])


def _pieces(
    n_rows: int, keys: list[np.ndarray], stamps: np.ndarray | None, labels: np.ndarray | None, is_long: bool
) -> list[np.ndarray]:
    """The rows of each sequence. A take's number is often used again, for another action or further down."""
    members: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*map(_carried_down, keys), strict=True)):
        members.setdefault(key, []).append(row)
    pieces = []
    for rows in map(np.array, members.values() or [range(n_rows)]):
        is_new = np.diff(rows) > 1
        if stamps is not None:
            is_new |= labels is not None and labels[rows[1:]] != labels[rows[:-1]]
            is_new &= (np.diff(stamps[rows]) < 0) & (not is_long)
        pieces += [rows[start:stop] for start, stop in pairwise([0, *np.flatnonzero(is_new) + 1, len(rows)])]
    return sorted(pieces, key=lambda rows: rows[0])


def _carried_down(texts: np.ndarray) -> np.ndarray:
    """Spreadsheets often name a sequence in its first row only."""
    return texts[np.maximum.accumulate(np.where(texts != "", np.arange(len(texts)), 0))]


def _names(body: Sheet, pieces: list[np.ndarray], keys: np.ndarray | None) -> list[str]:
    if len(pieces) == 1:
        return [body.name]
    ids = ["" if keys is None else keys[rows[0]] for rows in pieces]
    uses = Counter(ids)
    return [
        f"{body.name}#{key if key and uses[key] == 1 else f'line{body.lines[rows[0]]}'}"
        for key, rows in zip(ids, pieces, strict=True)
    ]


def with_labels(piece: Recording, labels: np.ndarray | None, groups: np.ndarray | None) -> Recording:
    if groups is not None:
        piece = piece.replace(group=str(groups[0]) or None)
    if labels is None:
        return piece
    is_one = (labels[1:] == labels[0]).all() or (labels[1:] == "").all()
    return piece.replace(label=str(labels[0]) or None) if is_one else piece.replace(frame_labels=labels)


def _widened(
    piece: Recording, body: Sheet, stamps: np.ndarray, points: np.ndarray
) -> tuple[Recording, np.ndarray]:
    """A row per frame and point, as a row per frame; and the first row of each frame."""
    _, firsts, frames = np.unique(stamps, return_index=True, return_inverse=True)
    places = {point: place for place, point in enumerate(dict.fromkeys(points))}
    slots = frames * len(places) + np.array([places[point] for point in points])
    if len(repeats := np.setdiff1d(np.arange(len(slots)), np.unique(slots, return_index=True)[1])):
        raise body.error(repeats[0], f"{quoted(points[repeats[0]])} appears twice in one frame")
    if len(firsts) * len(places) > _SPARSEST * len(slots):
        raise body.error(0, "most points are missing from most frames")
    values = np.full((len(firsts) * len(places), piece.values.shape[1]), np.nan)
    values[slots] = piece.values
    wide = piece.replace(
        values=values.reshape(len(firsts), -1),
        channels=[channel_name(point, name) for point in places for name in piece.channels or ()],
        units=piece.units and list(piece.units) * len(places),
        frame_labels=None if piece.frame_labels is None else piece.frame_labels[firsts],
        controls=None if piece.controls is None else piece.controls[firsts],
    )
    return wide, firsts
