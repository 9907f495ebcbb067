import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.exceptions import NotFittedError

import latentmotion as lm
from latentmotion.core import model_file
from latentmotion.core.networks import Network

ROWS = np.random.default_rng(0).normal(size=(40, 4))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "pca.lm"
    lm.PCA(2).fit([lm.Recording(ROWS, list("abcd"), "m", rate=30)]).save(path)
    return path


def with_header(source, target, edit):
    with safe_open(source, "numpy") as file:
        header = json.loads(file.metadata()["latentmotion"])
    arrays = load_file(source)
    edit(header)
    header["checksum"] = model_file._checksum(json.dumps(header["model"]), arrays)
    save_file(arrays, target, {"latentmotion": json.dumps(header)})
    return target


def test_every_kind_of_attribute_comes_back(tmp_path):
    model = lm.PCA(2).fit(ROWS)
    network = Network.plain([3, 4], [2], np.random.default_rng(0))
    model.parts_ = {1: (None, "=é", np.inf), "columns": slice(1, 3), "twice": [network, network]}
    model.names_, model.strided_, model.scalar_ = np.array(["a", "bc"]), ROWS.T[::2], np.array(2.5)
    model.save(tmp_path / "m.lm")
    loaded = lm.load(tmp_path / "m.lm")
    assert loaded.parts_[1] == (None, "=é", np.inf)
    assert loaded.parts_["columns"] == slice(1, 3)
    assert loaded.parts_["twice"][0] is loaded.parts_["twice"][1]
    np.testing.assert_array_equal(loaded.parts_["twice"][0](ROWS[:, :3]), network(ROWS[:, :3]))
    for name in ("names_", "strided_", "scalar_"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    np.testing.assert_array_equal(loaded.transform(ROWS), model.transform(ROWS))


@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_file_is_refused_by_name(saved, share):
    content, cut = saved.read_bytes(), saved.with_name("cut.lm")
    cut.write_bytes(content[: int(share * len(content))])
    with pytest.raises(lm.InputError, match=r"cut\.lm.*cut short"):
        lm.load(cut)


def test_a_changed_weight_is_noticed(saved, tmp_path):
    content = bytearray(saved.read_bytes())
    content[-3] ^= 1
    (tmp_path / "m.lm").write_bytes(content)
    with pytest.raises(lm.InputError, match="damaged"):
        lm.load(tmp_path / "m.lm")


def test_foreign_files_are_refused(tmp_path):
    save_file({"w": ROWS}, tmp_path / "weights.lm")
    (tmp_path / "pickle.lm").write_bytes(pickle.dumps(ROWS))
    for name in ("weights.lm", "pickle.lm"):
        with pytest.raises(lm.InputError, match=f"{name}.*not a latentmotion model"):
            lm.load(tmp_path / name)


def test_a_newer_format_is_refused(saved, tmp_path):
    newer = with_header(saved, tmp_path / "m.lm", lambda header: header.update(format=99, written_by="9.9"))
    with pytest.raises(lm.InputError, match=r"format version 99, from latentmotion 9\.9"):
        lm.load(newer)


def test_only_classes_from_the_table_are_loaded(saved, tmp_path):
    other = with_header(
        saved, tmp_path / "m.lm", lambda header: header["model"].update({"class": "pathlib.Path"})
    )
    with pytest.raises(lm.InputError, match="unknown part"):
        lm.load(other)


def test_a_failed_save_leaves_the_earlier_file_whole(saved):
    before, model = saved.read_bytes(), lm.load(saved)
    model.function_ = print
    with pytest.raises(lm.InputError, match="function_"):
        model.save(saved)
    with pytest.raises(NotFittedError):
        lm.PCA().save(saved)
    assert saved.read_bytes() == before
