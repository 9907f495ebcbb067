"""What VTSFE and VAE-DMP share: a second-order system pushed by a forcing term and by inferred noise."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from latentmotion.core.networks import Dense, elu, output_layer
from latentmotion.neural.batches import Spans
from latentmotion.neural.dynamics import Dynamics, Plan
from latentmotion.neural.gaussians import Gaussian

_UNITS_A_FRAME = 10
_BASES_A_FRAME = 50 / 70
_BASIS_WIDTH = 2.5


def gaussian_bases(span: int, n_bases: int) -> Float[np.ndarray, "span bases"]:
    """Evenly spaced Gaussians in time, scaled to sum to 1 at each frame."""
    distance = np.linspace(0, span, span)[:, None] - np.linspace(0, span, n_bases)
    bumps = np.exp(-(distance**2) / (2 * _BASIS_WIDTH**2))
    return (bumps / bumps.sum(axis=1, keepdims=True)).astype(np.float32)


class Forcing(eqx.Module):
    """Reads a span of frames, each position with a layer of its own, and weights Gaussian bases in time."""

    frame_weights: Float[Array | np.ndarray, "span features units"]
    frame_biases: Float[Array | np.ndarray, "span 1 units"]
    basis_weights: Float[Array | np.ndarray, "span units bases_by_latent"]
    basis_biases: Float[Array | np.ndarray, "bases latent"]

    @classmethod
    def create(
        cls, span: int, n_features: int, n_latent: int, rng: np.random.Generator, *, paper: bool
    ) -> Forcing:
        """Outside the paper's recipe, the force starts close to zero."""
        n_bases = max(round(span * _BASES_A_FRAME), 2)
        readers = np.stack([Dense.create(n_features, _UNITS_A_FRAME, rng).weight for _ in range(span)])
        mixer = Dense.create(span * _UNITS_A_FRAME, n_bases * n_latent, rng, gain=1 if paper else 0.05)
        return cls(
            readers,
            np.zeros((span, 1, _UNITS_A_FRAME), np.float32),
            mixer.weight.reshape(span, _UNITS_A_FRAME, -1),
            mixer.bias.reshape(n_bases, n_latent),
        )

    def _units(self, frames: Float[Array, "span batch features"]) -> Float[Array, "span batch units"]:
        return elu(frames @ self.frame_weights + self.frame_biases)

    def _weights(self, units: Float[Array, "span batch units"]) -> Float[Array, "batch bases latent"]:
        rows = units.swapaxes(0, 1).reshape(units.shape[1], -1)
        return (rows @ self.basis_weights.reshape(rows.shape[1], -1)).reshape(-1, *self.basis_biases.shape)

    def _in_time(
        self, weights: Float[Array, "batch bases latent"], times: Any
    ) -> Float[Array, "n batch latent"]:
        bases = jnp.asarray(gaussian_bases(len(self.frame_weights), len(self.basis_biases)))
        return jnp.einsum("tn,bnd->tbd", bases[times], weights)

    def __call__(
        self, frames: Float[Array, "span batch features"], times: Any
    ) -> Float[Array, "n batch latent"]:
        return self._in_time(self._weights(self._units(frames)) + self.basis_biases, times)

    def change(
        self,
        window: Float[Array, "window batch features"],
        replaced: Float[Array, "paths window batch features"],
        offset: Int[Array, ""],
        times: Any,
    ) -> Float[Array, "n paths batch latent"]:
        """How the force changes if the frames from `offset` on are replaced. Only their layers are run."""
        arrays = (self.frame_weights, self.frame_biases, self.basis_weights)
        readers, biases, mixer = (
            jax.lax.dynamic_slice_in_dim(array, offset, len(window)) for array in arrays
        )
        part = Forcing(readers, biases, mixer, self.basis_biases)
        n_paths, length, batch, _ = replaced.shape
        frames = (
            jnp.concatenate([window[None], replaced])
            .swapaxes(0, 1)
            .reshape(length, (n_paths + 1) * batch, -1)
        )
        units = part._units(frames).reshape(length, n_paths + 1, batch, -1)
        moved = (units[:, 1:] - units[:, :1]).reshape(length, n_paths * batch, -1)
        return self._in_time(part._weights(moved), times).reshape(len(times), n_paths, batch, -1)


class NoiseEncoder(eqx.Module):
    """Infers the noise that takes a state to the next frame, in units of the noise scale.

    Attributes:
        hidden: A layer on the frame, followed by what the transition shows of its state.
        output: The noise's mean and log-variance.
        correction: The logit of the share of the way to the frame's own encoding that the noise goes by
            itself, as in a Kalman filter. The paper's models have none.
    """

    hidden: Dense
    output: Dense
    correction: Float[Array | np.ndarray, " latent"] | None

    @classmethod
    def create(
        cls, n_inputs: int, n_latent: int, rng: np.random.Generator, *, paper: bool, corrects: bool
    ) -> NoiseEncoder:
        width = 32 if corrects else 200
        gain, bias = (1.0, [0, 0]) if paper else (0.1, [0, -2])
        return cls(
            Dense.create(n_inputs, width, rng),
            output_layer(width, [n_latent, n_latent], rng, gain=gain, bias=bias),
            np.zeros(n_latent, np.float32) if corrects else None,
        )


def initial_noise(n_latent: int, *, paper: bool) -> Float[np.ndarray, " latent"]:
    """The log-variance of the noise's prior at the start of training."""
    return np.full(n_latent, 0 if paper else -2, np.float32)


class State(NamedTuple):
    position: Float[Array, "*batch latent"]
    velocity: Float[Array, "*batch latent"]


class Rollout(NamedTuple):
    """The mean path after the start, the noise inferred on the way, and forcing plus mean noise."""

    positions: Float[Array, "steps *batch latent"]
    noise: Gaussian
    pushes: Float[Array, "steps *batch latent"]


class Drive(NamedTuple):
    """What a rollout reads at each step: the force, the frame to reach, and its encoding if that is used."""

    forces: Float[Array, "steps *batch latent"]
    frames: Float[Array, "steps batch features"]
    encoded: Float[Array, "steps batch latent"] | None


class Forced(Dynamics):
    """Subclasses give the transition, and what the noise encoder sees of the state."""

    gain: ClassVar[float]
    """How far a unit push moves the next position."""

    forcing: Forcing
    noise: NoiseEncoder
    log_noise_variance: Float[Array | np.ndarray, " latent"]

    def advance(self, state: State, goal: Any, push: Any) -> State:
        raise NotImplementedError

    def _shown(self, state: State, goal: Any, force: Array) -> list[Array]:
        raise NotImplementedError

    @property
    def corrects(self) -> bool:
        return self.noise.correction is not None

    def roll_out(self, start: State, goal: Any, drive: Drive, log_variance: Array) -> Rollout:
        """Infer the noise step by step, and carry only its mean."""
        n_features = drive.frames.shape[-1]
        on_frame, on_state = jnp.split(self.noise.hidden.weight, [n_features])
        scale = jnp.exp(log_variance / 2)

        def step(state: State, inputs: tuple[Array, Array, Array | None]) -> tuple[State, Rollout]:
            force, from_frame, encoded = inputs
            shown = jnp.concatenate(jnp.broadcast_arrays(*self._shown(state, goal, force)), axis=-1)
            noise = Gaussian.from_output(self.noise.output(elu(from_frame + shown @ on_state)))
            if self.noise.correction is not None and encoded is not None:
                miss = (encoded - self.advance(state, goal, force).position) / (self.gain * scale)
                noise = noise._replace(mean=noise.mean + jax.nn.sigmoid(self.noise.correction) * miss)
            push = force + scale * noise.mean
            state = self.advance(state, goal, push)
            return state, Rollout(state.position, noise, push)

        from_frames = drive.frames @ on_frame + self.noise.hidden.bias
        return jax.lax.scan(step, start, (drive.forces, from_frames, drive.encoded))[1]

    def through_window(
        self, start: State, goal: Any, encoded: Array | None, spans: Spans, plan: Plan, *, first: int
    ) -> tuple[Rollout, Rollout]:
        """Roll states of shape (paths, batch, latent) from the window's frame `first` to its end.

        Returns the same rollout twice: for the reconstruction term, and for the other terms. Under the
        separated scheme no gradient passes from the second to the forcing network or the noise scale.
        """
        positions = plan.positions(spans)[first:]
        forces = self.forcing(spans.values(np.arange(spans.length)), positions - 1)[:, None, None]
        log_variance = jnp.asarray(self.log_noise_variance)[None, None, None]
        if plan.separated:
            forces = jnp.concatenate([forces, jax.lax.stop_gradient(forces)], axis=1)
            log_variance = jnp.concatenate([log_variance, jax.lax.stop_gradient(log_variance)])
        copies = State(*(jnp.broadcast_to(part, (len(log_variance), *part.shape)) for part in start))
        both = self.roll_out(copies, goal, Drive(forces, spans.values(positions), encoded), log_variance)
        return jax.tree.map(lambda part: part[:, 0], both), jax.tree.map(lambda part: part[:, -1], both)

    def spread(self, positions: Array, log_variance: Array) -> Gaussian:
        """Positions (steps, paths, batch, latent) with the spread that one step of noise gives them."""
        total = log_variance + self.log_noise_variance + 2 * np.log(self.gain)
        return Gaussian(positions.swapaxes(0, 1), total.swapaxes(0, 1))
