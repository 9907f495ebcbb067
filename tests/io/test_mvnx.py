import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentmotion.errors import DataWarning, InputError
from latentmotion.io.mocap.bvh import read_bvh
from latentmotion.io.mocap.bvh_writer import write_bvh
from latentmotion.io.mocap.mvnx import read_mvnx
from latentmotion.motion.kinematics import joint_positions

HEAD = """<?xml version="1.0"?>
<mvnx xmlns="http://www.xsens.com/mvn/mvnx" version="4">
<subject frameRate="240">
<segments><segment label="Pelvis"/><segment label="RightUpperLeg"/></segments>
<frames>
<frame type="tpose"><orientation>1 0 0 0 1 0 0 0</orientation><position>0 0 9 0 0 9</position></frame>
"""
TAIL = "</frames></subject></mvnx>\n"
FRAME = '<frame index="{}" type="normal">\n<orientation>{}</orientation>\n<position>{}</position>\n</frame>\n'
# The thigh is raised forward by a quarter turn.
TEXT = HEAD + "".join(FRAME.format(i, "1 0 0 0 0.5 0 -0.5 0", f"{i} 0 1 {i} -0.1 1") for i in range(3)) + TAIL
REAL = ["kicking-003", "test_mocap"]
quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("mvnx") / "take.mvnx"


def read(path, text, encoding="utf-8", **options):
    path.write_bytes(text.encode(encoding))
    return read_mvnx(path, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_mandatory_fields_give_joint_angles_and_a_skeleton(path, encoding):
    clip = read(path, TEXT, encoding)
    assert clip.channels[-4:] == ("Pelvis_qz", "jRightHip_rx", "jRightHip_ry", "jRightHip_rz")
    assert (len(clip), clip.rate, clip.skeleton.up, clip.units[0], clip.units[-1]) == (
        3,
        240,
        "z",
        "m",
        "deg",
    )
    np.testing.assert_allclose(clip.values[2], [2, 0, 1, 1, 0, 0, 0, 0, 0, 90], atol=1e-9)
    np.testing.assert_allclose(joint_positions(clip)[2], [[2, 0, 1], [2, -0.1, 1]])


def test_frame_indices_give_gaps_and_the_rate(path):
    with pytest.warns(DataWarning, match="2 frames are absent"):
        assert np.isnan(read(path, TEXT.replace('index="2"', 'index="4"')).values[:, 0]).tolist() == [
            0,
            0,
            1,
            1,
            0,
        ]
    assert read(path, TEXT.replace('index="2"', 'index="8"').replace('index="1"', 'index="4"')).rate == 60


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-50], "line 17: the file is cut"),
        (TEXT.replace("1 0 1 1 -0.1 1", "1 0 1 1 -0.1"), "line 13: the row has 5 numbers, where 6"),
        (TEXT.replace("1 0 1 1 -0.1 1", "1 0 1 x -0.1 1"), "line 13: 'x' is not a number"),
        (
            TEXT.replace("<mvnx", '<!DOCTYPE m [<!ENTITY a "1"><!ENTITY b "&a;&a;">]><mvnx'),
            "line 2: XML entities",
        ),
        (TEXT.replace("<mvnx", '<!DOCTYPE m [<!ENTITY a SYSTEM "other.txt">]><mvnx'), "line 2: XML entities"),
        (TEXT.replace('version="4"', 'version="2"'), "version 2 is too old"),
        (TEXT.replace('index="2"', 'index="4000000000"'), "line 15: frame 4000000000 cannot follow"),
        pytest.param(HEAD + "<a>" * 1_000_000, "line 7: elements are nested", id="deep"),
        (HEAD + TAIL, "no frames of motion"),
        ("<html/>", "not an MVNX file"),
    ],
)
def test_damage_is_named_by_line(path, text, message):
    with pytest.raises(InputError, match=f"take.mvnx.*{message}"):
        read(path, text)


def test_a_field_that_is_absent_lists_the_others(path):
    with pytest.raises(InputError, match="'velocity'; their fields are orientation, position"):
        read(path, TEXT, field="velocity")


def test_memory_follows_the_result_and_not_the_file(path):
    ballast = f"<velocity>{'0.000001 ' * 2000}</velocity></frame>"
    frames = "".join(
        FRAME.format(i, "1 0 0 0 1 0 0 0", "0 0 1 0 0 1").replace("</frame>", ballast) for i in range(1500)
    )
    path.write_text(HEAD + frames + TAIL)
    tracemalloc.start()
    clip = read_mvnx(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(clip) == 1500 and peak < path.stat().st_size / 4


@settings(quick, max_examples=30)
@given(st.lists(st.lists(st.floats(-1e6, 1e6), min_size=6, max_size=6), min_size=1, max_size=4))
def test_positions_are_read_exactly(path, rows):
    frames = "".join(
        FRAME.format(i, "1 0 0 0 1 0 0 0", " ".join(map(str, row))) for i, row in enumerate(rows)
    )
    np.testing.assert_array_equal(read(path, HEAD + frames + TAIL, field="position").values, rows)


@pytest.mark.filterwarnings("ignore::latentmotion.errors.DataWarning")
@quick
@given(st.integers(0, len(TEXT)), st.integers(0, 12), st.binary(max_size=2))
def test_a_damaged_file_is_refused_or_keeps_its_channels_named(path, at, lost, junk):
    path.write_bytes(TEXT[:at].encode() + junk + TEXT[at + lost :].encode())
    try:
        clip = read_mvnx(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert len(set(clip.channels)) == clip.values.shape[1]


def test_kicking_reproduces_its_text_export(data_dir):
    values = read_mvnx(data_dir / "formats/mvnx/kicking-003.mvnx", field="position,centerOfMass").values
    centred = (values[:, :69] - np.tile(values[:, 69:], 23))[::7][:70] / 1.003547
    np.testing.assert_allclose(centred, np.loadtxt(data_dir / "folders/xsens/kicking/record2.txt"), atol=1e-6)


def test_both_versions_have_the_same_channels(data_dir):
    old, new = (read_mvnx(data_dir / f"formats/mvnx/{name}.mvnx") for name in REAL)
    assert old.channels == new.channels and len(old.channels) == 73 and (old.rate, new.rate) == (240, 60)


@pytest.mark.parametrize("name", REAL)
def test_joint_angles_put_the_segments_where_the_file_does(data_dir, path, name):
    source = data_dir / f"formats/mvnx/{name}.mvnx"
    clip, recorded = read_mvnx(source), joint_positions(read_mvnx(source, field="position"))
    segments = 23 if name == "kicking-003" else 15  # the other was recorded without leg sensors
    # The spine is rigid. Elsewhere, MVN lets segments slide a little about their joints.
    np.testing.assert_allclose(joint_positions(clip)[:, :7], recorded[:, :7], atol=1e-5)
    np.testing.assert_allclose(joint_positions(clip)[:, :segments], recorded[:, :segments], atol=2e-3)
    write_bvh(path.with_suffix(".bvh"), clip)
    back = read_bvh(path.with_suffix(".bvh"))
    order = [back.skeleton.names.index(joint) for joint in clip.skeleton.names]
    assert back.skeleton.up == "z"
    np.testing.assert_allclose(joint_positions(back)[:, order], joint_positions(clip), atol=1e-7)


@pytest.mark.parametrize("name", REAL)
def test_computed_joint_angles_match_the_exported_ones(data_dir, path, name):
    source = data_dir / f"formats/mvnx/{name}.mvnx"
    bare = re.sub(r"<(jointAngle|joints|points)>.*?</\1>", "", source.read_text(), flags=re.DOTALL)
    exported, computed = read_mvnx(source), read(path, bare)
    assert computed.channels == exported.channels
    np.testing.assert_allclose(computed.values[:, :49], exported.values[:, :49], atol=0.01)
    np.testing.assert_allclose(computed.skeleton.offsets[:15], exported.skeleton.offsets[:15], atol=2e-3)


@pytest.mark.parametrize("name", REAL)
def test_every_field_has_named_channels(data_dir, name):
    source = data_dir / f"formats/mvnx/{name}.mvnx"
    last = re.findall(r"<(\w+)>([^<]+)</", source.read_text().rpartition("<frame ")[2])
    clip = read_mvnx(source, field=",".join(field for field, _ in last))
    np.testing.assert_array_equal(clip.values[-1], [float(word) for _, text in last for word in text.split()])
    assert not any(channel[-1].isdigit() for channel in clip.channels)
