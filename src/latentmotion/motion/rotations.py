"""Conversions between rotation matrices, Euler angles and quaternions.

SciPy takes one Euler order a call and refuses NaN. These take another order for every joint, pass gaps
through, and cost microseconds for a single frame. Angles are radians; quaternions are (w, x, y, z).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

# CROSS[k] @ v is the cross product of the k-th axis with v.
CROSS = np.cross(np.eye(3)[:, None], np.eye(3)[None]).transpose(0, 2, 1)


def _quaternion_products() -> Float[np.ndarray, "16 9"]:
    """The matrix of a unit quaternion q is linear in the products q[i] q[j]; these are the weights."""
    eye = np.eye(3)
    weights = np.zeros((4, 4, 3, 3))
    weights[0, 0] = eye
    weights[0, 1:] = weights[1:, 0] = CROSS
    pairs = np.einsum("ia,jb->ijab", eye, eye)
    weights[1:, 1:] = pairs + pairs.transpose(1, 0, 2, 3) - np.einsum("ij,ab->ijab", eye, eye)
    return weights.reshape(16, 9)


_PRODUCTS = _quaternion_products()
_LOCKED = 1e-7  # the cosine of a middle angle below which the outer two are rounding noise


def quaternion_to_matrix(quaternions: Float[np.ndarray, "*batch 4"]) -> Float[np.ndarray, "*batch 3 3"]:
    """Quaternions of any length; one of length zero gives NaN."""
    batch = quaternions.shape[:-1]
    products = (quaternions[..., :, None] * quaternions[..., None, :]).reshape(*batch, 16)
    squared_length = products[..., ::5].sum(-1, keepdims=True)
    return (products @ _PRODUCTS / np.where(squared_length > 0, squared_length, np.nan)).reshape(*batch, 3, 3)


def matrix_to_quaternion(matrices: Float[np.ndarray, "*batch 3 3"]) -> Float[np.ndarray, "*batch 4"]:
    """Unit quaternions with w >= 0."""
    batch = matrices.shape[:-2]
    # Every row of 4 q q' is a multiple of q; the one with the largest diagonal entry is the most accurate.
    outer = (matrices.reshape(*batch, 9) @ _PRODUCTS.T).reshape(*batch, 4, 4) + np.eye(4)
    best = np.einsum("...ii->...i", outer).argmax(-1)
    row = np.take_along_axis(outer, best[..., None, None], -2)[..., 0, :]
    return row / np.copysign(np.linalg.norm(row, axis=-1, keepdims=True), row[..., :1])


def wrap(angles: np.ndarray) -> np.ndarray:
    """The same angles within half a turn of zero."""
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))


class EulerOrders:
    """Intrinsic Euler angles for several joints, each with its own order of X, Y and Z."""

    def __init__(self, orders: Sequence[str]) -> None:
        axes = np.array([["XYZ".index(letter) for letter in order] for order in orders], int).reshape(-1, 3)
        self._cross = CROSS[axes]
        self._cross_twice = self._cross @ self._cross
        self._cells = (np.arange(len(axes))[:, None, None], axes[:, :, None], axes[:, None, :])
        self._parity = np.where((axes[:, 1] - axes[:, 0]) % 3 == 1, 1.0, -1.0)[:, None]

    def to_matrix(
        self, angles: Float[np.ndarray, "*batch joints 3"]
    ) -> Float[np.ndarray, "*batch joints 3 3"]:
        angles = angles[..., None, None]
        turns = np.eye(3) + np.sin(angles) * self._cross + (1 - np.cos(angles)) * self._cross_twice
        return turns[..., 0, :, :] @ turns[..., 1, :, :] @ turns[..., 2, :, :]

    def to_angles(
        self, matrices: Float[np.ndarray, "*batch joints 3 3"]
    ) -> Float[np.ndarray, "*batch joints 3"]:
        """The solution whose middle angle is within a quarter turn of zero."""
        m = matrices[(..., *self._cells)]  # with its axes renamed, every order is XYZ
        first = np.arctan2(-m[..., 1, 2], m[..., 2, 2])
        middle = np.arctan2(m[..., 0, 2], np.hypot(m[..., 0, 0], m[..., 0, 1]))
        # The last angle is what the first leaves over, so the pair is right even in gimbal lock.
        cos, sin = np.cos(first), np.sin(first)
        last = np.arctan2(cos * m[..., 1, 0] + sin * m[..., 2, 0], cos * m[..., 1, 1] + sin * m[..., 2, 1])
        return np.stack([first, middle, last], -1) * self._parity

    def continuous(
        self,
        angles: Float[np.ndarray, "*batch frames joints 3"],
        start: Float[np.ndarray, "*batch joints 3"],
        is_free: Bool[np.ndarray, " joints"],
    ) -> Float[np.ndarray, "*batch frames joints 3"]:
        """The same rotations, each written with the Euler angles that are nearest to the frame before.

        A joint that `is_free` has all three angles, and so a choice: of a twin solution beyond gimbal
        lock, and in the lock of how to share one turn between its first and last angles.
        """
        is_locked = ((np.abs(np.cos(angles[..., 1])) < _LOCKED) & is_free)[..., None]
        if not is_locked.any():
            return np.where(np.isnan(angles), np.nan, _nearest_path(angles, start, is_free))
        path = _nearest_path(np.where(is_locked, np.nan, angles), start, is_free)
        moved = path[..., :1] - angles[..., :1]
        coupling = self._parity * np.sign(np.sin(angles[..., 1:2]))
        in_lock = angles + np.concatenate([moved, 0 * moved, -coupling * moved], -1)
        path = np.unwrap(_held_path(np.where(is_locked, in_lock, path), start), axis=-3)[..., 1:, :, :]
        return np.where(np.isnan(angles), np.nan, path)


def _nearest_path(angles: np.ndarray, start: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Frame by frame the nearer twin, unwrapped, with the last known angles in gaps."""
    path = _held_path(angles, start)
    twins = path * [1, -1, 1] + np.pi
    before = path[..., :-1, :, :]
    stay, swap = (np.abs(wrap(after[..., 1:, :, :] - before)).sum(-1) for after in (path, twins))
    is_twin = np.cumsum((swap < stay) & is_free, axis=-2)[..., None] % 2 == 1
    path[..., 1:, :, :] = np.where(is_twin, twins[..., 1:, :, :], path[..., 1:, :, :])
    return np.unwrap(path, axis=-3)[..., 1:, :, :]


def continuous_quaternions(
    quaternions: Float[np.ndarray, "*batch frames joints 4"], start: Float[np.ndarray, "*batch joints 4"]
) -> Float[np.ndarray, "*batch frames joints 4"]:
    """The same rotations, each with the sign that is nearest to the frame before."""
    path = _held_path(quaternions, start)
    agreement = (path[..., 1:, :, :] * path[..., :-1, :, :]).sum(-1, keepdims=True)
    return quaternions * np.cumprod(np.where(agreement < 0, -1.0, 1.0), axis=-3)


def _held_path(frames: np.ndarray, start: np.ndarray) -> np.ndarray:
    """`start` and then `frames`, with the last known value in every gap."""
    first = np.broadcast_to(
        np.nan_to_num(start)[..., None, :, :], (*frames.shape[:-3], 1, *frames.shape[-2:])
    )
    path = np.concatenate([first, frames], -3)
    gaps = np.isnan(path)
    if not gaps.any():
        return path
    known = np.where(gaps, 0, np.arange(path.shape[-3])[:, None, None])
    return np.take_along_axis(path, np.maximum.accumulate(known, axis=-3), -3)
