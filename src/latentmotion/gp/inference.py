"""Latent points for new rows under a trained function: many small problems, solved side by side."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from latentmotion.gp.expectations import make_basis, packed_psi2, row_moments
from latentmotion.gp.latents import normal_kl
from latentmotion.gp.numerics import LOG_2PI, whitener
from latentmotion.gp.posterior import Posterior

RowLikelihood = Callable[[Array, Array], Float[Array, " n"]]

_MOST_STEPS = 200
_LEAST_GAIN = 1e-8  # nats a row
_LONGEST_STEP = 2.0


def row_likelihood(posterior: Posterior, values: Float[Array, "n d"]) -> RowLikelihood:
    """From the inputs' means and variances to each row's E log p(values); NaN is missing.

    The columns are summed out here, once, so a call costs the same however many there are.
    """
    seen = ~jnp.isnan(values)
    values, counts = jnp.where(seen, values, 0.0), seen.sum(1)
    linear, table = values @ posterior.weights.T, seen @ posterior.second_moment_table()
    squares, constant = (values**2).sum(1), counts * (LOG_2PI + jnp.log(posterior.noise))
    basis = make_basis(posterior.kernel, posterior.inducing)

    def likelihood(mean: Array, variance: Array) -> Array:
        moments = row_moments(basis, mean, variance)
        second = counts * moments.psi0 + (packed_psi2(moments) * table).sum(1)
        return -(constant + (squares - 2 * (moments.psi1 * linear).sum(1) + second) / posterior.noise) / 2

    return likelihood


@jax.jit
def infer_gaussians(
    posteriors: tuple[Posterior, ...],
    views: tuple[Float[Array, "n _"], ...],
    mean: Float[Array, "n q"],
    variance: Float[Array, "n q"],
) -> tuple[Float[Array, "n q"], Float[Array, "n q"], Float[Array, " n"]]:
    """From this start, each row's best diagonal Gaussian under a standard normal prior, and its bound."""
    likelihoods = [row_likelihood(*pair) for pair in zip(posteriors, views, strict=True)]

    def losses(free: Array) -> Array:
        mean, log_variance = jnp.split(free, 2, axis=1)
        variance = jnp.exp(log_variance)
        return normal_kl(mean, variance).sum(1) - sum(fit(mean, variance) for fit in likelihoods)

    # At the optimum, the loss's curvature is 1 / variance along the mean and 1/2 along log variance.
    scales = jnp.hstack([variance, jnp.full_like(variance, 2.0)])
    best, loss = minimize_rows(losses, jnp.hstack([mean, jnp.log(variance)]), scales)
    mean, log_variance = jnp.split(best, 2, axis=1)
    return mean, jnp.exp(log_variance), -loss


@jax.jit
def infer_points(
    posterior: Posterior, values: Float[Array, "n d"], start: Float[Array, "n q"]
) -> tuple[Float[Array, "n q"], Float[Array, " n"]]:
    """From this start, each row's most probable point under a standard normal prior, and its log density."""
    seen = ~jnp.isnan(values)
    values = jnp.where(seen, values, 0.0)

    def losses(points: Array) -> Array:
        mean, variance = posterior.predict(points)
        variance += posterior.noise
        misfit = seen * (LOG_2PI + jnp.log(variance) + (values - mean) ** 2 / variance)
        return (misfit.sum(1) + (LOG_2PI + points**2).sum(1)) / 2

    best, loss = minimize_rows(losses, start, jnp.full_like(start, posterior.noise / values.shape[1]))
    return best, -loss


@jax.jit
def point_doubt(
    posterior: Posterior, values: Float[Array, "n d"], points: Float[Array, "n q"]
) -> Float[Array, "n d"]:
    """The variance that the outputs inherit from doubt about these most probable points, to first order."""
    slopes = jax.vmap(jax.jacfwd(lambda point: posterior.mean(point[None])[0]))(points)
    weights = ~jnp.isnan(values) / (posterior.predict(points)[1] + posterior.noise)
    white = whitener(jnp.eye(points.shape[1]) + (slopes * weights[..., None]).mT @ slopes)
    return ((slopes @ white.mT) ** 2).sum(2)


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
