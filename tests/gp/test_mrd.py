import numpy as np
import pandas as pd
import pytest

import latentmotion as lm
from latentmotion.gp.anchors import Anchors


def planted(seed, n_rows=120):
    """Views of 300 and 8 columns in very different units: one shared signal, and one of its own in each."""
    mixing, rng = np.random.default_rng(seed), np.random.default_rng([seed, n_rows])
    signals = rng.normal(size=(n_rows, 3))
    wide = signals[:, [0, 1]] @ mixing.normal(size=(2, 300)) + 0.05 * rng.normal(size=(n_rows, 300))
    narrow = signals[:, [0, 2]] @ mixing.normal(size=(2, 8)) + 0.05 * rng.normal(size=(n_rows, 8))
    return {"wide": 1e4 * wide, "narrow": narrow}, signals


def fit(seed, X=None, **settings):
    return lm.MRD(5, 15, random_state=seed, **settings).fit(planted(seed)[0] if X is None else X)


@pytest.fixture(scope="module")
def model():
    return fit(0)


@pytest.mark.parametrize("seed", range(5))
def test_planted_signals_come_out_shared_and_private(seed):
    model = fit(seed)
    found = [model.shared_axes_, model.private_axes_["wide"], model.private_axes_["narrow"]]
    for (axis,), signal in zip(found, planted(seed)[1].T, strict=True):
        assert abs(np.corrcoef(model.embedding_[:, axis], signal)[0, 1]) > 0.95


def test_one_view_predicts_the_shared_part_of_another(model):
    views, signals = planted(0, 60)
    mean, std = model.predict_view({"wide": views["wide"]}, "narrow", return_std=True)
    best = signals[:, :1] @ np.linalg.lstsq(signals, views["narrow"])[0][:1]
    assert np.mean((mean - best) ** 2) < 0.1 * best.var()
    assert 0.8 < np.mean(np.abs(mean - views["narrow"]) < 1.645 * std) < 0.98
    np.testing.assert_allclose(model.predict_view(views, "narrow"), mean)
    np.testing.assert_allclose(model.impute({"wide": views["wide"]})["narrow"], mean)


def test_frames_come_back_by_view(model):
    views, _ = planted(0, 60)
    back = model.inverse_transform(model.transform(views))
    assert np.std(back["narrow"] - views["narrow"]) < 0.06 and np.std(back["wide"] - views["wide"]) < 600
    assert model.sample(3, random_state=0)["narrow"].shape == (3, 8)


def test_columns_of_one_table_give_the_same_model(model):
    table = pd.DataFrame(np.hstack(list(planted(0)[0].values()))).add_prefix("c")
    other = fit(0, table, views={"wide": slice(300), "narrow": list(table.columns[300:])})
    np.testing.assert_allclose(other.embedding_, model.embedding_, atol=1e-6)
    expected = model.predict_view(planted(0)[0], "narrow")
    np.testing.assert_allclose(other.predict_view(table.iloc[:, ::-1], "narrow"), expected, atol=1e-4)
    np.testing.assert_allclose(
        other.predict_view({"wide": table.iloc[:, :300]}, "narrow"), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("X", "views", "message"),
    [
        ({"a": np.eye(4), "b": np.eye(3)}, None, "same frames"),
        (np.eye(4), {"a": [0, 1], "b": [1, 2, 3]}, "column 2 is in 2 views"),
        (np.eye(4), {"a": [0, 1], "b": [2]}, "column 4 is in 0 views"),
        (np.eye(4), {"a": ["hip"]}, "no such column .*hip"),
    ],
)
def test_bad_views_are_named(X, views, message):
    with pytest.raises(lm.InputError, match=message):
        lm.MRD(views=views).fit(X)


def test_a_forecast_comes_back_in_each_views_given_order_and_unit():
    values = np.sin(np.arange(40)[:, None] / 4 + np.arange(3)) + np.array([0, 10, 20])
    arm, leg = lm.Recording(values[:, :2], ["x", "y"], "m"), values[:, 2:]
    model = lm.MRD(2, 4, time_kernel="matern12", max_iter=0).fit({"arm": arm, "leg": leg})
    swapped = lm.Recording(1000 * arm.values[:, ::-1], ["y", "x"], "mm")
    expected, found = (model.forecast({"arm": view, "leg": leg}, 2)["arm"] for view in (arm, swapped))
    np.testing.assert_allclose(found, 1000 * expected[:, ::-1], rtol=1e-3, atol=1)


def test_an_unknown_view_is_named(model):
    with pytest.raises(lm.InputError, match="no view 'pose'; the views are 'wide', 'narrow'"):
        model.transform({"pose": np.eye(8)})


def test_the_order_of_frames_tells_the_two_halves_of_a_circle_apart():
    angles = np.arange(200) * 0.2
    anchors = np.column_stack([np.cos(angles), np.sin(angles)])
    rows = np.column_stack(
        [np.cos(angles[:60] + 1) + np.random.default_rng(0).normal(0, 0.05, 60), np.full(60, np.nan)]
    )
    scaled, truth = Anchors(anchors / 0.05), np.sin(angles[:60] + 1)
    alone, in_order = (anchors[find(rows / 0.05), 1] - truth for find in (scaled.nearest, scaled.in_order))
    assert np.abs(in_order).mean() < 0.3 * np.abs(alone).mean()
