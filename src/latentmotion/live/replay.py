"""Stand in for a suit: send a recording over UDP."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from latentmotion.errors import InputError
from latentmotion.io.checks import lacks_rate
from latentmotion.io.reading import read
from latentmotion.live.channels import recording_items
from latentmotion.live.network import LOOPBACK, open_socket
from latentmotion.live.protocol import MAX_FRAGMENTS, MAX_PAYLOAD, PORT, Message, encode
from latentmotion.motion.recording import Recording


def read_for_replay(path: Path, **options: Any) -> Recording:
    """Read a file as `lm.read` does; of an MVNX file, by default, all that a suit sends."""
    suit = {"field": "position,orientation,jointAngle"} if path.suffix.lower() == ".mvnx" else {}
    return read(path, **suit | options)


def datagrams(recording: Recording, *, character: int = 0, loop: bool = False) -> Iterator[list[bytes]]:
    """For each frame, the datagrams that carry it."""
    if recording.rate is None:
        raise lacks_rate("replay", recording)
    if not recording.values.size:
        raise InputError(f"{recording.name} has no values to send")
    items = recording_items(recording)
    if any(rows[0].nbytes > MAX_FRAGMENTS * MAX_PAYLOAD for rows in items.values()):
        raise InputError(f"{recording.name}: {recording.values.shape[1]} channels do not fit in one sample")
    for sample in count() if loop else range(len(recording)):
        stamp, frame = round(1000 * sample / recording.rate), sample % len(recording)
        messages = [
            Message(kind, character, sample, stamp, rows[frame].tobytes()) for kind, rows in items.items()
        ]
        yield [datagram for message in messages for datagram in encode(message)]


def replay(
    recording: Recording,
    host: str = LOOPBACK,
    port: int = PORT,
    *,
    speed: float = 1.0,
    character: int = 0,
    loop: bool = False,
) -> None:
    """Send a recording at its own rate, times `speed`."""
    sender, address = open_socket(host, port)
    with sender:
        due = None
        for frame in datagrams(recording, character=character, loop=loop):
            now = time.monotonic()
            # After a stall, go on from now: a burst to catch up would flood the listener.
            due = now if due is None else max(due + 1 / ((recording.rate or 1) * speed), now - 0.05)
            time.sleep(max(due - now, 0))
            try:
                for datagram in frame:
                    sender.sendto(datagram, address)
            except OSError as error:
                raise InputError(f"cannot send to {host} port {port}: {error.strerror}") from error
