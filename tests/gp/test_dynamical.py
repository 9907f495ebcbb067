import numpy as np
import pytest

import latentmotion as lm
from latentmotion.gp.kernels import Linear, Matern32
from latentmotion.gp.paths import draw_paths
from latentmotion.gp.temporal import TemporalLatents

PERIOD = 2.0


def cycle(times, phase=0.0, seed=0):
    angle = 2 * np.pi * times / PERIOD + phase
    columns = [
        np.sin(angle),
        np.cos(angle),
        np.sin(2 * angle) / 2,
        np.cos(angle) ** 3,
        np.exp(np.sin(angle)) / 2,
    ]
    return lm.Recording(
        np.column_stack(columns) + 0.02 * np.random.default_rng(seed).normal(size=(len(times), 5)),
        times=times,
    )


def uneven(seed):
    return 50 + np.cumsum(np.random.default_rng(seed).uniform(0.04, 0.16, 60))


def rms(errors):
    return np.sqrt(np.mean(errors**2))


TRAIN, NEW = [cycle(uneven(seed), seed, seed) for seed in range(2)], cycle(uneven(5), 2.5, 5)


@pytest.fixture(scope="module")
def model():
    return lm.DynamicalGPLVM(2, 15, max_iter=200, random_state=0).fit(TRAIN)


def test_lost_frames_and_channels_are_filled_with_honest_spread(model):
    values = NEW.values.copy()
    values[20:25], values[40:, 2:] = np.nan, np.nan
    (filled, std), gaps = model.impute(NEW.replace(values=values), return_std=True), np.isnan(values)
    assert (filled[~gaps] == values[~gaps]).all()
    assert rms((filled - NEW.values)[20:25]) < 0.1 < 0.25 * rms((NEW.values - NEW.values.mean(0))[20:25])
    assert rms((filled - NEW.values)[40:, 2:]) < 0.05
    assert np.mean(np.abs(filled - NEW.values)[gaps] < 1.645 * std[gaps]) > 0.8


def test_the_latent_path_itself_crosses_lost_frames(model):
    values = NEW.values.copy()
    values[20:23] = np.nan
    path = model.transform(NEW.replace(values=values))
    assert rms((model.inverse_transform(path) - NEW.values)[20:23]) < 0.08


def test_forecasts_and_samples_go_on_from_the_end_and_spread_out(model):
    mean, std = model.forecast(NEW[:40], 20, return_std=True)
    assert (
        mean.shape == (20, 5) and np.all(np.diff(std.mean(1)[:8]) > 0) and std[-1].mean() > 4 * std[0].mean()
    )
    samples = model.sample(20, 20, start=NEW[:40], random_state=0)
    assert (
        rms(samples[:, 0] - NEW.values[40]) < 0.2
        and samples[:, -1].std(0).mean() > 3 * samples[:, 0].std(0).mean()
    )
    free = model.sample(20, 20, random_state=0)
    assert free.shape == (20, 20, 5) and rms(np.diff(free, axis=1)) < 0.6 * rms(free[1:] - free[:-1])


def test_a_bare_array_among_recordings_is_taken_at_their_rate():
    first, second = (cycle(np.arange(60) / 10, seed, seed).replace(rate=10) for seed in range(2))
    named, mixed = (
        lm.DynamicalGPLVM(2, 15, max_iter=30, random_state=0).fit([first, other])
        for other in (second, second.values)
    )
    np.testing.assert_allclose(mixed.transform(first), named.transform(first), atol=1e-3)


def test_a_forecast_from_one_frame_goes_on_at_that_frames_rate(model):
    _, slow = model.forecast(lm.Recording(NEW.values[:1], rate=10), 1, return_std=True)
    _, quick = model.forecast(lm.Recording(NEW.values[:1], rate=100), 1, return_std=True)
    assert quick.mean() < 0.7 * slow.mean()


@pytest.mark.parametrize("stamp", [0.0, np.nan])
def test_stamps_out_of_order_are_named(model, stamp):
    clip = NEW.replace(times=np.where(np.arange(60) == 7, stamp, NEW.times))
    for call in model.transform, lm.DynamicalGPLVM().fit:
        with pytest.raises(lm.InputError, match="time of frame 8 is missing or earlier"):
            call(clip)


def test_a_periodic_kernel_finds_the_period_and_extrapolates():
    model = lm.DynamicalGPLVM(2, 15, time_kernel="periodic", max_iter=200, random_state=0).fit(TRAIN)
    assert model.time_kernel_.period == pytest.approx([PERIOD], rel=0.01)
    clip = cycle(np.arange(60) / 10, 1.0)
    assert rms(model.forecast(clip[:30], 30) - clip.values[30:]) < 0.1
    with pytest.raises(lm.InputError, match="allows 2,000; use a Matérn"):
        model.transform(cycle(np.arange(2001) / 10))


@pytest.mark.parametrize("kernel", [Matern32(2.0), Matern32(2.0) + Linear(0.02)], ids=["by state", "dense"])
def test_random_paths_have_the_posteriors_covariance_whenever_the_clock_began(kernel):
    kernel, times = kernel.started(np.ones(1)), np.array([0.0, 0.5, 2.0, 2.2, 5.0])
    site, precision = np.array([[1.0], [-1.0]]), np.array([[4.0], [30.0]])
    sites = TemporalLatents(kernel, site, precision)
    paths = draw_paths(sites, 50 + times, 40_000, np.random.default_rng(0))[..., 0]
    prior = kernel(times)
    gain = prior[:, :2] @ np.linalg.inv(prior[:2, :2] + np.diag(1 / precision[:, 0]))
    np.testing.assert_allclose(paths.mean(0), gain @ site[:, 0], atol=0.05)
    np.testing.assert_allclose(np.cov(paths.T), prior - gain @ prior[:2], atol=0.06)
