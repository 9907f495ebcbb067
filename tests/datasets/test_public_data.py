import hashlib
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from numpy.testing import assert_allclose

import latentmotion as lm
from latentmotion.datasets import sources

FILES = {"DataTrn.txt": b"1.5 2\n3 4\n", "DataTrnLbls.txt": b"0 0 1\n1 0 0\n"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTMOTION_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback with a tiny stand-in for the oil flow set: its folder, and the paths asked for."""
    folder = tmp_path / "served" / sources.SOURCES["oil_flow"].repository
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    listing = {name: (name, hashlib.sha256(content).hexdigest()) for name, content in FILES.items()}
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(sources, "listing", lambda name: listing)
        monkeypatch.setenv("LATENTMOTION_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("LATENTMOTION_DATA", raising=False)
        yield folder, asked
        server.shutdown()


def test_a_set_is_downloaded_once_with_its_credit_and_mended_if_damaged(mirror, cache, capsys):
    _, asked = mirror
    values, labels = lm.datasets.load_oil_flow()
    assert (values.tolist(), labels.tolist()) == ([[1.5, 2], [3, 4]], [2, 0])
    assert "Bishop and James. Terms:" in capsys.readouterr().err
    lm.datasets.load_oil_flow()
    assert len(asked) == 2
    (cache / "oil_flow/DataTrn.txt").write_text("9 9\n")
    assert (lm.datasets.load_oil_flow()[0][0, 0], len(asked)) == (1.5, 3)


def test_a_changed_or_missing_download_is_refused_and_not_kept(mirror, cache):
    served = mirror[0] / "DataTrn.txt"
    served.write_text("other")
    with pytest.raises(lm.InputError, match=r"DataTrn\.txt: the download differs"):
        lm.datasets.load_oil_flow()
    served.unlink()
    with pytest.raises(lm.InputError, match=r"could not be downloaded.*LATENTMOTION_DATA"):
        lm.datasets.load_oil_flow()
    assert not any((cache / "oil_flow").iterdir())


def test_a_local_copy_rules_out_downloads(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTMOTION_DATA", str(tmp_path / "data"))
    with pytest.raises(lm.InputError, match=r"DataTrn\.txt is missing"):
        lm.datasets.load_oil_flow()
    (tmp_path / "data/gp").mkdir(parents=True)
    mirror[0].rename(tmp_path / "data/gp/oil_flow")
    assert (lm.datasets.load_oil_flow()[0].shape, mirror[1]) == ((2, 2), [])


def test_every_set_lists_its_files():
    counts = {name: len(sources.listing(name)) for name in sources.SOURCES}
    assert counts == {"xsens": 70, "hdm05": 292, "cmu35": 1, "oil_flow": 6, "frey_faces": 1}
    with pytest.raises(lm.InputError, match="no data set 'mnist'"):
        lm.datasets.credit("mnist")


def test_xsens_is_the_papers_data_in_metres(data_dir):
    takes = lm.datasets.load_xsens()
    assert set(Counter(take.label for take in takes).values()) == {10}
    with np.load(data_dir / "tasks/xsens.npz") as expected:
        assert_allclose(np.vstack([take.values for take in takes]), expected["frames"], atol=1e-6)
        assert takes[0].channels == tuple(name.replace(".", "_") for name in expected["channels"])


def test_hdm05_has_labels_actors_rates_and_skeletons(data_dir):
    clips = lm.datasets.load_hdm05()
    assert (len(clips), len({clip.label for clip in clips}), {clip.rate for clip in clips}) == (
        287,
        11,
        {120},
    )
    assert {clip.group for clip in clips} == {"bd", "bk", "dg", "mm", "tr"}
    assert len({clip.skeleton for clip in clips}) == 5


def test_cmu35_has_its_trials_in_order(data_dir):
    lengths = {
        clip.group: (len(clip) - 1, clip.label) for clip in lm.datasets.load_cmu35() if clip.group != "18"
    }
    with np.load(data_dir / "tasks/cmu35.npz") as expected:
        assert lengths == dict(
            zip(expected["group"], zip(expected["lengths"], expected["label"], strict=True), strict=True)
        )


def test_oil_flow_and_faces(data_dir):
    values, labels = lm.datasets.load_oil_flow("test")
    assert (values.shape, set(labels)) == ((1000, 12), {0, 1, 2})
    assert lm.datasets.load_frey_faces().shape == (1965, 560)
