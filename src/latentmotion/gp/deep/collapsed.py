"""The analytic bound of a deep GP, with all inducing outputs integrated out (Damianou and Lawrence, 2013)."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.core.networks import Dense
from latentmotion.gp.deep.labels import label_fit, readout_penalty
from latentmotion.gp.deep.stack import Stack
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import LOG_2PI, constrain
from latentmotion.gp.statistics import Targets


class CollapsedLayers(NamedTuple):
    """Each of `mappings` leads to the `hidden` points in the same place; the last of those feed the views."""

    mappings: tuple[SparseMapping, ...]
    hidden: tuple[IndependentLatents, ...]
    outputs: tuple[SparseMapping, ...]


class Rows(NamedTuple):
    """The targets of each view, and 1 for the rows that hold any value. The others play no part."""

    views: tuple[Targets, ...]
    real: Float[Array | np.ndarray, "n 1"]


def _links(
    layers: CollapsedLayers, mean: Array, variance: Array | None, rows: Rows
) -> list[tuple[SparseMapping, Array, Array | None, Targets]]:
    """Every mapping with its inputs and targets. Hidden points are uncertain targets of the layer above."""
    links = []
    for mapping, points in zip(layers.mappings, layers.hidden, strict=True):
        one_pattern = np.zeros(points.mean.shape[1], int)
        targets = Targets(points.mean * rows.real, rows.real, one_pattern, points.variance)
        links.append((mapping, mean, variance, targets))
        mean, variance = points.mean, points.variance
    return links + [
        (mapping, mean, variance, view) for mapping, view in zip(layers.outputs, rows.views, strict=True)
    ]


def entropy(variance: Array) -> Array:
    """Of Gaussians, entry by entry."""
    return (1 + LOG_2PI + jnp.log(variance)) / 2


def collapsed_bound(layers: CollapsedLayers, mean: Array, variance: Array | None, rows: Rows) -> Array:
    """A lower bound on E log p(views | x), for x ~ N(mean, diag variance) or exact."""
    fit = sum(mapping.bound_at(*data) for mapping, *data in _links(layers, mean, variance, rows))
    return fit + sum((entropy(points.variance) * rows.real).sum() for points in layers.hidden)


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
    if model.readout is not None:
        kl += readout_penalty(model.readout) - label_fit(model.readout, mean, variance, data.labels)
    return kl - collapsed_bound(model.layers, mean, variance, data.rows)


@jax.jit
def collapsed_stack(layers: CollapsedLayers, mean: Array, variance: Array | None, rows: Rows) -> Stack:
    """The layers' functions under the best distribution of the inducing outputs. They have no skips."""
    functions = [
        mapping.posterior(mapping.statistics(mean, variance, targets), targets.pattern)
        for mapping, mean, variance, targets in _links(layers, mean, variance, rows)
    ]
    hidden, outputs = functions[: len(layers.hidden)], functions[len(layers.hidden) :]
    skips = (jnp.zeros((layer.inducing.shape[1], len(layer.pattern))) for layer in hidden)
    return Stack(tuple(hidden), tuple(skips), tuple(outputs))
