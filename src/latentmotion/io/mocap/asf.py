"""Acclaim skeleton files (ASF), and how to find the one that belongs to a motion file (AMC)."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from latentmotion.errors import InputError
from latentmotion.io.mocap.rows import MAX_DEPTH, parse_row
from latentmotion.io.text import read_text
from latentmotion.messages import quoted
from latentmotion.motion.skeleton import END_SUFFIX, Joint, Skeleton

_FREEDOMS = {"tx", "ty", "tz", "rx", "ry", "rz", "l"}
_NEEDED = ("name", "direction", "length")
_UNUSED = ("id", "limits", "bodymass", "cofmass")
_Lines = list[tuple[str, list[str]]]  # each line's place, for messages, and its words


@dataclass
class Bone:
    """A bone starts at its parent's tip. `freedoms` are its numbers in a frame, in the order they apply."""

    name: str = "root"
    freedoms: list[str] = field(default_factory=list)
    direction: np.ndarray = field(default_factory=lambda: np.zeros(3))
    length: float = 0.0
    axis: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    axis_order: str = "xyz"
    position: np.ndarray = field(default_factory=lambda: np.zeros(3))


@dataclass(frozen=True)
class Asf:
    """A parsed ASF file: the skeleton, each bone's channels as an AMC file lists them, and the angle unit."""

    skeleton: Skeleton
    channels: dict[str, list[str]]
    angle_unit: str


def find_asf(amc: Path, named: str) -> Path:
    """The ASF file in the AMC file's folder, or else up to two folders above, that belongs to it.

    That is the one whose name begins the AMC's name, or the one `named` in its header, or the only one.
    """
    stem = amc.stem.lower()
    for folder in list(amc.resolve().parents)[:3]:
        found = sorted(p for p in folder.glob("*.[aA][sS][fF]") if not p.name.startswith("."))
        prefixes = [p for p in found if re.match(re.escape(p.stem.lower()) + r"(?![a-z0-9])", stem)]
        if prefixes:
            return max(prefixes, key=lambda p: len(p.stem))
        if matches := [p for p in found if p.name.lower() == named.lower()]:
            return matches[0]
        if len(found) == 1:
            return found[0]
        if found:
            choices = ", ".join(p.name for p in found[:5])
            raise InputError(
                f"{amc}: its name does not tell which of {choices} is its skeleton; name the ASF file"
            )
    raise InputError(f"{amc}: no ASF skeleton file lies beside it; put it there, or name it")


def read_asf(path: Path) -> Asf:
    sections = _sections(path)
    units = {words[0].lower(): words[-1].lower() for _, words in sections.get("units", [])}
    angle_unit = "rad" if units.get("angle", "deg").startswith("rad") else "deg"
    bones = {"root": _bone(sections["root"], is_root=True)}
    for block in _blocks(sections["bonedata"]):
        bone = _bone(block, is_root=False)
        if bones.setdefault(bone.name.lower(), bone) is not bone:
            raise InputError(f"{block[0][0]}: there is already a bone {bone.name!r}")
    joints = _joints(path, bones, _children(sections["hierarchy"], bones), angle_unit)
    channels = {key: [f"{bone.name}_{freedom}" for freedom in bone.freedoms] for key, bone in bones.items()}
    return Asf(Skeleton(joints), channels, angle_unit)


def _sections(path: Path) -> dict[str, _Lines]:
    sections: dict[str, _Lines] = {}
    lines: _Lines = []
    place = f"{path}, line 1"
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if words := line.partition("#")[0].split():
            place = f"{path}, line {number}"
            if words[0].startswith(":"):
                lines = sections.setdefault(words[0][1:].lower(), [])
            else:
                lines.append((place, words))
    for name in ("root", "bonedata", "hierarchy"):
        if not sections.get(name):
            raise InputError(
                f"{place}: the file ends without a :{name} section; it is cut, or not an ASF file"
            )
    return sections


def _blocks(lines: _Lines) -> list[_Lines]:
    """The lines from each `begin` to its `end`."""
    blocks: list[_Lines] = []
    is_open = False
    for place, words in lines:
        keyword = words[0].lower()
        if (keyword == "begin") == is_open:
            raise InputError(f"{place}: expected {'end' if is_open else 'begin'}, found {quoted(words[0])}")
        if keyword == "begin":
            blocks.append([])
        is_open = keyword != "end"
        blocks[-1].append((place, words))
    if is_open:
        raise InputError(f"{lines[-1][0]}: the file is cut: begin has no end")
    return blocks


def _bone(lines: _Lines, *, is_root: bool) -> Bone:
    bone = Bone()
    given = {words[0].lower() for _, words in lines}
    for keyword in ("order",) if is_root else _NEEDED:
        if keyword not in given:
            raise InputError(f"{lines[0][0]}: this bone has no {keyword}")
    for place, (keyword, *words) in lines:
        _set(bone, keyword.lower(), words, place)
    return bone


def _set(bone: Bone, keyword: str, words: list[str], place: str) -> None:
    def numbers(count: int) -> list[float]:
        found = parse_row(" ".join(words).encode(), count, place)
        if np.isnan(found).any():
            raise InputError(f"{place}: {keyword} must be finite")
        return found

    if keyword == "name" and words:
        bone.name = words[0]
    elif keyword in ("dof", "order"):
        bone.freedoms = [word.lower() for word in words]
        if len(_FREEDOMS.intersection(bone.freedoms)) != len(words):
            raise InputError(f"{place}: {keyword} must list different ones of tx, ty, tz, rx, ry, rz and l")
    elif keyword in ("axis", "orientation"):
        if words and sorted(words[-1].lower()) == ["x", "y", "z"]:
            bone.axis_order = words.pop().lower()
        bone.axis = numbers(3) if words else bone.axis
    elif keyword in ("direction", "position"):
        setattr(bone, keyword, np.array(numbers(3)))
    elif keyword == "length":
        (bone.length,) = numbers(1)
    elif keyword not in ("begin", "end", *_UNUSED) and not keyword.startswith(("(", "limits")):
        raise InputError(f"{place}: {quoted(keyword)} is not a property of a bone")


def _children(lines: _Lines, bones: dict[str, Bone]) -> dict[str, list[str]]:
    children: dict[str, list[str]] = {name: [] for name in bones}
    attached = {"root"}
    for place, words in (line for block in _blocks(lines) for line in block[1:-1]):
        parent, *below = names = [word.lower() for word in words]
        if unknown := [name for name in names if name not in bones]:
            raise InputError(f"{place}: there is no bone {quoted(unknown[0])}")
        for child in below:
            if child in attached:
                raise InputError(f"{place}: bone {child!r} already has its place in the hierarchy")
            attached.add(child)
        children[parent] += below
    return children


def _joints(
    path: Path, bones: dict[str, Bone], children: dict[str, list[str]], angle_unit: str
) -> list[Joint]:
    """A joint where each bone starts, and one at the tip of each last bone."""
    joints: list[Joint] = []
    unseen = dict(bones)

    def add(key: str, parent: int, offset: np.ndarray, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{path}: bones are nested more than {MAX_DEPTH} deep")
        bone, index = unseen.pop(key), len(joints)
        joints.append(_joint(bone, parent, offset, angle_unit))
        for child in children[key]:
            add(child, index, bone.direction * bone.length, depth + 1)
        if not children[key]:
            joints.append(Joint(bone.name + END_SUFFIX, index, list(bone.direction * bone.length)))

    add("root", -1, bones["root"].position, 0)
    if unseen:
        raise InputError(f"{path}: the hierarchy does not join bone {next(iter(unseen))!r} to the root")
    return joints


def _joint(bone: Bone, parent: int, offset: np.ndarray, angle_unit: str) -> Joint:
    # ASF turns about fixed axes, which is the intrinsic order backwards.
    turns = [freedom for freedom in reversed(bone.freedoms) if freedom[0] == "r"]
    angles = [bone.axis["xyz".index(axis)] for axis in bone.axis_order]
    axes = Rotation.from_euler(bone.axis_order, angles, degrees=angle_unit == "deg")
    return Joint(
        bone.name,
        parent,
        list(offset),
        order="".join(turn[1] for turn in turns).upper(),
        rotation=[f"{bone.name}_{turn}" for turn in turns],
        translation=[f"{bone.name}_t{axis}" if f"t{axis}" in bone.freedoms else "" for axis in "xyz"],
        axes=axes.as_quat(scalar_first=True),
    )
