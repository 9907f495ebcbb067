import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import latentmotion as lm
from latentmotion.cli.main import latentmotion
from latentmotion.io.resampling import change_rate
from latentmotion.motion.kinematics import Rig, joint_positions
from latentmotion.motion.skeleton import Joint, Skeleton

TIMES = np.arange(481) / 120


def convert(*arguments):
    return CliRunner().invoke(latentmotion, ["convert", *map(str, arguments)])


def slow(times):
    return np.column_stack([np.sin(2 * np.pi * 2 * times), 3 * times])


@pytest.mark.parametrize("rate", [25, 30, 50, 240])
def test_slow_movement_keeps_its_shape_timing_and_duration(rate):
    clip = change_rate(lm.Recording(slow(TIMES), rate=120), rate)
    assert (clip.rate, len(clip)) == (rate, 4 * rate + 1)
    assert_allclose(clip.values, slow(clip.times), atol=2e-3)


@pytest.mark.parametrize("hertz", [16, 29, 45])
def test_what_the_new_rate_cannot_hold_does_not_alias(hertz):
    clip = change_rate(lm.Recording(np.sin(2 * np.pi * hertz * TIMES)[:, None], rate=120), 30)
    assert np.abs(clip.values).max() < 0.01


def test_gaps_and_lost_frames_stay_gaps_and_labels_keep_their_place():
    values, kept = slow(TIMES), (TIMES < 3) | (TIMES > 3.5)
    values[120:180, 0] = np.nan
    labels = np.where(TIMES < 2, "up", "down")
    clip = change_rate(lm.Recording(values[kept], rate=120, times=TIMES[kept], frame_labels=labels[kept]), 30)
    assert_array_equal(np.flatnonzero(np.isnan(clip.values[:, 0])), [*range(30, 45), *range(90, 106)])
    assert_array_equal(clip.frame_labels, labels[::4])


def test_wrapped_angles_and_flipping_quaternions_are_not_smeared():
    degrees = 180 * TIMES
    quaternions = Rotation.from_euler("z", degrees[:, None], degrees=True).as_quat(canonical=True)
    names, units = ["yaw", "a_qx", "a_qy", "a_qz", "a_qw"], ["deg", "", "", "", ""]
    clip = change_rate(lm.Recording(np.c_[(degrees + 180) % 360 - 180, quaternions], names, units, 120), 50)
    expected = Rotation.from_euler("z", 180 * clip.times[:, None], degrees=True)
    for found in (
        Rotation.from_euler("z", clip.values[:, :1], degrees=True),
        Rotation.from_quat(clip.values[:, 1:]),
    ):
        assert (found * expected.inv()).magnitude().max() < 1e-3


@pytest.mark.filterwarnings("ignore:Gimbal lock")
def test_two_full_turns_through_gimbal_lock_survive():
    def turning(times):
        return Rotation.from_rotvec(np.outer(np.pi * times, [1, 0.01, 0]))

    skeleton = Skeleton([Joint.euler("Hips", -1, (0, 0, 0), "ZXY")])
    clip = lm.Recording(
        turning(TIMES).as_euler("ZXY", degrees=True), skeleton.channels, "deg", 120, skeleton=skeleton
    )
    clip = change_rate(clip, 50)
    assert_allclose(Rig.of(clip).rotations(clip.values)[:, 0], turning(clip.times).as_matrix(), atol=1e-3)


def test_convert_changes_format_and_rate(takes_folder, tmp_path):
    source = lm.read(takes_folder / "new.bvh")
    assert convert(takes_folder / "new.bvh", tmp_path / "a.bvh", "--resample", 60).exit_code == 0
    doubled = lm.read(tmp_path / "a.bvh")
    assert doubled.rate == 60
    assert_allclose(joint_positions(doubled)[::2], joint_positions(source), atol=1e-2)
    assert convert(takes_folder / "new.bvh", "-o", tmp_path / "a.csv", "--positions").exit_code == 0
    assert_allclose(lm.read(tmp_path / "a.csv").values, joint_positions(source).reshape(len(source), -1))


def test_convert_takes_the_reading_options_and_whole_folders(tmp_path):
    (tmp_path / "in/walk").mkdir(parents=True)
    (tmp_path / "in/walk/all.csv").write_text("take,a,b,c\nx/../y,1,2,3\nz,4,5,6\n")
    options = ["--rate", 10, "--channels", "b,a", "--units", "m", "--units", "a=deg"]
    result = convert(tmp_path / "in", tmp_path / "out", "--to", "npz", *options)
    assert result.stdout.split() == [str(tmp_path / f"out/walk/all_{take}.npz") for take in ("x-..-y", "z")]
    clip = lm.read(tmp_path / "out/walk/all_z.npz")
    assert (clip.values.tolist(), clip.units, clip.rate, clip.label) == ([[5, 4]], ("m", "deg"), 10, "walk")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv", "-o", "a.csv"], "one of the files being read"),
        (["a.csv", "a.txt", "out", "--to", "npy"], "would both be written"),
        (["a.csv", "b.csv", "--resample", "30"], "no frame rate"),
        (["a.csv", "b.fbx"], "kind '.fbx'"),
        (["a.csv", "a.txt", "a.txt"], "exists"),
        (["a.csv"], "name a target"),
    ],
)
def test_convert_refuses_in_one_line_and_loses_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "a.txt"):
        (tmp_path / name).write_text("1 2\n")
    result = convert(*arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1 2\n"] * 2


def test_formats_without_stamps_never_close_up_lost_frames(tmp_path):
    take = lm.datasets.simulate(n_performers=1, n_takes=1)[0][:8]
    skipping = take.replace(times=np.array([0, 1, 2, 5, 6, 7, 8, 9]) / take.rate)
    lm.write(tmp_path / "a.c3d", skipping)
    assert np.flatnonzero(np.isnan(lm.read(tmp_path / "a.c3d").values[:, 0])).tolist() == [3, 4]
    with pytest.raises(lm.InputError, match="cannot mark gaps"):
        lm.write(tmp_path / "a.bvh", skipping)


@pytest.mark.parametrize("separator", ["_", ".", " "])
def test_resampling_does_not_cross_a_quaternions_change_of_sign(separator):
    values = np.where(np.arange(200)[:, None] % 7 < 3, -0.5, 0.5) * np.ones(4)
    clip = lm.Recording(values, [f"Hip{separator}q{axis}" for axis in "xyzw"], rate=100)
    assert np.allclose(change_rate(clip, 30).values, -0.5)


def test_points_that_differ_only_in_case_stay_two(tmp_path):
    clip = lm.Recording(np.arange(12.0).reshape(2, 6), [f"{p}_{a}" for p in "aA" for a in "xyz"], "mm", 50)
    lm.write(tmp_path / "a.trc", clip)
    assert lm.read(tmp_path / "a.trc").channels == clip.channels
