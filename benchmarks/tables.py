"""Reading delimited text, beside pandas: `python benchmarks/tables.py`.

Each figure is the best of five fresh processes, imports included, since that is what a command waits for.
The tables hold simulated values.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import latentmotion as lm

READERS = {
    "latentmotion": "import sys, latentmotion; latentmotion.read(sys.argv[1])",
    "pandas": "import sys, pandas; pandas.read_csv(sys.argv[1])",
}
N_CHANNELS = 60


def seconds(program: str, path: Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", program, path], check=True)
    return time.perf_counter() - start


def main() -> None:
    names = [f"channel{column}" for column in range(N_CHANNELS)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "take.csv"
        for n_frames in (500, 50_000):
            values = np.random.default_rng(0).normal(size=(n_frames, N_CHANNELS)).round(5)
            lm.write(path, lm.Recording(values, names, rate=100))
            for reader, program in READERS.items():
                best = min(seconds(program, path) for _ in range(5))
                print(f"{n_frames} frames, {path.stat().st_size / 1e6:.1f} MB, {reader}: {best:.2f} s")


if __name__ == "__main__":
    main()
