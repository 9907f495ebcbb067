from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentmotion.errors import DataWarning, InputError
from latentmotion.io.mocap.bvh import read_bvh
from latentmotion.io.mocap.bvh_writer import write_bvh
from latentmotion.motion.kinematics import as_points, joint_positions
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Joint, Skeleton

TEXT = """HIERARCHY
ROOT rig:Hips
{
  OFFSET 0 90 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Upper arm.L
  {
    OFFSET 0 10 0
    CHANNELS 4 Yrotation Xposition Xrotation Zrotation
    End Site
    {
      OFFSET 0 5 0
    }
  }
}
MOTION
Frames: 3
Frame Time: 0.0083333
1.5 91 0 0 0 0 0 0 0 0
0 90 2 90 0 0 0 3 0 0
0 90 4 0 0 0 90 0 90 0
"""
POSITIONS = [
    [[1.5, 91, 0], [1.5, 101, 0], [1.5, 106, 0]],
    [[0, 90, 2], [-10, 93, 2], [-15, 93, 2]],
    [[0, 90, 4], [0, 100, 4], [5, 100, 4]],
]
ORDERS = ["".join(order) for order in permutations("XYZ")]
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("bvh") / "take.bvh"


def read(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return read_bvh(path)


def test_names_units_rate_and_positions(path):
    clip = read(path, TEXT)
    assert clip.channels[5:8] == ("rig:Hips_ry", "Upper arm.L_ry", "Upper arm.L_tx")
    assert (clip.units[2:4], clip.rate, clip.skeleton.up) == (("", "deg"), 120, "y")
    np.testing.assert_allclose(joint_positions(clip), POSITIONS, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (TEXT.replace("\n", "\r\n"), "ascii"),
        (TEXT.replace("\n", "\r"), "ascii"),
        (TEXT, "utf-16"),
        (TEXT.replace(" ", "\xa0"), "utf-8"),
        ("Exported für us\n" + TEXT, "latin-1"),
        (TEXT.lower(), "ascii"),
        (TEXT.replace("\n", " \n\n").replace(" 0", "\t   0"), "ascii"),
        (TEXT.replace("1.5", "1,5").replace("0.008", "0,008"), "ascii"),
        (TEXT.replace("1.5 91", "+.15E+001 091."), "ascii"),
        (TEXT.replace("\n", " ", 15).rstrip(), "ascii"),
    ],
)
def test_other_ways_to_save_it_give_the_same_body(path, text, encoding):
    clip = read(path, text, encoding)
    assert clip.rate == 120
    np.testing.assert_allclose(joint_positions(clip), POSITIONS, atol=1e-12)


@pytest.mark.parametrize(
    ("frame_time", "rate"),
    [("0.033333", 30), ("0.033", 30), ("0.017", 60), ("0.008", 125), (".004167", 240), ("0.04", 25),
     ("0.0333667", 30000 / 1001), ("0.03", 1 / 0.03), ("0.0138889", 72),
     ("0.008333333767", 120), ("2", 0.5), ("0", None)],
)  # fmt: skip
def test_rounded_frame_times_give_the_rate(path, frame_time, rate):
    assert read(path, TEXT.replace("0.0083333", frame_time)).rate == rate


@pytest.mark.parametrize(
    ("old", "new"), [("End Site", "End"), ("End Site", "EndSite"), ("  JOINT", "# the arm\n  JOINT")]
)
def test_other_spellings_of_a_hierarchy(path, old, new):
    assert read(path, TEXT.replace(old, new)).skeleton == read(path, TEXT).skeleton


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-6], "line 21: the row has 8 numbers, where 10"),
        (TEXT[:-25], "line 20: the file is cut in frame 2 of 3"),
        (TEXT[:150], "line 8: the file is cut"),
        (TEXT.replace("0 90 2 90 0 0 0 3 0 0\n0", "0 90 2 90 0 0 0 3 0 0 0\n"), "line 20: the row has 11"),
        (TEXT.replace("90 2", "90 true"), "line 20: 'true' is not a number"),
        (TEXT.replace("90 2", "90 1e999"), "line 20: '1e999' is not a number"),
        (TEXT.replace("0 10 0", "0 ten 0"), "line 8: 'ten' is not a number"),
        (TEXT.replace("0 10 0", "0 nan 0"), "line 8: OFFSET must be finite"),
        (TEXT.replace("Frames: 3", "Frames: 4000000000"), "line 17: the header claims 4000000000 frames"),
        (TEXT.replace("CHANNELS 4", "CHANNELS 5"), "line 9: CHANNELS must list 5"),
        (TEXT.replace("}\nMOTION", "MOTION"), "'rig:Hips' has no closing brace"),
        (TEXT.replace("0.0083333", "-1"), "line 18: the frame time"),
        pytest.param(
            "HIERARCHY\nROOT a\n{\n" + "JOINT a {\n" * 100_000, "line 203: joints are nested", id="deep"
        ),
        ("", "not a BVH file"),
    ],
)
def test_damage_is_named_by_line(path, text, message):
    with pytest.raises(InputError, match=f"take.bvh.*{message}"):
        read(path, text)


@pytest.mark.parametrize("count", [0, 2, 500])
def test_a_stale_count_is_reported_and_the_rows_are_kept(path, count):
    with pytest.warns(DataWarning, match=f"says {count} frames; the 3"):
        assert len(read(path, TEXT.replace("Frames: 3", f"Frames: {count}"))) == 3


def test_joints_of_one_name_stay_apart(path):
    clip = read(path, TEXT.replace("Upper arm.L", "rig:Hips"))
    np.testing.assert_allclose(joint_positions(clip), POSITIONS, atol=1e-12)


def test_z_is_up_only_if_the_posed_body_says_so(path):
    along_z = TEXT.replace("0 10 0", "0 0 10").replace("0 5 0", "0 0 5")
    header = along_z[: along_z.index("1.5 91")]
    assert read(path, header + "0 0 90 0 0 0 0 0 0 0\n" * 3).skeleton.up == "z"
    assert read(path, header + "0 90 0 0 -90 0 0 0 0 0\n" * 3).skeleton.up == "y"


@quick
@given(st.data())
def test_any_skeleton_is_written_with_its_positions(path, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    names = data.draw(
        st.lists(st.from_regex(r"[a-zé:.]{1,4}( [A-Z])?", fullmatch=True), min_size=1, unique=True)
    )
    joints = []
    for name in names:
        order = rng.choice(ORDERS)[: rng.integers(not joints, 4)]
        joint = Joint.euler(
            name, int(rng.integers(-1, len(joints))), rng.normal(size=3), order, moves=rng.random() < 0.3
        )
        extra = {"axes": rng.normal(size=4), "signs": rng.choice([-1, 1], 3)} if rng.random() < 0.3 else {}
        joints.append(Joint(**vars(joint) | extra))
    body = Skeleton(joints)
    units = [rng.choice(["deg", "rad"]) if name[-2] == "r" else "" for name in body.channels]
    clip = Recording(rng.normal(0, 100, (3, len(units))), body.channels, units, 240, skeleton=body)
    write_bvh(path, clip)
    back = read_bvh(path)
    assert back.rate == 240
    found = joint_positions(back)[:, [back.skeleton.names.index(name) for name in names]]
    np.testing.assert_allclose(found, joint_positions(clip), atol=1e-3)


def test_a_round_trip_keeps_the_angles_as_they_were(path):
    clip = read(path, TEXT.replace("4 0 0 0 90", "4 725 100 -190 90"))
    write_bvh(path, clip)
    back = read_bvh(path)
    assert back.skeleton.names == clip.skeleton.names
    np.testing.assert_array_equal(
        back.values[:, [back.channels.index(name) for name in clip.channels]], clip.values
    )


def test_what_bvh_cannot_hold_is_refused(path):
    clip = read(path, TEXT.replace("90 2", "90 -1.#IND00"))
    for bad, cause in [
        (clip, "gaps.*Hips_tz"),
        (clip.replace(rate=None), "rate"),
        (as_points(clip), "rotations"),
    ]:
        with pytest.raises(InputError, match=cause):
            write_bvh(path, bad)


@pytest.mark.filterwarnings("ignore::latentmotion.errors.DataWarning")
@settings(quick, max_examples=300)
@given(st.integers(0, len(TEXT)), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_file_is_refused_or_gives_no_more_than_it_holds(path, at, lost, junk):
    path.write_bytes(TEXT[:at].encode() + junk + TEXT[at + lost :].encode())
    try:
        clip = read_bvh(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert joint_positions(clip).shape[0] <= 3


@pytest.mark.parametrize(
    ("name", "frames", "rate"),
    [
        ("axis_neuron_test", 2156, 125),
        ("cmu_10_01", 802, 120),
        ("walk01", 101, 24),
        ("xsens_test_mocap", 112, 60),
    ],
)
def test_real_files(data_dir, path, name, frames, rate):
    source = data_dir / f"formats/bvh/{name}.bvh"
    clip = read_bvh(source)
    assert (len(clip), clip.rate, clip.skeleton.up) == (frames, rate, "y")
    np.testing.assert_array_equal(clip.values, np.loadtxt(source.read_text().strip().splitlines()[-frames:]))
    write_bvh(path, clip[:20])
    assert read_bvh(path).skeleton == clip.skeleton
