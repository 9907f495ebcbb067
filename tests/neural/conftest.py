"""One small simulated data set for all models, so that each compiles once."""

import functools

import numpy as np
import pytest

import latentmotion as lm


def movements(n_clips, seed):
    """Reaches along a curved two-dimensional sheet in six channels, with 40 to 70 frames each."""
    rng, clips = np.random.default_rng(seed), []
    for _ in range(n_clips):
        phase = np.linspace(0, 1, rng.integers(40, 71))
        ease = phase**2 * (3 - 2 * phase)
        a = -1 + (1.6 + 0.4 * rng.random()) * ease
        b = rng.uniform(-1, 1) * ease + 0.4 * np.sin(2 * np.pi * phase)
        sheet = np.column_stack([a, b, np.sin(2.5 * a), np.cos(2.5 * b), 2 * a * b, np.cos(3 * a)])
        clips.append(10 + sheet + 0.02 * rng.normal(size=sheet.shape))
    return clips


@pytest.fixture(scope="session")
def train():
    return movements(40, seed=0)


@pytest.fixture(scope="session")
def unseen():
    return movements(6, seed=1)


@pytest.fixture(scope="session")
def fitted(train):
    """A model with default settings and two latent axes, by class name."""
    return functools.cache(lambda name: getattr(lm, name)(2, max_iter=60, random_state=0).fit(train))
