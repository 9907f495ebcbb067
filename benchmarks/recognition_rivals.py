"""aeon's classifiers on the recognition tasks, in an environment of their own.

python benchmarks/recognition_rivals.py early | streams [WIDTH...] | speed
"""

import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
from harness import median_seconds, rival_python, yardstick
from recognition_tasks import SEEDS, SETS, joined, show, split, stream_tasks

LENGTH = 64
# Frames in MiniRocket's trailing window; 9 is its least.
WINDOWS = (9, 15, 30)
MOST_WINDOWS = 3000


def standardizer(clips):
    frames = np.concatenate(clips)
    mean, scale = frames.mean(axis=0), frames.std(axis=0) + 1e-3 * frames.std()
    return lambda clip: (clip - mean) / scale


def stretched(train, test):
    """Clips of one length, as aeon needs. That tells it each clip's duration, which a live system lacks."""
    scaled, stretch = standardizer(train), yardstick("baselines").stretch
    return (np.stack([stretch(scaled(clip), LENGTH) for clip in part]) for part in (train, test))


def early():
    """TEASER around MiniRocket, with a point of decision at each of ten lengths."""
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.classification.early_classification import TEASER
    from sklearn.linear_model import LogisticRegression

    for name in SETS:
        (train, labels, _), (test, truth) = split(name)
        x, x_test = stretched(train, test)
        runs = []
        for seed in SEEDS:
            inner = MiniRocketClassifier(1000, estimator=LogisticRegression(max_iter=300))
            points = [9, 13, 16, 19, 22, 26, 32, 42, 52, 64]
            model = TEASER(inner, classification_points=points, random_state=seed).fit(x, labels)
            _, accuracy, earliness = model.score(x_test, truth)
            runs.append({"right %": 100 * accuracy, "seen %": 100 * earliness})
        show(f"{name}, TEASER", runs)


def trailing_window(width, seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    def windows(frames):
        padded = np.pad(frames, ((width - 1, 0), (0, 0)), "edge").astype(np.float32)
        return np.lib.stride_tricks.sliding_window_view(padded, width, axis=0)

    def fit_long(recordings, labels):
        scaled = standardizer(recordings)
        x, y = np.concatenate([windows(scaled(frames)) for frames in recordings]), np.concatenate(labels)
        kept = np.random.default_rng(seed).permutation(len(x))[:MOST_WINDOWS]
        model = MiniRocketClassifier(random_state=seed).fit(x[kept], y[kept])
        return lambda frames: model.predict(np.ascontiguousarray(windows(scaled(frames))))

    def fit_clips(clips, labels, groups):
        """Trained on joined clips too, so that it has seen windows that span a switch."""
        frames, truth = joined(clips, labels, seed)
        return fit_long([frames], [truth])

    return fit_clips, fit_long


def streams(*widths):
    for width in map(int, widths or WINDOWS):
        runs = [stream_tasks(*trailing_window(width, seed), seed) for seed in SEEDS]
        for name in runs[0]:
            show(f"{name}, MiniRocket on {width} frames", [run[name] for run in runs])


def speed():
    """For whole clips only: a prefix of another share needs another model."""
    from aeon.classification import convolution_based

    (train, labels, _), (test, _) = split("hdm05")
    x, x_test = stretched(train, test)
    for kind in ("MiniRocketClassifier", "MultiRocketClassifier"):
        start = time.perf_counter()
        model = getattr(convolution_based, kind)(random_state=0, n_jobs=2).fit(x, labels)
        figures = {
            "fit s": time.perf_counter() - start,
            "test clips s": median_seconds(lambda model=model: model.predict(x_test), 3),
            "one answer ms": 1000 * median_seconds(lambda model=model: model.predict(x_test[:1])),
        }
        show(kind, [figures])


if __name__ == "__main__":
    if find_spec("aeon") is None:
        sys.exit(subprocess.run([rival_python("aeon", "aeon==1.6.0"), *sys.argv], check=False).returncode)
    {"early": early, "streams": streams, "speed": speed}[sys.argv[1]](*sys.argv[2:])
