"""What every GP estimator promises: scikit-learn's checks, model files, and joint fits."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

import latentmotion as lm


@pytest.fixture
def quick_compilation():
    """The checks use many tiny shapes, so nearly all their time is compilation."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


REGRESSORS = [lm.GPRegressor(max_iter=5), lm.SparseGPRegressor(10, max_iter=20)]
ENCODERS = [lm.GPLVM(2, 4, max_iter=5), lm.BayesianGPLVM(2, 4, max_iter=5)]
# These use tables of three columns, and so share one compilation.
QUICK_CHECKS = {
    "check_dict_unchanged",
    "check_estimators_pickle",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_transformer_general",
}


@pytest.mark.parametrize("estimator", REGRESSORS + ENCODERS, ids=lambda estimator: type(estimator).__name__)
def test_scikit_learns_checks(estimator, quick_compilation):
    """Set LATENTMOTION_ALL_CHECKS for the encoders' full list, which takes two minutes to compile."""
    if estimator in REGRESSORS or "LATENTMOTION_ALL_CHECKS" in os.environ:
        results = check_estimator(estimator, on_fail=None, on_skip=None)
        assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
        return
    checks = [pair for pair in estimator_checks_generator(estimator) if pair[1].func.__name__ in QUICK_CHECKS]
    assert len(checks) >= len(QUICK_CHECKS)
    for instance, check in checks:
        check(instance)


def waves(n_rows, seed):
    rng = np.random.default_rng(seed)
    angles = np.arange(n_rows)[:, None] / 5 + rng.uniform(0, 6)
    return np.sin(angles * [1, 1, 2, 2] + [0, 1, 0, 1]) + 0.05 * rng.normal(size=(n_rows, 4))


@pytest.fixture(scope="module")
def joint(fit_in_cluster):
    """Uneven shards, of which only one has gaps. Each model was saved by the process that fitted it."""
    clips = [waves(70, 0), waves(30, 1), waves(20, 2)]
    clips[2][5:9, 3] = np.nan
    views = {"a": [0, 1], "b": [2, 3]}
    tables = [(rows[:, :2], rows[:, 2:]) for rows in (clips[0], np.vstack(clips[1:]))]
    jobs = {
        "regression": (lm.SparseGPRegressor(8, method="svi", max_iter=3, random_state=0), tables),
        "paths": (
            lm.MRD(2, 8, views=views, time_kernel="matern12", max_iter=0),
            [(clips[:1],), (clips[1:],)],
        ),
    }
    return clips, jobs, fit_in_cluster(jobs)


def test_a_cluster_and_one_process_find_the_same_bound(joint, monkeypatch):
    clips, jobs, fitted = joint
    first, second = fitted["paths"]
    assert first.bound_ == second.bound_ and (len(first.embedding_), len(second.embedding_)) == (70, 50)
    # Inducing inputs and the time scale start at rank 0's choice, so one process is given the same.
    alone = clone(jobs["paths"][0]).set_params(time_kernel=first.time_kernel_).fit(clips)
    inducing = iter([posterior.inducing for posterior in first.posteriors_])
    monkeypatch.setattr("latentmotion.gp.latent_model.choose_inducing", lambda *_: next(inducing))
    assert alone.fit(clips).bound_ == pytest.approx(first.bound_, rel=1e-9)


def test_a_cluster_ends_with_one_regressor_that_knows_all_rows(joint):
    first, second = joint[2]["regression"]
    new = waves(50, 3)
    np.testing.assert_array_equal(first.predict(new[:, :2]), second.predict(new[:, :2]))
    assert first.score(new[:, :2], new[:, 2:]) > 0.9


def test_models_predict_alike_in_another_process(tmp_path):
    rows = waves(40, 0)
    kernel = lm.kernels.RBF() + lm.kernels.Linear()
    regressor = lm.GPRegressor(kernel, max_iter=5).fit(rows[:, :3], rows[:, 3])
    encoder = lm.BayesianGPLVM(2, 4, max_iter=5).fit(rows)
    regressor.save(tmp_path / "regressor.lm")
    encoder.save(tmp_path / "encoder.lm")
    np.save(tmp_path / "rows.npy", rows)
    script = """if True:
        import latentmotion as lm, numpy as np
        rows = np.load("rows.npy")
        results = lm.load("regressor.lm").predict(rows[:, :3]), lm.load("encoder.lm").transform(rows)
        np.save("results.npy", np.column_stack(results))
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = np.column_stack([regressor.predict(rows[:, :3]), encoder.transform(rows)])
    np.testing.assert_allclose(np.load(tmp_path / "results.npy"), expected, atol=1e-5)
