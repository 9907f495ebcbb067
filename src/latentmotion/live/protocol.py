"""Datagrams of the Xsens MVN real-time network protocol, in both directions."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

PORT = 9763
POSE, ANGLES = 2, 20
CHANNELS, JOINTS = 90, 91  # not part of MVN's protocol: `replay` sends other bodies with these
ITEMS = {
    POSE: np.dtype([("segment", ">i4"), ("position", ">f4", 3), ("orientation", ">f4", 4)]),
    ANGLES: np.dtype([("points", ">i4", 2), ("angles", ">f4", 3)]),
    CHANNELS: np.dtype([("key", ">u4"), ("value", ">f4")]),
    JOINTS: np.dtype([("key", ">u4"), ("offset", ">f4", 3), ("axes", ">f4", 4), ("order", "S4")]),
}
COUNTER_RANGE = 1 << 32
MAX_FRAGMENTS = 128
MAX_PAYLOAD = 1448  # with the headers, one Ethernet frame
_HEADER = struct.Struct(">4s2sIBBIBBBB2xH")
_LAST = 0x80


class MalformedError(ValueError):
    """A datagram that does not follow the protocol."""


@dataclass(frozen=True)
class Message:
    """One kind of data for one sample of one character, or a fragment of that."""

    kind: int
    character: int
    sample: int
    milliseconds: int
    payload: bytes
    fragment: int = 0
    is_last: bool = True

    @property
    def items(self) -> np.ndarray:
        return np.frombuffer(self.payload, ITEMS[self.kind])


def decode(datagram: bytes) -> Message:
    """The message in a datagram. Kinds other than those in `ITEMS` are passed on unchecked."""
    if len(datagram) < _HEADER.size:
        raise MalformedError("it is shorter than a header")
    magic, kind, sample, part, n_items, milliseconds, character, *_, size = _HEADER.unpack_from(datagram)
    if magic != b"MXTP" or not kind.isdigit():
        raise MalformedError("it does not begin with MXTP and a message type")
    # Older versions of MVN leave the size at zero.
    payload = datagram[_HEADER.size :][: size or None]
    item = ITEMS.get(int(kind))
    if len(payload) < size or (item is not None and len(payload) != n_items * item.itemsize):
        raise MalformedError("its length does not fit its header")
    return Message(int(kind), character, sample, milliseconds, payload, part & ~_LAST, bool(part & _LAST))


def encode(message: Message) -> Iterator[bytes]:
    """A whole message as datagrams."""
    item_size = ITEMS[message.kind].itemsize
    step = min(MAX_PAYLOAD // item_size, 255) * item_size
    sample, milliseconds = message.sample % COUNTER_RANGE, message.milliseconds % COUNTER_RANGE
    n_segments = len(message.payload) // item_size if message.kind == POSE else 0
    for fragment, start in enumerate(range(0, len(message.payload), step)):
        payload = message.payload[start : start + step]
        part = fragment | (_LAST if start + step >= len(message.payload) else 0)
        place = (b"MXTP", b"%02d" % message.kind, sample, part, len(payload) // item_size)
        yield _HEADER.pack(*place, milliseconds, message.character, n_segments, 0, 0, len(payload)) + payload
