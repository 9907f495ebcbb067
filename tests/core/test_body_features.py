"""Body features of skeletons and markers. Clips are turned and rewritten with SciPy, as an oracle."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import latentmotion as lm
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.motion.kinematics import as_points, joint_positions
from latentmotion.motion.skeleton import Joint, Skeleton

ORDERS = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")
TURN, SHIFT = Rotation.from_euler("y", 137, degrees=True), np.array([310.0, 0, -95])


def columns(clip, names):
    return [clip.channels.index(name) for name in names]


def rotation_of(clip, joint):
    return Rotation.from_euler(joint.order, clip.values[:, columns(clip, joint.rotation)], degrees=True)


def with_cells(clip, cells, value):
    values = clip.values.copy()
    values[cells] = value
    return clip.replace(values=values)


def turned(clip, turn=TURN):
    if clip.skeleton is None or not clip.skeleton.channels:
        return clip.replace(values=(turn.apply(clip.values.reshape(-1, 3)) + SHIFT).reshape(len(clip), -1))
    root = clip.skeleton.joints[0]
    angles = (turn * rotation_of(clip, root)).as_euler(root.order, degrees=True)
    values = np.hstack([turn.apply(clip.values[:, :3]) + SHIFT, angles])
    return with_cells(clip, np.s_[:, columns(clip, root.channels)], values)


def reordered(clip):
    """All six Euler orders, mixed among the joints."""
    joints, values = list(clip.skeleton.joints), [clip.values[:, :3]]
    for index, joint in enumerate(clip.skeleton.joints):
        if joint.rotation:
            joints[index] = Joint.euler(
                joint.name, joint.parent, joint.offset, ORDERS[index % 6], moves=not index
            )
            values.append(rotation_of(clip, joint).as_euler(joints[index].order, degrees=True))
    skeleton = replace(clip.skeleton, joints=joints)
    return clip.replace(values=np.hstack(values), channels=skeleton.channels, skeleton=skeleton)


def in_metres_and_radians(clip):
    is_angle = np.array(clip.units) == "deg"
    values = clip.values * np.where(is_angle, np.pi / 180, 0.01)
    return clip.replace(values=values, units=np.where(is_angle, "rad", "m").tolist())


def larger(clip):
    if clip.skeleton is None:
        return clip.replace(values=1.3 * clip.values)
    joints = [replace(joint, offset=1.3 * np.array(joint.offset)) for joint in clip.skeleton.joints]
    clip = with_cells(clip, np.s_[:, :3], 1.3 * clip.values[:, :3])
    return clip.replace(skeleton=replace(clip.skeleton, joints=joints))


def shouted_backwards(clip):
    clip = clip.take_channels(range(len(clip.channels))[::-1])
    return clip.replace(channels=[name.upper() for name in clip.channels])


def as_markers(clip):
    return as_points(clip).replace(skeleton=None)


def smooth(clip, rate=120):
    """The same movement without the simulated sensor noise, at any rate."""
    times = np.arange(int(clip.times[::6][-1] * rate) + 1) / rate
    return clip.replace(values=CubicSpline(clip.times[::6], clip.values[::6])(times), rate=rate)


def spun(clip, axis, degrees):
    angles = np.linspace(0, degrees, len(clip))[:, None]
    root = clip.skeleton.joints[0]
    rotations = Rotation.from_euler(axis, angles, degrees=True) * rotation_of(clip, root)
    return with_cells(clip, np.s_[:, 3:6], rotations.as_euler(root.order, degrees=True))


@pytest.fixture(scope="module")
def takes():
    return [smooth(take) for take in lm.datasets.simulate(n_performers=3, n_takes=1)]


@pytest.fixture(scope="module")
def walk(takes):
    return next(take for take in takes if (take.group, take.label) == ("p3", "walk"))


@pytest.fixture(scope="module")
def joints(takes):
    return Preprocessor.fit(takes[:14])


@pytest.fixture(scope="module")
def markers(takes):
    return Preprocessor.fit([as_markers(take) for take in takes[:14]])


@pytest.fixture(params=["joints", "markers"])
def case(request, walk):
    return request.getfixturevalue(request.param), walk if request.param == "joints" else as_markers(walk)


def places(clip, values):
    clip = clip.replace(values=values)
    return joint_positions(clip) if clip.skeleton else values.reshape(len(values), -1, 3)


def assert_same_features(preprocessor, clip, other, atol=1e-8):
    np.testing.assert_allclose(
        preprocessor.prepare(other).frames, preprocessor.prepare(clip).frames, atol=atol
    )


@pytest.mark.parametrize("change", [turned, in_metres_and_radians, larger, shouted_backwards])
def test_place_heading_unit_and_size_leave_no_trace_and_come_back(case, change):
    preprocessor, clip = case
    other = change(clip)
    assert_same_features(preprocessor, clip, other)
    np.testing.assert_allclose(
        preprocessor.restore(preprocessor.prepare(clip).frames, other), other.values, atol=1e-7
    )


def test_nor_does_the_euler_order(joints, walk):
    other = reordered(walk)
    assert_same_features(joints, walk, other)
    restored = joints.restore(joints.prepare(walk).frames, other)
    np.testing.assert_allclose(places(other, restored), joint_positions(walk), atol=1e-7)


def test_training_on_turned_clips_gives_the_same_features(case, takes):
    preprocessor, clip = case
    rng = np.random.default_rng(0)
    clips = [turned(take, Rotation.from_euler("y", rng.uniform(0, 6))) for take in takes[:14]]
    other = Preprocessor.fit(clips if clip.skeleton else [as_markers(take) for take in clips])
    np.testing.assert_allclose(other.prepare(clip).frames, preprocessor.prepare(clip).frames, atol=1e-6)


@pytest.mark.parametrize("stride", [2, 4])
def test_another_rate_gives_nearly_the_same_features(case, stride):
    preprocessor, clip = case
    fast, slow = preprocessor.prepare(clip), preprocessor.prepare(clip[::stride])
    for expected, found in ((fast.frames[::stride], slow.frames), (fast.steps, slow.steps)):
        assert np.linalg.norm(found - expected[: len(found)]) < 0.02 * np.linalg.norm(expected)


def test_travel_and_turning_are_visible_as_speeds(joints, walk):
    still = walk.replace(values=np.tile(walk.values[0], (len(walk), 1)))
    gliding = with_cells(still, np.s_[:, 0], 100 * still.times)
    base = joints.prepare(still).frames[-1]
    for clip, changed in ((gliding, {"travel_x", "travel_y"}), (spun(still, "y", 90), {"turning"})):
        change = joints.prepare(clip).frames[-1] - base
        assert np.linalg.norm(change[[joints.feature_names.index(name) for name in changed]]) > 1
    left, right = (joints.prepare(spun(still, "y", angle)).frames[-1, -1] - base[-1] for angle in (90, -90))
    assert left == pytest.approx(-right)


@pytest.mark.filterwarnings("ignore:Gimbal lock")
@pytest.mark.parametrize(("axis", "degrees"), [("y", 720), ("x", 360), ("z", -360), ("x", 120)])
def test_spins_somersaults_and_gimbal_lock_are_continuous_both_ways(joints, walk, axis, degrees):
    clip = spun(with_cells(walk, np.s_[:, 3:6], 0), axis, degrees)
    assert np.abs(np.diff(clip.values[:, 3:6], axis=0)).max() > 170
    frames = joints.prepare(clip).frames
    assert np.linalg.norm(np.diff(frames, axis=0), axis=1).max() < 0.05 * np.linalg.norm(frames, axis=1).max()
    restored = joints.restore(frames, clip)
    np.testing.assert_allclose(places(clip, restored), joint_positions(clip), atol=1e-6)
    assert np.abs(np.diff(restored[:, 3:], axis=0)).max() < 20


def test_distances_between_features_are_those_that_a_viewer_sees(joints, walk):
    pose = walk[:1].replace(skeleton=joints.skeleton)
    lengths = np.linalg.norm(pose.skeleton.offsets, axis=1)
    weights = lengths + np.bincount(pose.skeleton.parents[1:], lengths[1:], len(lengths))
    ratios = []
    for channel in ("Spine_rx", "LeftUpLeg_rx", "LeftLeg_rx", "RightArm_rz", "RightForeArm_rx", "Head_rx"):
        cell = 0, pose.channels.index(channel)
        moved = with_cells(pose, cell, pose.values[cell] + 20)
        seen = np.sqrt(weights @ ((joint_positions(moved) - joint_positions(pose))[0] ** 2).sum(axis=1))
        ratios.append(np.linalg.norm(joints.prepare(moved).frames - joints.prepare(pose).frames) / seen)
    assert max(ratios) < 1.25 * min(ratios)


@pytest.mark.parametrize("scale", ["unit", "channel"])
def test_a_noisy_extremity_does_not_lead_the_latent_space(takes, scale):
    rng, cells = (
        np.random.default_rng(0),
        np.s_[:, columns(takes[0], ["LeftFoot_rx", "LeftFoot_ry", "LeftFoot_rz"])],
    )
    noisy = [
        with_cells(take, cells, take.values[cells] + rng.normal(0, 40, (len(take), 3))) for take in takes[:7]
    ]
    clean_path, noisy_path = (
        np.concatenate(lm.PCA(3, scale=scale).fit_transform(clips)) for clips in (takes[:7], noisy)
    )
    assert np.abs(np.corrcoef(clean_path.T, noisy_path.T).diagonal(3)).min() > 0.99


def test_a_skeleton_with_another_rest_pose_gives_the_same_features(joints, walk):
    arms_out, names = Rotation.from_euler("z", 90, degrees=True), walk.skeleton.names
    new_joints, other = list(walk.skeleton.joints), walk
    for name in ("LeftForeArm", "LeftForeArm_End"):
        joint = new_joints[names.index(name)]
        new_joints[names.index(name)] = replace(joint, offset=arms_out.apply(joint.offset))
    for name, before in (("LeftArm", Rotation.identity()), ("LeftForeArm", arms_out)):
        joint = new_joints[names.index(name)]
        angles = (before * rotation_of(walk, joint) * arms_out.inv()).as_euler(joint.order, degrees=True)
        other = with_cells(other, np.s_[:, columns(walk, joint.rotation)], angles)
    other = other.replace(skeleton=replace(walk.skeleton, joints=new_joints))
    np.testing.assert_allclose(joint_positions(other), joint_positions(walk), atol=1e-9)
    assert_same_features(joints, walk, other, atol=0.03)


def under_a_reference(clip):
    """A root that rests on the floor above the hips, and translation channels on every joint."""
    joints = [Joint.euler("Reference", -1, (0, 0, 0), "ZXY", moves=True)]
    for joint in clip.skeleton.joints:
        joints.append(
            Joint.euler(joint.name, joint.parent + 1, joint.offset, joint.order, moves=bool(joint.order))
        )
    skeleton = replace(clip.skeleton, joints=joints)
    rest = {name: at for joint in joints for name, at in zip(joint.translation, joint.offset, strict=True)}
    table = {name: np.full(len(clip), rest.get(name, 0.0)) for name in skeleton.channels}
    table |= dict(zip(clip.channels, clip.values.T, strict=True))
    return lm.Recording(np.column_stack(list(table.values())), list(table), rate=clip.rate, skeleton=skeleton)


def test_a_reference_root_and_six_channel_joints_change_nothing_and_keep_bone_lengths(takes, joints, walk):
    preprocessor, clip = (
        Preprocessor.fit([under_a_reference(take) for take in takes[:14]]),
        under_a_reference(walk),
    )
    frames = preprocessor.prepare(clip).frames
    np.testing.assert_allclose(frames, joints.prepare(walk).frames, atol=1e-6)
    np.testing.assert_allclose(preprocessor.restore(frames, clip), clip.values, atol=1e-7)
    bones = [i for i, name in enumerate(clip.channels) if name[-2] == "t" and not name.startswith("Hips")]
    noisy = preprocessor.restore(frames + np.random.default_rng(0).normal(size=frames.shape), clip)
    np.testing.assert_array_equal(noisy[:, bones], clip.values[:, bones])


def test_a_joint_that_never_turns_is_no_feature_and_stays_as_it_is(walk):
    stiff = columns(walk, ["Chest_rx", "Chest_ry", "Chest_rz"])
    clip = with_cells(walk, np.s_[:, stiff], [20, 5, -30])
    preprocessor = Preprocessor.fit([clip])
    frames = preprocessor.prepare(clip).frames
    assert not len(preprocessor.features_of(stiff))
    np.testing.assert_allclose(preprocessor.restore(frames, clip), clip.values, atol=1e-7)
    np.testing.assert_array_equal(preprocessor.restore(frames + 1)[:, stiff], clip.values[:, stiff])
    twitching = with_cells(clip, (7, stiff[0]), 25)
    assert len(Preprocessor.fit([twitching] * 100).features_of(stiff)) == 6


def test_a_joint_that_slides_is_a_feature(walk):
    clip = under_a_reference(walk)
    clip = with_cells(clip, np.s_[:, clip.channels.index("Head_tz")], 3 * np.sin(clip.times))
    preprocessor = Preprocessor.fit([clip])
    np.testing.assert_allclose(
        preprocessor.restore(preprocessor.prepare(clip).frames, clip), clip.values, atol=1e-7
    )


@pytest.mark.parametrize("kept", [np.s_[3:], np.s_[6:], np.s_[:6], np.s_[0::2], np.s_[19:22]])
def test_a_selection_of_channels_is_still_invertible(walk, kept):
    clip = walk.take_channels(range(len(walk.channels))[kept])
    preprocessor = Preprocessor.fit([clip])
    np.testing.assert_allclose(
        preprocessor.restore(preprocessor.prepare(clip).frames, clip), clip.values, atol=1e-6
    )


def test_other_channels_pass_beside_the_body_and_body_can_be_turned_off(walk):
    values = np.column_stack([np.cos(walk.times), walk.values])
    clip = walk.replace(values=values, channels=["grip", *walk.channels], units=["N", *walk.units])
    preprocessor = Preprocessor.fit([clip])
    assert (preprocessor.feature_names[-1], preprocessor.feature_units[-1]) == ("grip", "N")
    np.testing.assert_allclose(
        preprocessor.restore(preprocessor.prepare(clip).frames, clip), values, atol=1e-7
    )
    assert Preprocessor.fit([clip], body=False).feature_names == clip.channels


def test_frame_by_frame_equals_the_whole_clip_through_gaps(case):
    preprocessor, clip = case
    clip = with_cells(with_cells(clip[:60], np.s_[[0, 1, 20, 21, 22]], np.nan), np.s_[30:40, :3], np.nan)
    whole, cursor = preprocessor.prepare(clip), preprocessor.start(clip)
    parts = [cursor.push(row[None]) for row in clip.values]
    np.testing.assert_allclose(np.concatenate([part.frames for part in parts]), whole.frames, atol=1e-9)
    np.testing.assert_allclose(np.concatenate([part.steps for part in parts]), whole.steps, atol=1e-9)


def test_a_lost_joint_takes_only_its_own_limb_with_it(joints, walk):
    frames = joints.prepare(with_cells(walk, np.s_[:, walk.channels.index("LeftLeg_rx")], np.nan)).frames
    lost = {name.split("_")[0] for name in np.array(joints.feature_names)[np.isnan(frames).any(axis=0)]}
    assert lost == {"LeftLeg", "LeftFoot"}


def test_lost_markers_barely_move_the_others(markers, walk):
    clip = as_markers(walk)
    lost = np.repeat(np.random.default_rng(0).random((len(clip), len(clip.channels) // 3)) < 0.15, 3, axis=1)
    expected, found = (
        markers.prepare(each).frames[:, :-3] for each in (clip, with_cells(clip, lost, np.nan))
    )
    assert np.isnan(found).sum() == lost.sum()
    assert np.sqrt(np.nanmean((found - expected) ** 2)) < 0.1


def test_a_forecast_goes_on_from_where_the_body_stands(case):
    preprocessor, clip = case
    other = turned(larger(clip))
    past = preprocessor.prepare(other[:150])
    future = preprocessor.prepare(clip).steps[len(past.steps) :][: past.cursor.steps_for(48)]
    forecasts = past.cursor.extend(np.stack([future, future + 0.3]), 48)
    assert np.abs(places(other, forecasts[0]) - places(other, other.values[150:198])).max() < 1.5  # cm
    assert np.abs(forecasts[0] - other.values[150:198]).max() < 2
    assert np.abs(places(other, forecasts[1, :1]) - places(other, other.values[149:150])).max() < 10


def test_a_filled_gap_meets_both_its_ends(case):
    preprocessor, clip = case
    clip = spun(clip, "y", 720) if clip.skeleton else clip
    holed, frames = with_cells(clip, np.s_[100:160], np.nan), preprocessor.prepare(clip).frames
    guess = preprocessor.prepare(holed).frames
    guess[100:160] = frames[100:160]
    guess[100:160, -3:-1] += 1  # A wrong speed, which alone would miss the far end.
    filled = preprocessor.fill(guess, holed)
    np.testing.assert_array_equal(
        np.delete(filled, np.s_[100:160], 0), np.delete(clip.values, np.s_[100:160], 0)
    )
    moves = [np.abs(np.diff(places(clip, values), axis=0)).max() for values in (filled, clip.values)]
    assert moves[0] < 2 * moves[1]
    assert np.abs(np.diff(filled[99:160], axis=0)).max() < 10
    spread = preprocessor.fill_spread(np.ones_like(guess), holed)
    np.testing.assert_array_equal(spread > 0, np.isnan(holed.values))


def test_even_a_poor_model_fills_without_a_jump(case, takes):
    _, clip = case
    encoder = lm.PCA(1).fit([take if clip.skeleton else as_markers(take) for take in takes[:3]])
    filled = encoder.impute(with_cells(clip, np.s_[100:160], np.nan))
    moves = [np.abs(np.diff(places(clip, values), axis=0)).max() for values in (filled, clip.values)]
    assert moves[0] < 2 * moves[1]


def test_spreads_are_of_the_size_of_the_errors_in_each_channel(case, takes):
    preprocessor, clip = case
    clips = [take if clip.skeleton else as_markers(take) for take in takes[14:]]
    paths = [preprocessor.prepare(each).frames for each in clips]
    std = np.sqrt(np.mean(np.concatenate([path[30:] - path[:-30] for path in paths]) ** 2, axis=0))
    errors = np.sqrt(np.mean(np.concatenate([c.values[30:] - c.values[:-30] for c in clips]) ** 2, axis=0))
    spread = preprocessor.restore_spread(paths[0][:30], std, clips[0])[-1]
    ratios = (spread / errors)[errors > 0.1 * np.median(errors)]
    assert 0.7 < np.median(ratios) < 2
    assert np.mean((ratios > 0.5) & (ratios < 3)) > 0.75


def test_a_partial_goal_settles_only_its_own_features(case):
    preprocessor, clip = case
    past = preprocessor.prepare(clip[:1])
    named = [name for name in clip.channels if name.startswith("LeftForeArm_") and "End" not in name]
    goal = past.cursor.features_of_pose(np.where(np.isin(clip.channels, named), clip.values[0], np.nan))
    own = preprocessor.features_of(named)
    assert np.flatnonzero(~np.isnan(goal)).tolist() == sorted(own)
    np.testing.assert_allclose(goal[own], past.frames[0, own], atol=1e-9)


@pytest.mark.parametrize(("up", "order"), [("y", [0, 1, 2]), ("z", [2, 0, 1]), ("x", [1, 2, 0])])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("floor", [0, -90, 300])
def test_the_up_axis_of_markers_is_found(takes, up, order, named, floor):
    clips = []
    for clip in (as_markers(take[::8]) for take in takes[:7]):
        points = (places(clip, clip.values) + np.array([0, floor, 0]))[..., order]
        names = clip.channels if named else [f"M{i} {axis}" for i in range(points.shape[1]) for axis in "XYZ"]
        clips.append(lm.Recording(points.reshape(len(clip), -1), names))
    assert Preprocessor.fit(clips).features.body.up == up


def test_the_floor_tells_the_up_axis_of_a_body_that_lies(takes):
    clips = []
    for clip in (as_markers(take[::8]) for take in takes[:7]):
        points = places(clip, clip.values)[..., [0, 2, 1]] - [0, 0, 90]
        points[..., 1] -= points[..., 1].min(axis=1, keepdims=True)
        clips.append(clip.replace(values=points.reshape(len(clip), -1)))
    assert Preprocessor.fit(clips).features.body.up == "y"


def test_triples_that_are_no_body_stay_as_they_are(walk):
    rng, body = np.random.default_rng(0), as_markers(walk)
    shape, corners = body.values.shape, rng.normal(size=(body.values.shape[1] // 3, 3)) * [1, 5, 1]
    rigid = np.array([turn.apply(corners) for turn in Rotation.from_euler("y", walk.times[:, None])])
    others = {
        "noise": body.replace(values=rng.normal(size=shape)),
        "sensors at rest": body.replace(values=rng.normal(size=shape) + 100 * corners.ravel()),
        "a swarm": body.replace(values=rng.normal(size=shape).cumsum(axis=0)),
        "one rigid object": body.replace(values=rigid.reshape(shape)),
        "forces": body.replace(units="N"),
        "gyroscopes": body.replace(channels=[f"Gyr{name}" for name in body.channels], units=None),
        "few points": body.take_channels(range(12)),
    }
    assert [name for name, clip in others.items() if Preprocessor.fit([clip]).features.body] == []


def test_orientations_and_velocities_beside_markers_turn_with_the_body(walk):
    def described(clip):
        points, hips = as_markers(clip), rotation_of(clip, clip.skeleton.joints[0]).as_quat(scalar_first=True)
        values = np.hstack([points.values, hips, np.gradient(clip.values[:, :3], axis=0)])
        extra = [f"Hips_q{axis}" for axis in "wxyz"] + [f"Hips_velocity_{axis}" for axis in "xyz"]
        units = [*points.units, *[""] * 4, *["cm/s"] * 3]
        return points.replace(values=values, channels=[*points.channels, *extra], units=units)

    clip, other = described(walk), described(turned(walk, Rotation.from_euler("y", 250, degrees=True)))
    preprocessor = Preprocessor.fit([clip])
    assert_same_features(preprocessor, clip, other)
    frames = preprocessor.prepare(clip).frames
    np.testing.assert_allclose(preprocessor.restore(frames, other), other.values, atol=1e-7)
    np.testing.assert_allclose(
        preprocessor.fill(frames, with_cells(other, np.s_[50:60], np.nan)), other.values, atol=0.1
    )


def test_a_skeleton_without_a_joint_of_the_models_is_refused(joints, walk):
    renamed = [
        replace(joint, name="Skull") if joint.name == "Head" else joint for joint in walk.skeleton.joints
    ]
    with pytest.raises(lm.InputError, match=r"odd\.bvh: its skeleton has no joint 'Head'"):
        joints.prepare(walk.replace(skeleton=Skeleton(renamed, unit="cm"), source="odd.bvh"))


@pytest.mark.parametrize(
    ("name", "options", "up"),
    [
        ("asf_amc/49_18.amc", {}, "y"),
        ("bvh/axis_neuron_test.bvh", {}, "y"),
        ("mvnx/kicking-003.mvnx", {}, "z"),
        ("mvnx/kicking-003.mvnx", {"field": "position,orientation,jointAngle"}, "z"),
        ("c3d/Vicon.c3d", {}, "z"),
        ("c3d/kinematics_tennis_serve_2players.c3d", {}, "z"),
        ("opensim/subject01_walk.trc", {}, "y"),
        ("other_csv/freemocap_squat.csv", {}, "z"),
        ("opensim/subject01_walk_grf.mot", {}, None),
        ("xsens_sensor/MT_012005D6_009-001_00B421E6.txt", {}, None),
    ],
)
def test_real_files_are_detected_and_restored(data_dir, name, options, up):
    clip = lm.read(data_dir / "formats" / name, **options)[:500]
    preprocessor = Preprocessor.fit([clip])
    assert getattr(preprocessor.features.body, "up", None) == up
    restored = preprocessor.restore(np.nan_to_num(preprocessor.prepare(clip).frames), clip)
    is_quaternion = np.array(["_q" in name for name in clip.channels])  # Their sign is free.
    misses = np.where(is_quaternion, np.abs(restored) - np.abs(clip.values), restored - clip.values)
    assert np.nanmax(np.abs(misses)) < 1e-4


@pytest.fixture(scope="module")
def model(takes, tmp_path_factory):
    path = tmp_path_factory.mktemp("body") / "body.lm"
    lm.MotionModel(lm.VTSFE(max_iter=10), max_iter=10, random_state=0).fit(takes[:14]).save(path)
    return lm.load(path)


def test_a_saved_model_gives_the_same_path_label_and_forecast_for_a_rewritten_take(model, takes):
    clips = [take[:160] for take in takes[14:]]
    others = [in_metres_and_radians(reordered(turned(clip))) for clip in clips]
    np.testing.assert_allclose(model.transform(others), model.transform(clips), atol=1e-3)
    np.testing.assert_allclose(model.predict_proba(others), model.predict_proba(clips), atol=1e-3)
    for clip, other, first, second in zip(
        clips, others, model.forecast(clips), model.forecast(others), strict=True
    ):
        expected = TURN.apply(places(clip, first).reshape(-1, 3)) + SHIFT
        np.testing.assert_allclose(places(other, second).reshape(-1, 3), expected, atol=0.05)
        assert np.abs(first[0] - clip.values[-1]).max() < 5


def test_and_the_same_path_and_label_at_another_rate(model, takes):
    clips, slow = takes[14:], [take[::4] for take in takes[14:]]
    assert list(model.predict(slow)) == list(model.predict(clips)) == [clip.label for clip in clips]
    expected = np.concatenate([path[::4] for path in model.transform(clips)])
    assert np.linalg.norm(np.concatenate(model.transform(slow)) - expected) < 0.03 * np.linalg.norm(expected)
