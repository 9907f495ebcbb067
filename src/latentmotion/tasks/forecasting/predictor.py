"""The whole fitted model, in the preprocessor's features and at its rate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from latentmotion.core.encoder import Encoded
from latentmotion.core.preprocessor import Prepared, Preprocessor
from latentmotion.tasks.forecasting.channel_gains import N_CHECKED, ChannelGains
from latentmotion.tasks.forecasting.ensemble import Answer, ForcingEnsemble
from latentmotion.tasks.forecasting.examples import BATCH
from latentmotion.tasks.forecasting.gaps import PoseFiller
from latentmotion.tasks.forecasting.held_out import HeldOut
from latentmotion.tasks.forecasting.history import Moments
from latentmotion.tasks.forecasting.horizon import frames_per_step
from latentmotion.tasks.forecasting.mixture import Mixture
from latentmotion.tasks.forecasting.movements import Movements
from latentmotion.tasks.forecasting.pose_code import PoseCode
from latentmotion.tasks.forecasting.residuals import N_STORED, PathResiduals
from latentmotion.tasks.forecasting.spread import N_CUTS, ForecastSpread, Signs

_SHARE_BY_FOLDS = 0.4


def _n_updates(n_rows: int, epochs: int | None) -> int:
    """By default, training grows with the square root of the data, and more slowly once it takes a while."""
    if epochs is None:
        affordable = np.clip(29 * np.sqrt(n_rows), 3000, 10_000)
        return int(np.clip(64 * np.sqrt(n_rows), 300, affordable))
    return max(5, round(epochs * n_rows / BATCH))


@dataclass(frozen=True, eq=False)
class PathPredictor:
    filler: PoseFiller
    ensemble: ForcingEnsemble
    spread: ForecastSpread
    residuals: PathResiduals
    temperature: float
    channel_gains: ChannelGains | None  # None where steps and features are the frames and channels.

    @classmethod
    def fit(
        cls,
        clips: Sequence[Encoded],
        actions: Sequence[Any],
        preprocessor: Preprocessor,
        *,
        n_steps: int,
        epochs: int | None,
        seed: int,
        verbose: bool | int,
    ) -> PathPredictor:
        """Train with one fold kept from each member, learn the uncertainty there, and go on with all data."""
        prepared = [clip.prepared for clip in clips]
        filler = PoseFiller.fit(prepared)
        paths = [filler.fill(clip.steps)[0] for clip in prepared]
        code = PoseCode.fit(paths, preprocessor.feature_units)
        states = [code.states(clip.step_latents, path) for clip, path in zip(clips, paths, strict=True)]
        movements = Movements.join(prepared, states, actions, seed)
        n_updates = _n_updates(len(movements.states), epochs)
        by_folds = round(_SHARE_BY_FOLDS * n_updates)

        ensemble = ForcingEnsemble.create(movements, code, n_steps, seed)
        ensemble = ensemble.trained(movements, hold_out=True, n_steps=by_folds, seed=seed, verbose=verbose)
        rng = np.random.default_rng(seed)
        many, some, few = (HeldOut.pick(ensemble, movements, n, rng) for n in (N_CUTS, N_STORED, N_CHECKED))
        poses = np.concatenate(paths)
        spread = ForecastSpread.fit(many, poses[many.cuts], n_steps=min(2 * n_updates, 1200), seed=seed)
        gains = _channel_gains(preprocessor, prepared, few, poses[few.cuts], spread)
        ensemble = ensemble.trained(
            movements, hold_out=False, n_steps=n_updates - by_folds, seed=seed + 1, verbose=verbose
        )
        return cls(filler, ensemble, spread, PathResiduals.collect(some), some.temperature(), gains)

    def forecast(
        self, moments: Moments, *, with_spread: bool
    ) -> tuple[Float[np.ndarray, "batch steps features"], Float[np.ndarray, "batch steps features"] | None]:
        """Displacements over the horizon, and their standard deviations."""
        ensemble = self.ensemble
        answer = ensemble.ask(moments.past(ensemble.reader.lags)).pooled()
        std = self.spread(Signs.of(ensemble, moments, answer, Answer.pooled)) if with_spread else None
        return ensemble.moves(answer.weights), std

    def mixture(self, moment: Moments, action: int | None, *, rest: bool) -> Mixture:
        """The distribution after one moment, over the horizon or for the `rest` of the movement."""
        ensemble, stored = self.ensemble, self.residuals
        past = moment.past(ensemble.reader.lags)
        actions = np.arange(ensemble.network.n_actions) if action is None else np.array([action])
        answer, span = ensemble.ask(past, actions, rest=rest), ensemble.span(rest)
        logits = answer.logits[:, 0, actions].astype(float)
        near = stored.nearest(ensemble.reader.outline(past)[0], actions)
        root_n = near.shape[1] ** 0.5
        return Mixture(
            span.basis,
            np.arange(1, span.n_steps + 1) / span.n_steps,
            ensemble.code,
            softmax(logits / self.temperature, axis=1).mean(axis=0),
            answer.weights.mean(axis=0),
            (stored.rest if rest else stored.horizon)[near] * (span.scale / root_n),
            answer.log_remaining.mean(axis=0),
            stored.log_remaining[near] / root_n,
        )


def _channel_gains(
    preprocessor: Preprocessor,
    clips: Sequence[Prepared],
    held_out: HeldOut,
    anchors: Float[np.ndarray, "cuts features"],
    spread: ForecastSpread,
) -> ChannelGains | None:
    if preprocessor.features.body is None and frames_per_step(preprocessor, None) == 1:
        return None
    ensemble, answer = held_out.ensemble, held_out.ask()
    signs = Signs.of(ensemble, held_out.moments, answer, held_out.by_stranger)
    forecasts = (
        (anchor + ensemble.moves(answer.weights[i]), spread(Signs(*(part[i : i + 1] for part in signs)))[0])
        for i, anchor in enumerate(anchors)
    )
    return ChannelGains.fit(preprocessor, clips, held_out.cuts, forecasts, ensemble.horizon.n_steps)
