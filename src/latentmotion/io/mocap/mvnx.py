"""Read Xsens MVNX files of versions 3 and 4, in memory of the order of the result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.mocap import mvnx_body
from latentmotion.io.mocap.mvnx_body import LINKS, SEGMENTS, TIPS, JointAngles, Link
from latentmotion.io.mocap.mvnx_parser import Frame, MvnxParser
from latentmotion.io.mocap.rows import on_frame_grid, parse_rows
from latentmotion.io.names import distinct
from latentmotion.motion.matching import AXES, QUATERNION_SUFFIXES
from latentmotion.motion.recording import Recording
from latentmotion.motion.rotations import quaternion_to_matrix
from latentmotion.motion.skeleton import END_SUFFIX, Joint, Skeleton

MAX_SEGMENTS = 1000


class _Layout(NamedTuple):
    """A field holds `parts` for each of its `owners`; a channel is `owner_` + `infix` + `part`."""

    owners: str
    infix: str
    parts: Sequence[str]
    unit: str


_ANGLES = ("rx", "ry", "rz")
_LAYOUTS = {
    "position": _Layout("segment", "", AXES, "m"),
    "orientation": _Layout("segment", "", QUATERNION_SUFFIXES, ""),
    "velocity": _Layout("segment", "velocity_", AXES, "m/s"),
    "acceleration": _Layout("segment", "acceleration_", AXES, "m/s^2"),
    "angularvelocity": _Layout("segment", "angularVelocity_", AXES, "rad/s"),
    "angularacceleration": _Layout("segment", "angularAcceleration_", AXES, "rad/s^2"),
    "sensoracceleration": _Layout("sensor", "sensorAcceleration_", AXES, "m/s^2"),
    "sensorfreeacceleration": _Layout("sensor", "sensorFreeAcceleration_", AXES, "m/s^2"),
    "sensorangularvelocity": _Layout("sensor", "sensorAngularVelocity_", AXES, "rad/s"),
    "sensormagneticfield": _Layout("sensor", "sensorMagneticField_", AXES, ""),
    "sensororientation": _Layout("sensor", "sensor_", QUATERNION_SUFFIXES, ""),
    "jointangle": _Layout("joint", "", _ANGLES, "deg"),
    "jointanglexzy": _Layout("joint", "XZY_", _ANGLES, "deg"),
    "jointangleergo": _Layout("ergonomicJointAngle", "", _ANGLES, "deg"),
    "jointangleergoxzy": _Layout("ergonomicJointAngle", "XZY_", _ANGLES, "deg"),
    "footcontacts": _Layout("contactDefinition", "", ("contact",), ""),
}
_CENTRE_OF_MASS = {"": "m", "velocity_": "m/s", "acceleration_": "m/s^2"}


def read_mvnx(path: Path, *, field: str | None = None) -> Recording:
    """Read an MVNX file without its calibration frames.

    Args:
        field: The name of an element of the frames, such as "jointAngle" or "position", or several with
            commas between them. The default, "pose", is the pelvis's place and orientation, and the
            joint angles.
    """
    fields = list(dict.fromkeys(name.strip().lower() for name in (field or "pose").split(",")))
    wanted = {*fields, "position", "orientation", *(["jointangle"] if "pose" in fields else [])}
    parser = MvnxParser(path, wanted)
    table, blocks, indices, lines = None, [], [], []
    for frames in parser.batches():
        table = table or _Table(parser, fields, frames)
        blocks.append(table.read(frames))
        indices += [frame.index for frame in frames if frame.index is not None]
        lines += [frame.line for frame in frames]
    if table is None:
        raise InputError(f"{path}: the file holds no frames of motion")
    values, stride = np.concatenate(blocks), 1
    if len(indices) == len(values):
        values, stride = on_frame_grid(path, values, indices, lines)
    rate = parser.rate and parser.rate / stride
    return Recording(values, table.channels, table.units, rate, skeleton=table.skeleton, source=str(path))


class _Table:
    """Turns frames into rows. The body and the first frames settle which columns there are."""

    def __init__(self, parser: MvnxParser, fields: list[str], first: list[Frame]) -> None:
        self._parser = parser
        self._widths: dict[str, int] = {}
        for frame in first:
            for name in frame.fields.keys() - self._widths.keys():
                if words := "".join(frame.fields[name][1]).split():
                    self._widths[name] = len(words)
        self._segments = distinct(parser.labels["segment"]) or list(SEGMENTS)
        if max(len(self._segments), len(parser.links)) > MAX_SEGMENTS:
            raise InputError(f"{parser.path}: the body has more than {MAX_SEGMENTS} segments or joints")
        standard = [link for link in LINKS if {link.parent, link.child} <= {*self._segments}]
        by_name = {link.name: link for link in standard}
        self._links = [
            link if link.child else by_name.get(link.name, link) for link in parser.links
        ] or standard
        self._owners = parser.labels | {
            "segment": self._segments,
            "joint": [link.name for link in self._links],
        }
        self._tree = self._connected_links()
        self._angles = None
        if "jointangle" not in self._widths and "orientation" in self._widths and self._tree:
            self._angles = JointAngles(self._segments, self._tree, from_t_pose=parser.version >= 4)
            self._owners["joint"] = [link.name for link in self._tree]
        self._parts = [part for name in fields for part in self._expand(name)]
        named = [channel for part in self._parts for channel in self._describe(part)]
        first_use = {name: column for column, (name, _) in reversed(list(enumerate(named)))}
        self._columns = sorted(first_use.values())
        self.channels, self.units = zip(*[named[column] for column in self._columns], strict=True)
        self.skeleton = self._skeleton(first[:1])

    def _connected_links(self) -> list[Link]:
        """The joints that hang from the first segment, parents first."""
        reached, tree = {self._segments[0]}, []
        for link in self._links:
            if link.parent in reached and link.child in self._segments and link.child not in reached:
                reached.add(link.child)
                tree.append(link)
        return tree

    def _expand(self, field: str) -> list[str]:
        present = {*self._widths, *(["jointangle"] if self._angles else [])}
        if field == "pose":
            whole = (
                ("root position", "root orientation", "jointangle")
                if self._tree
                else ("position", "orientation", "jointangle")
            )
            if parts := [part for part in whole if part.split()[-1] in present]:
                return parts
        if field in present:
            return [field]
        choices = ", ".join(self._parser.available.values()) or "none"
        raise InputError(
            f"{self._parser.path}: the frames have no values of {field!r}; their fields are {choices}"
        )

    def _describe(self, part: str) -> list[tuple[str, str]]:
        """The name and unit of each channel."""
        if part.startswith("root"):
            root = mvnx_body.root_joint(self._segments[0])
            return (
                [(n, "m") for n in root.translation]
                if "position" in part
                else [(n, "") for n in root.rotation]
            )
        if part == "centerofmass" and self._widths[part] in (3, 9):
            kinds = _CENTRE_OF_MASS.items()
            return [(f"centerOfMass_{kind}{a}", unit) for kind, unit in kinds for a in "xyz"][
                : self._widths[part]
            ]
        layout = _LAYOUTS.get(part)
        if layout and self._owners[layout.owners]:
            owners = distinct(self._owners[layout.owners])
            return [
                (f"{owner}_{layout.infix}{axis}", layout.unit) for owner in owners for axis in layout.parts
            ]
        unit = layout.unit if layout else ""
        return [(f"{self._parser.available[part]}_{n + 1}", unit) for n in range(self._widths[part])]

    def _parse(self, field: str, frames: list[Frame]) -> np.ndarray:
        """Shape (frames, numbers), with NaN for frames that lack the field."""
        if field == "jointangle" and self._angles:
            return self._angles(self._parse("orientation", frames).reshape(len(frames), -1, 4)).reshape(
                len(frames), -1
            )
        texts = {
            row: "".join(frame.fields[field][1]) for row, frame in enumerate(frames) if field in frame.fields
        }
        rows = [row for row, text in texts.items() if text]
        values = np.full((len(frames), len(self._describe(field))), np.nan)
        values[rows] = parse_rows(
            [texts[row].encode() for row in rows],
            values.shape[1],
            lambda row: f"{self._parser.path}, line {frames[rows[row]].fields[field][0]}",
        )
        return values

    def read(self, frames: list[Frame]) -> np.ndarray:
        blocks = [
            self._parse(part.split()[-1], frames)[:, : len(self._describe(part))] for part in self._parts
        ]
        return np.hstack(blocks).take(self._columns, axis=1)

    def _skeleton(self, first: list[Frame]) -> Skeleton | None:
        turns = "jointangle" in self._parts
        offsets = self._offsets(first) if self._tree and (turns or "position" in self._parts) else None
        if offsets is None:
            return Skeleton.of_points(self._segments, unit="m") if "position" in self._parts else None
        names = [self._segments[0], *(link.child for link in self._tree)]
        joints = [mvnx_body.root_joint(names[0])]
        for link, offset in zip(self._tree, offsets, strict=True):
            joints.append(mvnx_body.angle_joint(link, names.index(link.parent), offset))
        if not turns:
            return Skeleton([Joint(joint.name, joint.parent, joint.offset) for joint in joints], "z", "m")
        for index, (name, frame) in enumerate(zip(names, mvnx_body.anatomical_frames(names), strict=True)):
            if tip := self._parser.points.get((name, TIPS.get(name, ""))):
                joints.append(Joint(name + END_SUFFIX, index, tip @ frame))
        return Skeleton(joints, "z", "m")

    def _offsets(self, first: list[Frame]) -> np.ndarray | None:
        """Where each joint sits on its parent: as the file lists it, or else as in the first frame."""
        frames = mvnx_body.anatomical_frames([link.parent for link in self._tree])
        points = [self._parser.points.get((link.parent, link.name)) for link in self._tree]
        if all(points):
            return np.einsum("ji,jik->jk", np.array(points), frames)
        if not {"position", "orientation"} <= self._widths.keys():
            return None
        parents, children = ([self._segments.index(link[side]) for link in self._tree] for side in (1, 2))
        places = self._parse("position", first).reshape(-1, 3)
        turned = quaternion_to_matrix(self._parse("orientation", first).reshape(-1, 4)[parents])
        turned = turned @ frames if self._parser.version >= 4 else turned
        return np.einsum("ji,jik->jk", places[children] - places[parents], turned)
