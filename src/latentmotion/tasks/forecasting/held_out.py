"""How the members err on the folds that they have not seen. All uncertainty is learned from this."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from latentmotion.tasks.forecasting.ensemble import Answer, ForcingEnsemble
from latentmotion.tasks.forecasting.history import Moments, Past, moments_of
from latentmotion.tasks.forecasting.movements import UNKNOWN, Movements


class HeldOut(NamedTuple):
    """Some cuts of the training clips, and for each the member that was kept from it."""

    ensemble: ForcingEnsemble
    movements: Movements
    cuts: Int[np.ndarray, " cuts"]

    @classmethod
    def pick(
        cls, ensemble: ForcingEnsemble, movements: Movements, n_cuts: int, rng: np.random.Generator
    ) -> HeldOut:
        """At most `n_cuts` steps that have a future in their clip."""
        followed = np.flatnonzero(np.arange(len(movements.states)) < movements.clip[:, 1])
        cuts = np.sort(rng.permutation(followed)[:n_cuts])
        return cls(ensemble, movements, cuts)

    @property
    def moments(self) -> Moments:
        return moments_of(self.movements, self.cuts)

    @property
    def past(self) -> Past:
        return self.moments.past(self.ensemble.reader.lags)

    @property
    def code(self) -> Float[np.ndarray, "steps code"]:
        return self.movements.states[:, self.ensemble.reader.n_latent :]

    @property
    def action(self) -> Int[np.ndarray, " cuts"]:
        return self.movements.action[self.cuts]

    def by_stranger(self, answer: Answer) -> Answer:
        """Of all members' answers, that of the one that has not seen the cut."""
        member = np.searchsorted(np.unique(self.movements.fold), self.movements.fold[self.cuts])
        return Answer(*(part[member, np.arange(len(member))] for part in answer))

    def ask(self, *, told: bool = False, rest: bool = False) -> Answer:
        return self.by_stranger(self.ensemble.ask(self.past, self.action if told else None, rest=rest))

    def rows_ahead(self, steps: Int[np.ndarray, " steps"]) -> tuple[np.ndarray, np.ndarray]:
        """The rows so many steps after each cut, up to the clip's end, and whether the clip got there."""
        rows, ends = self.cuts[:, None] + steps, self.movements.clip[self.cuts, 1:]
        return np.minimum(rows, ends), rows <= ends

    def temperature(self) -> float:
        """The divisor of the logits that makes the actions' probabilities honest."""
        known = self.action != UNKNOWN
        logits, action = self.ask().logits[known], self.action[known, None]

        def surprise(temperature: float) -> float:
            return -float(np.take_along_axis(log_softmax(logits / temperature, axis=1), action, 1).sum())

        return float(minimize_scalar(surprise, bounds=(0.5, 5), method="bounded").x)
