"""The past as the networks see it: the newest state and a few earlier ones, ever further apart.

A window of fixed length keeps time and memory constant, and an endless stream cannot drift away from what
training saw. Everything here runs on NumPy arrays in use and on JAX arrays in training.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from latentmotion.core.networks import LiveModule
from latentmotion.tasks.forecasting.movements import Movements

Numbers = Any
"""A NumPy or a JAX array."""

_RECENT = 3  # Changes that are read in full; of older ones, the latent path and the code's leading axes.
_LEADING = 10
_AGES = np.array([3, 10, 30], np.float32)


class Past(NamedTuple):
    """States at each lag, newest first, and how many steps ago the recording began."""

    states: Float[Numbers, "*batch lags state"]
    age: Float[Numbers, "*batch"]

    @property
    def changes(self) -> Float[Numbers, "*batch lags-1 state"]:
        return self.states[..., :-1, :] - self.states[..., 1:, :]


class Moments(NamedTuple):
    """Some rows of an array of states, each with the row at which its recording began."""

    states: Float[np.ndarray, "rows state"]
    rows: Int[np.ndarray, " batch"]
    starts: Int[np.ndarray, " batch"]

    def earlier(self, n_steps: int) -> Moments:
        return self._replace(rows=np.maximum(self.rows - n_steps, self.starts))

    def past(self, lags: Int[np.ndarray, " lags"]) -> Past:
        """Before its start, a recording is taken to have stood still."""
        rows = np.maximum(self.rows[:, None] - lags, self.starts[:, None])
        return Past(self.states[rows], (self.rows - self.starts).astype(np.float32))


def moments_of(movements: Movements, rows: Int[np.ndarray, " batch"]) -> Moments:
    return Moments(movements.states, rows, movements.clip[rows, 0])


def _squash(x: Numbers) -> Numbers:
    """Like x near 0 and like its square root far away, so that a spike cannot take over."""
    xp = x.__array_namespace__()
    return x / xp.sqrt(xp.sqrt(1 + x * x / 4))


def _half_white(rows: np.ndarray, n_latent: int) -> np.ndarray:
    """Scales that make the latent axes equally large, and bring the code's axes halfway there."""
    spread = np.maximum(np.sqrt(np.mean(rows**2, axis=0)), 1e-4)
    code = spread[..., n_latent:]
    return np.concatenate([spread[..., :n_latent], np.sqrt(code * code.mean(axis=-1, keepdims=True))], -1)


class PastReader(LiveModule):
    """Turns a past into inputs of about unit size."""

    lags: Int[np.ndarray, " lags"]
    pose_scale: Float[np.ndarray, " state"]
    change_scale: Float[np.ndarray, "lags-1 state"]
    n_latent: int = eqx.field(static=True)

    @classmethod
    def fit(cls, movements: Movements, n_latent: int, horizon: int) -> PastReader:
        """The window is as long as the horizon, and at least 64 steps."""
        lags = np.r_[0, 1, 2, np.geomspace(3, max(64, horizon), 8).round()].astype(np.int32)
        n_steps = len(movements.states)
        cuts = np.arange(0, n_steps, n_steps // 4096 + 1)
        changes = moments_of(movements, cuts).past(lags).changes
        pose_scale = _half_white(movements.states, n_latent)
        # Short or still clips show next to no change over some lags, but a stream may bring plenty.
        change_scale = np.maximum(np.maximum.accumulate(_half_white(changes, n_latent)), 0.01 * pose_scale)
        return cls(lags, pose_scale, change_scale, n_latent)

    def inputs(self, past: Past) -> Float[Numbers, "*batch inputs"]:
        xp = past.states.__array_namespace__()
        now, changes = past.states[..., 0, :], past.changes / self.change_scale
        parts = [
            now / self.pose_scale,
            (past.states[..., -1, :] - now) / self.pose_scale,
            changes[..., :_RECENT, :].reshape(*now.shape[:-1], -1),
            changes[..., _RECENT:, : self.n_latent + _LEADING].reshape(*now.shape[:-1], -1),
            xp.log1p(xp.mean(changes**2, axis=-1)),
        ]
        return xp.concat([_squash(xp.concat(parts, axis=-1)), _youth(past)], axis=-1)

    def code_changes(self, past: Past) -> Float[Numbers, "*batch lags-1 code"]:
        """Each lag at about unit size, in the axes' own proportions. A jump in the data is cut down."""
        scale = self.change_scale[:, self.n_latent :].max(axis=1, keepdims=True)
        xp, changes = past.states.__array_namespace__(), past.changes[..., self.n_latent :] / scale
        return changes / xp.sqrt(1 + xp.mean(changes**2, axis=-1, keepdims=True) / 16)

    def outline(self, past: Past) -> Float[np.ndarray, "batch outline"]:
        """A short description under which similar moments of a movement lie close together."""
        leading = slice(self.n_latent, self.n_latent + _LEADING)
        changes = past.changes / self.change_scale
        parts = [
            (past.states[:, 0] / self.pose_scale)[:, leading] / 2,
            changes[:, :_RECENT, leading].mean(axis=1) / 2,
            np.log(np.mean(changes[..., self.n_latent :] ** 2, axis=-1) + 0.01) / 2,
        ]
        return np.concatenate([_squash(np.concatenate(parts, axis=1)), _youth(past)], axis=1)


def _youth(past: Past) -> Float[Numbers, "*batch 3"]:
    return 2 * past.age.__array_namespace__().exp(-past.age[..., None] / _AGES)
