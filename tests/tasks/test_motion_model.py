import pickle

import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import latentmotion as lm


@pytest.fixture(scope="module")
def model(model_file):
    return lm.load(model_file)


@pytest.fixture(scope="module")
def kick(takes_folder):
    return lm.read(takes_folder / "new.bvh")


def test_the_parts_share_one_encoder_also_after_loading(model):
    assert model.recognizer_.encoder_ is model.encoder_ is model.forecaster_.encoder_


def test_a_new_performer_is_recognized_and_forecast_better_than_by_standing_still(model, kick):
    assert model.predict([kick[:15], kick]).tolist() == ["kick", "kick"]
    truth = lm.joint_positions(kick)[15:30]
    forecast = lm.joint_positions(kick.replace(values=model.forecast([kick[:15]])[0]))
    still = lm.joint_positions(kick)[14]
    assert (
        np.linalg.norm(forecast - truth, axis=-1).mean() < 0.7 * np.linalg.norm(still - truth, axis=-1).mean()
    )


@pytest.mark.parametrize("rate", [30, 120, 25])
def test_a_stream_gives_the_answers_of_the_batch_methods(model, rate):
    take = lm.datasets.simulate(1, 1, rate=rate, random_state=7)[2]
    values = take.values.copy()
    values[5:9, 10:13] = values[12] = np.nan
    take = take.replace(values=values)
    stream = model.stream(take)
    updates = [stream.push(frame) for frame in take.values]
    np.testing.assert_allclose([update.latent for update in updates], model.transform(take), atol=1e-4)
    for seen in (1, 2, 13, 23, len(take)):
        update, prefix = updates[seen - 1], [take[:seen]]
        np.testing.assert_allclose(update.probabilities, model.predict_proba(prefix)[0], atol=1e-4)
        assert (update.label, update.decision) == (model.predict(prefix)[0], model.decide(prefix)[0].label)
        for ours, batch in zip(update.forecast(True), model.forecast(prefix, return_std=True), strict=True):
            np.testing.assert_allclose(ours, batch[0], atol=1e-2)


def test_a_stream_neither_grows_nor_compiles(model, kick, caplog):
    stream = model.stream()
    stream.push(kick.values[0])
    sizes = []
    with jax.log_compiles():
        for _ in range(8):
            for frame in kick.values:
                update = stream.push(frame)
            update.forecast(return_std=True)
            sizes.append(len(pickle.dumps(stream)))
    assert "Compiling" not in caplog.text
    assert sizes[-1] <= sizes[-3] + 64


def test_a_refused_frame_changes_nothing(model, kick):
    stream, clean = model.stream(), model.stream()
    for frame in kick.values[:6]:
        for bad, cause in ((frame[:-1], "must hold"), (frame + np.inf, "infinite")):
            with pytest.raises(lm.InputError, match=cause):
                stream.push(bad)
        np.testing.assert_array_equal(stream.push(frame).probabilities, clean.push(frame).probabilities)


def test_results_do_not_depend_on_the_batch(model, kick):
    prefixes = [kick[:1], kick, kick[:9]]
    for method in (model.predict_proba, model.forecast):
        np.testing.assert_allclose(method(prefixes)[2], method(prefixes[2:])[0], atol=1e-6)


def test_a_model_knows_its_training_clips(model, takes_folder, kick):
    seen = lm.read(takes_folder / "takes/kick/p1_1.bvh")
    reordered = seen.take_channels(range(len(seen.channels))[::-1])
    assert model.was_trained_on([seen, kick, reordered]).tolist() == [True, False, True]


def test_a_clone_is_unfitted_and_keeps_its_settings(model, kick):
    fresh = clone(model)
    assert fresh.get_params()["encoder__max_iter"] == model.encoder.max_iter
    with pytest.raises(NotFittedError):
        fresh.forecast([kick])


def test_an_encoder_that_reads_ahead_is_refused(kick):
    with pytest.raises(lm.InputError, match="DynamicalGPLVM is not causal"):
        lm.MotionModel("dynamical-gplvm").fit([kick])
