from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from latentmotion.errors import InputError
from latentmotion.motion.kinematics import Rig, as_points, joint_positions
from latentmotion.motion.recording import Recording
from latentmotion.motion.rotations import EulerOrders, matrix_to_quaternion, quaternion_to_matrix
from latentmotion.motion.skeleton import Joint, Skeleton

ORDERS = ["".join(order) for order in permutations("XYZ")]


@pytest.fixture
def chain():
    """Six joints in a row, each with another Euler order; the first and the fourth also translate."""
    rng = np.random.default_rng(0)
    joints = [
        Joint.euler(f"j{i}", i - 1, rng.normal(size=3), o, moves=i in (0, 3)) for i, o in enumerate(ORDERS)
    ]
    skeleton = Skeleton(joints, unit="m")
    units = ["deg" if "_r" in name else "m" for name in skeleton.channels]
    return Recording(rng.uniform(-180, 180, (20, 24)), skeleton.channels, units, skeleton=skeleton)


def test_positions_agree_with_scipy_for_mixed_orders_and_translations(chain):
    def columns(names):
        return chain.values[:, [chain.channels.index(name) for name in names]]

    above, place = Rotation.identity(len(chain)), 0
    for joint, found in zip(chain.skeleton.joints, joint_positions(chain).swapaxes(0, 1), strict=True):
        place = place + above.apply(columns(joint.translation) if any(joint.translation) else joint.offset)
        above = above * Rotation.from_euler(joint.order, columns(joint.rotation), degrees=True)
        np.testing.assert_allclose(found, place, atol=1e-10)


def test_units_and_column_order_do_not_move_the_body(chain):
    is_angle = np.array(chain.units) == "deg"
    values = chain.values * np.where(is_angle, np.pi / 180, 1000)
    other = chain.replace(values=values, units=np.where(is_angle, "rad", "mm").tolist())
    np.testing.assert_allclose(
        joint_positions(other.take_channels(range(23, -1, -1))), joint_positions(chain)
    )


def test_a_channel_that_is_left_out_is_at_rest(chain):
    dropped = [chain.channels.index(name) for name in ("j1_rz", "j2_rx", "j2_ry", "j2_rz")]
    selected = chain.take_channels([column for column in range(24) if column not in dropped])
    chain.values[:, dropped] = 0
    np.testing.assert_allclose(joint_positions(selected), joint_positions(chain), atol=1e-10)


def test_a_gap_hides_only_the_joints_below_it(chain):
    chain.values[3, chain.channels.index("j4_rx")] = np.nan
    assert np.argwhere(np.isnan(joint_positions(chain)).any(2)).tolist() == [[3, 5]]


def test_points_give_their_own_positions(chain):
    points = as_points(chain)
    np.testing.assert_array_equal(joint_positions(points), joint_positions(chain))
    assert np.isnan(joint_positions(points.take_channels(range(15)))[:, 5]).all()


def test_quaternions_agree_with_scipy():
    turns = Rotation.concatenate([Rotation.random(200, rng=0), Rotation.from_rotvec(np.pi * np.eye(3))])
    quaternions = turns.as_quat(canonical=True, scalar_first=True)
    np.testing.assert_allclose(quaternion_to_matrix(-3 * quaternions), turns.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(matrix_to_quaternion(turns.as_matrix()), quaternions, atol=1e-12)


def test_angles_in_gimbal_lock_give_the_same_rotation():
    orders = EulerOrders(ORDERS)
    angles = np.random.default_rng(0).uniform(-3, 3, (2, 6, 3))
    angles[0, :, 1], angles[1, :, 1] = np.pi / 2, -np.pi / 2
    matrices = orders.to_matrix(angles)
    np.testing.assert_allclose(orders.to_matrix(orders.to_angles(matrices)), matrices, atol=1e-12)


@pytest.mark.parametrize("order", [*ORDERS, "X", "Y", "ZX", "XY"])
def test_two_full_turns_come_back_without_a_jump(order):
    names = list("abc"[: len(order)])
    rig = Rig(Skeleton([Joint("j", -1, (0, 0, 0), order, names, signs=(1, -1, 1), axes=(1, 2, 3, 4))]), names)
    values = (np.linspace(0, 1, 300)[:, None] * [720, 200, -400] + [350, 10, 0])[:, : len(order)]
    values[100:103] = np.nan
    np.testing.assert_allclose(
        rig.with_rotations(0 * values, rig.rotations(values), values[0]), values, atol=1e-8
    )


@pytest.mark.parametrize("order", ORDERS)
def test_exact_gimbal_lock_makes_no_spike(order):
    rig = Rig(Skeleton([Joint("j", -1, (0, 0, 0), order, list("abc"))]), list("abc"))
    middle = np.r_[0:90:10, [90] * 20, 90:370:10]
    values = np.stack([0 * middle + 40, middle, 15.0 * np.arange(len(middle))], 1)
    found = rig.with_rotations(0 * values, rig.rotations(values), values[0])
    np.testing.assert_allclose(found, values, atol=1e-6)


def test_quaternion_channels_keep_their_sign():
    rig = Rig(Skeleton([Joint("j", order="quaternion", rotation=list("wxyz"))]), list("wxyz"))
    half = np.linspace(np.pi, 4 * np.pi, 50)
    values = np.stack([np.cos(half), 0 * half, np.sin(half), 0 * half], 1)
    np.testing.assert_allclose(
        rig.with_rotations(0 * values, rig.rotations(values), values[0]), values, atol=1e-12
    )


def test_impossible_skeletons_are_refused():
    with pytest.raises(InputError, match="different axes"):
        Joint.euler("j", -1, (0, 0, 0), "ZXZ")
    with pytest.raises(InputError, match="after its parent"):
        Skeleton([Joint("j", 0)])
    with pytest.raises(InputError, match="has no skeleton"):
        joint_positions(Recording(np.zeros((2, 3))))
