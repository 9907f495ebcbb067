import jax
import numpy as np

from latentmotion.neural.networks import Network


def test_the_route_for_many_draws_agrees_with_numpy():
    rng = np.random.default_rng(0)
    network = jax.tree.map(lambda a: a + np.float32(0.1), Network.plain((3, 16, 8), [4], rng))
    rows = rng.normal(size=(2049, 3)).astype("f")
    np.testing.assert_allclose(jax.jit(Network.on_draws)(network, rows), network.on_rows(rows), atol=1e-5)
