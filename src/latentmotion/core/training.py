"""What the Adam and L-BFGS loops share: their result, and how they end early."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.utils import check_random_state

from latentmotion.errors import InputError, TrainingInterrupted

ADVICE = "Look for spikes or wrong units in the data, or lower the learning rate."


class Trained(NamedTuple):
    """The parameters as NumPy arrays, the loss at each step, and how often the loss was evaluated."""

    params: Any
    losses: Float[np.ndarray, " steps"]
    n_evals: int


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """One integer that seeds a whole fit or draw."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def cannot_start(title: str) -> InputError:
    return InputError(f"{title}: the loss is not finite at the start of training. {ADVICE}")


@contextmanager
def ending_on_interrupt(title: str) -> Iterator[None]:
    """Ctrl-C leaves the block with a warning, so that the caller keeps what it has learned."""
    try:
        yield
    except KeyboardInterrupt:
        warnings.warn(f"{title}: interrupted; keeping the state so far.", TrainingInterrupted, stacklevel=3)
