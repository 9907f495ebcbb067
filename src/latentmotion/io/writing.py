"""`write`: a recording as a file, in the format that its suffix names."""

from importlib import import_module
from pathlib import Path

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.options import AnyPath
from latentmotion.motion.recording import Recording

_WRITERS = {
    ".bvh": ("mocap.bvh_writer", "write_bvh"),
    ".c3d": ("mocap.c3d_writer", "write_c3d"),
    ".trc": ("tables.trc", "write_trc"),
    ".mot": ("tables.mot", "write_mot"),
    ".sto": ("tables.mot", "write_mot"),
    ".csv": ("tables.csv_writer", "write_table"),
    ".tsv": ("tables.csv_writer", "write_table"),
    ".txt": ("tables.csv_writer", "write_table"),
    ".npy": ("arrays.numpy_files", "write_npy"),
    ".npz": ("arrays.numpy_files", "write_npz"),
}
SUFFIXES = tuple(_WRITERS)


def write(path: AnyPath, recording: Recording | np.ndarray) -> None:
    """Write a recording or a (frames, channels) array. A failure leaves an earlier file as it was."""
    target = Path(path).expanduser()
    module, function = _WRITERS[check_writable(target)]
    clip = recording if isinstance(recording, Recording) else Recording(recording)
    if not clip.values.size:
        raise InputError(f"{target}: there is nothing to write: {clip.name} is empty")
    getattr(import_module(f"latentmotion.io.{module}"), function)(target, clip)


def check_writable(path: Path) -> str:
    """The suffix of a path, if it names a format that can be written."""
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(
            f"{path}: cannot write files of the kind {suffix!r}; use one of {' '.join(SUFFIXES)}"
        )
    return suffix
