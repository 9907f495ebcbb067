"""Continuity for angles and quaternions that no skeleton explains."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from latentmotion.motion.gaps import Row, Rows, first_known, hold_last
from latentmotion.motion.matching import QUATERNION_SUFFIXES, channel_groups
from latentmotion.motion.rotations import continuous_quaternions
from latentmotion.motion.units import measure_of


def unwrap(angles: Rows, before: Row, turn: Row | float = 2 * np.pi) -> tuple[Rows, Row]:
    """Angles plus the whole turns that keep each nearest to the one before, and the last of each column."""
    held = hold_last(angles, before)
    turns = np.rint((held - np.concatenate([before[None], held[:-1]])) / turn).cumsum(axis=0) * turn
    return angles - turns, held[-1] - turns[-1]


class Continuity:
    """Removes the jumps at ±180° and the sign flips of quaternions, and puts the user's own branch back."""

    def __init__(self, channels: Sequence[str], units: Sequence[str]) -> None:
        measures = list(map(measure_of, units))
        self._angles = np.array([i for i, (kind, _) in enumerate(measures) if kind == "angle"], dtype=int)
        self._turns = np.array([2 * np.pi / measures[i][1] for i in self._angles])
        self._quaternions: Int[np.ndarray, "quaternion 4"] = channel_groups(channels, QUATERNION_SUFFIXES)[1]
        self.is_needed = bool(len(self._angles) or len(self._quaternions))

    def reference(self, rows: Rows) -> Row:
        """A typical row. Each recording begins on the branch that is nearest to it."""
        reference = np.zeros(rows.shape[1])
        radians = rows[:, self._angles] * (2 * np.pi / self._turns)
        reference[self._angles] = (
            np.angle(np.nansum(np.exp(1j * radians), axis=0)) * self._turns / (2 * np.pi)
        )
        for columns in self._quaternions:
            seen = np.nan_to_num(rows[:, columns])
            axis = np.linalg.eigh(seen.T @ seen)[1][:, -1]
            reference[columns] = axis * np.sign(axis[np.abs(axis).argmax()])
        return reference

    def follow(self, rows: Rows, before: Row) -> tuple[Rows, Row]:
        """The rows made continuous from `before`, and the row to go on from."""
        if not self.is_needed:
            return rows, before
        rows, last = rows.copy(), before.copy()
        if len(self._angles):
            rows[:, self._angles], last[self._angles] = unwrap(
                rows.take(self._angles, axis=1), before[self._angles], self._turns
            )
        if len(self._quaternions):
            rows[:, self._quaternions] = continuous_quaternions(
                rows[:, self._quaternions], before[self._quaternions]
            )
            last = hold_last(rows, last)[-1].copy()
        return rows, last

    def resume(
        self, rows: Float[np.ndarray, "*batch column"], continuous: np.ndarray, recorded: np.ndarray
    ) -> Float[np.ndarray, "*batch column"]:
        """Continuous rows on the branch where the row `continuous` was `recorded` (NaN if never)."""
        if not self.is_needed:
            return rows
        rows = rows.copy()
        turns = np.rint(np.nan_to_num(recorded - continuous)[..., self._angles] / self._turns)
        rows[..., self._angles] += turns * self._turns
        quaternions = rows[..., self._quaternions]
        agreement = (recorded * continuous)[..., self._quaternions].sum(axis=-1, keepdims=True)
        lengths = np.maximum(np.linalg.norm(quaternions, axis=-1, keepdims=True), 1e-12)
        rows[..., self._quaternions] = quaternions / np.where(agreement < 0, -lengths, lengths)
        return rows

    def resume_beside(self, rows: Rows, recorded: Rows, reference: Row) -> Rows:
        """Continuous rows, each moved to the branch of the latest recorded value."""
        if not self.is_needed:
            return rows
        pair = self.follow(recorded, reference)[0], recorded
        unknown = np.full(len(reference), np.nan)
        return self.resume(rows, *(hold_last(part, first_known(part, unknown)) for part in pair))
