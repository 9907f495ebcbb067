"""`read`: one file, in whichever format, as a recording."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from latentmotion.errors import InputError
from latentmotion.io.options import AnyPath, ReadOptions
from latentmotion.motion.recording import Recording

TEXT_TABLES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".tab", ".trc", ".mot", ".sto")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# Module, function and the options that it takes. A format is imported when it is first met.
_READERS: dict[str, tuple[str, str, tuple[str, ...]]] = {
    ".bvh": ("mocap.bvh", "read_bvh", ("up",)),
    ".amc": ("mocap.amc", "read_amc", ("skeleton",)),
    ".mvnx": ("mocap.mvnx", "read_mvnx", ("field",)),
    ".c3d": ("mocap.c3d", "read_c3d", ("field",)),
    ".npy": ("arrays.numpy_files", "read_npy", ("layout",)),
    ".npz": ("arrays.numpy_files", "read_npz", ("field", "layout")),
    ".mat": ("arrays.matlab", "read_mat", ("field", "layout")),
    ".ts": ("arrays.aeon", "read_ts", ()),
}
SUFFIXES = (*_READERS, *TEXT_TABLES, *WORKBOOKS)


def read(path: AnyPath | Sequence[AnyPath], **options: Any) -> Recording:
    """Read one take. Several paths are the files of one take, and are joined on time.

    The format follows from the suffix and the first lines. `ReadOptions` lists the keywords.
    """
    from latentmotion.io.folder import read_take

    paths = [path] if isinstance(path, str | PathLike) else path
    return read_take([Path(part).expanduser() for part in paths], ReadOptions(**options))


def read_file(path: Path, options: ReadOptions) -> list[Recording]:
    """Every recording in a file, as the file states it."""
    suffix = path.suffix.lower()
    with opening(path):
        if suffix in TEXT_TABLES + WORKBOOKS:
            from latentmotion.io.tables.dialects import load_sheets, read_sheets

            return read_sheets(load_sheets(path, options), options)
        if suffix not in _READERS:
            hint = "read an AMC file that uses it" if suffix == ".asf" else f"use one of {' '.join(SUFFIXES)}"
            raise InputError(f"{path}: files of the kind {suffix!r} are not read as recordings; {hint}")
        module, function, accepted = _READERS[suffix]
        given = {name: getattr(options, name) for name in accepted if getattr(options, name) is not None}
        found = getattr(import_module(f"latentmotion.io.{module}"), function)(path, **given)
    return [found] if isinstance(found, Recording) else found


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Refuse what is not a file, and name the file when the system cannot read it."""
    try:
        if not path.is_file():
            cause = "is not an ordinary file" if path.exists() else "does not exist"
            raise InputError(f"{path}: {'is a folder' if path.is_dir() else cause}")
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
