"""Matching a recording's channels to those of another: by name, in any order, letter case and unit."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latentmotion.errors import InputError
from latentmotion.messages import listed
from latentmotion.motion.recording import Recording
from latentmotion.motion.units import factor_between

AXES, QUATERNION_SUFFIXES = ("x", "y", "z"), ("qw", "qx", "qy", "qz")
_BEFORE_SUFFIX = re.compile(r"[ .:-]|(?<=[a-z0-9])(?=[XYZ]$)")


@dataclass(frozen=True, eq=False)
class ChannelMatch:
    """Channel `i` of the target is column `columns[i]` of the source times `factors[i]`."""

    columns: np.ndarray
    factors: np.ndarray

    @classmethod
    def between(cls, clip: Recording, target: Recording) -> ChannelMatch:
        """Match by name where both have names, else by position. Other channels are refused."""
        columns = find_columns(clip, target)
        factors = np.ones(len(columns))
        if clip.units and target.units and (clip.units != target.units or clip.channels != target.channels):
            for i, column in enumerate(columns):
                factor = factor_between(clip.units[column], target.units[i])
                if factor is None:
                    raise InputError(
                        f"{clip.name}: {clip.channel_name(column)} is in {clip.units[column]}, "
                        f"but {target.name} has it in {target.units[i]}"
                    )
                factors[i] = factor
        return cls(columns, factors)

    def to_target(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.columns, axis=-1) * self.factors

    def to_source(self, values: np.ndarray) -> np.ndarray:
        return (values / self.factors).take(np.argsort(self.columns), axis=-1)


def name_keys(names: Sequence[str]) -> list[tuple[str, int]]:
    """Names as they are compared: case counts only between names that differ in nothing else."""
    folded = [name.strip().casefold() for name in names]
    alike = Counter(folded)
    seen: Counter[str] = Counter()
    keys = []
    for name, plain in zip(names, folded, strict=True):
        key = plain if alike[plain] == 1 else name
        keys.append((key, seen[key]))
        seen[key] += 1
    return keys


def find_columns(clip: Recording, target: Recording) -> np.ndarray:
    """The column of `clip` that holds each channel of `target`."""
    n_found, n_expected = clip.values.shape[1], target.values.shape[1]
    if not clip.channels or not target.channels or clip.channels == target.channels:
        if n_found != n_expected:
            raise InputError(f"{clip.name}: has {n_found} channels, but {target.name} has {n_expected}")
        return np.arange(n_expected)
    found = {key: column for column, key in enumerate(name_keys(clip.channels))}
    expected = {key: column for column, key in enumerate(name_keys(target.channels))}
    if found.keys() != expected.keys():
        absent = [target.channels[column] for key, column in expected.items() if key not in found]
        extra = [clip.channels[column] for key, column in found.items() if key not in expected]
        causes = [f"{verb} {listed(names)}" for verb, names in (("lacks", absent), ("adds", extra)) if names]
        raise InputError(f"{clip.name}: has other channels than {target.name}: it {' and '.join(causes)}")
    return np.array([found[key] for key in expected])


def column_of(channel: str | int, names: Sequence[str]) -> int:
    """The column of a channel that is given by its number, or by its name in any letter case."""
    if not isinstance(channel, str):
        if channel not in range(-len(names), len(names)):
            raise InputError(f"there is no column {channel} among the {len(names)} channels")
        return int(channel) % len(names)
    alike = [column for column, name in enumerate(names) if name.casefold() == channel.casefold()]
    if not alike:
        raise InputError(f"there is no channel {channel!r} among {listed(names)}")
    return names.index(channel) if channel in names else alike[0]


def channel_groups(channels: Sequence[str], suffixes: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The stems that have a channel with every suffix, and those channels' columns.

    `Hip_x`, `hip.x`, `Hip X` and `HipX` all have the suffix "x". Stems are in lower case, unless that would
    make two of them one.
    """
    plain = [_BEFORE_SUFFIX.sub("_", name.strip()).casefold() for name in channels]
    alike = Counter(plain)
    found: dict[str, list[int]] = {}
    for column, name in enumerate(plain):
        stem, _, suffix = name.rpartition("_")
        if suffix in suffixes:
            stem = stem if alike[name] == 1 else channels[column].strip()[: -len(suffix)]
            found.setdefault(stem, [-1] * len(suffixes))[suffixes.index(suffix)] = column
    whole = {stem: columns for stem, columns in found.items() if -1 not in columns}
    return list(whole), np.array(list(whole.values()), dtype=int).reshape(-1, len(suffixes))


def point_name(channel: str) -> str:
    """`Hip` for `Hip_x`, in any of those spellings."""
    return channel.strip()[:-1].rstrip("_ .:-")
