"""Units of measure: which ones are of one kind, and the factors between them."""

import math

# Of body features, which are already weighed against each other.
BODY_UNIT = "body"
_LENGTHS = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
_ANGLES = {"rad": 1.0, "deg": math.pi / 180}
_KINDS = {
    "length": _LENGTHS,
    "angle": _ANGLES,
    "speed": {f"{unit}/s": size for unit, size in _LENGTHS.items()},
    "acceleration": {
        f"{unit}/s{power}": size for unit, size in _LENGTHS.items() for power in ("^2", "2", "²")
    }
    | {"g": 9.80665},
    "angular speed": {f"{unit}/s": size for unit, size in _ANGLES.items()},
    "force": {"N": 1.0, "kN": 1000.0},
    "moment": {f"N{dot}{unit}": _LENGTHS[unit] for unit in ("m", "mm") for dot in ("", ".", " ", "*")},
    "voltage": {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "µV": 1e-6},
}
_MEASURES = {unit: (kind, size) for kind, sizes in _KINDS.items() for unit, size in sizes.items()}


def measure_of(unit: str | None) -> tuple[str, float]:
    """The kind of quantity, and the unit's size in SI. A unit that is not listed is a kind of its own."""
    return _MEASURES.get(unit or "", (unit or "", 1.0))


def factor_between(source: str | None, target: str | None) -> float | None:
    """What turns values in `source` into `target`: 1 if either is unknown, None if they are of two kinds."""
    if not source or not target:
        return 1.0
    (kind, size), (target_kind, target_size) = measure_of(source), measure_of(target)
    return size / target_size if kind == target_kind else None
