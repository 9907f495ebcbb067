"""Many small minimizations side by side, one for each row."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

_MOST_STEPS = 200
_LEAST_GAIN = 1e-8  # nats a row
_LONGEST_STEP = 2.0


class _Search(NamedTuple):
    point: Float[Array, "n k"]
    loss: Float[Array, " n"]
    gradient: Float[Array, "n k"]
    curvature: Float[Array, "n k k"]  # of the inverse Hessian
    step: Float[Array, " n"]
    done: Bool[Array, " n"]
    n_steps: Array


def minimize_rows(
    losses: Callable[[Array], Float[Array, " n"]], start: Float[Array, "n k"], scales: Float[Array, "n k"]
) -> tuple[Float[Array, "n k"], Float[Array, " n"]]:
    """BFGS on each row by itself, for use under `jit`. `scales` guesses the inverse Hessian's diagonal.

    A row stops moving once it has converged, so its result does not depend on the others.
    """

    def advance(search: _Search) -> _Search:
        direction = -(search.curvature * search.gradient[:, None]).sum(2)
        move = direction * search.step[:, None]
        move /= jnp.maximum(jnp.abs(move).max(1, keepdims=True) / _LONGEST_STEP, 1.0)
        loss, pull_back = jax.vjp(losses, search.point + move)
        (gradient,) = pull_back(jnp.ones_like(loss))
        slope = (search.gradient * move).sum(1)
        done = search.done | ((search.n_steps > 0) & (-slope < _LEAST_GAIN))
        accepted = ~done & (loss <= search.loss + 1e-4 * slope) & jnp.isfinite(gradient).all(1)
        curvature = _updated(search.curvature, move, gradient - search.gradient)
        kept = jax.tree.map(
            lambda new, old: jnp.where(accepted.reshape(-1, *[1] * (new.ndim - 1)), new, old),
            (search.point + move, loss, gradient, curvature),
            search[:4],
        )
        shortened = jnp.abs(move).max(1) / jnp.abs(direction).max(1) / 4
        return _Search(*kept, jnp.where(accepted, 1.0, shortened), done, search.n_steps + 1)  # type: ignore[call-arg]

    # With no gradient yet the first step stays in place and evaluates the start, so `losses` is traced once.
    n_rows, size = start.shape
    unknown, curvature = jnp.full(n_rows, jnp.inf), scales[:, None] * jnp.eye(size)
    first = _Search(start, unknown, 0 * start, curvature, jnp.ones(n_rows), unknown < 0, jnp.array(0))
    last = jax.lax.while_loop(
        lambda search: ~search.done.all() & (search.n_steps < _MOST_STEPS), advance, first
    )
    return last.point, last.loss


def _updated(curvature: Array, move: Array, change: Array) -> Array:
    """The BFGS update; where the loss curves the wrong way, longer steps instead."""
    overlap = (move * change).sum(1)[:, None, None]
    mapped = (curvature * change[:, None]).sum(2)
    gain = 1 + (mapped * change).sum(1)[:, None, None] / overlap
    mixed = mapped[:, :, None] * move[:, None]
    better = curvature + (gain * move[:, :, None] * move[:, None] - mixed - mixed.mT) / overlap
    return jnp.where(overlap > 1e-14, better, jnp.where(overlap < 0, 2.0, 1.0) * curvature)
