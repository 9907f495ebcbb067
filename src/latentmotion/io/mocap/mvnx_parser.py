"""Stream the XML of an MVNX file, keeping only the fields that are asked for."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from latentmotion.errors import InputError
from latentmotion.io.mocap.mvnx_body import TIPS, Link
from latentmotion.io.mocap.rows import MAX_DEPTH, parse_row, parse_word
from latentmotion.messages import quoted

BYTES_AT_ONCE = 1 << 20
_LABELLED = ("segment", "sensor", "ergonomicJointAngle", "contactDefinition")
_CUT = {
    expat.errors.codes[getattr(expat.errors, f"XML_ERROR_{cause}")]
    for cause in ("NO_ELEMENTS", "UNCLOSED_TOKEN", "PARTIAL_CHAR")
}


@dataclass
class Frame:
    """One frame of motion: its line, its number, and the line and text of each wanted field."""

    line: int
    index: int | None
    fields: dict[str, tuple[int, list[str]]] = field(default_factory=dict)


class MvnxParser:
    """The attributes describe the body. They are complete once `batches` has given its first frames."""

    def __init__(self, path: Path, wanted: Collection[str]) -> None:
        self.path = path
        self.version = 4.0
        self.rate: float | None = None
        self.labels: dict[str, list[str]] = {kind: [] for kind in _LABELLED}
        self.links: list[Link] = []
        self.points: dict[tuple[str, str], list[float]] = {}
        self.available: dict[str, str] = {}  # every field met so far, from lower case to its spelling
        self._wanted = wanted
        self._frames: list[Frame] = []
        self._frame: Frame | None = None
        self._depth = self._subjects = 0
        self._label = ""
        self._sides: list[str] = []
        self._text: list[str] = []
        self._xml = expat.ParserCreate()
        self._xml.buffer_text = True
        self._xml.StartElementHandler, self._xml.EndElementHandler = self._start, self._end
        self._xml.EntityDeclHandler = self._xml.SkippedEntityHandler = self._refuse_entity

    def batches(self) -> Iterator[list[Frame]]:
        """The frames of motion, about a megabyte of the file at a time."""
        with self.path.open("rb") as file:
            while chunk := file.read(BYTES_AT_ONCE):
                self._feed(chunk)
                if self._frames:
                    frames, self._frames = self._frames, []
                    yield frames
        self._feed(b"")
        if self._frames:
            yield self._frames

    def _feed(self, chunk: bytes) -> None:
        try:
            self._xml.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            cause = (
                "the file is cut" if error.code in _CUT else f"broken XML: {expat.ErrorString(error.code)}"
            )
            raise InputError(f"{self.path}, line {error.lineno}: {cause}") from None
        except InputError:
            raise
        except (LookupError, ValueError) as error:  # an encoding that Python or expat does not know
            raise InputError(f"{self._place}: {error}") from None

    @property
    def _place(self) -> str:
        return f"{self.path}, line {self._xml.CurrentLineNumber}"

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise InputError(f"{self._place}: XML entities are not allowed, and the file uses {quoted(name)}")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(f"{self._place}: elements are nested more than {MAX_DEPTH} deep")
        tag = tag.rpartition(":")[2]
        if self._frame is None:
            self._start_outside_frames(tag, attributes)
            return
        key = tag.lower()
        self.available[key] = tag
        if key in self._wanted:
            self._frame.fields[key] = (self._xml.CurrentLineNumber, self._listen())

    def _listen(self) -> list[str]:
        """Collect the text of the element that begins here. All other text never reaches Python."""
        self._text = []
        self._xml.CharacterDataHandler = self._text.append
        return self._text

    def _start_outside_frames(self, tag: str, attributes: dict[str, str]) -> None:
        if self._depth == 1:
            if tag != "mvnx":
                raise InputError(f"{self._place}: not an MVNX file: it begins with <{tag[:40]}>")
            self.version = parse_word(attributes.get("version", "4"), self._place)
            if self.version < 3:
                raise InputError(
                    f"{self._place}: MVNX version {self.version:g} is too old; export version 3 or 4"
                )
        elif tag == "frame" and attributes.get("type", "normal").lower() == "normal":
            index = attributes.get("index", "").strip()
            if index and not re.fullmatch(r"-?[0-9]{1,15}", index):
                raise InputError(f"{self._place}: {quoted(index)} is not a frame index")
            self._frame = Frame(self._xml.CurrentLineNumber, int(index) if index else None)
        elif tag == "subject":
            self._subjects += 1
            if self._subjects > 1:
                raise InputError(f"{self._place}: a second subject; export one file for each person")
            self.rate = parse_word(attributes.get("frameRate") or "0", self._place) or None
        elif tag in self.labels:
            self.labels[tag].append(attributes.get("label") or f"{tag}{len(self.labels[tag]) + 1}")
        elif tag in ("point", "joint"):
            self._label, self._sides = attributes.get("label", ""), []
        elif tag in ("pos_s", "pos_b", "connector1", "connector2"):
            self._listen()

    def _end(self, tag: str) -> None:
        self._depth -= 1
        self._xml.CharacterDataHandler = None
        tag = tag.rpartition(":")[2]
        if self._frame is not None:
            if tag == "frame":
                self._frames.append(self._frame)
                self._frame = None
        elif tag in ("pos_s", "pos_b") and self.labels["segment"]:
            if self._label[:1] == "j" or self._label in TIPS.values():
                point = parse_row("".join(self._text).encode(), 3, self._place)
                self.points[self.labels["segment"][-1], _modern(self._label)] = point
        elif tag in ("connector1", "connector2"):
            self._sides.append("".join(self._text).strip().partition("/")[0])
        elif tag == "joint":
            self.links.append(Link(_modern(self._label), *[*self._sides, "", ""][:2]))


def _modern(joint: str) -> str:
    """Version 4 renamed the collar joints."""
    return joint.replace("C7Shoulder", "T4Shoulder")
