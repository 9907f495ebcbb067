"""VTSFE's transition: the latent acceleration is a smooth forcing term plus noise."""

from __future__ import annotations

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from latentmotion.neural.batches import Spans
from latentmotion.neural.dynamics import Claim, Explanation, Plan, encoded_directly
from latentmotion.neural.forcing import Forced, State
from latentmotion.neural.gaussians import Gaussian


class Acceleration(Forced):
    """z[t] = 2 z[t-1] - z[t-2] + K (f[t-1] + noise), where K = dt² and dt = 0.5."""

    gain: ClassVar[float] = 0.25

    def advance(self, state: State, goal: Any, push: Any) -> State:
        velocity = state.velocity + self.gain * push
        return State(state.position + velocity, velocity)

    def _shown(self, state: State, goal: Any, force: Array) -> list[Array]:
        return [force, state.position - state.velocity, state.position]

    def _direct(self, spans: Spans, plan: Plan) -> Int[Array, " n"]:
        ends = np.array([0, spans.length - 1] if plan.anchored else [], np.int32)
        return jnp.append(plan.positions(spans)[:2], ends)

    def to_encode(self, spans: Spans, plan: Plan) -> Int[Array, " n"]:
        direct = self._direct(spans, plan)
        return jnp.append(direct, plan.positions(spans)[2:]) if self.corrects else direct

    def _prior_variance(self, plan: Plan) -> Float[np.ndarray, "steps 1 1 1"]:
        return (1 + np.arange(plan.window - 2, dtype=np.float32) * self.gain**2)[:, None, None, None]

    def _accumulated(self, noise: Gaussian) -> Gaussian:
        """Only means are carried, so each step's variance takes in K² times the earlier ones (Eq. 17)."""
        n_steps = len(noise.mean)
        carried = np.eye(n_steps, dtype=np.float32) + self.gain**2 * np.tri(n_steps, k=-1, dtype=np.float32)
        return Gaussian(noise.mean, jnp.log(jnp.tensordot(carried, jnp.exp(noise.log_variance), 1)))

    def explain(self, encoded: Gaussian, spans: Spans, plan: Plan, key: PRNGKeyArray) -> Explanation:
        direct = self._direct(spans, plan)
        ends = encoded_directly(encoded.at(slice(len(direct))), direct, spans, plan)
        first, second = starting_pairs(encoded.at(slice(2)), plan.n_start_samples, key)
        later = encoded.mean[len(direct) :] if self.corrects else None
        decoded, judged = self.through_window(
            State(second, second - first), None, later, spans, plan, first=2
        )

        positions = plan.positions(spans)[2:]
        latents = self.spread(decoded.positions, self._accumulated(decoded.noise).log_variance)
        kl = self._accumulated(judged.noise).kl(self._prior_variance(plan)).mean(axis=1)
        return Explanation(
            (*ends.claims, Claim(latents, positions, plan.n_noise_samples)),
            ends.kl + jnp.sum(kl * spans.inside(positions)),
            jnp.concatenate([first[None], second[None], judged.positions]).swapaxes(0, 1),
        )

    def dynamics_term(
        self, decoded: Float[Array, "paths window batch features"], spans: Spans, plan: Plan
    ) -> Scalar:
        """The decoded window should call for the same forces as the true one, up to the noise."""
        judge = jax.lax.stop_gradient(self) if plan.separated else self
        positions = plan.positions(spans)
        true = spans.frames(positions)
        decoded = jnp.where(true.seen > 0, decoded, true.values)
        change = judge.forcing.change(true.values, decoded, spans.offset, positions[2:] - 1)
        log_variance = judge.log_noise_variance + np.log(self._prior_variance(plan))
        cost = 0.5 * (change**2 * jnp.exp(-log_variance) + log_variance + np.log(2 * np.pi))
        return jnp.sum(cost.sum(axis=-1).mean(axis=1) * spans.inside(positions[2:]))


def starting_pairs(
    frames: Gaussian, n_each: int, key: PRNGKeyArray
) -> tuple[Float[Array, "pairs batch latent"], Float[Array, "pairs batch latent"]]:
    """Every pairing of `n_each` starts for two frames. A frame's first start is its mean."""
    starts = frames.mean[None]
    if n_each > 1:
        normal = jax.random.normal(key, (n_each - 1, *frames.mean.shape), jnp.float32)
        starts = jnp.concatenate([starts, frames.draw(normal)])
    return jnp.repeat(starts[:, 0], n_each, axis=0), jnp.tile(starts[:, 1], (n_each, 1, 1))
