"""A stream's time per frame; with `soak [SECONDS]`, `replay` into `live` at 240 Hz on loopback (Linux)."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from harness import data_dir, seconds

import latentmotion as lm

COMMAND = [sys.executable, "-m", "latentmotion"]


def source():
    return data_dir() / "formats/mvnx/kicking-003.mvnx"


def fitted(clip):
    """A model of the default size, trained briefly on seven stretches of one take as seven actions."""
    length = len(clip) // 2
    starts = np.linspace(0, len(clip) - length, 28).astype(int)
    clips = [
        clip[at : at + length].replace(label=f"part {n // 4}", group=n % 4) for n, at in enumerate(starts)
    ]
    return lm.MotionModel(lm.VTSFE(max_iter=20), max_iter=20, random_state=0).fit(clips)


def latency(n_frames=2000):
    """At 240 Hz the model takes a step on every eighth frame, and at 30 Hz on each."""
    clip = lm.read(source(), field="jointAngle")
    model, compilations = fitted(clip), []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compilations.append(event) if "compile" in event else None
    )
    for like in (clip, clip[::8]):
        rows = np.resize(np.vstack([like.values, like.values[::-1]]), (n_frames, 66))
        for name, ask in (
            ("latent and probabilities", lambda _: None),
            ("with a forecast", lambda u: u.forecast()),
        ):
            stream = model.stream(like)
            ask(stream.push(rows[0]))
            compilations.clear()
            times = [1e3 * seconds(lambda: ask(stream.push(row))) for row in rows[1:]]  # noqa: B023
            median, high = np.percentile(times, [50, 99])
            figures = (
                f"median {median:.2f} ms, 99th percentile {high:.2f} ms, {len(compilations)} compilations"
            )
            print(f"66 channels at {like.rate:g} Hz, {name}: {figures}")


def resident_megabytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6


def soak(duration, folder):
    fitted(lm.read(source())).save(folder / "model.lm")
    listen = [*COMMAND, "live", folder / "model.lm", "--port", "0", "--idle", "2"]
    with subprocess.Popen(listen, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as live:
        port = next(line for line in live.stderr if line.startswith("Listening")).split()[-1]
        with subprocess.Popen([*COMMAND, "replay", source(), "--port", port, "--loop"]) as replay:
            memory, n_lines, start, step = [], 0, None, duration / 10
            try:
                for n_lines, line in enumerate(live.stdout, 1):  # noqa: B007
                    start = start or time.monotonic()
                    if len(memory) < 10 and time.monotonic() - start >= step * (len(memory) + 1):
                        memory.append(resident_megabytes(live))
                        if len(memory) == 10:
                            replay.terminate()
            finally:
                replay.kill()
                live.kill()
    last = json.loads(line)
    print(f"{n_lines} results for {last['time']:.0f} s of stream in {duration:.0f} s; {last['counts']}")
    print("MB in memory after each tenth:", " ".join(f"{megabytes:.1f}" for megabytes in memory))


if __name__ == "__main__":
    if sys.argv[1:2] == ["soak"]:
        with tempfile.TemporaryDirectory() as scratch:
            soak(float([*sys.argv[2:], 600][0]), Path(scratch))
    else:
        latency()
