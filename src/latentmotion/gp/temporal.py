"""Latent points with a GP prior over time, independent between sequences (Damianou et al., 2011).

The best Gaussian posterior is the prior times one Gaussian *site* per frame and axis. Sites are kept as
pseudo-observations with a precision, which conditions the optimization far better than weights on the kernel.
"""

import heapq
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from latentmotion.core import cluster
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latents import Marginals
from latentmotion.gp.numerics import log_determinant, whitener
from latentmotion.gp.state_space import has_state_space, log_normalizer


class Timeline(NamedTuple):
    """Sequences laid end to end in lanes of equal length, which are worked on side by side.

    Attributes:
        times: Each slot's time since its sequence began.
        sequence: Each slot's sequence, or -1 if it is empty.
        slot: For each row, its place in the flattened (steps, lanes) grid. Padding rows point past the end.
    """

    times: Float[Any, "steps lanes"]
    sequence: Int[Any, "steps lanes"]
    slot: Int[Any, " n"]


def make_timeline(times: list[np.ndarray], n_rows: int, n_steps: int) -> Timeline:
    """For rows that are the sequences' frames in order, padded to `n_rows`, in lanes of `n_steps`."""
    lengths = [len(stamps) for stamps in times]
    firsts, lanes = _packed(lengths, n_steps)
    shape = n_steps, int(cluster.most(lanes.max() + 1))
    steps = np.concatenate([first + np.arange(n) for first, n in zip(firsts, lengths, strict=True)])
    slot = steps * shape[1] + np.repeat(lanes, lengths)
    grid, sequence = np.zeros(shape), np.full(shape, -1)
    grid.flat[slot] = np.concatenate([stamps - stamps[:1] for stamps in times])
    sequence.flat[slot] = np.repeat(np.arange(len(times)), lengths)
    return Timeline(grid, sequence, np.pad(slot, (0, n_rows - len(slot)), constant_values=grid.size))


def _packed(lengths: list[int], n_steps: int) -> Int[np.ndarray, "2 sequences"]:
    """Each sequence's first step and lane. The longest go first, into the emptiest lane if they fit."""
    places = np.zeros((2, len(lengths)), int)
    filled: list[tuple[int, int]] = []  # a heap of each lane's steps so far, and its number
    for index in np.argsort(lengths, kind="stable")[::-1]:
        fits = filled and filled[0][0] + lengths[index] <= n_steps
        places[:, index] = first, lane = heapq.heappop(filled) if fits else (0, len(filled))
        heapq.heappush(filled, (first + lengths[index], lane))
    return places


class TemporalLatents(eqx.Module):
    """q(X) ∝ p(X) Π N(site | x, 1 / precision). All axes share the kernel over time.

    Matérn, bias and white kernels and their sums cost time linear in a sequence's length, others cubic.
    """

    kernel: Kernel
    site: Float[Any, "n q"]
    precision: Float[Any, "n q"]

    def marginals(self, context: Timeline) -> Marginals:
        """The smoothed means and variances, and the KL divergence from the prior."""
        shape = (*context.times.shape, self.site.shape[1])

        def to_grid(rows: Array) -> Array:
            flat = jnp.zeros((context.times.size, shape[2]))
            return flat.at[context.slot].set(rows, mode="drop").reshape(shape)

        def to_rows(grid: Array, padding: float) -> Array:
            return grid.reshape(-1, shape[2]).at[context.slot].get(mode="fill", fill_value=padding)

        shift, precision = to_grid(self.site * self.precision), to_grid(self.precision)
        smooth = _smooth_by_filter if has_state_space(self.kernel) else _smooth_densely
        mean, variance, normalizer = smooth(self.kernel, context, shift, precision)
        kl = jnp.sum(shift * mean - precision * (mean**2 + variance) / 2) - normalizer
        return to_rows(mean, 0.0), to_rows(jnp.maximum(variance, 1e-12), 1.0), jnp.abs(kl)


def _smooth_by_filter(kernel: Kernel, timeline: Timeline, shift: Array, precision: Array) -> Marginals:
    """The normalizer's derivatives are the moments, so differentiating the filter gives the smoother."""
    continues = timeline.sequence == jnp.roll(timeline.sequence, 1, axis=0).at[0].set(-2)
    gaps = jnp.abs(timeline.times - jnp.roll(timeline.times, 1, axis=0))
    normalizer, (mean, slope) = jax.value_and_grad(log_normalizer, argnums=(3, 4))(
        kernel, gaps, continues, shift, precision
    )
    return mean, -2 * slope - mean**2, normalizer


def _smooth_densely(kernel: Kernel, timeline: Timeline, shift: Array, precision: Array) -> Marginals:
    @jax.checkpoint
    def smooth_lane(lane: tuple) -> Marginals:
        times, sequence, shift, precision = lane
        gram = kernel.gram(times[:, None]) * (sequence[:, None] == sequence)
        root = jnp.sqrt(precision.T + 1e-300)
        white = whitener(jnp.eye(len(gram)) + root[:, :, None] * gram * root[:, None])
        explained = (white * root[:, None]) @ gram
        sites = (shift.T / root)[..., None]
        whitened = white @ sites
        normalizer = (jnp.sum(sites**2) - jnp.sum(whitened**2) - log_determinant(white).sum()) / 2
        return (explained * whitened).sum(1).T, (jnp.diag(gram) - (explained**2).sum(1)).T, normalizer

    lanes = (timeline.times.T, timeline.sequence.T, shift.swapaxes(0, 1), precision.swapaxes(0, 1))
    mean, variance, normalizers = jax.lax.map(smooth_lane, lanes)
    return mean.swapaxes(0, 1), variance.swapaxes(0, 1), normalizers.sum()
