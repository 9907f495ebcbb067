"""How movements of a known action depart from their forecast: a store of held-out errors in the weights."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from latentmotion.core.interpolation import rows_at
from latentmotion.tasks.forecasting.held_out import HeldOut

N_STORED = 1536
_NEIGHBOURS = 24
_MOST_STEPS = 64  # Enough to find a dozen weights, however long the horizon.


@dataclass(frozen=True, eq=False)
class PathResiduals:
    """The errors at the most similar moments of an action are the square root of a covariance.

    They are errors of whole bodies over whole stretches of time, so their combinations move like bodies.
    Weights are stored in half precision, in units of their span's scale.
    """

    outline: Float[np.ndarray, "stored outline"]
    action: Int[np.ndarray, " stored"]
    horizon: Float[np.ndarray, "stored weights code"]
    rest: Float[np.ndarray, "stored weights code"]
    log_remaining: Float[np.ndarray, " stored"]

    @classmethod
    def collect(cls, held_out: HeldOut) -> PathResiduals:
        rest, log_remaining = _errors_of_rest(held_out)
        outline = held_out.ensemble.reader.outline(held_out.past)
        return cls(
            outline, held_out.action, _halved(_errors_of_horizon(held_out)), _halved(rest), log_remaining
        )

    def nearest(
        self, outline: Float[np.ndarray, " outline"], actions: Int[np.ndarray, " actions"]
    ) -> Int[np.ndarray, "actions neighbours"]:
        """For each action, its stored moments that are most like this one; others' if it has too few."""
        distance = np.sum((self.outline - outline) ** 2, axis=1, dtype=float)
        ranked = distance + (distance.max() + 1) * (self.action != actions[:, None])
        n = min(_NEIGHBOURS, len(distance))
        return np.sort(np.argpartition(ranked, n - 1, axis=1)[:, :n], axis=1)


def _errors_of_horizon(held_out: HeldOut) -> Float[np.ndarray, "cuts weights code"]:
    span, code = held_out.ensemble.horizon, held_out.code
    steps = np.unique(np.linspace(0, span.n_steps - 1, _MOST_STEPS).round().astype(int))
    rows, reached = held_out.rows_ahead(steps + 1)
    errors = code[rows] - code[held_out.cuts, None] - span.basis[steps] @ held_out.ask(told=True).weights
    # Past the clip's end nothing is known, so the error stays as it was there.
    errors = np.take_along_axis(errors, reached.cumsum(axis=1)[..., None] - 1, axis=1)
    return np.linalg.pinv(span.basis[steps]) @ errors / span.scale


def _errors_of_rest(
    held_out: HeldOut,
) -> tuple[Float[np.ndarray, "cuts weights code"], Float[np.ndarray, " cuts"]]:
    """In the weights, and in the log of the time left."""
    span, code, cuts = held_out.ensemble.rest, held_out.code, held_out.cuts
    remaining, answer = held_out.movements.remaining[cuts], held_out.ask(told=True, rest=True)
    times = cuts[:, None] + remaining[:, None] * np.arange(1, span.n_steps + 1) / span.n_steps
    moves = rows_at(code, times) - code[cuts, None]
    errors = np.linalg.pinv(span.basis) @ moves - answer.weights
    return errors / span.scale, np.log(remaining + 1) - answer.log_remaining


def _halved(weights: np.ndarray) -> np.ndarray:
    limit = np.finfo(np.float16).max
    return np.clip(weights, -limit, limit).astype(np.float16)
