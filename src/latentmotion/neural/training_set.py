"""The training clips, cut down to what a fit reads, with the linear statistics that start it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from latentmotion.core.pca import PrincipalAxes, principal_axes
from latentmotion.core.preprocessor import Prepared
from latentmotion.neural.batches import Pool, Stretch, capacity, choose_stretches, resample
from latentmotion.neural.gaps import LINEAR_AXES, GapFiller, nearest_around
from latentmotion.neural.sensors import balancing_gains

_ROWS_FOR_AXES = 4096
_JITTER_DRAWS = 4093
_MOST_COPIES = 8


def _some_rows(rows: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= n_rows else rows[np.sort(rng.choice(len(rows), n_rows, replace=False))]


def _filled(rows: np.ndarray, controls: np.ndarray, gap_filler: GapFiller) -> Stretch:
    seen = ~np.isnan(rows)
    return Stretch(rows if seen.all() else gap_filler.fill(rows, nearest_around(rows))[0], seen, controls)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All frames here are features times `gains`, which balance named sensors."""

    clips: Sequence[Prepared]
    stretches: list[Stretch]
    gains: Float[np.ndarray, " features"]
    axes: PrincipalAxes
    gap_filler: GapFiller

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
        rows = _some_rows(np.concatenate(pieces), _ROWS_FOR_AXES, rng)
        gains = np.ones(n_features) if balanced is None else balancing_gains(balanced, rows)
        axes = principal_axes(rows * gains, max(n_latent, min(LINEAR_AXES, n_features)))
        pieces = [piece * gains for piece in pieces]
        gap_filler = GapFiller.fit(axes, pieces if temporal else None)
        stretches = [
            _filled(piece, controls[clip][frames], gap_filler)
            for piece, (clip, frames) in zip(pieces, chosen, strict=True)
        ]
        return cls(clips, stretches, gains, axes, gap_filler)

    @property
    def n_frames(self) -> int:
        return sum(len(stretch.values) for stretch in self.stretches)

    def some_stretches(self, n_frames: int) -> list[Stretch]:
        """At most `n_frames` frames, from all over the data."""
        lengths = [len(stretch.values) for stretch in self.stretches]
        chosen = choose_stretches(lengths, n_frames, np.random.default_rng(0))
        return [Stretch(*(part[frames] for part in self.stretches[index])) for index, frames in chosen]

    def takes(self, length: int, most: int) -> list[Stretch]:
        """Whole clips, each resampled to `length` frames; if there are over `most`, evenly spaced ones."""
        whole = [clip.steps for clip in self.clips if len(clip.steps) > 1]
        chosen = np.linspace(0, len(whole) - 1, min(len(whole), most)).round().astype(int)
        resampled = [resample(whole[i], np.linspace(0, len(whole[i]) - 1, length)) for i in chosen]
        return [_filled(rows * self.gains, rows[:, :0], self.gap_filler) for rows in resampled]

    def pool(self, rng: np.random.Generator) -> Pool:
        return Pool.create(self.stretches, rng)

    def take_pool(self, length: int, rng: np.random.Generator) -> tuple[Pool, int]:
        """A pool of whole takes, and their number."""
        takes = self.takes(length, capacity(len(self.gains)) // length)
        return Pool.create(takes, rng, by_stretch=True), len(takes)

    def linear_maps(self, n_latent: int) -> tuple[np.ndarray, np.ndarray]:
        """Whitened PCA and its inverse. Axes with next to no variance are not blown up."""
        axes, variances = self.axes.axes[:, :n_latent], self.axes.variances[:n_latent]
        spread = np.sqrt(np.maximum(variances, max(1e-3 * variances[0], 1e-12)))
        return axes / spread, (axes * spread).T

    def jitter(self, size: float, rng: np.random.Generator) -> Float[np.ndarray, "draws features"]:
        """Offsets with an RMS of `size`, shaped halfway between the data and white noise."""
        axes, variances, rest = self.axes
        white = rng.standard_normal((_JITTER_DRAWS, len(axes)))
        offsets = rest**0.25 * white + (white @ axes * (variances**0.25 - rest**0.25)) @ axes.T
        return (size / np.sqrt(np.mean(offsets**2)) * offsets).astype(np.float32)

    def jittered(self, size: float, n_frames: int, rng: np.random.Generator) -> list[Stretch]:
        """About `n_frames` frames: copies of the training stretches, each frame with its own offset."""
        offsets, some = self.jitter(size, rng), self.some_stretches(n_frames)
        n_copies = min(n_frames // sum(len(stretch.values) for stretch in some), _MOST_COPIES)
        return [
            stretch._replace(values=stretch.values + rng.choice(offsets, len(stretch.values)))
            for stretch in some * n_copies
        ]
