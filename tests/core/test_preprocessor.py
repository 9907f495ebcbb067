"""Channels, scaling, gaps, angles and bad input, for recordings that are no body."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from latentmotion import DataWarning, InputError, Recording
from latentmotion.core.preprocessor import Preprocessor

CHANNELS, UNITS = ("Reach", "Lift", "Knee", "Load"), ("m", "m", "deg", "N")


@pytest.fixture
def clip():
    values = np.random.default_rng(0).normal(size=(60, 4)) * [0.3, 0.1, 20, 500] + [1, 2, 30, 0]
    return Recording(values, CHANNELS, UNITS, rate=30, source="a.csv")


def with_cells(clip, cells, value):
    values = clip.values.copy()
    values[cells] = value
    return clip.replace(values=values)


def features(clip, **settings):
    return Preprocessor.fit([clip], **settings).prepare(clip).frames


def test_one_scale_per_unit_keeps_relative_sizes(clip):
    frames = features(clip)
    np.testing.assert_allclose(frames.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose([frames.var(axis=0)[:2].mean(), *frames.var(axis=0)[2:]], 1)
    assert frames[:, 0].std() / frames[:, 1].std() == pytest.approx(
        clip.values[:, 0].std() / clip.values[:, 1].std()
    )


def test_the_other_scales(clip):
    np.testing.assert_allclose(features(clip, scale="channel").std(axis=0), 1)
    centred = clip.values - clip.values.mean(axis=0)
    np.testing.assert_allclose(features(clip, scale="peak"), centred / np.abs(centred).max())


def test_metres_beside_millimetres_are_one_unit(clip):
    mixed = clip.replace(values=clip.values * [1, 1000, 1, 1], units=("m", "mm", "deg", "N"))
    np.testing.assert_allclose(features(mixed), features(clip), atol=1e-12)


@pytest.mark.parametrize("scale", ["unit", "channel", "peak"])
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_rescaling_changes_nothing_and_constants_stay_zero(clip, scale, factor):
    bare = Recording(with_cells(clip, np.s_[:, 1], 0.1).values)
    frames = features(bare.replace(values=bare.values * factor), scale=scale)
    np.testing.assert_allclose(frames, features(bare, scale=scale), atol=1e-9)
    np.testing.assert_allclose(frames[:, 1], 0, atol=1e-12)


@pytest.mark.parametrize("value", [0, 0.1])
def test_nothing_but_constants(value):
    np.testing.assert_allclose(features(Recording(np.full((7, 2), value))), 0, atol=1e-12)


def test_channels_match_in_any_order_case_and_unit_and_come_back_so(clip):
    preprocessor = Preprocessor.fit([clip])
    values = (clip.values * [1000, 100, np.pi / 180, 1e-3])[:, ::-1]
    other = Recording(values, ["LOAD", "knee", "lift", "reach"], ["kN", "rad", "cm", "mm"], rate=30)
    frames = preprocessor.prepare(other).frames
    np.testing.assert_allclose(frames, preprocessor.prepare(clip).frames, atol=1e-12)
    np.testing.assert_allclose(preprocessor.restore(frames, other), values)
    spread = preprocessor.restore_spread(frames, np.ones(4), other)
    np.testing.assert_allclose(spread[0, :2], values[:, :2].std(axis=0))
    np.testing.assert_allclose(Preprocessor.fit([clip, other]).scaling.scale, preprocessor.scaling.scale)


def test_names_that_differ_only_in_case_stay_apart():
    clip = Recording([[1.0, 5], [2, 9]], ["v", "V"])
    swapped = Preprocessor.fit([clip]).prepare(clip.take_channels([1, 0]))
    np.testing.assert_allclose(swapped.frames, features(clip))


def test_a_bare_array_is_in_the_training_layout_and_rate(clip):
    fast = clip.replace(rate=120)
    preprocessor = Preprocessor.fit([fast])
    np.testing.assert_array_equal(
        preprocessor.prepare(Recording(clip.values)).steps, preprocessor.prepare(fast).steps
    )


def test_a_model_of_bare_arrays_takes_recordings_frame_by_frame(clip):
    prepared = Preprocessor.fit([Recording(clip.values)]).prepare(clip.replace(rate=120))
    assert prepared.steps is prepared.frames
    np.testing.assert_array_equal(prepared.times, np.arange(60))


def test_gaps_stay_missing_and_are_held_from_the_past_alone(clip):
    prepared = Preprocessor.fit([clip]).prepare(with_cells(clip, np.s_[[0, 1, 10, 11], 2], np.nan))
    assert np.argwhere(np.isnan(prepared.steps)).tolist() == [[0, 2], [1, 2], [10, 2], [11, 2]]
    np.testing.assert_array_equal(prepared.held_steps[[0, 1, 10, 11], 2], [0, 0, *[prepared.steps[9, 2]] * 2])


def test_a_gap_is_held_through_a_long_recording():
    clip = Recording(np.r_[1.0, 3.0, np.full(9000, np.nan)][:, None])
    np.testing.assert_array_equal(Preprocessor.fit([clip]).prepare(clip).held_steps[1:], 1)


def test_a_channel_may_be_lost_in_use_and_draws_a_warning_in_one_training_clip(clip):
    lost = with_cells(clip, np.s_[:, 1], np.nan).replace(source="b.csv")
    with pytest.warns(DataWarning, match=r"b\.csv: channel 'Lift' is all NaN"):
        preprocessor = Preprocessor.fit([clip, lost])
    assert np.isnan(preprocessor.prepare(lost).frames).all(axis=0).tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: c.replace(channels=["Reach", "Lift", "Hip", "Load"]), "lacks 'Knee' and adds 'Hip'"),
        (lambda c: c.take_channels([0, 1]), "lacks 'Knee', 'Load'"),
        (lambda c: Recording(c.values[:, :3]), "has 3 channels, but .* has 4"),
        (lambda c: c.replace(units=["m", "m", "mm", "N"]), "'Knee' is in mm, but .* in deg"),
        (lambda c: with_cells(c, (4, 3), -np.inf), "'Load' is infinite at frame 5"),
        (lambda c: with_cells(c, (4, 3), 1e308), r"'Load' is 1e\+308 at frame 5"),
        (lambda c: c.replace(rate=None), "has no frame rate"),
        (lambda c: c.replace(times=np.r_[0:9, 3:54] / 30), "time of frame 10 is missing or earlier"),
    ],
)
def test_the_odd_file_is_named_in_training_and_in_use(clip, spoil, message):
    odd = spoil(clip).replace(source="odd.csv")
    with pytest.raises(InputError, match=rf"^odd\.csv: .*{message}"):
        Preprocessor.fit([clip]).prepare(odd)
    with pytest.raises(InputError, match=rf"^odd\.csv: .*{message}"):
        preprocessor = Preprocessor.fit([odd, clip, clip])
        preprocessor.prepare(odd)


def test_a_channel_that_training_never_sees_is_refused(clip):
    with pytest.raises(InputError, match=r"a\.csv: channel 'Knee' is all NaN"):
        Preprocessor.fit([with_cells(clip, np.s_[:, 2], np.nan)] * 2)


@pytest.mark.parametrize("setting", [{"scale": "z"}, {"rate": "fast"}, {"rate": 0}, {"rate": 1e9}])
def test_bad_settings_are_named(clip, setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        Preprocessor.fit([clip], **setting)


def test_features_of_channels(clip):
    preprocessor = Preprocessor.fit([clip])
    assert preprocessor.features_of(["knee", 0, -1]).tolist() == [2, 0, 3]
    with pytest.raises(InputError, match="no channel 'Hip'"):
        preprocessor.features_of(["Hip"])
    with pytest.raises(InputError, match=r"no column 1\.5"):
        preprocessor.features_of([1.5])


def wrapped(degrees):
    return Recording((degrees[:, None] + 180) % 360 - 180, ["yaw"], "deg", rate=120)


def test_two_full_turns_survive_resampling_and_decoding():
    degrees = np.linspace(100, 820, 481)
    clip = wrapped(degrees)
    preprocessor = Preprocessor.fit([clip])
    prepared = preprocessor.prepare(clip)
    np.testing.assert_allclose(np.diff(preprocessor.scaling.undo(prepared.steps)[4:, 0]), 6)
    np.testing.assert_allclose(preprocessor.restore(prepared.frames, clip)[:, 0], degrees)


def test_clips_that_begin_either_side_of_the_wrap_are_close():
    clips = [wrapped(start + 5 * np.sin(np.arange(50) / 5)) for start in (179, 181)]
    preprocessor = Preprocessor.fit(clips)
    first, second = (preprocessor.scaling.undo(preprocessor.prepare(clip).frames) for clip in clips)
    np.testing.assert_allclose(second - first, 2)


def test_forecasts_and_fills_take_the_branch_of_the_angles_beside_them():
    clip = wrapped(np.linspace(100, 820, 481))
    preprocessor = Preprocessor.fit([clip], rate=None)
    frames = preprocessor.prepare(clip).frames
    np.testing.assert_allclose(
        preprocessor.prepare(clip[:400]).cursor.extend(frames[400:], 9), clip.values[400:409]
    )
    np.testing.assert_allclose(
        preprocessor.fill(frames, with_cells(clip, np.s_[400:409], np.nan)), clip.values
    )


def test_the_sign_of_a_quaternion_does_not_matter():
    turns = Rotation.from_rotvec(np.linspace(0, 3, 40)[:, None] * [0.6, 0, 0.8]).as_quat(scalar_first=True)
    clip = Recording(turns, ["Imu_qw", "Imu_qx", "Imu_qy", "Imu_qz"])
    flipped = clip.replace(values=turns * np.where(np.arange(40) % 3, 1, -1)[:, None])
    preprocessor = Preprocessor.fit([clip])
    frames = preprocessor.prepare(flipped).frames
    np.testing.assert_allclose(frames, preprocessor.prepare(clip).frames)
    np.testing.assert_allclose(preprocessor.restore(frames, flipped), -turns, atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(preprocessor.restore(frames / 2), axis=1), 1)
