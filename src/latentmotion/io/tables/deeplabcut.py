"""DeepLabCut's CSV export, for one animal or several."""

import numpy as np

from latentmotion.io.names import spread_names
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.channels import read_channels, with_counter
from latentmotion.io.tables.columns import Column
from latentmotion.io.tables.header import index_names
from latentmotion.io.tables.numbers import holds_numbers, read_numbers
from latentmotion.io.tables.sheet import Sheet, check_widths
from latentmotion.motion.recording import Recording


def find_header(sheet: Sheet) -> int | None:
    parts = sheet.find("bodyparts\t", within=12)
    return parts + 1 if parts is not None and sheet.find("coords\t", within=parts + 2) == parts + 1 else None


def read(sheet: Sheet, header: int, options: ReadOptions) -> Recording:
    """The coordinates. Likelihoods are not movement, but turn doubtful points into gaps if the user asks."""
    coords = [cell.lower() for cell in sheet.filled(header)]
    width = len(coords)
    points = spread_names(sheet.cells(header - 1, width)[:width])
    if (row := sheet.find("individuals\t", within=header)) is not None:
        animals = spread_names(sheet.cells(row, width))
        points = [f"{animal}:{part}" for animal, part in zip(animals, points, strict=False)]
    # Points triangulated from several cameras are in the unit of the calibration, which is not stated.
    unit = "" if "z" in coords else "px"
    columns = [
        Column(i, f"{points[i]}_{axis}", unit) for i, axis in enumerate(coords) if axis in ("x", "y", "z")
    ]
    body = check_widths(sheet[header + 1 + bool(index_names(sheet, header + 1)) :], width)
    recording = read_channels(body, columns)
    scores = {points[i]: i for i, kind in enumerate(coords) if kind == "likelihood"}
    if options.min_likelihood and all(points[column.index] in scores for column in columns):
        likelihoods = read_numbers(body, [scores[points[column.index]] for column in columns])
        recording = recording.replace(
            values=np.where(likelihoods >= options.min_likelihood, recording.values, np.nan)
        )
    if not holds_numbers(body, [0])[0]:
        return recording
    return with_counter(recording, body, read_numbers(body, [0])[:, 0], options.rate)
