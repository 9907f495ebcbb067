"""Read Acclaim motion files (AMC): a frame number, then a line for each bone of an ASF skeleton."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.mocap.asf import Asf, find_asf, read_asf
from latentmotion.io.mocap.rows import on_frame_grid, parse_rows, parse_word, read_utf8
from latentmotion.messages import quoted, warn
from latentmotion.motion.recording import Recording
from latentmotion.motion.rotations import quaternion_to_matrix
from latentmotion.motion.skeleton import Skeleton


class _Motion:
    """The lines of an AMC file, sorted by bone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = read_utf8(path).replace(b"\t", b" ").split(b"\n")
        self.settings: dict[str, str] = {}
        self.numbers: list[int] = []
        self.starts: list[int] = []
        self.bones: dict[bytes, tuple[list[int], list[bytes]]] = {}
        for line_number, line in enumerate(self.lines, 1):
            name, _, rest = line.strip().partition(b" ")
            if bone := self.bones.get(name):
                bone[0].append(line_number)
                bone[1].append(rest)
            elif name:
                self._take(line_number, name, rest)
        if not self.numbers:
            raise InputError(f"{path}, line {len(self.lines)}: the file ends before its first frame")

    def _take(self, line_number: int, name: bytes, rest: bytes) -> None:
        if name.isdigit() and len(name) < 16 and not rest:
            self.numbers.append(int(name))
            self.starts.append(line_number)
        elif name.startswith((b"#", b":")):
            self.settings[name.decode().upper()] = rest.decode().strip()
        elif self.numbers:
            self.bones[name] = ([line_number], [rest])
        else:
            found = quoted(name.decode())
            raise InputError(f"{self.path}, line {line_number}: expected a frame number, found {found}")

    def read_bone(self, name: bytes, width: int) -> np.ndarray:
        """Shape (frames, width), with NaN in frames that leave the bone out."""
        lines, rows = self.bones[name]
        frames = np.searchsorted(self.starts, lines) - 1
        if len(repeats := np.flatnonzero(np.diff(frames) == 0)):
            raise InputError(
                f"{self.path}, line {lines[repeats[0] + 1]}: {name.decode()} comes twice in one frame"
            )
        values = np.full((len(self.starts), width), np.nan)
        values[frames] = parse_rows(rows, width, lambda row: f"{self.path}, line {lines[row]}")
        return values

    def check_complete(self) -> None:
        """A last frame with fewer bones than the others is a cut; elsewhere, bones left out are gaps."""
        last = self.starts[-1]
        lacking = [name for name, (lines, _) in self.bones.items() if len(lines) < len(self.starts)]
        cut = [name for name in lacking if self.bones[name][0][-1] < last]
        if not self.bones or any(len(self.bones[name][0]) == len(self.starts) - 1 for name in cut):
            raise InputError(
                f"{self.path}, line {last}: the file is cut: frame {self.numbers[-1]} is incomplete"
            )
        if lacking:
            warn(f"{self.path}: some frames leave out {lacking[0].decode()}; its values there are gaps")


def read_amc(path: Path, *, skeleton: str | Path | None = None) -> Recording:
    """Read an AMC file. `skeleton` is the path of its ASF file, if that cannot be found by name."""
    motion = _Motion(path)
    asf_path = Path(skeleton or find_asf(path, PureWindowsPath(motion.settings.get("#!OML:ASF", "")).name))
    if not asf_path.is_file():
        raise InputError(f"{path}: its skeleton {asf_path} is not a file")
    asf = _cached_asf(asf_path, asf_path.read_bytes())
    channels, blocks, seen = [], [], set()
    for name, (lines, _) in motion.bones.items():
        key = name.decode().lower()
        if key not in asf.channels or key in seen:
            cause = "is spelt otherwise above" if key in seen else f"is not a bone of {asf_path.name}"
            raise InputError(f"{path}, line {lines[0]}: {quoted(name.decode())} {cause}")
        seen.add(key)
        channels += asf.channels[key]
        blocks.append(motion.read_bone(name, len(asf.channels[key])))
    motion.check_complete()
    if absent := [bone for bone, names in asf.channels.items() if names and bone not in seen]:
        warn(f"{path}: no frame has {', '.join(absent)} of {asf_path.name}")
    if any(name.endswith("_l") for name in channels):
        warn(f"{path}: joint positions ignore its changing bone lengths")
    values, stride = on_frame_grid(path, np.hstack(blocks), motion.numbers, motion.starts)
    _place_translations(values, channels, asf.skeleton)
    stated = [unit for word, unit in ((":DEGREES", "deg"), (":RADIANS", "rad")) if word in motion.settings]
    units = [[*stated, asf.angle_unit][0] if name[-3:-1] == "_r" else "" for name in channels]
    samples = motion.settings.get(":SAMPLES-PER-SECOND")
    rate = parse_word(samples, f"{path}, :SAMPLES-PER-SECOND") / stride if samples else None
    return Recording(values, channels, units, rate, skeleton=asf.skeleton, source=str(path))


@lru_cache(maxsize=32)
def _cached_asf(path: Path, content: bytes) -> Asf:
    """A folder's many motion files share a few skeletons. `content` keeps an edited file from going stale."""
    return read_asf(path)


def _place_translations(values: np.ndarray, channels: list[str], skeleton: Skeleton) -> None:
    """AMC moves a joint away from its offset along its own axes; a Skeleton's channels replace the offset."""
    for joint in skeleton.joints:
        if axes := [axis for axis, name in enumerate(joint.translation) if name in channels]:
            columns = [channels.index(joint.translation[axis]) for axis in axes]
            if any(joint.axes[1:]) and joint.parent >= 0:
                values[:, columns] = (
                    values[:, columns] @ quaternion_to_matrix(np.array(joint.axes))[axes][:, axes].T
                )
            values[:, columns] += np.array(joint.offset)[axes]
