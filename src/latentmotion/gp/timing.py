"""From recordings to a prior over time: their time stamps, and where its kernel and sites start."""

from functools import cache

import jax
import numpy as np

from latentmotion.core import cluster
from latentmotion.core.padding import pad_rows, split_like
from latentmotion.core.preprocessor import Prepared, Preprocessor
from latentmotion.errors import InputError
from latentmotion.gp.kernels import Kernel, Periodic
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.starts import strongest_period
from latentmotion.gp.state_space import has_state_space
from latentmotion.gp.temporal import TemporalLatents, Timeline, make_timeline

# An evaluation without a state-space form costs the cube of this.
MOST_DENSE_FRAMES = 2000


def frame_times(clip: Prepared, preprocessor: Preprocessor, timed: bool) -> np.ndarray:
    """A stamp for each frame: in seconds if the model was trained with them (`timed`), or else counts."""
    counts = np.arange(len(clip.frames), dtype=float)
    if not timed:
        return counts
    if clip.recording.times is not None:
        return clip.recording.times
    if preprocessor.input_rate is None:
        raise InputError(f"{clip.recording.name}: has no time stamps, but the model was trained with them")
    return counts / preprocessor.input_rate


def padded_timeline(kernel: Kernel, times: list[np.ndarray], n_rows: int) -> Timeline:
    """A timeline of one of few shapes."""
    longest = int(cluster.most(max(map(len, times))))
    if longest > MOST_DENSE_FRAMES and not has_state_space(kernel):
        raise InputError(
            f"a sequence has {longest:,} frames, but this time_kernel allows {MOST_DENSE_FRAMES:,}; "
            "use a Matérn kernel, or cut the sequence"
        )
    return make_timeline(times, n_rows, padded_rows(longest))


def start_time_kernel(kernel: Kernel, times: list[np.ndarray], points: np.ndarray) -> Kernel:
    """Fill in the scales that were left out, from how fast and how regularly the leading latent axes move."""
    paths = split_like(points[:, :3], times)
    period = cache(lambda: strongest_period(times, paths))
    gaps = np.concatenate([np.diff(stamps) for stamps in times])
    moves = np.concatenate([np.mean(np.diff(path, axis=0) ** 2, axis=1) for path in paths])
    if not (gaps > 0).any():
        return kernel.started(np.ones(1), period=period)
    gap = np.median(gaps[gaps > 0])
    # A Matérn 3/2 path of variance 1 has the mean squared slope 3 / lengthscale².
    lengthscale = max(gap * np.sqrt(3 / max(np.mean(moves), 1e-6)), 2 * gap)
    if any(
        isinstance(part, Periodic)
        for part in jax.tree.leaves(kernel, lambda part: isinstance(part, Periodic))
    ):
        lengthscale = max(np.ptp(stamps) for stamps in times)  # The period explains the quick movement.
    return kernel.started(np.array([lengthscale]), period=period)


def start_sites(kernel: Kernel, points: np.ndarray, precision: np.ndarray, n_rows: int) -> TemporalLatents:
    """Sites at these points, padded to `n_rows`. Frames of which nothing was seen need precision 0."""
    return TemporalLatents(
        kernel, pad_rows(points, n_rows), pad_rows(precision * np.ones_like(points), n_rows)
    )
