import io
import json
import signal
import subprocess
import sys
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from rich.console import Console

import latentmotion as lm
from latentmotion.cli.main import latentmotion
from latentmotion.errors import InputError
from latentmotion.live import newest as newest_module
from latentmotion.live.display import show_panel
from latentmotion.live.frames import Frame
from latentmotion.live.network import Listener
from latentmotion.live.newest import newest
from latentmotion.live.sequencing import Counts
from latentmotion.live.session import Result, Session, measure_rate


@pytest.fixture(scope="module")
def model(model_file):
    return lm.load(model_file)


@pytest.fixture(scope="module")
def clip(takes_folder):
    return lm.read(takes_folder / "new.bvh")


def stamped(clip, start=0.0):
    return [
        Frame(row, round(start + frame / clip.rate, 3), 0, clip.skeleton)
        for frame, row in enumerate(clip.values)
    ]


def last_update(model, frames):
    return list(Session(model).run(frames))[-1].update


@pytest.mark.parametrize("step", [1, 2])
def test_the_rate_is_told_from_the_stamps(model, clip, step):
    slower = clip[::step]
    np.testing.assert_allclose(
        last_update(model, stamped(slower)).latent, model.transform([slower])[0][-1], atol=1e-4
    )


@pytest.mark.parametrize("rate", [30, 60, 100, 120, 240])
def test_rounded_stamps_with_losses_give_the_exact_rate(rate):
    stamps = np.delete(np.round(7.0003 + np.arange(rate // 4 + 2) / rate, 3), [2, 3])
    assert measure_rate(list(stamps), expected=60) == rate


def test_a_new_take_starts_afresh(model, clip):
    twice = last_update(model, stamped(clip, start=50) + stamped(clip[:20]))
    np.testing.assert_array_equal(twice.probabilities, last_update(model, stamped(clip[:20])).probabilities)


def test_a_slow_consumer_gets_each_characters_newest(monkeypatch):
    clock, counts, taken, produced = SimpleNamespace(now=0.0), Counts(), Event(), Event()
    monkeypatch.setattr(newest_module, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def results():
        for frame in range(1000):
            clock.now += 0.004
            yield Result(frame % 2, frame, None, None, (), counts)
            assert taken.wait(30)
        produced.set()

    consumer = newest(results(), stop=lambda: None)
    assert next(consumer).frame == 0
    taken.set()
    assert produced.wait(30)
    assert sorted(result.frame for result in consumer) == [998, 999] and counts.skipped == 997


def test_an_error_in_the_stream_reaches_the_consumer():
    with pytest.raises(ZeroDivisionError):
        list(newest((1 / frame for frame in [0]), stop=lambda: None))


def test_the_listener_binds_to_loopback_and_explains_a_taken_port():
    with (
        Listener(port=0) as listener,
        pytest.raises(InputError, match=f"cannot listen on 127.0.0.1 port {listener.port}"),
    ):
        Listener(port=listener.port)


def test_the_panel_shows_labels_as_text():
    update = SimpleNamespace(
        latent=np.ones(2), label="[/x]", probabilities=np.array([0.75, 0.25]), decision=None
    )
    output, counts = io.StringIO(), Counts(lost=3)
    show_panel(
        [Result(0, 9, 0.3, update, ("[/x]", "\x1b[2J"), counts)], counts, Console(file=output, width=100)
    )
    assert (
        all(text in output.getvalue() for text in ("[/x]", "75%", "3 lost"))
        and "\x1b" not in output.getvalue()
    )


def test_rows_on_standard_input_give_the_batch_answer(model, model_file, clip, tmp_path):
    lm.write(tmp_path / "new.csv", clip[:30])
    arguments = ["live", str(model_file), "--stdin", "--forecast", "--like", clip.source]
    done = CliRunner().invoke(latentmotion, arguments, input=(tmp_path / "new.csv").read_text())
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.exit_code == 0 and len(lines) == 30 and lines[-1]["label"] == model.predict([clip[:30]])[0]
    np.testing.assert_allclose([line["latent"] for line in lines], model.transform([clip[:30]])[0], atol=1e-4)
    np.testing.assert_allclose(lines[-1]["forecast"], model.forecast([clip[:30]])[0], atol=1e-2)


def test_replay_reaches_live_over_udp(model, model_file, clip, tmp_path):
    lm.write(tmp_path / "short.bvh", clip[:30])
    command = [sys.executable, "-m", "latentmotion", "live", model_file, "--port", "0", "--idle", "3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as live:
        try:
            *_, host, _, port = next(line for line in live.stderr if line.startswith("Listening")).split()
            sent = CliRunner().invoke(latentmotion, ["replay", str(tmp_path / "short.bvh"), "--port", port])
            last = next(line for line in map(json.loads, live.stdout) if line["frame"] == 29)
            live.send_signal(signal.SIGINT)
            assert (host, sent.exit_code, live.wait(30)) == ("127.0.0.1", 0, 0)
            assert "30 frames, 0 lost" in live.stderr.read()
        finally:
            live.kill()
    np.testing.assert_allclose(
        list(last["probabilities"].values()), model.predict_proba([clip[:30]])[0], atol=1e-3
    )
