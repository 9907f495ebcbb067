from copy import copy

import numpy as np
import pytest


def outcomes(model, new, error_rate):
    decisions = copy(model).set_params(error_rate=error_rate).decide(new.clips)
    made = [
        (d.label != label, d.n_frames) for d, label in zip(decisions, new.labels, strict=True) if d.n_frames
    ]
    wrong, n_frames = np.mean(made, axis=0)
    return len(made) / len(decisions), wrong, n_frames


def test_a_lower_error_rate_waits_longer_and_is_kept(model, new):
    (committed, wrong, n_frames), (_, hasty_wrong, hasty_frames) = (
        outcomes(model, new, r) for r in (0.05, 0.4)
    )
    assert committed > 0.85
    assert wrong <= 0.05 < hasty_wrong <= 0.4 + np.sqrt(0.4 * 0.6 / len(new.clips))
    assert hasty_frames < n_frames < 20


def test_a_label_is_committed_at_the_frame_that_the_decision_names(model, new):
    clip = new.clips[-1]
    (decision,) = model.decide([clip])
    before, at = model.decide([clip[: decision.n_frames - 1], clip[: decision.n_frames]])
    assert before == (None, None)
    assert at == decision == ("out", decision.n_frames)


def test_an_error_rate_that_the_data_cannot_vouch_for_commits_nothing(model, new):
    decisions = copy(model).set_params(error_rate=1e-6).decide(new.clips[:6])
    assert all(decision.n_frames is None for decision in decisions)


@pytest.mark.parametrize("kind", ["left out", "noise", "far away"])
def test_unfamiliar_movements_are_unknown_though_predict_names_a_class(model, takes, kind):
    clips = takes(range(10, 20), 1, ["strange"]).clips
    if kind != "left out":
        rng = np.random.default_rng(0)
        clips = [rng.normal(100 if kind == "far away" else 0, 1, clip.shape) for clip in clips]
    assert np.mean([decision.label == "unknown" for decision in model.decide(clips)]) >= 0.9
    assert set(model.predict(clips)) <= set(model.classes_)


def test_a_known_movement_far_beyond_any_pose_of_training_is_unknown(model, new):
    overdone = [8 * clip[: len(clip) // 2] for clip in new.clips[:12]]
    assert all(decision.label == "unknown" for decision in model.decide(overdone))


def test_familiar_movements_are_seldom_unknown(model, new):
    assert np.mean([decision.label == "unknown" for decision in model.decide(new.clips)]) <= 0.1
