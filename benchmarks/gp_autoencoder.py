"""GPAutoencoder: `hdm05` (beside PCA), `time`, `memory` and `faces`.

Run one of them by name: python benchmarks/gp_autoencoder.py hdm05
"""

import sys
from functools import partial

import numpy as np
from harness import data_dir, median_seconds, peak_gigabytes, seconds, yardstick
from scipy.io import loadmat

import latentmotion as lm


def error(model, rows):
    return np.concatenate(model.inverse_transform(model.transform(rows))) - np.concatenate(rows)


def hdm05():
    """Mean squared error on the held-out actors, in 0.001 m²."""
    data = yardstick().load("hdm05")
    (train, _), (test, _) = data.take(~data.test), data.take(data.test)
    for n_components in 2, 5, 7:
        models = [lm.GPAutoencoder(n_components, random_state=seed) for seed in range(3)]
        *ours, rival = (
            1e3 * np.mean(error(model.fit(train), test) ** 2) for model in [*models, lm.PCA(n_components)]
        )
        print(f"{n_components} axes: {np.mean(ours):.2f} (seeds {np.round(ours, 2)}), PCA {rival:.2f}")


def time():
    """Training on all 17,878 frames, compilation included, and encoding one frame."""
    clips, model = yardstick().load("hdm05").clips, lm.GPAutoencoder(random_state=0)
    print(f"fit: {seconds(lambda: model.fit(clips)):.1f} s")
    row = model.preprocessor_.prepare(lm.Recording(clips[0])).frames[:1]
    for name, given in ("whole", row), ("with gaps", np.where(np.arange(row.size) < 9, np.nan, row)):
        print(f"one row, {name}: {1e3 * median_seconds(partial(model.encode_next, given), 501):.3f} ms")


def memory():
    """Ten slightly noisy copies of every clip."""
    rng = np.random.default_rng(0)
    clips = [clip + 1e-3 * rng.normal(size=clip.shape) for clip in yardstick().load("hdm05").clips * 10]
    took = seconds(lambda: lm.GPAutoencoder(random_state=0).fit(clips))
    print(f"{sum(map(len, clips)):,} frames: {peak_gigabytes():.2f} GB, {took:.0f} s")


def faces():
    """RMS error in grey levels on 965 held-out faces, after training on 1000."""
    images = loadmat(data_dir() / "gp" / "frey_faces" / "frey_rawface.mat")["ff"].T.astype(float)
    train, test = np.split(images[np.random.default_rng(0).permutation(len(images))], [1000])
    models = [lm.GPAutoencoder(random_state=seed) for seed in range(3)]
    *ours, rival = (np.sqrt(np.mean(error(model.fit(train), [test]) ** 2)) for model in [*models, lm.PCA(7)])
    print(f"7 axes: {np.mean(ours):.2f} (seeds {np.round(ours, 2)}), PCA {rival:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hdm05, time, memory, faces)}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]]()
