"""The sums over rows that a collapsed bound needs.

`Statistics` of different rows add up leaf by leaf, so rows can be split over blocks, devices or machines.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from latentmotion.core import cluster
from latentmotion.gp.expectations import entries_per_row, joined_psi2, make_basis, row_moments, summed_psi2
from latentmotion.gp.kernels import Kernel

# A block's expectations fit the processor's cache, and are enough work to share between cores.
BLOCK_ENTRIES = 1_400_000


class Targets(NamedTuple):
    """Outputs with gaps. Columns that miss the same rows share a *pattern*, and so their statistics.

    Attributes:
        values: Zero where missing.
        seen: Per pattern, 1 for the rows that have it. A row of zeros is padding.
        pattern: The pattern of each column.
        variance: For outputs that are themselves uncertain, as between deep layers; needs one pattern.
    """

    values: Float[Any, "n d"]
    seen: Float[Any, "n p"]
    pattern: Int[Any, " d"]
    variance: Float[Any, "n d"] | None = None


class Statistics(NamedTuple):
    """With Ψ1 the rows' ψ1 and Y the outputs: counts, tr YᵀY, Σψ0, Ψ1ᵀY, ΣΨ2 and Ψ1ᵀ diag(Var Y) Ψ1."""

    counts: Float[Array, " p"]
    squares: Float[Array, ""]
    psi0: Float[Array, " p"]
    projected: Float[Array, "m d"]
    psi2: Float[Array, "p m m"]
    spread: Float[Array, "m m"] | None


def make_targets(values: np.ndarray, n_rows: int | None = None) -> Targets:
    """From an array with NaN for gaps, padded to `n_rows` with rows that count for nothing."""
    values = np.pad(values, ((0, (n_rows or len(values)) - len(values)), (0, 0)), constant_values=np.nan)
    seen = ~np.isnan(values)
    # In a cluster, columns share a pattern only if they do so in every process.
    everyones = cluster.gather(column_patterns(seen))
    _, first, pattern = np.unique(everyones, axis=1, return_index=True, return_inverse=True)
    return Targets(np.where(seen, values, 0.0), seen[:, first].astype(float), pattern.ravel())


def column_patterns(seen: np.ndarray) -> Int[np.ndarray, " d"]:
    """A number for each column, the same for those that were seen in the same rows."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(column.tobytes(), len(numbers)) for column in seen.T])


def row_statistics(
    kernel: Kernel,
    inducing: Float[Array, "m q"],
    mean: Float[Array, "n q"],
    variance: Float[Array, "n q"] | None,
    targets: Targets,
) -> Statistics:
    """Sum over rows whose inputs are N(mean, diag variance), or exact if `variance` is None."""
    basis = make_basis(kernel, inducing)
    n_inducing, n_patterns = len(inducing), targets.seen.shape[1]

    def of_block(mean: Array, variance: Array | None, values: Array, seen: Array, doubt: Any) -> tuple:
        moments = row_moments(basis, mean, variance)
        spread = None if doubt is None else (moments.psi1.T * doubt) @ moments.psi1
        return moments.psi0 @ seen, moments.psi1.T @ values, summed_psi2(moments, seen), spread

    doubt = None if targets.variance is None else targets.variance.sum(1) * targets.seen[:, 0]
    entries = entries_per_row(kernel, n_inducing, inducing.shape[1], variance is not None)
    if n_patterns > 1:
        entries = max(entries, n_inducing**2 // 8)
    rows = (mean, variance, targets.values, targets.seen, doubt)
    psi0, projected, (packed, full), spread = sum_blocks(of_block, rows, max(32, BLOCK_ENTRIES // entries))
    squares = jnp.sum(targets.values**2) + (0.0 if doubt is None else doubt.sum())
    psi2 = joined_psi2(packed, full, n_inducing)
    return Statistics(targets.seen.sum(0), squares, psi0, projected, psi2, spread)


def add_statistics(one: Statistics, other: Statistics) -> Statistics:
    """The statistics of both sets of rows, which must number their patterns alike."""
    return jax.tree.map(operator.add, one, other)


def sum_blocks(function: Callable, rows: tuple, block_size: int) -> Any:
    """Sum `function(*block)` over blocks of rows; rows of zeros must add nothing.

    The backward pass computes each block again, so memory does not grow with the number of blocks.
    """
    n_rows = len(rows[0])
    n_blocks = -(-n_rows // block_size)
    if n_blocks == 1:
        return function(*rows)
    block_size = -(-n_rows // n_blocks)

    def split(array: Array) -> Array:
        padding = [(0, n_blocks * block_size - n_rows)] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, padding).reshape(n_blocks, block_size, *array.shape[1:])

    def add_block(total: Any, block: tuple) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, of_block(*block)), None

    of_block = jax.checkpoint(function, prevent_cse=False)
    blocks = jax.tree.map(split, rows)
    shapes = jax.eval_shape(of_block, *jax.tree.map(lambda array: array[0], blocks))
    return jax.lax.scan(add_block, jax.tree.map(jnp.zeros_like, shapes), blocks)[0]
