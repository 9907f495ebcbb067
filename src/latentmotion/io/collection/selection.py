"""Choosing channels by name, pattern or number, and stating what a file leaves out."""

import math
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from latentmotion.errors import InputError
from latentmotion.io.options import ReadOptions, Selection
from latentmotion.io.unit_names import spell_unit
from latentmotion.messages import listed, quoted, warn
from latentmotion.motion.matching import QUATERNION_SUFFIXES, channel_groups
from latentmotion.motion.recording import Recording, units_of

_AXIS = re.compile(r"_(?:[rtq]?[xyz]|qw)$")


def apply_options(recording: Recording, options: ReadOptions) -> Recording:
    """Give a recording the rate, units, controls and channels that the user asked for."""
    recording = with_rate(recording, options.rate)
    if options.units:
        recording = _with_units(recording, options.units)
    everything = list(range(recording.values.shape[1]))
    kept = select(recording, options.channels) if options.channels else everything
    if options.controls:
        controls = select(recording, options.controls)
        recording = recording.replace(controls=recording.values[:, controls])
        kept = [column for column in kept if column not in controls]
    if not kept:
        raise InputError(f"{recording.name}: no channel is left after the choice of channels and controls")
    return recording if kept == everything else recording.take_channels(kept)


def with_rate(recording: Recording, rate: float | None) -> Recording:
    """Give a rate to a recording that has none."""
    if rate is None:
        return recording
    if recording.rate is None:
        return recording.replace(rate=rate, times=recording.times)
    if not math.isclose(recording.rate, rate, rel_tol=1e-3):
        warn(
            f"{recording.name}: keeps the {recording.rate:g} Hz that it states, not the {rate:g} Hz given; "
            "`latentmotion convert --resample` changes a rate"
        )
    return recording


def _with_units(recording: Recording, given: str | Mapping[str, str]) -> Recording:
    units = units_of(recording)
    quaternions = set(channel_groups(recording.channels or (), QUATERNION_SUFFIXES)[1].flat)
    for term, unit in ({"*": given} if isinstance(given, str) else given).items():
        for column in select(recording, term):
            if not units[column] and column not in quaternions:
                units[column] = spell_unit(unit)
    return recording.replace(units=units)


def select(recording: Recording, selection: Selection) -> list[int]:
    """The columns that the terms name, in the order of the terms."""
    terms = [str(term) for term in ([selection] if isinstance(selection, str | int) else selection)]
    names = recording.channels or ()
    terms = [part.strip() for term in terms for part in ([term] if term in names else term.split(","))]
    wanted = [term for term in terms if not term.startswith("!")] or ["*"]
    unwanted = {column for term in terms if term.startswith("!") for column in _matches(recording, term[1:])}
    columns = dict.fromkeys(column for term in wanted for column in _matches(recording, term))
    return [column for column in columns if column not in unwanted]


def _matches(recording: Recording, term: str) -> list[int]:
    n_channels, names = recording.values.shape[1], recording.channels or ()
    if term == "*":
        return list(range(n_channels))
    if term in names:
        return [names.index(term)]
    wanted, folded = term.casefold(), [name.casefold() for name in names]
    columns = [i for i, name in enumerate(folded) if wanted in (name, _AXIS.sub("", name))]
    columns = columns or [i for i, name in enumerate(folded) if fnmatchcase(name, wanted)]
    if columns:
        return columns
    span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", term)
    if span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= n_channels:
        return list(range(int(span[1]) - 1, int(span[2] or span[1])))
    known = listed(names) if names else f"no names, only the numbers 1 to {n_channels}"
    raise InputError(f"{recording.name}: no channel matches {quoted(term)}; it has {known}")
