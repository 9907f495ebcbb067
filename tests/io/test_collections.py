import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm
from latentmotion.io.reading import read_all

pytestmark = pytest.mark.filterwarnings("error::latentmotion.errors.DataWarning")
TAKE = "a,b\n1.5,2\n3,4\n"


@pytest.fixture
def folder(tmp_path):
    def fill(*takes, **files):
        for name, text in (dict.fromkeys(takes, TAKE) | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return fill


def described(clips):
    return [(clip.label, clip.group, clip.rate) for clip in clips]


def test_sub_folders_are_labels_and_stray_files_do_no_harm(folder):
    strays = ["README.txt", ".DS_Store", "walk/._1.csv", "walk/~$a.xlsx", "__MACOSX/a.csv", "run/plot.png"]
    root = folder("walk/10.csv", "walk/2.CSV", "run/1.csv", *strays)
    (root / "walk/loop").symlink_to(root)
    clips = lm.read_folder(root)
    assert [clip.label for clip in clips] == ["run", "walk", "walk"]
    assert clips[1].source == str(root / "walk/2.CSV")


@pytest.mark.parametrize(
    ("name", "text"), [("b.fbx", "x"), ("notes.txt", "Recorded in 2024\n"), ("b.csv", "")]
)
def test_nothing_that_might_be_a_recording_is_skipped_in_silence(folder, name, text):
    with pytest.warns(lm.DataWarning, match=name):
        assert len(lm.read_folder(folder("a.csv", **{name: text}))) == 1


def test_a_broken_recording_an_empty_folder_and_a_wrong_path_are_errors(folder):
    with pytest.raises(lm.InputError, match="holds no recordings"):
        lm.read_folder(folder())
    with pytest.raises(lm.InputError, match="nowhere: does not exist"):
        lm.read_folder(folder() / "nowhere")
    with pytest.raises(lm.InputError, match=r"b\.csv, line 4"):
        lm.read_folder(folder("a.csv", **{"b.csv": TAKE + "5\n"}))


def test_a_pattern_reads_names_with_separators_in_the_label(folder):
    root = folder("S_ann_bent_fw_1_120.csv", "s_bo_kick_12_59.94.txt", "calibration.csv")
    with pytest.warns(lm.DataWarning, match=r"not matching.*calibration"):
        clips = lm.read_folder(root, pattern="S_{group}_{label}_{take}_{rate}")
    assert described(clips) == [("bent_fw", "ann", 120), ("kick", "bo", 59.94)]
    with pytest.raises(lm.InputError, match="no file matches"):
        lm.read_folder(root, pattern="{label}-{take}")
    with pytest.raises(lm.InputError, match=r"no field \{action\}"):
        lm.read_folder(root, pattern="{action}")


@pytest.mark.parametrize(
    ("name", "pattern"), [("s1_walk12", "{group}_{label}{take}"), ("s1walk12", "{group}{label}*")]
)
def test_fields_that_touch_part_at_a_number(folder, name, pattern):
    assert described(lm.read_folder(folder(f"{name}.csv"), pattern=pattern)) == [("walk", "s1", None)]


def test_a_label_or_group_is_one_however_each_file_spells_it(folder):
    by_frame = "a,label\n1.5,WALK\n2.5,run\n"
    root = folder("Walk_Ann.csv", "walk_ann.txt", "walk _ann.csv", **{"run_bo.csv": by_frame})
    clips = lm.read_folder(root, pattern="{label}_{group}")
    assert described(clips) == [("run", "bo", None), *[("walk", "ann", None)] * 3]
    assert clips[0].frame_labels.tolist() == ["walk", "run"]


def test_an_action_may_be_named_like_a_notice(folder):
    clips = lm.read_folder(folder("copying/1.csv", "write/citation 1.csv", "COPYING", "LICENSE-data.txt"))
    assert [clip.label for clip in clips] == ["copying", "write"]


def test_a_manifests_sequences_in_any_case_and_its_gaps(folder):
    files = {
        "data.csv": "seq,a\nA1,1.5\nA1,2\nB1,3\nB1,4\n",
        "list.csv": "seq,label,rate\na1,walk,50\nb1,NA,NA\n",
    }
    assert described(lm.read_folder(folder(**files))) == [("walk", None, 50), (None, None, None)]


def test_two_levels_of_folders(folder):
    root = folder("ann/walk/1.csv")
    with pytest.warns(lm.DataWarning, match="'ann' is taken as the label"):
        assert described(lm.read_folder(root)) == [("ann", "walk", None)]
    assert described(lm.read_folder(root, pattern="{group}/{label}/*")) == [("walk", "ann", None)]


MANIFEST = "File;Action;Subject;rate;age\nx\\1.csv;walk fast;ann;100;31\ny/1;run;bo;59,94;45\n"


def test_a_manifest_is_found_in_the_folder_or_named(folder):
    root = folder("takes/x/1.csv", "takes/y/1.csv", **{"list.csv": MANIFEST})
    expected = [("walk fast", "ann", 100), ("run", "bo", 59.94)]
    assert described(lm.read_folder(root / "takes", manifest=root / "list.csv")) == expected
    assert described(lm.read_folder(root)) == expected


@pytest.mark.parametrize("header", ["name,label", "id,class", "csv_file,category", "Filename,Target"])
def test_a_manifests_usual_headings(folder, header):
    root = folder("a.csv", "b.csv", "c.csv", **{"list.csv": f"{header}\na,run\nb,Run\nc,run\n"})
    assert [clip.label for clip in lm.read_folder(root)] == ["run"] * 3


def test_a_manifest_of_files_that_were_moved_or_converted(folder):
    root = folder("01.csv", "b.csv", **{"list.csv": "path,label\nC:\\old\\b.c3d,run\n1,walk\n"})
    with pytest.warns(lm.DataWarning, match="bare names"):
        assert [clip.label for clip in lm.read_folder(root)] == ["walk", "run"]


def test_tables_about_people_or_spans_are_not_recordings(folder):
    root = folder("a.csv", **{"people.csv": "subject,age,height\n1,30,180.5\n2,40,170.5\n"})
    with pytest.warns(lm.DataWarning, match=r"people\.csv.*left out"):
        assert len(lm.read_folder(root)) == 1
    spans = "file,start,end,label\n" + "".join(f"a.csv,{i},{i + 1},walk\n" for i in range(3))
    with pytest.raises(lm.InputError, match="list it once, or label each frame"):
        lm.read_folder(folder(**{"people.csv": spans}))
    with pytest.raises(lm.InputError, match="list it once, or label each frame"):
        lm.read_folder(folder(**{"people.csv": spans.replace("a.csv,2,3,walk\n", "")}))


def test_a_manifest_and_a_folder_that_disagree_are_reported(folder):
    root = folder("x/1.csv", "z/1.csv", **{"list.csv": MANIFEST})
    with pytest.warns(lm.DataWarning) as caught:
        assert len(lm.read_folder(root)) == 2
    assert "has no row for" in str(caught[0].message) and "line 3: names no recording" in str(
        caught[1].message
    )
    with pytest.raises(lm.InputError, match="lists none"):
        lm.read_folder(root / "z", manifest=root / "list.csv")


@pytest.mark.parametrize("key", ["id", "image_path", "frame,name"])
def test_a_name_for_each_frame_does_not_make_a_recording_a_manifest(folder, key):
    rows = "".join(f"{i}," * (1 + key.count(",")) + f"walk,{i}.5\n" for i in range(12))
    (clip,) = lm.read_folder(folder(**{"a.csv": f"{key},label,a\n{rows}"}))
    assert (len(clip), clip.label) == (12, "walk")


def test_a_title_does_not_make_a_recording_a_manifest(folder):
    (clip,) = lm.read_folder(folder(**{"a.csv": "Trial,3,Subject,5,,\na,b,c,d,e,f\n1,2,3,4,5,6\n"}))
    assert clip.values.shape == (1, 6)


def test_a_label_per_frame_from_a_second_table(folder):
    data = "seq,frame,a\n1,0,0.5\n1,1,1.5\n2,0,2.5\n2,1,3.5\n"
    labels = "seq,frame,action\n2,1,sit\n2,0,stand\n1,0,walk\n1,1,run\n"
    clips = lm.read_folder(folder(**{"data.csv": data, "labels.csv": labels}))
    assert [list(clip.frame_labels) for clip in clips] == [["walk", "run"], ["stand", "sit"]]
    with pytest.raises(lm.InputError, match="3 rows here, for 2 frames"):
        lm.read_folder(folder(**{"labels.csv": labels + "1,2,run\n"}))


def test_the_real_long_table_needs_no_options(data_dir):
    clips = lm.read_folder(data_dir / "folders/mocap6")
    assert [clip.group for clip in clips] == ["13"] * 3 + ["14"] * 3
    assert (sum(map(len, clips)), clips[0].values.shape[1], clips[0].frame_labels[0]) == (
        2058,
        12,
        "JumpJack",
    )
    assert len({label for clip in clips for label in clip.frame_labels}) == 12


@pytest.mark.parametrize(
    ("selection", "columns"),
    [
        ("hip", [0, 1]),
        (["toe_x", "Hip_y"], [2, 1]),
        ("*_x", [0, 2]),
        ("!Mat[1]", [0, 1, 2]),
        ("2-3,1", [1, 2, 0]),
        (4, [3]),
    ],
)
def test_selected_channels_keep_their_names_and_units(folder, selection, columns):
    path = folder(**{"a.csv": "Hip_x (m),Hip_y (cm),Toe_x (mm),Mat[1]\n10,11,12,13\n"}) / "a.csv"
    whole, chosen = lm.read(path), lm.read(path, channels=selection)
    assert_array_equal(chosen.values[0], np.add(columns, 10))
    assert [*zip(chosen.channels, chosen.units, strict=True)] == [
        (whole.channels[i], whole.units[i]) for i in columns
    ]


def test_controls_and_units(folder):
    path = folder(**{"a.csv": "a (m),b,c,drive\n1,2,3,4\n"}) / "a.csv"
    clip = lm.read(path, controls="drive", units={"b": "degrees", "*": "mm"})
    assert (clip.channels, clip.units, clip.controls.tolist()) == (("a", "b", "c"), ("m", "deg", "mm"), [[4]])
    with pytest.raises(lm.InputError, match=r"a\.csv: no channel matches 'knee'"):
        lm.read(path, channels="knee")
    with pytest.raises(TypeError, match="chanels"):
        lm.read(path, chanels="a")


def signal(name, rate, start=0.0, seconds=2, hum=0):
    times = start + np.arange(round(seconds * rate)) / rate
    values = np.sin(2 * np.pi * times) + np.sin(2 * np.pi * hum * times)
    return lm.Recording(values[:, None], [name], rate=rate, times=times)


def test_the_parts_of_a_take_are_joined_on_time_without_aliasing(tmp_path):
    for take in (1, 2):
        lm.write(tmp_path / f"walk{take}_angles.mot", signal("knee", 50))
        lm.write(tmp_path / f"walk{take}_emg.csv", signal("emg", 1000, start=0.5, hum=52))
    first, _ = lm.read_folder(tmp_path, pattern="{label}{take}_{part}")
    assert (first.channels, first.rate, first.label, len(first)) == (("knee", "emg"), 50, "walk", 100)
    assert np.isnan(first.values[:25, 1]).all()
    assert_allclose(first.values[35:, 1], first.values[35:, 0], atol=0.01)
    assert_array_equal(lm.read(sorted(tmp_path.glob("walk1*"))).values, first.values)


def test_parts_with_the_same_channels_are_told_apart_and_strangers_are_refused(tmp_path):
    for name, start in (("left", 0), ("right", 0), ("later", 60)):
        lm.write(tmp_path / f"{name}.csv", signal("acc", 50, start))
    assert lm.read([tmp_path / "left.csv", tmp_path / "right.csv"]).channels == ("left:acc", "right:acc")
    with pytest.raises(lm.InputError, match=r"later\.csv: covers 60"):
        lm.read([tmp_path / "left.csv", tmp_path / "later.csv"])
    assert len(read_all([tmp_path / "left.csv", tmp_path])) == 4
