"""Writes a small model of each class, its simulated input and its answers, for a new format version.

python tests/model_files/make.py tests/model_files/v2
"""

import sys
from pathlib import Path

import numpy as np
from test_released import answers

import latentmotion as lm
from latentmotion.tasks.forecasting import network

BRIEF = {"max_iter": 20, "random_state": 0}
NEURAL = {"n_components": 2, "hidden": (8,), **BRIEF}
VIEWS = {"a": [0, 1], "b": [2, 3]}
EVERY_KERNEL = "matern12 + matern52 * periodic + linear + bias + white"


def waves(n_rows, pace, rng):
    angles = pace * np.arange(n_rows)[:, None] / 5 + rng.uniform(0, 1)
    return np.sin(angles * [1, 1, 2, 2] + [0, 1, 0, 1]) + 0.05 * rng.normal(size=(n_rows, 4))


def as_markers(take):
    names = [*take.skeleton.names, f"{take.skeleton.names[0]}_velocity"]
    points = lm.joint_positions(take).reshape(len(take), -1)
    values = np.hstack([points, np.gradient(points[:, :3], axis=0)])
    return lm.Recording(
        values, channels=[f"{name}_{axis}" for name in names for axis in "xyz"], rate=take.rate
    )


def jobs(folder):
    """For each file's name: the estimator, what it is fitted to, and the input that it is asked about."""
    rng = np.random.default_rng(0)
    labels = ["slow", "fast"] * 3
    clips = [waves(40, 1 + (label == "fast"), rng) for label in labels]
    rows = np.vstack(clips[:2])
    pairs = (rows[:, :2], rows[:, 2:])
    takes = [take for take in lm.datasets.simulate(2, 1) if take.label in ("kick", "walk")]
    lm.write(folder / "waves.csv", waves(20, 1, rng))
    lm.write(folder / "take.bvh", takes[0][:14])
    lm.write(folder / "markers.csv", as_markers(takes[0][:14]))
    on_waves = [
        (lm.VAE(**NEURAL), (clips,)),
        (lm.VTSFE(**NEURAL), (clips,)),
        (lm.VAEDMP(**NEURAL), (clips,)),
        (lm.DVBF(**NEURAL), (clips,)),
        (lm.GPLVM(2, 6, **BRIEF), (rows,)),
        (lm.BayesianGPLVM(2, 6, **BRIEF), (rows,)),
        (lm.DynamicalGPLVM(2, 6, **BRIEF), (clips[:2],)),
        (lm.MRD(2, 6, views=VIEWS, **BRIEF), (rows,)),
        (lm.DeepGPLVM(2, 6, **BRIEF), (rows,)),
        (lm.GPAutoencoder(2, 6, **BRIEF), (clips,)),
        (lm.GPRegressor(EVERY_KERNEL, **BRIEF), pairs),
        (lm.SparseGPRegressor(6, **BRIEF), pairs),
        (lm.DeepGPRegressor(n_inducing=6, **BRIEF), pairs),
        (lm.NARX(2, n_inducing=6, **BRIEF), pairs),
        (lm.Recognizer(lm.PCA(2), random_state=0), (clips, labels)),
        (lm.Forecaster(4, encoder=lm.PCA(2), **BRIEF), (clips, labels)),
    ]
    return {type(model).__name__: (model, arguments, "waves.csv") for model, arguments in on_waves} | {
        "VTSFE-paper": (lm.VTSFE.paper(2, hidden=(8,), max_iter=1, random_state=0), (clips,), "waves.csv"),
        "PCA": (lm.PCA(2), (list(map(as_markers, takes)),), "markers.csv"),
        "MotionModel": (lm.MotionModel(lm.VTSFE(**NEURAL), 4, **BRIEF), (takes,), "take.bvh"),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    network.WIDTH = 8  # Keeps the files small.
    for name, (model, arguments, source) in jobs(folder).items():
        model.fit(*arguments).save(folder / f"{name}.lm")
        np.savez_compressed(folder / f"{name}.npz", source=source, **answers(model, folder, source))
