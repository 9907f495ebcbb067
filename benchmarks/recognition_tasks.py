"""The recognition tasks, shared by the product's benchmark and the rivals' (which needs only NumPy here)."""

import csv
import os

import numpy as np
from harness import data_dir, yardstick

SETS = ("hdm05", "prmd")
SEEDS = range(int(os.environ.get("SEEDS", 3)))
# A switch counts as noticed once the new label has held for so many frames.
HOLD = 3


def split(name):
    """Training clips, labels and groups; test clips and labels."""
    data = yardstick().load(name)
    return (*data.take(~data.test), data.group[~data.test]), data.take(data.test)


def joined(clips, labels, seed):
    """The clips end to end in a random order, with a label per frame."""
    order = np.random.default_rng(seed).permutation(len(clips))
    return np.concatenate([clips[i] for i in order]), np.repeat(labels[order], [len(clips[i]) for i in order])


def mocap6():
    """Six long recordings, and a label per frame for each."""
    folder = data_dir() / "folders" / "mocap6"
    table = np.loadtxt(folder / "sensor_data_per_tstep.csv", delimiter=",", skiprows=1)
    with (folder / "actions_per_tstep.csv").open() as file:
        labels = np.array([row["action_name"] for row in csv.DictReader(file)])
    members = [table[:, 0] == number for number in np.unique(table[:, 0])]
    return [table[rows, 2:] for rows in members], [labels[rows] for rows in members]


def stream_scores(answers):
    """From (guess per frame, truth per frame, actions in training) for each stream.

    Delays are of changes to an action that training holds; one never noticed counts its whole length.
    """
    right, known, delays, changes = [], [], [], 0
    for guesses, truth, classes in answers:
        right.append(guesses == truth)
        known.append(np.isin(truth, classes))
        changes += np.count_nonzero(guesses[1:] != guesses[:-1])
        starts = np.flatnonzero(truth[1:] != truth[:-1]) + 1
        for start, part in zip(starts, np.split(right[-1], starts)[1:], strict=True):
            held = np.flatnonzero(np.convolve(part, np.ones(HOLD), "valid") == HOLD)
            if known[-1][start]:
                delays.append(held[0] if len(held) else len(part))
    right, known = np.concatenate(right), np.concatenate(known)
    return {
        "right %": 100 * right.mean(),
        "right % of known": 100 * right[known].mean(),
        "mean delay": np.mean(delays),
        "median delay": np.median(delays),
        "label changes": changes,
    }


def stream_tasks(fit_clips, fit_long, seed):
    """`fit_clips(clips, labels, groups)` and `fit_long(recordings, labels)` return a labeller of frames."""
    train, test = split("hdm05")
    frames, truth = joined(*test, seed)
    scores = {"hdm05": stream_scores([(fit_clips(*train)(frames), truth, train[1])])}
    recordings, labels = mocap6()
    answers = []
    for left_out, (frames, truth) in enumerate(zip(recordings, labels, strict=True)):
        others = [part[:left_out] + part[left_out + 1 :] for part in (recordings, labels)]
        answers.append((fit_long(*others)(frames), truth, np.concatenate(others[1])))
    return scores | {"mocap6": stream_scores(answers)}


def show(title, runs):
    """The mean of each figure over the runs."""
    print(
        f"{title:34}",
        "  ".join(f"{key} {np.mean([run[key] for run in runs]):.3g}" for key in runs[0]),
        flush=True,
    )
