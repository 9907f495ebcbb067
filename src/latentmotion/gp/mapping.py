"""A sparse GP from inputs to outputs, with the inducing outputs integrated out (Titsias, 2009)."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from latentmotion.gp.kernels import Kernel
from latentmotion.gp.numerics import LOG_2PI, log_determinant, whitener, with_jitter
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.statistics import Statistics, Targets, row_statistics

JITTER = 1e-6
# Ψ2 is positive definite only up to rounding. A ridge of that size keeps it so, and only lowers the bound.
ROUNDING = 1e-13


class SparseMapping(eqx.Module):
    """y = f(x) + noise, with f summarized at the inducing inputs. `noise` is a variance."""

    kernel: Kernel
    inducing: Float[Any, "m q"]
    noise: Float[Any, ""]
    jitter: float = eqx.field(static=True, default=JITTER)

    def statistics(self, mean: Array, variance: Array | None, targets: Targets) -> Statistics:
        """The sums over rows, for inputs N(mean, diag variance) or exact ones."""
        return row_statistics(self.kernel, self.inducing, mean, variance, targets)

    def bound(self, statistics: Statistics, pattern: Array) -> Float[Array, ""]:
        """The collapsed lower bound on the expected log likelihood of the rows that were summed."""
        prior, joint = self._whiteners(statistics)
        unexplained = statistics.psi0 - (statistics.psi2 * (prior.T @ prior)).sum((1, 2))
        per_pattern = (
            statistics.counts * (LOG_2PI + jnp.log(self.noise))
            + log_determinant(joint)
            - log_determinant(prior)
            + jnp.maximum(unexplained, 0.0) / self.noise
        )
        fitted = jnp.sum(_by_pattern(joint, statistics.projected, pattern) ** 2)
        if statistics.spread is not None:
            fitted += jnp.sum((joint[0] @ statistics.spread) * joint[0])
        widths = jax.nn.one_hot(pattern, len(joint)).sum(0)
        # Neither difference is negative but for rounding, which an optimizer would go in search of.
        misfit = jnp.maximum(statistics.squares - fitted / self.noise, 0.0)
        return -(widths @ per_pattern + misfit / self.noise) / 2

    def bound_at(self, mean: Array, variance: Array | None, targets: Targets) -> Float[Array, ""]:
        """`bound` of these rows alone."""
        return self.bound(self.statistics(mean, variance, targets), targets.pattern)

    def posterior(self, statistics: Statistics, pattern: Array) -> Posterior:
        """The function under the best distribution of the inducing outputs."""
        prior, joint = self._whiteners(statistics)
        weights = _by_pattern(joint.mT, _by_pattern(joint, statistics.projected, pattern), pattern)
        return Posterior(
            self.kernel, self.inducing, self.noise, weights / self.noise, prior[None], joint, pattern
        )

    def _whiteners(self, statistics: Statistics) -> tuple[Float[Array, "m m"], Float[Array, "p m m"]]:
        """Of Kuu, and of Kuu + Ψ2 / noise."""
        gram = with_jitter(self.kernel.gram(self.inducing), self.jitter)
        joint = gram + with_jitter(statistics.psi2, ROUNDING) / self.noise
        both = whitener(jnp.concatenate([gram[None], joint]))
        return both[0], both[1:]


def _by_pattern(matrices: Float[Array, "p m m"], columns: Float[Array, "m d"], pattern: Array) -> Array:
    """Multiply each column by its pattern's matrix, by whichever route needs the smaller array."""
    if len(matrices) > len(columns):
        return jnp.einsum("dmk,kd->md", matrices[pattern], columns)
    return ((matrices @ columns) * jax.nn.one_hot(pattern, len(matrices)).T[:, None]).sum(0)
