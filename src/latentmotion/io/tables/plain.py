"""Plain tables: a column per channel, and perhaps a clock, labels and many sequences."""

from dataclasses import replace

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.messages import NoRecordingError, listed, quoted, warn
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.columns import Column, Role, choices_in, chosen_roles, role_of
from latentmotion.io.tables.csv_writer import unescape
from latentmotion.io.tables.layout import Layout
from latentmotion.io.tables.numbers import holds_numbers, parse_number, read_numbers
from latentmotion.io.tables.sequences import split_sequences
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.tables.stamps import is_clock_text
from latentmotion.io.units import spell_unit, split_unit
from latentmotion.motion.recording import Recording

_NAMING = (Role.SEQUENCE, Role.FILE, Role.LABEL, Role.GROUP, Role.POINT)


def read_plain(layout: Layout, options: ReadOptions) -> list[Recording]:
    columns = _describe(layout, options)
    body = layout.body
    if not any(column.role is Role.CHANNEL for column in columns):
        raise NoRecordingError(f"{body.name}: has no column of measurements")
    if not any(column.role in (Role.TIME, Role.COUNTER) for column in columns):
        body = _with_lost_frames(layout)
    recordings = split_sequences(body, columns, layout.rate, options.rate)
    if not any(layout.headings) and options.time_column is None and not options.channels:
        _warn_of_ramp(recordings[0])
    return recordings


def _describe(layout: Layout, options: ReadOptions) -> list[Column]:
    """The columns that are of use, each with its role."""
    body, headings = layout.body, layout.headings
    chosen = chosen_roles(headings, options)
    for role, choice in choices_in(options).items():
        # With a manifest, the column may be the manifest's.
        if role not in chosen.values() and (options.manifest is None or role is Role.TIME):
            known = listed(filter(None, headings)) or "no header"
            raise InputError(f"{body.name}: has no column {quoted(choice)}; it has {known}")
    columns, left_out, has_header = [], [], any(headings[1:])
    for index, is_numeric in enumerate(holds_numbers(body, range(len(headings)))):
        name, unit = split_unit(headings[index])
        column = Column(index, unescape(name), spell_unit(layout.units[index]) or unit)
        if index in chosen:
            columns.append(replace(column, role=chosen[index], unit=column.unit or "s" * (not name)))
        elif is_numeric and not has_header and not name:
            columns.append(column)
        elif found := _role_by_content(body, column, headings[index], is_numeric):
            if found not in chosen.values():
                columns.append(replace(column, role=found))
            elif found not in (Role.TIME, Role.COUNTER):
                left_out.append(name)
        elif not is_numeric:
            left_out.append(name or f"column {index + 1}")
    if left_out:
        warn(f"{body.name}: left out, as not measurements: {listed(left_out)}")
    return columns


def _role_by_content(body: Sheet, column: Column, heading: str, is_numeric: bool) -> Role | None:
    """The role that the heading suggests, if the cells bear it out; None for a column of no use."""
    role = role_of(heading)
    if column.unit and role not in (Role.TIME, Role.CONTROL):
        role = Role.CHANNEL
    if role in _NAMING:
        numbers = [parse_number(cell) for cell in set(body.texts(column.index))] if is_numeric else [None]
        if None in numbers:
            return role
    elif not is_numeric:
        return role if role is Role.TIME and is_clock_text(body.cells(0)[column.index]) else None
    if role in (Role.CHANNEL, Role.CONTROL) and column.name:
        return role
    values = read_numbers(body, [column.index])[:, 0]
    return None if np.isnan(values).all() else _role_of_numbers(role, column, values)


def _role_of_numbers(role: Role, column: Column, values: np.ndarray) -> Role:
    """`T` is also a temperature, `index` a finger and `marker` an event."""
    steps = np.diff(values) if len(values) > 1 else np.ones(1)
    if role is Role.CHANNEL:
        is_meant = column.index == 0 and (steps == 1).all()
        return Role.COUNTER if is_meant else role
    if role is Role.TIME:
        is_meant = column.name.lower() != "t" or np.mean(steps < 0) <= 0.2
    elif (np.nan_to_num(values) % 1).any():
        is_meant = False
    elif role is Role.COUNTER:
        is_meant = np.mean(steps < 0) <= 0.1 or np.mean(steps == 1) >= 0.4
    else:
        is_meant = role is not Role.POINT or np.mean(steps != 0) > 0.5
    return role if is_meant else Role.CHANNEL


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


def _warn_of_ramp(recording: Recording) -> None:
    steps = np.diff(recording.values[:, :2], axis=0)
    if len(steps) >= 10 and steps.shape[1] == 2:
        is_even = (np.abs(steps - steps.mean(axis=0)) <= 0.1 * steps.mean(axis=0)).all(axis=0) & (
            steps[0] > 0
        )
        if is_even[0] and not is_even[1]:
            warn(
                f"{recording.name}: column 1 rises evenly but is read as a channel; "
                "if it is seconds, set time_column to 1"
            )
