import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import latentmotion as lm
from latentmotion.tasks.evaluation.labels import calibration_error


def fitted(clips, labels=None, encoder="pca", **more):
    return lm.Recognizer(encoder, random_state=0).fit(clips, labels, **more)


def prefixes(clips, share):
    return [clip[: round(share * len(clip))] for clip in clips]


def test_new_people_are_recognized_from_half_a_movement(model, new):
    assert model.score(new.clips, new.labels) == 1
    assert model.score(prefixes(new.clips, 0.5), new.labels) == 1


def test_probabilities_stay_split_while_two_actions_look_alike(model, new):
    back, fork, out = model.predict_proba(prefixes(new.clips, 0.2))[new.labels != "back"].mean(axis=0)
    assert back < 0.1
    assert min(fork, out) > 0.3


def test_confidence_matches_accuracy_for_new_people(model, takes):
    new = takes(range(10, 40), 1)
    seen = [prefix for share in (0.1, 0.2, 0.3, 0.5, 1) for prefix in prefixes(new.clips, share)]
    right = model.predict(seen) == np.tile(new.labels, 5)
    assert right.mean() < 0.95
    assert calibration_error(model.predict_proba(seen).max(axis=1), right) < 0.1


@given(st.integers(1, 32))
def test_a_prefix_gets_the_answer_of_its_last_frame_whatever_follows(model, new, n_frames):
    clip = new.clips[0]
    changed = np.vstack([clip[:n_frames], -5 * clip])
    (alone,) = model.predict_proba([clip[:n_frames]])
    assert alone.sum() == pytest.approx(1)
    for whole in model.predict_proba_frames([clip, changed]):
        np.testing.assert_allclose(whole[n_frames - 1], alone, atol=1e-10)


def test_answers_do_not_depend_on_the_batch(model, new):
    batch = [new.clips[0][:3], new.clips[1], np.vstack(new.clips[:5])]
    np.testing.assert_array_equal(model.predict_proba(batch), [model.predict_proba([x])[0] for x in batch])


def test_the_scale_and_zero_of_each_channel_make_no_difference(model, train, new):
    def in_other_units(clips):
        return [clip * [1e-3, 1, 500, 9.81, 1e4] + [0, 100, 0, -3, 7] for clip in clips]

    other = fitted(in_other_units(train.clips), train.labels, groups=train.groups)
    seen = prefixes(new.clips, 0.3)
    np.testing.assert_allclose(
        other.predict_proba(in_other_units(seen)), model.predict_proba(seen), atol=1e-3
    )


def test_a_cue_that_the_latent_code_drops_is_still_read():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    loud = [np.repeat(rng.normal(size=(20, 1)).cumsum(axis=0), 3, axis=1) for _ in labels]
    quiet = [1e-3 * ((label - 0.5) * np.linspace(0, 1, 20) + 0.05 * rng.normal(size=20)) for label in labels]
    clips = list(map(np.column_stack, zip(loud, quiet, strict=True)))
    assert fitted(clips[:20], labels[:20], encoder=lm.PCA(1)).score(clips[20:], labels[20:]) == 1


@pytest.mark.parametrize("loss", ["scattered", "channel"])
def test_missing_values_cost_little(model, new, loss):
    rng, holed = np.random.default_rng(0), [clip.copy() for clip in new.clips]
    for number, clip in enumerate(holed):
        clip[rng.random(clip.shape) < 0.2 if loss == "scattered" else (slice(None), number % 5)] = np.nan
    assert model.score(holed, new.labels) >= 0.9


def test_training_takes_gaps_a_constant_channel_and_no_groups_or_encoder(train, new):
    def spoiled(clips):
        rng = np.random.default_rng(0)
        return [np.c_[np.where(rng.random(x.shape) < 0.2, np.nan, x), np.ones(len(x))] for x in clips]

    model = fitted(spoiled(train.clips), train.labels, encoder="none")
    assert model.score(spoiled(new.clips), new.labels) >= 0.95
    assert np.isfinite(model.predict_proba([np.full((3, 6), np.nan)])).all()


def test_one_example_of_each_action_is_enough_to_answer(takes, new):
    few = takes([0], 1)
    assert fitted(few.clips, few.labels).score(new.clips, new.labels) > 0.8


def test_bodies_are_recognized_at_another_rate_than_in_training():
    model = fitted(lm.datasets.simulate(n_performers=3, n_takes=1))
    fast = lm.datasets.simulate(n_performers=1, n_takes=1, rate=100, random_state=1)
    assert model.score(fast) == 1
    assert model.predict_proba_frames(fast[0]).shape == (len(fast[0]), 7)
    assert model.timeline(fast[0])[0][-1].stop_seconds == pytest.approx(len(fast[0]) / 100)


def test_a_saved_model_and_a_second_fit_give_the_same_answers(model, train, new, tmp_path):
    model.save(tmp_path / "model.lm")
    seen = prefixes(new.clips[:6], 0.4)
    for same in (lm.load(tmp_path / "model.lm"), fitted(train.clips, train.labels, groups=train.groups)):
        np.testing.assert_allclose(same.predict_proba(seen), model.predict_proba(seen), atol=1e-12)
        assert same.decide(seen) == model.decide(seen)


NOT_FOR_SEQUENCES = {
    "check_classifiers_train": "a table is one sequence, which gets one answer",
    "check_methods_sample_order_invariance": "a table is one sequence",
    "check_methods_subset_invariance": "a table is one sequence",
    "check_requires_y_none": "recordings bring their own labels",
    "check_supervised_y_2d": "a column of labels is refused",
}


@parametrize_with_checks([lm.Recognizer("none")], expected_failed_checks=lambda _: NOT_FOR_SEQUENCES)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_scikit_learn_can_cross_validate_it(takes):
    few, folds = takes(range(4), 1), GroupKFold(2)
    scores = cross_val_score(
        lm.Recognizer("pca", random_state=0), few.clips, few.labels, groups=few.groups, cv=folds
    )
    assert scores.min() > 0.8


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, r"X\[0\]: no label"),
        (["a", None, "b"], r"X\[1\]: no label"),
        (["a", "b", np.nan], r"X\[2\]: no label"),
        (["a", "a", "a"], r"X\[0\] and all other recordings have one class, 'a'"),
        (["a", 1, 2], "mix text and numbers"),
        ([np.zeros((9, 2))] * 3, "a frame takes one label"),
        ([0.5, 1.5, 2.5], "continuous"),
    ],
)
def test_unusable_labels_are_refused_with_their_cause(train, labels, message):
    with pytest.raises(lm.InputError, match=message):
        fitted([clip[:9] for clip in train.clips[:3]], labels)


def test_recordings_in_which_nothing_varies_are_refused():
    with pytest.raises(lm.InputError, match="no channel varies"):
        fitted([np.ones((9, 2))] * 4, [0, 0, 1, 1], encoder="none")


@pytest.mark.parametrize("error_rate", [0, 5, "low", np.nan])
def test_an_error_rate_must_be_a_share(train, error_rate):
    with pytest.raises(lm.InputError, match="error_rate must be a share"):
        lm.Recognizer(error_rate=error_rate).fit(train.clips, train.labels)
