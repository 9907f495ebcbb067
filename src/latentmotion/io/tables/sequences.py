"""From a table's columns to its recordings."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from latentmotion.io.checks import NoRecordingError
from latentmotion.io.tables.channels import read_channels, with_clock, with_counter
from latentmotion.io.tables.columns import Column, Role
from latentmotion.io.tables.labels import read_names
from latentmotion.io.tables.long_form import name_points, point_names, telling_columns, widened
from latentmotion.io.tables.numbers import holds_numbers
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.tables.stamps import Clock
from latentmotion.messages import listed, warn
from latentmotion.motion.recording import Recording

_KEYS = (Role.SEQUENCE, Role.FILE, Role.GROUP)


def split_sequences(
    body: Sheet, columns: list[Column], clock: Clock | None, rate: float | None, given_rate: float | None
) -> list[Recording]:
    """One recording for each sequence in the table. `rate` is the file's own, `given_rate` the user's."""
    texts = {column: _read_texts(body, column) for column in columns if column.role in (*_KEYS, Role.LABEL)}
    keys = [_carried_down(texts[column]) for role in _KEYS for column in texts if column.role is role]
    labels, groups = (
        next((texts[column] for column in texts if column.role is role), None)
        for role in (Role.LABEL, Role.GROUP)
    )
    telling = telling_columns(body, columns, [clock.stamps, *keys, *texts.values()]) if clock else []
    points = point_names(body, telling) if clock and name_points(telling, clock.stamps) else None
    if points is None:
        keys += [_read_texts(body, column) for column in telling]
    whole = _read_whole(body, [column for column in columns if column not in telling])
    pieces = _pieces(len(body), keys, clock.stamps if clock else None, labels, is_long=points is not None)
    recordings = []
    for rows, name in zip(pieces, _names(body, pieces, keys[0] if keys else None), strict=True):
        piece = whole if len(pieces) == 1 else _rows_of(whole, rows).replace(source=name)
        piece = _with_labels(piece, *(None if cells is None else cells[rows] for cells in (labels, groups)))
        if clock and points is not None:
            piece, firsts = widened(piece, body.take(rows.tolist()), clock.stamps[rows], points[rows])
            rows = rows[firsts]
        if clock is None:
            recordings.append(piece.replace(rate=rate))
        elif clock.is_seconds:
            recordings.append(with_clock(piece, body.take(rows.tolist()), clock.stamps[rows], clock.rate))
        else:
            own = body.take(rows.tolist())
            recordings.append(with_counter(piece, own, clock.stamps[rows], rate or given_rate))
    return recordings


def _read_whole(body: Sheet, columns: list[Column]) -> Recording:
    """The channels and controls of all rows. A column of numbers that turns out to name no point is one."""
    unused = [column for column in columns if column.role is Role.POINT]
    is_numeric = dict(zip(unused, holds_numbers(body, [column.index for column in unused]), strict=True))
    columns = [replace(column, role=Role.CHANNEL) if is_numeric.get(column) else column for column in columns]
    having = {role: [column for column in columns if column.role is role] for role in Role}
    if not having[Role.CHANNEL]:
        raise NoRecordingError(f"{body.name}: has no column of measurements")
    if left_out := having[Role.TEXT] + having[Role.POINT] + having[Role.LABEL][1:]:
        names = (column.name or f"column {column.index + 1}" for column in left_out)
        warn(f"{body.name}: left out, as not measurements: {listed(names)}")
    controls = read_channels(body, having[Role.CONTROL]).values if having[Role.CONTROL] else None
    return read_channels(body, having[Role.CHANNEL]).replace(controls=controls)


def _rows_of(whole: Recording, rows: np.ndarray) -> Recording:
    controls = None if whole.controls is None else whole.controls[rows]
    return whole.replace(values=whole.values[rows], controls=controls)


def _read_texts(body: Sheet, column: Column) -> np.ndarray:
    return np.array(read_names(body, column.index, has_gaps=column.role is Role.LABEL))


def _pieces(
    n_rows: int, keys: list[np.ndarray], stamps: np.ndarray | None, labels: np.ndarray | None, is_long: bool
) -> list[np.ndarray]:
    """The rows of each sequence. A take's number is often used again, for another action or further down."""
    members: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*keys, strict=True)):
        members.setdefault(key, []).append(row)
    pieces = []
    for rows in [np.array(rows) for rows in members.values()] or [np.arange(n_rows)]:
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


def _with_labels(piece: Recording, labels: np.ndarray | None, groups: np.ndarray | None) -> Recording:
    if groups is not None:
        piece = piece.replace(group=str(groups[0]) or None)
    if labels is None:
        return piece
    is_one = (labels[1:] == labels[0]).all() or (labels[1:] == "").all()
    return piece.replace(label=str(labels[0]) or None) if is_one else piece.replace(frame_labels=labels)
