import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from latentmotion.core.networks import Dense
from latentmotion.gp.deep.batches import Batches
from latentmotion.gp.deep.collapsed import (
    CollapsedLayers,
    DeepLatentModel,
    DeepObservations,
    Rows,
    collapsed_bound,
    collapsed_stack,
    deep_latent_loss,
)
from latentmotion.gp.deep.inference import analytic_fit
from latentmotion.gp.deep.labels import label_fit
from latentmotion.gp.deep.stack import predict_stack
from latentmotion.gp.deep.stochastic import StochasticLayers, expected_fit, stochastic_stack
from latentmotion.gp.kernels import RBF
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import to_numpy, unconstrain
from latentmotion.gp.statistics import make_targets
from latentmotion.gp.variational import VariationalMapping

pytestmark = pytest.mark.usefixtures("float64")
N_ROWS = 24  # The oracles have 20, so the padding is tested too.


def padded(rows, value):
    return np.pad(rows, ((0, N_ROWS - len(rows)), (0, 0)), constant_values=value)


def layers_of(given):
    inner, outer = (
        SparseMapping(part["kernel"], part["Z"], part["noise_variance"], jitter=0.0)
        for part in (given["hidden_layer"], given["output_layer"])
    )
    hidden = IndependentLatents(padded(given["H_mean"], 0.7), padded(given["H_var"], 0.3))
    rows = Rows((make_targets(given["Y"], N_ROWS),), padded(np.ones((20, 1)), 0))
    return CollapsedLayers((inner,), (hidden,), (outer,)), rows


def test_supervised_bound_matches_the_oracle(oracle):
    given, expected = oracle("deep_gp_supervised")
    layers, rows = layers_of(given)
    bound = jax.jit(collapsed_bound)(layers, padded(given["X"], 0), None, rows)
    assert_allclose(bound, expected["objective"], rtol=0, atol=1e-8)


def test_unsupervised_bounds_of_training_and_of_new_rows_match_the_oracle(oracle):
    given, expected = oracle("deep_gp_unsupervised")
    layers, rows = layers_of(given)
    top = IndependentLatents(padded(given["X_mean"], 0), padded(given["X_var"], 1))
    loss = jax.jit(deep_latent_loss)(unconstrain(DeepLatentModel(top, layers)), DeepObservations(None, rows))
    assert_allclose(-loss, expected["objective"], rtol=0, atol=1e-8)

    # With the functions held fixed, the rows' terms add up to the mean-field bound.
    stack = jax.jit(collapsed_stack)(layers, top.mean, top.variance, rows)
    functions = [VariationalMapping.from_posterior(part) for part in to_numpy(stack.hidden + stack.outputs)]

    @jax.jit
    def mean_field():
        fits = analytic_fit(stack, [padded(given["Y"], 0)])((top, *layers.hidden))
        return fits[:20].sum() - top.marginals()[2] - sum(part.kl() for part in functions)

    assert_allclose(mean_field(), expected["objective_mean_field"], rtol=0, atol=1e-8)


def dense_moments(layer, points):
    """The textbook formulas, with explicit inverses."""
    gram = layer.kernel.variance * np.exp(-((layer.inducing - layer.inducing.T) ** 2) / 2)
    cross = layer.kernel.variance * np.exp(-((points[..., None] - layer.inducing[:, 0]) ** 2) / 2)
    white = cross @ np.linalg.inv(np.linalg.cholesky(gram)).T
    variance = layer.kernel.variance - (white**2).sum(-1) + ((white @ layer.q_root[0]) ** 2).sum(-1)
    return white @ layer.q_mean[:, 0], variance


def test_paths_through_two_layers_agree_with_quadrature():
    rng = np.random.default_rng(0)
    inner, outer = (
        VariationalMapping(
            RBF(np.ones(1), np.array(0.8)),
            np.linspace(-2, 2, 4)[:, None],
            np.array(0.1),
            rng.normal(size=(4, 1)),
            0.3 * np.tril(rng.normal(size=(1, 4, 4))),
            jitter=0.0,
        )
        for _ in range(2)
    )
    x, y = np.array([-1.0, 0.2, 1.5]), np.array([0.3, np.nan, -1.0])
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    weights /= weights.sum()
    shift, spread = dense_moments(inner, x)
    means, variances = dense_moments(outer, (x + shift)[:, None] + np.sqrt(spread + 0.1)[:, None] * nodes)
    fits = -(np.log(2 * np.pi * 0.1) + ((y[:, None] - means) ** 2 + variances) / 0.1) / 2 @ weights

    layers, skips = StochasticLayers((inner,), (outer,)), (np.eye(1),)
    sampled = jax.jit(expected_fit, static_argnums=5)
    estimate = sampled(layers, skips, x[:, None], [y[:, None]], jax.random.key(0), 100_000)
    assert_allclose(estimate, np.nansum(fits) / 3, rtol=0.01)
    mean, variance = predict_stack(to_numpy(stochastic_stack(layers, skips)), x[:, None], n_draws=512)
    assert_allclose(mean[:, 0], means @ weights, atol=0.005)
    assert_allclose(variance[:, 0], (variances + means**2) @ weights - (means @ weights) ** 2, rtol=0.03)


def test_the_labels_term_is_a_close_lower_bound_that_skips_unlabelled_rows():
    rng = np.random.default_rng(0)
    readout, mean = Dense(rng.normal(size=(2, 3)), rng.normal(size=3)), rng.normal(size=(3, 2))
    draws = log_softmax(readout(mean + 0.2 * rng.normal(size=(50_000, 3, 2))), axis=2).mean(axis=0)
    bound = jax.jit(label_fit)(readout, mean, np.full((3, 2), 0.04), np.array([2, -1, 0]))
    assert 0 < draws[0, 2] + draws[2, 0] - bound < 0.1


@pytest.mark.parametrize("n_rows", [3, 10])
def test_batches_visit_every_row_equally_and_no_padding(n_rows):
    batches = Batches.create(n_rows, 4, np.random.default_rng(0))
    rows = np.concatenate([batches.rows(np.array(step)) for step in range(n_rows)])
    assert np.bincount(rows).tolist() == [4] * n_rows
