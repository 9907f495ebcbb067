"""The settings that the deep estimators have in common."""

from collections.abc import Sequence

import numpy as np

from latentmotion.core.estimator import check_count
from latentmotion.errors import InputError


def hidden_widths(n_layers: int, n_hidden: int | Sequence[int] | None, default: int) -> list[int]:
    """The widths between `n_layers` GP layers, from the top down."""
    n_between = check_count("n_layers", n_layers) - 1
    given = default if n_hidden is None else n_hidden
    widths = list(given) if isinstance(given, Sequence | np.ndarray) else [given] * n_between
    if len(widths) != n_between:
        raise InputError(f"n_hidden has {len(widths)} widths, but n_layers={n_layers} needs {n_between}")
    return [check_count("n_hidden", width) for width in widths]


def check_method(method: str, allowed: Sequence[str]) -> str:
    if method not in allowed:
        raise InputError(f"method must be one of {', '.join(map(repr, allowed))}, not {method!r}")
    return method
