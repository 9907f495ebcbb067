"""Causal resampling: other rates, aliasing, uneven stamps, and the way back to frames."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latentmotion import InputError, Recording
from latentmotion.core.preprocessor import Preprocessor

LAG = 0.025


def movement(seconds):
    return np.column_stack([np.sin(2 * np.pi * seconds), np.cos(2 * np.pi * 0.4 * seconds)])


def sampled(rate, seconds=3):
    return Recording(movement(np.arange(round(seconds * rate) + 1) / rate), ["a", "b"], rate=rate)


@pytest.fixture(scope="module")
def preprocessor():
    return Preprocessor.fit([sampled(120)])


def assert_follows_the_movement(preprocessor, prepared, atol=0.015):
    steps = preprocessor.scaling.undo(prepared.steps)
    np.testing.assert_allclose(steps[4:], movement(prepared.times[4:] - LAG), atol=atol)


@pytest.mark.parametrize(
    ("rate", "expected"), [(10, 10), (30, 30), (50, 25), (100, 100 / 3), (240, 30), (None, None)]
)
def test_the_automatic_rate(rate, expected):
    assert Preprocessor.fit([sampled(30).replace(rate=rate)]).rate == expected


def test_a_missing_rate_is_never_guessed():
    with pytest.raises(InputError, match="has no frame rate"):
        Preprocessor.fit([sampled(30).replace(rate=None)], rate=30)


def test_frames_at_the_models_rate_pass_through_even_with_rounded_stamps():
    clip = sampled(30)
    prepared = Preprocessor.fit([clip]).prepare(clip.replace(times=(clip.times + 7).round(3)))
    assert prepared.steps is prepared.frames


@pytest.mark.parametrize("rate", [24, 30, 50, 59.94, 100, 120, 240, 1000])
def test_every_input_rate_gives_the_same_steps_and_duration(preprocessor, rate):
    prepared = preprocessor.prepare(sampled(rate))
    np.testing.assert_allclose(prepared.times, np.arange(91) / 30, atol=0.004)
    assert_follows_the_movement(preprocessor, prepared)


@pytest.mark.parametrize("rate", [60, 100, 120, 240, 1000])
@pytest.mark.parametrize(
    ("hertz", "least", "most"), [(3, 0.95, 1.05), (8, 0.9, 1.12), (20, 0, 0.05), (28, 0, 0.05)]
)
def test_fast_tones_do_not_alias_and_slow_ones_pass(preprocessor, rate, hertz, least, most):
    phases = 2 * np.pi * hertz * np.arange(2 * rate) / rate
    prepared = preprocessor.prepare(Recording(np.column_stack([np.sin(phases), np.cos(phases)]), rate=rate))
    amplitudes = np.linalg.norm(preprocessor.scaling.undo(prepared.steps[5:]), axis=1)
    assert least <= amplitudes.min() <= amplitudes.max() <= most


@pytest.mark.parametrize("hertz", [31, 59, 90, 121, 239, 480])
def test_nor_do_tones_near_multiples_of_the_models_rate(preprocessor, hertz):
    tone = np.cos(2 * np.pi * hertz * np.arange(2000) / 1000)
    prepared = preprocessor.prepare(Recording(np.column_stack([tone, tone]), rate=1000))
    assert np.abs(preprocessor.scaling.undo(prepared.steps[5:])).max() < 0.05


def test_uneven_stamps_and_dropped_frames_keep_time(preprocessor):
    rng = np.random.default_rng(0)
    times = np.delete((np.arange(360) + rng.uniform(-0.4, 0.4, 360)) / 120, np.r_[50:54, 100, 200:203])
    assert_follows_the_movement(
        preprocessor, preprocessor.prepare(Recording(movement(times), rate=120, times=times)), 0.03
    )


def test_stamps_alone_tell_the_rate(preprocessor):
    clip = sampled(60)
    assert_follows_the_movement(preprocessor, preprocessor.prepare(clip.replace(rate=None, times=clip.times)))


def test_a_long_dropout_is_missing_steps_and_a_pause_is_cut_short(preprocessor):
    times = np.r_[0:121, 180:241] / 120
    prepared = preprocessor.prepare(Recording(movement(times), rate=120, times=times))
    assert np.flatnonzero(np.isnan(prepared.steps[:, 0])).tolist() == list(range(31, 45))
    paused = Recording(movement(times), rate=120, times=np.where(times > 1.2, times + 1e9, times))
    assert len(preprocessor.prepare(paused).steps) < 200


def test_a_gap_spoils_only_its_own_steps_and_channel(preprocessor):
    values = sampled(120).values.copy()
    values[39:50, 1] = np.nan
    assert np.argwhere(np.isnan(preprocessor.prepare(Recording(values)).steps)).tolist() == [
        [10, 1],
        [11, 1],
        [12, 1],
    ]


@given(
    st.sampled_from([20, 30, 100, 120]), st.sampled_from([30, 120]), st.sets(st.integers(1, 55), max_size=12)
)
def test_any_chunking_gives_the_same_rows_so_no_later_frame_counts(rate, training_rate, cuts):
    preprocessor, rng = Preprocessor.fit([sampled(training_rate)]), np.random.default_rng(len(cuts))
    times = np.cumsum(rng.choice([1, 1, 1, 1.4, 2, 9], 56)) / rate
    clip = Recording(np.where(rng.random((56, 2)) < 0.1, np.nan, movement(times)), rate=rate, times=times)
    whole, cursor = preprocessor.prepare(clip), preprocessor.start(clip)
    parts = [cursor.push(clip.values[rows], times[rows]) for rows in np.split(np.arange(56), sorted(cuts))]
    for field in ("frames", "steps", "held_steps", "times"):
        joined = np.concatenate([getattr(part, field) for part in parts])
        np.testing.assert_allclose(joined, getattr(whole, field), atol=1e-9)
    np.testing.assert_array_equal(
        whole.step_of_frame, [np.sum(whole.frame_of_step <= t) - 1 for t in range(56)]
    )
    assert (whole.times <= times[whole.frame_of_step] + 1e-9).all()


def test_a_cursor_does_not_grow(preprocessor):
    cursor, sizes = preprocessor.start(), []
    for _ in range(2):
        for _ in range(400):
            cursor.push(np.ones((1, 2)))
        sizes.append(len(pickle.dumps(cursor)))
    assert sizes[1] <= sizes[0] + 8


@pytest.mark.parametrize(("rate", "seen"), [(15, 14), (30, 25), (100, 81), (120, 97), (120, 98), (120, 100)])
def test_true_future_steps_extend_to_the_true_frames_without_lag(preprocessor, rate, seen):
    clip = sampled(rate)
    past = preprocessor.prepare(clip[:seen])
    n_steps = past.cursor.steps_for(12)
    future = preprocessor.prepare(clip).steps[len(past.steps) :][:n_steps]
    assert n_steps == preprocessor.start(clip).steps_for(12)
    np.testing.assert_allclose(past.cursor.extend(future, 12), clip.values[seen : seen + 12], atol=0.03)
    spread = past.cursor.extend_spread(future, np.ones_like(future), 12)
    assert (spread > 0).all()
    np.testing.assert_allclose(spread[-1], preprocessor.scaling.scale)
