"""Puts fragments together, and counts what the network did to them."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace

from latentmotion.live.protocol import COUNTER_RANGE, Message

WINDOW = 64  # samples within which a datagram is known to be late or repeated
LONGEST_JUMP = 2400  # samples that may go missing before the counter is taken to have started anew
_OPEN_SAMPLES = 8


@dataclass
class Counts:
    """What has happened to a stream so far.

    Attributes:
        frames: Frames that reached the model.
        lost: Messages that never arrived whole.
        repeated: Datagrams that had arrived before.
        late: Messages that arrived after a newer one.
        malformed: Datagrams or rows that could not be read.
        ignored: Datagrams of other kinds, characters or bodies.
        skipped: Results that a slow consumer did not get.
    """

    frames: int = 0
    lost: int = 0
    repeated: int = 0
    late: int = 0
    malformed: int = 0
    ignored: int = 0
    skipped: int = 0


def samples_between(earlier: int, later: int) -> int:
    """The difference of two sample counters, across their wrap."""
    return (later - earlier + COUNTER_RANGE // 2) % COUNTER_RANGE - COUNTER_RANGE // 2


class Sequencer:
    """Lets through the messages of one kind and character that are whole and newer than all before."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._fragments: dict[int, dict[int, Message]] = {}
        self._seen: deque[int] = deque(maxlen=2 * WINDOW)
        self._newest: int | None = None
        self._stray: int | None = None
        self._span = self._arrived = self._stride = self._lost = 0
        self._was_silent = False

    def pause(self) -> None:
        """After a silence, a counter that runs on shows what was lost; any other is a new sender's."""
        self._was_silent = True

    def _start_anew(self) -> None:
        self._newest, self._span, self._arrived, self._lost = None, 0, 0, 0
        self._seen.clear()

    def push(self, part: Message) -> Message | None:
        if self._was_silent:
            self._was_silent = False
            self._fragments.clear()
            if not self._is_near(part.sample, -1, LONGEST_JUMP):
                self._start_anew()
        if part.sample in self._seen and self._is_near(part.sample, WINDOW, 0):
            self._counts.repeated += 1
            return None
        message = self._assemble(part)
        return message if message and self._admit(message.sample) else None

    def _is_near(self, sample: int, behind: int, ahead: int) -> bool:
        return self._newest is not None and -behind <= samples_between(self._newest, sample) <= ahead

    def _assemble(self, part: Message) -> Message | None:
        if part.is_last and not part.fragment:
            return part
        parts = self._fragments.setdefault(part.sample, {})
        if len(self._fragments) > _OPEN_SAMPLES:
            del self._fragments[next(iter(self._fragments))]
        if parts.setdefault(part.fragment, part) is not part:
            self._counts.repeated += 1
        last = parts.get(len(parts) - 1)
        if not (last and last.is_last and max(parts) == last.fragment):
            return None
        del self._fragments[part.sample]
        return replace(
            last, payload=b"".join(parts[index].payload for index in range(len(parts))), fragment=0
        )

    def _admit(self, sample: int) -> bool:
        if self._newest is not None and not self._is_near(sample, WINDOW, LONGEST_JUMP):
            # One datagram from far away is a stray; a second that follows it is a sender that started anew.
            previous, self._stray = self._stray, sample
            if previous is None or not 0 < samples_between(previous, sample) <= WINDOW:
                self._counts.late += 1
                return False
            self._start_anew()
        self._seen.append(sample)
        self._stray = None
        step = 0 if self._newest is None else samples_between(self._newest, sample)
        self._count(step)
        if step >= 0:
            self._newest = sample
        return step >= 0

    def _count(self, step: int) -> None:
        """A sender may number only every n-th sample, so losses are counted in its smallest step."""
        self._arrived += 1
        if step < 0:
            self._counts.late += 1
        if step:
            self._span += max(step, 0)
            self._stride = min(self._stride or abs(step), abs(step))
            lost = max(self._span // self._stride + 1 - self._arrived, 0)
            self._counts.lost += lost - self._lost
            self._lost = lost
