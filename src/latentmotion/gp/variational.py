"""A sparse GP whose inducing outputs have a learned distribution, for minibatches (Hensman et al., 2013)."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.gp.kernels import Kernel
from latentmotion.gp.mapping import JITTER
from latentmotion.gp.numerics import LOG_2PI, whitener, with_jitter
from latentmotion.gp.posterior import Posterior


class VariationalMapping(eqx.Module):
    """y = f(x) + noise, where the inducing outputs are chol(Kuu) v and v ~ N(q_mean, q_root q_rootᵀ).

    `q_root` holds one lower triangle per output, or one for all, which is as good where outputs have
    Gaussian noise and no gaps.
    """

    kernel: Kernel
    inducing: Float[Any, "m q"]
    noise: Float[Any, ""]
    q_mean: Float[Any, "m d"]
    q_root: Float[Any, "#d m m"]
    jitter: float = eqx.field(static=True, default=JITTER)

    @classmethod
    def from_posterior(cls, posterior: Posterior) -> "VariationalMapping":
        """Start at a collapsed mapping's optimum, with the first pattern's covariance for all. In NumPy."""
        assert posterior.restored is not None
        root = np.linalg.inv(posterior.removed[0])
        q_root = np.linalg.qr(posterior.restored[0] @ root).R.T
        return cls(
            posterior.kernel, posterior.inducing, posterior.noise, root.T @ posterior.weights, q_root[None]
        )

    def marginals(self, inputs: Float[Array, "n q"]) -> tuple[Float[Array, "n d"], Float[Array, "n d"]]:
        """The mean and variance of f at exact inputs, without noise."""
        cross, white = self.kernel.cross(self.inducing, inputs), self._whitener()
        restored = white.T @ jnp.tril(self.q_root)
        change = restored @ restored.mT - white.T @ white
        variance = (self.kernel.diagonal(inputs) + _quadratic_forms(cross, change)).T
        mean = ((self.q_mean.T @ white) @ cross).T
        return mean, jnp.broadcast_to(jnp.maximum(variance, 1e-12), mean.shape)

    def kl(self) -> Float[Array, ""]:
        """KL(q(u) ‖ p(u)), summed over outputs."""
        root = jnp.tril(self.q_root)
        squares = (root**2 * jnp.eye(root.shape[-1])).sum(-1)
        per_root = (root**2).sum((1, 2)) - (1 + jnp.log(squares)).sum(1)
        return (self.q_mean.shape[1] * per_root.mean() + jnp.sum(self.q_mean**2)) / 2

    def posterior(self) -> Posterior:
        """The same function, in the form that predicts at uncertain inputs and draws samples."""
        white, n_outputs = self._whitener(), self.q_mean.shape[1]
        pattern = np.arange(n_outputs) % len(self.q_root)
        restored = jnp.tril(self.q_root).mT @ white
        weights = white.T @ self.q_mean
        return Posterior(self.kernel, self.inducing, self.noise, weights, white[None], restored, pattern)

    def _whitener(self) -> Float[Array, "m m"]:
        return whitener(with_jitter(self.kernel.gram(self.inducing), self.jitter))


def expected_log_density(values: Array, mean: Array, variance: Array, noise: Array) -> Array:
    """E log N(values | f, noise) for f ~ N(mean, variance), entry by entry."""
    return -(LOG_2PI + jnp.log(noise) + ((values - mean) ** 2 + variance) / noise) / 2


@jax.custom_vjp
def _quadratic_forms(columns: Float[Array, "m n"], matrices: Float[Array, "d m m"]) -> Float[Array, "d n"]:
    return _forward(columns, matrices)[0]


def _forward(columns: Array, matrices: Array) -> tuple[Array, tuple[Array, Array]]:
    products = (matrices.reshape(-1, len(columns)) @ columns).reshape(len(matrices), *columns.shape)
    return (products * columns).sum(1), (columns, products)


def _backward(saved: tuple[Array, Array], slopes: Float[Array, "d n"]) -> tuple[Array, Array]:
    """The matrices are symmetric, so the forward product is already the columns' gradient."""
    columns, products = saved
    weighted = (slopes[:, None] * columns).reshape(-1, columns.shape[1])
    by_matrix = (weighted @ columns.T).reshape(len(slopes), len(columns), len(columns))
    by_column = sum((slopes[d] * products[d] for d in range(1, len(slopes))), slopes[0] * products[0])
    return 2 * by_column, by_matrix


_quadratic_forms.defvjp(_forward, _backward)
