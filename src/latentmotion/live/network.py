"""Listen to a suit over UDP, or stand in for one."""

from __future__ import annotations

import socket
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

from latentmotion.errors import InputError
from latentmotion.io.checks import lacks_rate
from latentmotion.io.reading import read
from latentmotion.live.channels import recording_items
from latentmotion.live.frames import Frame, FrameAssembler
from latentmotion.live.protocol import MAX_FRAGMENTS, MAX_PAYLOAD, PORT, Message, encode
from latentmotion.live.sequencing import Counts
from latentmotion.motion.recording import Recording

LOOPBACK = "127.0.0.1"
PAUSE_SECONDS = 0.25
_BUFFER_BYTES = 1 << 20  # rides out a stall of about a second; the system may grant less


def _open(host: str, port: int) -> tuple[socket.socket, tuple]:
    try:
        # MVN sends over IPv4, so a name such as localhost means that.
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = socket.getaddrinfo(host, port, family, socket.SOCK_DGRAM)[0][4]
        return socket.socket(family, socket.SOCK_DGRAM), address
    except (OSError, UnicodeError) as error:
        raise InputError(f"host {host!r} cannot be used: {error}") from error


class Listener:
    """A bound UDP port. Port 0 picks a free one."""

    def __init__(self, host: str = LOOPBACK, port: int = PORT) -> None:
        self._socket, address = _open(host, port)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            self._socket.bind(address)
        except OSError as error:
            self._socket.close()
            raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from error
        self._socket.settimeout(PAUSE_SECONDS)
        self.host, self.port = self._socket.getsockname()[:2]
        self._stopped = Event()

    def frames(
        self, like: Recording, counts: Counts, *, character: int | None = None, idle: float | None = None
    ) -> Iterator[Frame]:
        """Frames in the channels of `like`, until `stop`, or until the stream has been `idle` for seconds."""
        assembler = FrameAssembler(like, counts, character)
        heard = None
        while not self._stopped.is_set():
            try:
                datagram = self._socket.recv(1 << 16)
            except TimeoutError:
                yield from assembler.pause()
                if idle is not None and heard is not None and time.monotonic() - heard >= idle:
                    return
            else:
                yield from assembler.push(datagram)
                heard = time.monotonic()

    def stop(self) -> None:
        """End `frames`, from any thread."""
        self._stopped.set()

    def __enter__(self) -> Listener:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()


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
    sender, address = _open(host, port)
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
