"""The training clips, cut down to what a fit reads, with the linear statistics that start it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from latentmotion.core import cluster
from latentmotion.core.interpolation import rows_at
from latentmotion.core.pca import PrincipalAxes, principal_axes
from latentmotion.core.preprocessor import Prepared
from latentmotion.neural.batches import PIECE, Pool, Stretch, capacity, choose_stretches
from latentmotion.neural.gaps import LINEAR_AXES, GapFiller, nearest_around
from latentmotion.neural.sensors import balancing_gains

_ROWS_FOR_AXES = 4096
_JITTER_DRAWS = 4093
_MOST_COPIES = 8


def _some_rows(rows: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= n_rows else rows[np.sort(rng.choice(len(rows), n_rows, replace=False))]


def _joined(own: Sequence[Any]) -> list[Any]:
    """The items of all processes."""
    return [item for items in cluster.gather(own) for item in items]


def _some_pieces(pieces: Sequence[np.ndarray], n_frames: int) -> list[tuple[int, slice]]:
    return choose_stretches(list(map(len, pieces)), max(n_frames, PIECE), np.random.default_rng(0))


def _filled(rows: np.ndarray, controls: np.ndarray, gap_filler: GapFiller) -> Stretch:
    seen = ~np.isnan(rows)
    return Stretch(rows if seen.all() else gap_filler.fill(rows, nearest_around(rows))[0], seen, controls)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All frames here are features times `gains`, which balance named sensors.

    In a cluster, clips and stretches are the process's own, and `share` is their part of all the frames.
    Statistics come from samples that all processes pool, so that they agree.
    """

    clips: Sequence[Prepared]
    stretches: list[Stretch]
    gains: Float[np.ndarray, " features"]
    axes: PrincipalAxes
    gap_filler: GapFiller
    share: float

    @classmethod
    def create(
        cls,
        clips: Sequence[Prepared],
        n_latent: int,
        rng: np.random.Generator,
        *,
        balanced: Sequence[np.ndarray] | None,
        temporal: bool,
        controls: Sequence[np.ndarray],
    ) -> TrainingSet:
        """`balanced` lists the features of the sensors to balance; `controls` has a row for each step."""
        n_features = clips[0].steps.shape[1]
        chosen = choose_stretches([len(clip.steps) for clip in clips], capacity(n_features), rng)
        pieces = [clips[clip].steps[frames] for clip, frames in chosen]
        n_steps = sum(len(clip.steps) for clip in clips)
        share = n_steps / cluster.total(n_steps)
        n_own = math.ceil(share * _ROWS_FOR_AXES)
        rows = np.concatenate(cluster.gather(_some_rows(np.concatenate(pieces), n_own, rng)))
        gains = np.ones(n_features) if balanced is None else balancing_gains(balanced, rows)
        with cluster.alone():
            axes = principal_axes(rows * gains, max(n_latent, min(LINEAR_AXES, n_features)))
        pieces = [piece * gains for piece in pieces]
        runs = _joined([pieces[index][frames] for index, frames in _some_pieces(pieces, n_own)])
        gap_filler = GapFiller.fit(axes, runs if temporal else None)
        stretches = [
            _filled(piece, controls[clip][frames], gap_filler)
            for piece, (clip, frames) in zip(pieces, chosen, strict=True)
        ]
        return cls(clips, stretches, gains, axes, gap_filler, share)

    def batches_an_epoch(self, n_frames: int) -> int:
        return int(cluster.most(math.ceil(sum(len(part.values) for part in self.stretches) / n_frames)))

    def _own_sample(self, n_frames: int) -> list[Stretch]:
        chosen = _some_pieces([stretch.values for stretch in self.stretches], n_frames)
        return [Stretch(*(part[frames] for part in self.stretches[index])) for index, frames in chosen]

    def sample(self, n_frames: int) -> list[Stretch]:
        """At most `n_frames` frames from all over the data, the same for all processes."""
        return [Stretch(*parts) for parts in _joined(self._own_sample(int(self.share * n_frames)))]

    def sample_takes(self, length: int, n_takes: int) -> list[np.ndarray]:
        """About `n_takes` of the `takes`, the same for all processes."""
        return _joined([take.values for take in self.takes(length, math.ceil(self.share * n_takes))])

    def takes(self, length: int, most: int) -> list[Stretch]:
        """Whole clips, each resampled to `length` frames; if there are over `most`, evenly spaced ones."""
        whole = [clip.steps for clip in self.clips if len(clip.steps) > 1]
        chosen = np.linspace(0, len(whole) - 1, min(len(whole), most)).round().astype(int)
        resampled = [rows_at(whole[i], np.linspace(0, len(whole[i]) - 1, length)) for i in chosen]
        return [_filled(rows * self.gains, rows[:, :0], self.gap_filler) for rows in resampled]

    def pool(self, rng: np.random.Generator) -> Pool:
        return Pool.create(self.stretches, rng)

    def take_pool(self, length: int, rng: np.random.Generator) -> tuple[Pool, int]:
        """A pool of whole takes, and the most takes that a process has."""
        takes = self.takes(length, capacity(len(self.gains)) // length)
        return Pool.create(takes, rng, by_stretch=True), int(cluster.most(len(takes)))

    def linear_maps(self, n_latent: int) -> tuple[np.ndarray, np.ndarray]:
        """Whitened PCA and its inverse. Axes with next to no variance are not blown up."""
        axes, variances = self.axes.axes[:, :n_latent], self.axes.variances[:n_latent]
        spread = np.sqrt(np.maximum(variances, max(1e-3 * variances[0], 1e-12)))
        return axes / spread, (axes * spread).T

    def jitter(self, size: float, rng: np.random.Generator) -> Float[np.ndarray, "draws features"]:
        """Offsets with an RMS of `size`, shaped halfway between the data and white noise."""
        axes, variances, rest = self.axes
        rest = max(rest, 1e-12)
        variances = np.maximum(variances, rest)
        white = rng.standard_normal((_JITTER_DRAWS, len(axes)))
        offsets = rest**0.25 * white + (white @ axes * (variances**0.25 - rest**0.25)) @ axes.T
        return (size / np.sqrt(np.mean(offsets**2)) * offsets).astype(np.float32)

    def jittered(self, size: float, n_frames: int, rng: np.random.Generator) -> list[Stretch]:
        """About `n_frames` frames: copies of the training stretches, each frame with its own offset."""
        offsets, some = self.jitter(size, rng), self._own_sample(n_frames)
        n_copies = min(n_frames // sum(len(stretch.values) for stretch in some), _MOST_COPIES)
        return [
            stretch._replace(values=stretch.values + rng.choice(offsets, len(stretch.values)))
            for stretch in some * n_copies
        ]
