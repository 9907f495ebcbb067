"""Groups of features that share a noise level, and the likelihood of frames under them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from latentmotion.core.encoder import Features
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.errors import InputError
from latentmotion.neural.batches import Frames

EVIDENCE = 80.0
"""With learned noise, a frame counts as this many observations however many features it has. The balance
with the prior then holds for three channels as for three hundred, and copies of a channel change nothing."""

_LEAST_VARIANCE = 1e-5
_UNNAMED = "other"


def group_features(preprocessor: Preprocessor, sensors: Mapping[str, Any] | None) -> dict[str, np.ndarray]:
    """The features of each sensor. Without named sensors, each unit is one."""
    if sensors is None:
        units = np.array(preprocessor.feature_units)
        return {str(unit) or _UNNAMED: np.flatnonzero(units == unit) for unit in np.unique(units)}
    if not isinstance(sensors, Mapping) or not sensors:
        raise InputError(f"sensors must be a dict from names to channels or columns, not {sensors!r}")
    groups = {name: _features_of(preprocessor, name, channels) for name, channels in sensors.items()}
    counts = np.bincount(np.concatenate(list(groups.values())), minlength=preprocessor.n_features)
    if counts.max() > 1:
        raise InputError(f"sensors: {preprocessor.feature_names[counts.argmax()]!r} belongs to more than one")
    if not counts.all():
        groups[_UNNAMED] = np.append(groups.get(_UNNAMED, []), np.flatnonzero(counts == 0)).astype(int)
    return groups


def _features_of(preprocessor: Preprocessor, name: str, channels: Any) -> np.ndarray:
    if isinstance(channels, slice):
        channels = range(preprocessor.n_channels)[channels]
    try:
        features = np.unique(preprocessor.features_of(np.atleast_1d(np.array(channels, object)).tolist()))
    except InputError as error:
        raise InputError(f"sensors[{name!r}]: {error}") from error
    if not len(features):
        raise InputError(f"sensors[{name!r}] has no channels")
    return features


def balancing_gains(groups: Sequence[np.ndarray], rows: Features) -> Float[np.ndarray, " features"]:
    """Factors that give every sensor the same share of the rows' variance, and keep the total."""
    variances = np.nansum(rows**2, axis=0) / np.maximum((~np.isnan(rows)).sum(axis=0), 1)
    gains = np.ones(len(variances))
    for features in groups:
        if variances[features].sum() > 1e-24 * variances.sum():
            gains[features] = np.sqrt(variances.sum() / len(groups) / variances[features].sum())
    return gains


class Likelihood(eqx.Module):
    """Gaussian noise on each feature, with a fixed variance or with the best one for each sensor.

    Attributes:
        membership: 1 where a feature belongs to a sensor.
        weights: How much one observed value of each sensor counts under learned noise.
        variance: The fixed variance, or None to learn it.
    """

    membership: Float[Array | np.ndarray, "features sensors"]
    weights: Float[Array | np.ndarray, " sensors"]
    variance: Float[Array | np.ndarray, ""] | None

    @classmethod
    def create(cls, groups: Sequence[np.ndarray], *, balanced: bool, variance: float | None) -> Likelihood:
        """If `balanced`, sensors count equally; otherwise features do."""
        widths = np.array([len(features) for features in groups])
        membership = np.column_stack([np.isin(np.arange(widths.sum()), features) for features in groups])
        weights = EVIDENCE / (len(groups) * widths if balanced else np.full(len(groups), widths.sum()))
        fixed = None if variance is None else np.array(variance, np.float32)
        return cls(membership.astype(np.float32), weights.astype(np.float32), fixed)

    def misfit(self, pairs: Sequence[tuple[Float[Array, "samples ... features"], Frames]]) -> Scalar:
        """Minus the log-likelihood without its constant: a mean over samples, and a sum over frames."""
        n_features = len(self.membership)
        squares = sum(
            (((decoded - frames.values) ** 2).mean(axis=0) * frames.seen).reshape(-1, n_features).sum(axis=0)
            for decoded, frames in pairs
        )
        if self.variance is not None:
            return jnp.sum(squares) / (2 * self.variance)
        # The best variance is the mean square itself, so it needs no parameter and no time to settle.
        counts = sum(frames.seen.reshape(-1, n_features).sum(axis=0) for _, frames in pairs) @ self.membership
        variances = squares @ self.membership / jnp.maximum(counts, 1) + _LEAST_VARIANCE
        return 0.5 * jnp.sum(self.weights * counts * jnp.log(variances))
