"""Where inference for new rows starts: at the training rows, the *anchors*, that match what was seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

Rows = Float[np.ndarray, "rows features"]

_BLOCK = 1024
_SUCCESSORS = 48
_JUMP = 1e-9  # the chance of moving to any one anchor, however far


@dataclass(frozen=True, eq=False)
class Anchors:
    """Reconstructions of training rows, in their order and in units of the noise."""

    rows: Rows

    def nearest(self, rows: Rows) -> Int[np.ndarray, " rows"]:
        """Row by row. NaN is missing."""
        return np.concatenate([_distances(block, self.rows).argmin(axis=1) for block in _blocks(rows)])

    def in_order(self, rows: Rows) -> Int[np.ndarray, " rows"]:
        """For the frames of a sequence: the likeliest states of a Markov chain along the training order.

        Part of a frame may fit quite different poses, as a silhouette fits either leg in front. The frames
        around it decide, where a local search would keep whichever it began with.
        """
        if len(self.rows) <= _SUCCESSORS:
            return self.nearest(rows)
        return np.concatenate(
            [_likeliest(self._chain, _distances(block, self.rows)) for block in _blocks(rows)]
        )

    @cached_property
    def _chain(self) -> sparse.csr_array:
        return _moves(self.rows)


def _blocks(rows: Rows) -> list[Rows]:
    return np.array_split(rows, len(rows) // _BLOCK + 1)


def _distances(rows: Rows, anchors: Rows) -> Float[np.ndarray, "rows anchors"]:
    """Squared, over the entries that were seen."""
    values = np.nan_to_num(rows)
    return (values**2).sum(axis=1, keepdims=True) + ~np.isnan(rows) @ (anchors**2).T - 2 * values @ anchors.T


def _moves(anchors: Rows) -> sparse.csr_array:
    """From each anchor to those near its successor, on the scale of a usual step."""
    step = np.median((np.diff(anchors, axis=0) ** 2).sum(axis=1)) + 1e-9
    parts = []
    for successors in _blocks(np.vstack([anchors[1:], anchors[-1:]])):
        distances = np.maximum(_distances(successors, anchors), 0)
        near = np.argpartition(distances, _SUCCESSORS, axis=1)[:, :_SUCCESSORS]
        distances = np.take_along_axis(distances, near, axis=1)
        weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / step)
        entries = (weights / weights.sum(axis=1, keepdims=True)).ravel(), near.ravel()
        starts = np.arange(len(near) + 1) * _SUCCESSORS
        parts.append(sparse.csr_array((*entries, starts), shape=(len(near), len(anchors))))
    return sparse.vstack(parts, format="csr")


def _likeliest(moves: sparse.csr_array, distances: np.ndarray) -> np.ndarray:
    """The forward-backward algorithm. Distances are in units of the noise, or of the usual best match."""
    best = distances.min(axis=1, keepdims=True)
    usual = max(np.median(best[best > 0]), 2.0) if (best > 0).any() else 2.0
    matches, arrivals = np.exp((best - distances) / usual) + _JUMP, moves.T.tocsr()
    beliefs, ahead = matches.copy(), np.ones(matches.shape[1])
    for frame in range(1, len(matches)):
        beliefs[frame] *= arrivals @ (beliefs[frame - 1] / beliefs[frame - 1].sum()) + _JUMP
    for frame in range(len(matches) - 1, 0, -1):
        ahead *= matches[frame]
        ahead = moves @ (ahead / ahead.sum()) + _JUMP
        beliefs[frame - 1] *= ahead
    return beliefs.argmax(axis=1)
