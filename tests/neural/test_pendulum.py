"""DVBF finds the state of a simulated pendulum, and what its torque does."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

import latentmotion as lm

pendulum = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "pendulum.py")))
TRAIN, TEST = pendulum.swings(100, 60, seed=0), pendulum.swings(20, 60, seed=1)


@pytest.fixture(scope="module")
def model():
    return lm.DVBF(3, random_state=0).fit(TRAIN[0])


def test_angle_and_angular_velocity_can_be_read_linearly(model):
    assert pendulum.read_out(model, TRAIN, TEST).min() > 0.9


def test_it_simulates_ahead_under_given_controls(model):
    steered, unsteered, held = pendulum.errors_ahead(model, TEST[0])
    assert steered < 0.4 * unsteered
    assert steered < 0.15 * held


def test_the_filter_keeps_track_far_beyond_its_training_windows(model):
    (clip,), _ = pendulum.swings(1, 3000, seed=3)
    errors = (model.inverse_transform(model.transform(clip)) - clip.values) ** 2
    assert np.sqrt(errors[-1000:].mean()) < 0.03


def test_controls_keep_their_timing_at_another_rate(model):
    """At 120 Hz the model steps on every fourth frame, wherever a prefix ends."""
    push = np.repeat(np.random.default_rng(0).normal(size=500), 16)
    speed = lfilter([0, 0.03], [1, -0.97], push)
    cart = lm.Recording(np.tanh(speed[:, None] + np.linspace(-1, 1, 12)), controls=push, rate=120)
    timed = clone(model).fit(cart[:7000])
    for cut in range(7400, 7404):
        ahead = timed.simulate(cart[7200:cut], controls=push[cut : cut + 200])
        assert (
            np.sqrt(np.mean((ahead - cart.values[cut : cut + 200]) ** 2))
            < 0.16 * cart.values.std(axis=0).mean()
        )


def test_samples_follow_the_controls_too(model):
    clip = TEST[0][0]
    samples = model.sample(16, start=clip[:20], controls=clip.controls[20:40], random_state=0)
    assert np.sqrt(np.mean((samples.mean(axis=0) - clip.values[20:40]) ** 2)) < 0.04
    assert samples.std(axis=0).mean() > 1e-4


def test_missing_or_unfit_controls_are_named(model, fitted, unseen):
    clip = TEST[0][0]
    for call, message in [
        (
            lambda: model.transform(lm.Recording(clip.values, source="a.csv")),
            "a.csv: the model takes 1 control",
        ),
        (lambda: model.simulate(clip, 5), "takes 1 control a frame, but there are none"),
        (lambda: model.simulate(clip, 5, controls=np.zeros(4)), "controls has 4 rows"),
        (lambda: model.simulate(clip, controls=[np.nan]), "must be finite"),
        (lambda: fitted("DVBF").simulate(unseen[0], controls=[0.0]), "trained on recordings without any"),
        (lambda: lm.DVBF().fit([clip, lm.Recording(clip.values, source="b.csv")]), "b.csv: the model takes"),
    ]:
        with pytest.raises(lm.InputError, match=message):
            call()
