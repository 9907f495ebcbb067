import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm
from latentmotion.gp.propagation import Gaussian, gaussian_input_moments
from latentmotion.gp.series import Lags, Series

SMALL = {"n_inducing": 24, "max_iter": 80, "random_state": 0}


def plant(seed, n_steps=190):
    """Two coupled outputs, driven through a square that no linear model can follow."""
    rng = np.random.default_rng(seed)
    u, y = rng.uniform(-1, 1, n_steps), np.zeros((n_steps, 2))
    for t in range(2, n_steps):
        y[t] = 0.9 * y[t - 1, 0] - 0.4 * y[t - 2, 0] + u[t - 1] ** 2, 0.5 * y[t - 1, 1] + np.sin(y[t - 1, 0])
        y[t] += 0.05 * rng.normal(size=2)
    return u, y


U, Y = plant(0, 380)


@pytest.fixture(scope="module")
def model():
    return lm.NARX(2, **SMALL).fit(U[:190], Y[:190])


def test_free_simulation_follows_the_plant_and_its_intervals_cover(model):
    mean, std = model.predict(U[190:], return_std=True)
    assert np.sqrt(np.mean((mean - Y[190:]) ** 2)) < 0.35 * Y.std(axis=0).mean()
    assert 0.8 < np.mean(np.abs(mean - Y[190:]) < 1.645 * std) < 0.97
    assert model.score(*plant(1)) > 0.85
    assert model.relevance_["controls"][1, 0] > 100 * model.relevance_["controls"][0, 0]


def test_a_propagated_step_agrees_with_monte_carlo(model, float64):
    function, rng = model.regressor_.posterior_, np.random.default_rng(0)
    root, center = 0.3 * rng.normal(size=(6, 6)), 0.3 * rng.normal(size=6)
    points = center + rng.normal(size=(100_000, 6)) @ root.T
    means, variances = map(np.asarray, jax.jit(type(function).predict)(function, points))
    joint = np.cov(np.hstack([points, means]).T)
    mean, covariance, between = jax.jit(gaussian_input_moments)(function, Gaussian(center, root @ root.T))
    assert_allclose(mean, means.mean(axis=0), atol=0.01)
    assert_allclose(covariance, joint[6:, 6:] + np.diag(variances.mean(axis=0)), atol=0.015)
    assert_allclose(between, joint[:6, 6:], atol=0.01)


def test_a_whole_simulation_agrees_with_sampled_paths(model):
    controls = np.where(np.arange(30) == 28, np.nan, U[190:220])
    mean, std = model.predict(controls, return_std=True)
    paths = model.sample(controls, 2000, random_state=0)
    assert_allclose((paths.mean(axis=0) - mean) / std, 0, atol=0.2)
    assert_allclose(paths.std(axis=0), std, rtol=0.2)
    assert std[29, 0] > 2 * std[28, 0] > 2 * std[0, 0]


def test_known_lags_give_the_ordinary_prediction(model):
    mean, std = model.predict(lm.Recording(Y[190:], controls=U[190:]), return_std=True)
    scaling = model.outputs_.scaling
    series = Series(model.controls_.scaling.apply(U[190:, None]), scaling.apply(Y[190:]))
    direct = model.regressor_.predict(series.states(Lags(2, 2), Lags(2, 2)), return_std=True)
    assert_allclose(mean[2:], scaling.undo(direct[0]), atol=1e-7)
    assert_allclose(std[2:], direct[1] * scaling.scale, rtol=1e-3)


def test_the_history_sets_the_start_and_no_later_value_reaches_back(model):
    expected = model.predict(U[250:270], history=(U[200:250], Y[200:250]))
    known = Y[200:].copy()
    known[50:70] = np.nan
    assert_allclose(model.predict(lm.Recording(known, controls=U[200:]))[50:70], expected, atol=1e-8)
    assert_allclose(expected[0], Y[250], atol=0.2)


def test_gaps_odd_units_and_several_series_fit():
    clips = []
    for seed in 1, 2:
        u, y = plant(seed, 100)
        y[[20, 50], 0], u[70] = np.nan, np.nan
        clips.append(lm.Recording(1e-4 * y + 7, channels=["a", "b"], rate=50, controls=1e5 * u))
    model = lm.NARX(2, **SMALL).fit(clips)
    swapped = lm.Recording(1e-4 * Y[:, ::-1] + 7, channels=["b", "a"], rate=50, controls=1e5 * U)
    assert model.score(swapped) > 0.85
    with pytest.raises(lm.InputError, match="has 25 frames a second, but the model's steps have 50"):
        model.predict(swapped[::2])


def test_a_series_without_controls_picks_its_lags_and_goes_on_with_growing_spread():
    steps = np.arange(70)
    wave = np.sin(steps / 3) + 0.02 * np.random.default_rng(0).normal(size=70)
    model = lm.NARX(kernel="linear", **SMALL).fit(wave[:55])
    mean, std = model.predict(15, return_std=True)
    assert model.lags_ == (4, 0)
    assert_allclose(mean, wave[55:], atol=0.15)
    assert std[-1] > 1.5 * std[0]


def test_it_survives_a_file(model, tmp_path):
    model.save(tmp_path / "narx.lm")
    assert_array_equal(lm.load(tmp_path / "narx.lm").predict(U[190:], True), model.predict(U[190:], True))


def test_mistakes_are_named(model):
    for call, message in [
        (lambda: lm.NARX().fit(U[:10], Y[:12]), "X has 10 steps of controls, but y has 12"),
        (lambda: lm.NARX(5).fit(U[:4], Y[:4]), "has 4 steps, but these lags need at least 6"),
        (lambda: lm.NARX((0, 3)).fit(Y), "leaves nothing to predict from"),
        (lambda: lm.NARX("best").fit(Y), "lags must be a whole number"),
        (lambda: model.predict(10), "X must hold the coming controls"),
        (lambda: model.predict(lm.Recording(Y)), "has no controls"),
    ]:
        with pytest.raises(lm.InputError, match=message):
            call()
