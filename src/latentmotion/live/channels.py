"""Between a recording's named channels and the items of the protocol's messages."""

from __future__ import annotations

import zlib
from collections.abc import Mapping

import numpy as np

from latentmotion.io.mocap.mvnx_body import LINKS, SEGMENTS, JointAngles
from latentmotion.live.protocol import ANGLES, CHANNELS, ITEMS, JOINTS, POSE
from latentmotion.live.wearer import joint_items
from latentmotion.motion.recording import Recording, names_of, units_of
from latentmotion.motion.units import factor_between

_POSITIONS = [f"{segment}_{axis}" for segment in SEGMENTS for axis in "xyz"]
_ORIENTATIONS = [f"{segment}_q{axis}" for segment in SEGMENTS for axis in "wxyz"]
_ANGLES = [f"{link.name}_r{axis}" for link in LINKS for axis in "xyz"]
_SUIT = {name: index for index, name in enumerate([*_POSITIONS, *_ORIENTATIONS, *_ANGLES])}
_SUIT |= {f"{SEGMENTS[0]}_t{axis}": index for index, axis in enumerate("xyz")}
_FIRST_ORIENTATION, _FIRST_ANGLE = len(_POSITIONS), len(_POSITIONS) + len(_ORIENTATIONS)
_IDS = np.arange(1, len(SEGMENTS) + 1)
_PAIRS = np.array([[SEGMENTS.index(link.parent) + 1, SEGMENTS.index(link.child) + 1] for link in LINKS])
_THIGH = [SEGMENTS.index("RightUpperLeg"), SEGMENTS.index("RightLowerLeg")]
_LONGEST_THIGH = 5.0  # in metres; a longer one is in centimetres, as the specification has it


def _keys(like: Recording) -> np.ndarray:
    """A checksum of each channel's name and unit."""
    pairs = zip(names_of(like), units_of(like), strict=True)
    return np.array([zlib.crc32(f"{name} {unit}".encode()) for name, unit in pairs], np.int64)


def _per_suit_unit(like: Recording) -> np.ndarray:
    """A suit sends metres and degrees."""
    return np.array(
        [factor_between("m", unit) or factor_between("deg", unit) or 1 for unit in units_of(like)]
    )


def _rows_of(wanted: np.ndarray, sent: np.ndarray) -> np.ndarray | None:
    """Where each wanted key first comes among those sent, or None if one is absent."""
    if not len(sent):
        return None
    order = np.argsort(sent, kind="stable")
    rows = order[np.searchsorted(sent, wanted, sorter=order).clip(max=len(sent) - 1)]
    return rows if (sent[rows] == wanted).all() else None


def metres(pose: np.ndarray) -> np.ndarray:
    """The positions of a suit's segments, whichever unit it sends them in."""
    positions = pose["position"].astype(float)
    return positions / (
        100 if np.abs(positions[_THIGH[0]] - positions[_THIGH[1]]).max() > _LONGEST_THIGH else 1
    )


class ChannelDecoder:
    """Gives the channels of `like` from the messages of one sample.

    Attributes:
        foreign: Those of the channels that a suit does not send.
        needs: The kinds of message that a suit sends them in.
    """

    def __init__(self, like: Recording) -> None:
        names = names_of(like)
        self.foreign = [name for name in names if name not in _SUIT]
        self._columns = np.array([_SUIT.get(name, 0) for name in names])
        self.needs = {ANGLES if column >= _FIRST_ANGLE else POSE for column in self._columns}
        self._keys, self._is_named = _keys(like), like.channels is not None
        self._factors = _per_suit_unit(like)
        self._angles = JointAngles(SEGMENTS, LINKS, from_t_pose=True)

    def select(self, kind: int, items: np.ndarray) -> np.ndarray | None:
        """The items that matter, in a fixed order, without props and fingers; None for another body."""
        if kind == CHANNELS and not self._is_named:
            return items if len(items) == len(self._keys) else None
        if kind == CHANNELS:
            rows = _rows_of(self._keys, items["key"])
        elif kind == POSE:
            rows = _rows_of(_IDS, items["segment"])
        else:
            rows = _rows_of(_PAIRS @ [1 << 24, 1], (items["points"] >> 8) @ [1 << 24, 1])
        return None if rows is None else items[rows]

    def values(self, parts: Mapping[int, np.ndarray], *, compute_angles: bool) -> np.ndarray:
        """One frame from selected items by kind, with NaN for what is not among them or is infinite."""
        with np.errstate(invalid="ignore"):
            if CHANNELS in parts:
                values = parts[CHANNELS]["value"].astype(float)
            else:
                values = self._suit_values(parts, compute_angles)[self._columns] * self._factors
        return np.where(np.isfinite(values), values, np.nan)

    def _suit_values(self, parts: Mapping[int, np.ndarray], compute_angles: bool) -> np.ndarray:
        values = np.full(_FIRST_ANGLE + len(_ANGLES), np.nan)
        if POSE in parts:
            orientations = parts[POSE]["orientation"].astype(float)
            values[:_FIRST_ORIENTATION] = metres(parts[POSE]).ravel()
            values[_FIRST_ORIENTATION:_FIRST_ANGLE] = orientations.ravel()
            if compute_angles and ANGLES in self.needs:
                values[_FIRST_ANGLE:] = self._angles(orientations).ravel()
        if ANGLES in parts:
            values[_FIRST_ANGLE:] = parts[ANGLES]["angles"].ravel()
        return values


def recording_items(recording: Recording) -> dict[int, np.ndarray]:
    """Per kind of message, the items of every frame: as a suit sends them, if it is a suit's."""
    column = {name: index for index, name in enumerate(recording.channels or ())}
    wanted = [[*_POSITIONS, *_ORIENTATIONS], _ANGLES]
    has_pose, has_angles = (all(name in column for name in names) for names in wanted)
    sent = {*wanted[0] * has_pose, *wanted[1] * has_angles}
    if not (has_pose and has_angles) and (not sent or sent != column.keys()):
        items = np.empty(recording.values.shape, ITEMS[CHANNELS])
        items["key"], items["value"] = _keys(recording), recording.values
        if recording.skeleton is None:
            return {CHANNELS: items}
        joints = joint_items(recording.skeleton)
        return {JOINTS: np.broadcast_to(joints, (len(items), len(joints))), CHANNELS: items}
    values = recording.values / _per_suit_unit(recording)

    def take(names: list[str], per_item: int) -> np.ndarray:
        return values[:, [column[name] for name in names]].reshape(len(values), -1, per_item)

    found = {}
    if has_pose:
        found[POSE] = items = np.empty((len(values), len(SEGMENTS)), ITEMS[POSE])
        items["segment"], items["position"], items["orientation"] = (
            _IDS,
            take(_POSITIONS, 3),
            take(_ORIENTATIONS, 4),
        )
    if has_angles:
        found[ANGLES] = items = np.empty((len(values), len(LINKS)), ITEMS[ANGLES])
        items["points"], items["angles"] = _PAIRS * 256 + 1, take(_ANGLES, 3)
    return found
