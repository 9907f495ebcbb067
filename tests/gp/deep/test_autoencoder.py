import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm

SMALL = {"n_components": 2, "n_inducing": 30, "max_iter": 200, "random_state": 0}


def surface(seed, n_rows=500):
    """A curved sheet in eight columns, and a constant one."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (n_rows, 2)) @ np.random.default_rng(9).normal(size=(2, 8))
    rows = np.sin(0.7 * points + np.arange(8)) + 0.02 * rng.normal(size=points.shape)
    return np.column_stack([rows, np.full(n_rows, 3.0)])


def holed(rows, share):
    return np.where(np.random.default_rng(0).random(rows.shape) < share, np.nan, rows)


def errors(model, rows):
    return np.mean((model.inverse_transform(model.transform(rows)) - rows) ** 2, axis=1)


@pytest.fixture(scope="module")
def model():
    return lm.GPAutoencoder(**SMALL).fit(holed(surface(0), 0.05))


def test_new_rows_reconstruct_like_old_ones_and_far_better_than_by_pca(model):
    assert np.median(errors(model, surface(1))) < 1.5 * np.median(errors(model, surface(0)))
    assert errors(model, surface(1)).mean() < 0.3 * errors(lm.PCA(2).fit(surface(0)), surface(1)).mean()
    assert_allclose(model.transform(holed(surface(0), 0.05)), model.embedding_, atol=1e-5)


def test_intervals_cover_new_rows(model):
    rows = surface(1)
    mean, std = model.inverse_transform(model.transform(rows), return_std=True)
    assert 0.85 < np.mean((np.abs(mean - rows) < 1.645 * std)[:, :8]) < 0.98


def test_a_batch_with_any_gaps_equals_row_by_row(model):
    rows = holed(surface(1, 20), 0.3)
    rows[3] = np.nan
    assert model.causal
    assert_allclose(
        np.vstack([model.transform(row[None]) for row in rows]), model.transform(rows), atol=1e-10
    )


def test_imputation_keeps_what_was_seen_and_is_less_sure_from_less(model):
    rows = surface(1, 64)
    given = holed(rows, 0.3)
    given[0] = np.nan
    filled, std = model.impute(given, return_std=True)
    gaps = np.isnan(given)
    assert_array_equal(filled[~gaps], rows[~gaps])
    assert np.mean((filled - rows)[1:][gaps[1:]] ** 2) < 0.05 * rows.var(axis=0).mean()
    assert std[0, 1:8].mean() > 3 * std[1:, :8][gaps[1:, :8]].mean()


def test_shifted_and_rescaled_data_give_the_same_fit(model):
    moved = lm.GPAutoencoder(**SMALL).fit(1e-3 * holed(surface(0), 0.05) + 5)
    assert_allclose(moved.embedding_, model.embedding_, atol=0.02)


def test_a_process_without_pandas_and_a_pickle_give_the_same_latents(model, tmp_path):
    (tmp_path / "pandas.py").write_text("raise ImportError('only the tests install it')")
    model.save(tmp_path / "m")
    np.save(tmp_path / "rows.npy", surface(1))
    code = "import latentmotion as lm, numpy as np; np.save('z', lm.load('m').transform(np.load('rows.npy')))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "z.npy"), model.transform(surface(1)))
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(surface(1)), model.transform(surface(1)))


def test_a_stream_gives_the_latents_of_the_batch(model):
    rows, states, latents = holed(surface(1, 5), 0.2), None, []
    cursor = model.preprocessor_.start()
    for row in rows:
        _, latent, _, states = model.follow(cursor.push(row[None]), states)
        latents.append(latent)
    assert_allclose(np.vstack(latents), model.transform(rows), atol=1e-10)
