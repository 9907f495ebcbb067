"""The latent path of a new sequence, under the joint bound with the training rows (Damianou et al., 2011).

What is seen of the new sequence refines the mappings too. The training rows enter through their sums alone.
"""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from latentmotion.core.padding import pad_rows, padded_size
from latentmotion.core.threads import one_blas_thread
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latent_model import LatentModel, Observations, latent_statistics
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, in_float64, to_numpy
from latentmotion.gp.path_search import Path, fit_path
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.statistics import Statistics, Targets, add_statistics, make_targets
from latentmotion.gp.temporal import TemporalLatents
from latentmotion.gp.timing import padded_timeline, start_sites

_MOST_ITERATIONS = 150
# Under the prior, axes that a partly seen frame leaves open would go to 0, where no training frame lies.
# So such a frame is held to its starting point with this standard deviation.
_ANCHOR_SPREAD = 0.1


class Learned(NamedTuple):
    """What training leaves of one view."""

    posterior: Posterior
    statistics: Statistics


class InferredPath(NamedTuple):
    """The frames' latent marginals, the sites that give them, and the refined functions."""

    mean: np.ndarray
    variance: np.ndarray
    sites: TemporalLatents
    posteriors: tuple[Posterior, ...]


class _Given(NamedTuple):
    kernel: Kernel
    mappings: tuple[SparseMapping, ...]
    known: tuple[Statistics, ...]
    new: Observations
    anchors: np.ndarray
    pull: np.ndarray


@in_float64
def infer_path(
    kernel: Kernel,
    learned: list[Learned],
    times: np.ndarray,
    views: list[np.ndarray],
    start: IndependentLatents,
) -> InferredPath:
    """`views` have a row for each time, with NaN for gaps; so has `start`, the latent Gaussians."""
    n_frames, n_rows = len(times), padded_rows(len(times))
    known, targets = zip(*(_joined(*pair, n_rows) for pair in zip(learned, views, strict=True)), strict=True)
    mappings = tuple(SparseMapping(part.kernel, part.inducing, part.noise) for part, _ in learned)
    gaps = np.isnan(np.hstack(views))
    seen = ~gaps.all(axis=1, keepdims=True)
    pull = (seen & gaps.any(axis=1, keepdims=True)) / _ANCHOR_SPREAD**2
    new = Observations(padded_timeline(kernel, [times], n_rows), targets)
    given = _Given(kernel, mappings, known, new, pad_rows(start.mean, n_rows), pad_rows(pull, n_rows))
    sites = start_sites(kernel, start.mean, seen / start.variance, n_rows)
    path = fit_path(_loss, sites, (), given, _MOST_ITERATIONS)
    with one_blas_thread():
        mean, variance, posteriors = to_numpy(_results(path, given))
    path, mean, variance = jax.tree.map(lambda rows: rows[:n_frames], (path, mean, variance))
    return InferredPath(mean, variance, path.sites(kernel), posteriors)


def _joined(learned: Learned, view: np.ndarray, n_rows: int) -> tuple[Statistics, Targets]:
    """The training sums and the new targets, with their patterns numbered alike and padded to few counts."""
    new = make_targets(view, n_rows)
    pairs, pattern = np.unique([learned.posterior.pattern, new.pattern], axis=1, return_inverse=True)
    old_of, new_of = np.pad(pairs, ((0, 0), (0, padded_size(pairs.shape[1], smallest=2) - pairs.shape[1])))
    sums = learned.statistics
    known = sums._replace(counts=sums.counts[old_of], psi0=sums.psi0[old_of], psi2=sums.psi2[old_of])
    return known, Targets(new.values, new.seen[:, new_of], pattern.ravel())


def _joint(path: Path, given: _Given) -> tuple[tuple, list[tuple[SparseMapping, Statistics, Array]]]:
    marginals, new = latent_statistics(LatentModel(path.sites(given.kernel), given.mappings), given.new)
    patterns = [view.pattern for view in given.new.views]
    return marginals, list(zip(given.mappings, map(add_statistics, given.known, new), patterns, strict=True))


def _loss(free: Path, given: _Given) -> Array:
    """Minus what the new sequence adds to the bound."""
    (mean, variance, kl), views = _joint(constrain(free), given)
    straying = (given.pull * ((mean - given.anchors) ** 2 + variance)).sum() / 2
    pairs = zip(views, given.known, strict=True)
    gains = [
        mapping.bound(both, pattern) - mapping.bound(old, pattern) for (mapping, both, pattern), old in pairs
    ]
    return kl + straying - sum(gains)


@jax.jit
def _results(path: Path, given: _Given) -> tuple[Array, Array, tuple[Posterior, ...]]:
    (mean, variance, _), views = _joint(path, given)
    return mean, variance, tuple(mapping.posterior(sums, pattern) for mapping, sums, pattern in views)
