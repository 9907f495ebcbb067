import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from latentmotion.errors import DataWarning, InputError
from latentmotion.io.mocap.amc import read_amc
from latentmotion.io.mocap.bvh import read_bvh
from latentmotion.io.mocap.bvh_writer import write_bvh
from latentmotion.motion.kinematics import joint_positions

ASF = """# a leg
:units
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
  position 0 0 0
  orientation 0 0 0
:bonedata
  begin
    id 1
    name thigh
    direction 0.6 -0.8 0
    length 5
    axis 10 -30 20 XYZ
    dof rx ry rz
    limits (-160 20)
           (-70 70)
           (-60 70)
  end
  begin
    name shin
    direction 0 -1 0
    length 4
    axis -90 15 20 ZYX
    dof rz rx
  end
:hierarchy
  begin
    root thigh
    thigh shin
  end
"""
VALUES = np.random.default_rng(0).uniform(-170, 170, (3, 11)).round(2)


def amc_text(values):
    frame = "{}\nroot {} {} {} {} {} {}\nthigh {} {} {}\nshin {} {}\n"
    return ":FULLY-SPECIFIED\n:DEGREES\n" + "".join(frame.format(n, *row) for n, row in enumerate(values, 1))


AMC = amc_text(VALUES)
quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("amc")


def read(folder, amc=AMC, asf=ASF):
    (folder / "leg.asf").write_bytes(asf.encode("latin-1"))
    (folder / "leg_01.amc").write_bytes(amc.encode("latin-1"))
    return read_amc(folder / "leg_01.amc")


def test_positions_follow_the_formats_definition(folder):
    def turn(order, angles):
        return Rotation.from_euler(order, angles, degrees=True)

    thigh_axes, shin_axes = turn("xyz", [10, -30, 20]), turn("zyx", [20, 15, -90])
    thigh = turn("xyz", VALUES[:, 3:6]) * thigh_axes * turn("xyz", VALUES[:, 6:9]) * thigh_axes.inv()
    shin = thigh * shin_axes * turn("zx", VALUES[:, 9:]) * shin_axes.inv()
    knee = VALUES[:, :3] + thigh.apply([3, -4, 0])
    clip = read(folder)
    assert clip.rate is None and clip.channels[-2:] == ("shin_rz", "shin_rx")
    assert clip.skeleton.names == ("root", "thigh", "shin", "shin_End")
    np.testing.assert_allclose(
        joint_positions(clip)[:, 2:], np.stack([knee, knee + shin.apply([0, -4, 0])], 1)
    )


def test_radians_letter_case_and_line_ends_change_nothing(folder):
    radians = amc_text(np.hstack([VALUES[:, :3], np.radians(VALUES[:, 3:])])).replace("DEGREES", "RADIANS")
    other = "# für Bonn\n:samples-per-second 60\n" + radians.upper().replace("\n", "\r\n\r\n").replace(
        " ", "\t"
    )
    clip = read(folder, other, ASF.title())
    assert clip.rate == 60
    np.testing.assert_allclose(joint_positions(clip), joint_positions(read(folder)))


def test_the_skeleton_is_found_by_name(tmp_path):
    (tmp_path / "walk").mkdir()
    for name, length in [("a", 1), ("a_b", 2), ("a_bc", 3)]:
        (tmp_path / f"{name}.asf").write_text(ASF.replace("length 4", f"length {length}"))

    def shin_length(name, header="", **options):
        (tmp_path / name).write_text(header + AMC)
        return -read_amc(tmp_path / name, **options).skeleton.offsets[-1, 1]

    assert [shin_length(name) for name in ("a.amc", "a_b_1.amc", "walk/a_bc_1.amc", "a_bd.amc")] == [
        1,
        2,
        3,
        1,
    ]
    assert shin_length("x.amc", "#!OML:ASF F:\\lab\\A_B.ASF\n") == 2
    assert shin_length("x.amc", skeleton=tmp_path / "a_bc.asf") == 3
    with pytest.raises(InputError, match=r"x.amc.*which of a.asf"):
        shin_length("x.amc")


def test_what_is_left_out_is_a_gap(folder):
    with pytest.warns(DataWarning, match="1 frames are absent"):
        assert np.isnan(read(folder, AMC.replace("\n3\n", "\n4\n")).values).all(1).tolist() == [0, 0, 1, 0]
    with pytest.warns(DataWarning, match="leave out shin"):
        assert np.isnan(read(folder, AMC.replace("shin", "#", 1)).values).sum(1).tolist() == [2, 0, 0]


@pytest.mark.parametrize(
    ("amc", "asf", "message"),
    [
        (AMC[: AMC.rindex("shin")], ASF, "amc, line 11: the file is cut"),
        (AMC[: AMC.rindex(" ")], ASF, "amc, line 14: the row has 1 numbers, where 2"),
        (AMC.replace("thigh", "arm", 1), ASF, "amc, line 5: 'arm' is not a bone of leg.asf"),
        (AMC.replace("\n2\n", "\n"), ASF, "amc, line 7: root comes twice"),
        (AMC.replace("\n3\n", "\n4000000000\n"), ASF, "amc, line 11: frame 4000000000 cannot follow frame 2"),
        (AMC, ASF[:200], r"asf, line \d+: the file ends without"),
        (AMC, ASF[:-6], "asf, line 31: the file is cut"),
        (AMC, ASF.replace("length 5", "length five"), "asf, line 14: 'five' is not a number"),
        (
            AMC,
            ASF.replace("thigh shin", "thigh shin root"),
            "asf, line 31: bone 'root' already has its place",
        ),
        (AMC, ASF.replace("root thigh", "shin thigh"), "does not join bone 'thigh'"),
    ],
)
def test_damage_is_named_by_line(folder, amc, asf, message):
    with pytest.raises(InputError, match=message):
        read(folder, amc, asf)


@settings(quick, max_examples=30)
@given(st.lists(st.lists(st.floats(-720, 720), min_size=11, max_size=11), min_size=1, max_size=4))
def test_values_are_read_exactly_and_keep_their_positions_as_bvh(folder, rows):
    clip = read(folder, amc_text(rows))
    np.testing.assert_array_equal(clip.values, rows)
    write_bvh(folder / "leg.bvh", clip.replace(rate=120))
    np.testing.assert_allclose(
        joint_positions(read_bvh(folder / "leg.bvh")), joint_positions(clip), atol=1e-6
    )


@pytest.mark.filterwarnings("ignore::latentmotion.errors.DataWarning")
@quick
@given(st.booleans(), st.integers(0, len(ASF)), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_file_is_refused_or_still_makes_a_body(folder, in_amc, at, lost, junk):
    texts = [AMC, ASF]
    text = texts[not in_amc]
    texts[not in_amc] = text[: at % len(text)] + junk.decode("latin-1") + text[at % len(text) + lost :]
    try:
        clip = read(folder, *texts)
    except InputError as error:
        assert str(error).startswith(str(folder)) and "\n" not in str(error)
    else:
        assert joint_positions(clip).shape[1:] == (4, 3)


def test_a_real_take_stands_upright_and_converts_to_bvh(data_dir, folder):
    clip = read_amc(data_dir / "formats/asf_amc/49_18.amc").replace(rate=120)
    positions = joint_positions(clip)
    head, toes = (positions[0, clip.skeleton.names.index(name), 1] for name in ("head_End", "ltoes_End"))
    assert clip.values.shape[1] == 62 and head > 28 and abs(toes) < 2
    write_bvh(folder / "real.bvh", clip)
    np.testing.assert_allclose(joint_positions(read_bvh(folder / "real.bvh")), positions, atol=1e-6)
