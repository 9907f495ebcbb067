"""A small ensemble of networks from the past to the weights of the coming path.

The members' parameters are stacked along a first axis. The same lines run in JAX for training and in NumPy
for forecasts, which therefore compile nothing.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from latentmotion.core.networks import Dense, LiveModule, silu
from latentmotion.tasks.forecasting.history import Numbers
from latentmotion.tasks.forecasting.movements import N_FOLDS

WIDTH = 192
DEPTH = 2


def _stacked(n_inputs: int, n_outputs: int, rng: np.random.Generator, gain: float = 1.0) -> Dense:
    weight = rng.normal(0, gain / np.sqrt(n_inputs), (N_FOLDS, n_inputs, n_outputs))
    return Dense(weight.astype(np.float32), np.zeros((N_FOLDS, 1, n_outputs), np.float32))


class PathHead(LiveModule):
    """Weights as a learned pattern plus a blend of the mover's own recent changes.

    One blend serves all axes. It can say "go on", "come back" or "do that again" in the style of a person who
    was never seen.
    """

    pattern: Dense
    blend: Dense

    @classmethod
    def create(cls, n_weights: int, n_code: int, n_changes: int, rng: np.random.Generator) -> PathHead:
        return cls(
            _stacked(WIDTH, n_weights * n_code, rng, 0), _stacked(WIDTH, n_weights * n_changes, rng, 0)
        )

    def __call__(
        self,
        hidden: Float[Numbers, "members batch width"],
        changes: Float[Numbers, "#members batch changes code"],
        scale: Float[Numbers, " code"],
    ) -> Float[Numbers, "members batch weights code"]:
        n_changes, n_code = changes.shape[-2:]
        pattern = self.pattern(hidden).reshape(*hidden.shape[:2], -1, n_code)
        blend = self.blend(hidden).reshape(*hidden.shape[:2], -1, n_changes)
        return pattern * scale + (blend @ changes) * (0.15 * scale.max())


class ForcingNetwork(LiveModule):
    """Reads the past, names the action, and gives the coming paths with or without being told the action."""

    entry: Dense
    action_head: Dense
    cues: Dense  # From the action, if it is given, and from whether time runs backwards.
    blocks: tuple[Dense, ...]
    horizon_head: PathHead
    rest_head: PathHead
    duration_head: Dense

    @classmethod
    def create(
        cls,
        n_inputs: int,
        n_actions: int,
        n_weights: tuple[int, int],
        changes_shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> ForcingNetwork:
        """`n_weights` is for the horizon and for the rest. The untrained network holds the last pose."""
        n_changes, n_code = changes_shape
        horizon_head, rest_head = (PathHead.create(n, n_code, n_changes, rng) for n in n_weights)
        return cls(
            _stacked(n_inputs + 1, WIDTH, rng),
            _stacked(WIDTH, n_actions, rng, 0),
            _stacked(n_actions, WIDTH, rng, 0.3 * np.sqrt(n_actions)),
            tuple(_stacked(WIDTH, WIDTH, rng) for _ in range(DEPTH)),
            horizon_head,
            rest_head,
            _stacked(WIDTH, 1, rng, 0),
        )

    @property
    def n_actions(self) -> int:
        return self.action_head.weight.shape[-1]

    def read(
        self, inputs: Float[Numbers, "#members batch inputs"], backwards: Float[Numbers, "#members batch 1"]
    ) -> Float[Numbers, "members batch width"]:
        return silu(self.entry(inputs.__array_namespace__().concat([inputs, 2 * backwards], axis=-1)))

    def logits(self, seen: Float[Numbers, "members batch width"]) -> Float[Numbers, "members batch actions"]:
        """From what `read` gives, which no cue has reached."""
        return self.action_head(seen)

    def log_time(self, hidden: Float[Numbers, "members batch width"]) -> Float[Numbers, "members batch"]:
        """Of the time left, against the usual; bounded, since the loss exponentiates it."""
        return 6 * hidden.__array_namespace__().tanh(self.duration_head(hidden)[..., 0] / 6)

    def think(
        self,
        hidden: Float[Numbers, "members #batch width"],
        action: Int[Numbers, "#members batch"],
        dropout: Callable[[Numbers, int], Numbers] = lambda hidden, _: hidden,
    ) -> Float[Numbers, "members batch width"]:
        """An action of -1 is not given."""
        hidden = hidden + self.cues((action[..., None] == np.arange(self.n_actions)).astype(np.float32))
        for depth, block in enumerate(self.blocks):
            hidden = hidden + silu(block(dropout(hidden, depth)))
        return dropout(hidden, len(self.blocks))
