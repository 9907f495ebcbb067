"""The one full-batch training loop: Optax's L-BFGS directions under a weak Wolfe line search.

The search runs in Python, so the objective is compiled once, and not again inside a traced search.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Array, Float, PyTree, Scalar

from latentmotion.core.checkpoints import Checkpoint
from latentmotion.core.flat import Layout, flatten, on_device
from latentmotion.core.progress import progress
from latentmotion.core.training import ADVICE, Trained, cannot_start, ending_on_interrupt
from latentmotion.errors import TrainingWarning

Loss = Callable[[PyTree, PyTree], Scalar]
Vector = Float[np.ndarray, " n"]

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
    stage_start: int  # The iteration at which the held leaves were freed.
    stage: int  # 0 while leaves are held, 1 after, 2 when done.


@eqx.filter_jit
def _value_and_gradient(loss: Loss, layout: Layout, data: PyTree, vector: Vector) -> tuple[Scalar, Array]:
    return jax.value_and_grad(lambda v: loss(layout.unflatten(v), data))(vector)


_remember = jax.jit(_LBFGS.update)


def _empty_memory(vector: Vector) -> optax.OptState:
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(_LBFGS.init, vector))


def _is_finite(point: _Point) -> bool:
    return bool(np.isfinite(point.value) and np.isfinite(point.gradient).all())


def _line_search(
    evaluate: Callable[[Vector], _Point], start: _Point, direction: Vector
) -> tuple[_Point | None, int, bool]:
    """A lower point at which the slope has eased (Lewis and Overton, 2013), or None.

    Also gives the number of evaluations, and whether any of them was finite.
    """
    slope = start.gradient @ direction
    low, high, step, best, any_finite = 0.0, np.inf, 1.0, None, False
    if not slope < 0:
        return None, 0, True
    for trial in range(1, _MOST_TRIALS + 1):
        point = evaluate(start.vector + step * direction)
        any_finite |= _is_finite(point)
        if not (_is_finite(point) and point.value <= start.value + 1e-4 * step * slope):
            high = step
        elif point.gradient @ direction < 0.9 * slope:
            low, best = step, point
        else:
            return point, trial, True
        step = 4 * step if high == np.inf else low + (high - low) * (0.5 if low else 0.25)
    return best, _MOST_TRIALS, any_finite


def _iterate(
    evaluate: Callable[[Vector], _Point], state: _State, free: Vector, tolerance: float, title: str
) -> tuple[_State, bool]:
    """One iteration, and whether the stage has converged."""
    point, memory, losses = state.point, state.memory, state.losses
    ascent, new_memory = _remember(free * point.gradient, memory, point.vector)
    found, n_evals, any_finite = _line_search(evaluate, point, -np.asarray(ascent))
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
    flat = len(recent) > _PATIENCE and recent[0] - recent[-1] <= tolerance * max(1, abs(recent[-1]))
    return state._replace(point=found, memory=new_memory, losses=losses), bool(flat)


def run_lbfgs(
    loss: Loss,
    params: PyTree,
    data: PyTree,
    *,
    max_iter: int,
    tolerance: float = 1e-8,
    held: PyTree = None,
    hold_for: int = 0,
    title: str = "Training",
    verbose: bool | int = False,
) -> Trained:
    """Minimize `loss(params, data)`. `params` and `data` are as in `run_adam`; `losses[-1]` is the result's.

    Training ends after `max_iter` iterations, or when ten of them gain less than `tolerance` of the loss.
    `held` is a tree like `params` with True for the leaves that keep their value in the first `hold_for`
    iterations. A step to where the loss is not finite is shortened.
    """
    vector, layout = flatten(params)
    compiled = partial(_value_and_gradient, on_device(loss), layout, on_device(data))

    def evaluate(at: Vector) -> _Point:
        return _Point(at, *map(np.asarray, compiled(at)))

    first = evaluate(vector)
    if not _is_finite(first):
        raise cannot_start(title)
    fixed = 0 * vector if held is None else flatten(jax.tree.map(np.full_like, params, held))[0]
    stages = [(1 - fixed, min(hold_for, max_iter)), (np.ones_like(vector), max_iter)]
    checkpoint = Checkpoint((loss, params, data, max_iter, tolerance, fixed, hold_for))
    state = checkpoint.resume(_State(first, _empty_memory(vector), first.value[None], 1, 0, 0))

    with progress(title, max_iter, verbose) as show, ending_on_interrupt(title):
        while state.stage < len(stages):
            free, last_iteration = stages[state.stage]
            ended = len(state.losses) > last_iteration
            if not ended:
                state, ended = _iterate(evaluate, state, free, tolerance, title)
            if ended:
                following = len(stages) if last_iteration == max_iter else state.stage + 1
                start = len(state.losses) - 1
                state = state._replace(memory=_empty_memory(vector), stage=following, stage_start=start)
            show(max_iter if state.stage == len(stages) else len(state.losses) - 1, state.losses[-1])
            checkpoint.keep(state, last=state.stage == len(stages))
    return Trained(layout.unflatten(state.point.vector), state.losses, int(state.n_evals))
