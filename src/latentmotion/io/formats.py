"""Which reader takes a file, by its suffix."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from latentmotion.errors import InputError
from latentmotion.io.options import ReadOptions
from latentmotion.io.tables.dialects import TABLE_SUFFIXES, load_sheets, read_sheets
from latentmotion.motion.recording import Recording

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
SUFFIXES = (*_READERS, *TABLE_SUFFIXES)


def read_file(path: Path, options: ReadOptions) -> list[Recording]:
    """Every recording in a file, as the file states it."""
    suffix = path.suffix.lower()
    with opening(path):
        if suffix in TABLE_SUFFIXES:
            return read_sheets(load_sheets(path, options.field), options)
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
