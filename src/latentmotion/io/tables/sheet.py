"""Rows of cells, with the line that each came from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from latentmotion.errors import InputError

SAMPLE_ROWS = 12


@dataclass(frozen=True)
class Sheet:
    """The rows that are not blank. Each is one string with tabs between its cells, which takes little memory.

    Attributes:
        name: What messages call it.
        lines: The line of each row, counted from 1.
        separator: What parted the cells in the file; a space stands for any run of white space.
        bare_lines: The lines that held separators and nothing else.
    """

    name: str
    rows: list[str]
    lines: list[int]
    separator: str = "\t"
    bare_lines: Sequence[int] = ()

    @classmethod
    def of(cls, name: str, numbered_rows: Iterable[tuple[int, str]], separator: str = "\t") -> Sheet:
        rows, lines, bare_lines = [], [], []
        for line, row in numbered_rows:
            if row and not row.isspace():
                rows.append(row)
                lines.append(line)
            elif "\t" in row:
                bare_lines.append(line)
        return cls(name, rows, lines, separator, bare_lines)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Sheet:
        return replace(self, rows=self.rows[rows], lines=self.lines[rows])

    def take(self, rows: Sequence[int]) -> Sheet:
        return replace(self, rows=[self.rows[row] for row in rows], lines=[self.lines[row] for row in rows])

    def sample(self) -> Sheet:
        """A few rows from all over the sheet."""
        return self[:: max(1, len(self) // SAMPLE_ROWS)]

    def cells(self, row: int, width: int = 0) -> list[str]:
        """The cells of a row, padded with empty ones to at least `width`."""
        cells = [cell.strip() for cell in self.rows[row].split("\t")]
        return cells + [""] * (width - len(cells))

    def filled(self, row: int) -> list[str]:
        """The cells of a row, without the empty ones at its end."""
        return [cell.strip() for cell in self.rows[row].rstrip().split("\t")]

    def texts(self, column: int) -> list[str]:
        return [(row.split("\t", column + 1)[column : column + 1] or [""])[0].strip() for row in self.rows]

    def find(self, *starts: str, within: int | None = None) -> int | None:
        """The first row that begins with one of these lower-case texts."""
        heads = (
            row[:40].lstrip(" ").replace(" \t", "\t").replace("\t ", "\t").lower()
            for row in self.rows[:within]
        )
        return next((index for index, head in enumerate(heads) if head.startswith(starts)), None)

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {cause}")


def join_cells(cells: Iterable[str]) -> str:
    return "\t".join(cell.replace("\t", " ").replace("\n", " ") for cell in cells)


def check_widths(body: Sheet, width: int, *, shortest: int | None = None, step: int = 1) -> Sheet:
    """The body with `width` cells or more in every row. Cells past the width must be empty.

    Formats that let a row end early, after `shortest` cells and a multiple of `step` more, have it padded.
    """
    rows = list(body.rows)
    counts = [row.count("\t") + 1 for row in rows]
    is_closed = counts.count(width + 1) > max(len(rows) / 2, 1)
    if step > 1 and len(rows) > 1 and min(counts[:-1]) >= width:
        shortest = None  # A last row that alone is short has been cut.
    for index, (row, n_cells) in enumerate(zip(body.rows, counts, strict=True)):
        if n_cells > width:
            n_cells = max(width, row.rstrip().count("\t") + 1)
        elif n_cells == width and is_closed and row.endswith("\t"):
            n_cells -= 1  # Its last separator closes the row, as in the others, so a cell has been lost.
        elif shortest is not None and n_cells >= shortest and (n_cells - shortest) % step == 0:
            rows[index], n_cells = row + "\t" * (width - n_cells), width
        if n_cells != width:
            hint = "; the file seems to be cut short" if index == len(rows) - 1 and n_cells < width else ""
            raise body.error(index, f"has {n_cells} cells, where the table has {width} columns{hint}")
    return replace(body, rows=rows)
