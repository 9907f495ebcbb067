"""What a column is for, judged by its heading."""

import re
from dataclasses import dataclass
from enum import Enum

from latentmotion.io.names import is_marked, name_key
from latentmotion.io.options import ReadOptions
from latentmotion.io.unit_names import split_unit


class Role(Enum):
    CHANNEL = "channel"
    CONTROL = "control"
    TIME = "time"
    COUNTER = "counter"
    SEQUENCE = "sequence"
    FILE = "file"
    LABEL = "label"
    GROUP = "group"
    POINT = "point"
    TEXT = "text"


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    unit: str = ""
    role: Role = Role.CHANNEL


SECONDS = {"min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_ID = "(?:u?id|no|nr|num|number|name|index|idx)?"
_TIME = "(?:elapsed|rel|relative|unix|epoch|date|sample|frame)?(?:times?|timestamps?)(?:elapsed)?"
_TIME_UNIT = "[mun]?s|[mun]?secs?|(?:milli|micro|nano)?seconds|millis|micros|nanos"
_ELAPSED = "(?:seconds|millis|milliseconds)(?:elapsed)?"
# Such a number may name a point or a take; the order of the rows tells which.
ANY_ID = re.compile("(?:sample|video|segment|window|instance|case|object|body)?id")
_INDEX = r"index|idx|(?:frame|sample|packet)?counter|unnamed0\d*|level0"
_HEADINGS = {
    Role.POINT: rf"(?:keypoint|landmark|marker|joint|bodypart|track|individual|sensor){_ID}|{ANY_ID.pattern}",
    Role.TIME: rf"{_TIME}(?:{_TIME_UNIT})?|t(?:[mun]?s|sec)?|zeit|temps|date|{_ELAPSED}",
    Role.COUNTER: rf"(?:sub)?(?:frame|sample|packet|t?step|timestep|row)(?:s|count|{_ID})|{_INDEX}",
    Role.SEQUENCE: rf"(?:seq|sequence|take|trial|clip|recording|episode|session|rep|repetition|series){_ID}",
    Role.FILE: "file|filename|filepath|path",
    Role.LABEL: rf"(?:label|action|activity|class|gesture|exercise|movement)(?:label|{_ID})",
    Role.GROUP: rf"(?:group|subj|subject|performer|actor|participant|person|user){_ID}",
    Role.CONTROL: r"control\d+",
}
_EXPRESSIONS = {role: re.compile(expression) for role, expression in _HEADINGS.items()}
# Words that a clock has somewhere in its heading, but that measurements may have too.
_HINTS = {
    Role.TIME: re.compile(r"\b(time|timestamp|stamp|elapsed|epoch|zeit|tiempo)\b|^(secs?|[mun]s|t rel)$"),
    Role.COUNTER: re.compile(
        r"\b(frames?|samples?|packets?|index|idx|count|counter|seq|id)\b|^(item|n|nr|no|f?num)$"
    ),
}


def role_of(heading: str) -> Role:
    """A leading apostrophe marks a heading as a plain name, as it marks text in a spreadsheet."""
    name, unit = split_unit(heading)
    if is_marked(heading):
        return Role.CHANNEL
    key = name_key(name)
    role = next((role for role, known in _EXPRESSIONS.items() if known.fullmatch(key)), Role.CHANNEL)
    is_measured = unit and role is not Role.CONTROL and not (role is Role.TIME and unit in SECONDS)
    return Role.CHANNEL if is_measured else role


def words_of(heading: str) -> list[str]:
    """`captureTime_ms` as capture, time and ms."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-zµμ]+|[A-Z]+(?![a-z])|\d+", heading)]


def hinted_clock(heading: str) -> Role | None:
    """The kind of clock that a heading such as `capture_time` or `video_frame` names, if its column rises."""
    name, unit = split_unit(heading)
    words = " ".join(words_of(name))
    if is_marked(heading) or (unit and unit not in SECONDS):
        return None
    if unit:
        return Role.TIME
    is_axis = words.endswith((" x", " y", " z"))
    return next((role for role, hint in _HINTS.items() if hint.search(words) and not is_axis), None)


def chosen_roles(headings: list[str], options: ReadOptions) -> dict[int, Role]:
    """The columns that the user has named, by heading or by a number counted from 1."""
    keys = [name_key(split_unit(heading)[0]) for heading in headings]
    roles = {}
    for role, choice in choices_in(options).items():
        key = name_key(split_unit(choice)[0])
        if key in keys:
            roles[keys.index(key)] = role
        elif choice.isdecimal() and 1 <= int(choice) <= len(headings):
            roles[int(choice) - 1] = role
    return roles


def choices_in(options: ReadOptions) -> dict[Role, str]:
    roles = (Role.TIME, Role.SEQUENCE, Role.LABEL, Role.GROUP)
    choices = {role: getattr(options, f"{role.value}_column") for role in roles}
    return {role: str(choice) for role, choice in choices.items() if choice is not None}
