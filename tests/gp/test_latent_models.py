"""GPLVM and BayesianGPLVM, on a curved sheet in eight columns."""

import jax
import numpy as np
import pytest
from sklearn.base import clone

import latentmotion as lm
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.residuals import ResidualModel
from latentmotion.gp.row_search import minimize_rows


def sheet(n_rows, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1.5, 1.5, (2, n_rows))
    columns = [a, b, np.sin(1.5 * a), np.cos(1.5 * b), a * b / 2, a**2 / 2, np.sin(a + b), a - b]
    return np.column_stack(columns) + 0.02 * rng.normal(size=(n_rows, 8))


def holed(rows, share):
    return np.where(np.random.default_rng(2).random(rows.shape) < share, np.nan, rows)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


TRAIN, NEW = sheet(120, 0), sheet(60, 1)
MODELS = {"bayesian": lm.BayesianGPLVM(4, 20, random_state=0), "points": lm.GPLVM(2, 20, random_state=0)}


@pytest.fixture(scope="module")
def fitted():
    return {name: clone(model).fit(TRAIN) for name, model in MODELS.items()}


@pytest.fixture(params=list(MODELS))
def model(request, fitted):
    return fitted[request.param]


def test_spare_axes_are_switched_off(fitted):
    model = fitted["bayesian"]
    assert model.active_axes_.tolist() == [True, True, False, False] and model.n_active_ == 2
    assert not jax.config.jax_enable_x64


def test_new_rows_are_reconstructed_to_their_noise(model):
    mean, std = model.inverse_transform(model.transform(NEW), return_std=True)
    assert rms(mean - NEW) < 0.035 and 0.5 < rms((mean - NEW) / std) < 1.5
    assert rms(model.transform(TRAIN)[:, :2] - model.embedding_[:, :2]) < 0.02


def test_a_batch_with_any_gaps_equals_row_by_row(model):
    rows = holed(NEW[:40], 0.4)
    rows[3] = np.nan
    together = model.transform(rows)
    np.testing.assert_allclose(together, np.vstack([model.transform(row[None]) for row in rows]), atol=1e-4)
    assert np.abs(together[3]).max() < 1e-3


def test_impute_beats_column_means_and_keeps_what_was_seen(model):
    rows = holed(NEW, 0.25)
    (filled, std), gaps = model.impute(rows, return_std=True), np.isnan(rows)
    assert (filled[~gaps] == NEW[~gaps]).all() and not std[~gaps].any()
    assert rms((filled - NEW)[gaps]) < 0.15 * rms((NEW - TRAIN.mean(0))[gaps])
    assert np.mean(np.abs(filled - NEW)[gaps] < 1.645 * std[gaps]) > 0.75


def test_rows_off_the_sheet_are_novel(model):
    shuffled = np.random.default_rng(0).permuted(NEW, axis=0)
    assert np.quantile(model.novelty(NEW), 0.95) < np.quantile(model.novelty(shuffled), 0.05)


def test_samples_lie_near_the_sheet(fitted):
    samples = fitted["bayesian"].sample(200, random_state=0)
    assert np.median(np.abs(samples[:, 0] - samples[:, 1] - samples[:, 7])) < 0.1 < samples.std(0).min()


def test_shifted_and_rescaled_data_give_the_same_fit(model):
    brief = clone(model).set_params(max_iter=40)
    expected = clone(brief).fit(TRAIN).embedding_
    for rows in (TRAIN * 1e6, TRAIN * 1e-6, TRAIN + 1000):
        np.testing.assert_allclose(brief.fit(rows).embedding_, expected, atol=1e-3)


def test_duplicated_float32_rows_beside_a_constant_column(model):
    rows = np.column_stack([np.tile(TRAIN[:60], (2, 1)), np.full(120, 5)]).astype(np.float32)
    refit, new = clone(model).fit(rows), np.column_stack([NEW, np.full(60, 5)])
    back = refit.inverse_transform(refit.transform(new))
    assert rms(back - new) < 0.08 and (back[:, -1] == 5).all()
    assert refit.novelty(new[:1] + np.eye(9)[-1]) > refit.novelty(new).max()


def test_training_with_gaps():
    model, rows = clone(MODELS["bayesian"]).fit(holed(TRAIN, 0.2)), holed(NEW, 0.25)
    assert rms((model.impute(rows) - NEW)[np.isnan(rows)]) < 0.15


@pytest.mark.parametrize("model", [lm.BayesianGPLVM(2, 50), lm.GPLVM(2, None)], ids=["sparse", "exact"])
def test_fewer_rows_than_inducing_points_still_beat_pca(model):
    assert model.fit(TRAIN[:20]).score(NEW) > 0.5 * lm.PCA(2).fit(TRAIN[:20]).score(NEW)


def test_an_exact_model_refuses_too_many_rows():
    with pytest.raises(lm.InputError, match=r"use the sparse GPLVM\(n_inducing=50\)"):
        lm.GPLVM(n_inducing=None).fit(np.random.default_rng(0).normal(size=(300_000, 2)))


def test_a_prior_per_row_enters_the_kl(float64):
    latents = IndependentLatents(np.array([[1.0], [0.0]]), np.array([[0.5], [2.0]]))
    grid = np.linspace(-15, 15, 6001)[:, None]
    q, p = (
        np.exp(-((grid - m) ** 2) / (2 * v)) / np.sqrt(2 * np.pi * v)
        for m, v in np.array([[[1, 0], [0.5, 2]], [[3, -1], [4, 1]]])
    )
    kl = latents.marginals((np.array([[3.0], [-1.0]]), np.array([[4.0], [1.0]])))[2]
    assert float(kl) == pytest.approx(np.sum(q * np.log(q / p)) * 0.005)


def test_each_row_reaches_its_own_minimum(float64):
    goals = np.array([1.0, -0.5, 2.0])

    def losses(points):
        return (points[:, 0] - goals) ** 2 + 20 * (points[:, 1] - points[:, 0] ** 2) ** 2

    best, _ = jax.jit(lambda start: minimize_rows(losses, start, start + 1))(np.zeros((3, 2)))
    np.testing.assert_allclose(best, np.column_stack([goals, goals**2]), atol=2e-3)


def test_residuals_help_only_where_they_go_together():
    rng = np.random.default_rng(0)
    own, common = rng.normal(size=(2000, 10)), 2 * rng.normal(size=(2000, 1))
    row = np.array([[np.nan, *[3.0] * 9]])
    mean, variance = ResidualModel.fit(own + common, 0 * own).given(row)
    assert (mean[0, 0], variance[0, 0]) == pytest.approx((3 * 36 / 37, 1 + 4 / 37), rel=0.1)
    assert ResidualModel.fit(own, 0 * own).given(row)[0][0, 0] == 0
