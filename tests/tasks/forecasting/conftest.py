from types import SimpleNamespace

import numpy as np
import pytest

import latentmotion as lm

# The peak angle of the swing in radians, and its length in frames.
SWINGS = {"left": (1.2, 30), "right": (-1.2, 50)}


def swing(action, size, pace, rng):
    """Two points on a simulated straight arm that hangs still for 10 frames, and swings out and back."""
    peak, length = SWINGS[action]
    phase = np.r_[np.zeros(10), np.linspace(0, 1, round(length / pace * rng.uniform(0.95, 1.05)))]
    angle = peak * rng.uniform(0.9, 1.1) * np.sin(np.pi * phase) ** 2
    hand = size * np.column_stack([np.sin(angle), -np.cos(angle)])
    return np.hstack([hand, hand / 2]) + 0.002 * rng.normal(size=(len(phase), 4))


def swings(n_people, seed):
    rng = np.random.default_rng(seed)
    people = rng.uniform([0.85, 0.85], [1.15, 1.15], (n_people, 2))
    takes = [(action, person) for person in range(n_people) for action in [*SWINGS] * 2]
    return SimpleNamespace(
        clips=[swing(action, *people[person], rng) for action, person in takes],
        labels=[action for action, _ in takes],
        groups=[person for _, person in takes],
    )


@pytest.fixture(scope="session")
def known_people():
    return swings(9, seed=0)


@pytest.fixture(scope="session")
def new_people():
    return swings(8, seed=1)


@pytest.fixture(scope="session")
def arm(known_people):
    model = lm.Forecaster(12, encoder=lm.PCA(2), max_iter=50, random_state=0)
    return model.fit(known_people.clips, known_people.labels, groups=known_people.groups)
