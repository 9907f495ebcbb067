"""Which exporter wrote a table."""

from pathlib import Path

from latentmotion.io.checks import NoRecordingError
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables import captury, deeplabcut, mot, motive, qualisys, trc, vicon, xsens
from latentmotion.io.tables.excel import load_workbook
from latentmotion.io.tables.layout import find_layout
from latentmotion.io.tables.plain import read_plain
from latentmotion.io.tables.sheet import Sheet
from latentmotion.io.tables.splitting import split_text
from latentmotion.io.text import read_text
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".tab", ".trc", ".mot", ".sto", *_WORKBOOKS)
# Each has `find_header(sheet)`, which gives a row or None, and `read(sheet, row, options)`.
_DIALECTS = (trc, mot, motive, vicon, qualisys, captury, deeplabcut)
_REQUIRED = {
    ".trc": "a row that begins with 'Frame#'",
    ".mot": "the line 'endheader'",
    ".sto": "the line 'endheader'",
}


def load_sheets(path: Path, sheet_name: str | None = None) -> list[Sheet]:
    if path.suffix.lower() in _WORKBOOKS:
        return load_workbook(path, sheet_name)
    return [split_text(str(path), mot.with_flat_cells(read_text(path)))]


def read_sheets(sheets: list[Sheet], options: ReadOptions) -> list[Recording]:
    """The recordings on all sheets. A sheet of notes beside them is passed over."""
    recordings, failures = [], []
    for sheet in sheets:
        try:
            recordings += _read_sheet(sheet, options)
        except NoRecordingError as error:
            failures.append(error)
    if not recordings:
        raise failures[0]
    for failure in failures:
        warn(f"{failure}; it is left out")
    return recordings


def _read_sheet(sheet: Sheet, options: ReadOptions) -> list[Recording]:
    for dialect in _DIALECTS:
        if (row := dialect.find_header(sheet)) is not None:
            return [dialect.read(sheet, row, options)]
    if mark := _REQUIRED.get(Path(sheet.name).suffix.lower()):
        raise sheet.error(-1, f"the file ends without {mark}")
    layout = find_layout(sheet)
    return xsens.read(layout, options) if xsens.is_export(layout) else read_plain(layout, options)
