"""How long a report takes to write, and how large it is, for few and for many simulated takes.

python benchmarks/report.py [MODEL]

MODEL is a model of simulated takes, such as the demo's. Without it, one is fitted first.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import seconds

import latentmotion as lm


def main():
    if len(sys.argv) > 1:
        model = lm.load(sys.argv[1])
    else:
        model = lm.MotionModel(random_state=0).fit(lm.datasets.simulate(n_performers=4))
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        for n_performers in (6, 72):
            clips = lm.datasets.simulate(n_performers)
            took = seconds(partial(lm.write_report, page, model, clips))
            print(f"{len(clips):5} takes: {took:5.1f} s, {page.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
