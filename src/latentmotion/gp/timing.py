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
_MOST_DENSE_FRAMES = 2000


def have_seconds(clips: list[Prepared], preprocessor: Preprocessor) -> bool:
    """Whether the training clips have a rate or all have stamps. Otherwise time counts frames."""
    stamped = cluster.gather(all(clip.recording.times is not None for clip in clips))
    return preprocessor.input_rate is not None or all(stamped)


def step_times(clip: Prepared, timed: bool) -> np.ndarray:
    """A stamp for each step of a training clip: in seconds if `timed`, or else counts."""
    return clip.times if timed else np.arange(len(clip.steps), dtype=float)


def frame_times(clip: Prepared, preprocessor: Preprocessor, timed: bool) -> np.ndarray:
    """A stamp for each frame: in seconds if the model was trained with them (`timed`), or else counts."""
    counts, stamps, name = np.arange(len(clip.frames), dtype=float), clip.recording.times, clip.recording.name
    if not timed:
        return counts
    if stamps is None:
        if preprocessor.input_rate is None:
            raise InputError(f"{name}: has no time stamps, but the model was trained with them")
        return counts / preprocessor.input_rate
    if not (in_order := np.isfinite(stamps) & (stamps >= np.append(stamps[0], stamps[:-1]))).all():
        frame = in_order.argmin() + 1
        raise InputError(f"{name}: the time of frame {frame} is missing or earlier than the one before")
    return stamps


def padded_timeline(kernel: Kernel, times: list[np.ndarray], n_rows: int) -> Timeline:
    """A timeline of one of few shapes."""
    longest = int(cluster.most(max(map(len, times))))
    if longest > _MOST_DENSE_FRAMES and not has_state_space(kernel):
        raise InputError(
            f"a sequence has {longest:,} frames, but this time_kernel allows {_MOST_DENSE_FRAMES:,}; "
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
    leaves = jax.tree.leaves(kernel, lambda part: isinstance(part, Periodic))
    if any(isinstance(leaf, Periodic) for leaf in leaves):
        lengthscale = max(np.ptp(stamps) for stamps in times)  # The period explains the quick movement.
    return kernel.started(np.array([lengthscale]), period=period)


def start_sites(kernel: Kernel, points: np.ndarray, precision: np.ndarray, n_rows: int) -> TemporalLatents:
    """Sites at these points, padded to `n_rows`. Frames of which nothing was seen need precision 0."""
    precision = precision * np.ones_like(points)
    return TemporalLatents(kernel, pad_rows(points, n_rows), pad_rows(precision, n_rows))
