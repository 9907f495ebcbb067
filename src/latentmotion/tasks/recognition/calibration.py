"""What evidence is worth, learned from examples that a reader was not trained on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from latentmotion.tasks.recognition.blend import Blend, Scores
from latentmotion.tasks.recognition.examples import Example
from latentmotion.tasks.recognition.reader import Evidence

# The share of held-out familiar movements that may be called unknown.
_FALSE_ALARMS = 0.03
_NO_LIMIT = -1e9
_ROWS_PER_CLIP = 12
# Ages, in typical actions, at which weights and limits are set. Nothing is called unknown before the second.
_KNOTS = np.array([0.0, 0.15, 0.4, 1.0])
THRESHOLDS = 1 - np.geomspace(0.7, 1e-4, 90)
# A threshold's own claim counts as so many clips beside those that were held out.
_CLAIM_WEIGHT = 5


class Answers(NamedTuple):
    """For each step: the probabilities, whether it is unfamiliar, and whether the first action is over."""

    probabilities: Float[np.ndarray, "steps classes"]
    unknown: Bool[np.ndarray, " steps"]
    later: Bool[np.ndarray, " steps"]


class Trial(NamedTuple):
    """Held-out evidence, with the true action at each step."""

    evidence: Evidence
    labels: Int[np.ndarray, " steps"]


@dataclass(frozen=True, eq=False)
class OpeningReading:
    """Reads all steps so far as one action.

    Attributes:
        log_priors: The chance of any one cut of each action: it rises with how common the action is, and
            falls with how long it lasts.
        usual_fit: The middle and the spread of the best action's mean log likelihood.
        limits: At the blend's knots, the winning score below which a movement is unknown.
    """

    blend: Blend
    log_priors: Float[np.ndarray, " classes"]
    usual_fit: tuple[float, float]
    limits: Float[np.ndarray, " knots"]

    def __call__(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and whether the movement is unknown, at each step."""
        probabilities, best = self.blend(self._scores(evidence))
        unfamiliar = best < np.interp(evidence.age, self.blend.knots, self.limits)
        return probabilities, unfamiliar & (evidence.age >= self.blend.knots[1])

    def _scores(self, evidence: Evidence) -> Scores:
        values = np.empty((4, *evidence.pooled.shape))
        values[:3], values[3] = (evidence.pooled, evidence.ordered, evidence.current), self.log_priors
        # The pooled scores estimate 1 for the right action, so a best score of a half is middling.
        middle, spread = self.usual_fit
        signs = [8 * (0.5 - evidence.pooled.max(axis=1)), (middle - evidence.ordered.max(axis=1)) / spread]
        return Scores(values, evidence.age, np.array(signs).T)

    @classmethod
    def fit(cls, clips: list[Trial], labels: np.ndarray, lengths: np.ndarray) -> OpeningReading:
        log_priors = np.log(np.bincount(labels) ** 2 / np.bincount(labels, lengths))
        blend = Blend.usual(1 + _KNOTS * np.median(lengths), [8.0, 0.3, 0.05, 0.3], n_signs=2)
        reading = cls(
            blend, log_priors - log_priors.mean(), (0.0, -_NO_LIMIT), np.full(len(_KNOTS), _NO_LIMIT)
        )
        if not clips:
            return reading
        cuts = _gather([_cuts(trial) for trial in clips])
        low, middle, high = np.quantile(cuts.evidence.ordered.max(axis=1), [0.16, 0.5, 0.84]).tolist()
        reading = replace(reading, usual_fit=(middle, (high - low) / 2 + 1e-3))
        reading = replace(reading, blend=blend.refit(reading._scores(cuts.evidence), cuts.labels, len(clips)))
        best = np.array([reading._best_at_knots(trial.evidence) for trial in clips])
        return replace(reading, limits=np.array([_lower_limit(scores, len(clips)) for scores in best.T]))

    def _best_at_knots(self, evidence: Evidence) -> np.ndarray:
        """A clip's last step stands in at the last knot, and at any other that it does not reach."""
        ages = np.minimum(np.append(self.blend.knots[:-1], np.inf), len(evidence.age))
        scores = self._scores(evidence.at(ages.astype(int) - 1))
        return self.blend(scores._replace(ages=self.blend.knots))[1]


@dataclass(frozen=True, eq=False)
class StreamReading:
    """Reads the action under way, whatever came before. A recent fit below `limit` is unknown."""

    blend: Blend
    limit: float

    def __call__(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        return self.blend(self._scores(evidence))[0], evidence.recent_fit < self.limit

    @staticmethod
    def _scores(evidence: Evidence) -> Scores:
        return Scores(evidence.current[None], evidence.age, np.empty((len(evidence.age), 0)))

    @classmethod
    def fit(cls, streams: list[Trial], n_clips: int) -> StreamReading:
        blend = Blend.usual(np.ones(1), [0.4], n_signs=0)
        if not streams:
            return cls(blend, _NO_LIMIT)
        evidence, labels = _gather(streams)
        return cls(
            blend.refit(cls._scores(evidence), labels, n_clips), _lower_limit(evidence.recent_fit, n_clips)
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns evidence into answers.

    A recording is read as one action from its first step, which is the sharper reading, until that action has
    plainly given way to another. From then on it is read as a stream.

    Attributes:
        most_dissent, longest: The dissent and the age past which the first action is over.
        risks: For each of `THRESHOLDS`, the share of wrong labels among those committed on first reaching it.
    """

    opening: OpeningReading
    stream: StreamReading
    most_dissent: float
    longest: float
    risks: Float[np.ndarray, " thresholds"]

    @classmethod
    def fit(cls, clips: list[Trial], streams: list[Trial], examples: list[Example]) -> Calibration:
        """From held-out single actions and held-out streams of them. With none, usual values stand."""
        labels, lengths = np.array([(example.label, len(example.signals)) for example in examples]).T
        opening, typical = OpeningReading.fit(clips, labels, lengths), np.median(lengths)
        dissent = max((trial.evidence.dissent[-1] for trial in clips), default=np.inf)
        # Long recordings teach the stream reading its true transitions, and where they begin is arbitrary.
        uncut = np.mean([len(example.before) > 0 for example in examples]) > 0.5
        return cls(
            opening,
            StreamReading.fit(streams, len(clips)),
            most_dissent=float(1 + np.clip(dissent, 0.15 * typical, 0.4 * typical)),
            longest=float(opening.blend.knots[2] if uncut else 2 * lengths.max()),
            risks=first_commitment_risks([(*opening(evidence), truth[0]) for evidence, truth in clips]),
        )

    def answer(self, evidence: Evidence) -> Answers:
        later = (evidence.dissent > self.most_dissent) | (evidence.age > self.longest)
        if later[0]:  # Both causes only grow, so every step is later.
            return Answers(*self.stream(evidence), later)
        probabilities, unknown = self.opening(evidence)
        if later[-1]:
            probabilities[later], unknown[later] = self.stream(evidence.at(later))
        return Answers(probabilities, unknown, later)

    def threshold(self, error_rate: float) -> float:
        """The lowest probability at which first labels are wrong no more often; infinite if there is none."""
        return float(THRESHOLDS[self.risks <= error_rate].min(initial=np.inf))


def _cuts(trial: Trial) -> Trial:
    """As many steps from every clip, more of them early."""
    steps = (np.linspace(0.1, 1, _ROWS_PER_CLIP) ** 1.5 * (len(trial.labels) - 1)).round().astype(int)
    return Trial(trial.evidence.at(steps), trial.labels[steps])


def _gather(trials: list[Trial]) -> Trial:
    evidence, labels = zip(*trials, strict=True)
    return Trial(Evidence.join(list(evidence)), np.concatenate(labels))


def _lower_limit(scores: np.ndarray, n_clips: int) -> float:
    """A low quantile, moved out as Student's t is from the normal, since few clips understate a tail."""
    middle, low = np.quantile(scores, [0.5, _FALSE_ALARMS])
    widening = special.stdtrit(max(n_clips / 2, 1), _FALSE_ALARMS) / special.ndtri(_FALSE_ALARMS)
    return float(middle - (middle - low) * widening * np.sqrt(1 + 1 / n_clips))


def first_commitment_risks(clips: list[tuple[np.ndarray, np.ndarray, int]]) -> np.ndarray:
    """From each held-out clip's probabilities, unknown steps and true action."""
    committed, wrong = np.zeros((2, len(THRESHOLDS)))
    for probabilities, unknown, label in clips:
        surest = np.maximum.accumulate(np.where(unknown, 0, probabilities.max(axis=1)))
        first = np.searchsorted(surest, THRESHOLDS)
        committed += first < len(surest)
        wrong += np.append(probabilities.argmax(axis=1) != label, False)[first]
    counts = committed + _CLAIM_WEIGHT
    risks = (wrong + _CLAIM_WEIGHT * (1 - THRESHOLDS)) / counts
    # The lowest of many thresholds that passes is likely to have been lucky, hence a margin.
    return risks + np.sqrt(risks * (1 - risks) / counts) / 2
