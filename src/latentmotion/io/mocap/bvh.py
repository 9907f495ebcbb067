"""Read Biovision Hierarchy files: a tree of joints, then a row of numbers per frame."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from itertools import filterfalse
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.checks import check_declared
from latentmotion.io.mocap.rows import MAX_DEPTH, parse_rows, parse_word, read_utf8
from latentmotion.io.names import distinct
from latentmotion.messages import quoted
from latentmotion.motion.kinematics import Rig
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import END_SUFFIX, Joint, Skeleton

_STATEMENT = re.compile(
    rb"""\s*+(?:
        (?P<close>\})
      | (?P<joint>(?:ROOT|JOINT)\b(?P<name>[^{\r\n]*+)\s*+\{)
      | OFFSET\s++(?P<offset>[^\s}]++\s++[^\s}]++\s++[^\s}]++)
      | (?P<channels>CHANNELS\s++(?P<count>\d{1,9})(?P<kinds>(?:\s++[XYZ](?:position|rotation|scale))*+))
      | (?P<end>End[^{\r\n]*+\s*+\{)
      | (?P<motion>MOTION\s++Frames\s*+:?\s*+(?P<frames>\d++)\s++Frame\s*+Time\s*+:?\s*+(?P<seconds>\S++))
      | (?P<comment>(?:\#|//)[^\r\n]*+)
      | (?P<other>[^\r\n]*+)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_START = re.compile(rb"\bHIERARCHY\s++(?=ROOT)|^(?=\s{0,80}ROOT\b)", re.IGNORECASE)
_END_OF_HEADER = re.compile(rb"Frame Time:[^\r\n]*+\r?\n")
_TEXT_AT_ONCE = 1 << 16
_SUFFIXES = {
    f"{a}{kind}".encode(): f"_{k}{a}"
    for a in "xyz"
    for kind, k in zip(("position", "rotation", "scale"), "trs", strict=True)
}
_USUAL_RATES = (24, 25, 30, 50, 60, 90, 100, 120, 240, *(rate * 1000 / 1001 for rate in (24, 30, 60, 120)))


class _Channels(NamedTuple):
    """A joint's CHANNELS: the endings of their names, in the file's order and by kind."""

    suffixes: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    order: str = ""
    moves: tuple[str, ...] = ("", "", "")


@lru_cache(maxsize=64)
def _parse_channels(count: bytes, kinds: bytes) -> _Channels:
    suffixes = tuple(_SUFFIXES[word] for word in kinds.lower().split())
    if not len(set(suffixes)) == len(suffixes) == int(count):
        raise InputError(f"CHANNELS must list {int(count)} different channels such as Xrotation")
    turns = tuple(suffix for suffix in suffixes if suffix[1] == "r")
    moves = tuple(suffix if suffix in suffixes else "" for suffix in ("_tx", "_ty", "_tz"))
    return _Channels(suffixes, turns, "".join(turn[2] for turn in turns).upper(), moves)


@dataclass
class _Node:
    name: str
    parent: int
    offset: list[float] | None = None
    channels: _Channels = _Channels()  # noqa: RUF009 (a tuple)

    def joint(self, name: str) -> Joint:
        _, turns, order, moves = self.channels
        translation = [move and name + move for move in moves]
        return Joint(
            name, self.parent, self.offset or (), order, [name + turn for turn in turns], translation
        )


class _Header:
    """Everything up to the first frame."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = path, data
        self.nodes: list[_Node] = []
        self.columns: list[tuple[int, str]] = []
        self._open: list[int] = []
        start = _START.search(data)
        if start is None:
            raise InputError(f"{path}, line 1: not a BVH file: it has no HIERARCHY with a ROOT")
        for statement in _STATEMENT.finditer(data, start.end()):
            if statement.lastgroup == "motion" and not self._open:
                self.motion = statement
                return
            try:
                if statement.lastgroup != "comment":
                    self._take(statement)
            except InputError as error:
                raise InputError(f"{self.place(statement.end())}: {str(error).removeprefix(': ')}") from None

    def place(self, offset: int) -> str:
        line = self.data.count(b"\n", 0, offset) + 1
        return f"{self.path}, line {line}"

    def _take(self, statement: re.Match[bytes]) -> None:
        kind, node = statement.lastgroup, self.nodes[self._open[-1]] if self._open else None
        if kind == "joint":
            self._enter(statement["name"].decode().strip() or "joint")
        elif node and kind == "offset":
            node.offset = [parse_word(word, "") for word in statement["offset"].decode().split()]
            if math.isnan(sum(node.offset)):
                raise InputError("OFFSET must be finite")
        elif node and kind == "channels" and not node.channels.suffixes:
            node.channels = _parse_channels(statement["count"], statement["kinds"])
            self.columns += [(self._open[-1], suffix) for suffix in node.channels.suffixes]
        elif node and kind == "end":
            self._enter(node.name + END_SUFFIX)
        elif node and kind == "close":
            if node.offset is None:
                raise InputError(f"joint {node.name!r} has no OFFSET")
            self._open.pop()
        elif node and kind == "motion":
            raise InputError(f"joint {node.name!r} has no closing brace")
        elif not self.data[statement.end() :].strip():
            raise InputError("the file is cut: it ends before the first frame")
        else:
            expected = "JOINT, OFFSET, CHANNELS or a brace" if node else "MOTION, Frames: and Frame Time:"
            raise InputError(f"expected {expected}, found {quoted(statement[0].strip().decode())}")

    def _enter(self, name: str) -> None:
        if len(self._open) >= MAX_DEPTH:
            raise InputError(f"joints are nested more than {MAX_DEPTH} deep")
        self.nodes.append(_Node(name, self._open[-1] if self._open else -1))
        self._open.append(len(self.nodes) - 1)


def read_bvh(path: Path, *, up: str | None = None) -> Recording:
    """Read a BVH file. `up` is its vertical axis, by default "y" unless the body stands along z."""
    with path.open("rb", buffering=_TEXT_AT_ONCE) as file:
        head = file.read(_TEXT_AT_ONCE)
        if head.isascii() and _END_OF_HEADER.search(head):
            return _read(_Header(path, head), file, up)
    text = read_utf8(path)
    return _read(_Header(path, text), BytesIO(text), up)


def _read(header: _Header, file: BinaryIO, up: str | None) -> Recording:
    if not header.columns:
        raise InputError(f"{header.path}: no joint has CHANNELS")
    names = distinct(node.name for node in header.nodes)
    skeleton = Skeleton([node.joint(name) for node, name in zip(header.nodes, names, strict=True)])
    channels = [names[joint] + suffix for joint, suffix in header.columns]
    units = ["deg" if suffix[1] == "r" else "" for _, suffix in header.columns]
    rate = _rate(header.motion["seconds"].decode(), header.place(header.motion.end()))
    values = _read_frames(header, file)
    if (up := up or _vertical_axis(skeleton, channels, values)) != skeleton.up:
        skeleton = Skeleton(skeleton.joints, up)
    return Recording(values, channels, units, rate, skeleton=skeleton, source=str(header.path))


def _read_frames(header: _Header, file: BinaryIO) -> np.ndarray:
    """A little text at a time, which stays in the processor's cache."""
    file.seek(header.motion.end())
    declared, width = float(header.motion["frames"]), len(header.columns)
    next_line = header.data.count(b"\n", 0, header.motion.end()) + 1
    values, n_frames = bytearray(), 0

    def place(row: int) -> str:
        return f"{header.path}, line {[n for n, line in enumerate(lines, next_line) if line.strip()][row]}"

    while lines := file.readlines(_TEXT_AT_ONCE):
        rows = list(filterfalse(bytes.isspace, lines))
        n_frames += len(rows)
        if rows and n_frames < declared and not rows[-1].endswith(b"\n"):
            raise InputError(f"{place(-1)}: the file is cut in frame {n_frames} of {declared:.0f}")
        values += parse_rows(rows, width, place).tobytes()
        next_line += len(lines)
    check_declared(header.place(header.motion.end("frames")), declared, n_frames)
    return np.frombuffer(values).reshape(n_frames, width)


def _rate(frame_time: str, place: str) -> float | None:
    """The roundest rate whose frame time prints like this: 0.0083 is 120 Hz, and 0.008 is 125 Hz."""
    seconds = parse_word(frame_time, place)
    if seconds == 0:
        return None
    if not 1e-9 < seconds < 1e9:
        raise InputError(f"{place}: the frame time must be a positive number of seconds, not {frame_time}")
    digits = len(np.format_float_positional(seconds).partition(".")[2])
    tolerance = min(max(10.0**-digits, 1e-6 * seconds), 0.04 * seconds)
    whole = max(round(1 / seconds), 1)
    candidates = [(whole, 1e-12 * seconds), *((rate, tolerance) for rate in _USUAL_RATES)]
    candidates.append((whole, min(tolerance, 0.004 * seconds)))
    return float(next((rate for rate, within in candidates if abs(1 / rate - seconds) < within), 1 / seconds))


def _vertical_axis(skeleton: Skeleton, channels: list[str], values: np.ndarray) -> str:
    """The format says y, but some programs write z: then the body is tall along z, at rest and posed."""
    _, along_y, along_z = np.ptp(skeleton.rest_positions, axis=0).tolist()
    if along_z <= along_y:
        return "y"
    posed = Rig(skeleton, channels).positions(values[:: len(values) // 20 + 1])
    _, along_y, along_z = np.nansum(np.ptp(posed, axis=1), axis=0)
    return "z" if along_z > along_y else "y"
