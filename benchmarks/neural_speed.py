"""Time and memory of the neural encoders, each in a new process with no compilation cache.

python benchmarks/neural_speed.py [CASE ...]

The published presets run as the authors' code was timed: 63 Xsens takes, d = 2, 279 steps an epoch.
"""
# ruff: noqa: E402

import time

BEGAN = time.perf_counter()

import json
import sys

import numpy as np
from harness import median_seconds, peak_gigabytes, run_json, seconds, yardstick

import latentmotion as lm


def published(make, repeats=7, n_takes=63):
    """An epoch is the median gap between fits of one epoch and two. Start-up is the rest of the first fit."""
    data = yardstick().load("xsens")
    takes = np.stack(data.take(data.group != "8")[0])[:n_takes]

    def fit(n_epochs):
        return seconds(lambda: make(max_iter=n_epochs, random_state=0).fit(takes))

    fit(1)
    first = time.perf_counter() - BEGAN
    epoch = np.median([fit(2) - fit(1) for _ in range(repeats)])
    return {"epoch": epoch * 63 / n_takes, "start-up": first - epoch}


def full(n_starts):
    return lambda **settings: lm.VTSFE.paper(n_start_samples=n_starts, n_noise_samples=15, **settings)


def default(clips):
    model = lm.VTSFE(random_state=0)
    return {"first fit": seconds(lambda: model.fit(clips)), "second fit": seconds(lambda: model.fit(clips))}


def xsens():
    data = yardstick().load("xsens")
    return data.take(~data.test)[0]


def million():
    """The training takes over and over, as 1,000 recordings of 1,000 frames."""
    clips = list(np.resize(np.concatenate(xsens()).astype(float), (1000, 1000, 69)))
    return {"first fit": seconds(lambda: lm.VTSFE(random_state=0).fit(clips))}


def matrix_product():
    """The authors' code was timed on a machine where this takes 0.033 s."""
    square = np.ones((2000, 2000), np.float32)
    return {"seconds": median_seconds(lambda: square @ square)}


CASES = {
    "matrix-product": matrix_product,
    "default": lambda: default(xsens()),
    "million-frames": million,
    "vae-paper": lambda: published(lm.VAE.paper),
    "vtsfe-paper": lambda: published(lm.VTSFE.paper),
    "vaedmp-paper": lambda: published(lm.VAEDMP.paper),
    # One batch of takes, with the time scaled to nine: neither a step's time nor its memory depends on them.
    "full-p5": lambda: published(full(5), 3, n_takes=7),
    "full-p15": lambda: published(full(15), 1, n_takes=7),
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        print(json.dumps(CASES[sys.argv[2]]() | {"GB": peak_gigabytes()}))
    else:
        for case in sys.argv[1:] or CASES:
            figures = run_json(sys.executable, __file__, "--here", case)
            print(case, *(f"{key} {value:.3g}" for key, value in figures.items()), sep="  ")
