"""Dealing people, takes or clips into folds."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np


def group_keys(groups: Sequence[Any]) -> list[Hashable]:
    """A key for each recording. One without a group is a group of its own."""
    return [
        ("clip", i) if group is None or group != group else ("group", group) for i, group in enumerate(groups)
    ]


def deal_folds(keys: Sequence[Hashable], labels: Sequence[Any] | np.ndarray, n_folds: int) -> np.ndarray:
    """A fold for each item, the same for equal keys. With few keys there are fewer folds.

    Keys go round the folds in the order of their first labels, which spreads each action over the folds.
    """
    in_order = dict.fromkeys(keys[i] for i in np.argsort(labels, kind="stable"))
    fold_of = {key: rank % n_folds for rank, key in enumerate(in_order)}
    return np.array([fold_of[key] for key in keys])
