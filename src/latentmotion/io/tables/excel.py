"""Workbooks, as one sheet of cells for each worksheet."""

from datetime import datetime, time, timedelta
from pathlib import Path

from latentmotion.errors import InputError
from latentmotion.io.checks import NoRecordingError
from latentmotion.io.tables.sheet import Sheet, join_cells
from latentmotion.messages import listed, quoted


def load_workbook(path: Path, field: str | None) -> list[Sheet]:
    """The worksheets that have any cells, or the one that `field` names."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [
                name for name in book.sheet_names if field is None or name.casefold() == field.casefold()
            ]
            if not names:
                raise InputError(
                    f"{path}: has no sheet {quoted(field)}; it has {listed(book.sheet_names, 10)}"
                )
            cells = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            rows = {
                name: ((sheet.start or (0, 0))[0], sheet.to_python(preserve_errors=True))
                for name, sheet in cells.items()
            }
    except CalamineError as error:
        raise InputError(f"{path}: is damaged, locked by a password or not a workbook ({error})") from error
    filled = {name: content for name, content in rows.items() if content[1]}
    sheets = [
        Sheet.of(
            f"{path}#{name}" if len(filled) > 1 else str(path),
            enumerate((join_cells(map(_as_text, row)) for row in table), top + 1),
        )
        for name, (top, table) in filled.items()
    ]
    if not sheets:
        raise NoRecordingError(f"{path}: is empty")
    return sheets


def _as_text(cell: object) -> str:
    """Numbers with the digits that give them back exactly, and errors as they show, such as #DIV/0!."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return repr(cell.total_seconds())
    return cell.isoformat() if isinstance(cell, datetime | time) else str(getattr(cell, "value", cell))
