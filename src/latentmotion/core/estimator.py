"""The base of every estimator."""

from __future__ import annotations

import math
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.model_file import save_model
from latentmotion.errors import InputError


class Estimator(BaseEstimator):
    """A scikit-learn estimator that takes NaN as missing and can be saved.

    A model file holds the constructor's parameters and every attribute whose name ends in an underscore.
    """

    shardable: ClassVar[bool] = False
    """Whether the processes of a `cluster` can fit it together."""

    def check_cluster(self) -> None:
        """Call first in `fit`."""
        if cluster.n_processes() > 1 and not self.shardable:
            raise InputError(f"{type(self).__name__} cannot be fitted by a cluster; fit it outside the block")

    def save(self, path: str | Path) -> None:
        """Write the fitted model to one file, which `latentmotion.load` opens."""
        check_is_fitted(self)
        save_model(self, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def check_count(name: str, value: Any, least: int = 1) -> int:
    """A setting that must be a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, *, zero: bool = False) -> float:
    """A setting that must be a positive number, or zero if that is allowed."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= float(value) < math.inf or (value == 0 and not zero):
        raise InputError(f"{name} must be a number {'of at least' if zero else 'above'} 0, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, *choices: str) -> str:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return str(value)
