"""Plain tables: a column per channel, and perhaps a clock, labels and many sequences."""

from dataclasses import replace

import numpy as np

from latentmotion.io.checks import NoRecordingError
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.columns import Column, Role
from latentmotion.io.tables.layout import Layout
from latentmotion.io.tables.numbers import read_numbers
from latentmotion.io.tables.roles import FEWEST_RISING, describe_columns
from latentmotion.io.tables.sequences import split_sequences
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.tables.stamps import check_one_rate, find_clock
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording


def read_plain(layout: Layout, options: ReadOptions) -> list[Recording]:
    if options.time_column is None:
        check_one_rate(layout.body, layout.headings)
    columns, body = describe_columns(layout, options), layout.body
    if not any(column.role in (Role.CHANNEL, Role.POINT) for column in columns) or _is_notes(layout, columns):
        raise NoRecordingError(f"{body.name}: has no column of measurements")
    if not any(layout.headings) and options.time_column is None and not options.channels:
        columns = _with_unnamed_clock(body, columns)
    if not any(column.role in (Role.TIME, Role.COUNTER) for column in columns):
        body = _with_lost_frames(layout)
    return split_sequences(body, columns, find_clock(body, columns), layout.rate, options.rate)


def _is_notes(layout: Layout, columns: list[Column]) -> bool:
    """Rows such as `Height,180`, or a row for each person, describe takes and are none."""
    roles = [column.role for column in columns]
    is_pairs = not any(layout.headings) and roles == [Role.TEXT, Role.CHANNEL]
    keys = [c for c in columns if c.role is Role.GROUP or c.name.lower() == "name"]
    keys = columns[:1] if is_pairs else keys
    is_keyed = any(len(set(layout.body.texts(key.index))) == len(layout.body) for key in keys)
    has_clock = any(c.role in (Role.TIME, Role.COUNTER) and c.name for c in columns)
    return is_keyed and not has_clock and (is_pairs or len(layout.body) > 1)


def _with_unnamed_clock(body: Sheet, columns: list[Column]) -> list[Column]:
    """A first column that numbers the rows is a counter. Any other even rise may be a measurement too."""
    channels = [column for column in columns if column.role is Role.CHANNEL][:3]
    if len(body) < FEWEST_RISING or len(channels) < 2:
        return columns
    values = read_numbers(body, [column.index for column in channels])
    steps = np.diff(values, axis=0)
    mean = steps.mean(axis=0)
    is_ramp = (np.abs(steps - mean) < 0.1 * mean).all(axis=0)
    is_counter = values[0, 0] in (0, 1) and (steps[:, 0] == 1).all() and not is_ramp[-1]
    if is_counter:
        warn(f"{body.name}: column {channels[0].index + 1} numbers the rows, and is left out")
        columns = [replace(c, role=Role.COUNTER) if c is channels[0] else c for c in columns]
    if is_ramp[int(is_counter)] and not is_ramp[-1]:
        number = channels[int(is_counter)].index + 1
        warn(
            f"{body.name}: column {number} rises evenly but is read as a channel; "
            f"if it is seconds, set time_column to {number}"
        )
    return columns


def _with_lost_frames(layout: Layout) -> Sheet:
    """Without a clock, rows of bare separators inside the data are frames, unless one stands alone."""
    body, width = layout.body, len(layout.headings)
    top = layout.preamble.lines[-1] if any(layout.headings) else body.lines[0]
    inside = {line for line in body.bare_lines if top < line < body.lines[-1]}
    lost = {line for line in inside if line - 1 in inside or line + 1 in inside}
    if lone := {line for line in inside - lost if line > body.lines[0]}:
        warn(f"{body.name}, line {min(lone)}: an empty row is left out; for a lost frame, write NaN")
    if not lost:
        return body
    rows = sorted([*zip(body.lines, body.rows, strict=True), *((line, "\t" * (width - 1)) for line in lost)])
    return replace(body, lines=[line for line, _ in rows], rows=[row for _, row in rows])
