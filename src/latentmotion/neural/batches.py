"""Training frames in arrays of one fixed size, and the minibatches that a step reads from them.

The fixed size means that one compiled program serves every data set of a given width, and that a fit's time
and memory stop growing once the data fill it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from latentmotion.core.padding import pad_rows

_ORDER_LENGTH = 65521  # A prime, so that reading it round and round gives new batches.
PIECE = 64


def capacity(n_features: int) -> int:
    """The most frames that a fit trains on."""
    return int(np.clip(2**24 // n_features, 2048, 65536))


def choose_stretches(lengths: Sequence[int], room: int, rng: np.random.Generator) -> list[tuple[int, slice]]:
    """Every clip whole if they fit in `room` frames; otherwise short stretches spread evenly over all."""
    if sum(lengths) <= room:
        return [(clip, slice(0, length)) for clip, length in enumerate(lengths)]
    pieces = [(clip, at, min(at + PIECE, n)) for clip, n in enumerate(lengths) for at in range(0, n, PIECE)]
    # Evenly spaced picks reach every part of the data; the golden ratio avoids locking on to a period.
    order = np.argsort((rng.random() + np.arange(len(pieces)) * (5**0.5 - 1) / 2) % 1)
    fits = np.cumsum([pieces[i][2] - pieces[i][1] for i in order]) <= room
    return [(pieces[i][0], slice(*pieces[i][1:])) for i in np.sort(order[fits])]


class Stretch(NamedTuple):
    """Consecutive training frames with their gaps filled, where they were observed, and their controls."""

    values: Float[np.ndarray, "frames features"]
    seen: Bool[np.ndarray, "frames features"]
    controls: Float[np.ndarray, "frames controls"]


class Frames(NamedTuple):
    """Frames to explain. `seen` is 1 where a value counts, and 0 in a gap or past the end of a clip."""

    values: Float[Array, "*batch features"]
    seen: Float[Array, "*batch features"]


class Pool(eqx.Module):
    """Stretches end to end, each row's first and last neighbour, and the order in which rows are visited."""

    values: Float[Array | np.ndarray, "capacity features"]
    seen: Bool[Array | np.ndarray, "capacity features"]
    controls: Float[Array | np.ndarray, "capacity controls"]
    bounds: Int[Array | np.ndarray, "capacity 2"]
    order: Int[Array | np.ndarray, " visits"]

    @classmethod
    def create(
        cls, stretches: Sequence[Stretch], rng: np.random.Generator, *, by_stretch: bool = False
    ) -> Pool:
        """An epoch visits each row once or, with `by_stretch`, each stretch. Every epoch is shuffled."""
        values, seen, controls = (np.concatenate(parts) for parts in zip(*stretches, strict=True))
        lengths = np.array([len(stretch.values) for stretch in stretches])
        firsts = np.cumsum(lengths) - lengths
        bounds = np.repeat(np.column_stack([firsts, firsts + lengths - 1]), lengths, axis=0)
        visited = firsts if by_stretch else np.arange(len(values))
        epochs = rng.permuted(np.tile(visited, (_ORDER_LENGTH // len(visited) + 1, 1)), axis=1)
        arrays = (values.astype(np.float32), seen, controls.astype(np.float32), bounds.astype(np.int32))
        values, seen, controls, bounds = (pad_rows(array, capacity(values.shape[1])) for array in arrays)
        return cls(values, seen, controls, bounds, epochs.ravel()[:_ORDER_LENGTH].astype(np.int32))

    def visit(self, batch: Int[Array, ""], size: int) -> Int[Array, " size"]:
        return jnp.asarray(self.order)[(batch % _ORDER_LENGTH * size + np.arange(size)) % _ORDER_LENGTH]

    def frames(self, rows: Int[Array, "*batch"]) -> Frames:
        return Frames(jnp.asarray(self.values)[rows], jnp.asarray(self.seen)[rows].astype(jnp.float32))

    def spans_at(self, rows: Int[Array, " batch"], span: int, offset: Int[Array, ""] | int = 0) -> Spans:
        """The `span` frames around each row, moved to lie inside its stretch."""
        first, last = jnp.asarray(self.bounds)[rows].T
        start = jnp.maximum(jnp.minimum(rows - span // 2, last + 1 - span), first)
        return Spans(self, start, last, jnp.asarray(offset), span)


class Spans(NamedTuple):
    """A batch of spans, which the forcing network reads whole. The window to explain begins at `offset`."""

    pool: Pool
    start: Int[Array, " batch"]
    last: Int[Array, " batch"]
    offset: Int[Array, ""]
    length: int

    def _rows(self, positions: Int[Array | np.ndarray, " n"]) -> Int[Array, "n batch"]:
        return jnp.minimum(self.start + positions[:, None], self.last)

    def inside(self, positions: Int[Array | np.ndarray, " n"]) -> Float[Array, "n batch"]:
        """0 where a clip is too short to have the position."""
        return (self.start + positions[:, None] <= self.last).astype(jnp.float32)

    def values(self, positions: Int[Array | np.ndarray, " n"]) -> Float[Array, "n batch features"]:
        return jnp.asarray(self.pool.values)[self._rows(positions)]

    def controls(self, positions: Int[Array | np.ndarray, " n"]) -> Float[Array, "n batch controls"]:
        return jnp.asarray(self.pool.controls)[self._rows(positions)]

    def frames(self, positions: Int[Array | np.ndarray, " n"]) -> Frames:
        values, seen = self.pool.frames(self._rows(positions))
        return Frames(values, seen * self.inside(positions)[..., None])


class Windows(eqx.Module):
    """Which windows each step trains on: `repeats` steps stay with one batch, and `offsets` go round."""

    pool: Pool
    offsets: Int[Array | np.ndarray, " offsets"]
    batch_size: int = eqx.field(static=True)
    span: int = eqx.field(static=True)
    repeats: int = eqx.field(static=True)

    def at(self, step: Int[Array, ""]) -> Spans:
        rows = self.pool.visit(step // self.repeats, self.batch_size)
        return self.pool.spans_at(rows, self.span, jnp.asarray(self.offsets)[step % len(self.offsets)])


class Postures(eqx.Module):
    """Single frames for each step, each moved a little so that the networks also serve other bodies."""

    pool: Pool
    jitter: Float[Array | np.ndarray, "draws features"]
    batch_size: int = eqx.field(static=True)

    def _offsets(self, step: Int[Array, ""], size: int) -> Float[Array, "size features"]:
        n_draws = len(self.jitter)
        return jnp.asarray(self.jitter)[(step % n_draws * size + np.arange(size)) % n_draws]

    def at(self, step: Int[Array, ""]) -> Frames:
        values, seen = self.pool.frames(self.pool.visit(step, self.batch_size))
        return Frames(values + self._offsets(step, self.batch_size), seen)

    def triples_at(
        self, step: Int[Array, ""]
    ) -> tuple[Float[Array, "3 batch features"], Float[Array, " batch"]]:
        """Runs of three frames, the fewest that have an acceleration, and 0 where a clip is too short."""
        size = self.batch_size // 4
        spans = self.pool.spans_at(self.pool.visit(step, size), 3)
        return spans.values(np.arange(3)) + self._offsets(step, size), spans.inside(np.array([2]))[0]
