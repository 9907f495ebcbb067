"""The Recognizer on real recordings, as means over SEEDS (3) seeds. `recognition_rivals.py` has the rivals.

python benchmarks/recognition.py clips [ENCODER...]   errors by share; by default also decisions and gaps
python benchmarks/recognition.py unknown              each hdm05 action left out of training in turn
python benchmarks/recognition.py streams              uncut recordings
python benchmarks/recognition.py speed [TIMES]        fit, batch and push, on hdm05 so many times over
"""

import sys
import time
from collections import defaultdict

import numpy as np
from harness import median_seconds, peak_gigabytes, seconds, yardstick
from recognition_tasks import SEEDS, SETS, show, split, stream_tasks

import latentmotion as lm


def errors(model, name, damage=lambda clip: clip):
    def predict(seen):
        probabilities = model.predict_proba([damage(np.array(clip, dtype=float)) for clip in seen])
        return model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)

    return yardstick().recognize(yardstick().load(name), lambda *_: predict)


def decisions(model, clips, truth):
    """`right` and `seen` are as TEASER counts: the first label stands, and the clip's end forces one."""
    verdicts, forced = model.decide(clips), model.predict(clips)
    committed = np.array([verdict.n_frames is not None for verdict in verdicts])
    labels = np.where(committed, [verdict.label for verdict in verdicts], forced)
    seen = [
        (verdict.n_frames or len(clip)) / len(clip) for verdict, clip in zip(verdicts, clips, strict=True)
    ]
    return {
        "committed %": 100 * committed.mean(),
        "wrong of those %": 100 * (labels != truth)[committed].sum() / max(committed.sum(), 1),
        "right %": 100 * np.mean(labels == truth),
        "seen %": 100 * np.mean(seen),
    }


def damages(rng):
    def scattered(clip):
        return np.where(rng.random(clip.shape) < 0.2, np.nan, clip)

    def lost_marker(clip):
        first = 3 * rng.integers(clip.shape[1] // 3)
        clip[:, first : first + 3] = np.nan
        return clip

    return {"20% missing": scattered, "a marker lost": lost_marker}


def clips(*encoders):
    for encoder in encoders or [None]:
        for name in SETS:
            (train, labels, groups), test = split(name)
            runs = defaultdict(list)
            for seed in SEEDS:
                model = lm.Recognizer(encoder, random_state=seed).fit(train, labels, groups=groups)
                runs[encoder or "default"].append(errors(model, name))
                if encoder is None:
                    for title, damage in damages(np.random.default_rng(seed)).items():
                        runs[title].append(errors(model, name, damage))
                    for rate in (0.01, 0.05, 0.1):
                        runs[f"error_rate {rate}"].append(decisions(model.set_params(error_rate=rate), *test))
            for title, figures in runs.items():
                show(f"{name}, {title}", figures)


def unknown():
    """One fit for each action, with the seeds in turn."""
    (train, labels, groups), (test, truth) = split("hdm05")
    runs = []
    for number, action in enumerate(np.unique(labels)):
        kept = np.flatnonzero(labels != action)
        model = lm.Recognizer(random_state=SEEDS[number % len(SEEDS)])
        model.fit([train[i] for i in kept], labels[kept], groups=groups[kept])
        flagged = 100 * np.array([verdict.label == "unknown" for verdict in model.decide(test)])
        runs.append(
            {"left out %": flagged[truth == action].mean(), "others %": flagged[truth != action].mean()}
        )
        show(f"unknown without {action}", runs[-1:])
    show("unknown, mean", runs)


def streams():
    def labeller(seed):
        def fit(recordings, labels, groups=None):
            model = lm.Recognizer(random_state=seed).fit(recordings, labels, groups=groups)
            return lambda frames: model.classes_[model.predict_proba_frames(frames).argmax(axis=1)]

        return fit

    runs = [stream_tasks(labeller(seed), labeller(seed), seed) for seed in SEEDS]
    for name in runs[0]:
        show(name, [run[name] for run in runs])


def speed(times="1"):
    (train, labels, groups), (test, _) = split("hdm05")
    rng, times = np.random.default_rng(0), int(times)
    if times > 1:
        train = [clip + rng.normal(0, 0.002, clip.shape) for clip in train * times]
    start = time.perf_counter()
    model = lm.Recognizer(random_state=0).fit(train, np.tile(labels, times), groups=np.tile(groups, times))
    figures = {"fit s": time.perf_counter() - start, "peak GB": peak_gigabytes()}
    figures["test clips s"] = median_seconds(lambda: model.predict(test), 3)
    cursor, tracker = model.encoder_.preprocessor_.start(), model.tracker()
    frames = [model.encoder_.follow(cursor.push(frame[None])) for frame in np.concatenate(test[:30])]
    pushes = [1000 * seconds(lambda frame=frame: tracker.push(frame)) for frame in frames]
    show(f"hdm05 x {times}", [figures | {"push ms": np.median(pushes), "99th ms": np.percentile(pushes, 99)}])


if __name__ == "__main__":
    {"clips": clips, "unknown": unknown, "streams": streams, "speed": speed}[sys.argv[1]](*sys.argv[2:])
