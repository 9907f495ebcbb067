"""What the formats of points share: TRC and C3D."""

import numpy as np

from latentmotion.messages import listed, warn
from latentmotion.motion.matching import AXES, channel_groups
from latentmotion.motion.recording import Recording, names_of, units_of
from latentmotion.motion.units import measure_of

_FEWEST_STEPS = 10
# A point that passes through the origin is seen within a few of its usual steps of it.
_STEPS_FROM_ORIGIN = 20


def point_columns(recording: Recording) -> dict[str, list[int]]:
    """The columns of each triple `Name_x`, `Name_y`, `Name_z`, or `Name.X` or `Name X`, by its name."""
    names = names_of(recording)
    triples = channel_groups(names, AXES)[1].tolist()
    # `F1X` is no point: in these formats it is the usual name of a force plate's analog channel.
    return {names[at[0]][:-2]: at for at in triples if names[at[0]][-2:-1] in ("_", ".", " ")}


def without_zeroed_markers(recording: Recording) -> Recording:
    """Many programs write a hidden marker as 0, 0, 0. Where it leaps there from afar, that is a gap."""
    values, units, hidden = recording.values.copy(), units_of(recording), []
    for name, columns in point_columns(recording).items():
        is_zero = ~values[:, columns].any(axis=1)
        if is_zero.any() and measure_of(units[columns[0]])[0] == "length":
            seen = values[:, columns][~is_zero & np.isfinite(values[:, columns]).all(axis=1)]
            steps = np.abs(np.diff(seen, axis=0)).max(axis=1)
            nearest = np.abs(seen).max(axis=1).min(initial=np.inf)
            if len(steps) >= _FEWEST_STEPS and nearest / _STEPS_FROM_ORIGIN > np.median(steps):
                values[np.flatnonzero(is_zero)[:, None], columns] = np.nan
                hidden.append(name)
    if hidden:
        warn(f"{recording.name}: read as gaps where they leap to 0, 0, 0: {listed(hidden)}")
    return recording.replace(values=values)
