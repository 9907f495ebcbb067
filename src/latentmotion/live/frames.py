"""From datagrams to frames in a model's channels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from latentmotion.live.channels import ChannelDecoder, metres
from latentmotion.live.protocol import ANGLES, CHANNELS, ITEMS, JOINTS, POSE, MalformedError, Message, decode
from latentmotion.live.sequencing import WINDOW, Counts, Sequencer, samples_between
from latentmotion.live.wearer import measured_skeleton, replayed_skeleton
from latentmotion.messages import warn
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Skeleton

_OTHER_POSES = (1, 3, 5)
_ASK_FOR_POSES = "turn on 'Position + Orientation (Quaternion)' in MVN's network streamer"


class Frame(NamedTuple):
    """`time` is the sender's, in seconds, and `skeleton` the character's, if it gives them."""

    values: np.ndarray
    time: float | None = None
    character: int = 0
    skeleton: Skeleton | None = None


class _Character:
    """Joins the pose and the joint angles of a sample, waiting only for kinds that are being sent."""

    def __init__(self, decoder: ChannelDecoder) -> None:
        self.skeleton: Skeleton | None = None
        self._decoder = decoder
        self._sample: Message | None = None
        self._parts: dict[int, np.ndarray] = {}
        self._is_done = False
        self._silences: dict[int, int] = {}  # per kind, the samples since it last came

    def is_sent(self, kind: int) -> bool:
        return self._silences.get(kind, WINDOW) < WINDOW

    def push(self, message: Message, items: np.ndarray) -> Iterator[Frame]:
        step = 1 if self._sample is None else samples_between(self._sample.sample, message.sample)
        if -WINDOW <= step < 0:  # overtaken by the other kind, so its frame has gone
            self._silences[message.kind] = 0
            return
        is_first = self._sample is None
        if step:
            yield from self.flush()
            self._sample, self._parts, self._is_done = message, {}, False
            self._silences = {kind: count + 1 for kind, count in self._silences.items()}
        self._parts[message.kind], self._silences[message.kind] = items, 0
        awaited = {kind for kind in self._decoder.needs if is_first or self.is_sent(kind)}
        if message.kind == CHANNELS or awaited <= self._parts.keys():
            yield from self.flush()

    def flush(self) -> Iterator[Frame]:
        """The open sample, with gaps for what has not come."""
        if self._sample and not self._is_done:
            self._is_done = True
            values = self._decoder.values(self._parts, compute_angles=not self.is_sent(ANGLES))
            if not np.isnan(values).all():
                yield Frame(values, self._sample.milliseconds / 1000, self._sample.character, self.skeleton)


class FrameAssembler:
    """Takes any datagrams, counts those that it cannot use, and holds a bounded amount."""

    def __init__(self, like: Recording, counts: Counts, character: int | None = None) -> None:
        self._decoder, self._counts, self._only = ChannelDecoder(like), counts, character
        self._sequencers: dict[tuple[int, int], Sequencer] = {}
        self._characters: dict[int, _Character] = {}
        self._said: set[str] = set()
        self._without_pose = 0
        self._skeleton = like.skeleton

    def push(self, datagram: bytes) -> Iterator[Frame]:
        try:
            part = decode(datagram)
        except MalformedError:
            self._counts.malformed += 1
            return
        if not self._is_wanted(part):
            self._counts.ignored += 1
            return
        key = (part.character, part.kind)
        if key not in self._sequencers:
            self._sequencers[key] = Sequencer(self._counts)
        if message := self._sequencers[key].push(part):
            yield from self._take(message)

    def _is_wanted(self, part: Message) -> bool:
        if self._only not in (None, part.character):
            return False
        if part.kind in (POSE, ANGLES) and self._decoder.foreign:
            self._say(
                f"the model needs {self._decoder.foreign[0]!r}, which a suit does not send; train on MVNX"
            )
            return False
        self._without_pose = 0 if part.kind in (POSE, CHANNELS) else self._without_pose + 1
        lacks_channels = POSE in self._decoder.needs or not self._characters
        if self._without_pose == 2 * WINDOW and lacks_channels and part.kind in (*_OTHER_POSES, ANGLES):
            self._say(f"the stream has no poses that can be used; {_ASK_FOR_POSES}")
        return part.kind in ITEMS

    def _take(self, message: Message) -> Iterator[Frame]:
        items = message.items if message.kind == JOINTS else self._decoder.select(message.kind, message.items)
        if items is None:
            self._counts.ignored += 1
            if message.kind == CHANNELS:
                self._say("the replayed recording lacks channels of the model, or has them in other units")
            return
        if message.character not in self._characters:
            self._characters[message.character] = _Character(self._decoder)
        character = self._characters[message.character]
        if self._skeleton and character.skeleton is None:
            with np.errstate(invalid="ignore"):
                if message.kind == POSE:
                    character.skeleton = measured_skeleton(self._skeleton, metres(items))
                elif message.kind == JOINTS:
                    character.skeleton = replayed_skeleton(self._skeleton, items)
        if message.kind != JOINTS:
            yield from character.push(message, items)

    def _say(self, advice: str) -> None:
        if advice not in self._said:
            self._said.add(advice)
            warn(advice)

    def pause(self) -> Iterator[Frame]:
        """After a silence: give the frames still open, and let the sender start anew."""
        for character in self._characters.values():
            yield from character.flush()
        for sequencer in self._sequencers.values():
            sequencer.pause()
        self._characters.clear()
