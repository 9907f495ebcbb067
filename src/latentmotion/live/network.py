"""Listen to a suit over UDP."""

from __future__ import annotations

import socket
import time
from collections.abc import Iterator
from threading import Event

from latentmotion.errors import InputError
from latentmotion.live.frames import Frame, FrameAssembler
from latentmotion.live.protocol import PORT
from latentmotion.live.sequencing import Counts
from latentmotion.motion.recording import Recording

LOOPBACK = "127.0.0.1"
PAUSE_SECONDS = 0.25
_BUFFER_BYTES = 1 << 20  # rides out a stall of about a second; the system may grant less


def open_socket(host: str, port: int) -> tuple[socket.socket, tuple]:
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
        self._socket, address = open_socket(host, port)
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
