import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import savemat

import latentmotion as lm
from latentmotion.io.reading import read_all

WALK = np.random.default_rng(0).normal(size=(40, 12)).cumsum(axis=0) + 50 * np.arange(12)
XML = "http://schemas.openxmlformats.org"


def write_workbook(path, sheets):
    """The least that makes an .xlsx file. `sheets` maps a name to its first row's number and its rows."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return "" if value is None else f'<c r="{place}"><v>{value!r}</v></c>'

    kinds = f"{XML}/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="{name}" Type="{kinds}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    listed = "".join(
        f'<sheet name="{name}" sheetId="{i}" r:id="{name}"/>' for i, name in enumerate(sheets, 1)
    )
    with zipfile.ZipFile(path, "w") as book:
        main = f'<Relationship Id="a" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kinds}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, (top, rows) in sheets.items():
            body = "".join(
                f'<row r="{n}">'
                + "".join(cell(f"{'BCDE'[i]}{n}", value) for i, value in enumerate(row))
                + "</row>"
                for n, row in enumerate(rows, top)
            )
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
    return path


def test_a_workbook_gives_a_recording_for_each_sheet_of_numbers(tmp_path):
    rows = [["Walk 1"], ["Time", "knee (deg)", "hip", "label"], [0, 1 / 3, None, 2], [0.1, 1.234, 5, 2]]
    path = write_workbook(
        tmp_path / "a.xlsx", {"one": (3, rows), "notes": (1, [["Hello"]]), "two": (1, [[1, 2]])}
    )
    with pytest.warns(lm.DataWarning, match="notes.*left out"):
        first, second = read_all(path)
    assert_array_equal(first.values, [[1 / 3, np.nan], [1.234, 5]])
    assert (first.channels, first.units, first.rate, first.label) == (("knee", "hip"), ("deg", ""), 10, "2")
    assert_array_equal(lm.read(path, field="TWO").values, second.values)


def test_a_workbooks_faults_are_named_by_row(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", {"one": (3, [["a", "b"], [1, 2], [3, "x"], [5, 6]])})
    with pytest.raises(lm.InputError, match=r"a\.xlsx, line 5: .*'x'"):
        lm.read(path)


def test_npy_shapes(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, WALK[:, 0])
    assert lm.read(path).values.shape == (40, 1)
    np.save(path, WALK.reshape(40, 4, 3))
    assert_array_equal(lm.read(path).values, WALK)
    assert lm.read(path).channels[3] == "point2_x"
    np.save(path, WALK.reshape(40, 4, 3).swapaxes(0, 1))
    assert [len(clip) for clip in read_all(path)] == [40] * 4
    np.save(path, np.random.default_rng(0).normal(size=(9, 8, 3)))
    with pytest.raises(lm.InputError, match="set layout"):
        read_all(path)
    assert len(read_all(path, layout="recordings")) == 9


def test_npz_variables(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, X=WALK.reshape(2, 20, 12), y=["up", "down"], fps=30)
    assert [(clip.label, clip.rate, len(clip)) for clip in read_all(path)] == [
        ("up", 30, 20),
        ("down", 30, 20),
    ]
    np.savez(path, time=np.arange(40) / 50, x=WALK[:, 0], y=WALK[:, 1])
    assert (lm.read(path).channels, lm.read(path).rate) == (("x", "y"), 50)
    np.savez(path, angles=WALK, markers=WALK[:, :3])
    with pytest.raises(lm.InputError, match="choose one with field: 'angles', 'markers'"):
        lm.read(path)
    assert lm.read(path, field="markers").values.shape == (40, 3)


SMOOTH = np.sin(np.arange(40)[:, None] / 20 + np.arange(6)) + 10 * np.arange(6)
NAMES = np.array(list("abcdef"), object)


@pytest.mark.parametrize(
    "variables",
    [
        {"data": SMOOTH, "labels": NAMES, "Freq": 50},
        {"data": SMOOTH, "names": NAMES, "dt": 0.02},
        {"data": SMOOTH, "channels": NAMES, "fs": 50, "time": 20 * np.arange(40)},
        dict(zip(NAMES, SMOOTH.T, strict=True))
        | {"t": np.arange(40) / 50, "frame": np.arange(40), "mass": 70},
    ],
)
def test_what_lies_beside_a_matlab_matrix(tmp_path, variables):
    savemat(tmp_path / "a.mat", variables)
    clip = lm.read(tmp_path / "a.mat")
    assert_array_equal(clip.values, SMOOTH)
    assert (clip.channels, clip.rate, clip.times[1]) == (tuple(NAMES), 50, 0.02)


def test_time_may_run_along_another_axis(tmp_path):
    path = tmp_path / "a.npy"
    for array in (SMOOTH.T, np.stack([SMOOTH.T] * 5)):
        np.save(path, array)
        with pytest.warns(lm.DataWarning, match="each column is a frame"):
            assert_array_equal(read_all(path)[0].values, SMOOTH)
        assert_array_equal(read_all(path, layout="recordings")[0].values, SMOOTH.T)
    points = np.stack([SMOOTH[:, :3] + 5 * point for point in range(4)], axis=-1)
    np.save(path, points)
    assert_array_equal(lm.read(path, channels="point2").values, points[..., 1])
    np.save(path, np.stack([SMOOTH + trial for trial in range(4)], axis=-1))
    with pytest.raises(lm.InputError, match="set layout"):
        read_all(path)


def test_bytes_labels_per_frame_and_infinities(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(3)[:, :2], y=[1, 1, 2], channels=[b"hip", b"knee"])
    clip = lm.read(tmp_path / "a.npz")
    assert (clip.channels, clip.frame_labels.tolist()) == (("hip", "knee"), [1, 1, 2])
    np.save(tmp_path / "a.npy", [[1, np.inf]])
    with pytest.raises(lm.InputError, match="infinite"):
        lm.read(tmp_path / "a.npy")


def test_no_pickle_is_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", values=np.array([Trap()]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(lm.InputError, match="pickled"):
            lm.read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_a_header_that_claims_billions_of_frames_is_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**10, 9)}
        )
    with pytest.raises(lm.InputError, match="cut short"):
        lm.read(tmp_path / "a.npy")


def test_matlab_structures_and_cells(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"take": {"data": WALK[:, :2], "Fs": 100, "channels": np.array(["hip", "knee"], object)}})
    clip = lm.read(path)
    assert_array_equal(clip.values, WALK[:, :2])
    assert (clip.rate, clip.channels) == (100, ("hip", "knee"))
    takes = np.array([(WALK[:9], "up"), (WALK[9:], "down")], [("data", object), ("label", object)])
    savemat(path, {"takes": takes}, do_compression=True)
    assert [(len(clip), clip.label) for clip in read_all(path)] == [(9, "up"), (31, "down")]


def test_matlab_files_that_are_not_read_say_why(tmp_path):
    (tmp_path / "a.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    with pytest.raises(lm.InputError, match="-v7"):
        lm.read(tmp_path / "a.mat")
    nested = WALK
    for _ in range(40):
        nested = {"inner": nested}
    savemat(tmp_path / "a.mat", nested)
    with pytest.raises(lm.InputError, match="nested"):
        lm.read(tmp_path / "a.mat")


def test_the_real_cell_array(data_dir):
    assert [clip.values.shape for clip in read_all(data_dir / "folders/chen_5x1.mat")] == [(70, 50)] * 5


def whole_file(suffix):
    file = io.BytesIO()
    writers = {
        ".npy": lambda: np.save(file, WALK[:3]),
        ".npz": lambda: np.savez_compressed(file, values=WALK[:3], rate=30),
        ".mat": lambda: savemat(file, {"take": {"data": WALK[:3, :2], "label": "up"}}),
        ".xlsx": lambda: write_workbook(file, {"one": (1, [["a", "b"], [1, 2]])}),
    }
    writers[suffix]()
    return bytearray(file.getvalue())


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".xlsx"])
@given(edits=st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), max_size=3), end=st.floats(0, 3))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, suffix, edits, end):
    data = whole_file(suffix)
    for place, byte in edits:
        data[int(place * len(data))] = byte
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    path.write_bytes(data[: int(end * len(data))])
    try:
        assert all(clip.values.size for clip in read_all(path))
    except lm.InputError as error:
        assert path.name in str(error) and "\n" not in str(error)


def test_what_has_an_entry_per_frame_is_cut_by_the_lengths_too(tmp_path):
    times, labels = np.r_[0:4, 0:3] / 50, list("aabbccd")
    np.savez(tmp_path / "a.npz", X=np.ones((7, 2)), lengths=[4, 3], times=times, labels=labels)
    clips = read_all(tmp_path / "a.npz")
    assert [(clip.rate, "".join(clip.frame_labels)) for clip in clips] == [(50, "aabb"), (50, "ccd")]


def test_labels_that_fit_nothing_are_reported(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.ones((4, 9, 5)), labels=list("abc"))
    with pytest.warns(lm.DataWarning, match="3 entries for 'label' fit no axis"):
        assert [clip.label for clip in read_all(tmp_path / "a.npz")] == [None] * 4
