"""VAE-DMP's transition: a point attractor in latent space, pushed by a forcing term and by noise."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from latentmotion.core.networks import Network
from latentmotion.neural.batches import Spans
from latentmotion.neural.dynamics import Claim, Explanation, LatentModel, Plan, encoded_directly
from latentmotion.neural.forcing import Drive, Forced, State
from latentmotion.neural.gaussians import Gaussian

ALPHA, BETA, TAU, DT = 2.0, 0.5, 2.0, 0.5
"""The paper prints tau = 1/2, with which the system is unstable at this step."""
START_FRAMES = 5


class Attractor(Forced):
    """tau y' = alpha (beta (goal - z) - y) + f + noise and z' = y, in semi-implicit Euler steps.

    The model's frame encoder is the goal encoder.

    Attributes:
        start_encoder: From five frames to the first one's Gaussian and velocity.
        adapted: Whether the noise encoder also sees the force, the velocity and the goal, as the VTSFE
            paper proposes; Chen's sees only the last position.
    """

    gain: ClassVar[float] = DT**2 / TAU

    start_encoder: Network
    adapted: bool = eqx.field(static=True)

    def advance(self, state: State, goal: Any, push: Any) -> State:
        pull = ALPHA * (BETA * (goal - state.position) - state.velocity)
        velocity = state.velocity + DT / TAU * (pull + push)
        return State(state.position + DT * velocity, velocity)

    def _shown(self, state: State, goal: Any, force: Array) -> list[Array]:
        return [force, *state, goal] if self.adapted else [state.position]

    def begin(
        self, frames: Float[Array, "5 *batch features"]
    ) -> tuple[Gaussian, Float[Array, "*batch latent"]]:
        """The first frame's position and velocity."""
        output = self.start_encoder(jnp.concatenate(list(frames), axis=-1))
        position, velocity = jnp.split(output, [2 * len(self.log_noise_variance)], axis=-1)
        return Gaussian.from_output(position), velocity

    def to_encode(self, spans: Spans, plan: Plan) -> Int[Array, " n"]:
        goal = jnp.array([spans.length - 1])
        return jnp.append(goal, plan.positions(spans)[1:]) if self.corrects else goal

    def explain(self, encoded: Gaussian, spans: Spans, plan: Plan, key: PRNGKeyArray) -> Explanation:
        firsts = jnp.stack([spans.offset, 0] if plan.anchored else [spans.offset])
        frames = spans.values((np.arange(START_FRAMES)[:, None] + firsts).ravel())
        starts, velocities = self.begin(frames.reshape(START_FRAMES, len(firsts), *frames.shape[1:]))
        direct = Gaussian(
            *(jnp.concatenate([one, other[:1]]) for one, other in zip(starts, encoded, strict=True))
        )
        ends = encoded_directly(direct, jnp.append(firsts, spans.length - 1), spans, plan)

        start, later = State(starts.mean[:1], velocities[:1]), encoded.mean[1:] if self.corrects else None
        decoded, judged = self.through_window(start, encoded.mean[0], later, spans, plan, first=1)
        latents = self.spread(decoded.positions, decoded.noise.log_variance)
        claim = Claim(latents, plan.positions(spans)[1:], plan.n_noise_samples)
        return Explanation((*ends.claims, claim), ends.kl + judged.noise.kl().sum())


class Primitives(NamedTuple):
    """Movements as the attractor holds them. The system is linear, so a mixture of them is a movement too."""

    position: Float[np.ndarray, "movements latent"]
    velocity: Float[np.ndarray, "movements latent"]
    goal: Float[np.ndarray, "movements latent"]
    pushes: Float[np.ndarray, "movements steps latent"]

    def mixed(self, weights: Float[np.ndarray, "mixtures movements"]) -> Primitives:
        return Primitives(*(np.tensordot(weights, part, 1) for part in self))


@eqx.filter_jit
def imitate(model: LatentModel, takes: Float[Array, "movements span features"]) -> Primitives:
    """Each take's start and goal, and its forcing term plus the noise inferred along it."""
    attractor, frames = model.dynamics, takes.swapaxes(0, 1)
    encoded = Gaussian.from_output(model.encoder(frames)).mean
    position, velocity = attractor.begin(frames[:START_FRAMES])
    drive = Drive(attractor.forcing(frames, np.arange(len(frames) - 1)), frames[1:], encoded[1:])
    rollout = attractor.roll_out(
        State(position.mean, velocity), encoded[-1], drive, attractor.log_noise_variance
    )
    return Primitives(position.mean, velocity, encoded[-1], rollout.pushes.swapaxes(0, 1))  # type: ignore[arg-type]


def play(
    attractor: Attractor, primitives: Primitives, shift: Float[np.ndarray, " latent"] | float = 0.0
) -> Float[np.ndarray, "movements span latent"]:
    """Latent paths whose goal moves by `shift`.

    The attractor settles within ten steps, so a goal that jumped would jerk the body at the start. It glides
    on a minimum-jerk curve instead, and stops early enough for the path to arrive.
    """
    n_steps = primitives.pushes.shape[1]
    phase = np.minimum(np.arange(1, n_steps + 1) / (0.85 * n_steps), 1)
    glide = phase**3 * (10 - 15 * phase + 6 * phase**2)
    states = [State(primitives.position, primitives.velocity)]  # type: ignore[arg-type]
    for share, push in zip(glide, primitives.pushes.swapaxes(0, 1), strict=True):
        states.append(attractor.advance(states[-1], primitives.goal + share * shift, push))
    return np.stack([state.position for state in states], axis=1)
