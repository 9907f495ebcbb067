"""Write points, and other channels as analog samples, to C3D."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from latentmotion.errors import InputError
from latentmotion.io.atomic import replacing
from latentmotion.io.checks import lacks_rate
from latentmotion.io.clock import with_lost_frames_as_gaps
from latentmotion.io.markers import point_columns
from latentmotion.io.mocap.c3d import POINT_KINDS
from latentmotion.io.mocap.c3d_file import LONGEST_SHORT_COUNT
from latentmotion.io.mocap.c3d_packing import LONGEST_LIST, pack_c3d
from latentmotion.messages import quoted
from latentmotion.motion.kinematics import as_points, turning_rig
from latentmotion.motion.recording import Recording, names_of, units_of
from latentmotion.motion.units import measure_of


def write_c3d(path: Path, recording: Recording) -> None:
    """Write a C3D file. Channels `Name_x`, `Name_y` and `Name_z` become a point, flagged invalid in gaps;
    joint rotations become the joints' positions; any other channel becomes an analog one."""
    if recording.rate is None:
        raise lacks_rate(f"{path}: C3D", recording)
    rate, recording = recording.rate, with_lost_frames_as_gaps(_with_joint_positions(recording))
    channels, units = names_of(recording), units_of(recording)
    if too_long := [name for name in (*channels, *units) if len(name.encode()) > LONGEST_LIST]:
        raise InputError(f"{path}: C3D names hold {LONGEST_LIST} bytes, and {quoted(too_long[0])} is longer")
    of_points, triples = _points(recording)
    analog = np.setdiff1d(np.arange(len(channels)), triples)
    of_analog = {"LABELS": [channels[i] for i in analog], "UNITS": [units[i] for i in analog]}
    groups, values = {"POINT": of_points, "ANALOG": of_analog}, recording.values
    start = 0 if recording.times is None else round(recording.times[0] * rate)
    first = 1 + (start if 0 < start < LONGEST_SHORT_COUNT - len(recording) else 0)
    content = pack_c3d(str(path), groups, values[:, triples], values[:, analog], rate, first)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _with_joint_positions(recording: Recording) -> Recording:
    if (rig := turning_rig(recording)) is None:
        return recording
    points = as_points(recording)
    replaced = {*rig.skeleton.channels, *names_of(points)}
    rest = recording.take_channels([i for i, name in enumerate(names_of(recording)) if name not in replaced])
    return points.replace(
        values=np.hstack([points.values, rest.values]),
        channels=names_of(points) + names_of(rest),
        units=units_of(points) + units_of(rest),
    )


def _points(recording: Recording) -> tuple[dict[str, Any], np.ndarray]:
    """The parameters and the columns (points, 3) of each triple whose unit C3D can state for a point."""
    triples, units = point_columns(recording), units_of(recording)
    unit_of = {name: units[at[0]] for name, at in triples.items() if len({units[i] for i in at}) == 1}
    length = next((unit for unit in unit_of.values() if measure_of(unit)[0] == "length"), "")
    labels = [name for name, unit in unit_of.items() if unit in (length, *filter(None, POINT_KINDS.values()))]
    parameters: dict[str, Any] = {"LABELS": labels, "UNITS": length}
    for kind, unit in POINT_KINDS.items():
        if unit and (members := [name for name in labels if unit_of[name] == unit]):
            parameters |= {f"{kind}S": members, f"{kind}_UNITS": unit}
    return parameters, np.array([triples[name] for name in labels], int).reshape(-1, 3)
