"""How wide the layers are, and where their training begins."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Array, Float

from latentmotion.core import cluster
from latentmotion.core.estimator import check_count
from latentmotion.core.padding import pad_rows
from latentmotion.core.pca import principal_axes
from latentmotion.errors import InputError
from latentmotion.gp.deep.collapsed import CollapsedLayers
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latent_model import start_mapping
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import to_numpy
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.starts import choose_inducing
from latentmotion.gp.statistics import Targets
from latentmotion.gp.variational import VariationalMapping

START_ROWS = 2048
# A hidden layer for minibatches starts as its skip, almost surely.
_STOCHASTIC_NOISE, _STOCHASTIC_SPREAD = 1e-4, 0.01
# A collapsed one's noise and the variance of its points: below known inputs, and below latent ones.
_NOISE_BELOW_INPUTS, _NOISE_BELOW_LATENTS = 0.01, 0.1
_SMALLEST_AXIS = 0.1


def hidden_widths(n_layers: int, n_hidden: int | Sequence[int] | None, default: int) -> list[int]:
    """The widths between `n_layers` GP layers, from the top down."""
    n_between = check_count("n_layers", n_layers) - 1
    given = default if n_hidden is None else n_hidden
    widths = list(given) if isinstance(given, Sequence | np.ndarray) else [given] * n_between
    if len(widths) != n_between:
        raise InputError(f"n_hidden has {len(widths)} widths, but n_layers={n_layers} needs {n_between}")
    return [check_count("n_hidden", width) for width in widths]


def start_stochastic_hidden(
    kernel_for: Callable[[int], Kernel],
    points: np.ndarray,
    widths: Sequence[int],
    n_inducing: int,
    rng: np.random.Generator,
) -> tuple[tuple[VariationalMapping, ...], tuple[np.ndarray, ...], np.ndarray]:
    """Layers that pass `points` on, their skips, and what comes out. `kernel_for` takes a width."""
    layers, skips = [], []
    for width in widths:
        kernel, inducing = kernel_for(points.shape[1]), choose_inducing(points, n_inducing, rng)
        q = np.zeros((len(inducing), width)), _STOCHASTIC_SPREAD * np.eye(len(inducing))[None]
        layers.append(VariationalMapping(kernel, inducing, np.array(_STOCHASTIC_NOISE), *q))
        skip, points = _passed_on(points, width, rng)
        skips.append(skip)
    return tuple(layers), tuple(skips), points


def start_stochastic_output(
    mapping: SparseMapping, points: np.ndarray, values: np.ndarray
) -> VariationalMapping:
    """The regression of up to `START_ROWS` rows on their points, so that signal is found at once."""
    real = pad_rows(np.ones((len(values), 1)), START_ROWS)
    targets = Targets(pad_rows(np.nan_to_num(values), START_ROWS), real, np.zeros(values.shape[1], int))
    posterior = cluster.on_each(_regress, cluster.first(mapping), pad_rows(points, START_ROWS), targets)
    return VariationalMapping.from_posterior(to_numpy(posterior))


def start_below_inputs(
    kernel_for: Callable[[int], Kernel],
    points: np.ndarray,
    widths: Sequence[int],
    n_inducing: int,
    n_rows: int,
    rng: np.random.Generator,
) -> tuple[tuple[SparseMapping, ...], tuple[IndependentLatents, ...], np.ndarray]:
    """Collapsed layers that pass `points` on, their points padded to `n_rows`, and what comes out."""
    mappings, hidden = [], []
    for width in widths:
        kernel, inducing = kernel_for(points.shape[1]), choose_inducing(points, n_inducing, rng)
        mappings.append(SparseMapping(kernel, inducing, np.array(_NOISE_BELOW_INPUTS)))
        _, points = _passed_on(points, width, rng)
        hidden.append(_hidden_points(points, n_rows, _NOISE_BELOW_INPUTS))
    return tuple(mappings), tuple(hidden), points


def start_below_latents(
    kernel: Kernel,
    points: np.ndarray,
    views: Sequence[np.ndarray],
    widths: Sequence[int],
    n_inducing: int,
    n_rows: int,
    rng: np.random.Generator,
) -> CollapsedLayers:
    """Every layer, from the top's width on, starts as the leading columns of `points`.

    Hidden axes get the size that they have in the data. Were they alike, a narrower layer above could explain
    so little of them that it would be switched off.
    """
    loadings = cluster.total([np.nan_to_num(view).T @ points for view in views])
    sizes = np.sqrt(sum(np.mean(part**2, axis=0) for part in loadings))
    sizes = np.maximum(sizes / sizes.max().clip(1e-12), _SMALLEST_AXIS)
    hidden = [(points * sizes)[:, :width] / np.sqrt(np.mean(sizes[:width] ** 2)) for width in widths[1:]]
    *upper, lowest = points[:, : widths[0]], *hidden
    mappings = [start_mapping(kernel, layer, n_inducing, rng) for layer in upper]
    return CollapsedLayers(
        tuple(replace(mapping, noise=np.array(_NOISE_BELOW_LATENTS)) for mapping in mappings),
        tuple(_hidden_points(layer, n_rows, _NOISE_BELOW_LATENTS) for layer in hidden),
        tuple(start_mapping(kernel, lowest, n_inducing, rng) for _ in views),
    )


def _passed_on(
    points: np.ndarray, width: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "q width"], Float[np.ndarray, "n width"]]:
    """A layer's linear part and its result: the identity or, into a narrower layer, the principal axes."""
    skip = np.eye(points.shape[1], width)
    if width < points.shape[1]:
        fitted = principal_axes(points, width)
        skip = fitted.axes / np.sqrt(np.maximum(fitted.variances, 1.0))
    # An axis on which all inducing inputs agree would get no gradient.
    return skip, points @ skip + 0.1 * rng.standard_normal((len(points), width)) * ~skip.any(axis=0)


def _hidden_points(points: np.ndarray, n_rows: int, variance: float) -> IndependentLatents:
    return IndependentLatents(pad_rows(points, n_rows), np.full((n_rows, points.shape[1]), variance))


def _regress(mapping: SparseMapping, points: Array, targets: Targets) -> Posterior:
    return mapping.posterior(cluster.across(mapping.statistics(points, None, targets)), targets.pattern)
