import pickle
from copy import copy

import numpy as np
import pytest

import latentmotion as lm
from latentmotion.tasks.recognition.timeline import segments_of
from latentmotion.tasks.recognition.tracker import FrameAnswers

ORDER = ["out", "back", "fork", "back", "out", "fork"]


def uncut(takes, person, order=ORDER):
    own = takes([person], len(order), sorted(set(order)))
    clips = [own.clips[np.flatnonzero(own.labels == action)[i]] for i, action in enumerate(order)]
    return lm.Recording(np.vstack(clips), frame_labels=np.repeat(order, list(map(len, clips))), rate=20)


def pushed(model, values, size):
    """The tracker after each piece."""
    encoder, tracker = model.encoder_, model.tracker()
    cursor = encoder.preprocessor_.start()
    for start in range(0, len(values), size):
        tracker.push(encoder.follow(cursor.push(values[start : start + size])))
        yield copy(tracker)


def test_a_model_of_cut_clips_finds_each_action_in_an_uncut_recording(model, takes):
    recording = uncut(takes, 30)
    (timeline,) = model.timeline([recording.values])
    starts = np.flatnonzero(recording.frame_labels[1:] != recording.frame_labels[:-1]) + 1
    assert [segment.label for segment in timeline] == ORDER
    assert np.abs([segment.start for segment in timeline[1:]] - starts).max() < 20
    assert [0, *(segment.stop for segment in timeline)] == [*(s.start for s in timeline), len(recording)]
    assert not any(segment.unknown for segment in timeline)


def test_long_recordings_with_a_label_per_frame_train_it(takes, new):
    recordings = [uncut(takes, person) for person in range(3)]
    partly = np.where(np.arange(len(recordings[0])) < 50, "", recordings[0].frame_labels)
    recordings[0] = recordings[0].replace(frame_labels=partly)
    model = lm.Recognizer("pca", random_state=0).fit(recordings)
    assert model.classes_.tolist() == ["back", "fork", "out"]
    assert model.score([uncut(takes, 31)]) > 0.7
    assert model.score(new.clips, new.labels) > 0.9


def test_decisions_follow_the_stream_and_an_unfamiliar_stretch_is_unknown(model, takes):
    recording = uncut(takes, 32, ["out", "back", "strange", "fork"])
    decisions = np.array([tracker.decision for tracker in pushed(model, recording.values, 1)])
    for action in ("out", "back", "strange", "fork"):
        late = np.flatnonzero(recording.frame_labels == action)[-8]
        assert decisions[late] == action.replace("strange", "unknown")


@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_stream_gives_the_answers_of_the_batch_methods(model, takes, size):
    values = uncut(takes, 33).values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    trackers = list(pushed(model, values, size))
    ends = np.minimum(size * np.arange(1, len(trackers) + 1), len(values))
    batch = model.predict_proba_frames(values)[ends - 1]
    np.testing.assert_allclose([tracker.probabilities for tracker in trackers], batch, atol=1e-9)
    assert trackers[-1].verdict == model.decide([values])[0]


def test_a_tracker_does_not_grow_and_stays_sharp(model, takes):
    values = uncut(takes, 34).values
    _, second, *_, last = pushed(model, np.tile(values, (12, 1)), len(values))
    assert len(pickle.dumps(last)) < len(pickle.dumps(second)) + 50
    np.testing.assert_allclose(last.probabilities, second.probabilities, atol=1e-6)


def test_a_timeline_gives_wavering_frames_to_the_action_that_follows():
    first = np.array([0.9, 0.9, 0.4, 0.6, 0.1, 0.1, 0.6])
    answers = FrameAnswers(np.c_[first, 1 - first], np.arange(7) > 3)
    timeline = segments_of(answers, np.array(["a", "b"]), lm.Recording(np.zeros((7, 1)), rate=10))
    assert timeline[0] == ("a", 0, 2, pytest.approx(0.9), False, 0, 0.2)
    assert timeline[1:] == [("b", 2, 7, pytest.approx(0.64), True, 0.2, pytest.approx(0.7))]
