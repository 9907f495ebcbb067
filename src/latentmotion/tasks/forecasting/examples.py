"""Training examples: cuts of the clips, varied in speed, size and style as other people would vary them."""

from __future__ import annotations

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from latentmotion.core.padding import pad_rows, padded_size
from latentmotion.tasks.forecasting.history import Numbers, Past, PastReader
from latentmotion.tasks.forecasting.movements import LONGEST_REST, N_FOLDS, UNKNOWN, Movements

BATCH = 128
REST_BATCH = 32  # So many of a batch's examples also teach the rest of the movement.
PAST_THE_END = 0.02  # The weight of "the body stays where the clip ended", which is only a guess.
N_TARGETS = 12

# Shares of the examples.
_BACKWARDS = 0.15
_JOINED = 0.1  # Some other movement came before, as in a stream.
_BEGUN_LATE = 0.1
_JITTERY = 0.25  # As with a noisier sensor, or with gaps that were filled in.
_TOLD = 0.3
# Sizes of the variations, between people. Most shrink where takes are closer than people are.
_BETWEEN_PEOPLE = 0.25
_TEMPO = 0.25
_JITTER = 0.25
_SIZE = 0.1
_AXIS_GAIN = 0.15
_OFFSET = 0.3
_MIXING = 0.3


class Targets(NamedTuple):
    """Displacements of the code at some steps of a span, and how much each counts."""

    steps: Int[Array, " targets"]
    moves: Float[Array, "batch targets code"]
    weights: Float[Array, "batch targets"]


class Batch(NamedTuple):
    past: Past
    backwards: Bool[Array, " batch"]
    action: Int[Array, " batch"]
    told: Int[Array, " batch"]
    horizon: Targets
    rest: Targets
    remaining: Float[Array, " rest_batch"]


class _Cuts(NamedTuple):
    row: Int[Array, " batch"]
    time: Float[Array, " batch"]
    speed: Float[Array, " batch"]  # Rows a step; negative when the clip is played backwards.


class Examples(eqx.Module):
    """The training steps, padded to one of a few sizes, and which of them each member may learn from."""

    states: Float[Numbers, "steps state"]
    clip: Int[Numbers, "steps 2"]
    movement: Int[Numbers, "steps 2"]
    action: Int[Numbers, " steps"]
    n_steps: Int[Numbers, ""]
    rows: Int[Numbers, "members steps"]
    n_rows: Int[Numbers, " members"]
    trust: Float[Numbers, "members steps"]  # The share of a step's features that were seen; 0 if held out.
    novelty: Float[Numbers, ""]
    to_state: Float[Numbers, "code state"]  # How a change of the code moves the latent point and the code.

    @classmethod
    def create(cls, movements: Movements, to_state: np.ndarray, *, hold_out: bool) -> Examples:
        n_steps = len(movements.states)
        size = padded_size(n_steps, 4096)
        allowed = [~(movements.held_out_by(member) & hold_out) for member in range(N_FOLDS)]
        seen = 1 - np.isnan(movements.features).mean(axis=1, dtype=np.float32)
        return cls(
            states=pad_rows(movements.states, size),
            clip=pad_rows(movements.clip, size),
            movement=pad_rows(movements.movement, size),
            action=pad_rows(movements.action, size),
            n_steps=np.array(n_steps, np.int32),
            rows=np.array([pad_rows(np.flatnonzero(mask), size) for mask in allowed], np.int32),
            n_rows=np.sum(allowed, axis=1, dtype=np.int32),
            trust=np.array([pad_rows(seen * mask, size) for mask in allowed]),
            novelty=np.array(_novelty(movements, len(to_state)), np.float32),
            to_state=to_state,
        )

    def draw(
        self, member: Int[Array, ""], key: PRNGKeyArray, reader: PastReader, spans: tuple[int, int]
    ) -> Batch:
        """One member's minibatch; `spans` has the number of steps in the horizon and in the rest."""
        n_code = len(self.to_state)
        # One draw, since each call of the generator is slow to compile.
        numbers = jax.random.uniform(key, (BATCH + n_code + 1, max(2 * n_code + 12, N_TARGETS)))
        dice, style, mixing = numbers[:BATCH, :12].T, numbers[:BATCH, 12:], numbers[BATCH:-1, :n_code]
        row = self.rows[member, (dice[0] * self.n_rows[member]).astype(int)]
        tempo = jnp.exp(_TEMPO * self.novelty**0.25 * (2 * dice[1] - 1))
        speed = jnp.where(dice[2] < _BACKWARDS * self.novelty**2, -tempo, tempo)
        cuts = _Cuts(row, jnp.clip(row + dice[3] - 0.5, *self.clip[row].T), speed)
        vary = _Style.of(reader, self.novelty * 2 * dice[9], dice[4], style[:, : 2 * n_code], mixing)

        past = self._past(cuts, reader.lags, dice[5:8])
        code = past.states[..., reader.n_latent :]
        varied = vary.poses(code) + _jitter(reader, dice[10], style[:, :n_code])
        past = past._replace(states=past.states + (varied - code) @ self.to_state)
        horizon_steps, rest_steps = (_some_steps(n, numbers[-1, :N_TARGETS]) for n in spans)
        first = _Cuts(*(part[:REST_BATCH] for part in cuts))
        remaining = jnp.minimum(_steps_to(self.movement[first.row], first, ahead=True), LONGEST_REST)
        horizon = self._targets(member, cuts, horizon_steps, horizon_steps + 1.0, vary)
        rest = self._targets(
            member, first, rest_steps, remaining[:, None] * (rest_steps + 1) / spans[1], vary
        )
        action = self.action[row]
        return Batch(
            past, speed < 0, action, jnp.where(dice[8] < _TOLD, action, UNKNOWN), horizon, rest, remaining
        )

    def _at(self, times: Float[Array, "batch times"]) -> Float[Array, "batch times state"]:
        below = jnp.floor(times)
        share, rows = (times - below)[..., None], below.astype(int)
        earlier, later = (jnp.take(self.states, rows + i, axis=0, mode="clip") for i in (0, 1))
        return earlier + share * (later - earlier)

    def _past(self, cuts: _Cuts, lags: Int[Numbers, " lags"], dice: Float[Array, "3 batch"]) -> Past:
        age = _steps_to(self.clip[cuts.row], cuts, ahead=False)
        age = jnp.where(dice[0] > 1 - _BEGUN_LATE, jnp.minimum(age, jnp.floor(lags[-1] * dice[1] ** 2)), age)
        joined, speed = dice[0] < _JOINED, cuts.speed[:, None]
        own = cuts.time[:, None] - speed * jnp.minimum(lags, age[:, None])
        other = dice[2, :, None] * self.n_steps - speed * lags
        times = jnp.where(joined[:, None] & (lags > age[:, None]), other, own)
        return Past(self._at(jnp.clip(times, 0, self.n_steps - 1)), jnp.where(joined, jnp.inf, age))

    def _targets(self, member: Array, cuts: _Cuts, steps: Array, ahead: Array, vary: _Style) -> Targets:
        times = cuts.time[:, None] + cuts.speed[:, None] * ahead
        bounds = self.clip[cuts.row]
        inside = jnp.clip(times, bounds[:, :1], bounds[:, 1:])
        code = self._at(jnp.column_stack([cuts.time, inside]))[..., -len(self.to_state) :]
        weights = jnp.where(jnp.abs(times - inside) < 0.01, 1, PAST_THE_END)
        trust = self.trust[member, jnp.round(inside).astype(int)]
        return Targets(steps, vary.moves(code[:, 1:] - code[:, :1]), weights * trust)


def _novelty(movements: Movements, n_code: int) -> float:
    """How far a pose is from the nearest in another fold: about 1 between people, less between takes."""
    rows = np.linspace(0, len(movements.states) - 1, min(len(movements.states), 3000)).astype(int)
    code, fold = movements.states[rows, -n_code:], movements.fold[rows]
    squares = np.sum(code**2, axis=1)
    apart = np.where(fold[:, None] == fold, np.inf, squares[:, None] + squares - 2 * code @ code.T)
    distance = np.sqrt(max(np.median(apart.min(axis=1)), 0) / (squares.mean() + 1e-12))
    return float(np.clip(distance / _BETWEEN_PEOPLE, 0.25, 1.25))


def _jitter(
    reader: PastReader, dice: Float[Array, " batch"], numbers: Float[Array, "batch code"]
) -> Float[Array, "batch lags code"]:
    """White noise for some examples. Each lag borrows the uniform `numbers` of another example."""
    size = _JITTER * jnp.maximum(1 - dice / _JITTERY, 0) * reader.change_scale[0, reader.n_latent :].mean()
    others = (np.arange(BATCH)[:, None] + np.arange(1, len(reader.lags) + 1)) % BATCH
    return size[:, None, None] * np.sqrt(12) * (numbers[others] - 0.5)


def _steps_to(bounds: Int[Array, "batch 2"], cuts: _Cuts, *, ahead: bool) -> Float[Array, " batch"]:
    bound = jnp.where((cuts.speed > 0) == ahead, bounds[:, 1], bounds[:, 0])
    return jnp.abs((bound - cuts.time) / cuts.speed)


def _some_steps(n_steps: int, dice: Float[Array, " targets"]) -> Int[Array, " targets"]:
    """All steps of a short span, or one from each twelfth of a long one."""
    if n_steps <= N_TARGETS:
        return jnp.arange(n_steps)
    return jnp.minimum((jnp.arange(N_TARGETS) + dice) * n_steps / N_TARGETS, n_steps - 1).astype(int)


class _Style(NamedTuple):
    """A random affine map of the code for each example: another body, moving in its own way."""

    gain: Float[Array, "batch 1 code"]
    offset: Float[Array, "batch 1 code"]
    mixing: Float[Array, "code code"]
    strength: Float[Array, "batch 1 1"]

    @classmethod
    def of(cls, reader: PastReader, strength: Array, size: Array, per_axis: Array, mixing: Array) -> _Style:
        """From numbers that are uniform between 0 and 1."""
        size, per_axis, mixing = (np.sqrt(12) * (part - 0.5) for part in (size, per_axis, mixing))
        gain, offset = jnp.split(per_axis[:, None], 2, axis=-1)
        scale = reader.pose_scale[reader.n_latent :]
        # Few axes get no more of each other than many do.
        mixing *= _MIXING * jnp.sqrt(scale / scale.max() / max(len(scale), 32))
        strength = strength[:, None, None]
        gain = (1 + strength * _SIZE * size[:, None, None]) * (1 + strength * _AXIS_GAIN * gain)
        return cls(gain, strength * _OFFSET * offset * scale, mixing, strength)

    def moves(self, code: Float[Array, "batch times code"]) -> Float[Array, "batch times code"]:
        return code * self.gain[: len(code)] + self.strength[: len(code)] * (code @ self.mixing)

    def poses(self, code: Float[Array, "batch times code"]) -> Float[Array, "batch times code"]:
        return self.moves(code) + self.offset
