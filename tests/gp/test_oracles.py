"""Values and gradients against GPy and GPflow; see oracles/README.md."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from latentmotion.gp.exact import ExactMapping
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.statistics import make_targets, row_statistics
from latentmotion.gp.variational import VariationalMapping, expected_log_density

pytestmark = pytest.mark.usefixtures("float64")


def agree(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-8)


def check(model, given, expected):
    """`model` maps a case's inputs to its objective and a dict of further results."""
    (objective, results), gradient = jax.jit(jax.value_and_grad(model, has_aux=True))(given)
    agree(objective, expected["objective"])
    for name, value in expected.get("gradient", {}).items():
        agree(gradient[name] if name in gradient else getattr(gradient["kernel"], name), value)
    others = {name: value for name, value in expected.items() if name not in ("objective", "gradient")}
    jax.tree.map(agree, results, others)


def predictions(posterior, *inputs):
    return dict(zip(("f_mean", "f_var"), posterior.predict(*inputs), strict=True))


def collapsed(layer, inducing, mean, variance, targets):
    mapping = SparseMapping(layer["kernel"], inducing, layer["noise_variance"], jitter=0.0)
    statistics = mapping.statistics(mean, variance, targets)
    return mapping.bound(statistics, targets.pattern), mapping.posterior(statistics, targets.pattern)


@pytest.mark.parametrize(
    "name", ["exact_rbf_ard", "exact_matern32", "exact_matern52", "exact_periodic", "gplvm"]
)
def test_exact(oracle, name):
    given, expected = oracle(name)
    targets = make_targets(given["Y"])

    def model(p):
        mapping = ExactMapping(p["kernel"], p["noise_variance"])
        return mapping.evidence(p["X"], targets), predictions(mapping.posterior(p["X"], targets), p["X_test"])

    check(model, given, expected)


@pytest.mark.parametrize("name", ["psi_rbf_ard", "psi_linear"])
def test_expectations(oracle, name):
    given, expected = oracle(name)
    each_row_alone = make_targets(np.where(np.eye(20), 1.0, np.nan))
    sums = jax.jit(row_statistics)(
        given["kernel"], given["Z"], given["X_mean"], given["X_var"], each_row_alone
    )
    agree(sums.psi0, expected["psi0"])
    agree(sums.projected.T, expected["psi1"])
    agree(np.sum(sums.psi2, 0), expected["psi2"])


def test_sparse_regression(oracle):
    given, expected = oracle("sparse_titsias")

    def model(p):
        bound, posterior = collapsed(p, p["Z"], p["X"], None, make_targets(given["Y"]))
        return bound, predictions(posterior, p["X_test"])

    check(model, given, expected)


def test_variational_regression(oracle):
    given, expected = oracle("svgp")

    def model(p):
        white = jnp.linalg.inv(jnp.linalg.cholesky(p["kernel"].gram(p["Z"])))
        noise = p["noise_variance"]
        mapping = VariationalMapping(
            p["kernel"], p["Z"], noise, white @ p["q_mean"], white @ p["q_chol"], 0.0
        )
        fit = expected_log_density(p["Y"], *mapping.marginals(p["X"]), noise).sum()
        return fit - mapping.kl(), predictions(mapping.posterior(), p["X_test"])

    check(model, given, expected)


@pytest.mark.parametrize("name", ["bayesian_gplvm", "bayesian_gplvm_missing"])
def test_bayesian_gplvm(oracle, name):
    given, expected = oracle(name)

    def model(p):
        mean, variance, kl = IndependentLatents(p["X_mean"], p["X_var"]).marginals()
        bound, posterior = collapsed(p, p["Z"], mean, variance, make_targets(given["Y"]))
        results = predictions(posterior, p["X_test"]) | {"kl": kl}
        if "X_test_var" in p:
            results["uncertain_input"] = predictions(posterior, p["X_test"], p["X_test_var"])
        return bound - kl, results

    check(model, given, expected)


def test_two_views(oracle):
    given, expected = oracle("mrd_two_views")

    def model(p):
        mean, variance, kl = IndependentLatents(p["X_mean"], p["X_var"]).marginals()
        targets = [make_targets(view["Y"]) for view in given["views"]]
        fits = [collapsed(v, p["Z"], mean, variance, t) for v, t in zip(p["views"], targets, strict=True)]
        views = [predictions(posterior, p["X_test"]) for _, posterior in fits]
        return sum(bound for bound, _ in fits) - kl, {"kl": kl, "views": views}

    check(model, given, expected)


def test_uncertain_outputs(oracle):
    given, expected = oracle("deep_gp_supervised")

    def model(p):
        outer, inner = p["output_layer"], p["hidden_layer"]
        hidden = make_targets(given["H_mean"])._replace(variance=p["H_var"])
        entropy = jnp.log(2 * np.pi * np.e * p["H_var"]).sum() / 2
        bound = collapsed(outer, outer["Z"], p["H_mean"], p["H_var"], make_targets(given["Y"]))[0]
        return bound + collapsed(inner, inner["Z"], p["X"], None, hidden)[0] + entropy

    agree(jax.jit(model)(given), expected["objective"])
