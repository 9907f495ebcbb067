"""Units as exporters spell them."""

import re
import unicodedata

_SPELLINGS = {
    "m": "meter meters metre metres",
    "cm": "centimeter centimeters centimetre centimetres",
    "mm": "millimeter millimeters millimetre millimetres",
    "in": "inch inches",
    "ft": "foot feet",
    "px": "pixel pixels",
    "deg": "° degree degrees",
    "rad": "radian radians",
    "s": "sec secs second seconds",
    "ms": "msec millis millisecond milliseconds",
    "us": "μs usec micros microsecond microseconds",
    "ns": "nsec nanos nanosecond nanoseconds",
    "min": "mins minute minutes",
    "N": "newton newtons",
    "V": "volt volts",
    "uV": "μv",
    "uT": "μt",
    "deg/s": "dps",
    **dict.fromkeys(["dm", "kN", "Nm", "Nmm", "mV", "g", "kg", "W", "J", "Hz", "Pa", "kPa", "hPa", "%"], ""),
    "a.u.": "",
}
_BY_SPELLING = {word.lower(): unit for unit, words in _SPELLINGS.items() for word in (unit, *words.split())}
_FACTOR = re.compile(r"([^\s/.*·^\d]+)(?:\^?(-?\d))?")
_BRACKETED = re.compile(r"(.*?\S)\s*(?:\(([^()]+)\)|\[([^\[\]]+)\])")


def known_unit(text: str) -> str | None:
    """Our spelling of a unit, or of a product or ratio of units; None for any other text."""
    plain = unicodedata.normalize("NFKC", text).strip().strip("()[]").lower()
    if plain in _BY_SPELLING:
        return _BY_SPELLING[plain]
    factors = _FACTOR.findall(plain)
    if not factors or any(word not in _BY_SPELLING for word, _ in factors):
        return None
    if not re.fullmatch(r"x([\s/.*·]x)*", _FACTOR.sub("x", plain)) or (len(factors) == 1 and factors[0][1]):
        return None
    return _FACTOR.sub(lambda found: _BY_SPELLING[found[1]] + (f"^{found[2]}" if found[2] else ""), plain)


def spell_unit(text: str) -> str:
    """Our spelling of a unit that a file states. One that we do not know stays as it is."""
    return known_unit(text) or ("" if text.strip() == "-" else text.strip())


def split_unit(heading: str) -> tuple[str, str]:
    """`Knee (deg)` as a name and a unit; `(-)` is no unit. Other brackets belong to the name."""
    found = (
        _BRACKETED.fullmatch(heading.replace("（", "(").replace("）", ")")) if len(heading) < 200 else None
    )
    if found is None:
        return heading, ""
    text = found[2] or found[3]
    unit = known_unit(text)
    return (found[1], unit or "") if unit or text == "-" else (heading, "")
