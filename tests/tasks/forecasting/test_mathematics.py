from itertools import zip_longest
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid
from scipy.stats import multivariate_normal

import latentmotion as lm
from latentmotion.tasks.forecasting.bases import path_basis
from latentmotion.tasks.forecasting.gaps import PoseFiller
from latentmotion.tasks.forecasting.mixture import Mixture
from latentmotion.tasks.forecasting.movements import Movements
from latentmotion.tasks.forecasting.pose_code import PoseCode


def test_the_basis_holds_any_path_that_the_forcing_term_drives():
    time = np.linspace(0, 1, 200 * 50 + 1)
    bumps = np.exp(-0.5 * ((time[:, None] - (np.arange(6) + 0.5) / 6) * 12) ** 2)
    forcing = bumps @ np.array([30, -50, 10, 40, -60, 20]) / bumps.sum(axis=1)
    velocity = 0.7 + cumulative_trapezoid(forcing, time, initial=0)
    path = 0.1 + cumulative_trapezoid(velocity, time, initial=0)[50::50]
    basis = path_basis(200, 8)
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, path)[0], path, atol=5e-3 * np.ptp(path))


@pytest.fixture(scope="module")
def walk():
    rng = np.random.default_rng(0)
    return np.cumsum(rng.normal(size=(200, 2)), axis=0) @ rng.normal(size=(2, 5)) + rng.normal(size=(200, 5))


@pytest.fixture(scope="module")
def filler(walk):
    return PoseFiller.fit([SimpleNamespace(steps=walk, held_steps=walk)])


def test_a_first_frame_is_filled_with_the_conditional_mean(filler, walk):
    covariance = np.linalg.inv(filler.pose_precision)
    gain = covariance[:2, 2:] @ np.linalg.inv(covariance[2:, 2:])
    _, pose = filler.fill(walk[50:51] * [np.nan, np.nan, 1, 1, 1])
    np.testing.assert_allclose(pose.features, np.r_[gain @ walk[50, 2:], walk[50, 2:]])
    np.testing.assert_allclose(pose.variance[:2], np.diag(covariance[:2, :2] - gain @ covariance[2:, :2]))


@given(st.integers(0, 99), st.floats(0, 0.3), st.integers(1, 9))
def test_filling_is_the_same_in_any_chunks(filler, walk, seed, share, chunk):
    rows = np.where(np.random.default_rng(seed).random((30, 5)) < share, np.nan, walk[:30])
    parts, pose = [], None
    for first in range(0, 30, chunk):
        part, pose = filler.fill(rows[first : first + chunk], pose)
        parts.append(part)
    whole, last = filler.fill(rows)
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    np.testing.assert_array_equal(pose, last)


@pytest.fixture
def mixture():
    rng = np.random.default_rng(0)
    return Mixture(
        basis=path_basis(6, 4).astype(float),
        phase=np.arange(1, 7) / 6,
        code=PoseCode(np.linalg.qr(rng.normal(size=(3, 2)))[0], np.ones(3)),
        probabilities=np.array([0.3, 0.7]),
        means=rng.normal(size=(2, 4, 2)),
        factors=rng.normal(size=(2, 5, 4, 2)) / 3,
        log_times=np.log([10.0, 30.0]),
        log_time_factors=rng.normal(size=(2, 5)) / 5,
    )


@pytest.mark.parametrize("goal", [None, [0.5, np.nan, -1]])
def test_moments_agree_with_samples(mixture, goal):
    mixture = mixture if goal is None else mixture.reaching(np.array(goal))
    paths, times = mixture.sample(50_000, np.random.default_rng(1))
    mean, variance = mixture.moments()
    np.testing.assert_allclose(paths.mean(axis=0), mean, atol=0.03)
    np.testing.assert_allclose(paths.var(axis=0), variance, rtol=0.04, atol=1e-9)
    assert times.mean() == pytest.approx(mixture.expected_time, rel=0.02)


def test_a_goal_conditions_as_a_dense_gaussian_does(mixture):
    goal = np.array([0.5, 0.2, -1])
    to_end = np.kron(mixture.basis[-1], mixture.code.axes)
    means, factors = mixture.means.reshape(2, 8), mixture.factors.reshape(2, 5, 8)
    covariances = factors.mT @ factors
    at_end = to_end @ covariances @ to_end.T
    variance = np.diag(at_end.mean(axis=0))
    at_end += np.diag(1.5 * (variance + variance.mean()))
    weights = mixture.probabilities * [
        multivariate_normal(to_end @ means[a], at_end[a]).pdf(goal) for a in (0, 1)
    ]
    shifts = covariances @ to_end.T @ np.linalg.solve(at_end, (goal - means @ to_end.T)[..., None])

    conditioned = mixture.reaching(goal)
    np.testing.assert_allclose(conditioned.probabilities, weights / weights.sum())
    np.testing.assert_allclose(conditioned.means.reshape(2, 8), means + shifts[..., 0])


def joined(groups, labels=""):
    rng = np.random.default_rng(0)
    clips = [
        lm.Recording(rng.normal(size=(12, 2)), group=group, label=label)
        for group, label in zip_longest(groups, labels)
    ]
    _, prepared = lm.PCA(1).fit(clips).prepare(clips)
    return Movements.join(prepared, [clip.steps for clip in prepared], sorted(set(labels)), seed=0)


@pytest.mark.parametrize("groups", [[*"aabbccdde"], [*"aab"], [None] * 7, ["a"] * 2, [None]])
def test_every_step_is_held_out_by_some_member_and_no_group_is_split(groups):
    movements = joined(groups)
    held_out = np.array([movements.held_out_by(member) for member in range(3)])
    assert held_out.any(axis=0).all()
    assert not held_out.all(axis=1).any()
    for group in set(groups) if len(set(groups)) > 1 else ():
        assert np.ptp(movements.fold[np.repeat(groups, 12) == group]) == 0


@pytest.mark.parametrize("groups", ["aaabbb", "abcdef"])
def test_every_fold_has_every_action_even_if_each_group_does_only_one(groups):
    movements = joined(groups, labels="xxxyyy")
    assert len(set(zip(movements.fold, movements.action, strict=True))) == 6
