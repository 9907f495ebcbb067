"""Forecasts on HDM05 and the Xsens takes: errors, intervals, gaps, samples, the time left, and cost.

python benchmarks/forecasting.py encoders VTSFE PCA none    # scores by encoder
python benchmarks/forecasting.py uses                       # gaps, conditions, samples and the rest
python benchmarks/forecasting.py gaps_in_training           # 20% of the training values missing
python benchmarks/forecasting.py skeleton                   # HDM05's joint angles at 120 Hz
python benchmarks/forecasting.py cost [copies]              # time and memory of a fit, and of a live frame
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from harness import peak_gigabytes, seconds, yardstick
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

import latentmotion as lm
from latentmotion.motion.kinematics import joint_positions

tasks = yardstick()
SCORERS = {"hdm05": tasks.forecast, "xsens": tasks.complete}
HORIZON = 12
ASF_UNIT_MM = 25.4 / 0.45
RIGHT_HAND = slice(84, 87)


def show(title, runs):
    means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
    print(f"{title:32}" + "  ".join(f"{key} {value:.4g}" for key, value in means.items()), flush=True)


def fit(encoder, seed, path, clips, labels, groups, horizon):
    model = lm.Forecaster(horizon, encoder=encoder, random_state=seed).fit(clips, labels, groups=groups)
    if path:
        model.save(path)
    return partial(model.predict, return_std=True)


def model_path(options, name, seed):
    return options.models and options.models / f"{name}-{seed}.lm"


def encoders(options):
    for encoder in options.arguments or ["VTSFE"]:
        for name in options.sets:
            runs = []
            for seed in range(options.seeds):
                path = model_path(options, name, seed) if encoder == "VTSFE" else None
                runs.append(SCORERS[name](tasks.load(name), partial(fit, encoder, seed, path)))
            show(f"{name}, {encoder}", runs)


def default_model(options, data, seed):
    path = model_path(options, "hdm05", seed)
    if path and path.exists():
        return lm.load(path)
    return lm.Forecaster(HORIZON, random_state=seed).fit(
        *data.take(~data.test), groups=data.group[~data.test]
    )


def holed(clips, share=0.0, lost=slice(0)):
    rng = np.random.default_rng(0)
    clips = [np.where(rng.random(clip.shape) < share, np.nan, clip) for clip in clips]
    for clip in clips:
        clip[:, lost] = np.nan
    return clips


def cuts_of(clips, horizon=HORIZON, first=10, stride=5):
    return [(i, t) for i, clip in enumerate(clips) for t in range(first, len(clip) - horizon + 1, stride)]


def gaps_and_conditions(model, data):
    clips, labels = data.take(data.test)
    cuts = cuts_of(clips)
    true = np.stack([clips[i][t : t + HORIZON] for i, t in cuts])
    cases = {
        "complete": (clips, {}),
        "20% missing": (holed(clips, share=0.2), {}),
        "right hand lost": (holed(clips, lost=RIGHT_HAND), {}),
        "action given": (clips, {"action": [labels[i] for i, _ in cuts]}),
        "goal given": (clips, {"goal": true[:, -1]}),
    }
    return {
        title: tasks.forecast_scores(*model.predict([seen[i][:t] for i, t in cuts], True, **given), true)
        for title, (seen, given) in cases.items()
    }


def bones_of(clips):
    """The tree of joint pairs whose distance changes least within a clip."""
    changes = [np.std([pdist(pose.reshape(-1, 3)) for pose in clip], axis=0) for clip in clips]
    return minimum_spanning_tree(squareform(np.mean(changes, axis=0) + 1e-6)).nonzero()


def samples(model, data):
    clips, _ = data.take(data.test)
    cuts, (first, second) = cuts_of(clips), bones_of(data.take(~data.test)[0])
    seen, true = [clips[i][:t] for i, t in cuts], np.stack([clips[i][t : t + HORIZON] for i, t in cuts])
    mean, std = model.predict(seen, return_std=True)
    drawn = model.sample(seen, 20)
    noisy = mean[:, None] + std[:, None] * np.random.default_rng(0).normal(size=drawn.shape)

    def points(values):
        return 1000 * values.reshape(*values.shape[:-1], -1, 3)

    def lengths(values):
        return np.linalg.norm(points(values)[..., first, :] - points(values)[..., second, :], axis=-1)

    def describe(paths):
        return {
            "best mm": np.linalg.norm(points(paths - true[:, None]), axis=-1).mean((2, 3)).min(1).mean(),
            "bone change mm": np.abs(lengths(paths) - lengths(true[:, None])).mean(),
            "acceleration mm": np.linalg.norm(points(np.diff(paths, 2, axis=2)), axis=-1).mean(),
        }

    kinds = {"samples": drawn, "independent noise": noisy, "mean": mean[:, None], "recorded": true[:, None]}
    return {title: describe(paths) for title, paths in kinds.items()}


def time_left(model, data):
    """Beside the mean of what was left of the training clips that lasted at least as long."""
    clips, _ = data.take(data.test)
    lengths = np.array([len(clip) for clip in data.take(~data.test)[0]])
    results = {}
    for share in (0.2, 0.4, 0.6):
        seen = tasks.prefixes(clips, share)
        rests, ends = model.predict_rest(seen), np.stack([clip[-1] for clip in clips])
        left = np.array([len(clip) - len(part) for clip, part in zip(clips, seen, strict=True)])
        usual = [np.mean(lengths[lengths >= len(part)] - len(part)) for part in seen]
        results[f"rest after {share:.0%}"] = {
            "time left s": left.mean() / 30,
            "error s": np.abs([rest.remaining_frames for rest in rests] - left).mean() / 30,
            "usual time's error s": np.abs(usual - left).mean() / 30,
            "final pose mm": tasks.joint_error_mm(np.stack([rest.values[-1] for rest in rests]), ends),
            "held pose mm": tasks.joint_error_mm(np.stack([part[-1] for part in seen]), ends),
        }
    return results


def uses(options):
    data, runs = tasks.load("hdm05"), []
    for seed in range(options.seeds):
        model = default_model(options, data, seed)
        runs.append(gaps_and_conditions(model, data) | samples(model, data) | time_left(model, data))
    for title in runs[0]:
        show(title, [run[title] for run in runs])


def gaps_in_training(options):
    data = tasks.load("hdm05")
    clips = [
        clip if test else gappy
        for clip, gappy, test in zip(data.clips, holed(data.clips, 0.2), data.test, strict=True)
    ]
    data = replace(data, clips=clips)
    show(
        "20% missing in training",
        [tasks.forecast(data, partial(fit, None, seed, None)) for seed in range(options.seeds)],
    )


def skeleton(options):
    """Errors are in joint positions, travel included; coverage is of the file's own channels."""
    takes, n_frames, runs = lm.datasets.load_hdm05(), 4 * HORIZON, []
    train, test = ([take for take in takes if (take.group in ("mm", "tr")) == side] for side in (False, True))
    cuts = cuts_of(test, n_frames, first=40, stride=40)
    seen, coming = [test[i][:t] for i, t in cuts], [test[i][t : t + n_frames] for i, t in cuts]
    true = np.stack([part.values for part in coming])

    def millimetres(forecasts):
        pairs = zip(coming, forecasts, strict=True)
        misses = [
            joint_positions(part.replace(values=values)) - joint_positions(part) for part, values in pairs
        ]
        return ASF_UNIT_MM * np.linalg.norm(misses, axis=-1).mean()

    for seed in range(options.seeds):
        mean, std = lm.Forecaster(n_frames, random_state=seed).fit(train).predict(seen, return_std=True)
        inside = (np.abs(mean - true) <= 1.645 * std)[..., true.std(axis=(0, 1)) > 1e-6]
        coverage = {"coverage": inside.mean(), "first": inside[:, 0].mean(), "last": inside[:, -1].mean()}
        runs.append({"mm": millimetres(mean), **coverage})
    show("hdm05 angles", runs)
    show("hold last frame", [{"mm": millimetres([part.values[[-1] * n_frames] for part in seen])}])


def cost(options):
    data, copies = tasks.load("hdm05"), int(options.arguments[0]) if options.arguments else 1
    (clips, labels), rng = data.take(~data.test), np.random.default_rng(0)
    clips = [clip * (1 + 0.02 * rng.normal() * bool(copy)) for copy in range(copies) for clip in clips]
    model = lm.Forecaster(HORIZON, random_state=0)
    taken = seconds(
        lambda: model.fit(clips, np.tile(labels, copies), groups=np.tile(data.group[~data.test], copies))
    )
    show(f"fit, {len(clips)} clips", [{"s": taken, "cpu s": time.process_time(), "GB": peak_gigabytes()}])

    cursor, state, tracker, times = model.encoder_.preprocessor_.start(), None, model.tracker(), []
    for frame in np.concatenate(data.take(data.test)[0])[:1000]:
        encoded = model.encoder_.follow(cursor.push(frame[None]), state)
        state = encoded.state
        calls = (
            partial(tracker.push, encoded),
            tracker.forecast,
            partial(tracker.forecast, True),
            tracker.sample,
        )
        times.append([1000 * seconds(call) for call in calls])
    for title, column in zip(
        ("push", "forecast", "with spread", "ten samples"), np.transpose(times), strict=True
    ):
        show(title, [{"median ms": np.median(column), "99% ms": np.percentile(column, 99)}])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (encoders, uses, gaps_in_training, skeleton, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--sets", nargs="+", choices=SCORERS, default=SCORERS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", type=Path, help="a folder in which `encoders` leaves models for `uses`")
    options = parser.parse_args()
    parts[options.part](options)
