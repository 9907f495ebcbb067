"""What is known about a function after training, whichever way it was trained."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from latentmotion.gp.expectations import fold, make_basis, packed_psi2, row_moments
from latentmotion.gp.kernels import Kernel


class Posterior(eqx.Module):
    """With k = k(inducing, x): f(x) has mean kᵀ weights and variance k(x, x) - |removed k|² + |restored k|².

    The last two have one matrix per pattern of columns, or one for all. Results leave out `noise`.
    Methods take one block of rows; callers with many rows map over chunks.
    """

    kernel: Kernel
    inducing: Float[Any, "m q"]
    noise: Float[Any, ""]
    weights: Float[Any, "m d"]
    removed: Float[Any, "#p m m"]
    restored: Float[Any, "#p m m"] | None
    pattern: Int[Any, " d"]

    def mean(self, inputs: Float[Array, "n q"]) -> Float[Array, "n d"]:
        """The mean at exact inputs."""
        return self.kernel.cross(inputs, self.inducing) @ self.weights

    def predict(
        self, mean: Float[Array, "n q"], variance: Float[Array, "n q"] | None = None
    ) -> tuple[Float[Array, "n d"], Float[Array, "n d"]]:
        """The mean and variance of f(x) for x ~ N(mean, diag variance), or at exact inputs."""
        if variance is None:
            cross = self.kernel.cross(mean, self.inducing)
            left = self.kernel.diagonal(mean) - self._explained(cross, lambda root: (root**2).sum(-1))
            return cross @ self.weights, jnp.maximum(left, 0.0)[self.pattern].T
        moments = row_moments(make_basis(self.kernel, self.inducing), mean, variance)
        expected = moments.psi1 @ self.weights
        second = moments.psi0[:, None] + packed_psi2(moments) @ self.second_moment_table().T
        return expected, jnp.maximum(second - expected**2, 0.0)

    def covariance(self, inputs: Float[Array, "n q"]) -> Float[Array, "p n n"]:
        """The joint covariance at exact inputs, for each pattern of columns."""
        cross = self.kernel.cross(inputs, self.inducing)
        return self.kernel.gram(inputs) - self._explained(cross, lambda root: root @ root.mT)

    def shrinkage(self) -> Float[Array, "p m m"]:
        """The matrix S in the variance k(x, x) - kᵀ S k."""
        return self._explained(jnp.eye(len(self.inducing)), lambda root: root @ root.mT)

    def second_moment_table(self) -> Float[Array, "d pairs"]:
        """Per column, the packed matrix C in E f(x)² = ψ0 + tr(C Ψ2)."""
        first, second = np.triu_indices(len(self.inducing))
        outer = (self.weights[first] * self.weights[second]).T * np.where(first == second, 1.0, 2.0)
        return outer - fold(self.shrinkage())[self.pattern]

    def relevance(self) -> np.ndarray:
        """One weight per input; see `Kernel.relevance`."""
        return self.kernel.relevance() * np.ones(self.inducing.shape[1])

    def reordered(self, order: np.ndarray) -> "Posterior":
        """The same function of inputs whose columns come in this order."""
        kernel = jax.tree.map(lambda leaf: leaf[order] if np.ndim(leaf) else leaf, self.kernel)
        return replace(self, kernel=kernel, inducing=self.inducing[:, order])

    def _explained(self, cross: Array, square: Callable[[Array], Array]) -> Array:
        removed = square(cross @ self.removed.mT)
        return removed if self.restored is None else removed - square(cross @ self.restored.mT)
