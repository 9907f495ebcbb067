"""Checkpoints for the training loops.

A fit is deterministic given its seed. So a resumed fit simply starts again, and each loop in it picks up the
state that the same loop left behind. No model needs to know about this.
"""

from __future__ import annotations

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree
from safetensors.numpy import load_file, save

from latentmotion.core import cluster
from latentmotion.io.atomic import replacing

State = TypeVar("State")
_settings: ContextVar[tuple[Path, float] | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpoints(folder: str | Path, every_seconds: float = 10.0) -> Iterator[None]:
    """Fits in this block keep their state in `folder`, and go on from what an identical fit left there.

    The fit needs a fixed `random_state`. State from other data or settings is never picked up.
    """
    token = _settings.set((Path(folder), every_seconds))
    try:
        yield
    finally:
        _settings.reset(token)


def _fingerprint(problem: PyTree) -> str:
    digest = hashlib.sha256(eqx.tree_pformat(problem).encode())
    for leaf in jax.tree.leaves(problem):
        if eqx.is_array(leaf):
            digest.update(np.ascontiguousarray(leaf).data)
    return digest.hexdigest()[:24]


class Checkpoint:
    """The saved state of one loop, found by a digest of its whole problem. Idle outside `checkpoints`."""

    def __init__(self, problem: PyTree) -> None:
        folder, self._interval = _settings.get() or (None, 0.0)
        self._path = folder / f"{_fingerprint(problem)}-{cluster.rank()}.checkpoint" if folder else None
        self._saved_at = self._started_at = time.monotonic()

    def resume(self, fresh: State) -> State:
        if self._path is None:
            return fresh
        arrays = load_file(self._path) if self._path.exists() else {}
        # The shapes show how far a loop had come. Processes that were stopped between their saves begin anew.
        if (
            len({str(shapes) for shapes in cluster.gather(sorted(a.shape for a in arrays.values()))}) > 1
            or not arrays
        ):
            return fresh
        return jax.tree.unflatten(jax.tree.structure(fresh), [arrays[str(i)] for i in range(len(arrays))])

    def keep(self, state: PyTree, *, last: bool = False) -> None:
        """Save if it is due. A loop's last state is saved unless the loop was too short to matter."""
        now = time.monotonic()
        due = (
            now - self._started_at >= self._interval / 10 if last else now - self._saved_at >= self._interval
        )
        if self._path is None or not cluster.first(due):
            return
        with replacing(self._path) as partial:
            partial.write_bytes(
                save({str(i): np.array(leaf) for i, leaf in enumerate(jax.tree.leaves(state))})
            )
        self._saved_at = time.monotonic()


def forget_checkpoints(folder: Path) -> None:
    """Delete the checkpoints in a folder, and the folder if nothing else is in it."""
    for path in folder.glob("*.checkpoint"):
        path.unlink()
    for path in folder.glob(".writing-*"):  # Left by a process that was killed while it saved.
        shutil.rmtree(path)
    with suppress(OSError):
        folder.rmdir()
