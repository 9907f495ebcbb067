"""The training clips end to end, with each step's action, its movement's bounds and its validation fold."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from latentmotion.core.preprocessor import Prepared
from latentmotion.tasks.folds import deal_folds
from latentmotion.tasks.labels import frame_labels_of, label_runs

UNKNOWN = -1
N_FOLDS = 3
LONGEST_REST = 300
"""Steps. The rest of a longer movement is cut off here."""

_PIECE = 128  # Steps: about the length of one movement in a recording that is neither cut nor labelled.
_MOST_KINDS = 12


class Movements(NamedTuple):
    """One row per training step. Bounds are the first and last step, as row numbers."""

    features: Float[np.ndarray, "steps features"]  # NaN is missing.
    states: Float[np.ndarray, "steps state"]
    clip: Int[np.ndarray, "steps 2"]
    movement: Int[np.ndarray, "steps 2"]
    action: Int[np.ndarray, " steps"]
    fold: Int[np.ndarray, " steps"]

    @classmethod
    def join(
        cls, clips: Sequence[Prepared], states: Sequence[np.ndarray], actions: Sequence[Any], seed: int
    ) -> Movements:
        """With fewer than two `actions`, kinds of movement found by clustering stand in for them."""
        labelled = [_action_of_steps(clip, actions) for clip in clips]
        runs = [stop - start for steps in labelled for start, stop in label_runs(steps)]
        action = labelled if len(actions) > 1 else _kinds(states, seed)
        return cls(
            np.concatenate([clip.steps for clip in clips], dtype=np.float32),
            np.concatenate(states),
            run_bounds([len(path) for path in states]),
            run_bounds(runs),
            np.concatenate(action).astype(np.int32),
            _folds(clips, [steps[0] for steps in action], by_group=_groups_share_actions(clips, labelled)),
        )

    @property
    def remaining(self) -> Int[np.ndarray, " steps"]:
        return np.minimum(self.movement[:, 1] - np.arange(len(self.states)), LONGEST_REST)

    def held_out_by(self, member: int) -> np.ndarray:
        """Which steps a member of the ensemble does not see in the first stage of training."""
        folds = np.unique(self.fold)
        return self.fold == folds[member % len(folds)]


def run_bounds(lengths: Any) -> Int[np.ndarray, "steps 2"]:
    """For runs that are laid end to end, the first and last row of each row's run."""
    ends = np.cumsum(lengths)
    return np.repeat(np.column_stack([ends - lengths, ends - 1]), lengths, axis=0).astype(np.int32)


def _labels_of_steps(clip: Prepared) -> list[Any]:
    by_frame = frame_labels_of(clip.recording)
    return [by_frame[frame] for frame in clip.frame_of_step.tolist()]


def action_names(clips: Sequence[Prepared]) -> list[Any]:
    labels = set().union(*map(_labels_of_steps, clips)) - {None}
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def _action_of_steps(clip: Prepared, actions: Sequence[Any]) -> Int[np.ndarray, " steps"]:
    number = {action: i for i, action in enumerate(actions)}
    return np.array([number.get(label, UNKNOWN) for label in _labels_of_steps(clip)])


def _kinds(paths: Sequence[np.ndarray], seed: int) -> list[np.ndarray]:
    """A cluster for each step, from where its piece of the clip goes and how much it moves on the way."""
    pieces = [piece for path in paths for piece in np.array_split(path, max(1, len(path) // _PIECE))]
    outlines = []
    for piece in pieces:
        stations = piece[np.linspace(0, len(piece) - 1, 8).round().astype(int)]
        outlines.append(np.vstack([stations - piece[0], piece.mean(axis=0), 3 * piece.std(axis=0)]).ravel())
    n_kinds = int(np.clip(len(pieces) // 5, 1, _MOST_KINDS))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Repeated clips are fine.
        kinds = KMeans(n_kinds, n_init=4, random_state=seed).fit_predict(np.array(outlines))
    steps = np.repeat(kinds, [len(piece) for piece in pieces])
    return np.split(steps, np.cumsum([len(path) for path in paths])[:-1])


def _groups_share_actions(clips: Sequence[Prepared], actions: Sequence[np.ndarray]) -> bool:
    """If most actions occur in one group only, holding groups out measures errors on unseen actions."""
    groups_of = defaultdict(set)
    for clip, steps in zip(clips, actions, strict=True):
        for action in np.unique(steps):
            groups_of[action].add(clip.recording.group)
    return 2 * sum(len(groups - {None}) > 1 for groups in groups_of.values()) >= len(groups_of)


def _folds(clips: Sequence[Prepared], actions: Sequence[int], *, by_group: bool) -> Int[np.ndarray, " steps"]:
    """Whole groups, else whole clips if there are enough, else thirds of each clip."""
    lengths = np.array([len(clip.steps) for clip in clips])
    if by_group:
        groups = [clip.recording.group for clip in clips]
        return np.repeat(_deal_groups(groups, np.array(actions), lengths), lengths)
    if len(clips) >= 2 * N_FOLDS:
        return np.repeat(deal_folds(range(len(clips)), actions, N_FOLDS), lengths)
    return np.concatenate([(np.arange(n) * N_FOLDS // n + i) % N_FOLDS for i, n in enumerate(lengths)])


def _deal_groups(
    groups: Sequence[Any], actions: np.ndarray, lengths: np.ndarray
) -> Int[np.ndarray, " clips"]:
    """Runs of groups with about as many steps each, in the order in which they come within the actions.

    Takes that were recorded one after the other are alike, and new takes have no such neighbours.
    """
    number = {group: i for i, group in enumerate(dict.fromkeys(groups))}
    group = np.array([number[name] for name in groups])
    if len(number) <= N_FOLDS:
        return group
    place = np.empty(len(group))
    for same in (actions == action for action in np.unique(actions)):
        place[same] = (np.arange(same.sum()) + 0.5) / same.sum()
    order = np.argsort(np.bincount(group, place) / np.bincount(group), kind="stable")
    steps = np.bincount(group, lengths)[order]
    folds = N_FOLDS * (steps.cumsum() - steps / 2) // steps.sum()
    return folds[np.argsort(order)][group].astype(int)
