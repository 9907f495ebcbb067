import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import latentmotion as lm

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-2, 2, (60, 2)), RNG.uniform(-2, 2, (200, 2))
TRUTH = np.sin(3 * NEW[:, 0])
Y = np.sin(3 * X[:, 0]) + 0.05 * RNG.normal(size=60)


@pytest.fixture(
    scope="module",
    params=[lm.GPRegressor(random_state=0), lm.SparseGPRegressor(20, random_state=0)],
    ids=["exact", "sparse"],
)
def model(request):
    return clone(request.param).fit(X, Y)


def test_finds_the_function_its_noise_and_the_input_that_matters(model):
    mean, std = model.predict(NEW, return_std=True)
    assert np.sqrt(np.mean((mean - TRUTH) ** 2)) < 0.05
    assert model.noise_std_ == pytest.approx(0.05, rel=0.3) and (std >= model.noise_std_).all()
    assert model.relevance_[1] < 1e-3 * model.relevance_[0]


def test_evidence_and_predictions_in_the_users_units_match_scikit_learn():
    exact = lm.GPRegressor().fit(X, Y)
    signal = kernels.ConstantKernel(float(exact.kernel_.variance * Y.var())) * kernels.RBF(
        exact.kernel_.lengthscales
    )
    other = GaussianProcessRegressor(
        signal + kernels.WhiteKernel(exact.noise_std_**2), optimizer=None, alpha=0
    )
    other.fit(X, Y - Y.mean())
    assert exact.log_evidence_ == pytest.approx(other.log_marginal_likelihood_value_)
    mean, std = exact.predict(NEW, return_std=True)
    np.testing.assert_allclose([mean - Y.mean(), std], other.predict(NEW, return_std=True), atol=1e-7)
    assert (
        exact.log_evidence_ - 0.5
        < lm.SparseGPRegressor(20, random_state=0).fit(X, Y).log_evidence_
        < exact.log_evidence_ + 1e-3
    )


@pytest.mark.parametrize(("x_scale", "y_scale", "shift"), [(1e6, 1e-6, 0), (1e-6, 1, 1000)])
def test_shifted_and_rescaled_data_give_the_same_fit(model, x_scale, y_scale, shift):
    moved = clone(model).fit((X + shift) * x_scale, Y * y_scale + shift)
    np.testing.assert_allclose(
        (moved.predict((NEW + shift) * x_scale) - shift) / y_scale, model.predict(NEW), atol=2e-3
    )


def test_duplicated_noise_free_float32_rows_beside_a_constant_column(model):
    inputs = np.tile(np.column_stack([np.linspace(-2, 2, 30), np.full(30, 7)]), (2, 1)).astype(np.float32)
    mean, std = clone(model).fit(inputs, np.sin(3 * inputs[:, 0])).predict(NEW, return_std=True)
    assert np.abs(mean - TRUTH).max() < 0.01 and (std > 0).all() and std.max() < 0.02


def test_quick_waves_are_not_taken_for_noise():
    inputs = np.column_stack([X[:, 0], np.zeros(60)])
    model = lm.GPRegressor().fit(
        inputs, np.sin(12 * X[:, 0]) + 0.05 * np.random.default_rng(1).normal(size=60)
    )
    assert model.score(NEW, np.sin(12 * NEW[:, 0])) > 0.9


def test_fewer_rows_than_inducing_points():
    model = lm.SparseGPRegressor(100).fit(X[:20], X[:20, 0] ** 2)
    assert model.score(NEW, NEW[:, 0] ** 2) > 0.99


def test_several_outputs_with_gaps(model):
    outputs = np.column_stack([Y, 100 * np.cos(3 * X[:, 0])])
    outputs[:10, 0] = outputs[10:20, 1] = np.nan
    assert (
        clone(model).fit(X, outputs).score(NEW, np.column_stack([TRUTH, 100 * np.cos(3 * NEW[:, 0])])) > 0.99
    )


def test_a_missing_input_is_integrated_out(model):
    mean, std = model.predict([[0.5, np.nan], [np.nan, 0.5]], return_std=True)
    assert mean[0] == pytest.approx(np.sin(1.5), abs=0.06) and std[0] < 0.1
    assert abs(mean[1]) < 0.2 and 0.5 < std[1] < 1
    holed = X.copy()
    holed[:5, 0] = np.nan
    with pytest.warns(lm.DataWarning, match="5 rows with gaps"):
        assert clone(model).fit(holed, Y).score(NEW, TRUTH) > 0.99


def test_samples_have_the_posteriors_and_the_priors_moments(model):
    points = np.array([[0.0, 0], [2.6, 0], [2.61, 0]])
    draws, (mean, std) = model.sample(points, 4000, random_state=0), model.predict(points, return_std=True)
    np.testing.assert_allclose(draws.mean(0), mean, atol=0.04)
    np.testing.assert_allclose(draws.var(0), std**2 - model.noise_std_**2, rtol=0.1)
    assert np.corrcoef(draws.T)[1, 2] > 0.99
    prior = model.sample(points, 4000, prior=True, random_state=0)
    np.testing.assert_allclose(prior.var(0), model.kernel_.variance * Y.var(), rtol=0.1)


def test_a_period_is_found_and_the_evidence_prefers_it():
    days = np.random.default_rng(0).uniform(0, 70, (60, 1))
    weekly = np.exp(np.sin(2 * np.pi * days[:, 0] / 7)) + 0.05 * np.random.default_rng(1).normal(size=60)
    periodic = lm.GPRegressor("periodic").fit(days, weekly)
    assert periodic.kernel_.period == pytest.approx([7], rel=0.005)
    assert periodic.log_evidence_ > lm.GPRegressor().fit(days, weekly).log_evidence_ + 20


def test_minibatches_come_close_to_the_collapsed_bound():
    collapsed, svi = (
        lm.SparseGPRegressor(20, method=m, batch_size=32, random_state=0).fit(X, Y)
        for m in ("collapsed", "svi")
    )
    assert svi.log_evidence_ > collapsed.log_evidence_ - 5 and svi.score(NEW, TRUTH) > 0.99


def test_columns_are_matched_by_name(model):
    named = clone(model).fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    np.testing.assert_allclose(
        named.predict(pd.DataFrame(NEW[:, ::-1], columns=["b", "a"])), named.predict(NEW)
    )
    with pytest.raises(lm.InputError, match="lacks the column 'a'"):
        named.predict(pd.DataFrame(NEW, columns=["b", "c"]))


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        (np.arange(1e6)[:, None], np.arange(1e6), "1,000,000 rows needs .* use SparseGPRegressor"),
        (X, Y[:-1], "X has 60 rows, but y has 59"),
        (X[:, 0], Y, "X: Expected 2D array"),
        (np.where(X > 1.9, np.inf, X), Y, r"X: row \d+, column \d is infinite"),
        (X, np.nan * Y, "y: column 1 is NaN"),
    ],
)
def test_bad_input_is_named(inputs, outputs, message):
    with pytest.raises(lm.InputError, match=message):
        lm.GPRegressor().fit(inputs, outputs)
