import numpy as np
import pytest
from sklearn.base import clone

import latentmotion as lm
from latentmotion.motion.kinematics import joint_positions

pytestmark = pytest.mark.filterwarnings("error::latentmotion.errors.TrainingWarning", "error::RuntimeWarning")


def test_without_labels_samples_still_part_ways(arm, known_people, new_people):
    # Ten clips give two kinds of movement, and so the shapes that are already compiled.
    model = clone(arm).set_params(max_iter=100).fit(known_people.clips[:10])
    sideways = model.sample([new_people.clips[0][:10]], 300)[0, :, -1, 0]
    assert min(np.mean(sideways > 0.2), np.mean(sideways < -0.2)) > 0.2
    with pytest.raises(lm.InputError, match="fitted without labels"):
        model.predict([new_people.clips[0][:10]], action="left")


def test_one_uncut_recording_with_gaps_and_a_label_per_frame(arm, known_people, new_people):
    frames = np.concatenate(known_people.clips[:16])
    frames[np.random.default_rng(0).random(frames.shape) < 0.1] = np.nan
    labels = np.repeat(known_people.labels[:16], [len(clip) for clip in known_people.clips[:16]])
    model = clone(arm).set_params(max_iter=60).fit([frames], [labels])
    earlier, clip = new_people.clips[:2]
    (rest,) = model.predict_rest([np.concatenate([earlier, clip[:30]])])
    assert model.actions_ == ["left", "right"]
    assert rest.remaining_frames == pytest.approx(len(clip) - 30, rel=0.3)
    assert (
        np.abs(model.predict([clip[:30]]) - clip[30:42]).mean() < 0.4 * np.abs(clip[29] - clip[30:42]).mean()
    )


def test_clips_shorter_than_the_horizon_and_the_window(arm, known_people):
    clips = [clip[12:20] for clip in known_people.clips]
    model = clone(arm).fit([*clips, clips[0][:1]], [*known_people.labels, "left"])
    mean, std = model.predict([clip[:4] for clip in clips], return_std=True)
    truth = np.stack(clips)
    assert np.abs(mean[:, :4] - truth[:, 4:]).mean() < 0.4 * np.abs(truth[:, 3:4] - truth[:, 4:]).mean()
    assert np.abs(mean[:, -1] - truth[:, -1]).mean() < 0.1
    assert np.isfinite(std).all()


@pytest.mark.parametrize("moves", [True, False])
def test_constant_and_repeated_channels_without_an_encoder(moves):
    wave = np.sin(np.arange(300) / 3) * moves
    frames = np.column_stack([wave, -2 * wave, np.full(300, 7.0)])
    model = lm.Forecaster(1, encoder="none", max_iter=60, random_state=0).fit(frames[:200])
    mean, std = model.predict([frames[:t] for t in range(200, 300)], return_std=True)
    assert np.abs(mean[:, 0] - frames[200:]).mean() <= 0.2 * np.abs(np.diff(frames, axis=0)).mean() + 1e-9
    np.testing.assert_allclose(mean[..., 2], 7)
    assert std[..., 2].max() < 1e-3
    np.testing.assert_allclose(model.sample([frames[:50]], goal=frames[50])[0, 0], frames[50:51], atol=1e-6)


@pytest.fixture(scope="module")
def takes():
    return lm.datasets.simulate(n_performers=6, n_takes=1, rate=120)


@pytest.fixture(scope="module")
def body(takes):
    return lm.Forecaster(encoder="pca", max_iter=15, random_state=0).fit(takes[:28])


def test_a_skeleton_is_forecast_in_its_own_angles_and_at_its_own_rate(body, takes):
    cuts = [(take, t) for take in takes[28:] for t in range(41, len(take) - 60, 30)]
    mean, std = body.predict([take[:t] for take, t in cuts], return_std=True)
    truth = np.stack([take.values[t : t + 60] for take, t in cuts])
    last = np.stack([take.values[[t - 1] * 60] for take, t in cuts])
    assert mean.shape == truth.shape
    # Near gimbal lock, very different angles give nearly the same pose, so errors are measured at the joints.
    ours, holding, true = (
        np.stack(
            [joint_positions(take.replace(values=rows)) for (take, _), rows in zip(cuts, values, strict=True)]
        )
        for values in (mean, last, truth)
    )
    assert np.abs(ours - true).mean() < 0.6 * np.abs(holding - true).mean()
    assert 0.84 < np.mean(np.abs(mean - truth) <= 1.645 * std) < 0.96


def test_channels_in_another_order_get_the_same_answer(body, takes):
    prefix, order = takes[30][:90], np.random.default_rng(0).permutation(takes[0].values.shape[1])
    expected = np.array(body.predict([prefix], True, goal=takes[30][:150]))[..., order]
    np.testing.assert_allclose(
        body.predict([prefix.take_channels(order)], True, goal=takes[30][:150]), expected, atol=1e-3
    )


@pytest.mark.parametrize("n_seen", [1, 81, 84])
def test_a_goal_pose_is_met_at_the_last_frame_wherever_the_steps_fall(body, takes, n_seen):
    take = takes[30]
    elbow = take.channels.index("LeftForeArm_rx")
    goal = take.values[n_seen + 59]
    assert body.predict([take[:n_seen]], goal=goal)[0, -1, elbow] == pytest.approx(goal[elbow], abs=0.01)
    (rest,) = body.predict_rest([take[:n_seen]], goal=goal)
    assert rest.values[-1, elbow] == pytest.approx(goal[elbow], abs=0.01)
    assert rest.remaining_seconds == pytest.approx(rest.remaining_frames / 120)


def test_a_duration_holds_at_any_rate(body, takes):
    fast, slow = body.predict([takes[30][:97], takes[30][:97:2]])
    assert (len(fast), len(slow)) == (60, 30)
    assert np.abs(fast[1::2] - slow).mean() < 0.1 * np.abs(fast - takes[30].values[96]).mean()


def test_a_count_of_frames_holds_at_a_slower_rate_by_forecasting_on(arm, known_people, new_people):
    clips = [lm.Recording(clip, rate=30) for clip in known_people.clips]
    model = clone(arm).set_params(max_iter=25).fit(clips, known_people.labels)
    slow = lm.Recording(new_people.clips[1][::2], rate=15)
    (mean,), (std,) = model.predict([slow[:12]], return_std=True)
    truth = slow.values[12:24]
    assert mean.shape == std.shape == model.sample([slow[:12]])[0, 0].shape == (12, 4)
    assert np.abs(mean - truth).mean() < 0.5 * np.abs(slow.values[11] - truth).mean()
    assert std[-1].mean() > std[5].mean()
    with pytest.raises(lm.InputError, match="reach past the trained horizon"):
        model.predict([slow[:12]], goal=truth[-1])
