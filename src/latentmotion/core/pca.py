"""Principal components: the start of most models here, and the linear encoder to compare them with."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import linalg

from latentmotion.core import cluster
from latentmotion.core.encoder import Encoder, Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.preprocessor import Prepared


class PrincipalAxes(NamedTuple):
    """Orthonormal axes as columns, the variance along each, and the mean variance that they leave out."""

    axes: Float[np.ndarray, "features latent"]
    variances: Float[np.ndarray, " latent"]
    noise: float

    def project(self, rows: Features) -> Latents:
        """Coordinates on the axes. A row with NaN gets the posterior mean of probabilistic PCA."""
        seen = ~np.isnan(rows)
        coordinates = np.where(seen, rows, 0) @ self.axes
        holed = np.flatnonzero(~seen.all(axis=1))
        prior = np.diag(self.noise / np.maximum(self.variances, self.noise))
        for block in np.array_split(holed, len(holed) // 1024 + 1) if len(holed) else ():
            precision = (self.axes.T * seen[block, None, :]) @ self.axes + prior
            coordinates[block] = np.linalg.solve(precision, coordinates[block, :, None])[..., 0]
        return coordinates


def _complete_axes(rows: Features, n_axes: int) -> PrincipalAxes:
    n_rows, n_features = rows.shape
    if n_rows < n_features and cluster.n_processes() == 1:
        _, singular, directions = linalg.svd(rows, full_matrices=False)
        spectrum, vectors = singular**2 / n_rows, directions.T
    else:
        scatter, n_rows = cluster.total((rows.T @ rows, n_rows))
        spectrum, vectors = (part[..., ::-1] for part in linalg.eigh(scatter / n_rows))
    kept = min(n_axes, len(spectrum))
    axes, variances = np.zeros((n_features, n_axes)), np.zeros(n_axes)
    axes[:, :kept], variances[:kept] = vectors[:, :kept], np.maximum(spectrum[:kept], 0)
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(n_axes)])  # LAPACK's signs are arbitrary.
    noise = spectrum[kept:].sum() / max(n_features - kept, 1)
    return PrincipalAxes(axes, variances, max(float(noise), 1e-6 * float(spectrum[0]), 1e-300))


def principal_axes(rows: Features, n_axes: int) -> PrincipalAxes:
    """PCA of centred rows. A few rounds fill the gaps from the axes. Surplus axes are zero."""
    missing = np.isnan(rows)
    fitted = _complete_axes(np.where(missing, 0, rows), n_axes)
    for _ in range(5 if cluster.most(missing.any()) else 0):
        fitted = _complete_axes(np.where(missing, fitted.project(rows) @ fitted.axes.T, rows), n_axes)
    return fitted


class PCA(Encoder):
    """The linear encoder: quick, causal, and the baseline for the others. It allows NaN."""

    causal = True

    def __init__(
        self,
        n_components: int = 7,
        *,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.body = body
        self.rate = rate

    def _fit(self, clips: list[Prepared]) -> None:
        rows = np.concatenate([clip.steps for clip in clips])
        n_axes = min(check_count("n_components", self.n_components, least=0), rows.shape[1])
        fitted = principal_axes(rows, n_axes)
        self.axes_, self.variances_, self.noise_ = fitted
        self.residual_std_ = np.sqrt(np.nanmean((rows - fitted.project(rows) @ fitted.axes.T) ** 2, axis=0))
        self.n_components_ = n_axes

    @property
    def _spread(self) -> Float[np.ndarray, " latent"]:
        return np.sqrt(np.maximum(self.variances_, self.noise_))

    def encode_next(self, rows: Features, state: Any = None) -> tuple[Latents, Any]:
        """Whitened, like the latent spaces of the other encoders."""
        return PrincipalAxes(self.axes_, self.variances_, self.noise_).project(rows) / self._spread, None

    def _decode(self, latents: Latents) -> tuple[Features, Features]:
        mean = (latents * self._spread) @ self.axes_.T
        return mean, np.broadcast_to(self.residual_std_, mean.shape)
