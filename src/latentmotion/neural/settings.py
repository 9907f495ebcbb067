"""The published settings, and checks of the settings that users pass."""

from __future__ import annotations

import math
from typing import Any

from latentmotion.core.estimator import check_count
from latentmotion.errors import InputError

TAKE_LENGTH = 70
"""The frames that a whole take is resampled to, for the models that read one."""

PAPER: dict[str, Any] = {
    "recipe": "paper",
    "hidden": (200,),
    "observation_variance": 1 / (2 * math.pi),
    "n_samples": 30,
    "batch_size": 7,
    "learning_rate": 1e-3,
    "max_iter": 60,
    "refit": False,
    "scale": "peak",
    "body": False,
    "rate": None,
}


def check_window(window: Any, least: int) -> int:
    if check_count("window", window, least) > TAKE_LENGTH:
        raise InputError(f"window must be at most {TAKE_LENGTH} frames, not {window}")
    return int(window)


def check_widths(hidden: Any) -> None:
    if not isinstance(hidden, tuple | list) or not hidden:
        raise InputError(f"hidden must list one or more layer widths, such as (128, 128), not {hidden!r}")
    for width in hidden:
        check_count("each width in hidden", width)
