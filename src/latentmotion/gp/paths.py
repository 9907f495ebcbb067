"""Random latent paths, from the prior over time or given the sites of a sequence's beginning."""

import jax
import numpy as np
from jaxtyping import Float

from latentmotion.core.padding import pad_rows
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.numerics import in_float64, to_numpy
from latentmotion.gp.prediction import draw_prior
from latentmotion.gp.state_space import discretize, has_state_space
from latentmotion.gp.temporal import TemporalLatents
from latentmotion.gp.timing import padded_timeline, start_sites

_marginals = jax.jit(TemporalLatents.marginals)
_discretize = jax.jit(discretize)


@in_float64
def draw_paths(
    sites: TemporalLatents, times: np.ndarray, n_samples: int, rng: np.random.Generator
) -> Float[np.ndarray, "samples times q"]:
    """`sites` has rows for the first of the `times`, or none.

    A draw from the prior, plus the smoothed amount by which it misses the sites, is one from the posterior.
    """
    n_times, n_rows, (n_known, n_axes) = len(times), padded_rows(len(times)), sites.site.shape
    timeline = padded_timeline(sites.kernel, [times], n_rows)
    draw = _draw_by_state if has_state_space(sites.kernel) else draw_prior
    paths = draw(sites.kernel, times - times[0], n_samples * n_axes, rng)
    if n_known:
        site, precision = (np.tile(part, n_samples) for part in (sites.site, sites.precision))
        misses = site - paths[:n_known] - rng.standard_normal(site.shape) / np.sqrt(precision)
        smoothed = _marginals(start_sites(sites.kernel, misses, precision, n_rows), timeline)
        paths += np.asarray(smoothed[0])[:n_times]
    return paths.reshape(n_times, n_samples, n_axes).swapaxes(0, 1)


def _draw_by_state(kernel: Kernel, times: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """`draw_prior` in time linear in the frames."""
    gaps = pad_rows(np.diff(times, prepend=times[0]), padded_rows(len(times)))
    transitions, stationary, readout = to_numpy(_discretize(kernel, gaps))
    transitions[0] = 0
    spectra, vectors = np.linalg.eigh(stationary - transitions @ stationary @ transitions.mT)
    roots = vectors * np.sqrt(np.maximum(spectra, 0))[:, None]
    state, paths = np.zeros((len(readout), n_draws)), np.empty((len(times), n_draws))
    for frame in range(len(times)):
        state = transitions[frame] @ state + roots[frame] @ rng.standard_normal(state.shape)
        paths[frame] = readout @ state
    return paths
