"""A Bayesian GP-LVM whose latent paths are smooth in time."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.encoder import Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.training import seed_from
from latentmotion.errors import InputError
from latentmotion.gp.bayesian import VariationalEncoder
from latentmotion.gp.bridging import Frames, bridged, choose_examples
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.paths import draw_paths
from latentmotion.gp.sequences import InferredPath, Learned, infer_path
from latentmotion.gp.statistics import Statistics
from latentmotion.gp.temporal import TemporalLatents
from latentmotion.gp.timing import (
    frame_times,
    have_seconds,
    padded_timeline,
    start_sites,
    start_time_kernel,
    step_times,
)
from latentmotion.motion.recording import Recording


class TemporalEncoder(VariationalEncoder):
    """Adds a GP prior over time, unless `time_kernel` is None.

    Attributes:
        time_kernel_: The fitted kernel over time: in seconds if the recordings had them, or else in frames.
    """

    time_kernel: Kernel | str | None

    @property
    def causal(self) -> bool:  # type: ignore[override]
        """A path is smoothed over its whole sequence."""
        return self.time_kernel is None

    @cluster.alone()
    def sample(
        self, n_samples: int = 1, n_frames: int = 70, *, start: Any = None, random_state: Any = None
    ) -> Any:
        """Sequences (n_samples, n_frames, channels) along random latent paths, without noise.

        `start` is a recording that they go on from; otherwise they come from the prior.
        """
        check_is_fitted(self)
        if self.time_kernel_ is None and start is None:
            return super().sample(n_samples, random_state=random_state)
        self._need_time("sample with a start")
        n_samples, n_frames = check_count("n_samples", n_samples), check_count("n_frames", n_frames)
        rng = np.random.default_rng(seed_from(random_state))
        if start is not None:
            return self._sample_after(start, n_samples, n_frames, rng)
        sites = TemporalLatents(self.time_kernel_, *np.empty((2, 0, self.n_components_)))
        paths = draw_paths(sites, self.time_step_ * np.arange(n_frames), n_samples, rng)
        return self.preprocessor_.restore(self._mean_features(self.posteriors_, paths))

    def forecast(self, X: Any, horizon: int, *, return_std: bool = False) -> Any:
        """The `horizon` frames after each sequence, at its own rate. The spread grows with the distance."""
        clips, prepared = self.prepare(X)
        self._need_time("forecast")
        longer = [self._with_empty_frames(clip, check_count("horizon", horizon)) for clip in prepared]
        filled = self.impute(longer, return_std=True)
        mean, std = (clips.mirror([rows[-horizon:] for rows in part]) for part in filled)
        return (mean, std) if return_std else mean

    def _sample_after(
        self, start: Any, n_samples: int, n_frames: int, rng: np.random.Generator
    ) -> np.ndarray:
        _, (clip, *others) = self.prepare(start)
        if others:
            raise InputError(f"start must be one recording, not {1 + len(others)}")
        longer = self._with_empty_frames(clip, n_frames)
        path = self._infer_path(clip.frames, self._times_of(clip))
        paths = draw_paths(path.sites, self._continued(clip, n_frames), n_samples, rng)
        sequences = self._mean_features(path.posteriors, paths)
        return np.stack([self.preprocessor_.fill(rows, longer)[-n_frames:] for rows in sequences])

    def _start_latents(
        self, clips: list[Prepared], points: Latents, seen: np.ndarray, n_rows: int
    ) -> tuple[Any, Any]:
        if self.time_kernel is None:
            return super()._start_latents(clips, points, seen, n_rows)
        self.timed_ = have_seconds(clips, self.preprocessor_)
        self.time_step_ = cluster.first(_usual_gap([self._times_of(clip) for clip in clips], 1.0))
        times = [step_times(clip, self.timed_) for clip in clips]
        kernel = start_time_kernel(as_kernel(self.time_kernel, "time_kernel"), times, points)
        sites = start_sites(kernel, points, seen[:, None] / self._start_variance(), n_rows)
        return sites, padded_timeline(kernel, times, n_rows)

    def _keep_prior(self, clips: list[Prepared], latents: Any, statistics: list[Statistics]) -> None:
        self.time_kernel_: Any = None if self.time_kernel is None else latents.kernel
        if self.time_kernel is None:
            super()._keep_prior(clips, latents, statistics)
            return
        self.statistics_ = [sums._asdict() for sums in statistics]
        rows = np.concatenate([clip.steps for clip in clips])
        seen, mean = ~np.isnan(rows), self._learn_residuals(rows)
        times = [step_times(clip, self.timed_) for clip in clips]
        examples = choose_examples(np.where(seen, rows, mean), seen, times)
        self.examples_ = cluster.first(examples._asdict())

    def _encode(self, clips: list[Prepared]) -> list[Latents]:
        if self.time_kernel_ is None:
            return super()._encode(clips)
        return [self._infer_path(clip.frames, self._times_of(clip)).mean for clip in clips]

    def _reconstruct(self, clips: list[Prepared]) -> list[tuple[Features, Features]]:
        if self.time_kernel_ is None:
            return super()._reconstruct(clips)
        return [self._reconstruct_path(clip.frames, self._times_of(clip)) for clip in clips]

    def _reconstruct_path(self, rows: Features, times: np.ndarray) -> tuple[Features, Features]:
        latent = np.array(self._corrected(rows, *self._moments_along(rows, times)))
        mean, variance = bridged(latent, rows, times, Frames(**self.examples_))
        return mean, np.sqrt(variance)

    def _moments_along(self, rows: Features, times: np.ndarray) -> tuple[Features, Features]:
        """`_moments_given` for the frames of one sequence."""
        path = self._infer_path(rows, times)
        return self._function_moments(path.posteriors, path.mean, path.variance)

    def _infer_path(self, rows: Features, times: np.ndarray) -> InferredPath:
        pairs = zip(self.posteriors_, self.statistics_, strict=True)
        learned, views = [Learned(part, Statistics(**sums)) for part, sums in pairs], self._views_of(rows)
        (start,) = self._start_at(views, in_order=bool(np.isnan(rows).any()))
        return infer_path(self.time_kernel_, learned, times, views, start)

    def _times_of(self, clip: Prepared) -> np.ndarray:
        return frame_times(clip, self.preprocessor_, self.timed_)

    def _continued(self, clip: Prepared, n_frames: int) -> np.ndarray:
        """The clip's times, and those of so many frames more at its usual pace."""
        times, rate = self._times_of(clip), clip.recording.rate
        gap = _usual_gap([times], 1 / rate if rate and self.timed_ else self.time_step_)
        return np.append(times, times[-1] + gap * np.arange(1, n_frames + 1))

    def _with_empty_frames(self, clip: Prepared, n_frames: int) -> Recording:
        values = np.pad(clip.recording.values, ((0, n_frames), (0, 0)), constant_values=np.nan)
        times = self._continued(clip, n_frames) if self.timed_ else None
        return clip.recording.replace(values=values, times=times)

    def _need_time(self, method: str) -> None:
        if self.time_kernel_ is None:
            raise InputError(f"{method} needs a prior over time; fit with time_kernel='matern32'")


def _usual_gap(times: list[Any], default: float) -> float:
    gaps = np.concatenate([np.diff(stamps) for stamps in times])
    return float(np.median(gaps)) if len(gaps) else default


class DynamicalGPLVM(TemporalEncoder):
    """A variational GP dynamical system (Damianou, Titsias and Lawrence, 2011).

    Each sequence's latent path is a GP over time. A new sequence is inferred as a whole, so this encoder
    fills gaps from both sides, and is not causal. A 2-D array is one sequence.

    Args:
        kernel: Of the mapping from the latent space to the features.
        time_kernel: Matérn, bias and white kernels and their sums cost time linear in a sequence's length.
            Others, such as "periodic * rbf", cost its cube, and allow 2000 frames a sequence.
    """

    def __init__(
        self,
        n_components: int = 9,
        n_inducing: int = 64,
        *,
        kernel: Kernel | str = "rbf",
        time_kernel: Kernel | str = "matern32",
        max_iter: int = 400,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.time_kernel = time_kernel
        self.max_iter = max_iter
        self.scale = scale
        self.body = body
        self.rate = rate
        self.random_state = random_state
        self.verbose = verbose
