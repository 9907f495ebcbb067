import jax
import numpy as np
import pytest
from scipy.linalg import block_diag

from latentmotion.gp.kernels import RBF, Bias, Matern12, Matern32, Matern52, Periodic, White
from latentmotion.gp.temporal import TemporalLatents, make_timeline

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize(
    "kernel",
    [
        Matern32(0.7, 1.3),
        Matern52(2.0) + Matern12(0.5) + Bias(0.3) + White(0.1),
        RBF(3.0) * Periodic(1.5) + White(),
    ],
    ids=["matern32", "sum", "dense"],
)
def test_marginals_and_kl_match_a_block_diagonal_prior(kernel):
    rng = np.random.default_rng(0)
    times = [100 + np.cumsum(rng.uniform(0.1, 0.6, n)) for n in (4, 9, 1, 3)]
    site, precision = rng.normal(size=(20, 2)), rng.uniform(0.1, 30, (20, 2))
    precision[5:8] = 0
    latents = TemporalLatents(kernel.started(np.ones(1)), site, precision)
    mean, variance, kl = jax.jit(TemporalLatents.marginals)(latents, make_timeline(times, 20, 10))

    prior, expected_kl = block_diag(*map(kernel, times)), 0
    for axis in range(2):
        covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag(precision[:17, axis]))
        centre = covariance @ (site * precision)[:17, axis]
        np.testing.assert_allclose(np.array(mean)[:17, axis], centre, atol=1e-8)
        np.testing.assert_allclose(np.array(variance)[:17, axis], np.diag(covariance), atol=1e-8)
        ratio = np.linalg.solve(prior, covariance)
        expected_kl += (
            np.trace(ratio) + centre @ np.linalg.solve(prior, centre) - 17 - np.linalg.slogdet(ratio)[1]
        ) / 2
    np.testing.assert_allclose(kl, expected_kl, rtol=1e-8)
