"""The trained networks, with all that is needed to ask them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from latentmotion.core.adam import run_adam
from latentmotion.tasks.forecasting.examples import Examples
from latentmotion.tasks.forecasting.history import Past, PastReader, moments_of
from latentmotion.tasks.forecasting.movements import LONGEST_REST, UNKNOWN, Movements
from latentmotion.tasks.forecasting.network import ForcingNetwork
from latentmotion.tasks.forecasting.objective import ForecastLoss
from latentmotion.tasks.forecasting.pose_code import PoseCode
from latentmotion.tasks.forecasting.span import PathSpan

_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.3


class Answer(NamedTuple):
    """Each member's view of some pasts."""

    logits: Float[np.ndarray, "members batch actions"]
    weights: Float[np.ndarray, "members batch weights code"]
    log_remaining: Float[np.ndarray, "members batch"]  # Of the steps left, plus one.

    def pooled(self) -> Answer:
        """The members' mean, without their axis."""
        return Answer(*(part.mean(axis=0) for part in self))


@dataclass(frozen=True, eq=False)
class ForcingEnsemble:
    code: PoseCode
    reader: PastReader
    horizon: PathSpan
    rest: PathSpan
    usual_remaining: float
    to_state: Float[np.ndarray, "code state"]
    network: ForcingNetwork

    @classmethod
    def create(cls, movements: Movements, code: PoseCode, n_steps: int, seed: int) -> ForcingEnsemble:
        """Untrained, for a horizon of `n_steps`."""
        states = movements.states
        n_latent = states.shape[1] - code.width
        reader = PastReader.fit(movements, n_latent, n_steps)
        horizon, rest = PathSpan.horizon(movements, n_latent, n_steps), PathSpan.rest(movements, n_latent)
        past = moments_of(movements, np.array([0])).past(reader.lags)
        network = ForcingNetwork.create(
            reader.inputs(past).shape[1],
            int(movements.action.max()) + 1,
            (horizon.n_weights, rest.n_weights),
            reader.code_changes(past).shape[1:],
            np.random.default_rng(seed),
        )
        usual = float(movements.remaining.mean() + 1)
        return cls(code, reader, horizon, rest, usual, _code_to_state(states, n_latent), network)

    def trained(
        self, movements: Movements, *, hold_out: bool, n_steps: int, seed: int, verbose: bool | int
    ) -> ForcingEnsemble:
        """After more training; with `hold_out`, each member is kept from one fold."""
        axes, usual = self.code.axes.astype(np.float32), np.array(self.usual_remaining, np.float32)
        result = run_adam(
            ForecastLoss(self.reader, self.horizon, self.rest, axes, usual),
            self.network,
            Examples.create(movements, self.to_state, hold_out=hold_out),
            seed=seed,
            n_steps=n_steps,
            learning_rate=_LEARNING_RATE,
            norm_limit=1.0,
            weight_decay=_WEIGHT_DECAY,
            title="Forecaster, by folds" if hold_out else "Forecaster",
            verbose=verbose,
        )
        return replace(self, network=result.params)

    def span(self, rest: bool) -> PathSpan:
        return self.rest if rest else self.horizon

    def ask(
        self, past: Past, action: Int[np.ndarray, " batch"] | None = None, *, rest: bool = False
    ) -> Answer:
        """For the horizon, or for the `rest` of the movement. One past may go with several actions."""
        network, inputs = self.network, self.reader.inputs(past)
        seen = network.read(inputs, np.zeros((len(inputs), 1), np.float32))
        hidden = network.think(seen, np.full(len(inputs), UNKNOWN) if action is None else action)
        head = network.rest_head if rest else network.horizon_head
        log_remaining = network.log_time(hidden) + np.log(self.usual_remaining)
        return Answer(
            network.logits(seen),
            head(hidden, self.reader.code_changes(past), self.span(rest).scale),
            np.clip(log_remaining, 0, np.log(LONGEST_REST + 1)),
        )

    def moves(
        self, weights: Float[np.ndarray, "*batch weights code"], *, rest: bool = False
    ) -> Float[np.ndarray, "*batch steps features"]:
        """Displacements from the newest pose."""
        return self.span(rest).basis @ self.code.to_features(weights)


def _code_to_state(states: np.ndarray, n_latent: int) -> Float[np.ndarray, "code state"]:
    """The encoder, linearized by ridge regression, beside the identity."""
    code = (states[:, n_latent:] - states[:, n_latent:].mean(axis=0)).astype(float)
    gram, identity = code.T @ code, np.eye(code.shape[1])
    to_latent = np.linalg.solve(gram + (1e-4 * gram.trace() + 1e-9) * identity, code.T @ states[:, :n_latent])
    return np.hstack([to_latent, identity]).astype(np.float32)
