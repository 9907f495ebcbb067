"""Recordings as delimited text that reads back the same and is safe to open in a spreadsheet."""

import csv
import io
from pathlib import Path

import numpy as np

from latentmotion.io.names import escape, is_marked
from latentmotion.io.tables.columns import Role, hinted_clock, role_of
from latentmotion.io.tables.numbers import is_word
from latentmotion.io.text import write_text
from latentmotion.io.unit_names import known_unit, split_unit
from latentmotion.motion.recording import Recording, names_of, units_of


def format_rows(values: np.ndarray, separator: str) -> list[str]:
    """Each row with the shortest digits that read back as the same numbers."""
    return [separator.join(map(repr, row.tolist())).replace("nan", "NaN") for row in values]


def write_table(path: Path, recording: Recording) -> None:
    write_text(path, format_table(recording, "," if path.suffix.lower() == ".csv" else "\t"))


def format_table(recording: Recording, separator: str = ",") -> str:
    """The time, the channels, then any controls, label and group. Bare values get no header."""
    n_frames, units, numbers = len(recording), units_of(recording), [recording.values]
    headings = list(map(_heading, names_of(recording), units, recording.values.T))
    if recording.times is not None:
        is_plain = recording.rate and recording.rate > 1 and n_frames > 1
        headings.insert(0, "time" if is_plain else "time (s)")
        numbers.insert(0, recording.times.round(9))
    if recording.controls is not None:
        headings += [f"control_{column + 1}" for column in range(recording.controls.shape[1])]
        numbers.append(recording.controls)
    labels = recording.frame_labels if recording.frame_labels is not None else [recording.label] * n_frames
    texts = {"label": labels, "group": [recording.group] * n_frames}
    texts = {heading: cells for heading, cells in texts.items() if any(cell is not None for cell in cells)}
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator, lineterminator="\n")
    looks_like_counter = n_frames > 1 and (recording.values[:-1, 0] + 1 == recording.values[1:, 0]).all()
    if recording.channels or any(units) or texts or len(numbers) > 1 or looks_like_counter:
        writer.writerow([*headings, *texts])
    for row, *cells in zip(format_rows(np.column_stack(numbers), separator), *texts.values(), strict=True):
        output.write(row + (separator if cells else "\n"))
        if cells:
            writer.writerow("" if cell is None else escape(cell) for cell in cells)
    return output.getvalue()


def _heading(name: str, unit: str, values: np.ndarray) -> str:
    """A name that would read as a clock, a number or a comment is marked as text."""
    heading = escape(name)
    if known_unit(unit) or split_unit(name)[0] != name:
        heading += f" ({unit if known_unit(unit) else '-'})"
    is_clock = hinted_clock(heading) and (values[1:] > values[:-1]).all()
    is_plain = role_of(name) is Role.CHANNEL and is_word(name) and not name.startswith(("#", "%", "//"))
    if is_marked(heading) or (is_plain and not is_clock):
        return heading
    return f"'{heading} (-)" if heading.endswith("'") else f"'{heading}"  # Two would read as quotes.
