"""What all four encoders promise."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import latentmotion as lm
from latentmotion.core.interpolation import rows_at
from latentmotion.errors import TrainingWarning

every_model = pytest.mark.parametrize("name", ["VAE", "VTSFE", "VAEDMP", "DVBF"])


def error(model, clips):
    decoded = model.inverse_transform(model.transform(clips))
    return np.mean((np.concatenate(decoded) - np.concatenate(clips)) ** 2)


def holed(clip):
    clip = clip.copy()
    clip[10:25, 2:4], clip[30:33], clip[0, 0] = np.nan, np.nan, np.nan
    return clip


@every_model
def test_recovers_a_curved_sheet_that_pca_cannot(name, fitted, train, unseen):
    assert error(fitted(name), unseen) < 0.1 * error(lm.PCA(2).fit(train), unseen)


def test_dynamics_make_paths_smoother(fitted, unseen):
    def bend(model):
        paths = model.transform(unseen)
        spread = np.concatenate(paths).std(axis=0)
        return np.mean(np.concatenate([np.diff(path / spread, 2, axis=0) for path in paths]) ** 2)

    assert bend(fitted("VTSFE")) < 0.8 * bend(fitted("VAE"))


@every_model
def test_a_saved_model_gives_the_same_results(name, fitted, unseen, tmp_path):
    model, clip = fitted(name), holed(unseen[0])
    model.save(tmp_path / "model.lm")
    loaded = lm.load(tmp_path / "model.lm")
    np.testing.assert_array_equal(loaded.transform(clip), model.transform(clip))
    np.testing.assert_array_equal(loaded.impute(clip), model.impute(clip))
    np.testing.assert_array_equal(loaded.sample(3, random_state=0), model.sample(3, random_state=0))


@every_model
def test_the_seed_decides_the_model_and_the_unit_does_not(name, fitted, train, unseen):
    def latents(seed, factor=1.0):
        model = clone(fitted(name)).set_params(max_iter=1, random_state=seed)
        return model.fit([factor * clip for clip in train]).transform(factor * unseen[0])

    np.testing.assert_array_equal(latents(1), latents(1))
    np.testing.assert_allclose(latents(1, factor=2.0**-20), latents(1), atol=1e-3)
    assert not np.allclose(latents(1), latents(2), atol=1e-3)


@every_model
@given(cuts=st.lists(st.integers(1, 39), max_size=4, unique=True))
def test_any_chunking_gives_the_same_rows_so_none_depends_on_a_later_frame(name, fitted, unseen, cuts):
    model, clip = fitted(name), holed(unseen[0])
    cursor, state, parts = model.preprocessor_.start(), None, []
    for chunk in np.split(clip, sorted(cuts)):
        _, latents, _, state = model.follow(cursor.push(chunk), state)
        parts.append(latents)
    np.testing.assert_allclose(np.concatenate(parts), model.transform(clip), atol=1e-4)


@every_model
def test_impute_beats_straight_lines_and_keeps_what_was_seen(name, fitted, unseen):
    clips = [holed(clip) for clip in unseen]
    filled, std = map(np.concatenate, fitted(name).impute(clips, return_std=True))
    true, gaps = np.concatenate(unseen), np.isnan(np.concatenate(clips))
    np.testing.assert_array_equal(filled[~gaps], true[~gaps])
    assert (std[~gaps] == 0).all()
    assert np.mean(np.abs(filled - true)[gaps] < 1.645 * std[gaps]) > 0.8

    def rival(column):
        seen = np.flatnonzero(~np.isnan(column))
        across = np.interp(np.arange(len(column)), seen, column[seen])
        # The VAE knows no order of rows.
        return np.where(np.isnan(column), column[seen].mean(), column) if name == "VAE" else across

    simple = np.concatenate([np.apply_along_axis(rival, 0, clip) for clip in clips])
    assert np.mean((filled - true) ** 2) < 0.7 * np.mean((simple - true) ** 2)


def test_a_gap_is_as_uncertain_at_four_times_the_rate(fitted, train, unseen):
    model = (
        clone(fitted("VTSFE")).set_params(max_iter=20).fit([lm.Recording(clip, rate=30) for clip in train])
    )
    slow = unseen[0].copy()
    quick = rows_at(slow, np.arange(4 * len(slow) - 3) / 4)
    slow[21:26], quick[81:104] = np.nan, np.nan
    (mean, std), (quick_mean, quick_std) = (
        model.impute(lm.Recording(values, rate=rate), return_std=True)
        for values, rate in ((slow, 30), (quick, 120))
    )
    np.testing.assert_allclose(quick_mean[::4], mean, atol=0.01)
    np.testing.assert_allclose(quick_std[::4], std, rtol=0.15)


def test_the_vae_treats_rows_with_gaps_one_by_one(fitted, unseen):
    rows = holed(unseen[0])
    alone = np.vstack([fitted("VAE").transform(row[None]) for row in rows])
    np.testing.assert_allclose(fitted("VAE").transform(rows), alone, atol=1e-9)


@every_model
def test_samples_vary_and_lie_near_the_data(name, fitted, train):
    samples, frames = fitted(name).sample(30, random_state=0), np.concatenate(train)
    assert samples.shape == ((30, 6) if name == "VAE" else (30, 70, 6))
    rows = samples.reshape(-1, 6)[:: 1 if name == "VAE" else 7]
    nearest = np.linalg.norm(rows[:, None] - frames, axis=-1).min(axis=1)
    assert np.median(nearest) < 0.25 * np.sqrt(frames.var(axis=0).sum())
    assert rows.var(axis=0).sum() > 0.3 * frames.var(axis=0).sum()
    if name != "VAE":
        steps = np.median(np.linalg.norm(np.diff(samples, axis=1), axis=-1))
        assert steps < 2 * np.median(np.linalg.norm(np.diff(train[0], axis=0), axis=-1))


@pytest.mark.parametrize("name", ["VTSFE", "DVBF"])
def test_samples_go_on_from_a_start(name, fitted, unseen):
    clip = unseen[0]
    samples = fitted(name).sample(20, 6, start=clip[:20], random_state=0)
    assert np.mean((samples.mean(axis=0) - clip[20:26]) ** 2) < 0.5 * np.mean((clip[19] - clip[20:26]) ** 2)
    assert fitted(name).sample(2, 1, start=clip[:1]).shape == (2, 1, 6)


@every_model
def test_trains_on_gaps_and_on_clips_of_any_length(name, fitted, train, unseen):
    rng = np.random.default_rng(0)
    clips = [np.where(rng.random(clip.shape) < 0.2, np.nan, holed(clip)) for clip in train]
    model = clone(fitted(name)).set_params(max_iter=30).fit([*clips, *(train[0][:n] for n in (1, 2, 5))])
    assert error(model, unseen) < 0.25 * error(lm.PCA(2).fit(train), unseen)
    assert [len(path) for path in model.transform([unseen[0][:1], unseen[0][:3]])] == [1, 3]


@every_model
def test_a_clip_too_short_to_train_on_is_named(name, train):
    with pytest.raises(lm.InputError, match=r"blip\.csv: too short to train on"):
        getattr(lm, name)().fit([lm.Recording(train[0][:1], source="blip.csv")])


def test_data_of_another_size_need_no_compilation_and_bounded_steps(fitted, caplog):
    model = clone(fitted("VTSFE")).set_params(max_iter=None)
    model._auto_steps = (20, 50)
    long = np.sin(np.arange(200_000)[:, None] / np.arange(5, 11))
    with jax.log_compiles():
        model.fit(long)
    assert len(model.loss_curve_) == 50
    assert "Compiling" not in caplog.text


def test_the_second_phase_changes_only_the_decoder_and_lowers_the_error(train):
    one, two = (lm.VAE(2, max_iter=4, refit=refit, random_state=0).fit(train) for refit in (False, True))
    np.testing.assert_array_equal(one.transform(train[0]), two.transform(train[0]))
    assert error(two, train) < error(one, train)


def test_no_more_latent_axes_than_channels(train):
    clips = [clip[:, :1] for clip in train]
    model = lm.VAE(max_iter=5, refit=False, random_state=0).fit(clips)
    assert model.transform(clips[0]).shape == (len(clips[0]), 1)
    assert model.score(clips) > -0.01


@pytest.mark.filterwarnings("error::RuntimeWarning")
@every_model
def test_a_body_that_never_moves_is_reproduced(name, fitted):
    still = np.tile(np.arange(6.0), (20, 1))
    model = clone(fitted(name)).set_params(max_iter=200).fit(still)
    np.testing.assert_allclose(model.impute(np.where(np.eye(20, 6), np.nan, still)), still, atol=0.05)


def test_a_diverging_fit_warns_and_keeps_a_finite_model(train):
    with pytest.warns(TrainingWarning, match="stopped being finite"):
        model = lm.VAE(2, learning_rate=1e12, max_iter=5, random_state=0).fit(train)
    assert np.isfinite(model.transform(train[0])).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lm.VTSFE(0), "n_components must be a whole number"),
        (lm.VTSFE(hidden=64), "hidden must list"),
        (lm.VTSFE(window=2), "window must be a whole number of at least 3"),
        (lm.VTSFE(window=71), "window must be at most 70"),
        (lm.VTSFE(gradients="some"), "gradients must be 'all' or 'separated'"),
        (lm.VTSFE(recipe="paper"), "smoothness belongs to the default recipe"),
        (lm.VAE(learning_rate=0), "learning_rate must be a number above 0"),
        (lm.VAE(kl_weight=np.nan), "kl_weight must be"),
        (lm.VAE(sensors={"a": [0, 1], "b": [1]}), "belongs to more than one"),
        (lm.VAE(sensors={"a": ["knee"]}), r"sensors\['a'\].*knee"),
        (lm.VAE(sensors={"a": []}), "has no channels"),
        (lm.VAEDMP(noise_inference="karl"), "noise_inference must be"),
        (lm.DVBF(n_matrices=0), "n_matrices must be"),
    ],
)
def test_bad_settings_are_named(model, message, train):
    with pytest.raises(lm.InputError, match=message):
        model.fit(train)
