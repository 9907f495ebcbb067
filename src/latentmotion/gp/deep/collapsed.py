"""The analytic bound of a deep GP, with all inducing outputs integrated out (Damianou and Lawrence, 2013)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.core import cluster
from latentmotion.core.networks import Dense
from latentmotion.gp.deep.labels import label_fit, readout_penalty
from latentmotion.gp.deep.stack import Stack
from latentmotion.gp.latents import IndependentLatents, normal_entropy
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain
from latentmotion.gp.statistics import Statistics, Targets, make_targets


class CollapsedLayers(NamedTuple):
    """Each of `mappings` leads to the `hidden` points in the same place; the last of those feed the views."""

    mappings: tuple[SparseMapping, ...]
    hidden: tuple[IndependentLatents, ...]
    outputs: tuple[SparseMapping, ...]


class Rows(NamedTuple):
    """The targets of each view, and 1 for the rows that hold any value. The others play no part."""

    views: tuple[Targets, ...]
    real: Float[Array | np.ndarray, "n 1"]

    @classmethod
    def of(cls, views: Sequence[np.ndarray], n_rows: int) -> Rows:
        """From arrays with NaN for gaps, padded to `n_rows`."""
        targets = tuple(make_targets(view, n_rows) for view in views)
        return cls(targets, np.hstack([view.seen for view in targets]).max(axis=1, keepdims=True))


def _summed(
    layers: CollapsedLayers, mean: Array, variance: Array | None, rows: Rows
) -> list[tuple[SparseMapping, Statistics, Array]]:
    """Every mapping with its sums over all rows, and its patterns. Hidden points are uncertain targets."""
    links = []
    for mapping, points in zip(layers.mappings, layers.hidden, strict=True):
        one_pattern = np.zeros(points.mean.shape[1], int)
        targets = Targets(points.mean * rows.real, rows.real, one_pattern, points.variance)
        links.append((mapping, mean, variance, targets))
        mean, variance = points.mean, points.variance
    links += [
        (mapping, mean, variance, view) for mapping, view in zip(layers.outputs, rows.views, strict=True)
    ]
    return [
        (mapping, cluster.across(mapping.statistics(mean, variance, targets)), targets.pattern)
        for mapping, mean, variance, targets in links
    ]


def collapsed_bound(layers: CollapsedLayers, mean: Array, variance: Array | None, rows: Rows) -> Array:
    """A lower bound on E log p(views | x), for x ~ N(mean, diag variance) or exact."""
    fit = sum(
        mapping.bound(sums, pattern) for mapping, sums, pattern in _summed(layers, mean, variance, rows)
    )
    entropies = sum(
        ((normal_entropy(points.variance) * rows.real).sum() for points in layers.hidden), jnp.zeros(())
    )
    return fit + cluster.across(entropies)


class DeepLatentModel(NamedTuple):
    """What unsupervised training learns. `latents` is any kind from `gp.latents`; `readout` is for labels."""

    latents: Any
    layers: CollapsedLayers
    readout: Dense | None = None


class DeepObservations(NamedTuple):
    """What it is given: the latents' context, the rows, and their labels if there is a read-out."""

    context: Any
    rows: Rows
    labels: Any = None


def deep_latent_loss(free: DeepLatentModel, data: DeepObservations) -> Array:
    """Minus the bound on the log evidence."""
    model = constrain(free)
    mean, variance, kl = model.latents.marginals(data.context)
    loss = cluster.across(kl) - collapsed_bound(model.layers, mean, variance, data.rows)
    if model.readout is None:
        return loss
    labels = cluster.across(label_fit(model.readout, mean, variance, data.labels))
    return loss + readout_penalty(model.readout) - labels


def collapsed_stack(layers: CollapsedLayers, mean: Array, variance: Array | None, rows: Rows) -> Stack:
    """The layers' functions under the best distribution of the inducing outputs. They have no skips."""
    functions = [
        mapping.posterior(sums, pattern) for mapping, sums, pattern in _summed(layers, mean, variance, rows)
    ]
    hidden, outputs = functions[: len(layers.hidden)], functions[len(layers.hidden) :]
    skips = (jnp.zeros((layer.inducing.shape[1], len(layer.pattern))) for layer in hidden)
    return Stack(tuple(hidden), tuple(skips), tuple(outputs))
