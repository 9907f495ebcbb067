import csv
import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm
from latentmotion.io.clock import rate_of
from latentmotion.io.reading import read_all

pytestmark = pytest.mark.filterwarnings("error::latentmotion.errors.DataWarning")

CLEAN = "time,Hüfte (mm),knee (°),force\n0.0,1200.5,-3.25,900\n0.02,1201.75,,1950\n0.04,1203.125,-1.5,1000\n"
VALUES = [[1200.5, -3.25, 900], [1201.75, np.nan, 1950], [1203.125, -1.5, 1000]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs under a title with numbers": "Trial 3 of 2024\n" + CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas between tabs": GERMAN.replace(";", "\t"),
    "decimal commas in quotes": "\n".join('"' + row.replace(";", '","') + '"' for row in GERMAN.splitlines()),
    "thousands points": GERMAN.replace(";12", ";1.2").replace(";1950", ";1.950"),
    "thousands spaces": GERMAN.replace(";12", ";1\u00a02"),
    "thousands commas": CLEAN.replace(",", "\t").replace("\t12", "\t1,2").replace("\t1950", "\t1,950"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "titles": "Gait lab,,,\n2024,,,\nSubject,3,,\n,,,\n" + CLEAN,
    "comments": "# exported today\n" + CLEAN.replace("\n0.02", "\n# a pause\n0.02"),
    "header as a comment": "# " + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n,,,\n",
    "separator hint": "sep=;\n" + GERMAN,
    "closing separators": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(",", "\u00a0,").replace(" ", "\u00a0"),
    "lined up with blanks": CLEAN.replace(",,", ",NaN,").replace(",", "   "),
    "upper case": CLEAN.upper(),
    "row of units": CLEAN.replace(" (mm),knee (°),force", ",knee,force\ns,mm,deg,-"),
    "spelt gap": CLEAN.replace(",,", ",#N/A,"),
    "minus sign": CLEAN.replace("-", "−"),
    "index of a data frame": "\n".join(f"{i or ''},{row}" for i, row in enumerate(CLEAN.splitlines())),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "take.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


def assert_is_the_clean_table(clip):
    assert_array_equal(clip.values, VALUES)
    assert [name.lower() for name in clip.channels] == ["hüfte", "knee", "force"]
    assert (clip.units, clip.rate) == (("mm", "deg", ""), 50)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(saved, way):
    assert_is_the_clean_table(lm.read(saved(SAVED_AS[way])))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(saved, encoding):
    assert_is_the_clean_table(lm.read(saved(GERMAN, encoding)))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("  1.5   2\n -3e1\t4\n", [[1.5, 2], [-30, 4]]),
        ("1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("1,5\n2,6\n", [[1, 5], [2, 6]]),
        ("My take\n1.5\t\t3\t\n4\t5\t6\t\n", [[1.5, np.nan, 3], [4, 5, 6]]),
        (",,3\n1,2,3\n4,5,6\n", [[np.nan, np.nan, 3], [1, 2, 3], [4, 5, 6]]),
        ("0,1,2\n0.5,0.25,1\n", [[0.5, 0.25, 1]]),
        ("7\n8\n", [[7], [8]]),
        (",0,1\n0,0.5,2\n1,1.5,3\n", [[0.5, 2], [1.5, 3]]),
        ("1,,,\n,2,,\n,,3,\n,,,4\n", np.where(np.eye(4), np.arange(1, 5), np.nan)),
    ],
)
def test_a_table_without_names_has_none_and_no_rate(saved, text, values):
    clip = lm.read(saved(text))
    assert_array_equal(clip.values, values)
    assert (clip.channels, clip.rate) == (None, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n7,8,9\n", "line 4: has 2 cells, where the table has 3"),
        ("a,b,c\n1,2,3\n4,5,6,7\n7,8,9\n", "line 3: has 4 cells"),
        ("a,b,c,\n1,2,3,\n4,6,\n7,8,9,\n", "line 3: has 2 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4: .* cut short"),
        ("1,2\n1,2,3\n4,5,6\n7,8,9\n", "line 1: has 2 cells"),
        ("a,b,c\n1,2,3\n4,oops,6\n7,8,9\n", "line 3: column 2 holds 'oops'"),
        ("a,b\noops,2\n4,5\n7,8\n", "line 2: column 1 holds 'oops'"),
        ("1,oops,3\n4,5,6\n7,8,9\n", "line 1: column 2 holds 'oops'"),
        ("a,b\n1,2\n3,4\n1_0,5\n6,7\n", "line 4: column 1 holds '1_0'"),
        ("a,b\n1.5 mm,2\n2.5 mm,3\n", "line 2: column 1 holds '1.5 mm'"),
        ("a,b\n1,2\n3,inf\n", "line 3: column 2 is infinite"),
        ('a,b,label\n1,2,x\n3,4,"y\n5,6,z\n', "line 3: a quotation mark"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "line 2: '1,234' may be a decimal or over a thousand"),
        ("time,a\n0,1\n0.1,2\n0.05,3\n", "line 4: the time goes backwards"),
        ("time,a\n0,1\n,2\n0.2,3\n", "line 3: has no value for 'time'"),
        ("frame,a\n0,1\n1,2\n2,3\n,6\n", "line 5: has no value for 'frame'"),
        ("a,b\n1,5,2,25\n3,5,4,75\n", "line 1: has 2 names for 4 columns; decimal commas"),
        ("Sample rate: 1,000 Hz\na\tb\n1.5\t2\n", "line 1: the rate '1,000 Hz' may be"),
        ("a,b\n", "no rows of numbers"),
        ("", "is empty"),
        ("a,b\n1,\0\n", "line 2: .* not text"),
    ],
)
def test_bad_tables_get_the_file_the_line_and_the_cause(saved, text, message):
    with pytest.raises(lm.InputError, match=rf"take\.csv.*{message}"):
        lm.read(saved(text))


@pytest.mark.parametrize(
    ("heading", "stamps", "rate"),
    [
        ("Time (ms)", [0, 10, 20], 100),
        ("time_ms", [0, 10, 20], 100),
        ("t_ms", [0, 10, 20], 100),
        ("time_usec", [0, 5000, 10000], 200),
        ("time_msec", [0, 0.5, 1], 2000),
        ("time_ms_since_start", [0, 0.5, 1], 2000),
        ("time_min", [0, 0.5 / 60, 1 / 60], 2),
        ("Time (h)", [0, 0.5 / 3600, 1 / 3600], 2),
        ("time_of_day", [45321, 45321.5, 45322], 2),
        ("us_time", [0, 0.5, 1], 2),
        ("timestamp", [45321.5 + i / 864_000 for i in range(3)], 10),
        ("time", [739000.5 + i / 864_000 for i in range(3)], 10),
        ("normalized time", [0, 0.5, 1], None),
        ("time [1/100 s]", [0, 0.5, 1], None),
        ("t", [5, 5.25, 5.5], 4),
        ("timestamp", [1700000000000, 1700000000020, 1700000000040], 50),
        ("time", ["2024-01-01T23:59:59.9", "2024-01-02T00:00:00.0", "2024-01-02T00:00:00.1"], 10),
        ("time", ["01/02/2024 11:59:59.5 PM", "02/02/2024 12:00:00.0 AM", "02/02/2024 12:00:00.5 AM"], 2),
        ("time", [0, 10, 20], None),
        ("Frame #", [1, 2, 3], None),
    ],
)
def test_clocks_are_not_channels_and_a_rate_is_never_guessed(saved, heading, stamps, rate):
    if not isinstance(stamps[0], str):
        stamps = [stamps[0] + i * (stamps[1] - stamps[0]) for i in range(12)]
    clip = lm.read(saved(f"{heading},a\n" + "".join(f"{stamp},{i}.5\n" for i, stamp in enumerate(stamps))))
    assert (clip.channels, clip.rate) == (("a",), rate)


@pytest.mark.parametrize("rate", [25, 29.97, 30, 59.94, 60, 120, 240, 600, 750, 2000])
def test_the_rate_is_found_behind_stamps_rounded_to_milliseconds(rate):
    assert rate_of((np.arange(round(20 * rate)) / rate).round(3)) == rate


def test_lost_frames_show_in_the_times_and_leave_the_rate_alone(saved):
    frames = [0, 1, 2, 3, 7, 8, 9, 10]
    with pytest.warns(lm.DataWarning, match="skips 3 frames"):
        clip = lm.read(saved("frame,a\n" + "".join(f"{frame},0.5\n" for frame in frames)), rate=100)
    assert_allclose(clip.times * 100, frames)
    assert rate_of(clip.times) == 100


@pytest.mark.parametrize(
    "text",
    [
        "a;label\n1.234;left, right\n",
        "a;label\n1,234;04.03.2024\n",
        "a (deg)\n1,234\n0,5\n",
        "a\tlabel\n1.234\tx 1,5\n",
    ],
)
def test_only_numbers_settle_the_decimal_mark(saved, text):
    assert lm.read(saved(text)).values[0].tolist() == [1.234]


def test_measurements_with_the_names_of_counters_stay(saved):
    rows = np.random.default_rng(0).integers(0, 1000, (30, 3))
    clip = lm.read(saved("thumb,index,T\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)))
    assert_array_equal(clip.values, rows)


def test_a_time_column_without_a_name_is_pointed_out_and_can_be_chosen(saved):
    path = saved("".join(f"{i / 10} {np.sin(i)}\n" for i in range(20)))
    with pytest.warns(lm.DataWarning, match="time_column"):
        assert lm.read(path).values.shape == (20, 2)
    clip = lm.read(path, time_column=1)
    assert (clip.values.shape, clip.rate, clip.channels) == ((20, 1), 10, None)


def test_signals_beside_clocks_of_two_rates_are_not_put_on_one(saved):
    def table(rate):
        rows = (f"{i / 2000},1.5," + (f"{i / rate},2.5" if i < 40 * rate / 148 else ",") for i in range(300))
        return saved("X[s],EMG 1,X[s],ACC X\n" + "\n".join(rows))

    with pytest.raises(lm.InputError, match="column 1 is a clock at 2000 Hz, and column 3 one at 148 Hz"):
        lm.read(table(148))
    clip = lm.read(table(2000))
    assert (clip.channels, clip.rate) == (("EMG 1", "ACC X"), 2000)


def test_a_counter_that_wraps_shows_lost_frames_and_one_that_goes_back_is_reported(saved):
    with pytest.warns(lm.DataWarning, match="skips 2 frames"):
        clip = lm.read(saved("packet,a\n" + "".join(f"{n},0.5\n" for n in (254, 255, 0, 1, 4, 5))), rate=10)
    assert_allclose(clip.times, [0, 0.1, 0.2, 0.3, 0.6, 0.7])
    with pytest.warns(lm.DataWarning, match="line 7: the frame number goes back"):
        lm.read(saved("frame,a\n" + "".join(f"{n % 5},0.5\n" for n in range(10))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n#####,3\n4,5\n", "line 3: begins like a comment"),
        ("a,b\n1.5;2;3\n4.5;5;6\n", "line 1: is taken for a title"),
        ('a\n1.5\n""\n2.5\n', "line 3: an empty row"),
        ("a,activity,class\n1.5,walk,0\n2.5,walk,1\n", "left out.*'class'"),
    ],
)
def test_no_row_or_column_is_left_out_in_silence(saved, text, message):
    with pytest.warns(lm.DataWarning, match=message):
        assert len(lm.read(saved(text))) == 2


@pytest.mark.parametrize(
    ("cells", "label", "by_frame"),
    [
        (["none", "none"], "none", None),
        (["1", "1.0"], "1", None),
        (["NA", "walk", "NaN", "null"], None, ["", "walk", "", "null"]),
    ],
)
def test_a_gap_is_no_action_but_the_null_class_is_one(saved, cells, label, by_frame):
    clip = lm.read(saved("a,label\n" + "".join(f"0.5,{cell}\n" for cell in cells)))
    assert (clip.label, by_frame and clip.frame_labels.tolist()) == (label, by_frame)


def test_a_rate_in_kilohertz(saved):
    assert lm.read(saved("Sample rate: 1.5 kHz\na,b\n1,2\n3,4\n")).rate == 1500


def test_empty_rows_in_a_run_are_lost_frames(saved):
    assert_array_equal(lm.read(saved("a,b\n1,2\n,\n,\n3,4\n,\n")).values[:, 0], [1, np.nan, np.nan, 3])
    with pytest.warns(lm.DataWarning, match="line 3: an empty row"):
        assert len(lm.read(saved("a,b\n1,2\n,\n3,4\n"))) == 2


def test_names_over_axes_and_a_stated_rate(saved):
    clip = lm.read(saved("FREQUENCY\t200\n\tHip\t\tToe\t\nFrame\tX\tY\tX\tY\n1\t1\t2\t3\t4\n2\t1\t2\t3\t4\n"))
    assert (clip.channels, clip.rate) == (("Hip_x", "Hip_y", "Toe_x", "Toe_y"), 200)


def test_a_row_per_frame_and_point_becomes_a_row_per_frame(saved):
    clip = lm.read(saved("frame,keypoint,x,y\n0,nose,1,2\n0,ear,3,4\n1,ear,7,8\n"))
    assert clip.channels == ("nose_x", "nose_y", "ear_x", "ear_y")
    assert_array_equal(clip.values, [[1, 2, 3, 4], [np.nan, np.nan, 7, 8]])


def test_a_long_table_splits_where_a_take_begins(saved):
    takes = [("7", "walk", 1), ("7", "run", 1), ("7", "run", 2), ("bo", "walk", 1), ("7", "Walk", 3)]
    rows = [
        f"{who},{what},{take},{i / 10},{n}.5\n" for n, (who, what, take) in enumerate(takes) for i in range(3)
    ]
    path = saved("subject,action,trial,time,a\n" + "".join(rows))
    clips = read_all(path)
    assert [(clip.group, clip.label, len(clip), clip.rate) for clip in clips] == [
        (who, what.lower(), 3, 10) for who, what, _ in takes
    ]
    assert [clip.values[0, 0] for clip in clips] == [0.5, 1.5, 2.5, 3.5, 4.5]
    with pytest.raises(lm.InputError, match="holds 5 recordings"):
        lm.read(path)


def test_columns_can_be_given_their_roles(saved):
    path = saved("nr,phase,a,note\n1,up,0.5,x\n1,down,1.5,x\n2,up,2.5,x\n")
    with pytest.warns(lm.DataWarning, match="left out.*'note'"):
        first, second = read_all(path, sequence_column="NR", label_column="phase")
    assert (list(first.frame_labels), second.label, first.channels) == (["up", "down"], "up", ("a",))
    with pytest.raises(lm.InputError, match="no column 'who'"):
        read_all(path, group_column="who")


def test_a_rate_that_is_given_never_overrules_the_file(saved):
    with pytest.warns(lm.DataWarning, match="keeps the 50 Hz"):
        assert lm.read(saved(CLEAN), rate=30).rate == 50


NAMES = st.text("abTt=+-@;,\"' #1_ü/", min_size=1, max_size=6).filter(lambda name: name == name.strip())
NUMBERS = st.floats(allow_infinity=False)


@given(
    values=arrays(float, st.tuples(st.integers(1, 6), st.just(3)), elements=NUMBERS),
    names=st.lists(
        NAMES | st.sampled_from(["time", "label", "frame", "x (m)"]), min_size=3, max_size=3, unique=True
    ),
    label=NAMES,
    suffix=st.sampled_from([".csv", ".tsv", ".npz", ".mot"]),
)
@example(values=np.zeros((1, 3)), names=["#a'", "'", "'b'"], label="'", suffix=".csv")
def test_what_is_written_reads_back(tmp_path_factory, values, names, label, suffix):
    path = tmp_path_factory.getbasetemp() / f"round{suffix}"
    lm.write(path, lm.Recording(values, names, ["m", "", "deg"], rate=120, label=label))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        clip = lm.read(path, rate=120)
    assert_array_equal(clip.values, values)
    assert (clip.channels, clip.units, clip.rate) == (tuple(names), ("m", "", "deg"), 120)
    assert suffix == ".mot" or clip.label == label


@pytest.mark.parametrize("separator", [",", ";"])
def test_no_written_name_or_label_is_a_formula(tmp_path, separator):
    names = ["=1+1", "+a", "-a", "@SUM(A1)", " =a", "\t=a", "a;=b", "a\n=b"]
    lm.write(tmp_path / "a.csv", lm.Recording(np.ones((1, 8)), names, label="=cmd()", group="-x"))
    with (tmp_path / "a.csv").open() as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_labels_per_frame_and_controls_survive(tmp_path):
    clip = lm.Recording(np.eye(2), ["a", "b"], frame_labels=["up", "down"], controls=[0.5, 1.5])
    for name in ("a.csv", "a.npz"):
        lm.write(tmp_path / name, clip)
        back = lm.read(tmp_path / name)
        assert (list(back.frame_labels), back.controls.tolist()) == (["up", "down"], [[0.5], [1.5]])
        assert back.channels == ("a", "b")


@pytest.mark.parametrize("name", ["a.csv", "a.npz"])
def test_frames_without_a_label_stay_so(tmp_path, name):
    lm.write(tmp_path / name, lm.Recording(np.eye(3), frame_labels=[None, "up", None]))
    assert lm.read(tmp_path / name).frame_labels.tolist() == ["", "up", ""]


def test_a_refused_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "a.trc"
    path.write_text("earlier")
    with pytest.raises(lm.InputError, match="only points"):
        lm.write(path, lm.Recording(np.eye(2), ["a", "b"], rate=10))
    with pytest.raises(lm.InputError, match=r"kind '\.fbx'"):
        lm.write(tmp_path / "a.fbx", np.eye(2))
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "earlier")
