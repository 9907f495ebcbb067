import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentmotion.errors import DataWarning, InputError
from latentmotion.io.mocap.c3d import read_c3d
from latentmotion.io.mocap.c3d_writer import write_c3d
from latentmotion.motion.kinematics import joint_positions
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Joint, Skeleton

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("c3d") / "take.c3d"


@pytest.fixture
def ezc3d():
    return pytest.importorskip("ezc3d")


def markers(names, frames=4, rate=100):
    values = np.random.default_rng(0).integers(1, 999, (frames, 3 * len(names))) / 4
    return Recording(values, [f"{name}_{axis}" for name in names for axis in "xyz"], "mm", rate)


def integer_file(processor=84, frames=3, long_frames=None):
    """One marker at (10, 20, 30) mm, invalid in the second frame, and an analog one at twice the rate."""
    order = ">" if processor == 86 else "<"

    def real(number):
        packed = struct.pack(order + "f", number * (4 if processor == 85 else 1))
        return packed[2:] + packed[:2] if processor == 85 else packed

    def record(group, name, body=b""):
        return struct.pack(f"{order}bb{len(name)}sh", len(name), group, name, len(body) + 3) + body + b"\0"

    parameters = [
        bytes([1, 80, 1, processor]),
        record(-1, b"POINT"),
        record(1, b"LABELS", b"\xff\x02\x04\x01Heel"),
        record(1, b"UNITS", b"\xff\x01\x02mm"),
        record(1, b"LONG_FRAMES", b"\x04\x00" + real(long_frames)) if long_frames else b"",
        record(2, b"USED", b"\x02\x00" + struct.pack(order + "h", 1)),
        record(2, b"OFFSET", b"\x02\x01\x01" + struct.pack(order + "h", 100)),
        record(2, b"SCALE", b"\x04\x01\x01" + real(0.25)),
        record(2, b"GEN_SCALE", b"\x04\x00" + real(2)),
        record(-2, b"ANALOG"),
    ]
    header = struct.pack(order + "2B5H", 2, 80, 1, 2, 1, min(frames, 65535), 0)
    header += real(0.5) + struct.pack(order + "2H", 3, 2) + real(50)
    rows = np.tile([20, 40, 60, 0, 102, 96], (frames, 1))
    rows[1, 3] = -1
    return (
        header.ljust(512, b"\0")
        + b"".join(parameters).ljust(512, b"\0")
        + rows.astype(order + "i2").tobytes()
    )


def read(path, data, **options):
    path.write_bytes(data)
    return read_c3d(path, **options)


@pytest.mark.parametrize("processor", [84, 85, 86])
def test_integer_files_of_intel_dec_and_mips(path, processor):
    points, analog = (read(path, integer_file(processor), field=field) for field in (None, "analog"))
    assert (points.channels, points.units, points.rate) == (("Heel_x", "Heel_y", "Heel_z"), ("mm",) * 3, 50)
    np.testing.assert_array_equal(points.values, [[10, 20, 30], [np.nan] * 3, [10, 20, 30]])
    assert analog.rate == 100 and analog.values.ravel().tolist() == [1, -2] * 3
    both = read_c3d(path, field="points,analog")
    assert (both.values.shape, both.rate) == ((3, 4), 50)


@pytest.mark.parametrize("long_frames", [None, 70_000])
def test_more_frames_than_the_header_can_count(path, long_frames):
    data = integer_file(frames=70_000, long_frames=long_frames)
    assert len(read(path, data + bytes(-len(data) % 512))) == 70_000


def test_cut_stale_and_absurd_files(path):
    with pytest.raises(InputError, match=r"take.c3d, byte \d+: the file is cut in frame 3"):
        read(path, integer_file()[:-3])
    with pytest.raises(InputError, match="the file is cut"):
        read(path, integer_file()[:540])
    with pytest.raises(InputError, match="claims 4000000000 frames"):
        read(path, integer_file(long_frames=4e9))
    with pytest.warns(DataWarning, match="says 100 frames; the 2"):
        assert len(read(path, integer_file(frames=100)[:1048].ljust(1536, b"\0"))) == 2


def test_300_markers_keep_their_names(path):
    clip = markers([f"Ann:M {i}" for i in range(300)], rate=59.94)
    write_c3d(path, clip)
    back = read_c3d(path)
    assert (back.channels, back.units, back.rate) == (clip.channels, clip.units, 59.94)
    np.testing.assert_array_equal(back.values, clip.values)


def test_gaps_are_flagged_and_the_origin_is_no_gap(path):
    clip = markers(["a", "b"])
    clip.values[1, 0], clip.values[2, 3:] = np.nan, 0
    write_c3d(path, clip)
    assert np.argwhere(np.isnan(read_c3d(path).values)).tolist() == [[1, 0], [1, 1], [1, 2]]


@pytest.mark.parametrize(("n_points", "n_analog"), [(2, 0), (2, 3), (0, 2), (300, 300)])
def test_ezc3d_reads_what_we_write(ezc3d, path, n_points, n_analog):
    names, others = [f"m{i}" for i in range(n_points)], [f"emg {i}" for i in range(n_analog)]
    points, analog = (np.random.default_rng(0).integers(1, 999, (5, n)) / 4 for n in (3 * n_points, n_analog))
    points[1, :3] = np.nan
    channels = [*(f"{name}_{axis}" for name in names for axis in "xyz"), *others]
    units = ["mm"] * 3 * n_points + ["V"] * n_analog
    write_c3d(
        path, Recording(np.hstack([points, analog]), channels, units, 50).replace(times=2 + np.arange(5) / 50)
    )
    file = ezc3d.c3d(str(path))
    np.testing.assert_array_equal(file["data"]["points"][:3].T, points.reshape(5, n_points, 3))
    np.testing.assert_array_equal(file["data"]["analogs"].T.reshape(5, n_analog), analog)
    assert (list(file.c3d_swig.pointNames()), list(file.c3d_swig.channelNames())) == (names, others)
    assert [file["header"]["points"][key] for key in ("first_frame", "frame_rate")] == [100, 50]


def test_angles_stored_as_points_keep_their_unit_and_other_channels_are_analog(path):
    clip = markers(["LKNE", "LKneeAngles", "EMG"]).take_channels(range(7))
    clip = clip.replace(units=["mm"] * 3 + ["deg"] * 3 + ["mV"], times=0.5 + np.arange(4) / 100)
    write_c3d(path, clip)
    back = read_c3d(path)
    assert (back.channels, back.units) == (clip.channels, clip.units)
    assert read_c3d(path, field="analog").channels == ("EMG_x",)
    np.testing.assert_array_equal(back.values, clip.values)
    np.testing.assert_allclose(back.times, clip.times)


def test_a_file_without_points_is_explained(path):
    clip = Recording(np.arange(6.0).reshape(3, 2), ["biceps", "triceps"], "V", 1000)
    write_c3d(path, clip)
    with pytest.warns(DataWarning, match="no points; its analog"):
        back = read_c3d(path)
    assert back.rate == 1000 and back.values.tolist() == clip.values.tolist()
    with pytest.raises(InputError, match="has no point channels"):
        read_c3d(path, field="points")


def test_a_skeleton_is_written_as_its_joint_positions(path):
    body = Skeleton(
        [Joint.euler("Hips", -1, (0, 0, 0), "ZXY", moves=True), Joint("Head", 0, (0, 1, 0))], unit="m"
    )
    clip = Recording(markers("ab").values, body.channels, ["m"] * 3 + ["deg"] * 3, 30, skeleton=body)
    write_c3d(path, clip)
    np.testing.assert_allclose(read_c3d(path).values.reshape(4, 2, 3), joint_positions(clip), rtol=1e-6)


def test_a_long_take_survives_writing(path):
    clip = markers(["a"], frames=66_000)
    write_c3d(path, clip)
    np.testing.assert_array_equal(read_c3d(path).values, clip.values)


@settings(quick, max_examples=30)
@given(
    st.lists(st.from_regex(r"[A-Za-zü:.=*]{1,6}", fullmatch=True), min_size=1, unique=True),
    st.integers(1, 40),
)
def test_write_then_read(path, names, frames):
    clip = markers(names, frames)
    write_c3d(path, clip)
    back = read_c3d(path)
    assert back.channels == clip.channels and back.values.tolist() == clip.values.tolist()


@pytest.mark.filterwarnings("ignore::latentmotion.errors.DataWarning")
@quick
@given(
    st.dictionaries(st.integers(0, 24) | st.integers(512, 680), st.integers(0, 255)),
    st.sampled_from([None, "analog"]),
)
def test_a_damaged_file_is_refused_or_gives_no_more_than_it_holds(path, changes, field):
    data = bytes(changes.get(at, byte) for at, byte in enumerate(integer_file()))
    try:
        clip = read(path, data, field=field)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert 0 < clip.values.size < len(data)


@pytest.mark.filterwarnings("ignore:.*says 1149 frames")
@pytest.mark.parametrize(
    "name", ["Vicon", "Optotrak", "kinematics_tennis_serve_2players", "kinematics_tennis_serve_nan"]
)
def test_real_files_agree_with_ezc3d(ezc3d, data_dir, name):
    source = data_dir / f"formats/c3d/{name}.c3d"
    clip, expected = read_c3d(source), ezc3d.c3d(str(source))
    np.testing.assert_array_equal(clip.values.reshape(len(clip), -1, 3), expected["data"]["points"][:3].T)
    assert [name[:-2] for name in clip.channels[::3]] == expected["parameters"]["POINT"]["LABELS"]["value"]
    if name == "Vicon":
        np.testing.assert_allclose(read_c3d(source, field="analog").values, expected["data"]["analogs"][0].T)
