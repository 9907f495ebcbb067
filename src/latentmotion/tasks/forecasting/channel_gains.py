"""The last correction of the spread, made in the user's own channels.

The spread of a joint's angles follows only roughly from that of the body's features, and the frames of a fast
input carry noise that the steps have lost. So held-out forecasts are taken all the way back to the frames.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from latentmotion.core.cursor import Cursor, Features
from latentmotion.core.preprocessor import Prepared, Preprocessor
from latentmotion.motion.matching import ChannelMatch
from latentmotion.tasks.forecasting.horizon import frames_per_step
from latentmotion.tasks.forecasting.spread import DEVIATIONS, LEVEL

N_CHECKED = 768
_N_TIMES = 6


@dataclass(frozen=True, eq=False)
class ChannelGains:
    """Factors on the spread: one for each training channel, times one for the time ahead, in steps."""

    by_channel: Float[np.ndarray, " channels"]
    times: Float[np.ndarray, " times"]
    by_time: Float[np.ndarray, " times"]

    @classmethod
    def fit(
        cls,
        preprocessor: Preprocessor,
        clips: Sequence[Prepared],
        cuts: Int[np.ndarray, " cuts"],
        forecasts: Iterator[tuple[Features, Features]],
        n_steps: int,
    ) -> ChannelGains:
        """From a mean and spread over `n_steps` at each of the rising `cuts`, which count across clips."""
        reach = n_steps - (preprocessor.start().steps_for(1) - 1)  # The last only cover the resampler's lag.
        times = np.geomspace(1 / max(frames_per_step(preprocessor, None), 1), max(reach, 1), _N_TIMES)
        ratios = np.full((len(cuts), _N_TIMES, preprocessor.n_channels), np.nan, np.float32)
        for i, (clip, frame, cursor) in enumerate(_cursors_at(preprocessor, clips, cuts)):
            recording, (mean, std) = clip.recording, next(forecasts)
            ahead = np.maximum(times * frames_per_step(preprocessor, recording.rate), 1).astype(int)
            ahead = ahead[frame + ahead < len(recording)]
            if len(ahead):
                miss = recording.values[frame + ahead] - cursor.extend(mean, ahead[-1])[ahead - 1]
                half = DEVIATIONS * cursor.extend_spread(mean, std, ahead[-1])[ahead - 1]
                columns = ChannelMatch.between(recording, preprocessor.layout).columns
                ratios[i, : len(ahead)] = (np.abs(miss) / np.where(half > 0, half, np.nan))[:, columns]
        ratios[ratios == 0] = np.nan  # Channels that never move say nothing about the others.
        by_channel = np.array([_gain(channel) for channel in ratios.transpose(2, 0, 1)])
        return cls(by_channel, times, np.array([_gain(at / by_channel) for at in ratios.transpose(1, 0, 2)]))

    def at(self, steps_ahead: np.ndarray, match: ChannelMatch) -> Float[np.ndarray, "frames channels"]:
        """The factors for a recording whose channels `match` those of training."""
        by_time = np.interp(steps_ahead, self.times, self.by_time)
        return np.outer(by_time, self.by_channel[np.argsort(match.columns)])


def _gain(ratios: np.ndarray) -> float:
    known = ratios[~np.isnan(ratios)]
    return float(np.quantile(known, LEVEL)) if len(known) >= 10 else 1.0


def _cursors_at(
    preprocessor: Preprocessor, clips: Sequence[Prepared], cuts: np.ndarray
) -> Iterator[tuple[Prepared, int, Cursor]]:
    """For each cut its clip, the newest frame, and a cursor that has seen the clip up to there."""
    first = 0
    for clip in clips:
        steps = cuts[(cuts >= first) & (cuts < first + len(clip.steps))] - first
        first += len(clip.steps)
        if not len(steps):
            continue
        recording, cursor, n_pushed = clip.recording, preprocessor.start(clip.recording), 0
        # Users stop at any frame between two steps, so the cuts take turns at them.
        n_between = np.maximum(np.diff(clip.frame_of_step, append=len(recording)), 1)
        for frame in clip.frame_of_step[steps] + steps % n_between[steps]:
            if frame >= n_pushed:
                new = recording[n_pushed : frame + 1]
                cursor.push(new.values, new.times)
                n_pushed = frame + 1
            yield clip, frame, cursor
