"""A distribution over the next latent acceleration given the state, which the paper's model lacks.

It is a motion field (Lee et al., 2010): take the acceleration of a training state near the present one.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from latentmotion.core.encoder import Latents

Triples = Float[np.ndarray, "states 3 latent"]

_NEIGHBOURS = 8
_LOOK_AHEAD = 5.0  # Steps: two states are near if they will be near after coasting for this long.
_POSITION_PULL, _VELOCITY_PULL = 0.05, 0.4  # A damped spring to the chosen state keeps a path on the data.


def triples_of(paths: Sequence[Latents]) -> Triples:
    """Every run of three latent rows."""
    runs = [np.stack([path[:-2], path[1:-1], path[2:]], axis=1) for path in paths if len(path) > 2]
    return np.concatenate(runs).astype(np.float32)


def wander(
    triples: Triples, starts: Float[np.ndarray, "samples 2 latent"], n_steps: int, rng: np.random.Generator
) -> Float[np.ndarray, "samples steps latent"]:
    """Paths that go on from pairs of consecutive latent rows."""
    before, here, after = triples.astype(float).swapaxes(0, 1)
    velocities, accelerations = here - before, after - 2 * here + before
    states = KDTree(np.hstack([here, _LOOK_AHEAD * velocities]))
    ranks = list(range(1, min(_NEIGHBOURS, len(here)) + 1))
    position, velocity = starts[:, 1], starts[:, 1] - starts[:, 0]
    path = []
    for _ in range(n_steps):
        near = states.query(np.hstack([position, _LOOK_AHEAD * velocity]), ranks)[1]
        chosen = near[np.arange(len(near)), rng.integers(len(ranks), size=len(near))]
        pull = _POSITION_PULL * (here[chosen] - position) + _VELOCITY_PULL * (velocities[chosen] - velocity)
        velocity = velocity + accelerations[chosen] + pull
        position = position + velocity
        path.append(position)
    return np.stack(path, axis=1)
