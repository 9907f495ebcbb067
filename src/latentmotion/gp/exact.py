"""A GP conditioned on every row (Rasmussen and Williams, 2006)."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.linalg import lapack

from latentmotion.gp.kernels import Kernel
from latentmotion.gp.limits import check_memory
from latentmotion.gp.numerics import LOG_2PI, log_determinant, whitener
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.statistics import Targets


class ExactMapping(eqx.Module):
    """y = f(x) + noise. `noise` is a variance."""

    kernel: Kernel
    noise: Float[Any, ""]

    def evidence(self, inputs: Float[Array, "n q"], targets: Targets) -> Float[Array, ""]:
        """The log marginal likelihood of the observed outputs."""
        gram = self.kernel.gram(inputs)

        def of_pattern(seen: Array, members: Array) -> Array:
            width = members.sum()
            energy = _energy(*self._observed(gram, seen), targets.values * members, width)
            return -(energy + width * seen.sum() * LOG_2PI) / 2

        members = jax.nn.one_hot(targets.pattern, targets.seen.shape[1]).T
        if len(members) == 1:
            return of_pattern(targets.seen[:, 0], members[0])
        return jax.lax.map(lambda pair: jax.checkpoint(of_pattern)(*pair), (targets.seen.T, members)).sum()

    def posterior(self, inputs: Float[Array, "n q"], targets: Targets) -> Posterior:
        """The function given the observed outputs."""
        gram = self.kernel.gram(inputs)

        def add_pattern(weights: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            seen, members = pair
            white = whitener(_with_diagonal(*self._observed(gram, seen))) * seen
            return weights + white.T @ (white @ (targets.values * members)), white

        members = jax.nn.one_hot(targets.pattern, targets.seen.shape[1]).T
        weights, removed = jax.lax.scan(
            add_pattern, jnp.zeros_like(targets.values), (targets.seen.T, members)
        )
        return Posterior(self.kernel, inputs, self.noise, weights, removed, None, targets.pattern)

    def _observed(self, gram: Array, seen: Array) -> tuple[Float[Array, "n n"], Float[Array, " n"]]:
        """The outputs' covariance as a matrix plus a diagonal: the identity's rows where they are missing."""
        return gram * seen * seen[:, None], jnp.where(seen > 0, self.noise, 1.0)


def check_exact_size(n_rows: int, targets: Targets, model: str, sparse_model: str) -> None:
    """Training holds about eight matrices of rows × rows, and the result one per pattern of gaps."""
    n_numbers = (6 + 2 * targets.seen.shape[1]) * n_rows**2
    check_memory(n_numbers, f"{model} on {n_rows:,} rows", f"use {sparse_model}")


def _with_diagonal(matrix: Array, diagonal: Array) -> Array:
    return matrix + jnp.eye(len(diagonal)) * diagonal


@jax.custom_jvp
def _energy(matrix: Float[Array, "n n"], diagonal: Array, values: Float[Array, "n d"], width: Array) -> Array:
    """width · log|K| + tr(valuesᵀ K⁻¹ values) for K = matrix + diag(diagonal), differentiable in those two.

    They come apart so that the diagonal's gradient needs no matrix of its own.
    """
    white = whitener(_with_diagonal(matrix, diagonal))
    return width * log_determinant(white) + jnp.sum((white @ values) ** 2)


@_energy.defjvp
def _energy_tangent(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    matrix, diagonal, values, width = primals
    upper, solved, log_det = jax.lax.platform_dependent(
        _with_diagonal(matrix, diagonal), values, cpu=_invert_on_host, default=_invert
    )
    # Both matrices are symmetric, so one triangle serves: its entries off the diagonal count twice.
    rows, columns = jnp.indices(matrix.shape, sparse=True)
    slope = (width * upper - solved @ solved.T) * (jnp.sign(columns - rows) + 1)
    on_diagonal = width * jnp.diagonal(upper) - (solved**2).sum(1)
    change = jnp.sum(slope * tangents[0]) + on_diagonal @ tangents[1]
    return width * log_det + jnp.sum(solved * values), change


def _invert(matrix: Array, values: Array) -> tuple[Array, Array, Array]:
    """The inverse (its upper triangle, at least), its product with the values, and log|matrix|."""
    white = whitener(matrix)
    return white.T @ white, white.T @ (white @ values), log_determinant(white)


def _invert_on_host(matrix: Array, values: Array) -> tuple[Array, Array, Array]:
    """The same by LAPACK's symmetric inverse, which JAX lacks and which takes a third of the work.

    A callback runs outside the float64 scope, where JAX would round doubles, so they cross as pairs of words.
    """
    shapes = [jax.ShapeDtypeStruct((*shape, 2), np.uint32) for shape in (matrix.shape, values.shape, ())]
    words = [jax.lax.bitcast_convert_type(part, np.uint32) for part in (matrix, values)]
    results = jax.pure_callback(_invert_words, shapes, *words)
    upper, solved, log_det = (jax.lax.bitcast_convert_type(part, np.float64) for part in results)
    return upper, solved, log_det


def _invert_words(*words: Any) -> list[np.ndarray]:
    matrix, values = (np.asarray(part).view(np.float64)[..., 0] for part in words)
    root, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
    log_det = np.array(np.nan if failed else 2 * np.log(np.diag(root)).sum())
    solved = lapack.dpotrs(root, values, lower=True)[0]
    upper = lapack.dpotri(root, lower=True, overwrite_c=True)[0].T
    return [np.ascontiguousarray(part[..., None]).view(np.uint32) for part in (upper, solved, log_det)]
