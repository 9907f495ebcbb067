"""Times every public class and every command with default settings, cold and warm, with peak memory.

    python benchmarks/timings.py [NAME ...] [--sizes small usual large million] [--again]

Every case has a process of its own. For a class, cold is the first fit in that process, and warm is a fit of
other clips of other lengths after it; so a recompilation for new shapes shows. For a command, cold starts
with an empty compile cache and warm with the one that the cold run left. The input is simulated, with seeds
that nothing was tuned on. Finished cases are kept in benchmarks/results/timings.jsonl, so a run can resume.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import HERE, peak_gigabytes, run_json, seconds

import latentmotion as lm
from latentmotion.cli.main import COMMANDS
from latentmotion.datasets.simulation import write_takes

# Performers and takes of each action; a take has about 60 frames.
SIZES = {"small": (2, 1), "usual": (5, 2), "large": (10, 10), "million": (50, 48)}
REGRESSORS = ("GPRegressor", "SparseGPRegressor", "DeepGPRegressor", "NARX")
CLASSES = [name for name in lm.__all__ if name[0].isupper() and hasattr(getattr(lm, name), "fit")]
RESULTS = HERE / "results" / "timings.jsonl"
LONG = 100  # Seconds. Compilation is a small part of such a run, so it is not repeated warm.
# A process inherits its parent's peak memory, so a small one stands between this script and a command.
METER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)"""
COMMAND = [sys.executable, "-m", "latentmotion"]
PATTERN = ["--pattern", "{group}_{take}"]


def arguments_for(name, clips):
    """What `fit` takes. Regressors get a knee from the other leg angles; the exact one, every 16th frame."""
    if name not in REGRESSORS:
        return (clips,)
    legs = [i for i, channel in enumerate(clips[0].channels) if "Leg_rx" in channel]
    inputs, outputs = ([clip.values[:, part] for clip in clips] for part in (legs[:-1], legs[-1:]))
    step = 16 if name == "GPRegressor" else 1
    return (inputs, outputs) if name == "NARX" else (np.vstack(inputs)[::step], np.vstack(outputs)[::step])


def time_class(name, size):
    result = {}
    for state, seed in (("cold", 101), ("warm", 102)):
        clips = lm.datasets.simulate(*SIZES[size], random_state=seed)
        model, arguments = getattr(lm, name)(), arguments_for(name, clips)
        if name == "MRD":
            model.set_params(views={"upper": clips[0].channels[:30], "lower": clips[0].channels[30:]})
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        try:
            result[state] = seconds(lambda: model.fit(*arguments))  # noqa: B023
        except lm.InputError as error:
            return {"refused": str(error)}
        new = arguments_for(
            name, clips if size == "million" else lm.datasets.simulate(1, 1, random_state=103)
        )
        use = model.predict if name in REGRESSORS or not hasattr(model, "transform") else model.transform
        result[f"use {state}"] = seconds(lambda: use(new[0]))  # noqa: B023
        if size == "million" or result[state] > LONG:
            break
    return result | {"frames": sum(map(len, clips)), "gigabytes": peak_gigabytes()}


def command_lines(folder, size):
    """Writes the inputs: a folder of takes, one long recording with a gap, and its rows as text."""
    clips = lm.datasets.simulate(*SIZES[size], random_state=101)
    write_takes(folder / "takes", clips)
    long = clips[0].replace(values=np.vstack([clip.values for clip in clips[: len(clips) // 7]]))
    lm.write(folder / "long.bvh", long)
    lm.write(folder / "short.bvh", long[:2])
    lm.write(folder / "rows.csv", long.values)
    points = lm.joint_positions(long).reshape(len(long), -1)
    points[20:35, 30:33] = np.nan
    lm.write(folder / "holed.csv", points)
    model = str(shared_model())
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    return {
        "demo": ["demo"],
        "info": ["info", "takes"],
        "fit": ["fit", "takes", *PATTERN, "-o", "model.lm"],
        "evaluate": ["evaluate", "takes", *PATTERN, "--folds", "2"],
        "encode": ["encode", model, "takes", "-o", "latent"],
        "recognize": ["recognize", model, "takes"],
        "forecast": ["forecast", model, "takes", "--first", "14", "-o", "next"],
        "fill": ["fill", "holed.csv", "-o", "filled.csv"],
        "convert": ["convert", "long.bvh", "-o", "long.c3d"],
        "report": ["report", model, "takes", "-o", "report.html"],
        "live": ["live", model, "--stdin"],
        "replay": [
            "replay",
            "short.bvh",
            "--port",
            port,
        ],  # It keeps to real time, so only its start is timed.
    }


def shared_model():
    path = RESULTS.with_name("timings.lm")
    if not path.exists():
        with tempfile.TemporaryDirectory() as takes:
            write_takes(Path(takes), lm.datasets.simulate(*SIZES["usual"], random_state=100))
            subprocess.run([*COMMAND, "fit", takes, *PATTERN, "-o", path], check=True, capture_output=True)
    return path


def time_command(name, size):
    result = {"gigabytes": 0}
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        line = [sys.executable, "-c", METER, *COMMAND, *command_lines(folder, size)[name]]
        settings = {"cwd": folder, "env": os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}}
        for state in ("cold", "warm"):
            with (folder / "rows.csv").open() as rows:
                done = subprocess.run(line, stdin=rows, capture_output=True, text=True, **settings)
            if done.returncode:
                sys.exit(done.stderr)
            result[state], gigabytes = map(float, done.stdout.split())
            result["gigabytes"] = max(result["gigabytes"], gigabytes)
            if result[state] > LONG:
                break
    return result


def show(name, size, result):
    columns = ("cold", "warm", "use cold", "use warm", "gigabytes")
    cells = "".join(f"{result[column]:10.2f}" if column in result else " " * 10 for column in columns)
    print(f"{name:18}{size:8}{cells}{result.get('refused', '')}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=[*CLASSES, *COMMANDS])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["small", "usual", "large"])
    parser.add_argument("--again", action="store_true", help="also repeat the cases that were kept")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        print(json.dumps(time_class(options.names[0], options.sizes[0])))
        return
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.touch()
    kept = {(name, size): result for name, size, result in map(json.loads, RESULTS.read_text().splitlines())}
    print(f"{'seconds':26}{'cold':>10}{'warm':>10}{'use cold':>10}{'use warm':>10}{'peak GB':>10}")
    for size in options.sizes:
        for name in options.names:
            if name in ("demo", "replay") and size != options.sizes[0]:
                continue
            if options.again or (name, size) not in kept:
                own_process = (sys.executable, __file__, name, "--sizes", size, "--here")
                kept[name, size] = time_command(name, size) if name in COMMANDS else run_json(*own_process)
                with RESULTS.open("a") as file:
                    print(json.dumps([name, size, kept[name, size]]), file=file)
            show(name, size, kept[name, size])


if __name__ == "__main__":
    main()
