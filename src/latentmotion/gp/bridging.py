"""Gaps in a sequence, bridged by regression on the channels that were seen and on time.

A lost channel is a linear plus a smooth function of the others, plus a drift of its own in each sequence.
Each gap gets an exact GP of that form, on the frames around it and the stretches that most resemble it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from latentmotion.core.padding import pad_rows
from latentmotion.core.threads import one_blas_thread
from latentmotion.gp.gap_regression import MOST_INPUTS, TRAINING_FRAMES, Covariance, Points, predict_gap, tune
from latentmotion.gp.numerics import in_float64
from latentmotion.gp.rigid import rigid_form
from latentmotion.gp.statistics import column_patterns

_STRETCH = 8  # frames that are chosen together, so that the drift can be told from noise
_MARGIN = 32  # frames on each side of a gap that are always used
_WINDOW = 128  # gaps that begin this close share a regression
_MOST_PREDICTORS = MOST_INPUTS // 3  # each is seen before, at and after the frame
_MOST_EXAMPLES = 8192
_LATENT_SHARE = 0.2  # the latent space's largest weight where a bridge has other channels to go on


class Frames(NamedTuple):
    """Frames of sequences, end to end. `values` is complete: where not `seen`, it holds a first guess."""

    values: Float[np.ndarray, "n d"]
    seen: Bool[np.ndarray, "n d"]
    times: Float[np.ndarray, " n"]
    sequence: Int[np.ndarray, " n"]


@in_float64
def bridge_gaps(frames: Frames, n_new: int, markers: np.ndarray | None = None) -> np.ndarray:
    """The mean and variance of the first `n_new` frames, which are one sequence; the rest serve as examples.

    `markers` has the three columns of each point in space, in one unit and not centred. Seen entries get
    variance 0. Entries that no example speaks of keep their guess, with infinite variance.
    """
    result = np.array([frames.values[:n_new], np.where(frames.seen[:n_new], 0.0, np.inf)])
    markers = np.empty((0, 3), int) if markers is None else markers
    gaps = np.diff(frames.times[:n_new])
    step = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1.0
    frames = frames._replace(values=frames.values.copy(), times=frames.times / step)
    # A guess is good enough to predict from where it spans two frames at most.
    trusted = ~ndimage.binary_opening(~frames.seen, np.ones((3, 1), bool))
    neighbours, jobs = _neighbours(frames), []
    for columns in _lost_together(frames.seen[:n_new], markers):
        usable = np.flatnonzero(frames.seen[:, columns].all(axis=1))
        if len(usable) > 2:
            bridge = _Bridge(frames, neighbours, markers, columns, usable)
            jobs += [(bridge, rows) for rows in _windows(np.flatnonzero(~frames.seen[:n_new, columns[0]]))]
    with one_blas_thread():
        for bridge, rows in sorted(jobs, key=lambda job: len(job[1])):
            place = np.ix_(rows, bridge.columns)
            result[0][place], result[1][place] = bridge.across(rows, trusted)
            if not frames.seen[rows].any():  # Lost frames must not cost a longer gap all its predictors.
                frames.values[place], trusted[place] = result[0][place], True
    return result


def _lost_together(seen: np.ndarray, markers: np.ndarray) -> list[np.ndarray]:
    """Groups of columns with the same gaps. A marker stands alone, unless lost only with whole frames."""
    group = column_patterns(seen)
    partly = np.sum(~seen[seen.any(axis=1)], axis=0) > 0
    for number, columns in enumerate(markers):
        if partly[columns].all() and len(set(group[columns])) == 1:
            group[columns] = -1 - number
    return [np.flatnonzero(group == number) for number in np.unique(group[~seen.all(axis=0)])]


def bridged(latent: np.ndarray, rows: np.ndarray, times: np.ndarray, examples: Frames) -> np.ndarray:
    """A latent space's mean and variance for one sequence, blended with a bridge in the gaps of `rows`."""
    seen = ~np.isnan(rows)
    if seen.all():
        return latent
    new = Frames(np.where(seen, rows, latent[0]), seen, times, np.full(len(rows), -1))
    frames = Frames(*map(np.concatenate, zip(new, examples, strict=True)))
    return np.where(seen, latent, _blend(bridge_gaps(frames, len(rows)), latent, seen))


def _blend(bridge: np.ndarray, latent: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Two answers for a sequence, each a mean and a variance, as one.

    The surer answer weighs more. A variational variance is about half the squared error, where the bridge's
    is about right. Where the bridge has seen the channel in this sequence, and other channels in the frame,
    the latent space gets a small share at most.
    """
    (mean, variance), latent_variance = bridge, 2 * latent[1]
    informed = seen.any(axis=0) & seen.any(axis=1, keepdims=True) & np.isfinite(variance)
    variance = np.clip(variance, 1e-30, 1e30)
    share = np.minimum(1 / (1 + (latent_variance / variance) ** 2), np.where(informed, _LATENT_SHARE, 1.0))
    return np.array([mean + share * (latent[0] - mean), (1 - share) * variance + share * latent_variance])


def choose_examples(values: np.ndarray, seen: np.ndarray, times: list[np.ndarray]) -> Frames:
    """The training frames that a model keeps: all of them, or evenly spaced stretches."""
    sequence = np.repeat(np.arange(len(times)), [len(stamps) for stamps in times])
    stretch = np.arange(len(values)) // (8 * _STRETCH)
    stride = -(-len(values) // _MOST_EXAMPLES)
    if stride > 1:
        sequence = np.cumsum(np.diff(sequence + stretch, prepend=0) > 0)
    return Frames(*(part[stretch % stride == 0] for part in (values, seen, np.concatenate(times), sequence)))


def _neighbours(frames: Frames) -> Int[np.ndarray, "3 n"]:
    """Each frame, and those about two steps of the slowest sequence before and after it."""
    pieces = np.split(frames.times, np.flatnonzero(np.diff(frames.sequence)) + 1)
    step = max((np.median(np.diff(stamps)) for stamps in pieces if len(stamps) > 1), default=1.0)
    first, places = 0, []
    for stamps in pieces:
        wanted = stamps + step * np.array([[-2], [0], [2]])
        places.append(first + np.interp(wanted, stamps, np.arange(len(stamps))).round().astype(int))
        first += len(stamps)
    return np.hstack(places)


class _Form(NamedTuple):
    """One way to pose a gap's regression: centred inputs of mean square 1, and outputs less a base."""

    points: Points
    outputs: np.ndarray
    queries: Points
    base: np.ndarray  # at the queries


class _Bridge:
    """Fills the gaps of one group of columns, and keeps the settings that it tunes for them."""

    def __init__(
        self,
        frames: Frames,
        neighbours: np.ndarray,
        markers: np.ndarray,
        columns: np.ndarray,
        usable: np.ndarray,
    ) -> None:
        self.frames, self.neighbours, self.markers = frames, neighbours, markers
        self.columns, self.usable = columns, usable
        self.closeness, self.weights = _predictor_weights(
            frames.values[usable[:: len(usable) // 4096 + 1]], columns
        )
        self.tuned: dict[tuple[int, int], tuple[int, Covariance]] = {}

    def across(self, rows: np.ndarray, trusted: np.ndarray) -> np.ndarray:
        """The mean and variance in these rows, from the `trusted` entries of other columns."""
        present, usable = self._sources(rows, trusted)
        predictors = np.flatnonzero(present)
        predictors = predictors[np.argsort(-self.closeness[predictors], kind="stable")[:_MOST_PREDICTORS]]
        ranked = _by_usefulness(self.frames, predictors, self.weights[predictors], rows, usable)
        forms = list(self._forms(ranked[:TRAINING_FRAMES], rows, predictors, present))
        # Losing a few more predictors changes little, but losing most of them calls for other settings.
        thirds_left = np.ceil(3 * self.closeness[present].sum() / (self.closeness.sum() + 1e-9))
        kind = len(forms), int(thirds_left)
        if kind not in self.tuned:
            losses, covariances = zip(*(tune(form.points, form.outputs) for form in forms), strict=True)
            best = int(np.argmin(losses))
            self.tuned[kind] = best, covariances[best]
        best, covariance = self.tuned[kind]
        points, outputs, queries, base = forms[best]
        mean, variance = predict_gap(covariance, points, outputs, queries)
        return np.array([base + mean, variance])

    def _sources(self, rows: np.ndarray, trusted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which columns to predict from, and the frames that have them. They may cost half of the frames."""
        is_example = self.frames.sequence[self.usable] != self.frames.sequence[rows[0]]
        usable = self.usable[is_example | (np.abs(self.usable - rows.mean()) < _MOST_EXAMPLES + len(rows))]
        present = trusted[self.neighbours[:, rows]].all(axis=(0, 1)) & (self.closeness > 0)
        whole, kept = trusted[self.neighbours[:, usable]].all(axis=0), np.ones(len(usable), bool)
        for column in np.argsort(-self.closeness, kind="stable"):
            if present[column] and not whole[:, column].all():
                present[column] = (kept & whole[:, column]).sum() > max(len(usable) / 2, 2)
                kept &= whole[:, column] | ~present[column]
        return present, usable[kept]

    def _forms(
        self, known: np.ndarray, rows: np.ndarray, predictors: np.ndarray, present: np.ndarray
    ) -> Iterator[_Form]:
        """The columns as they are and, for a marker, relative to its neighbours."""
        values = self.frames.values[self.neighbours[:, np.concatenate([known, rows])]]
        inputs = np.hstack(values[..., predictors] * self.weights[predictors])
        yield self._form(known, rows, inputs, np.zeros((len(inputs), 1)))
        own = [marker for marker in self.markers if np.array_equal(np.sort(marker), self.columns)]
        others = self.markers[present[self.markers].all(axis=1)]
        if own and len(others) >= 3:
            inputs, estimate = rigid_form(values, own[0], others, len(known), _MOST_PREDICTORS // 3)
            yield self._form(known, rows, inputs, estimate[:, np.argsort(own[0])])

    def _form(self, known: np.ndarray, rows: np.ndarray, inputs: np.ndarray, base: np.ndarray) -> _Form:
        """`inputs` and `base` have a row for each of `known` and then of `rows`."""
        both, n_known = np.concatenate([known, rows]), len(known)
        inputs = inputs - inputs[:n_known].mean(axis=0)
        inputs /= np.sqrt(np.sum(inputs[:n_known] ** 2) / n_known) + 1e-300
        whole = pad_rows(inputs.T, MOST_INPUTS).T, self.frames.times[both, None], self.frames.sequence[both]
        points, queries = (
            Points(*(part[:n_known] for part in whole)),
            Points(*(part[n_known:] for part in whole)),
        )
        outputs = self.frames.values[np.ix_(known, self.columns)] - base[:n_known]
        level = outputs.mean(axis=0)
        return _Form(points, outputs - level, queries, base[n_known:] + level)


def _predictor_weights(values: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's strongest correlation with one of `columns`, and that over its spread."""
    spread = np.maximum(values.std(axis=0), 1e-9)
    scores = (values - values.mean(axis=0)) / spread
    closeness = np.abs(scores.T @ scores[:, columns] / len(scores)).max(axis=1) * (spread > 1e-9)
    closeness[columns] = 0
    return closeness, closeness / spread


def _windows(lost: np.ndarray) -> list[np.ndarray]:
    """Each run of lost frames; runs of one or two that lie together are joined."""
    windows: list[list[np.ndarray]] = []
    for run in np.split(lost, np.flatnonzero(np.diff(lost) > 1) + 1):
        if windows and max(len(run), len(windows[-1][-1])) <= 2 and run[-1] - windows[-1][0][0] <= _WINDOW:
            windows[-1].append(run)
        else:
            windows.append([run])
    return [np.concatenate(runs) for runs in windows]


def _by_usefulness(
    frames: Frames, predictors: np.ndarray, weights: np.ndarray, rows: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """The gap's neighbours, then in turn the stretches that are most like each part of the gap."""
    same = frames.sequence[usable] == frames.sequence[rows[0]]
    distance = np.where(same, np.maximum(rows[0] - usable, usable - rows[-1]), np.inf)
    if not len(predictors):
        return usable[np.argsort(distance, kind="stable")]
    picks = rows[:: len(rows) // 32 + 1], usable[::_STRETCH]
    probes, middles = (frames.values[np.ix_(some, predictors)] * weights for some in picks)
    unlike = (middles**2).sum(axis=1) - 2 * probes @ middles.T
    rank = unlike.argsort(axis=1).argsort(axis=1).min(axis=0)
    rank = rank[np.minimum((np.arange(len(usable)) + _STRETCH // 2) // _STRETCH, len(rank) - 1)]
    return usable[np.argsort(np.where(distance <= _MARGIN, -1, rank), kind="stable")]
