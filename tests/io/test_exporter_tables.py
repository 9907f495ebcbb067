import csv
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm
from latentmotion.io.reading import read_all
from latentmotion.motion.kinematics import joint_positions

pytestmark = pytest.mark.filterwarnings("error::latentmotion.errors.DataWarning")
GAP = np.nan

EXPORTS = {
    "a.trc": """PathFileType,4,(X/Y/Z),a.trc
DataRate,CameraRate,NumFrames,NumMarkers,Units,OrigDataRate,OrigDataStartFrame,OrigNumFrames
60.00,60.00,3,2,mm,60.00,1,3
Frame#,Time,R.ASIS,,,Left Toe,,
,,X5,Y5,Z5,X6,Y6,Z6

1,0.000,1.5,2,3,4,5,6
2,0.017,,,,4.5,5,6
3,0.033,1,2,3,4,5,6.5
""",
    "a.mot": """Coordinates
version=1
nRows=2
nColumns=4
inDegrees=yes
endheader
time,pelvis_tx,knee_angle_r,ground_force_vy
0.50,0.25,10,700
0.51,0.26,11,710
""",
    "motive.csv": """Format Version,1.24,Export Frame Rate,120.000000,Total Exported Frames,2,\
Rotation Type,XYZ,Length Units,Millimeters

,Type,Bone,Bone,Bone,Bone,Bone,Bone,Bone,Bone Marker,Marker
,Name,Hip,Hip,Hip,Hip,Hip,Hip,Hip,M,M
,ID,1,1,1,1,1,1,1,2,3
,Parent,Root,Root,Root,Root,Root,Root,Root,,
,,Rotation,Rotation,Rotation,Position,Position,Position,Mean Marker Error,Position,Position
Frame,Time (Seconds),X,Y,Z,X,Y,Z,,X,X
0,0.000000,10,20,30,1,2,3,0.1,7,8
1,0.008333,11,21,31,4,5,6,0.1,7.5,
""",
    "nexus.csv": """Devices
200
,,Plate - Force,
Frame,Sub Frame,Fx,Fz
,,N,N
11,0,1,5
11,1,2,5
12,0,3,5
12,1,4,5

Trajectories
100
,,Anna:LASI,,
Frame,Sub Frame,X,Y,Z
,,mm,mm,mm
11,0,1.5,2,3
12,0,,,
""",
    "dlc.csv": """scorer,net,net,net,net,net,net
individuals,m1,m1,m1,m2,m2,m2
bodyparts,nose,nose,nose,nose,nose,nose
coords,x,y,likelihood,x,y,likelihood
0,1.5,2,0.99,3,4,0.1
1,5,6,0.98,7,8,0.9
""",
    "captury.csv": """Recorded at,today,Recorded with,Captury Live
Frames,2
,,,LHandEndPositions,,,KneeAngles,,
Frame,Sub Frame,Annotations,X,Y,Z,X,Y,Z
,,,mm,mm,mm,deg,deg,deg
0,0,,1.5,2,3,0,0,0,10,20,30
1,0,start,4,5,6,0,0,0,11,21,31

Camera Calibration,Origin
Camera 1,1,2,3
""",
    "dot.csv": """DeviceTag:,left
OutputRate:,60Hz

PacketCounter,SampleTimeFine,Quat_W,Quat_X,Gyr_X,Status
1,4294960000,1,0,2.5,0
2,9371,0,1,3.5,0
""",
    "mt.txt": """// Update Rate: 100.0Hz
PacketCounter,SampleTimeFine,Year,Quat_q0,Gyr_X,Pressure
65535,,,1,2.5,
00000,,,0,3.5,
""",
}
EXPECTED = {
    "a.trc": (
        "R.ASIS_x|R.ASIS_y|R.ASIS_z|Left Toe_x|Left Toe_y|Left Toe_z",
        "mm|mm|mm|mm|mm|mm",
        60,
        [[1.5, 2, 3, 4, 5, 6], [GAP, GAP, GAP, 4.5, 5, 6], [1, 2, 3, 4, 5, 6.5]],
    ),
    "a.mot": ("pelvis_tx|knee_angle_r|ground_force_vy", "m|deg|N", 100, [[0.25, 10, 700], [0.26, 11, 710]]),
    "motive.csv": (
        "Hip_rx|Hip_ry|Hip_rz|Hip_x|Hip_y|Hip_z|Bone Marker M_x|M_x",
        "deg|deg|deg|mm|mm|mm|mm|mm",
        120,
        [[10, 20, 30, 1, 2, 3, 7, 8], [11, 21, 31, 4, 5, 6, 7.5, GAP]],
    ),
    "nexus.csv": ("LASI_x|LASI_y|LASI_z", "mm|mm|mm", 100, [[1.5, 2, 3], [GAP] * 3]),
    "dlc.csv": (
        "m1:nose_x|m1:nose_y|m2:nose_x|m2:nose_y",
        "px|px|px|px",
        None,
        [[1.5, 2, 3, 4], [5, 6, 7, 8]],
    ),
    "captury.csv": (
        "LHandEndPositions_x|LHandEndPositions_y|LHandEndPositions_z|KneeAngles_x|KneeAngles_y|KneeAngles_z",
        "mm|mm|mm|deg|deg|deg",
        None,
        [[1.5, 2, 3, 10, 20, 30], [4, 5, 6, 11, 21, 31]],
    ),
    "dot.csv": ("Quat_qw|Quat_qx|Gyr_X", "||deg/s", 60, [[1, 0, 2.5], [0, 1, 3.5]]),
    "mt.txt": ("Quat_qw|Gyr_X", "|rad/s", 100, [[1, 2.5], [0, 3.5]]),
}
EXPORTS["a.ts"] = "#note\n@timeStamps false\n@classLabel true Up down\n@data\n1,2,?:4,5,6:Up\n1,2:3,4:down\n"
EXPORTS["plain.csv"] = "trial,label,time,a,b\n1,x,0,1.5,2\n1,x,0.1,2.5,3\n2,y,0,3.5,4\n2,z,0.1,4.5,5\n"


def with_decimal_commas(text):
    rows = [
        [cell if "ASIS" in cell else cell.replace(".", ",") for cell in row.split(",")]
        for row in text.split("\n")
    ]
    return "\n".join(map(";".join, rows))


def padded_by_a_spreadsheet(text):
    return "".join(row + "," * (14 - row.count(",")) + "\r\n" for row in f"My take\n\n{text}".split("\n"))


@pytest.fixture
def saved(tmp_path):
    def save(name, text=None):
        (tmp_path / name).write_text(text or EXPORTS[name], newline="")
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    "resave",
    [str, str.upper, lambda text: text.replace(",", "\t"), with_decimal_commas, padded_by_a_spreadsheet],
)
def test_each_export_however_it_was_saved(saved, name, resave):
    channels, units, rate, values = EXPECTED[name]
    clip = lm.read(saved(name, resave(EXPORTS[name])))
    assert_array_equal(clip.values, values)
    assert ("|".join(clip.channels).lower(), "|".join(clip.units), clip.rate) == (
        channels.lower(),
        units,
        rate,
    )
    assert rate is None or np.allclose(np.diff(clip.times), 1 / rate, atol=1e-3)


def test_trc_with_spaces_and_a_stale_count(saved):
    text = EXPORTS["a.trc"].replace("Left Toe", "Toe").replace("2,0.017,,,,4.5,5,6\n3,0.033", "2,0.017")
    with pytest.warns(lm.DataWarning, match="line 3: the header says 3 frames; the 2 that"):
        clip = lm.read(saved("a.trc", text.replace(",", " ")))
    assert_array_equal(clip.values, [[1.5, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6.5]])


def test_a_trc_row_may_end_at_a_marker_unless_the_file_was_cut_there(saved):
    clip = lm.read(saved("a.trc", EXPORTS["a.trc"].replace("1.5,2,3,4,5,6", "1.5,2,3")))
    assert_array_equal(clip.values[0], [1.5, 2, 3, GAP, GAP, GAP])
    with pytest.raises(lm.InputError, match=r"line 9: .*cut short"):
        lm.read(saved("a.trc", EXPORTS["a.trc"].removesuffix(",4,5,6.5\n")))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.trc", "60.00,3,2", "60.00,9000000000,2", "line 3: the header claims 9000000000"),
        ("a.trc", "60.00,60.00", "fast,60.00", "line 3: the header has 'fast'"),
        ("a.trc", "Frame#", "", "line 9: the file ends without"),
        ("a.mot", "nRows=2", "nRows=9000000000", "line 3: the header claims"),
        ("a.mot", "endheader", "", "line 9: the file ends without"),
        ("a.mot", "0.26,11", "0.26", "line 9: has 3 cells"),
        ("nexus.csv", "1.5", "x", "line 16: column 3 holds 'x'"),
        ("a.ts", ":3,4:down", ":3,4", "line 6: .*cut short"),
        ("a.ts", "4,5,6", "4,5", "line 5: its channels have from 2 to 3"),
        ("a.ts", "4,5,6", "4,x,6", "line 5: 'x' is not a number"),
        ("a.ts", "1,2:3,4", "1,2", "line 6: has 1 channels"),
    ],
)
def test_damage_gets_the_file_the_line_and_the_cause(saved, name, old, new, message):
    with pytest.raises(lm.InputError, match=f"{name}, {message}"):
        read_all(saved(name, EXPORTS[name].replace(old, new)))


TRC = "PathFileType\t4\nDataRate\tNumFrames\tNumMarkers\tUnits\n100\t30\t2\tmm\n"
MARKERS = 100 * np.arange(1, 7) + np.arange(30)[:, None] / 2


def trc(names, step=0.01, values=MARKERS):
    rows = ("\t".join(map(str, [i, i * step, *row])) for i, row in enumerate(values.tolist()))
    return TRC + "\n".join([names, *rows])


@pytest.mark.parametrize(
    "text",
    [
        trc("Frame#\tTime\tA_x\tA_y\tA_z\tB_x\tB_y\tB_z"),
        trc("Frame\tTime\tA  B\n\t\tX1\tY1\tZ1\tX2\tY2\tZ2"),
        trc("Frame#\tTime\tA\tB", step=10),
        trc("Frame#\tTime\tA\tB", step=0),
    ],
    ids=["a name to an axis", "blanks between names", "milliseconds", "no times"],
)
def test_trc_as_scripts_write_it(saved, text):
    clip = lm.read(saved("a.trc", text))
    assert_array_equal(clip.values, MARKERS)
    assert (clip.channels[2:4], clip.rate, clip.times[1]) == (("A_z", "B_x"), 100, 0.01)


@pytest.mark.parametrize("suffix", [".trc", ".c3d"])
def test_a_marker_that_leaps_to_the_origin_is_hidden_and_one_that_passes_it_is_not(tmp_path, suffix):
    values = np.hstack([MARKERS[:, :3], MARKERS[:, 3:] - MARKERS[7, 3:]])
    values[4:6, :3] = 0
    names = [f"{marker}_{axis}" for marker in "AB" for axis in "xyz"]
    lm.write(tmp_path / f"a{suffix}", lm.Recording(values, names, "mm", rate=100))
    values[4:6, :3] = GAP
    with pytest.warns(lm.DataWarning, match="0, 0, 0: 'A'$"):
        assert_array_equal(lm.read(tmp_path / f"a{suffix}").values, values)


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        (
            "nexus.csv",
            {"Devices": "Gait Cycle Parameters\nSubject,Context\n" + "Anna,Left\n" * 20 + "Devices"},
        ),
        ("motive.csv", {"Hip,Hip,Hip,Hip,Hip,Hip,Hip,M,M": "Anna:Hip,,,,,,,Anna:M,Anna:M"}),
        (
            "dlc.csv",
            {"m1,m1,m1,m2,m2,m2": "m1,,,m2,,", "nose,nose,nose,": "nose,,,", "\n0,": "\nframe,,,,,,\n0,"},
        ),
        ("a.mot", {"time,pelvis_tx,knee_angle_r,": "time pelvis_tx knee_angle_r "}),
        ("dot.csv", {"OutputRate:,60Hz\n": ""}),
    ],
)
def test_other_versions_of_an_export(saved, name, edits):
    text = EXPORTS[name]
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    channels, _, rate, values = EXPECTED[name]
    clip = lm.read(saved(name, text))
    assert_array_equal(clip.values, values)
    assert ("|".join(clip.channels), clip.rate) == (channels, rate)


def test_an_old_mt_export_and_a_table_of_dot_takes(saved):
    old = lm.read(saved("mt.txt", "// Sample rate: 50.0Hz\nCounter\tAcc_X\tGyr_X\n65535\t1\t2\n0\t3\t4\n"))
    assert (old.units, old.times.tolist()) == (("m/s^2", "rad/s"), [0, 0.02])
    rows = "".join(f"{take},{i},{10**6 + 16667 * i},0.5\n" for take in "ab" for i in range(30))
    takes = read_all(saved("dot.csv", "trial,PacketCounter,SampleTimeFine,Acc_X\n" + rows))
    assert [(take.values.shape, take.rate) for take in takes] == [((30, 1), 60)] * 2


def test_nexus_sections_are_chosen_or_joined(saved):
    forces = lm.read(saved("nexus.csv"), field="Devices")
    assert (forces.rate, forces.channels) == (200, ("Plate - Force_Fx", "Plate - Force_Fz"))
    assert_allclose(forces.times, [0.1, 0.105, 0.11, 0.115])
    assert_allclose(lm.read(saved("nexus.csv"), field="all").values[:, 3:], [[1, 5], [3, 5]])
    with pytest.raises(lm.InputError, match="no section 'joints'"):
        lm.read(saved("nexus.csv"), field="Joints")


def test_unlikely_deeplabcut_points_become_gaps(saved):
    assert_array_equal(
        lm.read(saved("dlc.csv"), min_likelihood=0.5).values, [[1.5, 2, GAP, GAP], [5, 6, 7, 8]]
    )


def test_an_xsens_export_without_a_rate_gets_none(saved):
    path = saved("mt.txt", EXPORTS["mt.txt"].replace("Update Rate: 100.0Hz", "Firmware Version: 4.0.2"))
    assert (lm.read(path).rate, lm.read(path, rate=40).rate) == (None, 40)


def test_labels_added_to_an_xsens_export(saved):
    clip = lm.read(
        saved("dot.csv", EXPORTS["dot.csv"].replace("Status", "Activity").replace("3.5,0", "3.5,1"))
    )
    assert (clip.values.shape, list(clip.frame_labels)) == ((2, 3), ["0", "1"])


def test_a_force_in_a_file_of_degrees_is_no_angle(saved):
    assert lm.read(saved("a.mot", EXPORTS["a.mot"].replace("ground_force_vy", "Fy"))).units[2] == "N"


def test_a_storage_file_of_quaternions(saved):
    text = "DataRate=50.0\nDataType=Quaternion\nendheader\ntime\tpelvis\n0\t1,0,0,0\n0.02\t0.6,0.8,0,0\n"
    clip = lm.read(saved("imu.sto", text))
    assert (clip.channels, clip.rate) == (("pelvis_qw", "pelvis_qx", "pelvis_qy", "pelvis_qz"), 50)
    assert_array_equal(clip.values[1], [0.6, 0.8, 0, 0])


def test_ts_files_hold_labelled_recordings_of_any_length(saved):
    first, second = read_all(saved("a.ts"))
    assert_array_equal(first.values, [[1, 4], [2, 5], [GAP, 6]])
    assert (first.label, second.label, len(second)) == ("Up", "down", 2)
    stamps = "(2020-01-01 00:00:00,1),(2020-01-01 00:00:00.5,2):(2020-01-01 00:00:00.5,3):7.5"
    clip = lm.read(saved("b.ts", f"@timestamps true\n@targetlabel true\n@data\n{stamps}\n"))
    assert_array_equal(clip.values, [[1, GAP], [2, 3]])
    assert (clip.rate, clip.label) == (2, 7.5)


@given(arrays(float, st.tuples(st.integers(1, 5), st.just(6)), elements=st.floats(allow_infinity=False)))
def test_written_markers_read_back(tmp_path_factory, values):
    names = tuple(f"{name}_{axis}" for name in ("Anna:R.ASIS", "=left toe") for axis in "xyz")
    path = tmp_path_factory.getbasetemp() / "round.trc"
    lm.write(path, lm.Recording(values, names, "mm", rate=59.94))
    clip = lm.read(path)
    assert_array_equal(clip.values, values)
    assert (clip.channels, set(clip.units), clip.rate) == (names, {"mm"}, 59.94)


def test_a_skeleton_goes_to_trc_as_joint_positions(tmp_path):
    take = lm.datasets.simulate(n_performers=1, n_takes=1)[0]
    with warnings.catch_warnings(action="ignore", category=lm.DataWarning):
        lm.write(tmp_path / "a.trc", take)
    assert_allclose(lm.read(tmp_path / "a.trc").values, joint_positions(take).reshape(len(take), -1))


def test_mot_gets_the_units_that_opensim_assumes(tmp_path):
    clip = lm.Recording([[1500, 90, np.pi]], ["pelvis_tx", "knee", "hip"], ["mm", "deg", "rad"], rate=10)
    lm.write(tmp_path / "a.mot", clip)
    assert "inDegrees=yes" in (tmp_path / "a.mot").read_text()
    assert_allclose(lm.read(tmp_path / "a.mot").values, [[1.5, 90, 180]])


EDITS = st.tuples(
    st.floats(0, 1), st.integers(0, 30), st.sampled_from(["", "\n", ",", '"', "x", "-", ":", "9e999", "\t"])
)


@pytest.mark.parametrize("name", EXPORTS)
@given(edits=st.lists(EDITS, min_size=1, max_size=3), end=st.floats(0, 3))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, name, edits, end):
    text = EXPORTS[name]
    for place, n_lost, added in edits:
        at = int(place * len(text))
        text = text[:at] + added + text[at + n_lost :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(text[: int(end * len(text))])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lm.DataWarning)
        try:
            clips = read_all(path)
        except lm.InputError as error:
            assert name in str(error) and "\n" not in str(error)
        else:
            assert all(clip.values.size and not np.isinf(clip.values).any() for clip in clips)


# The shape, the rate, and a channel with its 0-based column and the line of its first value.
REAL = {
    "deeplabcut/*": ((7200, 12), None, "Front Paw R_y", 5, 4),
    "opensim/inverse_dyn.sto": ((92, 25), 100, "thorax_ty_force", 5, 8),
    "opensim/inverse_kin.mot": ((88, 25), 100, "thorax_tx", 4, 12),
    "opensim/markers.trc": ((93, 153), 100, "ASISr_y", 6, 7),
    "opensim/subject01_walk.trc": ((151, 123), 60, "L.ASIS_z", 7, 7),
    "opensim/subject01_walk_IK.mot": ((151, 10), 60, "lumbar_extension", 10, 12),
    "opensim/subject01_walk_grf.mot": ((1501, 18), 600, "ground_force_vy", 2, 8),
    "optitrack/*": ((934, 21), 100, "device03_qw", 13, 8),
    "other_csv/captury*": ((137, 169), None, "HeadEndPositions_y", 169, 6),
    "other_csv/freemocap*": ((235, 99), None, "body_nose_z", 2, 2),
    "vicon_csv/abridged*": ((2, 12), 100, "CL_E_x", 8, 18),
    "vicon_csv/pyomeca*": ((580, 153), 100, "Daphnee:ASISr_x", 26, 6),
    "xsens_sensor/LFemur*": ((195, 7), 60, "Quat_qw", 2, 13),
    "xsens_sensor/MT*": ((2432, 12), 100, "Acc_Y", 15, 7),
}


@pytest.mark.parametrize("pattern", REAL)
def test_real_exports(data_dir, pattern):
    shape, rate, channel, column, line = REAL[pattern]
    (path,) = (data_dir / "formats").glob(pattern)
    with warnings.catch_warnings(action="ignore", category=lm.DataWarning):
        clip = lm.read(path)
    lines = path.read_text().splitlines()[line - 1 :][: shape[0]]
    rows = csv.reader(lines, delimiter=max(",;\t", key=lines[0].count))
    assert (clip.values.shape, clip.rate) == (shape, rate)
    assert_array_equal(
        clip.values[:, clip.channels.index(channel)], [float(row[column] or "nan") for row in rows]
    )


def test_real_ts_files(data_dir):
    motions, vowels = (
        read_all(data_dir / f"formats/ts/{name}_TRAIN.ts") for name in ("BasicMotions", "JapaneseVowels")
    )
    assert (len(motions), motions[0].values.shape, motions[-1].label) == (40, (100, 6), "Badminton")
    assert (len(vowels), min(map(len, vowels)), max(map(len, vowels))) == (270, 7, 26)


@pytest.mark.parametrize("hidden", ["0.000", "NULL"])
@pytest.mark.parametrize("has_clock", [False, True])
def test_qualisys_markers_get_their_names_and_gaps(tmp_path, hidden, has_clock):
    lines = ["NO_OF_FRAMES\t2", "FREQUENCY\t200", "DATA_INCLUDED\t3D", "EVENT\tstep\t1\t0.0"]
    lines += ["MARKER_NAMES\tLASI\tR knee", "TRAJECTORY_TYPES\tMeasured\tMixed"]
    rows = ["1.5\t0.000\t3\t4\t5\t6", "7\t8\t9" + f"\t{hidden}" * 3]
    if has_clock:
        lines.append("Frame\tTime\t" + "".join(f"{name} {a}\t" for name in ("LASI", "R knee") for a in "XYZ"))
        rows = [f"{i + 1}\t{i / 200}\t{row}" for i, row in enumerate(rows)]
    (tmp_path / "a.tsv").write_text("\n".join([*lines, *rows, ""]))
    clip = lm.read(tmp_path / "a.tsv")
    assert (clip.channels[2:4], set(clip.units), clip.rate) == (("LASI_z", "R knee_x"), {"mm"}, 200)
    np.testing.assert_array_equal(clip.values, [[1.5, 0, 3, 4, 5, 6], [7, 8, 9, *[np.nan] * 3]])
