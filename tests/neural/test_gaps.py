import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from latentmotion.neural.batches import choose_stretches
from latentmotion.neural.gaps import GapFiller, Nearest, nearest_around


def test_the_filler_conditions_a_gaussian_on_observed_and_on_held_values():
    rng = np.random.default_rng(0)
    filler = GapFiller(rng.normal(size=(5, 2)), 0.1, rng.uniform(0.1, 0.5, (2, 5)))
    values, distance = rng.normal(size=5), np.array([0, 0, 3, np.inf, 1])
    row = np.where(distance == 0, values, np.nan)
    (mean,), (variance,) = filler.fill(row[None], Nearest(values[None], distance[None]))

    prior, known = filler.loadings @ filler.loadings.T + 0.1 * np.eye(5), np.isfinite(distance)
    drift = np.diag((distance * filler.changes[0])[known] ** 2)
    gain = prior[:, known] @ np.linalg.inv(prior[known][:, known] + drift)
    np.testing.assert_allclose(mean, gain @ values[known])
    np.testing.assert_allclose(variance, np.diag(prior - gain @ prior[known]), atol=1e-12)


def test_gaps_are_crossed_in_straight_lines_and_ends_are_held():
    rows = np.array([[np.nan, 1, np.nan, np.nan, 7, np.nan], [np.nan] * 6]).T
    values, distance, _ = nearest_around(rows)
    np.testing.assert_allclose(values[:, 0], [1, 1, 3, 5, 7, 7])
    np.testing.assert_allclose(distance[:, 0], [1, 0, 2 / 3, 2 / 3, 0, 1])
    assert np.isinf(distance[:, 1]).all()


def test_a_lost_frame_is_held_or_crossed_and_not_drawn_to_the_mean():
    filler = GapFiller(np.eye(2), 0.01, np.full((2, 2), 0.3))
    rows = np.array([[3.0, 3.0], *[[np.nan, np.nan]] * 19, [5.0, 5.0]])
    np.testing.assert_allclose(filler.fill_next(rows, None)[0][1:-1], 3)
    filled, variance = filler.fill(rows, nearest_around(rows))
    np.testing.assert_allclose(filled[:, 0], np.linspace(3, 5, 21))
    assert variance[10, 0] > 5 * variance[1, 0]


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=30))
def test_stretches_fill_the_room_from_all_over_the_data(lengths):
    chosen = choose_stretches(lengths, 2048, np.random.default_rng(0))
    firsts = np.cumsum(lengths) - lengths
    rows = np.concatenate([firsts[clip] + np.arange(lengths[clip])[frames] for clip, frames in chosen])
    assert len(set(rows)) == len(rows)
    assert min(sum(lengths), 2048 - 64) <= len(rows) <= 2048
    assert abs(rows.mean() - (sum(lengths) - 1) / 2) <= 0.1 * sum(lengths)
