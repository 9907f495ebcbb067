"""Double precision, positive parameters and the one matrix factorization that the GP code uses."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

Arguments = ParamSpec("Arguments")
Tree = TypeVar("Tree")

LOG_2PI = float(np.log(2 * np.pi))
LEAST_NOISE = 1e-6
# The range of each positive parameter, by field name. Data are standardized, so variances are relative.
RANGES = {
    "variance": (1e-10, 1e5),
    "noise": (LEAST_NOISE, 1e5),
    "precision": (1e-10, 1e8),
    "lengthscales": (1e-8, 1e15),
    "period": (1e-8, 1e15),
}


def in_float64(function: Callable[Arguments, Tree]) -> Callable[Arguments, Tree]:
    """Run `function` with JAX in double precision, and hand its arrays back as NumPy's.

    Outside this scope JAX would round them to single precision.
    """

    @wraps(function)
    def scoped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Tree:
        with jax.enable_x64():
            return to_numpy(function(*args, **kwargs))

    return scoped


def to_numpy(tree: Tree) -> Tree:
    """The same tree with NumPy arrays in place of JAX's."""
    return jax.tree.map(lambda leaf: np.array(leaf) if isinstance(leaf, jax.Array) else leaf, tree)


def unconstrain(tree: Tree) -> Tree:
    """What an optimizer may move freely: logarithms of the fields named in `RANGES`. Runs in NumPy."""
    return _map_positive(
        lambda leaf, floor, _: np.asarray(np.log(np.maximum(leaf - floor, 1e-3 * floor))), tree
    )


def constrain(tree: Tree) -> Tree:
    """The inverse of `unconstrain`, in NumPy for NumPy leaves and in JAX for JAX's."""

    def positive(leaf: Any, floor: float, ceiling: float) -> Any:
        xp = jnp if isinstance(leaf, jax.Array) else np
        return xp.asarray(floor + xp.exp(xp.minimum(leaf, np.log(ceiling))))

    return _map_positive(positive, tree)


def field_name(path: tuple) -> str:
    """The name of the field or key that holds a leaf."""
    return jax.tree_util.keystr(path[-1:], simple=True)


def _map_positive(change: Callable, tree: Tree) -> Tree:
    def visit(path: tuple, leaf: Any) -> Any:
        return change(leaf, *RANGES[field_name(path)]) if field_name(path) in RANGES else leaf

    return jax.tree.map_with_path(visit, tree)


@jax.custom_jvp
def whitener(matrix: Float[Array, "... m m"]) -> Float[Array, "... m m"]:
    """The lower triangle W with W · matrix · Wᵀ = I, so that every later solve is a matrix product."""
    root = jnp.linalg.cholesky(matrix, symmetrize_input=False)
    return solve_triangular(root, jnp.broadcast_to(jnp.eye(root.shape[-1]), root.shape), lower=True)


@whitener.defjvp
def _whitener_tangent(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    white = whitener(*primals)
    half_lower = jnp.tri(white.shape[-1]) - jnp.eye(white.shape[-1]) / 2
    change = white @ (tangents[0] + tangents[0].mT) @ white.mT / 2
    return white, -(half_lower * change) @ white


def log_determinant(white: Float[Array, "... m m"]) -> Float[Array, "..."]:
    """Of the matrix whose `whitener` this is."""
    return -2 * jnp.log((white * jnp.eye(white.shape[-1])).sum(-1)).sum(-1)


def with_jitter(matrix: Float[Array, "... m m"], share: float) -> Float[Array, "... m m"]:
    """Add a share of the mean diagonal entry to the diagonal."""
    identity = jnp.eye(matrix.shape[-1])
    return matrix + share * (matrix * identity).sum((-2, -1), keepdims=True) / len(identity) * identity
