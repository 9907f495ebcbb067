import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import latentmotion as lm


def cut_up(clips, first=14):
    """Prefixes that end after the action has shown itself, and the 12 frames that follow each."""
    cuts = [(clip, t) for clip in clips for t in range(first, len(clip) - 11, 3)]
    return [clip[:t] for clip, t in cuts], np.stack([clip[t : t + 12] for clip, t in cuts])


def held(prefixes):
    return np.stack([prefix[-1:] for prefix in prefixes])


def error(forecast, truth):
    return np.abs(forecast - truth).mean()


def tracker_of(model, frames, chunk=1):
    cursor, state, tracker = model.encoder_.preprocessor_.start(), None, model.tracker()
    for first in range(0, len(frames), chunk):
        encoded = model.encoder_.follow(cursor.push(frames[first : first + chunk]), state)
        state = encoded.state
        tracker.push(encoded)
        yield tracker


def test_new_people_are_forecast_far_better_than_by_holding_still(arm, new_people):
    prefixes, truth = cut_up(new_people.clips)
    assert error(arm.predict(prefixes), truth) < 0.15 * error(held(prefixes), truth)


def test_intervals_cover_new_people_and_widen_where_the_action_is_open(arm, new_people):
    prefixes, truth = cut_up(new_people.clips, first=2)
    mean, std = arm.predict(prefixes, return_std=True)
    coverage = (np.abs(mean - truth) <= 1.645 * std).mean(axis=(0, 2))
    assert 0.85 < coverage.mean() < 0.97
    assert coverage.min() > 0.8
    _, (before, during) = arm.predict([new_people.clips[0][:t] for t in (10, 22)], return_std=True)
    assert before[-1, 0] > 3 * during[-1, 0]


def test_samples_follow_either_action_and_never_their_average(arm, new_people):
    still, under_way = arm.sample([new_people.clips[0][:t] for t in (10, 18)], 400)
    assert still.shape == (400, 12, 4)
    sideways = still[:, -1, 0]
    assert 0.3 < np.mean(sideways > 0) < 0.7
    assert np.mean(np.abs(sideways) < 0.15) < 0.1
    assert np.mean(under_way[:, -1, 0] > 0.2) > 0.97


def test_samples_keep_the_body_together(arm, new_people):
    (samples,) = arm.sample([new_people.clips[0][:12]], 100)
    assert np.abs(samples[..., :2] - 2 * samples[..., 2:]).mean() < 0.015
    assert np.abs(np.diff(samples, 2, axis=1)).mean() < 0.015


def test_samples_repeat_with_a_seed_whatever_the_batch(arm, new_people):
    first, second = (clip[:15] for clip in new_people.clips[:2])
    alone = arm.sample([first], 5, random_state=1)[0]
    np.testing.assert_array_equal(arm.sample([second, first], 5, random_state=1)[1], alone)
    assert error(arm.sample([first], 5, random_state=2)[0], alone) > 1e-3


def test_a_given_action_settles_the_direction_and_narrows_the_spread(arm, new_people):
    still = new_people.clips[0][:10]
    (left, right), std = arm.predict([still, still], return_std=True, action=["left", "right"])
    assert left[-1, 0] > 0.4
    assert right[-1, 0] < -0.2
    assert std[1, -1, 0] < 0.7 * arm.predict([still], return_std=True)[1][0, -1, 0]
    assert np.mean(arm.sample([still], 100, action="right")[0, :, -1, 0] < 0) > 0.95


def test_a_goal_is_reached_and_tells_the_way_there(arm, new_people):
    prefixes, truth = [clip[:10] for clip in new_people.clips], np.stack([c[10:22] for c in new_people.clips])
    mean, std = arm.predict(prefixes, return_std=True, goal=truth[:, -1])
    np.testing.assert_allclose(mean[:, -1], truth[:, -1], atol=1e-6)
    np.testing.assert_allclose(std[:, -1], 0, atol=1e-6)
    assert error(mean, truth) < 0.3 * error(arm.predict(prefixes), truth)
    samples = arm.sample(prefixes[:1], 5, goal=truth[0, -1])[0]
    np.testing.assert_allclose(samples[:, -1], np.tile(truth[0, -1], (5, 1)), atol=1e-6)


def test_a_goal_for_one_channel_takes_the_others_along(arm, new_people):
    clip = new_people.clips[1]
    (mean,) = arm.predict([clip[:10]], goal=[clip[21, 0], np.nan, np.nan, np.nan])
    assert mean[-1, 0] == pytest.approx(clip[21, 0])
    assert mean[-1, 2] == pytest.approx(clip[21, 2], abs=0.05)


def test_the_rest_takes_as_long_as_is_left_and_ends_at_rest(arm, new_people):
    clips = new_people.clips
    rests = arm.predict_rest([clip[:20] for clip in clips])
    left = np.array([len(clip) - 20 for clip in clips])
    assert np.mean(np.abs([rest.remaining_frames for rest in rests] / left - 1)) < 0.12
    assert error(np.stack([rest.values[-1] for rest in rests]), np.stack([clip[-1] for clip in clips])) < 0.04
    assert rests[0].values.shape == rests[0].std.shape == (round(rests[0].remaining_frames), 4)
    assert rests[0].remaining_seconds is None


def test_each_sampled_ending_has_the_length_of_its_own_action(arm, new_people):
    (endings,) = arm.sample_rest([new_people.clips[0][:9]], 200)
    goes_left = np.array([ending[:, 0].mean() > 0 for ending in endings])
    lengths = np.array([len(ending) for ending in endings])
    assert np.median(lengths[goes_left]) == pytest.approx(31, abs=6)
    assert np.median(lengths[~goes_left]) == pytest.approx(51, abs=8)


@pytest.mark.parametrize("chunk", [1, 7])
def test_a_tracker_gives_what_each_prefix_gives_so_later_frames_change_nothing(arm, new_people, chunk):
    frames = np.concatenate(new_people.clips[:2])[:84]
    frames = np.where(np.random.default_rng(0).random(frames.shape) < 0.1, np.nan, frames)
    snapshots = [copy.copy(tracker) for tracker in tracker_of(arm, frames, chunk)]
    mean, std = arm.predict([frames[:t] for t in range(chunk, 85, chunk)], return_std=True)
    live = np.array([snapshot.forecast(return_std=True) for snapshot in snapshots])
    np.testing.assert_allclose(live, np.stack([mean, std], axis=1), atol=1e-5)


def test_an_endless_stream_needs_no_more_memory_and_stays_accurate(arm, new_people):
    frames, sizes, misses = np.concatenate(new_people.clips), set(), []
    ends = np.cumsum([len(clip) for clip in new_people.clips])
    for t, tracker in enumerate(tracker_of(arm, frames), start=1):
        if t + 20 in ends[2:]:
            misses.append([error(guess, frames[t : t + 12]) for guess in (tracker.forecast(), frames[t - 1])])
        if t in (300, len(frames)):
            sizes.add(len(pickle.dumps(tracker)))
    assert len(sizes) == 1
    ours, holding = np.mean(misses, axis=0)
    assert ours < 0.3 * holding


def test_gaps_cost_little_and_a_lost_point_is_inferred_with_more_doubt(arm, new_people):
    prefixes, truth = cut_up(new_people.clips[:8])
    rng, limit = np.random.default_rng(0), 0.25 * error(held(prefixes), truth)
    assert (
        error(arm.predict([np.where(rng.random(p.shape) < 0.2, np.nan, p) for p in prefixes]), truth) < limit
    )
    mean, std = arm.predict([p * [1, 1, np.nan, np.nan] for p in prefixes], return_std=True)
    assert error(mean, truth) < limit
    assert std[:, 0, 2:].mean() > 1.5 * arm.predict(prefixes, return_std=True)[1][:, 0, 2:].mean()


@pytest.mark.parametrize("prefix", [[[0, -1, 0, -0.5]], np.full((5, 4), np.nan), np.eye(4) * 1e6])
def test_one_frame_or_none_seen_or_a_spike_still_gets_finite_answers(arm, prefix):
    prefixes = [np.array(prefix)]
    for answer in (*arm.predict(prefixes, True), arm.sample(prefixes), *arm.predict_rest(prefixes)[0][:3]):
        assert np.isfinite(answer).all()


def test_score_is_minus_the_mean_error_of_every_forecast(arm, new_people):
    clip = new_people.clips[0]
    forecasts = arm.predict([clip[:t] for t in range(1, len(clip))])
    misses = np.concatenate([f[: len(clip) - t] - clip[t : t + 12] for t, f in enumerate(forecasts, start=1)])
    assert arm.score([clip]) == pytest.approx(
        -np.abs(misses / arm.encoder_.preprocessor_.scaling.scale).mean(), 1e-4
    )


def test_a_saved_model_gives_the_same_answers(arm, new_people, tmp_path):
    arm.save(tmp_path / "arm.lm")
    loaded, prefixes = lm.load(tmp_path / "arm.lm"), [new_people.clips[0][:15]]
    np.testing.assert_array_equal(loaded.predict(prefixes, True), arm.predict(prefixes, True))
    np.testing.assert_array_equal(loaded.sample(prefixes, action="left"), arm.sample(prefixes, action="left"))


def test_the_seed_fixes_the_fit_and_the_unit_does_not_matter(arm, known_people):
    def forecast(factor, seed):
        clips = [clip * factor for clip in known_people.clips]
        model = clone(arm).set_params(max_iter=1, random_state=seed).fit(clips, known_people.labels)
        return model.predict([clips[0][:20]]) / factor

    metres = forecast(1, seed=0)
    np.testing.assert_allclose(forecast(1024, seed=0), metres, atol=1e-9)
    assert error(forecast(1, seed=1), metres) > 1e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda model, X: model.predict(X, action="jump"),
            "action must be one of 'left', 'right', not 'jump'",
        ),
        (
            lambda model, X: model.predict(X, action=["left"] * 2),
            "action has 2 entries, but X has 1 prefixes",
        ),
        (lambda model, X: model.predict(X, goal=[0, 1]), "goal: must be one finite pose"),
        (lambda model, X: model.predict(X, goal=[np.inf] * 4), "goal: must be one finite pose"),
        (lambda model, X: model.predict(X, goal=[np.nan] * 4), "goal: fixes no part"),
        (lambda model, X: model.sample(X, 0), "n_samples must be a whole number"),
        (lambda model, X: model.predict([X[0][:, :3]]), "has 3 channels"),
        (lambda model, X: model.score([X[0][:1]]), "no clip has a second frame"),
        (lambda model, X: model.tracker().forecast(), "needs at least one frame"),
    ],
)
def test_bad_questions_are_refused_by_name(arm, new_people, call, message):
    with pytest.raises(lm.InputError, match=message):
        call(arm, [new_people.clips[0][:15]])


@pytest.mark.parametrize(
    ("settings", "n_frames", "message"),
    [
        ({"horizon": 0}, 40, "horizon must be a whole number"),
        ({"horizon": 0.5}, 40, "horizon must be a whole number"),
        ({"horizon": 10**6}, 40, "past the limit"),
        ({"horizon": 5, "horizon_seconds": 1}, 40, "not both"),
        ({"horizon_seconds": 0.5}, 40, "needs recordings with a rate"),
        ({"horizon_seconds": -1}, 40, "must be a number above 0"),
        ({"max_iter": 0}, 40, "max_iter must be a whole number"),
        ({}, 4, r"X\[0\]: too short"),
    ],
)
def test_bad_settings_are_refused_before_training(known_people, settings, n_frames, message):
    with pytest.raises(lm.InputError, match=message):
        lm.Forecaster(**settings).fit([known_people.clips[0][:n_frames]])


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        lm.Forecaster().predict([np.zeros((3, 2))])
