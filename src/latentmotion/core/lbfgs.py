"""The one full-batch training loop: Optax's L-BFGS directions under a weak Wolfe line search.

The search runs in Python, so the objective is compiled once, and not again inside a traced search.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Array, Float, PyTree, Scalar

from latentmotion.core import cluster
from latentmotion.core.checkpoints import Checkpoint
from latentmotion.core.flat import Layout, Vector, check_same_problem, on_device
from latentmotion.core.progress import progress
from latentmotion.core.training import ADVICE, Trained, cannot_start, ending_on_interrupt
from latentmotion.errors import TrainingWarning

Loss = Callable[[PyTree, PyTree], Scalar]

_LBFGS = optax.scale_by_lbfgs(memory_size=12)
_MOST_TRIALS = 25
_PATIENCE = 10  # Iterations over which the gain is compared with the tolerance.


class _Point(NamedTuple):
    vector: Vector
    value: Float[np.ndarray, ""]
    gradient: Vector


class _State(NamedTuple):
    point: _Point
    memory: optax.OptState
    losses: Float[np.ndarray, " iterations"]
    n_evals: int
    scales: Vector
    stage_start: int  # The iteration at which the stage began.
    stage: int


def _value_and_gradient(loss: Loss, layout: Layout, data: PyTree, vector: Vector) -> tuple[Scalar, Array]:
    value, gradient = jax.value_and_grad(lambda v: loss(layout.unflatten(v), data))(vector)
    # Every process has computed the whole loss, so their sum counts it that many times.
    return value, layout.joined(gradient / layout.n_processes)


_update = jax.jit(_LBFGS.update)


def _remember(gradient: Vector, memory: optax.OptState, vector: Vector) -> tuple[Array, optax.OptState]:
    """The direction of ascent, and the memory with this point in it. Each process keeps its own part."""
    split, whole, history = cluster.SPLIT, cluster.WHOLE, jax.sharding.PartitionSpec(None, cluster.AXIS)
    parts = optax.ScaleByLBFGSState(whole, split, split, history, history, whole)
    return cluster.on_whole(_update, (gradient, memory, vector), (split, parts, split), (split, parts))


def _empty_memory(vector: Vector) -> optax.OptState:
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(_LBFGS.init, vector))


def _slope(point: _Point, direction: Vector) -> float:
    """NaN where the loss or any of its gradient is not finite."""
    with np.errstate(invalid="ignore", over="ignore"):
        slope = cluster.total(point.gradient @ direction)
    return float(slope) if np.isfinite(slope) and np.isfinite(point.value) else np.nan


def _line_search(
    evaluate: Callable[[Vector], _Point], start: _Point, direction: Vector, weights: Vector, least_gain: float
) -> tuple[_Point | None, int, bool]:
    """A lower point at which the slope has eased (Lewis and Overton, 2013), or None.

    Also gives the number of evaluations, and whether any of them was finite. The search ends once the steps
    that are left could not gain `least_gain`: at an optimum, it would only chase rounding errors.
    """
    counted_once = weights**2 * direction
    slope = _slope(start, counted_once)
    low, high, step, best, any_finite = 0.0, np.inf, 1.0, None, False
    if not slope < 0:
        return None, 0, True
    for trial in range(1, _MOST_TRIALS + 1):
        point = evaluate(start.vector + step * direction)
        new_slope = _slope(point, counted_once)
        any_finite |= not np.isnan(new_slope)
        if np.isnan(new_slope) or point.value > start.value + 1e-4 * step * slope:
            high = step
        elif new_slope < 0.9 * slope:
            low, best = step, point
        else:
            return point, trial, True
        if any_finite and -slope * (high - low) < least_gain:
            return best, trial, True
        step = 4 * step if high == np.inf else low + (high - low) * (0.5 if low else 0.25)
    return best, _MOST_TRIALS, any_finite


def _iterate(
    evaluate: Callable[[Vector], _Point], state: _State, weights: Vector, tolerance: float, title: str
) -> tuple[_State, bool]:
    """One iteration, and whether the stage has converged."""
    point, memory, losses = state.point, state.memory, state.losses
    scales = state.scales
    position = weights * point.vector / np.where(scales, scales, 1)
    ascent, new_memory = _remember(weights * scales * point.gradient, memory, position)
    direction, enough = -scales / weights * np.asarray(ascent), tolerance * max(1, abs(float(point.value)))
    found, n_evals, any_finite = _line_search(evaluate, point, direction, weights, enough / _PATIENCE)
    state = state._replace(n_evals=state.n_evals + n_evals)
    if found is None:
        # Stale curvature can point uphill: forget it, and stop only if plain descent fails too.
        stuck = int(memory.count) == 0
        if stuck and not any_finite:
            message = f"{title}: the loss stopped being finite; keeping the last good state. {ADVICE}"
            warnings.warn(message, TrainingWarning, stacklevel=3)
        return state._replace(memory=_empty_memory(point.vector)), stuck
    losses = np.append(losses, found.value)
    recent = losses[state.stage_start :][-_PATIENCE - 1 :]
    flat = len(recent) > _PATIENCE and recent[0] - recent[-1] <= enough
    return state._replace(point=found, memory=new_memory, losses=losses), bool(flat)


def run_lbfgs(
    loss: Loss,
    params: PyTree,
    data: PyTree,
    *,
    max_iter: int,
    tolerance: float = 1e-8,
    step_sizes: Callable[[PyTree, int], PyTree] | None = None,
    restarts: Sequence[int] = (),
    own: PyTree = False,
    title: str = "Training",
    verbose: bool | int = False,
) -> Trained:
    """Minimize `loss(params, data)`. `params` and `data` are as in `run_adam`; `losses[-1]` is the result's.

    Training ends after `max_iter` iterations, or when ten of them gain less than `tolerance` of the loss.
    It runs in stages: a new one begins at each iteration in `restarts`, or when the last has converged.
    `step_sizes(params, stage)` gives a tree like `params` with about one over the root of the loss's
    curvature along each entry, or 0 to hold it in this stage. A step to a non-finite loss is shortened.

    In a cluster, `loss` adds up its sums over rows with `across`; `own` marks the parameters of those rows.
    """
    check_same_problem((loss, params, data, max_iter), title)
    layout = Layout.of(params, own)
    vector = layout.flatten(params)
    weights = layout.weights(vector.dtype)
    compiled = partial(cluster.on_each, _value_and_gradient, on_device(loss), layout, on_device(data))

    def evaluate(at: Vector) -> _Point:
        return _Point(at, *map(np.asarray, compiled(at)))

    first = evaluate(vector)
    if np.isnan(_slope(first, weights)):
        raise cannot_start(title)
    stages = [*(end for end in restarts if end < max_iter), max_iter]

    def scales_at(at: Vector, stage: int) -> Vector:
        return layout.flatten(step_sizes(layout.unflatten(at), stage)) if step_sizes else np.ones_like(at)

    fresh = _State(first, _empty_memory(vector), first.value[None], 1, scales_at(vector, 0), 0, 0)
    checkpoint = Checkpoint((loss, params, data, tolerance, stages, fresh.scales))
    state = checkpoint.resume(fresh)

    with progress(title, max_iter, verbose) as show, ending_on_interrupt(title):
        while state.stage < len(stages):
            ended = len(state.losses) > stages[state.stage]
            if not ended:
                state, ended = _iterate(evaluate, state, weights, tolerance, title)
            if ended:
                stage, start = state.stage + 1, len(state.losses) - 1
                scales = scales_at(state.point.vector, stage)
                state = state._replace(
                    memory=_empty_memory(vector), scales=scales, stage=stage, stage_start=start
                )
            show(max_iter if state.stage == len(stages) else len(state.losses) - 1, state.losses[-1])
            checkpoint.keep(state, last=state.stage == len(stages))
    return Trained(layout.unflatten(state.point.vector), state.losses, int(state.n_evals))
