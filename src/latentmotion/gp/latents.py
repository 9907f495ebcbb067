"""Distributions of latent points, each with its prior.

Each kind has `marginals(context)`, which gives the rows' means and variances and the KL divergence from the
prior. `context` is data about the rows that is not learned. Mappings see nothing else of them.
"""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from latentmotion.gp.numerics import LOG_2PI

Marginals = tuple[Float[Array, "n q"], Float[Array, "n q"], Float[Array, ""]]


class IndependentLatents(eqx.Module):
    """One diagonal Gaussian per row. Padding rows start at the prior, stay there and cost nothing."""

    mean: Float[Any, "n q"]
    variance: Float[Any, "n q"]

    def marginals(self, context: tuple[Array, Array] | None = None) -> Marginals:
        """`context` is the prior's mean and variance per row, or None for the standard normal."""
        return self.mean, self.variance, normal_kl(self.mean, self.variance, *context or ()).sum()


def normal_kl(mean: Array, variance: Array, prior_mean: Any = 0.0, prior_variance: Any = 1.0) -> Array:
    """KL(N(mean, variance) ‖ N(prior_mean, prior_variance)), entry by entry."""
    ratio = variance / prior_variance
    return ((mean - prior_mean) ** 2 / prior_variance + ratio - jnp.log(ratio) - 1) / 2


def normal_entropy(variance: Array) -> Array:
    """Of Gaussians, entry by entry."""
    return (1 + LOG_2PI + jnp.log(variance)) / 2
