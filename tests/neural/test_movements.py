"""VAE-DMP's new goals, durations and blends."""

import numpy as np
import pytest

import latentmotion as lm
from latentmotion.neural.attractor import Primitives, play


def rms(difference):
    return np.sqrt(np.mean(difference**2))


def stretched(clip, n_frames):
    old, new = np.linspace(0, 1, len(clip)), np.linspace(0, 1, n_frames)
    return np.column_stack([np.interp(new, old, column) for column in clip.T])


@pytest.fixture(scope="module")
def pair(unseen):
    """The two movements that end farthest apart."""
    ordered = sorted(unseen, key=lambda clip: clip[-1, 1])
    assert rms(ordered[0][-1] - ordered[-1][-1]) > 0.5
    return ordered[0], ordered[-1]


def test_without_a_force_the_attractor_follows_its_matrix_to_the_goal(fitted):
    alpha, beta, tau, dt, goal = 2, 0.5, 2, 0.5, 3.0
    matrix = np.array(
        [
            [1 - alpha * beta * dt**2 / tau, dt - alpha * dt**2 / tau],
            [-alpha * beta * dt / tau, 1 - alpha * dt / tau],
        ]
    )
    expected = [goal + (np.linalg.matrix_power(matrix, n) @ [1 - goal, 0.5])[0] for n in range(70)]
    free = Primitives(np.ones((1, 1)), np.full((1, 1), 0.5), np.full((1, 1), goal), np.zeros((1, 69, 1)))
    np.testing.assert_allclose(play(fitted("VAEDMP").model_.dynamics, free).ravel(), expected)
    assert expected[-1] == pytest.approx(goal)


@pytest.mark.parametrize("n_frames", [None, 25, 200])
def test_time_scaling_keeps_the_path_and_the_goal(fitted, unseen, n_frames):
    clip = unseen[0]
    movement = fitted("VAEDMP").generate(clip, n_frames=n_frames)
    assert rms(movement - stretched(clip, n_frames or len(clip))) < 0.07
    assert rms(movement[-1] - clip[-1]) < 0.07


def test_a_new_goal_is_reached_smoothly_from_the_old_start(fitted, pair):
    model, (clip, other) = fitted("VAEDMP"), pair
    movement = model.generate(clip, goal=other[-1])
    assert rms(movement[-1] - model.inverse_transform(model.transform(other))[-1]) < 0.02
    assert rms(movement[-1] - other[-1]) < 0.25 * rms(clip[-1] - other[-1])
    assert rms(movement[:5] - clip[:5]) < 0.1
    assert np.abs(np.diff(movement, axis=0)).max() < 2 * np.abs(np.diff(clip, axis=0)).max()
    np.testing.assert_allclose(model.generate(clip, goal=other), movement)


def test_a_blend_runs_from_one_movement_to_the_other(fitted, pair):
    model = fitted("VAEDMP")
    for weight, clip in enumerate(pair):
        np.testing.assert_allclose(model.blend(*pair, weight), model.generate(clip), atol=1e-4)
    half = model.blend(*pair)
    assert len(half) == round(np.mean([len(clip) for clip in pair]))
    # The first two channels are the sheet's own coordinates.
    assert half[-1, 1] == pytest.approx(np.mean([clip[-1, 1] for clip in pair]), abs=0.3)


def test_bad_requests_are_named(fitted, pair):
    model = fitted("VAEDMP")
    for call, message in [
        (lambda: model.generate(pair[0], goal=[1.0, 2.0]), "goal must be a pose of 6"),
        (lambda: model.generate(list(pair)), "movement must be one recording, not 2"),
        (lambda: model.generate(pair[0], n_frames=1), "n_frames must be"),
        (lambda: model.blend(*pair, 1.5), "weight must lie between 0 and 1"),
    ]:
        with pytest.raises(lm.InputError, match=message):
            call()


def test_the_published_model_learns_and_looks_four_frames_ahead(train):
    takes = np.stack([stretched(clip, 70) for clip in train[:14]])
    model = lm.VAEDMP.paper(max_iter=8, n_samples=2, n_noise_samples=2, random_state=0).fit(takes)
    assert model.score(takes) > 0.5 * lm.PCA(0, scale="peak").fit(takes).score(takes)
    moved = takes[0].copy()
    moved[30] += 1
    changed = np.abs(model.transform(moved) - model.transform(takes[0])).max(axis=1) > 1e-9
    assert np.flatnonzero(changed).tolist() == [26, 27, 28, 29, 30]
    with pytest.raises(lm.InputError, match="not causal"):
        lm.Forecaster(encoder=model).fit(takes)
