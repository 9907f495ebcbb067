from types import SimpleNamespace

import numpy as np
import pytest

import latentmotion as lm

POSES = np.random.default_rng(0).normal(size=(6, 5))
# "out" and "back" pass the same poses in opposite orders, and "fork" begins as "out" does.
ACTIONS = {"out": (0, 1, 2), "back": (2, 1, 0), "fork": (0, 3, 1), "strange": (4, 5, 4)}


def perform(action, person, rng):
    """A simulated movement from rest through three poses to rest, in one person's own stance and size."""
    own = np.random.default_rng(person)
    stance, size = 0.2 * own.normal(size=5), np.exp(0.15 * own.normal())
    keys = np.vstack(
        [np.zeros(5), POSES[list(ACTIONS[action])] + 0.15 * rng.normal(size=(3, 5)), np.zeros(5)]
    )
    times = np.linspace(0, 4, rng.integers(32, 48))
    path = np.column_stack([np.interp(times, np.arange(5), channel) for channel in keys.T])
    return stance + size * path + 0.03 * rng.normal(size=path.shape)


def takes_of(people, n_takes, actions=("back", "fork", "out")):
    rng = np.random.default_rng(list(people))
    rows = [
        (perform(a, person, rng), a, person) for person in people for a in actions for _ in range(n_takes)
    ]
    clips, labels, groups = zip(*rows, strict=True)
    return SimpleNamespace(clips=list(clips), labels=np.array(labels), groups=np.array(groups))


@pytest.fixture(scope="session")
def takes():
    return takes_of


@pytest.fixture(scope="session")
def train():
    return takes_of(range(4), 3)


@pytest.fixture(scope="session")
def new():
    return takes_of(range(10, 20), 2)


@pytest.fixture(scope="session")
def model(train):
    return lm.Recognizer("pca", random_state=0).fit(train.clips, train.labels, groups=train.groups)
