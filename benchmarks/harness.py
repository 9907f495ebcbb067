"""What the benchmarks share: the real data, timing, and rivals in environments of their own."""

import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent


def data_dir():
    if "LATENTMOTION_DATA" not in os.environ:
        sys.exit("Set LATENTMOTION_DATA to the folder of benchmark data.")
    return Path(os.environ["LATENTMOTION_DATA"]).resolve()


def yardstick(module="tasks"):
    """The fixed splits and scores (`tasks`) or the simple rivals (`baselines`), kept beside the data."""
    sys.path.insert(0, str(data_dir().parent))
    return importlib.import_module(module)


def median_seconds(work, repeats=7):
    """The median time of `work()`, after one call to warm it up."""
    work()
    return statistics.median(seconds(work) for _ in range(repeats))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_gigabytes():
    """The most memory that this process has held."""
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def rival_python(name, *requirements):
    """The interpreter of a rival's own environment, made on first use. Requirements install in order."""
    home = HERE / ".rivals" / name
    python = home / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        for requirement in requirements:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *requirement.split()], check=True)
    return python


def run_json(python, script, *arguments):
    """Run a script in a process of its own, and parse the last line that it prints."""
    done = subprocess.run(
        [python, script, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    )
    return json.loads(done.stdout.splitlines()[-1])
