"""Qualisys Track Manager's TSV export of 3-D markers."""

import numpy as np

from latentmotion.io.checks import check_declared
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.channels import read_channels, with_clock
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.numbers import header_number, is_number, is_word, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.motion.recording import Recording

# Each event takes a row of the header.
_LONGEST_HEADER = 1000


def find_header(sheet: Sheet) -> int | None:
    """The row of names. An export with other columns than frame, time and places is a plain table."""
    if sheet.find("no_of_frames\t", within=4) is None:
        return None
    row = sheet.find("marker_names\t", within=_LONGEST_HEADER)
    return row if row is not None and _n_leading(sheet, row) in (0, 2) else None


def _n_leading(sheet: Sheet, header: int) -> int:
    """How many columns stand before the markers."""
    sample = sheet[header + 1 :].sample()
    width = max((len(sample.filled(row)) for row in range(len(sample))), default=0)
    return width - 3 * len(sheet.filled(header)[1:])


def read(sheet: Sheet, header: int, options: ReadOptions) -> Recording:
    """Places in millimetres. A hidden marker is written as NULL, or as three zeros."""
    names, first = sheet.filled(header)[1:], _n_leading(sheet, header)
    start = header + 1
    while start < min(len(sheet), header + 3) and all(map(is_word, sheet.filled(start))):
        start += 1  # the kinds of the trajectories, and the columns' headings
    channels = [f"{name}_{axis}" for name in names for axis in "xyz"]
    body = check_widths(sheet[start:], first + len(channels))
    recording = read_channels(body, [Column(i, name, "mm") for i, name in enumerate(channels, first)])
    is_seen = recording.values.reshape(len(body), -1, 3).any(axis=2).repeat(3, axis=1)
    recording = recording.replace(values=np.where(is_seen, recording.values, np.nan))
    stated = {cells[0].lower(): (row, cells[1]) for row in range(header) if (cells := sheet.cells(row, 2))}
    row, count = stated["no_of_frames"]
    check_declared(sheet.place(row), header_number(sheet, row, count), len(body))
    row, frequency = stated.get("frequency", (0, ""))
    # Under an external trigger the frequency is "EXT".
    rate = header_number(sheet, row, frequency, is_rate=True) or None if is_number(frequency) else None
    if not first:
        return recording.replace(rate=rate)
    return with_clock(recording, body, read_numbers(body, [1])[:, 0], rate)
