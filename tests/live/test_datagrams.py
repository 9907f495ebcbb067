"""The datagrams here are packed from the protocol's tables, not by the library's encoder."""

import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentmotion.errors import DataWarning
from latentmotion.io.mocap.mvnx import read_mvnx
from latentmotion.live.frames import FrameAssembler
from latentmotion.live.replay import datagrams, read_for_replay
from latentmotion.live.sequencing import Counts
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Joint, Skeleton

LIKE = Recording(np.empty((0, 3)), ["Pelvis_tx", "Pelvis_qw", "jRightHip_rz"], ["m", "", "deg"])
POSITIONS = LIKE.take_channels([0])
PARENTS = {8: 5, 12: 5, 16: 1, 20: 1}


def pack(kind, sample, items, part=0x80, character=0):
    payload = b"".join(items)
    header = (b"MXTP" + kind, sample % 2**32, part, len(items), sample * 4 % 2**32, character, 23, 0, 0)
    return struct.pack(">6sIBBIBBBB2xH", *header, len(payload)) + payload


def segments(x, count=23, scale=1):
    """The right thigh (segment 16) is raised forward by a quarter turn."""
    turns = {16: (0.5**0.5, 0, -(0.5**0.5), 0)}
    return [
        struct.pack(">i7f", i, x * scale, 0, 0.4 * i * scale, *turns.get(i, (1, 0, 0, 0)))
        for i in range(1, count + 1)
    ]


def pose(sample, **options):
    return pack(b"02", sample, segments(sample % 1000), **options)


def angles(sample):
    """Out of order, after an ergonomic joint from the pelvis to T8. Each joint's z is its child's number."""
    pairs = [(1, 5), *((PARENTS.get(child, child - 1), child) for child in range(23, 1, -1))]
    return pack(b"20", sample, [struct.pack(">2i3f", 256 * a + 2, 256 * b + 1, 0, 0, b) for a, b in pairs])


def assemble(sent, like=POSITIONS, **options):
    counts = Counts()
    assembler = FrameAssembler(like, counts, **options)
    frames = [frame for datagram in sent for frame in assembler.push(datagram)] + list(assembler.pause())
    return frames, counts


def places(frames):
    return [frame.values[0] for frame in frames]


@pytest.mark.parametrize("kinds", [(pose, angles), (angles, pose)])
def test_pose_and_angles_make_one_frame(kinds):
    frames, counts = assemble([kind(sample) for sample in range(3) for kind in kinds], LIKE)
    assert [frame.values.tolist() for frame in frames] == [[0, 1, 16], [1, 1, 16], [2, 1, 16]]
    assert [frame.time for frame in frames] == [0, 0.004, 0.008] and counts == Counts()


def test_angles_come_from_the_pose_only_if_none_are_sent():
    np.testing.assert_allclose(
        [frame.values[2] for frame in assemble(map(pose, range(3)), LIKE)[0]], [90] * 3
    )
    frames, counts = assemble([pose(0), angles(0), pose(1), pose(2), angles(2), angles(3)], LIKE)
    np.testing.assert_array_equal([frame.values[2] for frame in frames], [16, np.nan, 16, 16])
    assert counts == Counts(lost=1)


def test_fragments_join_in_any_order_and_fingers_are_left_out():
    items = segments(7, count=63)
    parts = [pack(b"02", 0, items[:10], 0), pack(b"02", 0, items[10:40], 1), pack(b"02", 0, items[40:], 0x82)]
    frames, counts = assemble([parts[2], parts[0], parts[0], parts[1], parts[1], pack(b"02", 1, items)])
    assert places(frames) == [7, 7] and counts == Counts(repeated=2)


def test_a_sample_with_a_lost_fragment_is_lost():
    frames, counts = assemble([pose(0), pose(1), pack(b"02", 2, segments(2)[10:], 0x81), pose(3)])
    assert places(frames) == [0, 1, 3] and counts == Counts(lost=1)


@pytest.mark.parametrize(
    ("samples", "kept", "counts"),
    [
        ([0, 3, 4, 4, 6, 5, 5, 7], [0, 3, 4, 6, 7], Counts(lost=2, repeated=2, late=1)),
        ([0, 4, 8, 16], [0, 4, 8, 16], Counts(lost=1)),
        ([2**32 - 2, 2**32 - 1, 0, 1], [294, 295, 0, 1], Counts()),
        ([500, 501, 900_000, 7, 502], [500, 501, 502], Counts(late=2)),
        ([500, 501, 0, 1, 2], [500, 501, 1, 2], Counts(late=1)),
    ],
    ids=["faults", "every fourth sample", "wrap", "strays", "restart"],
)
def test_what_the_network_does_is_counted(samples, kept, counts):
    frames, found = assemble(map(pose, samples))
    assert places(frames) == kept and found == counts


def test_characters_are_kept_apart_and_objects_ignored():
    sent = [
        pose(0),
        pose(0, character=1),
        pack(b"02", 0, segments(0, 1), character=2),
        pack(b"12", 0, [b"name"]),
    ]
    frames, counts = assemble(sent)
    assert [frame.character for frame in frames] == [0, 1] and counts == Counts(ignored=2)
    assert [frame.character for frame in assemble(sent, character=1)[0]] == [1]


def test_centimetres_are_told_by_the_length_of_the_thigh():
    sent = [pack(b"02", 0, segments(2, scale=100))]
    assert places(assemble(sent)[0]) == [2]
    assert places(assemble(sent, POSITIONS.replace(units="mm"))[0]) == [2000]


def test_malformed_datagrams_are_counted():
    frames, counts = assemble(
        [b"", b"hello" * 10, pose(0)[:-1], pose(0)[:11] + b"\x05" + pose(0)[12:], pose(1)]
    )
    assert places(frames) == [1] and counts == Counts(malformed=4)


def test_a_stream_that_cannot_serve_the_model_is_explained():
    with pytest.warns(DataWarning, match="'Hips_rx', which a suit does not send"):
        assert not assemble([pose(0)], POSITIONS.replace(channels=["Hips_rx"]))[0]
    with pytest.warns(DataWarning, match="Quaternion"):
        assert not assemble(pack(b"01", sample, [bytes(28)]) for sample in range(200))[0]


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 23) | st.integers(0, 480), st.binary(max_size=4)), max_size=8
    )
)
def test_the_stream_recovers_from_any_damage(damage):
    sent = []
    for sample, (is_pose, at, junk) in enumerate(damage):
        datagram = (pose if is_pose else angles)(sample)
        sent.append(datagram[:at] + junk + datagram[at + len(junk) :])
    frames, _ = assemble(sent + [kind(5000 + sample) for sample in range(4) for kind in (pose, angles)], LIKE)
    assert [3, 1, 16] in [frame.values.tolist() for frame in frames]
    assert not any(np.isinf(frame.values).any() for frame in frames)


def test_fragments_that_never_complete_do_not_pile_up():
    assembler, items = FrameAssembler(LIKE, Counts()), segments(0)
    tracemalloc.start()
    for sample in range(3000):
        assert not list(assembler.push(pack(b"02", sample, items, 0)))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 300_000


def test_any_recording_is_replayed_by_its_channels_names():
    clip = Recording(np.arange(1200.0).reshape(3, 400), [f"c{i}" for i in range(400)], "deg", 50)
    sent, like = [part for frame in datagrams(clip) for part in frame], clip.take_channels([399, 0])
    assert len(sent) == 9 and max(map(len, sent)) <= 1472
    np.testing.assert_array_equal([frame.values for frame in assemble(sent, like)[0]], like.values)
    with pytest.warns(DataWarning, match="other units"):
        assert not assemble(sent, like.replace(units="rad"))[0]


@pytest.mark.parametrize("field", [None, "jointAngle", "position,orientation"])
@pytest.mark.parametrize("name", ["kicking-003", "test_mocap"])
def test_a_replayed_mvnx_file_gives_the_channels_of_the_file(data_dir, name, field):
    path = data_dir / f"formats/mvnx/{name}.mvnx"
    clip, sent = (
        read_mvnx(path, field=field),
        [part for frame in datagrams(read_for_replay(path)) for part in frame],
    )
    assert {datagram[:6] for datagram in sent} == {b"MXTP02", b"MXTP20"}
    frames, counts = assemble(sent, clip)
    np.testing.assert_allclose([frame.values for frame in frames], clip.values, atol=1e-5)
    assert counts == Counts()


@pytest.mark.parametrize(
    ("wearer", "trained_on"), [("kicking-003", "test_mocap"), ("test_mocap", "kicking-003")]
)
def test_the_wearers_bones_are_measured_from_the_pose(data_dir, wearer, trained_on):
    path, like = (
        data_dir / f"formats/mvnx/{wearer}.mvnx",
        read_mvnx(data_dir / f"formats/mvnx/{trained_on}.mvnx"),
    )
    (frame,), _ = assemble(next(datagrams(read_for_replay(path))), like)
    found, expected = (
        np.linalg.norm(body.offsets[:23], axis=1) for body in (frame.skeleton, read_mvnx(path).skeleton)
    )
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_replay_brings_its_own_skeleton():
    def clip(order, length):
        body = Skeleton([Joint.euler("Hips", -1, (0, 0, 0), order), Joint("Head", 0, (0, length, 0))])
        return Recording(np.ones((1, 3)), body.channels, "deg", 30, skeleton=body)

    (frame,), _ = assemble(next(datagrams(clip("YZX", 70))), clip("ZXY", 50))
    assert frame.skeleton == clip("YZX", 70).skeleton


@pytest.mark.parametrize(("next_sample", "lost"), [(103, 100), (0, 0), (2, 0), (9000, 0)])
def test_a_silence_is_a_loss_if_the_counter_runs_on(next_sample, lost):
    counts = Counts()
    assembler = FrameAssembler(POSITIONS, counts)
    frames = []
    for first in (0, next_sample):
        frames += [frame for sample in range(first, first + 3) for frame in assembler.push(pose(sample))]
        frames += assembler.pause()
    assert (len(frames), counts.lost, counts.late, counts.repeated) == (6, lost, 0, 0)
