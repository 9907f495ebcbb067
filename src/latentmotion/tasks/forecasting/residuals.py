"""How movements of a known action depart from their forecast: a store of held-out errors in the weights."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from latentmotion.tasks.forecasting.held_out import HeldOut

N_STORED = 1536
_NEIGHBOURS = 24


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
        ensemble, cuts = held_out.ensemble, held_out.cuts
        code = held_out.movements.states[:, ensemble.reader.n_latent :]
        horizon, rest = ensemble.horizon, ensemble.rest

        rows, _ = held_out.rows_ahead(np.arange(1, horizon.n_steps + 1))
        errors = code[rows] - code[cuts, None] - horizon.basis @ held_out.ask(told=True).weights
        # Past the clip's end nothing is known, so the error stays as it was there.
        errors = np.take_along_axis(errors, (rows - cuts[:, None] - 1)[..., None], axis=1)

        remaining, answer = held_out.movements.remaining[cuts], held_out.ask(told=True, rest=True)
        times = cuts[:, None] + remaining[:, None] * np.arange(1, rest.n_steps + 1) / rest.n_steps
        below, share = np.floor(times).astype(int), (times % 1)[..., None]
        moves = (1 - share) * code[below] + share * code[np.ceil(times).astype(int)] - code[cuts, None]
        return cls(
            ensemble.reader.outline(held_out.past),
            held_out.action,
            _halved(np.linalg.pinv(horizon.basis) @ errors / horizon.scale),
            _halved((np.linalg.pinv(rest.basis) @ moves - answer.weights) / rest.scale),
            np.log(remaining + 1) - answer.log_remaining,
        )

    def nearest(
        self, outline: Float[np.ndarray, " outline"], actions: Int[np.ndarray, " actions"]
    ) -> Int[np.ndarray, "actions neighbours"]:
        """For each action, its stored moments that are most like this one; others' if it has too few."""
        distance = np.sum((self.outline - outline) ** 2, axis=1, dtype=float)
        ranked = distance + (distance.max() + 1) * (self.action != actions[:, None])
        n = min(_NEIGHBOURS, len(distance))
        return np.sort(np.argpartition(ranked, n - 1, axis=1)[:, :n], axis=1)


def _halved(weights: np.ndarray) -> np.ndarray:
    limit = np.finfo(np.float16).max
    return np.clip(weights, -limit, limit).astype(np.float16)
