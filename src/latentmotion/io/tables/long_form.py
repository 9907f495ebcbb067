"""Tables with several rows to a frame: one for each point, sensor or animal."""

import numpy as np

from latentmotion.io.names import channel_name, name_key
from latentmotion.io.tables.columns import ANY_ID, Column, Role
from latentmotion.io.tables.sheet import Sheet
from latentmotion.messages import quoted
from latentmotion.motion.recording import Recording

# A table whose points each appear in few frames would grow out of all proportion as a wide one.
_SPARSEST = 50


def telling_columns(body: Sheet, columns: list[Column], frame_keys: list[np.ndarray]) -> list[Column]:
    """The columns that tell apart the rows which agree in all `frame_keys`; none if hardly any rows do."""
    candidates = [column for role in (Role.POINT, Role.TEXT) for column in columns if column.role is role]
    keys = [key.tolist() for key in frame_keys] if candidates else []
    n_frames = n_known = len(set(zip(*keys, strict=True)))
    if not candidates or n_frames > 0.9 * len(body):
        return []
    found = []
    for column in candidates:
        texts = body.texts(column.index)
        n_told_apart = len(set(zip(*keys, texts, strict=True)))
        is_name = column.role is Role.POINT or 2 * len(set(texts)) <= len(body)
        if is_name and n_told_apart > n_known:
            found.append(column)
            keys, n_known = [*keys, texts], n_told_apart
    # A coarse clock repeats its stamps too, and then no column accounts for most of the repeats.
    return found if 2 * (n_known - n_frames) > len(body) - n_frames else []


def name_points(columns: list[Column], stamps: np.ndarray) -> bool:
    """Whether telling columns name the points of a take. If not, they name takes that follow each other."""
    is_headed = any(c.role is Role.POINT and not ANY_ID.fullmatch(name_key(c.name)) for c in columns)
    return is_headed or bool(columns and np.mean(np.diff(stamps) == 0) > 0.3)


def point_names(body: Sheet, columns: list[Column]) -> np.ndarray:
    """Each row's point, as `nose`, or as `right_hand:wrist` where it takes two columns to say."""
    texts = [body.texts(column.index) for column in reversed(columns)]
    return np.array([":".join(parts) for parts in zip(*texts, strict=True)])


def widened(
    piece: Recording, body: Sheet, stamps: np.ndarray, points: np.ndarray
) -> tuple[Recording, np.ndarray]:
    """A row per frame and point, as a row per frame; and the first row of each frame."""
    _, firsts, frames = np.unique(stamps, return_index=True, return_inverse=True)
    places = {point: place for place, point in enumerate(dict.fromkeys(points))}
    slots = frames * len(places) + np.array([places[point] for point in points])
    if len(repeats := np.setdiff1d(np.arange(len(slots)), np.unique(slots, return_index=True)[1])):
        raise body.error(repeats[0], f"{quoted(points[repeats[0]])} appears twice in one frame")
    if len(firsts) * len(places) > _SPARSEST * len(slots):
        raise body.error(0, "most points are missing from most frames")
    values = np.full((len(firsts) * len(places), piece.values.shape[1]), np.nan)
    values[slots] = piece.values
    wide = piece.replace(
        values=values.reshape(len(firsts), -1),
        channels=[channel_name(point, name) for point in places for name in piece.channels or ()],
        units=piece.units and list(piece.units) * len(places),
        frame_labels=None if piece.frame_labels is None else piece.frame_labels[firsts],
        controls=None if piece.controls is None else piece.controls[firsts],
    )
    return wide, firsts
