"""The one objective of the neural encoders, and the decoder's second phase."""

from __future__ import annotations

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from latentmotion.core.networks import Network
from latentmotion.neural.batches import Frames, Pool, Postures, Spans, Windows
from latentmotion.neural.dynamics import Claim, LatentModel, Plan
from latentmotion.neural.gaussians import Gaussian, apply_jointly, normal_draws
from latentmotion.neural.sensors import EVIDENCE, Likelihood

_SMOOTH_ENOUGH = 0.1
_SMOOTHNESS_UNIT = 0.3 * EVIDENCE


class Terms(NamedTuple):
    """The parts of the loss at one step.

    The first three are the paper's, summed over a window and averaged over the batch. The posture terms are
    an ordinary VAE's, for one frame. `roughness` is the encoder's squared acceleration over squared speed.
    """

    reconstruction: Scalar | float = 0.0
    kl: Scalar | float = 0.0
    dynamics: Scalar | float = 0.0
    posture_reconstruction: Scalar | float = 0.0
    posture_kl: Scalar | float = 0.0
    roughness: Scalar | float = 0.0


class Weights(NamedTuple):
    """Arrays, so that other values need no new compilation. The KL weight rises over `warm_up` steps."""

    window: Float[Array | np.ndarray, ""]
    kl: Float[Array | np.ndarray, ""]
    smoothness: Float[Array | np.ndarray, ""]
    warm_up: Float[Array | np.ndarray, ""]

    @classmethod
    def create(cls, window: float, kl: float, smoothness: float = 0, warm_up: float = 1) -> Weights:
        return cls(*(np.array(weight, np.float32) for weight in (window, kl, smoothness, warm_up)))


def roughness(
    triples: Float[Array, "3 batch latent"], whole: Float[Array, " batch"], variance: Array
) -> Scalar:
    """Measured on standardized axes and against the speed, so that shrinking or stalling gains nothing."""
    steps = jnp.diff(triples, axis=0) * whole[:, None] / jnp.sqrt(variance + 1e-6)
    return jnp.mean((steps[1] - steps[0]) ** 2) / (jnp.mean(steps**2) + 1e-8)


def _sampled(claims: list[Claim], key: PRNGKeyArray) -> list[Float[Array, "samples ... latent"]]:
    """Each claim's draws, with its paths and samples along one axis."""
    normals = normal_draws(key, [(claim.n_samples, *claim.latents.mean.shape) for claim in claims])
    draws = (claim.latents.draw(normal) for claim, normal in zip(claims, normals, strict=True))
    return [draw.reshape(-1, *draw.shape[2:]) for draw in draws]


class Objective(eqx.Module):
    """The data of a fit, and how they are weighed. Either `windows` or `postures` may be absent."""

    likelihood: Likelihood
    windows: Windows | None
    postures: Postures | None
    weights: Weights
    plan: Plan = eqx.field(static=True)
    smooths: bool = eqx.field(static=True)

    def terms(self, model: LatentModel, key: PRNGKeyArray, step: Int[Array, ""]) -> Terms:
        spans = None if self.windows is None else self.windows.at(step)
        lone = None if self.postures is None else self.postures.at(step)
        triples, whole = self.postures.triples_at(step) if self.postures and self.smooths else (None, None)
        in_span = None if spans is None else spans.values(model.dynamics.to_encode(spans, self.plan))
        inputs = (in_span, None if lone is None else lone.values, triples)
        in_window, in_lone, in_triples = jax.tree.map(
            Gaussian.from_output, apply_jointly(model.encoder, inputs)
        )
        terms = self._bound(model, spans, in_window, lone, in_lone, key)
        if whole is None:
            return terms
        return terms._replace(roughness=roughness(in_triples.mean, whole, in_lone.mean.var(axis=0)))

    def _bound(
        self,
        model: LatentModel,
        spans: Spans | None,
        in_window: Gaussian,
        lone: Frames | None,
        in_lone: Gaussian,
        key: PRNGKeyArray,
    ) -> Terms:
        terms, claims, paths = Terms(), [], None
        if spans is not None:
            explanation = model.dynamics.explain(in_window, spans, self.plan, jax.random.fold_in(key, 1))
            claims, paths = list(explanation.claims), explanation.paths
        extra = [] if lone is None else [Claim(in_lone.at(None), jnp.zeros(0, int), self.plan.n_samples)]
        decoded, decoded_paths = apply_jointly(model.decoder, (_sampled(claims + extra, key), paths))
        if spans is not None:
            pairs = [
                (part, spans.frames(claim.positions)) for part, claim in zip(decoded, claims, strict=False)
            ]
            dynamics = 0.0 if paths is None else model.dynamics.dynamics_term(decoded_paths, spans, self.plan)
            sums = (self.likelihood.misfit(pairs), explanation.kl, dynamics)
            terms = Terms(*(total / len(spans.start) for total in sums))
        if lone is None:
            return terms
        misfit = self.likelihood.misfit([(decoded[-1], lone)]) / len(lone.values)
        return terms._replace(posture_reconstruction=misfit, posture_kl=in_lone.kl().mean())


def loss(model: LatentModel, objective: Objective, key: PRNGKeyArray, step: Int[Array, ""]) -> Scalar:
    terms, weights = objective.terms(model, key, step), objective.weights
    kl_weight = weights.kl * jnp.minimum((step + 1) / weights.warm_up, 1)
    # The logarithm keeps the penalty from taking over on data that are rough by nature.
    penalty = weights.smoothness * _SMOOTHNESS_UNIT * jnp.log1p(terms.roughness / _SMOOTH_ENOUGH)
    window = terms.reconstruction + kl_weight * terms.kl + terms.dynamics
    return weights.window * window + terms.posture_reconstruction + kl_weight * terms.posture_kl + penalty


class Refit(eqx.Module):
    """The data of the second phase: frames, and the frozen encoder's latent row for each."""

    likelihood: Likelihood
    pool: Pool
    latents: Float[Array | np.ndarray, "capacity latent"]
    batch_size: int = eqx.field(static=True)


def refit_loss(decoder: Network, refit: Refit, key: PRNGKeyArray, step: Int[Array, ""]) -> Scalar:
    rows = refit.pool.visit(step, refit.batch_size)
    decoded = decoder(jnp.asarray(refit.latents)[rows])
    return refit.likelihood.misfit([(decoded[None], refit.pool.frames(rows))]) / len(rows)
