"""The latent path of a new sequence, under the joint bound with the training rows (Damianou et al., 2011).

What is seen of the new sequence refines the mappings too. The training rows enter through their sums alone.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from latentmotion.core.lbfgs import run_lbfgs
from latentmotion.core.padding import pad_rows, padded_size
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latent_model import LatentModel, Observations, latent_statistics
from latentmotion.gp.limits import one_blas_thread, padded_rows
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, in_float64, unconstrain
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.statistics import Statistics, Targets, add_statistics, make_targets
from latentmotion.gp.temporal import TemporalLatents
from latentmotion.gp.timing import padded_timeline, start_sites

_RESTARTS = (20, 50)
_MOST_ITERATIONS = 150
# Under the prior, axes that a partly seen frame leaves open would go to 0, where no training frame lies.
# So such a frame is held to its starting point with this standard deviation.
ANCHOR_SPREAD = 0.1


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
    start: tuple[np.ndarray, np.ndarray],
) -> InferredPath:
    """`views` have a row for each time, with NaN for gaps; `start` is a latent mean and variance for each."""
    n_frames, n_rows = len(times), padded_rows(len(times))
    known, targets = zip(*(_joined(*pair, n_rows) for pair in zip(learned, views, strict=True)), strict=True)
    mappings = tuple(SparseMapping(part.kernel, part.inducing, part.noise) for part, _ in learned)
    gaps = np.isnan(np.hstack(views))
    seen = ~gaps.all(axis=1, keepdims=True)
    pull = (seen & gaps.any(axis=1, keepdims=True)) / ANCHOR_SPREAD**2
    new = Observations(padded_timeline(kernel, [times], n_rows), targets)
    given = _Given(kernel, mappings, known, new, pad_rows(start[0], n_rows), pad_rows(pull, n_rows))
    sites = start_sites(kernel, start[0], seen / start[1], n_rows)
    free = unconstrain({"site": sites.site, "precision": sites.precision})
    with one_blas_thread():
        stages: dict[str, Any] = {
            "step_sizes": _step_sizes,
            "restarts": _RESTARTS,
            "max_iter": _MOST_ITERATIONS,
        }
        trained = run_lbfgs(_loss, free, given, tolerance=1e-5, title="Inferring a sequence", **stages)
        mean, variance, posteriors = _results(trained.params, given)
    sites = TemporalLatents(
        kernel, **{name: rows[:n_frames] for name, rows in constrain(trained.params).items()}
    )
    return InferredPath(np.array(mean)[:n_frames], np.array(variance)[:n_frames], sites, posteriors)


def _joined(learned: Learned, view: np.ndarray, n_rows: int) -> tuple[Statistics, Targets]:
    """The training sums and the new targets, with their patterns numbered alike and padded to few counts."""
    new = make_targets(view, n_rows)
    pairs, pattern = np.unique([learned.posterior.pattern, new.pattern], axis=1, return_inverse=True)
    old_of, new_of = np.pad(pairs, ((0, 0), (0, padded_size(pairs.shape[1], smallest=2) - pairs.shape[1])))
    sums = learned.statistics
    known = sums._replace(counts=sums.counts[old_of], psi0=sums.psi0[old_of], psi2=sums.psi2[old_of])
    return known, Targets(new.values, new.seen[:, new_of], pattern.ravel())


def _joint(free: dict, given: _Given) -> tuple[tuple, list[tuple[SparseMapping, Statistics, Array]]]:
    latents = TemporalLatents(given.kernel, **constrain(free))
    marginals, new = latent_statistics(LatentModel(latents, given.mappings), given.new)
    patterns = [view.pattern for view in given.new.views]
    return marginals, list(zip(given.mappings, map(add_statistics, given.known, new), patterns, strict=True))


def _loss(free: dict, given: _Given) -> Array:
    """Minus what the new sequence adds to the bound."""
    (mean, variance, kl), views = _joint(free, given)
    straying = (given.pull * ((mean - given.anchors) ** 2 + variance)).sum() / 2
    pairs = zip(views, given.known, strict=True)
    gains = [
        mapping.bound(both, pattern) - mapping.bound(old, pattern) for (mapping, both, pattern), old in pairs
    ]
    return kl + straying - sum(gains)


@jax.jit
def _results(free: dict, given: _Given) -> tuple[Array, Array, tuple[Posterior, ...]]:
    (mean, variance, _), views = _joint(free, given)
    return mean, variance, tuple(mapping.posterior(sums, pattern) for mapping, sums, pattern in views)


def _step_sizes(free: dict, stage: int) -> dict:
    precision = constrain(free)["precision"]
    return {"site": (1 + precision) ** -0.5, "precision": np.full_like(precision, np.sqrt(2))}
