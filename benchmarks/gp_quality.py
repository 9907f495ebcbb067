"""What the GP models achieve on real data, and what a whole fit costs.

    python benchmarks/gp_quality.py [oil frey walk pose markers million lengths] [--seeds N]

Times are CPU seconds as well as seconds on the clock. The first seed's includes compilation.
"""

import argparse
import time
from contextlib import contextmanager

import numpy as np
from harness import data_dir, median_seconds, peak_gigabytes, yardstick
from scipy.interpolate import CubicSpline
from scipy.io import loadmat
from scipy.spatial import KDTree

import latentmotion as lm
from latentmotion.gp.filling import fill


@contextmanager
def timed(what):
    clock, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"  {what}: {time.perf_counter() - clock:.1f} s, {time.process_time() - cpu:.1f} CPU s")


def oil(seed):
    rows, labels, new = (
        np.loadtxt(data_dir() / f"gp/oil_flow/Data{n}.txt") for n in ("Trn", "TrnLbls", "Tst")
    )
    model = lm.BayesianGPLVM(n_components=10, n_inducing=50, random_state=seed)
    with timed("fit"):
        points = model.fit(rows).embedding_[:, :2]
    neighbours = KDTree(points).query(points, 2)[1][:, 1]
    return {
        "neighbour errors": np.sum(labels.argmax(1)[neighbours] != labels.argmax(1)),
        "axes off": 10 - model.n_active_,
        "seconds for 100 new rows": median_seconds(lambda: model.transform(new[:100]), 3),
    }


def frey(seed):
    rng = np.random.default_rng(seed)
    faces = rng.permutation(loadmat(data_dir() / "gp/frey_faces/frey_rawface.mat")["ff"].T.astype(float))
    train, test = faces[:1000], faces[1000:]
    holed = np.where(rng.random(test.shape) < 0.5, np.nan, test)
    with timed("fit"):
        model = lm.BayesianGPLVM(n_components=30, random_state=seed).fit(train)
    (filled, std), gaps = model.impute(holed, return_std=True), np.isnan(holed)
    return {
        "impute": np.abs(filled - test)[gaps].mean(),
        "inside 90%": np.mean((np.abs(filled - test) < 1.645 * std)[gaps]),
        "latent space alone": np.abs(model.inverse_transform(model.transform(holed)) - test)[gaps].mean(),
    }


def walk(seed):
    tasks = yardstick()
    data, model = tasks.load("cmu35"), lm.DynamicalGPLVM(random_state=seed)
    with timed("fit and fill"):
        model.fit(data.take(~data.test)[0])
        scores = tasks.fill(data, lambda _: model.impute)
    alone = tasks.fill(data, lambda _: lambda clip: model.inverse_transform(model.transform(clip)))
    return scores | {f"{part}, latent space alone": error for part, error in alone.items()}


def pose(seed):
    data = loadmat(data_dir() / "gp/pose_silhouette/ankurDataPoseSilhouette.mat")
    jumps = np.linalg.norm(np.diff(data["Z"], axis=0), axis=1)
    cuts = np.flatnonzero(jumps > 4 * np.median(jumps)) + 1  # The file does not mark its sequences.
    views = {"silhouette": np.split(data["Y"], cuts), "pose": np.split(data["Z"], cuts)}
    with timed("fit and predict"):
        model = lm.MRD(time_kernel="matern32", random_state=seed).fit(views)
        predicted = model.predict_view({"silhouette": data["Y_test"]}, "pose")
    path = model.transform({"silhouette": data["Y_test"]})
    answers = {
        "MRD": predicted,
        "latent space alone": model.inverse_transform(path)["pose"],
        "nearest neighbour": data["Z"][KDTree(data["Y"]).query(data["Y_test"])[1]],
    }
    return {name: np.sqrt(np.mean((answer - data["Z_test"]) ** 2)) for name, answer in answers.items()}


def markers(seed):
    """Gaps of 0.1, 0.5, 1 and 2 s (half the clip at most), two of each, in eight markers of each clip."""
    rng, scores, ratios = np.random.default_rng(100 + seed), {}, {}
    for name in ("c3d/Vicon.c3d", "c3d/kinematics_tennis_serve_nan.c3d", "opensim/subject01_walk.trc"):
        clip = lm.read(data_dir() / "formats" / name)
        whole = np.flatnonzero(~np.isnan(clip.values).any(axis=0))[::3]
        values, gaps, errors = clip.values.copy(), [], []
        for seconds, first in zip((0.1, 0.5, 1, 2) * 2, rng.choice(whole, 8, replace=False), strict=True):
            length = min(round(seconds * clip.rate), len(clip) // 2)
            rows = rng.integers(8, len(clip) - length - 8) + np.arange(length)
            gaps.append((seconds, rows, slice(first, first + 3)))
            values[rows, first : first + 3] = np.nan
        filled = fill(clip.replace(values=values)).values
        for seconds, rows, marker in gaps:
            seen = np.setdiff1d(np.arange(len(clip)), rows)
            answers = filled[rows, marker], CubicSpline(seen, values[seen, marker])(rows)
            errors.append(
                [np.linalg.norm(answer - clip.values[rows, marker], axis=1).mean() for answer in answers]
            )
            ratios.setdefault(f"{seconds} s", []).append(errors[-1][0] / errors[-1][1])
        scores[name] = np.divide(*np.sum(errors, axis=0))
    return scores | {length: np.exp(np.mean(np.log(values))) for length, values in ratios.items()}


def million(seed):
    rng, scores = np.random.default_rng(seed), {}
    for n_rows in (250_000, 1_000_000):
        X = rng.standard_normal((n_rows, 8))
        y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * rng.standard_normal(n_rows)
        with timed(f"{n_rows} rows"):
            model = lm.SparseGPRegressor(random_state=seed).fit(X, y)
        scores |= {f"noise found, {n_rows}": model.noise_std_, f"GB, {n_rows}": peak_gigabytes()}
    return scores


def lengths(seed):
    """Seconds an evaluation in a warm fit of one simulated sequence."""
    scores = {}
    for n_frames in (1000, 10_000):
        rng = np.random.default_rng(seed)
        clip = np.sin(np.arange(n_frames)[:, None] / [7, 11, 17]) @ rng.standard_normal((3, 20))
        clip += 0.1 * rng.standard_normal(clip.shape)
        model = lm.DynamicalGPLVM(max_iter=1, random_state=seed).fit(clip).set_params(max_iter=20)
        start = time.process_time()
        model.fit(clip)
        scores[f"{n_frames} frames"] = (time.process_time() - start) / model.n_evals_
    return scores


if __name__ == "__main__":
    cases = {case.__name__: case for case in (oil, frey, walk, pose, markers, million, lengths)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(cases))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.names:
        print(name)
        runs = [cases[name](seed) for seed in range(arguments.seeds)]
        for key in runs[0]:
            values = [run[key] for run in runs]
            print(f"  {key}: mean {np.mean(values):.4g} of {', '.join(f'{value:.4g}' for value in values)}")
