"""Each calculation against an independent one."""

from itertools import product

import numpy as np
import pytest
from scipy import linalg, optimize, signal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

import latentmotion as lm
from latentmotion.tasks.recognition import phases
from latentmotion.tasks.recognition.blend import Blend, Problem, Scores
from latentmotion.tasks.recognition.calibration import THRESHOLDS, first_commitment_risks
from latentmotion.tasks.recognition.examples import Example, assign_folds
from latentmotion.tasks.recognition.filters import FilterBank, fading_mean, summarize
from latentmotion.tasks.recognition.readout import Table, fit_readouts
from latentmotion.tasks.recognition.signals import SignalScaler
from latentmotion.tasks.task import encode_all


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_responses_are_causal_convolutions_of_mixed_signals(rng):
    signals = rng.normal(size=(40, 3))
    bank = FilterBank.draw([signals], np.array([40]), np.ones(3), rng)
    responses = bank.respond(bank.with_past(signals)) + bank.thresholds
    for kernel, mixes, found in zip(
        bank.kernels, bank.mixes, np.split(responses, len(bank.kernels), 1), strict=True
    ):
        still = signals[0] @ mixes
        expected = signal.lfilter(kernel[::-1], 1, signals @ mixes - still, axis=0) + kernel.sum() * still
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_summaries_and_fading_means_are_those_of_each_prefix(rng):
    rows, ends = rng.normal(size=(12, 4)), np.array([1, 2, 7, 12])
    summary = summarize(rows, ends)
    np.testing.assert_allclose(summary.highest, [rows[:end].max(axis=0) for end in ends])
    np.testing.assert_allclose(summary.lowest, [rows[:end].min(axis=0) for end in ends])
    np.testing.assert_allclose(
        summary.total / summary.n_steps, [abs(rows[:end]).mean(axis=0) for end in ends]
    )
    np.testing.assert_allclose(
        fading_mean(rows, 4, np.zeros(4)), signal.lfilter([0.25], [1, -0.75], rows, axis=0)
    )


@pytest.fixture
def table(rng):
    targets, table = np.tile(np.arange(3), 30), Table(90)
    rows = rng.normal(size=(90, 6)) + rng.normal(size=(3, 6))[targets]
    for fold in range(3):
        table.add(rows[30 * fold : 30 * fold + 30], targets[:30], fold)
    return table, rows, targets


def test_ridge_readouts_equal_scikit_learns_with_and_without_a_fold(table):
    table, rows, targets = table
    without_first, *_, whole = fit_readouts(table, 3, 0.5, discriminant=False)
    for readout, kept in ((without_first, slice(30, None)), (whole, slice(None))):
        ridge = Ridge(0.5 * len(rows[kept])).fit(table.rows[kept], np.eye(3)[targets[kept]])
        np.testing.assert_allclose(readout(rows), ridge.predict(table.rows), atol=1e-4)


def test_discriminant_readouts_equal_scikit_learns_up_to_a_constant(table):
    table, rows, targets = table
    scores = fit_readouts(table, 3, 0.0, discriminant=True)[-1](rows)
    expected = (
        LinearDiscriminantAnalysis(solver="lsqr").fit(table.rows, targets).decision_function(table.rows)
    )
    np.testing.assert_allclose(np.diff(scores), np.diff(expected), atol=1e-2)


def summed_over_paths(start, transitions, likelihoods):
    """The joint probability of the steps and each last state, by listing every path."""
    totals = np.zeros(len(start))
    for path in product(range(len(start)), repeat=len(likelihoods)):
        weight = start[path[0]] * transitions[path[:-1], path[1:]].prod()
        totals[path[-1]] += weight * likelihoods[np.arange(len(path)), path].prod()
    return totals


def test_forward_passes_equal_sums_over_all_paths(rng):
    log_likelihoods, chains = rng.normal(size=(3, 16)), phases.Chains.lasting(np.array([12.0, 30.0]))
    emissions, likelihoods = phases.Emissions.of(log_likelihoods), np.exp(log_likelihoods)
    each = phases.follow_each(emissions, chains, phases.START)
    for action, own in enumerate(np.split(likelihoods, 2, axis=1)):
        totals = summed_over_paths(phases.START, chains.transitions[action], own)
        assert each.log_likelihoods[:, action].sum() == pytest.approx(np.log(totals.sum()), abs=1e-3)

    exits = chains.exits.reshape(16, 1)
    dense = (1 - exits) * linalg.block_diag(*chains.transitions)
    dense += exits * np.kron(1 - np.eye(2), np.tile(phases.START, (8, 1)))
    np.testing.assert_allclose(dense.sum(axis=1), 1)
    totals = summed_over_paths(np.tile(phases.START, 2), dense, likelihoods)
    stream = phases.follow_stream(emissions, chains, phases.START)
    np.testing.assert_allclose(stream.posteriors[-1].ravel(), totals / totals.sum(), atol=1e-4)


def test_a_blend_recovers_the_weights_that_made_the_labels(rng):
    scores = Scores(rng.normal(size=(2, 6000, 4)), rng.uniform(1, 9, 6000), rng.normal(size=(6000, 1)))
    true = Blend(np.array([1.0, 9.0]), np.array([[1.0, 3.0], [2.0, 0.5]]), np.array([-3.0, 1.5]), 0.0)
    labels = rng.multinomial(1, true(scores)[0]).argmax(axis=1)
    found = Blend.usual(true.knots, [1.0, 1.0], 1).refit(scores, labels, 6000)
    np.testing.assert_allclose(found.weights, true.weights, atol=0.25)
    np.testing.assert_allclose(found.lapse_line, true.lapse_line, atol=0.6)


def test_the_blends_gradient_equals_finite_differences(rng):
    scores = Scores(rng.normal(size=(2, 30, 4)), np.ones(30), rng.normal(size=(30, 2)))
    problem = Problem(rng.normal(size=9), scores, rng.random((3, 30)), rng.integers(4, size=30), 10)
    point = rng.normal(size=9)
    numerical = optimize.approx_fprime(point, lambda x: problem.loss(x)[0])
    np.testing.assert_allclose(problem.loss(point)[1], numerical, atol=1e-4)


def test_risks_count_the_first_label_to_reach_each_threshold():
    def clip(first):
        return np.c_[first, 1 - np.array(first)], np.zeros(len(first), bool), 0

    risks = first_commitment_risks([clip([0.2, 0.95])] * 1000 + [clip([0.6, 0.99])] * 3000)
    assert np.interp([0.7, 0.9], THRESHOLDS, risks) == pytest.approx([0.25, 0], abs=0.01)


def test_a_lost_channel_is_filled_from_those_that_move_with_it(rng):
    values = np.sin(np.arange(200)[:, None] / 9) * [1, 2, -1] + 0.01 * rng.normal(size=(200, 3))
    holed = np.where((np.arange(200) > 20)[:, None] & [True, False, False], np.nan, values)
    whole, partial = encode_all(lm.PCA(0).fit([values]), [values, holed])
    scaler = SignalScaler.fit([whole])
    np.testing.assert_allclose(scaler.apply(partial)[0], scaler.apply(whole)[0], atol=0.1)


def test_folds_keep_groups_together_unless_each_action_has_only_one():
    examples = [Example(None, number % 3, number, None) for number in range(18)]
    assert (
        assign_folds(examples, [number // 6 for number in range(18)]).tolist() == [0] * 6 + [1] * 6 + [2] * 6
    )
    folds = assign_folds(examples, [number % 3 for number in range(18)])
    assert all(len(set(folds[label::3])) == 5 for label in range(3))
