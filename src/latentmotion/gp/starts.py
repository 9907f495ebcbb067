"""Where training begins. A good start is what keeps a GP from explaining everything as noise."""

from functools import cache

import jax
import numpy as np
from scipy import linalg
from scipy.signal import lombscargle
from sklearn.cluster import kmeans_plusplus

from latentmotion.core import cluster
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
    rows = np.vstack(cluster.gather(inputs[some_rows(len(inputs), max(5000, 10 * n_inducing), rng)]))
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
    parts = [_principal_scores(view, n_axes) for view in views]
    scores = np.hstack(parts)
    scatter, n_rows = cluster.total((scores.T @ scores, len(scores)))
    covariance, mixing = scatter / n_rows, np.eye(len(scatter))
    if len(views) > 1:
        view_of_score = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        mixing = _shared_then_private(covariance, view_of_score)
    variances = np.einsum("ij,ik,kj->j", mixing, covariance, mixing)
    kept = np.flatnonzero(variances > 1e-12)[:n_axes]
    spare = 0.1 * rng.standard_normal((len(scores), n_axes - len(kept)))
    return np.hstack([scores @ mixing[:, kept] / np.sqrt(variances[kept]), spare])


def _principal_scores(view: np.ndarray, n_axes: int) -> np.ndarray:
    """Scaled so that each column's variance is its share of the view's."""
    return principal_axes(view, min(n_axes, view.shape[1])).project(view) / np.sqrt(view.shape[1])


def _shared_then_private(covariance: np.ndarray, view: np.ndarray) -> np.ndarray:
    """Mixtures of the views' scores: canonical directions that they share, then what each has left.

    They are ordered by the variance that they explain.
    """
    variances = np.diag(covariance)
    whiten = (variances > 0.01) / np.sqrt(variances + 1e-300)
    strengths, directions = linalg.eigh(whiten[:, None] * covariance * whiten)
    strong = strengths > 1 + _SHARED_CORRELATION
    shared = whiten[:, None] * directions[:, strong] / np.sqrt(strengths[strong])
    loadings = shared.T @ covariance
    rest = np.eye(len(view)) - shared @ loadings
    mixtures, explained = [shared], [(loadings**2).sum(axis=1)]
    for own in (rest[:, view == number] for number in range(view[-1] + 1)):
        left, directions = linalg.eigh(own.T @ covariance @ own)
        mixtures.append(own @ directions)
        explained.append(left)
    mixing = np.hstack(mixtures)[:, np.argsort(-np.concatenate(explained), kind="stable")]
    return mixing * np.sign(mixing[np.abs(mixing).argmax(axis=0), np.arange(mixing.shape[1])])
