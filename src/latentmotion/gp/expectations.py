"""Expectations of a kernel under Gaussian inputs (Titsias and Lawrence, 2010).

For x ~ N(mean, diag variance) and inducing inputs z: ψ0 = E k(x, x), ψ1 = E k(x, z) and
Ψ2 = E k(z, x) k(x, z'). Sums of RBF, linear, bias and white kernels have closed forms; others use quadrature.
Everything here takes one block of rows. Symmetric matrices are *packed*: only the upper triangle is kept.
"""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.stats import qmc

from latentmotion.gp.kernels import RBF, Bias, Kernel, Linear, White


class Basis(NamedTuple):
    """A kernel at its inducing inputs, with the part of the closed forms that no row changes."""

    kernel: Kernel
    inducing: Float[Array, "m q"]
    singles: list[tuple[Array, Array]]
    pairs: list[tuple[Array, Array]]


class Moments(NamedTuple):
    """Per row, ψ0, ψ1 and Ψ2 = unpack(packed) + rootᵀ root + sym(leftᵀ right). Absent terms are None."""

    psi0: Float[Array, " n"]
    psi1: Float[Array, "n m"]
    packed: Float[Array, "n pairs"] | None = None
    root: Float[Array, "n r m"] | None = None
    left: Float[Array, "n r m"] | None = None
    right: Float[Array, "n r m"] | None = None


def has_closed_form(kernel: Kernel) -> bool:
    """Whether the expectations need no quadrature."""
    return all(isinstance(term, RBF | Linear | Bias | White) for term in kernel.terms)


def make_basis(kernel: Kernel, inducing: Float[Array, "m q"]) -> Basis:
    """An RBF kernel is a Gaussian bump about z, and a product of two bumps is another; tabulate them."""
    rbfs = [term for term in kernel.terms if isinstance(term, RBF) and has_closed_form(kernel)]
    bumps = [(rbf.lengthscales**-2.0, jnp.log(rbf.variance)) for rbf in rbfs]
    first, second = (jnp.asarray(inducing)[index] for index in np.triu_indices(len(inducing)))
    pairs = []
    for one, log_one in bumps:
        for other, log_other in bumps:
            both = one + other
            log_height = log_one + log_other - (first - second) ** 2 @ (one * other / both) / 2
            pairs.append((both, _bump_table((one * first + other * second) / both, log_height)))
    singles = [(precision, _bump_table(inducing, log_height)) for precision, log_height in bumps]
    return Basis(kernel, inducing, singles, pairs)


def row_moments(basis: Basis, mean: Float[Array, "n q"], variance: Float[Array, "n q"] | None) -> Moments:
    """The expectations for each row; `variance` None means that the inputs are known exactly."""
    if variance is None:
        cross = basis.kernel.cross(mean, basis.inducing)
        return Moments(basis.kernel.diagonal(mean), cross, root=cross[:, None])
    if has_closed_form(basis.kernel):
        return _closed_form(basis, mean, variance)
    return _quadrature(basis, mean, variance)


def entries_per_row(kernel: Kernel, n_inducing: int, n_inputs: int, uncertain: bool) -> int:
    """The size of one row's `Moments`, from which callers size their blocks."""
    if not uncertain:
        return 4 * n_inducing  # with the kernel's own intermediate results
    if has_closed_form(kernel):
        return n_inducing * (n_inducing + 1) // 2
    return n_inducing * len(_nodes(n_inputs)[1])


def summed_psi2(moments: Moments, weights: Float[Array, "n p"]) -> tuple[Array | None, Array | None]:
    """Ψ2 summed over rows under each column of weights, as a packed and a full part; see `joined_psi2`."""
    packed = None if moments.packed is None else weights.T @ moments.packed
    if moments.root is not None:
        return packed, _weighted_square(weights, moments.root)
    if moments.left is not None and moments.right is not None:
        return packed, _weighted_product(weights, moments.left, moments.right)
    return packed, None


def joined_psi2(packed: Array | None, full: Array | None, n_inducing: int) -> Float[Array, "p m m"]:
    """The symmetric matrices that the two parts from `summed_psi2` add up to."""
    total = jnp.zeros((1, n_inducing, n_inducing)) if full is None else (full + full.mT) / 2
    if packed is None:
        return total
    place = np.zeros((n_inducing, n_inducing), np.int32)
    place[np.triu_indices(n_inducing)] = np.arange(packed.shape[-1])
    return total + packed[:, np.maximum(place, place.T)]


def packed_psi2(moments: Moments) -> Float[Array, "n pairs"]:
    """Each row's own Ψ2. Its product with `fold(C)` is tr(C Ψ2)."""
    left, right = (moments.left, moments.right) if moments.root is None else (moments.root, moments.root)
    if left is None or right is None:
        return jnp.zeros(()) if moments.packed is None else moments.packed
    full = left.mT @ right
    first, second = np.triu_indices(full.shape[-1])
    packed = ((full + full.mT) / 2)[:, first, second]
    return packed if moments.packed is None else packed + moments.packed


def fold(matrices: Float[Array, "... m m"]) -> Float[Array, "... pairs"]:
    """Pack symmetric matrices, counting each entry off the diagonal twice."""
    first, second = np.triu_indices(matrices.shape[-1])
    return matrices[..., first, second] * np.where(first == second, 1.0, 2.0)


def _bump_table(centres: Float[Array, "k q"], log_height: Array) -> Float[Array, "features k"]:
    ones = jnp.ones(len(centres))
    return jnp.vstack([centres.T, centres.T**2, ones, ones * log_height])


def _expected_bumps(precision: Array, table: Array, mean: Array, variance: Array) -> Float[Array, "n k"]:
    """E height · exp(-½ Σ precision (x - centre)²), whose logarithm is a matrix product."""
    widened = precision / (1 + precision * variance)
    own = -(mean**2 * widened + jnp.log1p(precision * variance)).sum(1) / 2
    return jnp.exp(jnp.column_stack([mean * widened, -widened / 2, own, jnp.ones_like(own)]) @ table)


def _closed_form(basis: Basis, mean: Array, variance: Array) -> Moments:
    kernel, inducing = basis.kernel, basis.inducing
    affine = [term for term in kernel.terms if isinstance(term, Linear | Bias)]
    slopes = sum((term.variance for term in affine if isinstance(term, Linear)), jnp.zeros(mean.shape[1]))
    psi0 = kernel.diagonal(mean) + (variance * slopes).sum(1)
    singles = [_expected_bumps(*single, mean, variance) for single in basis.singles]
    bumps = sum(singles, jnp.zeros((len(mean), len(inducing))))
    pairs = [_expected_bumps(*pair, mean, variance) for pair in basis.pairs]
    packed = sum(pairs[1:], pairs[0]) if pairs else None
    if not affine:
        return Moments(psi0, bumps, packed, root=None if pairs else bumps[:, None])
    level = sum(term.cross(mean, inducing) for term in affine)
    left, right = (2 * bumps + level)[:, None], jnp.asarray(level)[:, None]
    if any(isinstance(term, Linear) for term in affine):
        # Stein's lemma: a bump covaries with x by the variance times its expected slope.
        rise = (inducing * slopes).T
        pull = jnp.broadcast_to(rise, (len(mean), *rise.shape))
        for (precision, _), single in zip(basis.singles, singles, strict=True):
            widened = precision / (1 + precision * variance)
            pull += 2 * single[:, None] * widened[..., None] * (inducing.T - mean[..., None])
        left = jnp.concatenate([left, variance[..., None] * pull], axis=1)
        right = jnp.concatenate([right, jnp.broadcast_to(rise, pull.shape)], axis=1)
    return Moments(psi0, bumps + level, packed, left=left, right=right)


def _quadrature(basis: Basis, mean: Array, variance: Array) -> Moments:
    nodes, weights = _nodes(mean.shape[1])
    points = (mean[:, None] + jnp.sqrt(variance + 1e-300)[:, None] * nodes).reshape(-1, mean.shape[1])
    cross = basis.kernel.cross(points, basis.inducing).reshape(len(mean), len(nodes), -1)
    psi0 = basis.kernel.diagonal(points).reshape(len(mean), -1) @ weights
    return Moments(psi0, (cross * weights[:, None]).sum(1), root=cross * np.sqrt(weights)[:, None])


@cache
def _nodes(n_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A rule for N(0, I): Gauss-Hermite's grid up to three inputs, then Sobol points exact to degree 3."""
    if n_inputs <= 3:
        nodes, weights = np.polynomial.hermite_e.hermegauss((20, 6, 4)[n_inputs - 1])
        grid = np.indices((len(nodes),) * n_inputs).reshape(n_inputs, -1).T
        return nodes[grid], (weights / weights.sum())[grid].prod(1)
    count = max(16, 2 ** int(np.ceil(np.log2(1.5 * n_inputs))))
    half = qmc.MultivariateNormalQMC(np.zeros(n_inputs), rng=0).random(count)
    outer, _, inner = np.linalg.svd(half, full_matrices=False)
    half = np.sqrt(count) * outer @ inner
    return np.vstack([half, -half]), np.full(2 * count, 0.5 / count)


def _weighted_product(weights: Array, left: Array, right: Array) -> Float[Array, "p m m"]:
    n_inducing = left.shape[-1]
    if weights.shape[1] > left.shape[1]:
        return jnp.tensordot(weights.T, left.mT @ right, 1)
    weighted = (left[:, :, None] * weights[:, None, :, None]).reshape(-1, weights.shape[1] * n_inducing)
    return (weighted.T @ right.reshape(-1, n_inducing)).reshape(-1, n_inducing, n_inducing)


@jax.custom_jvp
def _weighted_square(weights: Array, root: Array) -> Float[Array, "p m m"]:
    return _weighted_product(weights, root, root)


@_weighted_square.defjvp
def _weighted_square_tangent(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """By symmetry one product serves for both factors. Weights are data and get no gradient."""
    half = _weighted_product(primals[0], primals[1], tangents[1])
    return _weighted_square(*primals), half + half.mT
