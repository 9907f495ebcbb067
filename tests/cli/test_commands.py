import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner

import latentmotion as lm
from latentmotion.cli.main import COMMANDS, latentmotion
from latentmotion.core import cluster

QUICK_FIT = ("--encoder", "pca", "--max-iter", "2", "-q")


def run(*arguments, status=0):
    result = CliRunner().invoke(latentmotion, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def refusal(*arguments):
    result = run(*arguments, status=2)
    assert not result.stdout
    assert len(result.stderr.splitlines()) == 1
    return result.stderr


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Two actions of three headerless tables each, in the working folder."""
    monkeypatch.chdir(tmp_path)
    rng, phase = np.random.default_rng(0), np.linspace(0, 3, 40)[:, None]
    for label, pace in (("slow", 1), ("fast", 3)):
        for take in range(3):
            wave = np.sin(pace * phase + np.arange(4))
            lm.write(f"takes/{label}/{take}.txt", wave + 0.02 * rng.normal(size=wave.shape))
    return tmp_path / "takes"


def test_help_loads_no_numerical_library():
    script = (
        "import sys, latentmotion.cli.main as cli; cli.latentmotion(['--help'], standalone_mode=False);"
        "assert not {'jax', 'numpy'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert all(f"  {name} " in shown for name in COMMANDS)


def test_recognize_prints_one_object_a_line(model_file, takes_folder):
    files = [takes_folder / "new.bvh", takes_folder / "takes/wave/p1_1.bvh"]
    answers = [
        json.loads(line) for line in run("recognize", model_file, *files, "--json").stdout.splitlines()
    ]
    assert [(answer["file"], answer["label"]) for answer in answers] == [
        (str(files[0]), "kick"),
        (str(files[1]), "wave"),
    ]
    expected = lm.load(model_file).predict_proba([lm.read(files[0])])[0]
    np.testing.assert_allclose(list(answers[0]["probabilities"].values()), expected)


def test_an_uncut_recording_gets_a_timeline(model_file, takes_folder, tmp_path):
    takes = [lm.read(takes_folder / f"takes/{action}/p1_1.bvh") for action in ("squat", "wave")]
    values = np.vstack([takes[0].values, takes[1].values - takes[1].values[0] + takes[0].values[-1]])
    lm.write(tmp_path / "long.bvh", takes[0].replace(values=values))
    lines = run("recognize", model_file, tmp_path / "long.bvh").stdout.splitlines()
    assert "squat" in lines[1]
    assert "wave" in lines[-1]


def test_encode_keeps_takes_of_the_same_name_apart(model_file, takes_folder, tmp_path):
    run("encode", model_file, takes_folder / "takes", "-o", tmp_path / "latent")
    assert len(list(tmp_path.rglob("*.csv"))) == 21
    take = lm.read(takes_folder / "takes/kick/p2_1.bvh")
    written = lm.read(tmp_path / "latent/kick/p2_1.csv")
    np.testing.assert_allclose(written.values, lm.load(model_file).transform(take))
    assert written.rate == pytest.approx(take.rate)


def test_forecast_writes_what_python_gives(model_file, takes_folder, tmp_path):
    new = takes_folder / "new.bvh"
    mean, std = lm.load(model_file).forecast([lm.read(new)[:14]], return_std=True)
    run("forecast", model_file, new, "--first", 14, "-o", tmp_path / "next.bvh")
    np.testing.assert_allclose(lm.read(tmp_path / "next.bvh").values, mean[0], atol=1e-4)
    (tmp_path / "next.csv").write_text(run("forecast", model_file, new, "--first", 14, "--std").stdout)
    printed = lm.read(tmp_path / "next.csv")
    np.testing.assert_allclose(printed.values, np.hstack([mean[0], std[0]]))
    assert printed.times[0] == pytest.approx(14 / 30, abs=1e-4)
    run("forecast", model_file, new, "--first", 5, "--rest", "--samples", 3, "-o", tmp_path / "futures")
    assert len({path.read_text() for path in (tmp_path / "futures").iterdir()}) == 3


def test_an_input_is_never_overwritten(model_file, takes_folder, tmp_path):
    new = shutil.copy(takes_folder / "new.bvh", tmp_path)
    assert "also an input" in refusal("forecast", model_file, new, "-o", new)
    assert "also an input" in refusal("fit", new, "-o", new)


def test_info_describes_recordings_models_and_the_installation(model_file, takes_folder):
    folder, model = map(
        json.loads, run("info", takes_folder / "takes", model_file, "--json").stdout.splitlines()
    )
    assert (folder["recordings"], folder["labels"]["kick"], folder["gaps"]) == (21, 3, {})
    assert (model["class"], model["encoder"], model["labels"]) == (
        "MotionModel",
        "VTSFE",
        sorted(folder["labels"]),
    )
    assert model["rate_hz"] == pytest.approx(30, abs=1e-3)
    assert "devices" in run("info").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 2 3\n4 5 6\n", "3 channels"),
        ("1 2 3 4\n1 inf 3 4\n", "infinite"),
        ("1 2 3 4\n1 2 oops 4\n", "oops"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tables, content, cause):
    (tables / "slow/odd.txt").write_text(content)
    message = refusal("fit", "takes", "-o", "m.lm", *QUICK_FIT)
    assert "odd.txt" in message
    assert cause in message


def test_a_channel_that_is_all_nan_is_named(tables):
    (tables / "slow/odd.txt").write_text("1 nan 3 4\n2 nan 3 4\n")
    assert (
        "odd.txt: column 2 is all NaN"
        in run("fit", "takes", "-o", "m.lm", "--encoder-only", *QUICK_FIT).stderr
    )
    assert "odd.txt: column 2" in refusal("fit", "takes/slow/odd.txt", "-o", "m.lm", "--encoder-only")


def test_mistakes_get_one_line(tables, model_file):
    (tables.parent / "empty").mkdir()
    assert "empty: holds no recordings" in refusal("fit", "empty", "-o", "m.lm")
    assert "nothing.lm" in refusal("recognize", "nothing.lm", "takes/slow/0.txt")
    assert "0.txt" in refusal("recognize", model_file, "takes/slow/0.txt")
    assert "'vtfse'" in refusal("fit", "takes", "-o", "m.lm", "--encoder", "vtfse")
    assert "rate" in refusal("fit", "takes", "-o", "m.lm", "--horizon-seconds", 1)
    assert "--horizon" in refusal("fit", "takes", "-o", "m.lm", "--horizon", 0)
    lm.write("short.txt", np.eye(4)[:2])
    assert "short.txt: too short" in refusal("fit", "short.txt", "-o", "m.lm")
    shutil.rmtree(tables / "fast")
    assert "one class, 'slow'" in refusal("fit", "takes", "-o", "m.lm")


def test_a_model_without_labels_forecasts_and_says_what_it_cannot_do(tables):
    run("fit", "takes", "-o", "m.lm", "--no-labels", *QUICK_FIT)
    assert len(run("forecast", "m.lm", "takes/slow/0.txt").stdout.splitlines()) == 15
    assert "without labels" in refusal("recognize", "m.lm", "takes/slow/0.txt")
    assert lm.load("m.lm").stream().push(np.zeros(4)).label is None


def test_ctrl_c_keeps_the_state_so_far_and_spares_the_earlier_model(tables, monkeypatch):
    compiled, calls = cluster.on_each, []

    def interrupted_once(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return compiled(*arguments)

    (tables.parent / "m.lm").write_text("earlier")
    monkeypatch.setattr(cluster, "on_each", interrupted_once)
    assert "--resume" in run("fit", "takes", "-o", "m.lm", "--no-labels", *QUICK_FIT, status=130).stderr
    assert (tables.parent / "m.lm").read_text() == "earlier"
    assert np.isfinite(lm.load("m.interrupted.lm").forecast([np.zeros((3, 4))])).all()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_fit_spares_the_earlier_model_and_resumes_to_the_same_bytes(tables):
    fit = ["fit", "takes", "--encoder-only", "--encoder", "vae", "--max-iter", "3000", "-q", "-o"]
    run(*fit, "unbroken.lm")
    model, kept = tables.parent / "m.lm", tables.parent / ".m.lm.checkpoints"
    model.write_text("earlier")
    command = [sys.executable, "-m", "latentmotion", *fit, "m.lm", "--checkpoint-seconds", "0.01"]
    process = subprocess.Popen(command)
    while process.poll() is None and not any(kept.glob("*.checkpoint")):
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    assert model.read_text() == "earlier"
    run(*fit, "m.lm", "--resume")
    assert model.read_bytes() == (tables.parent / "unbroken.lm").read_bytes()
    assert not kept.exists()
