import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition
from sklearn.utils.estimator_checks import parametrize_with_checks

import latentmotion as lm
from latentmotion.core.padding import map_rows

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(300, 2)) @ RNG.normal(size=(2, 6)) + 0.01 * RNG.normal(size=(300, 6)) + 5


@pytest.fixture(scope="module")
def model():
    return lm.PCA(2).fit(ROWS)


@parametrize_with_checks([lm.PCA(2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pca_reconstructs_like_scikit_learn(model):
    rival = decomposition.PCA(2).fit(ROWS)
    ours = model.inverse_transform(model.transform(ROWS))
    np.testing.assert_allclose(ours, rival.inverse_transform(rival.transform(ROWS)), atol=1e-9)


def test_output_mirrors_input(model):
    table = model.transform(ROWS)
    np.testing.assert_allclose(model.transform(ROWS.reshape(3, 100, 6)), table.reshape(3, 100, 2))
    np.testing.assert_allclose(model.transform(lm.Recording(ROWS)), table)
    ragged = model.transform([ROWS[:1], ROWS[1:]])
    assert [len(path) for path in ragged] == [1, 299]
    np.testing.assert_allclose(np.concatenate(ragged), table)


def test_data_frame_columns_are_matched_by_name():
    frame = pd.DataFrame(ROWS, columns=list("abcdef"))
    model = lm.PCA(2).fit(frame)
    np.testing.assert_allclose(model.transform(frame[list("fedcba")]), model.transform(frame))


def test_impute_recovers_gaps_and_keeps_what_was_seen():
    holed = np.where(RNG.random(ROWS.shape) < 0.1, np.nan, ROWS)
    filled, std = lm.PCA(2).fit(holed).impute(holed, return_std=True)
    seen = ~np.isnan(holed)
    np.testing.assert_array_equal(filled[seen], ROWS[seen])
    assert np.abs(filled - ROWS)[~seen].mean() < 0.05
    assert (std[seen] == 0).all()
    assert (std[~seen] > 0).all()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([], None, "no recordings"),
        ("takes/", None, "read_folder"),
        ([ROWS, ROWS], ["a"], "y has 1 entries, but X has 2"),
        ([ROWS, ROWS[0]], None, r"X\[1\].*2D"),
        ([ROWS, ROWS[:0]], None, r"X\[1\].*0 sample"),
        ([ROWS, ROWS[:, :3]], None, r"X\[1\]"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(lm.InputError, match=message):
        lm.PCA(2).fit(X, y)


@given(st.integers(0, 40))
def test_rows_mapped_in_blocks_equal_rows_mapped_at_once(n_rows):
    shapes = set()

    def doubled(rows):
        shapes.add(len(rows))
        return {"twice": 2 * rows}

    np.testing.assert_array_equal(map_rows(doubled, ROWS[:n_rows], sizes=(1, 16))["twice"], 2 * ROWS[:n_rows])
    assert shapes <= {1, 16}
