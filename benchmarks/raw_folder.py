"""The raw HDM05 folder through one `fit` command, scored on two actors that it has not seen.

`python benchmarks/raw_folder.py [SEED...]` runs that. With the word `features`, it compares body features
with the raw channels by cross-validation over the training actors, and opens no held-out file.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from harness import data_dir, seconds
from scipy.spatial.transform import Rotation

import latentmotion as lm
from latentmotion.motion.kinematics import Rig, joint_positions

HELD_OUT = ("mm", "tr")
PATTERN = "HDM_{group}_{label}_{take}_{rate}"
MILLIMETRES = 25.4 / 0.45  # A length of 1 in these ASF files.


def unpack(folder):
    with tarfile.open(data_dir() / "folders" / "hdm05.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    training, held_out = folder / "hdm05", folder / "held_out"
    held_out.mkdir()
    for actor in HELD_OUT:
        for path in training.glob(f"HDM_{actor}[_.]*"):
            shutil.move(path, held_out)
    return training, held_out


def turned_and_moved(clip, rng):
    rig, turn = Rig.of(clip), Rotation.from_euler("y", rng.uniform(-180, 180), degrees=True)
    rotations = rig.rotations(clip.values)
    rotations[:, 0] = turn.as_matrix() @ rotations[:, 0]
    values, root = rig.with_rotations(clip.values, rotations), rig.translation_columns[0]
    values[:, root] = turn.apply(values[:, root]) + rng.uniform(-100, 100, 3) * [1, 0, 1]
    return clip.replace(values=values)


def error_percent(model, clips, share=1.0):
    seen = [clip[: round(share * len(clip))] for clip in clips]
    return 100 * np.mean(model.predict(seen) != [clip.label for clip in clips])


def score_command(training, held_out, seed):
    path = training.parent / "hdm05.lm"
    command = ["latentmotion", "fit", training, "--pattern", PATTERN, "--seed", str(seed), "-q", "-o", path]
    wait = seconds(lambda: subprocess.run(command, check=True))
    model, clips = lm.load(path), lm.read_folder(held_out, pattern=PATTERN)
    rng = np.random.default_rng(seed)
    moved = [turned_and_moved(clip, rng) for clip in clips]
    paths = zip(model.transform(clips), model.transform(moved), strict=True)
    return {
        "fit, s": wait,
        "errors, %": error_percent(model, clips),
        "turned and moved, %": error_percent(model, moved),
        "errors at 40% seen, %": error_percent(model, clips, 0.4),
        "largest latent change": max(np.abs(first - second).max() for first, second in paths),
    }


def joint_error_mm(encoder, clips):
    """Of the pose: both bodies are put at one place on the floor."""
    errors = []
    for clip, values in zip(
        clips, encoder.inverse_transform(encoder.transform(clips), start=clips), strict=True
    ):
        error = joint_positions(clip.replace(values=values)[::8]) - joint_positions(clip[::8])
        errors.append(np.linalg.norm(error - error[:, :1] * [1, 0, 1], axis=-1))
    return MILLIMETRES * np.concatenate(errors).mean()


def score_features(clips, body, seed):
    """Leaves out one actor at a time. Every clip is turned and moved at random."""
    rng = np.random.default_rng(seed)
    clips, folds = [turned_and_moved(clip, rng) for clip in clips], []
    for actor in sorted({clip.group for clip in clips}):
        test = [clip for clip in clips if clip.group == actor]
        model = lm.Recognizer(encoder=lm.PCA(body=body), random_state=seed)
        model.fit([clip for clip in clips if clip.group != actor])
        errors = [error_percent(model, test, share) for share in (0.2, 0.4, 1)]
        folds.append([*errors, joint_error_mm(model.encoder_, test)])
    names = ("errors at 20% seen, %", "at 40%, %", "at 100%, %", "joint error of PCA(7), mm")
    return dict(zip(names, np.mean(folds, axis=0), strict=True))


def show(title, runs):
    print(
        f"{title}: " + "; ".join(f"{key} {np.mean([run[key] for run in runs]):.3g}" for key in runs[0]),
        flush=True,
    )


def main(arguments):
    seeds = [int(word) for word in arguments if word != "features"] or [0, 1, 2]
    with tempfile.TemporaryDirectory() as folder:
        training, held_out = unpack(Path(folder))
        if "features" in arguments:
            clips = lm.read_folder(training, pattern=PATTERN)
            for title, body in (("body features", True), ("raw channels", False)):
                show(title, [score_features(clips, body, seed) for seed in seeds])
            return
        runs = []
        for seed in seeds:
            runs.append(score_command(training, held_out, seed))
            show(f"seed {seed}", runs[-1:])
        show("mean", runs)


if __name__ == "__main__":
    main(sys.argv[1:])
