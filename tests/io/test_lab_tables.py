"""Tables as pandas, NumPy, R and pose trackers write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm
from latentmotion.io.clock import rate_of

pytestmark = pytest.mark.filterwarnings("error::latentmotion.errors.DataWarning")

ROWS = np.arange(40)
TIMES = ROWS / 100
VALUES = np.column_stack([10 + np.sin(40 * TIMES), 20 + np.cos(30 * TIMES), 30 + np.sin(50 * TIMES)]).round(4)
TABLE = pd.DataFrame(VALUES, columns=list("abc"))
TIMED = TABLE.set_index(pd.Index(TIMES, name="time"))


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, **options):
        (tmp_path / "take.csv").write_text(text)
        return lm.read_all(tmp_path / "take.csv", **options)

    return save_and_read


def saved_by_numpy(header, separator=" ", comment="# "):
    rows = (separator.join(map(str, row)) for row in np.column_stack([TIMES, VALUES]).tolist())
    return "\n".join([comment + header, *rows])


NAMED = {
    "index": (TABLE.to_csv(), None),
    "index with holes": (TABLE.set_index(ROWS**2).to_csv(), None),
    "index of fractions": (TABLE.set_index(TIMES).to_csv(), None),
    "index saved twice": (TABLE.assign(**{"Unnamed: 0.1": ROWS}).reset_index().reset_index().to_csv(), None),
    "index of dates": (TABLE.set_index(pd.date_range("2024", periods=40, freq="10ms")).to_csv(), 100),
    "midnight as a bare date": (
        TABLE.set_index(pd.date_range("2024", periods=40, freq="10ms"))
        .to_csv()
        .replace(" 00:00:00.000,", ","),
        100,
    ),
    "printed": (TIMED.reset_index().to_string(), 100),
    "R": ('"a" "b" "c"\n' + TABLE.set_index(ROWS + 1).to_csv(sep=" ", header=False), None),
    "commas in the header alone": (saved_by_numpy("time,a,b,c"), 100),
    "commas in the rows alone": (saved_by_numpy("time a b c", ","), 100),
    "units among blanks": (saved_by_numpy("time (s) a [deg] b [deg] c [deg]", comment=""), 100),
    "a stated rate": ("# fs = 100\n" + TABLE.to_csv(index=False), 100),
    "a second clock": (TIMED.assign(**{"header.stamp": 17e8 + TIMES, "header.seq": ROWS}).to_csv(), 100),
}
NAMED |= {name: (TIMED.rename_axis(name).to_csv(), 100) for name in ("capture_time", "elapsed", "X [s]")}
NAMED |= {name: (TABLE.rename_axis(name).to_csv(), None) for name in ("ITEM", "videoFrame", "id", "seq")}


@pytest.mark.parametrize("way", NAMED)
def test_no_index_or_clock_becomes_a_channel(read, way):
    text, rate = NAMED[way]
    (clip,) = read(text)
    assert_array_equal(clip.values, VALUES)
    assert (clip.channels, clip.rate) == (("a", "b", "c"), rate)


@pytest.mark.parametrize("name", ["T8_x", "t_x", "Index_x", "s", "N_y", "distance"])
def test_a_measurement_that_only_rises_stays(read, name):
    assert read(TABLE.assign(**{name: 3 * ROWS}).to_csv(index=False))[0].channels[-1] == name


def test_a_channel_that_looks_like_a_clock_survives_writing(tmp_path):
    clip = lm.Recording(np.column_stack([TIMES, ROWS, TIMES]), ["air_time", "count", "lag"], ["", "", "s"])
    lm.write(tmp_path / "a.csv", clip)
    back = lm.read(tmp_path / "a.csv")
    assert (back.channels, back.units, back.rate) == (clip.channels, clip.units, None)


@pytest.mark.parametrize("values", [VALUES, (100 * VALUES).astype(int)])
@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv(),
        lambda table: table.to_csv(index=False),
        lambda table: table.set_axis([1, 2, 3], axis=1).to_csv(index=False),
        lambda table: table.assign(label="walk").to_csv(index=False),
        lambda table: "My take\n" + table.to_csv(),
    ],
)
def test_numbered_columns_are_not_a_first_frame(read, values, save):
    assert_array_equal(read(save(pd.DataFrame(values)))[0].values, values)


def test_a_first_frame_that_counts_is_kept(read):
    values = np.arange(120).reshape(40, 3)
    assert_array_equal(read(pd.DataFrame(values).to_csv(index=False, header=False))[0].values, values)


def test_a_counter_without_a_heading_is_left_out(read):
    with pytest.warns(lm.DataWarning, match="column 1 numbers the rows"):
        assert_array_equal(read(TABLE.to_csv(header=False))[0].values, VALUES)


def test_bare_values_that_count_survive_writing(tmp_path):
    values = np.column_stack([ROWS, VALUES])
    lm.write(tmp_path / "a.csv", values)
    assert_array_equal(lm.read(tmp_path / "a.csv").values, values)


def test_headers_of_two_rows(read):
    table = pd.concat({"hip": TIMED, "knee": TIMED}, axis=1).rename(
        columns=dict(zip("abc", "XYZ", strict=True))
    )
    for text in (table.to_csv(), "time,hip,,,knee,,\n,X,Y,Z,X,Y,Z\n" + table.to_csv(header=False)):
        (clip,) = read(text)
        assert (clip.channels[2:4], clip.rate, len(clip)) == (("hip_z", "knee_x"), 100, 40)


@pytest.mark.parametrize(
    "table",
    [
        pd.concat({"one": TABLE, "two": TABLE}),
        pd.concat([TABLE.assign(trial=1), TABLE.assign(trial=2)]),
        pd.concat({1: TIMED, 2: TIMED}, names=["id"]),
        pd.concat({1: TABLE, 2: TABLE}, names=["sample_id", "step"]),
        pd.concat({"fast": TIMED, "slow": TIMED}, names=["condition"]),
    ],
)
def test_takes_that_follow_each_other(read, table):
    assert_array_equal([clip.values for clip in read(table.to_csv())], [VALUES, VALUES])


@pytest.mark.parametrize(("heading", "names"), [("track", "pq"), ("device", "pq"), ("id", (7, 8))])
def test_rows_that_take_turns_are_one_frame(read, heading, names):
    table = pd.concat({names[0]: TIMED, names[1]: TIMED + 1}, names=[heading]).sort_index(level="time")
    (clip,) = read(table.to_csv())
    assert_allclose(clip.values, np.hstack([VALUES, VALUES + 1]))
    assert (clip.channels[3], clip.rate) == (f"{names[1]}_a", 100)


def test_freemocaps_table_of_every_model_and_keypoint(read):
    points = [("body", "nose"), ("left_hand", "wrist"), ("right_hand", "wrist")]
    rows = [f"{i},,{model},{name},{i}.5,{n},\n" for i in range(4) for n, (model, name) in enumerate(points)]
    (clip,) = read("frame,timestamp,model,keypoint,x,y,reprojection_error\n" + "".join(rows))
    assert clip.channels[::2] == ("body:nose_x", "left_hand:wrist_x", "right_hand:wrist_x")
    assert clip.values[3].tolist() == [3.5, 0, 3.5, 1, 3.5, 2]


def test_a_coarse_clock_and_whole_readings_make_no_points(read):
    table = TABLE.assign(time=ROWS // 4 / 25, sensor=ROWS * 7 % 5 // 4, joint=ROWS // 20)
    (clip,) = read(table.to_csv(index=False))
    assert (clip.values.shape, clip.rate) == ((40, 5), 100)
    assert_allclose(clip.times, TIMES)


def test_true_and_false_are_one_and_zero(read):
    assert_array_equal(read(TABLE.assign(contact=ROWS > 9).to_csv())[0].values[:, 3], ROWS > 9)


def test_notes_beside_the_takes_are_no_take(tmp_path):
    TABLE.to_csv(tmp_path / "walk.csv")
    (tmp_path / "info.txt").write_text("age 31\nheight 180\nmass 72.5\n")
    with pytest.warns(lm.DataWarning, match=r"info\.txt.*left out"):
        assert len(lm.read_folder(tmp_path)) == 1


def test_late_stamps_are_not_lost_frames():
    assert rate_of(TIMES + np.random.default_rng(0).uniform(0, 0.006, 40)) == 100
