"""Simulated recordings of a whole body, for the demo and for trying things out without data."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from latentmotion.datasets.simulation_actions import ACTIONS, STANCE, body
from latentmotion.io.writing import write
from latentmotion.motion.kinematics import joint_positions
from latentmotion.motion.recording import Recording
from latentmotion.motion.skeleton import Skeleton


def _key_poses(action: str, channels: Sequence[str]) -> np.ndarray:
    poses = [STANCE | pose for pose in ({}, *ACTIONS[action][1])]
    return np.array([[pose.get(name, 0.0) for name in channels] for pose in poses])


def _varied(keys: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Larger or smaller gestures and other habits, from the same first pose."""
    size = np.exp(amount * (0.1 * rng.normal() + 0.05 * rng.normal(size=keys.shape[1])))
    habits = 1.5 * amount * rng.normal(size=keys.shape)
    habits[0] = 0
    return keys[0] + size * (keys - keys[0]) + habits


def _grounded(take: Recording, place: np.ndarray) -> Recording:
    """Move the hips so that the lower foot rests on the floor and does not slide."""
    assert take.skeleton is not None
    ankles = joint_positions(take)[
        :, [take.skeleton.names.index(f"{side}Foot") for side in ("Left", "Right")]
    ]
    lowest = ankles[..., 1].min(axis=1, keepdims=True)
    load = np.exp(lowest - ankles[..., 1])
    slide = np.einsum("tf,tfx->tx", (load / load.sum(axis=1, keepdims=True))[1:], np.diff(ankles, axis=0))
    values = take.values.copy()
    values[:, :3] = place - np.cumsum(np.vstack([np.zeros(3), slide]), axis=0)
    values[:, 1] = -take.skeleton.offsets[-1, 1] - lowest[:, 0]
    return take.replace(values=values)


def _perform(
    skeleton: Skeleton, keys: np.ndarray, seconds: float, rate: float, rng: np.random.Generator
) -> Recording:
    key_times = np.cumsum([0, *np.exp(0.08 * rng.normal(size=len(keys) - 1))])
    phase = np.linspace(0, key_times[-1], round(seconds * rate))
    values = CubicSpline(key_times, keys, bc_type="clamped")(phase)
    values += 0.05 * rng.normal(size=values.shape)
    values[:, :3] = 0
    values[:, skeleton.channels.index("Hips_ry")] += rng.uniform(-180, 180)
    units = ["cm"] * 3 + ["deg"] * (values.shape[1] - 3)
    take = Recording(values, skeleton.channels, units, rate, skeleton=skeleton)
    return _grounded(take, rng.uniform(-200, 200, 3))


def simulate(
    n_performers: int = 6, n_takes: int = 2, *, rate: float = 30, random_state: int | None = 0
) -> list[Recording]:
    """Simulated takes of seven actions: bend, squat, lift, kick, wave, reach and walk.

    Performers differ in size, speed and style. Every take starts from the same stance, somewhere on the floor
    and facing any way. A take's `label` is its action and its `group` its performer: "p1", "p2" and so on.
    """
    takes = []
    for number, rng in enumerate(np.random.default_rng(random_state).spawn(n_performers), start=1):
        skeleton, pace = body(rng.uniform(155, 195)), rng.uniform(0.85, 1.2)
        for action, (seconds, _) in ACTIONS.items():
            own_way = _varied(_key_poses(action, skeleton.channels), 1.0, rng)
            for take_rng in rng.spawn(n_takes):
                duration = seconds / pace * np.exp(0.05 * take_rng.normal())
                take = _perform(skeleton, _varied(own_way, 0.4, take_rng), duration, rate, take_rng)
                takes.append(take.replace(label=action, group=f"p{number}"))
    return takes


def write_takes(folder: str | Path, takes: Sequence[Recording]) -> list[Path]:
    """Write takes as `folder/<label>/<group>_<number>.bvh`."""
    paths = []
    counts: dict[tuple[str, str], int] = {}
    for take in takes:
        counts[take.label, take.group] = number = counts.get((take.label, take.group), 0) + 1
        paths.append(Path(folder) / take.label / f"{take.group}_{number}.bvh")
        write(paths[-1], take)
    return paths
