"""Vicon Nexus's text export: a section for trajectories, one for devices and so on, each at its own rate."""

from itertools import pairwise

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.names import channel_name, name_key, spread_names, without_subject
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.channels import read_channels, with_clock
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.numbers import header_number, is_number, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.io.unit_names import spell_unit
from latentmotion.messages import listed, quoted
from latentmotion.motion.recording import Recording

# In the order in which one is chosen by default.
_SECTIONS = ("trajectories", "model outputs", "joints", "segments", "objects", "devices")
_OTHER_SECTIONS = ("events", "gait cycle parameters", "analysis", "trajectory count")


def _title_of(sheet: Sheet, row: int) -> str | None:
    title = sheet.rows[row].strip().lower()
    return title if title in _SECTIONS + _OTHER_SECTIONS else None


def find_header(sheet: Sheet) -> int | None:
    rows = range(min(len(sheet) - 1, 12))
    return next((row for row in rows if _title_of(sheet, row) and _opens_a_section(sheet, row + 1)), None)


def _opens_a_section(sheet: Sheet, row: int) -> bool:
    """A title is followed by a rate or, in the sections that hold no frames, by the columns' names."""
    cells = sheet.filled(row)
    if [cell.lower() for cell in cells[:2]] == ["subject", "context"]:
        return True
    return is_number(cells[0]) and [cell.lower() for cell in cells[1:]] in ([], ["hz"])


def read(sheet: Sheet, top: int, options: ReadOptions) -> Recording:
    """The sections that `field` lists, or "all", joined on time; by default the trajectories."""
    starts = [row for row in range(top, len(sheet)) if sheet.rows[row][0].isalpha() and _title_of(sheet, row)]
    sections = {_title_of(sheet, start): sheet[start:stop] for start, stop in pairwise([*starts, len(sheet)])}
    present = [title for title in _SECTIONS if title in sections]
    if len(sections) < len(starts) or not present:
        raise sheet.error(top, "the export has no section of motion, or has one twice")
    asked = [title.strip().lower() for title in (options.field or present[0]).split(",")]
    asked = present if asked == ["all"] else asked
    if absent := [title for title in asked if title not in present]:
        raise InputError(f"{sheet.name}: has no section {quoted(absent[0])}; it has {listed(present, 6)}")
    parts = [_read_section(sections[title]) for title in asked]
    if len(parts) == 1:
        return parts[0]
    from latentmotion.io.collection.joining import join_on_time

    return join_on_time(parts, asked)


def _read_section(section: Sheet) -> Recording:
    header = section.find("frame\t", "field #", within=5)
    if header is None or header < 3:
        raise section.error(0, "this section lacks its rate or the rows that name its columns")
    rate = header_number(section, 1, section.cells(1)[0], is_rate=True)
    if not rate:
        raise section.error(1, "this section states no rate")
    components = section.filled(header)
    width = len(components)
    n_counters = 2 if width > 1 and name_key(components[1]) == "subframe" else 1
    has_units = header + 1 < len(section) and not section.cells(header + 1)[0]
    units = section.cells(header + 1, width) if has_units else [""] * width
    names = spread_names(section.cells(header - 1, width)[:width])
    names = without_subject(names, names)
    columns = [
        Column(i, channel_name(names[i], components[i]), spell_unit(units[i]))
        for i in range(n_counters, width)
    ]
    body = check_widths(section[header + 1 + has_units :], width, shortest=n_counters, step=3)
    recording = read_channels(body, columns)
    counters = read_numbers(body, range(n_counters))
    subframes = counters[:, 1] if n_counters == 2 else np.zeros(len(body))
    return with_clock(
        recording, body, ((counters[:, 0] - 1) * (subframes.max() + 1) + subframes) / rate, rate
    )
