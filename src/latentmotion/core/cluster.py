"""One fit shared by several processes, each with its own rows and one device.

Outside a `cluster` block there is one process, and every function here returns what it is given. So a model
has one version of its mathematics: it marks its sums over rows with `across` in compiled code, and with
`total` in NumPy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import equinox as eqx
import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from latentmotion.core.packing import from_bytes, to_bytes
from latentmotion.core.padding import pad_rows, padded_size

Tree = TypeVar("Tree")

AXIS = "processes"
SPLIT, WHOLE = PartitionSpec(AXIS), PartitionSpec()
_mesh: ContextVar[Mesh | None] = ContextVar("mesh", default=None)


@contextmanager
def cluster(
    coordinator: str | None = None,
    n_processes: int | None = None,
    rank: int | None = None,
    *,
    timeout: int = 60,
) -> Iterator[int]:
    """Fits in this block are joint: every process calls `fit` on its own rows. Gives this process's rank.

    Enter it before anything else uses JAX. The connections are neither authenticated nor encrypted.

    Args:
        coordinator: The "host:port" on which rank 0 listens. Under Slurm or Open MPI, JAX finds all three.
        n_processes: How many take part.
        rank: This one's number, from 0.
        timeout: Seconds after which a process that has not come, or has gone silent, counts as lost.
    """
    if not jax.distributed.is_initialized():
        jax.distributed.initialize(
            coordinator,
            n_processes,
            rank,
            coordinator_bind_address=coordinator,
            initialization_timeout=timeout,
            heartbeat_timeout_seconds=timeout,
            shutdown_timeout_seconds=timeout,
        )
    devices = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    token = _mesh.set(Mesh(np.array(devices), (AXIS,)))
    try:
        yield jax.process_index()
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "Gloo" not in str(error):
            raise
        raise ConnectionError("another process of the cluster was lost, so the fit cannot go on") from error
    finally:
        _mesh.reset(token)


@contextmanager
def alone() -> Iterator[None]:
    """Work in this block is this process's own, also in a cluster."""
    token = _mesh.set(None)
    try:
        yield
    finally:
        _mesh.reset(token)


def n_processes() -> int:
    mesh = _mesh.get()
    return 1 if mesh is None else mesh.size


def rank() -> int:
    return 0 if _mesh.get() is None else jax.process_index()


def across(sums: Tree) -> Tree:
    """In a function that `on_each` runs: add up arrays over the processes."""
    return jax.lax.psum(sums, AXIS) if AXIS in jax.sharding.get_abstract_mesh().manual_axes else sums


def _all_rows(row: jax.Array) -> jax.Array:
    return jax.lax.all_gather(row, AXIS)


def gather(value: Tree) -> list[Tree]:
    """Every process's value, in order of rank. It may be anything that a model file can hold."""
    if n_processes() == 1:
        return [value]
    content = np.frombuffer(to_bytes(value), np.uint8)
    sizes = np.asarray(on_each(_all_rows, np.array([len(content)], np.int32)))[:, 0]
    rows = np.asarray(on_each(_all_rows, pad_rows(content, padded_size(int(sizes.max()), 1024))))
    return [from_bytes(row[:size].tobytes()) for row, size in zip(rows, sizes, strict=True)]


def _combined(combine: Callable[..., Any], value: Tree) -> Tree:
    if n_processes() == 1:
        return value
    leaves, structure = jax.tree.flatten(value)
    return jax.tree.unflatten(
        structure, [combine(parts, axis=0) for parts in zip(*gather(leaves), strict=True)]
    )


def total(sums: Tree) -> Tree:
    """Numbers and NumPy arrays, added up over the processes."""
    return _combined(np.sum, sums)


def most(values: Tree) -> Tree:
    """Their largest over the processes."""
    return _combined(np.max, values)


def first(value: Tree) -> Tree:
    """The value of rank 0, for a choice that all must make alike."""
    sent: Any = None if rank() else value
    return gather(sent)[0]


def on_each(function: Callable[..., Tree], *arguments: PyTree) -> Tree:
    """Compile and run a function on every process's own arrays, whose shapes must agree.

    Arguments that are not arrays are static. A scalar result must be the same on all processes.
    """
    mesh = _mesh.get()
    if mesh is None:
        return _run(function, *arguments)
    arrays, static = eqx.partition(arguments, eqx.is_array)
    rows, scalars = eqx.partition(arrays, lambda leaf: leaf.ndim > 0)
    scalars = jax.tree.map(lambda leaf: np.asarray(leaf)[None], scalars)
    split = multihost_utils.host_local_array_to_global_array((rows, scalars), mesh, SPLIT)
    return eqx.combine(*jax.tree.map(_own_part, _run_split(function, mesh, static, *split)))


def _own_part(array: jax.Array) -> jax.Array:
    return array.addressable_data(0)


@eqx.filter_jit
def _run(function: Callable[..., Tree], *arguments: PyTree) -> Tree:
    return function(*arguments)


@eqx.filter_jit
def _run_split(function: Callable[..., Any], mesh: Mesh, static: PyTree, *split: PyTree) -> PyTree:
    def on_shard(rows: PyTree, scalars: PyTree) -> PyTree:
        result = function(*eqx.combine(rows, jax.tree.map(lambda leaf: leaf[0], scalars), static))
        return eqx.partition(result, lambda leaf: leaf.ndim > 0)

    return jax.shard_map(on_shard, mesh=mesh, in_specs=SPLIT, out_specs=(SPLIT, WHOLE), check_vma=False)(
        *split
    )


def on_whole(compiled: Callable[..., Tree], arguments: tuple, specs: tuple, result_specs: PyTree) -> Tree:
    """Run a compiled function on arrays that are the processes' own parts end to end, as `specs` says."""
    mesh = _mesh.get()
    if mesh is None:
        return compiled(*arguments)
    results = compiled(*multihost_utils.host_local_array_to_global_array(arguments, mesh, specs))
    placed = jax.device_put(results, jax.tree.map(lambda spec: NamedSharding(mesh, spec), result_specs))
    return jax.tree.map(_own_part, placed)
