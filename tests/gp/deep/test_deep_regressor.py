import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import find_peaks
from scipy.stats import norm

import latentmotion as lm

GRID = np.linspace(-1, 1, 41)[:, None]


def step(seed, n_rows=60):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n_rows, 1))
    return x, (x[:, 0] > 0) + 0.03 * rng.normal(size=n_rows)


@pytest.fixture(scope="module")
def stepped():
    return lm.DeepGPRegressor(random_state=0).fit(*step(0))


@pytest.mark.parametrize("seed", range(5))
def test_a_step_gets_a_clearly_better_density_than_from_a_gp(seed, stepped):
    (x, y), (new_x, new_y) = step(seed), step(100 + seed, 500)
    deep = lm.DeepGPRegressor(random_state=seed).fit(x, y) if seed else stepped
    shallow = lm.GPRegressor(random_state=seed).fit(x, y)
    rival = norm.logpdf(new_y, *shallow.predict(new_x, return_std=True)).mean()
    assert deep.log_density(new_x, new_y).mean() > rival + 0.3
    assert deep.bound_ > shallow.log_evidence_


def test_the_density_is_in_the_units_of_y_and_has_two_modes_where_x_is_unknown(stepped):
    y = np.linspace(-0.3, 1.3, 49)
    for x, modes in (0.5, [1]), (np.nan, [0, 1]):
        density = np.exp(stepped.log_density(np.full((len(y), 1), x), y))
        assert_allclose(np.trapezoid(density, y), 1, atol=0.05)
        assert_allclose(y[find_peaks(density, prominence=1)[0]], modes, atol=0.05)


def test_a_sine_in_odd_units_with_gaps_fits_with_defaults():
    x = step(0)[0]
    y = np.where(np.arange(60) % 10, np.sin(6 * x[:, 0]), np.nan)
    x[::10] = np.nan
    x, y = np.vstack([x, step(1, 6)[0]]), np.append(y, np.sin(6 * step(1, 6)[0][:, 0]))
    model = lm.DeepGPRegressor(random_state=0).fit((1e6 * x).astype(np.float32), 1e-3 * y + 1000)
    mean, std = model.predict(0.9e6 * GRID, return_std=True)
    assert_allclose(1e3 * (mean - 1000), np.sin(5.4 * GRID[:, 0]), atol=0.05)
    assert (std > 0).all()


def test_three_collapsed_layers_find_the_input_that_matters():
    (x, y), (new_x, new_y) = step(0), step(100, 200)
    rng = np.random.default_rng(0)
    x, new_x = (
        np.column_stack([part, rng.normal(size=len(part)), np.ones(len(part))]) for part in (x, new_x)
    )
    model = lm.DeepGPRegressor(3, n_hidden=(2, 1), n_inducing=20, method="collapsed", random_state=0).fit(
        x, y
    )
    assert [len(weights) for weights in model.relevance_] == [3, 2, 1]
    assert model.relevance_[0][0] > 50 * model.relevance_[0][1:].max()
    assert np.median(np.abs(model.predict(new_x) - new_y)) < 0.05


def test_posterior_samples_have_the_predicted_mean_and_prior_ones_do_not(stepped):
    x = np.array([[-0.5], [0.5]])
    assert_allclose(stepped.sample(x, 30, random_state=0).mean(axis=0), stepped.predict(x), atol=0.02)
    assert stepped.sample(x, 30, prior=True, random_state=0).std(axis=0).min() > 0.1


def test_prior_samples_of_two_layers_have_the_known_covariance():
    x = np.array([[0.0], [1.0]])
    draws = lm.DeepGPRegressor(method="collapsed").sample(x, 400, prior=True, random_state=0)
    gap_variance = 2 - 2 * np.exp(-0.5)
    assert_allclose(np.mean(np.diff(draws) ** 2), 2 - 2 / np.sqrt(1 + gap_variance), rtol=0.3)


def test_rows_do_not_affect_each_other_and_the_model_survives_a_file(stepped, tmp_path):
    stepped.save(tmp_path / "deep.lm")
    assert_array_equal(lm.load(tmp_path / "deep.lm").predict(GRID, True), stepped.predict(GRID, True))
    assert_allclose(stepped.predict(GRID[7:8]), stepped.predict(GRID)[7:8], atol=1e-10)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_layers": 0}, "n_layers must be a whole number"),
        ({"n_hidden": [2, 2]}, "n_hidden has 2 widths, but n_layers=2 needs 1"),
        ({"method": "exact"}, "method must be 'svi' or 'collapsed'"),
        ({"batch_size": 0}, "batch_size must be a whole number"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(lm.InputError, match=message):
        lm.DeepGPRegressor(**settings).fit(*step(0))


def test_bad_calls_are_named(stepped):
    with pytest.raises(TypeError, match="X_tr"):
        lm.DeepGPRegressor(X_tr=GRID)
    with pytest.raises(lm.InputError, match="X: Expected 2D array"):
        lm.DeepGPRegressor().fit(GRID[:, 0], GRID[:, 0])
    with pytest.raises(lm.InputError, match=r"y has shape \(3, 1\)"):
        stepped.log_density(GRID, np.zeros(3))
