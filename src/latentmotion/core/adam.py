"""The one minibatch training loop. Many steps run in each compiled call."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree, Scalar

from latentmotion.core import cluster
from latentmotion.core.checkpoints import Checkpoint
from latentmotion.core.flat import Layout, check_same_problem, on_device
from latentmotion.core.progress import progress
from latentmotion.core.training import ADVICE, Trained, cannot_start, ending_on_interrupt
from latentmotion.errors import TrainingWarning

Loss = Callable[[PyTree, PyTree, PRNGKeyArray, Int[Array, ""]], Scalar]

_MOST_STEPS_A_CALL = 256
_SECONDS_A_CALL = 0.25  # Short enough for the progress bar and Ctrl-C.


class _Settings(NamedTuple):
    """Arrays rather than constants, so that other values need no new compilation."""

    seed: Int[np.ndarray, ""]
    rates: Float[np.ndarray, " 4"]  # learning rate, gradient norm limit, weight decay, share of the rows
    steps: Int[np.ndarray, " 2"]  # of warm-up, of decay


class _State(NamedTuple):
    vector: Float[Array | np.ndarray, " n"]
    adam: optax.ScaleByAdamState


def _learning_rate(settings: _Settings, step: Int[Array, ""]) -> Scalar:
    warm_up, decay = settings.steps
    falling = 0.01 + 0.99 * (1 + jnp.cos(jnp.pi * step / jnp.maximum(decay, 1))) / 2
    return settings.rates[0] * jnp.minimum((step + 1) / (warm_up + 1), 1) * jnp.where(decay > 0, falling, 1)


def _advance(
    loss: Loss, layout: Layout, data: PyTree, settings: _Settings, state: _State, span: Int[np.ndarray, " 2"]
) -> tuple[_State, Float[Array, " most_steps"]]:
    """Run the steps in `span`. A step whose gradient is not finite reports a loss of NaN."""
    _, norm_limit, weight_decay, share = settings.rates
    root_key = jax.random.key(settings.seed)

    def one_step(step: Int[Array, ""], carry: tuple[_State, Array]) -> tuple[_State, Array]:
        (vector, adam), losses = carry
        key = jax.random.fold_in(root_key, step)
        value, gradient = jax.value_and_grad(lambda v: loss(layout.unflatten(v), data, key, step))(vector)
        if layout.n_processes > 1:
            value, gradient = cluster.across(share * value), layout.joined(share * gradient)
            norm = jnp.sqrt(cluster.across(jnp.sum((layout.weights(vector.dtype) * gradient) ** 2)))
        else:
            norm = jnp.sqrt(gradient @ gradient)
        direction, moments = optax.scale_by_adam().update(gradient * jnp.minimum(1, norm_limit / norm), adam)
        vector -= _learning_rate(settings, step).astype(vector.dtype) * (direction + weight_decay * vector)
        value = jnp.where(jnp.isfinite(norm), value, jnp.nan)
        return _State(vector, moments), losses.at[step - span[0]].set(value)

    losses = jnp.zeros(_MOST_STEPS_A_CALL, state.vector.dtype)
    return jax.lax.fori_loop(span[0], span[1], one_step, (state, losses))


def run_adam(
    loss: Loss,
    params: PyTree,
    data: PyTree,
    *,
    seed: int,
    n_steps: int,
    learning_rate: float = 1e-3,
    schedule: Literal["cosine", "constant"] = "cosine",
    norm_limit: float = np.inf,
    weight_decay: float = 0.0,
    n_rows: int = 1,
    own: PyTree = False,
    title: str = "Training",
    verbose: bool | int = False,
) -> Trained:
    """Minimize `loss(params, data, key, step)`, which draws its own minibatch from `data`.

    Every leaf of `params` is a trained float array. Arrays in `data` and in `loss` (if it is a module) are
    arguments of the compiled program, and all else in them is static. The "cosine" schedule warms up over 3%
    of the steps and falls to 1% of the rate. Weight decay is decoupled, as in AdamW.

    In a cluster, each process draws a minibatch from its own `n_rows` rows, and the losses are averaged in
    that proportion. `own` marks the parameters that belong to those rows.
    """
    check_same_problem((loss, params, data), title)
    layout, n_steps = Layout.of(params, own), int(cluster.most(n_steps))
    vector = layout.flatten(params)
    settings = _Settings(
        np.array(seed + cluster.rank(), np.uint32),
        np.array([learning_rate, norm_limit, weight_decay, n_rows / cluster.total(n_rows)], vector.dtype),
        np.array([0.03 * n_steps, n_steps] if schedule == "cosine" else [0, 0], np.int32),
    )
    checkpoint = Checkpoint((loss, params, data, settings, n_steps))
    fresh = _State(vector, optax.ScaleByAdamState(np.array(0, np.int32), 0 * vector, 0 * vector))
    run = _Run(partial(cluster.on_each, _advance, on_device(loss), layout, on_device(data), settings))
    run.state, run.losses = run.earlier = checkpoint.resume((fresh, np.empty(0)))

    with progress(title, n_steps, verbose) as show, ending_on_interrupt(title):
        while len(run.losses) < n_steps and run.advance(n_steps, title):
            show(len(run.losses), run.losses[-20:].mean())
            checkpoint.keep((run.state, run.losses), last=len(run.losses) == n_steps)
    return Trained(layout.unflatten(np.array(run.state.vector)), run.losses, len(run.losses))


class _Run:
    """Feeds steps to the compiled loop, a fraction of a second at a time, and undoes a failed step."""

    state: _State
    losses: np.ndarray
    earlier: tuple[_State, np.ndarray]

    def __init__(self, compiled: Callable[[_State, np.ndarray], tuple[_State, Array]]) -> None:
        self._compiled = compiled
        self._stride = 1

    def _until(self, state: _State, losses: np.ndarray, stop: int) -> tuple[_State, np.ndarray]:
        state, new = self._compiled(state, np.array([len(losses), stop], np.int32))
        return state, np.append(losses, np.asarray(new)[: stop - len(losses)])

    def advance(self, n_steps: int, title: str) -> bool:
        """Take some steps, and say whether training can go on."""
        began, start = time.perf_counter(), len(self.losses)
        state, losses = self._until(self.state, self.losses, min(start + self._stride, n_steps))
        failed = start + np.flatnonzero(~np.isfinite(losses[start:]))
        if len(failed):
            self._return_to(failed[0] - 1, title)
            return False
        self.earlier, self.state, self.losses = (self.state, self.losses), state, losses
        pace = _SECONDS_A_CALL / (time.perf_counter() - began)
        self._stride = cluster.first(int(np.clip(self._stride * pace, 1, _MOST_STEPS_A_CALL)))
        return True

    def _return_to(self, step: int, title: str) -> None:
        """Replay up to the last step whose loss was finite; that is cheaper than a copy at every step."""
        if step < 0:
            raise cannot_start(title)
        state, losses = (self.state, self.losses) if step >= len(self.losses) else self.earlier
        self.state, self.losses = self._until(state, losses, max(step, len(losses)))
        message = f"{title}: the loss stopped being finite at step {step + 1}; keeping the last good state."
        warnings.warn(f"{message} {ADVICE}", TrainingWarning, stacklevel=4)
