"""Which exporter wrote a table."""

from pathlib import Path

from latentmotion.io.messages import NoRecordingError, warn
from latentmotion.io.options import ReadOptions
from latentmotion.io.reading import WORKBOOKS
from latentmotion.io.tables.layout import find_layout
from latentmotion.io.tables.plain import read_plain
from latentmotion.io.tables.sheet import Sheet, split_text
from latentmotion.io.text import read_text
from latentmotion.motion.recording import Recording


def load_sheets(path: Path, options: ReadOptions) -> list[Sheet]:
    return [split_text(str(path), read_text(path))]


def read_sheets(sheets: list[Sheet], options: ReadOptions) -> list[Recording]:
    return read_plain(find_layout(sheets[0]), options)
