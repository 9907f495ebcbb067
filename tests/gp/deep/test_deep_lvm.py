import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.gp.deep.labels import step_labels


def two_views(seed, n_rows=60):
    """Views with one signal in common and one each of their own, and the signals."""
    rng, mixing = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(2, 2, 6))
    signals = rng.uniform(-1, 1, (n_rows, 3))
    views = (signals[:, [0, own]] @ mixing[own - 1] + 0.03 * rng.normal(size=(n_rows, 6)) for own in (1, 2))
    return dict(zip("ab", views, strict=True)), signals


def labels_for(signals, every):
    labels = np.where(signals[:, 0] > 0, "right", "left").astype(object)
    return np.where(np.arange(len(labels)) % every, None, labels)


@pytest.fixture(scope="module", params=["collapsed", "svi"])
def model(request):
    views, signals = two_views(0)
    max_iter = {"collapsed": 300, "svi": 800}[request.param]
    model = lm.DeepGPLVM(
        3, 15, n_hidden=4, use_labels=True, method=request.param, max_iter=max_iter, random_state=0
    )
    return model.fit(views, labels_for(signals, every=4))


def test_each_view_leans_on_the_shared_axis_and_its_own(model):
    a, b = (set(np.argsort(weights)[-2:]) for weights in model.relevance_[-1])
    assert (len(a & b), len(a | b)) == (1, 3)
    assert not model.active_axes_[-1][:, 3].any()


@pytest.mark.parametrize("model", ["collapsed"], indirect=True)
def test_planted_shared_and_private_signals_are_found(model):
    signals, (hidden,) = two_views(0)[1], model.hidden_embeddings_
    assert [weights.shape for weights in model.relevance_] == [(3,), (2, 4)]
    for signal, axes in enumerate([model.shared_axes_, *model.private_axes_.values()]):
        assert len(axes) == 1
        # A private axis may hold any amount of the shared signal too.
        known = np.column_stack([hidden[:, [*model.shared_axes_, *axes]], np.ones(60)])
        assert np.std(known @ np.linalg.lstsq(known, signals[:, signal])[0] - signals[:, signal]) < 0.15


def test_a_few_labels_name_new_rows(model):
    views, signals = two_views(1, 32)
    assert np.mean(model.predict(views) == labels_for(signals, every=1)) > 0.85
    assert_allclose(model.predict_proba(views).sum(axis=1), 1)
    assert not hasattr(lm.DeepGPLVM(), "predict")


@pytest.mark.parametrize("absent", [None, np.nan, -1, "", pd.NA])
@pytest.mark.parametrize("names", [["left", "right"], [0, 1]])
def test_every_mark_for_no_label_is_passed_over(names, absent):
    clip = lm.Recording(np.eye(3), frame_labels=[names[1], absent, names[0]])
    classes, indices = step_labels([Preprocessor.fit([clip]).prepare(clip)])
    assert len(classes) == 2 and indices.tolist() == [1, -1, 0]


def test_new_rows_with_gaps_are_filled_each_by_itself(model):
    views, _ = two_views(1, 32)
    gaps = np.random.default_rng(0).random((32, 6)) < 0.3
    given = {"a": np.where(gaps, np.nan, views["a"]), "b": views["b"]}
    filled, std = model.impute(given, return_std=True)
    assert np.sqrt(np.mean((filled["a"] - views["a"])[gaps] ** 2)) < 0.2 * views["a"].std()
    assert_array_equal(std["a"] > 0, gaps)
    alone = model.transform({name: view[5:6] for name, view in given.items()})
    assert_allclose(alone, model.transform(given)[5:6], atol=1e-6)


def test_a_private_axis_moves_its_own_view_only(model):
    frames = model.sample_along(model.private_axes_["a"][0], layer=1)
    assert np.ptp(frames["a"], axis=0).max() > 10 * np.ptp(frames["b"], axis=0).max()
    with pytest.raises(lm.InputError, match="layer must be below 2, not 2"):
        model.sample_along(0, layer=2)


def test_every_layer_survives_a_file(model, tmp_path):
    model.save(tmp_path / "deep.lm")
    views, _ = two_views(1, 32)
    loaded, layers = lm.load(tmp_path / "deep.lm").transform_layers(views), model.transform_layers(views)
    assert [layer.shape for layer in layers] == [(32, 3), (32, 4)]
    assert_array_equal(np.hstack(loaded), np.hstack(layers))


def test_a_prior_over_time_fills_lost_frames_and_forecasts_with_growing_spread():
    def loop(start):
        phase = start + np.linspace(0, 7, 56)[:, None]
        return np.sin(phase * [1, 1, 1, 2, 2] + np.arange(5)) + 0.01 * np.random.default_rng(0).normal(
            size=(56, 5)
        )

    training, truth = loop(0), loop(2)
    training[30:32] = np.nan
    model = lm.DeepGPLVM(2, 15, n_hidden=3, time_kernel="matern32", max_iter=200, random_state=0).fit(
        training
    )
    given = truth.copy()
    given[20:26] = np.nan
    assert not model.causal
    assert np.sqrt(np.mean((model.impute(given) - truth)[20:26] ** 2)) < 0.1
    _, std = model.forecast(truth[:30], 26, return_std=True)
    assert std[-1].mean() > 2 * std[0].mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "svi", "time_kernel": "rbf"}, "time_kernel needs whole sequences"),
        ({"use_labels": True}, "needs labels of at least two classes"),
        ({"n_hidden": 0}, "n_hidden must be a whole number"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(lm.InputError, match=message):
        lm.DeepGPLVM(**settings).fit(two_views(0)[0])


def test_the_top_layer_stays_in_use_on_few_wide_rows(data_dir):
    table = np.loadtxt(data_dir / "gp" / "usps" / "zip.test.gz")
    images = np.vstack([table[table[:, 0] == digit][:50, 1:] for digit in (0, 1, 6)])
    model = lm.DeepGPLVM(n_inducing=30, max_iter=400, random_state=1).fit(images)
    assert (
        np.mean((model.inverse_transform(model.embedding_) - images) ** 2) < 0.4 * images.var(axis=0).mean()
    )
