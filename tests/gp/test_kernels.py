import jax
import numpy as np
import pytest
from sklearn.gaussian_process import kernels as reference

from latentmotion.errors import InputError
from latentmotion.gp import statistics
from latentmotion.gp.expectations import has_closed_form
from latentmotion.gp.kernels import RBF, Bias, Linear, Matern12, Matern32, Periodic, White, as_kernel
from latentmotion.gp.statistics import make_targets, row_statistics


def test_sums_and_products_match_scikit_learn():
    points = np.random.default_rng(0).normal(size=(7, 2))
    ours = Matern12([0.5, 2.0], 3.0) * RBF(1.5) + Linear(1.0) + Bias(0.2) + White(0.3)
    theirs = 3.0 * reference.Matern([0.5, 2.0], nu=0.5) * reference.RBF(1.5) + reference.DotProduct(0.2**0.5)
    matrix = ours(points)
    assert isinstance(matrix, np.ndarray) and not jax.config.jax_enable_x64
    np.testing.assert_allclose(matrix, theirs(points) + 0.3 * np.eye(7), atol=1e-12)


@pytest.mark.parametrize(
    ("kernel", "tolerance"),
    [
        (RBF([1.0, 2.0]) + RBF([3.0, 0.9], 0.5) + Linear([0.3, 0.7]) + Bias(0.2) + White(0.1), 1e-9),
        (Matern32([1.0, 2.0]) * Periodic(9.0), 3e-3),
    ],
    ids=["closed form", "quadrature"],
)
def test_sums_over_blocks_with_gaps_match_a_fine_grid(kernel, tolerance, float64, monkeypatch):
    monkeypatch.setattr(statistics, "BLOCK_ENTRIES", 1)
    rng = np.random.default_rng(0)
    mean, variance, inducing = (
        rng.normal(size=(70, 2)),
        rng.uniform(0.01, 0.4, (70, 2)),
        rng.normal(size=(4, 2)),
    )
    values = np.where(rng.random((70, 2)) < 0.3, np.nan, rng.normal(size=(70, 2)))
    kernel, targets = kernel.started(np.ones(2)), make_targets(values)
    sums = jax.jit(row_statistics)(kernel, inducing, mean, variance, targets)

    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    grid, weights = (
        np.dstack(np.meshgrid(nodes, nodes)).reshape(-1, 2),
        np.outer(weights, weights).ravel() / (2 * np.pi),
    )
    points = (mean[:, None] + np.sqrt(variance)[:, None] * grid).reshape(-1, 2)
    cross, diagonal = jax.jit(lambda x: (kernel.cross(x, inducing), kernel.diagonal(x)))(points)
    cross, diagonal = np.reshape(cross, (70, -1, 4)), np.reshape(diagonal, (70, -1))
    close = {"rtol": tolerance, "atol": 10 * tolerance}
    np.testing.assert_allclose(sums.psi0, diagonal @ weights @ targets.seen, **close)
    np.testing.assert_allclose(
        sums.projected, np.einsum("nsm,s,nd->md", cross, weights, targets.values), **close
    )
    psi2 = np.einsum("nsm,nsk,s,np->pmk", cross, cross, weights, targets.seen, optimize=True)
    np.testing.assert_allclose(sums.psi2, psi2, **close)


def test_which_kernels_stay_analytic():
    assert has_closed_form(as_kernel("rbf + linear + bias + white"))
    assert not has_closed_form(as_kernel("rbf * linear"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RBF(-1.0), "RBF: lengthscales must be a positive number"),
        (lambda: RBF(variance=[1, 2]), "variance must be a positive number, not"),
        (lambda: RBF([1, 2, 3])(np.zeros((4, 2))), "3 entries for 2 inputs"),
        (lambda: as_kernel("rbf + mattern"), "matern32"),
    ],
)
def test_bad_kernels_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
