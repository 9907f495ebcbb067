"""The part in which the models differ: how a window of frames is given latent states."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from latentmotion.core.networks import Network
from latentmotion.neural.batches import Spans
from latentmotion.neural.gaussians import Gaussian


@dataclass(frozen=True)
class Plan:
    """The settings that shape the bound on a window.

    Attributes:
        window: Frames in a window.
        n_samples: Draws for each directly encoded frame (the paper's L).
        n_noise_samples: Draws of the noise for each propagated frame (M).
        n_start_samples: Starts for each of a window's first two frames (P).
        separated: Whether only reconstruction trains the forcing network and the noise scale.
        anchored: Whether each window also encodes the ends of its take.
    """

    window: int
    n_samples: int = 1
    n_noise_samples: int = 1
    n_start_samples: int = 1
    separated: bool = False
    anchored: bool = False

    def positions(self, spans: Spans) -> Int[Array, " window"]:
        return spans.offset + np.arange(self.window)


class Claim(NamedTuple):
    """Latent Gaussians, of shape (paths, positions, batch, latent), that should decode to some frames."""

    latents: Gaussian
    positions: Int[Array, " positions"]
    n_samples: int


class Explanation(NamedTuple):
    """What a window's frames are decoded from, and what that costs under the prior.

    Attributes:
        claims: The sources of the reconstruction term.
        kl: The KL term, summed over the batch.
        paths: Mean paths through the window, if the model has a dynamics term.
    """

    claims: tuple[Claim, ...]
    kl: Scalar
    paths: Float[Array, "paths window batch latent"] | None = None


def encoded_directly(latents: Gaussian, positions: Int[Array, " n"], spans: Spans, plan: Plan) -> Explanation:
    """Frames with a Gaussian each, of shape (n, batch, latent), under the standard normal prior."""
    kl = jnp.sum(latents.kl() * spans.inside(positions))
    return Explanation((Claim(latents.at(None), positions, plan.n_samples),), kl)


class Dynamics(eqx.Module):
    """A transition with its inference."""

    def to_encode(self, spans: Spans, plan: Plan) -> Int[Array, " n"]:
        """The positions whose frames `explain` needs from the frame encoder."""
        raise NotImplementedError

    def explain(self, encoded: Gaussian, spans: Spans, plan: Plan, key: PRNGKeyArray) -> Explanation:
        raise NotImplementedError

    def dynamics_term(
        self, decoded: Float[Array, "paths window batch features"], spans: Spans, plan: Plan
    ) -> Scalar:
        """The cost of an explanation's decoded `paths`, summed over the batch."""
        raise NotImplementedError


class Independent(Dynamics):
    """No transition: the paper's chain of VAEs, which encodes a window's frames and the take's first."""

    def to_encode(self, spans: Spans, plan: Plan) -> Int[Array, " n"]:
        return jnp.append(plan.positions(spans), 0)

    def explain(self, encoded: Gaussian, spans: Spans, plan: Plan, key: PRNGKeyArray) -> Explanation:
        return encoded_directly(encoded, self.to_encode(spans, plan), spans, plan)


class LatentModel(eqx.Module):
    """Everything that is trained: a frame encoder, a decoder, and the dynamics between them."""

    encoder: Network
    decoder: Network
    dynamics: Any
