"""What evidence is worth, learned from examples that a reader was not trained on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from latentmotion.tasks.recognition.blend import Blend, Scores
from latentmotion.tasks.recognition.reader import Evidence

# The share of familiar movements that may be called unknown.
_FALSE_ALARMS = 0.05
_ROWS_PER_CLIP = 12
# Ages, in typical actions, at which weights and limits are set. Nothing is called unknown before the second.
_KNOTS = np.array([0.0, 0.15, 0.4, 1.0])
THRESHOLDS = 1 - np.geomspace(0.7, 1e-4, 90)
# A threshold's own claim counts as so many clips beside those that were held out.
_CLAIM_WEIGHT = 5


class Answers(NamedTuple):
    """For each step: the actions' probabilities, whether it is unfamiliar, and whether the first action is over."""

    probabilities: Float[np.ndarray, "steps classes"]
    unknown: Bool[np.ndarray, " steps"]
    later: Bool[np.ndarray, " steps"]


class Trial(NamedTuple):
    """Held-out evidence, with the true action at each step."""

    evidence: Evidence
    labels: Int[np.ndarray, " steps"]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns evidence into answers.

    A recording is read as one action from its first step, which is the sharper reading, until that action has
    plainly given way to another. From then on it is read as a stream.

    Attributes:
        opening, stream: The blends of the two readings.
        opening_limits: At the opening blend's knots, the winning score below which a movement is unknown.
        stream_limit: The same for the recent fit of a stream.
        most_dissent, longest: The dissent and the age past which the first action is over.
        risks: For each of `THRESHOLDS`, the share of wrong labels among those committed on first reaching it.
    """

    opening: Blend
    stream: Blend
    opening_limits: Float[np.ndarray, " knots"]
    stream_limit: float
    most_dissent: float
    longest: float
    risks: Float[np.ndarray, " thresholds"]

    def answer(self, evidence: Evidence) -> Answers:
        later = (evidence.dissent > self.most_dissent) | (evidence.age > self.longest)
        if later[0]:  # Both causes only grow, so every step is later.
            return Answers(*self._of_stream(evidence), later)
        probabilities, unknown = _of_opening(self.opening, self.opening_limits, evidence)
        if later[-1]:
            probabilities[later], unknown[later] = self._of_stream(evidence.at(later))
        return Answers(probabilities, unknown, later)

    def _of_stream(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        probabilities, _ = self.stream(_stream_scores(evidence))
        return probabilities, evidence.recent_fit < self.stream_limit

    def threshold(self, error_rate: float) -> float:
        """The lowest probability at which first labels are wrong no more often; infinite if there is none."""
        return float(THRESHOLDS[self.risks <= error_rate].min(initial=np.inf))


def _opening_scores(evidence: Evidence) -> Scores:
    # The pooled scores estimate 1 for the right action, so a best score of a half is middling.
    oddness = 8 * (0.5 - evidence.pooled.max(axis=1))
    return Scores(np.array([evidence.pooled, evidence.ordered]), evidence.age, oddness)


def _stream_scores(evidence: Evidence) -> Scores:
    return Scores(evidence.current[None], evidence.age, np.zeros_like(evidence.age))


def _of_opening(blend: Blend, limits: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    probabilities, best = blend(_opening_scores(evidence))
    unfamiliar = best < np.interp(evidence.age, blend.knots, limits)
    return probabilities, unfamiliar & (evidence.age >= blend.knots[1])


def calibrate(clips: list[Trial], streams: list[Trial], lengths: np.ndarray) -> Calibration:
    """From held-out single actions and held-out streams of them. With none, usual values stand."""
    typical = float(np.median(lengths))
    opening, stream = Blend.usual(1 + _KNOTS * typical, [8.0, 0.4]), Blend.usual(np.ones(1), [0.4])
    limits, stream_limit, most_dissent = np.full(len(_KNOTS), -1e9), -1e9, typical / 2
    if clips:
        cuts = _gather([_cuts(trial) for trial in clips])
        opening = opening.refit(_opening_scores(cuts.evidence), cuts.labels, len(clips))
        limits = _opening_limits(opening, clips)
        dissent = max(trial.evidence.dissent[-1] for trial in clips)
        most_dissent = float(np.clip(dissent, 1 + 0.15 * typical, 1 + 0.4 * typical))
        steps = _gather(streams)
        stream = stream.refit(_stream_scores(steps.evidence), steps.labels, len(clips))
        stream_limit = _lower_limit(steps.evidence.recent_fit, len(clips))
    risks = _risks([(*_of_opening(opening, limits, evidence), labels[0]) for evidence, labels in clips])
    return Calibration(opening, stream, limits, stream_limit, most_dissent, 2.0 * lengths.max(), risks)


def _cuts(trial: Trial) -> Trial:
    """As many steps from every clip, more of them early."""
    steps = (np.linspace(0.1, 1, _ROWS_PER_CLIP) ** 1.5 * (len(trial.labels) - 1)).round().astype(int)
    return Trial(trial.evidence.at(steps), trial.labels[steps])


def _gather(trials: list[Trial]) -> Trial:
    evidence, labels = zip(*trials, strict=True)
    return Trial(Evidence.join(list(evidence)), np.concatenate(labels))


def _opening_limits(blend: Blend, clips: list[Trial]) -> np.ndarray:
    """A clip that has ended by a knot's age stands in with its last step, and the last knot takes all at theirs."""
    ages = np.append(blend.knots[:-1], np.inf)
    at_knots = []
    for evidence, _ in clips:
        steps = evidence.at(np.minimum(ages, len(evidence.age)).astype(int) - 1)
        at_knots.append(blend(_opening_scores(steps)._replace(ages=blend.knots))[1])
    return np.array([_lower_limit(scores, len(clips)) for scores in np.transpose(at_knots)])


def _lower_limit(scores: np.ndarray, n_clips: int) -> float:
    """The scores' low quantile, moved out as Student's t is from the normal, since few clips understate a tail."""
    middle, low = np.quantile(scores, [0.5, _FALSE_ALARMS])
    widening = special.stdtrit(max(n_clips / 2, 1), _FALSE_ALARMS) / special.ndtri(_FALSE_ALARMS)
    return float(middle - (middle - low) * widening * np.sqrt(1 + 1 / n_clips))


def _risks(clips: list[tuple[np.ndarray, np.ndarray, int]]) -> np.ndarray:
    committed, wrong = np.zeros((2, len(THRESHOLDS)))
    for probabilities, unknown, label in clips:
        surest = np.maximum.accumulate(np.where(unknown, 0, probabilities.max(axis=1)))
        first = np.searchsorted(surest, THRESHOLDS)
        committed += first < len(surest)
        wrong += np.append(probabilities.argmax(axis=1) != label, False)[first]
    return (wrong + _CLAIM_WEIGHT * (1 - THRESHOLDS)) / (committed + _CLAIM_WEIGHT)
