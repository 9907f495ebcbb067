"""DVBF's transition: a mixture of linear systems, driven by controls and by inferred process noise."""

from __future__ import annotations

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from latentmotion.core.networks import Network
from latentmotion.neural.batches import Spans
from latentmotion.neural.dynamics import Claim, Dynamics, Explanation, Plan
from latentmotion.neural.gaussians import LOG_VARIANCE_LIMIT, NARROW, Gaussian, normal_draws

START_FRAMES = 3
_WIDTH = 32
_NOISE_GAIN = 0.2

Latent = Float[Array, "*batch latent"]
Control = Float[Array, "*batch controls"]
Limits = Float[Array | np.ndarray, "2 latent"]


class LocallyLinear(Dynamics):
    """z' = A z + B u + C w, where A, B and C are mixed from a few matrices by weights that z and u give.

    Frames reach the inference networks through the model's frame encoder, as measurements of the state.

    Attributes:
        matrices: For each member of the mixture, the transposes of A - I, B and C stacked.
        mixer: From the state and the controls to the logits of the mixture.
        noise_encoder: From a measurement's surprise, the state and the controls to the Gaussian of w.
        start_encoder: From the first measurements to the Gaussian of the first w.
        start_decoder: From that w to the state at the last of those frames.
    """

    matrices: Float[Array | np.ndarray, "inputs matrices latent"]
    mixer: Network
    noise_encoder: Network
    start_encoder: Network
    start_decoder: Network

    @classmethod
    def create(
        cls, n_latent: int, n_controls: int, n_matrices: int, rng: np.random.Generator
    ) -> LocallyLinear:
        """It starts as a random walk whose filter follows the measurements closely."""
        eye, n_known = np.eye(n_latent), n_latent + n_controls
        matrices = 0.01 * rng.standard_normal((n_known + n_latent, n_matrices, n_latent))
        matrices[n_known:] += _NOISE_GAIN * eye[:, None]
        follow = np.pad(0.8 / _NOISE_GAIN * eye, ((0, n_known), (0, 0)))
        newest = np.pad(eye, (((START_FRAMES - 1) * n_latent, 0), (0, 0)))
        return cls(
            matrices.astype(np.float32),
            Network.plain((n_known, _WIDTH), [n_matrices], rng),
            Network.around(follow, [_WIDTH], rng, (0, -2)),
            Network.around(newest, [_WIDTH], rng, (0, NARROW)),
            Network.around(eye, [_WIDTH], rng),
        )

    def linearize(
        self, state: Latent, control: Control
    ) -> tuple[Latent, Float[Array, "*batch noise latent"]]:
        """A z + B u, and the transpose of C."""
        known = jnp.concatenate([state, control], axis=-1)
        mixed = jnp.einsum("...k,ikd->...id", jax.nn.softmax(self.mixer(known)), self.matrices)
        on_known, on_noise = jnp.split(mixed, [known.shape[-1]], axis=-2)
        return state + (known[..., None] * on_known).sum(axis=-2), on_noise

    def advance(self, state: Latent, control: Control, noise: Latent) -> Latent:
        expected, on_noise = self.linearize(state, control)
        return expected + (noise[..., None] * on_noise).sum(axis=-2)

    def observe(
        self, state: Latent, control: Control, measured: Latent, normal: Latent
    ) -> tuple[Latent, Gaussian]:
        """The next state, and the noise inferred from its measurement. `normal` draws that noise."""
        expected, on_noise = self.linearize(state, control)
        shown = jnp.concatenate([measured - expected, state, control], axis=-1)
        noise = Gaussian.from_output(self.noise_encoder(shown))
        return expected + (noise.draw(normal)[..., None] * on_noise).sum(axis=-2), noise

    def begin(self, measured: Float[Array, "3 *batch latent"], normal: Latent) -> tuple[Latent, Gaussian]:
        noise = Gaussian.from_output(self.start_encoder(jnp.concatenate(list(measured), axis=-1)))
        return self.start_decoder(noise.draw(normal)), noise

    def to_encode(self, spans: Spans, plan: Plan) -> Int[Array, " n"]:
        return plan.positions(spans)

    def explain(self, encoded: Gaussian, spans: Spans, plan: Plan, key: PRNGKeyArray) -> Explanation:
        """The bound along sampled rollouts."""
        positions = plan.positions(spans)[START_FRAMES - 1 :]
        (normal,) = normal_draws(key, [(len(positions), plan.n_samples, *encoded.mean.shape[1:])])
        first, first_noise = self.begin(encoded.mean[:START_FRAMES], normal[0])
        controls = jnp.repeat(spans.controls(positions[:-1])[:, None], plan.n_samples, axis=1)

        def step(state: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, tuple[Array, Gaussian]]:
            state, noise = self.observe(state, *inputs)
            return state, (state, noise)

        states, noise = jax.lax.scan(step, first, (controls, encoded.mean[START_FRAMES:], normal[1:]))[1]
        paths = jnp.concatenate([first[None], states]).swapaxes(0, 1)
        kl = jnp.concatenate([first_noise.kl()[None], noise.kl().mean(axis=1)])
        exact = Gaussian(paths, jnp.full_like(paths, -LOG_VARIANCE_LIMIT))
        return Explanation((Claim(exact, positions, 1),), jnp.sum(kl * spans.inside(positions)))


@eqx.filter_jit
def first_state(system: LocallyLinear, measured: Float[Array, " latent"]) -> Latent:
    """Later frames are not known yet, so the start network sees the first one held still."""
    return system.begin(jnp.tile(measured, (START_FRAMES, 1)), jnp.zeros_like(measured))[0]


@eqx.filter_jit
def run_filter(
    system: LocallyLinear,
    limits: Limits,
    state: Latent,
    controls: Control,
    measured: Latent,
) -> Float[Array, "steps latent"]:
    """Mean states. The control in row t acts between the last state and measurement t."""

    def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        state = jnp.clip(system.observe(state, *inputs, jnp.zeros_like(state))[0], *limits)
        return state, state

    return jax.lax.scan(step, state, (controls, measured))[1]


@eqx.filter_jit
def run_ahead(
    system: LocallyLinear, limits: Limits, state: Latent, controls: Control, noise: Latent
) -> Float[Array, "steps samples latent"]:
    """States without measurements, under the given noise."""

    def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        state = jnp.clip(system.advance(state, *inputs), *limits)
        return state, state

    return jax.lax.scan(step, state, (controls, noise))[1]
