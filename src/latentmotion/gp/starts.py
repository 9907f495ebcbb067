"""Where training begins. A good start is what keeps a GP from explaining everything as noise."""

from functools import cache

import jax
import numpy as np
from scipy import linalg
from scipy.signal import lombscargle
from sklearn.cluster import kmeans_plusplus

from latentmotion.core.padding import pad_rows
from latentmotion.core.pca import principal_axes
from latentmotion.gp.kernels import Kernel

_TRIAL_ROWS = 384
_REACHES = 3.0 ** np.arange(1, -6, -1)
_NOISES = np.array([1e-3, 1e-2, 0.1, 0.5])
# Views share a direction where their principal subspaces correlate at least this much along it.
_SHARED_CORRELATION = 0.8

_gram = jax.jit(lambda kernel, points: kernel.gram(points))


def some_rows(n_rows: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """The indices of all rows, or of a random `most` of them, in order."""
    return np.arange(n_rows) if n_rows <= most else np.sort(rng.choice(n_rows, most, replace=False))


def choose_inducing(inputs: np.ndarray, n_inducing: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct rows spread over the inputs; fewer than `n_inducing` if there are no more."""
    rows = inputs[some_rows(len(inputs), max(5000, 10 * n_inducing), rng)]
    rows = rows[np.sort(np.unique(rows.round(9), axis=0, return_index=True)[1])]
    if len(rows) <= n_inducing:
        return rows
    return kmeans_plusplus(rows, n_inducing, random_state=int(rng.integers(2**31)))[0]


def start_regression(
    kernel: Kernel, inputs: np.ndarray, outputs: np.ndarray, scale: np.ndarray, rng: np.random.Generator
) -> tuple[Kernel, np.ndarray]:
    """The kernel and noise with the best evidence on some rows, among a coarse grid of length scales.

    `inputs` were divided by `scale`; `kernel` refers to the undivided ones, and the result to `inputs`.
    """
    picked = some_rows(len(inputs), _TRIAL_ROWS, rng)
    points, values = pad_rows(inputs[picked], _TRIAL_ROWS), np.nan_to_num(outputs[picked])
    period = cache(lambda: scale * np.array([strongest_period([column], [outputs]) for column in inputs.T]))
    candidates = []
    for reach in _REACHES * np.sqrt(len(scale)):
        started = kernel.started(scale, reach, period).rescaled(1 / scale)
        spectrum, vectors = linalg.eigh(np.asarray(_gram(started, points))[: len(picked), : len(picked)])
        variances = np.maximum(spectrum, 0) + _NOISES[:, None]
        energies = (np.log(variances) + np.mean((vectors.T @ values) ** 2, axis=1) / variances).sum(1)
        # A start that is all noise has no gradient to leave by, so the noise begins low whatever fits best.
        candidates.append((energies.min(), started, np.array(min(_NOISES[energies.argmin()], 0.1))))
    return min(candidates, key=lambda candidate: round(candidate[0], 6))[1:]


def strongest_period(times: list[np.ndarray], signals: list[np.ndarray]) -> float:
    """The peak of the periodogram, summed over the sequences' first columns with their trends removed."""
    span = max(np.ptp(stamps) for stamps in times)
    n_cycles = min(max(len(np.unique(stamps)) for stamps in times) / 2, 250)
    if span == 0 or n_cycles <= 1.5:
        return 1.0
    frequencies = 2 * np.pi / span * np.arange(1.5, n_cycles, 0.1)
    power = np.zeros(len(frequencies))
    for stamps, signal in zip(times, signals, strict=True):
        picked = some_rows(len(stamps), 2000, np.random.default_rng(0))
        where, values = (stamps[picked] - stamps.min()) / span, np.nan_to_num(signal[picked, :3])
        trend = np.vander(where, 3)
        for column in (values - trend @ linalg.lstsq(trend, values)[0]).T:
            power += lombscargle(where * span, column, frequencies)
    return float(2 * np.pi / frequencies[np.nanargmax(power)])


def start_latents(views: list[np.ndarray], n_axes: int, rng: np.random.Generator) -> np.ndarray:
    """Principal components of variance 1; with several views, first shared and then private ones.

    Axes beyond the data's rank start as slight noise.
    """
    scores = [_principal_scores(view, n_axes) for view in views]
    latents = scores[0] if len(views) == 1 else _shared_then_private(scores)
    latents = latents[:, latents.std(0) > 1e-6][:, :n_axes]
    spare = 0.1 * rng.standard_normal((len(latents), n_axes - latents.shape[1]))
    return np.hstack([latents / latents.std(0), spare])


def _principal_scores(view: np.ndarray, n_axes: int) -> np.ndarray:
    """Scaled so that each column's variance is its share of the view's."""
    return principal_axes(view, min(n_axes, view.shape[1])).project(view) / np.sqrt(view.shape[1])


def _shared_then_private(scores: list[np.ndarray]) -> np.ndarray:
    bases = [part / np.linalg.norm(part, axis=0).clip(1e-12) * (part.var(0) > 0.01) for part in scores]
    directions, singular, _ = linalg.svd(np.hstack(bases), full_matrices=False)
    shared = directions[:, singular**2 > 1 + _SHARED_CORRELATION]
    weights = sum(((shared.T @ part) ** 2).sum(1) for part in scores)
    columns = [shared * np.sqrt(weights)]
    for part in scores:
        left, singular, _ = linalg.svd(part - shared @ (shared.T @ part), full_matrices=False)
        columns.append(left * singular)
    joined = np.hstack(columns)
    joined = joined[:, np.argsort(-joined.var(0), kind="stable")]
    return joined * np.sign(joined[np.abs(joined).argmax(0), np.arange(joined.shape[1])])
