"""What each column of a plain table is for: what its heading suggests, if its cells bear that out."""

from dataclasses import replace

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.names import name_key, unescape
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.columns import Column, Role, choices_in, chosen_roles, hinted_clock, role_of
from latentmotion.io.tables.labels import NULL_CLASSES
from latentmotion.io.tables.layout import Layout
from latentmotion.io.tables.numbers import holds_numbers, is_number, parse_number, read_numbers
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.tables.stamps import is_clock_text
from latentmotion.io.unit_names import spell_unit, split_unit
from latentmotion.messages import listed, quoted

# Fewer rows than this may rise by chance.
FEWEST_RISING = 10
_NAMING = (Role.SEQUENCE, Role.FILE, Role.LABEL, Role.GROUP, Role.POINT)
_CLOCKS = (Role.TIME, Role.COUNTER)
_WITH_UNITS = (Role.TIME, Role.CONTROL)


def describe_columns(layout: Layout, options: ReadOptions) -> list[Column]:
    """The columns that hold anything, each with its role."""
    chosen = _chosen(layout, options)
    columns = [
        Column(index, name, spell_unit(layout.units[index]) or unit)
        for index, (name, unit) in enumerate(map(split_unit, map(unescape, layout.headings)))
    ]
    roles = _find_roles(layout, [column for column in columns if column.index not in chosen])
    described = []
    for column in columns:
        if column.index in chosen:
            described.append(
                replace(column, role=chosen[column.index], unit=column.unit or "s" * (not column.name))
            )
            continue
        role = roles[column.index]
        if role in chosen.values():
            role = None if role in _CLOCKS else Role.TEXT
        # FreeMoCap's measure of its own quality, and often empty.
        if role and name_key(column.name) != "reprojectionerror":
            described.append(replace(column, role=role))
    return described


def _find_roles(layout: Layout, columns: list[Column]) -> dict[int, Role | None]:
    """By each column's index. Those that need a look at all their numbers are read in one pass."""
    body, headings = layout.body, layout.headings
    n_levels = next((index for index, heading in enumerate(headings) if heading), 0)
    is_bare = not any(headings[1:])
    head = [body.cells(row) for row in range(min(len(body), FEWEST_RISING))]
    roles: dict[int, Role | None] = {}
    doubts = []
    for column, is_numeric in zip(columns, holds_numbers(body, [c.index for c in columns]), strict=True):
        index = column.index
        if index < n_levels:
            roles[index] = _role_of_index(body, column, is_numeric, is_last=index == n_levels - 1)
        elif is_numeric and not column.name and is_bare:
            roles[index] = Role.CHANNEL
        else:
            role = role_of(headings[index])
            column = replace(column, role=Role.CHANNEL if column.unit and role not in _WITH_UNITS else role)
            hint = _hint(headings[index], column, [cells[index] for cells in head])
            roles[index] = _evident_role(body, column, hint, is_numeric, head[0][index])
            doubts += [] if roles[index] else [(column, hint)]
    table: list[np.ndarray] = (
        list(read_numbers(body, [column.index for column, _ in doubts]).T) if doubts else []
    )
    for (column, hint), values in zip(doubts, table, strict=True):
        roles[column.index] = _role_by_values(column, hint, values)
    return roles


def _chosen(layout: Layout, options: ReadOptions) -> dict[int, Role]:
    chosen = chosen_roles(layout.headings, options)
    for role, choice in choices_in(options).items():
        # With a manifest, the column may be the manifest's.
        if role not in chosen.values() and (options.manifest is None or role is Role.TIME):
            known = listed(filter(None, layout.headings)) or "no header"
            raise InputError(f"{layout.body.name}: has no column {quoted(choice)}; it has {known}")
    return chosen


def _holds_times(body: Sheet, column: Column) -> bool:
    return any(map(is_clock_text, body.sample().texts(column.index)))


def _role_of_index(body: Sheet, column: Column, is_numeric: bool, *, is_last: bool) -> Role | None:
    """pandas and R leave the first columns unnamed: the rows' numbers or times, after any keys of takes."""
    if not is_numeric and _holds_times(body, column):
        return Role.TIME
    if not is_last and 2 * len(set(body.texts(column.index))) <= len(body):
        return Role.SEQUENCE
    if not is_numeric:
        return Role.TEXT
    values = read_numbers(body, [column.index])[:, 0]
    if np.isnan(values).all():
        return None
    is_index = not (values % 1).any() or (np.diff(values) > 0).mean() >= 0.9
    return Role.COUNTER if is_index else Role.CHANNEL


def _hint(heading: str, column: Column, firsts: list[str]) -> Role | None:
    """The clock that the heading hints at, unless the first cells already show that it is none."""
    hint = hinted_clock(f"{heading} ({column.unit})" if column.unit and heading[-1:] not in ")]" else heading)
    if hint is None or is_clock_text(firsts[-1]):
        return hint
    numbers = np.array([parse_number(cell) for cell in firsts], float)
    return hint if len(numbers) == FEWEST_RISING and (np.diff(numbers) > 0).all() else None


def _evident_role(
    body: Sheet, column: Column, hint: Role | None, is_numeric: bool, first: str
) -> Role | None:
    """The role, if it is clear without the column's numbers. Its own `role` and `hint` are the heading's."""
    role = column.role
    if role in _NAMING:
        texts = set(body.texts(column.index)) if is_numeric else set()
        is_named = role is Role.LABEL and any(text.lower() in NULL_CLASSES for text in texts)
        return role if not is_numeric or is_named or None in map(parse_number, texts) else None
    if not is_numeric:
        return Role.TIME if Role.TIME in (role, hint) and _holds_times(body, column) else Role.TEXT
    if role is Role.TIME:
        return role if column.name.lower() != "t" and is_number(first) else None
    return role if role is not Role.COUNTER and column.name and not hint else None


def _role_by_values(column: Column, hint: Role | None, values: np.ndarray) -> Role | None:
    """None for a column that is empty and no channel."""
    role = column.role
    if np.isnan(values).all():
        return role if role is Role.CHANNEL and column.name else None
    steps = np.diff(values) if len(values) > 1 else np.ones(1)
    if hint and role not in _CLOCKS and (steps > 0).all():
        return hint if hint is Role.TIME or not (values % 1).any() else Role.CHANNEL
    return role if _fits(role, column, values, steps) else Role.CHANNEL


def _fits(role: Role, column: Column, values: np.ndarray, steps: np.ndarray) -> bool:
    """`T` is also a temperature, `index` a finger and `marker` an event."""
    if role is Role.TIME:
        return column.name.lower() != "t" or bool(np.mean(steps < 0) <= 0.2)
    if (np.nan_to_num(values) % 1).any():
        return False
    if role is Role.COUNTER:
        is_rising = np.mean(steps < 0) <= 0.1 or np.mean(steps == 1) >= 0.4
        return bool(is_rising and np.isnan(values).mean() < 0.5)
    return True
