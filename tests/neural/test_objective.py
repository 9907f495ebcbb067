"""Each loss term against a frame-by-frame NumPy calculation from the equations."""

import itertools
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import latentmotion as lm
from latentmotion.core.training import Trained
from latentmotion.neural import estimator
from latentmotion.neural.gaussians import normal_draws
from latentmotion.neural.objective import loss

KEY, STEP, OFFSET = jax.random.key(3), 4, 8  # The paper's fifth step is on the window that starts at frame 8.
D, BATCH, WINDOW, L, M = 2, 2, 6, 3, 4
SMALL = {"hidden": (5,), "batch_size": BATCH, "n_samples": L, "random_state": 0}
TAKES = np.random.default_rng(0).normal(size=(4, 70, 3)).cumsum(axis=1)


class Captured(Exception):
    pass


def problem(encoder, takes=TAKES):
    """The model and the objective that a fit would start with, with no weight left at zero."""

    def capture(loss, params, data, **options) -> Trained:
        raise Captured(params, data)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Captured) as caught:
        patch.setattr(estimator, "run_adam", capture)
        encoder.fit(takes)
    model, objective = caught.value.args
    rng = np.random.default_rng(1)
    return jax.tree.map(lambda a: (a + 0.05 * rng.normal(size=a.shape)).astype("f"), model), objective


@eqx.filter_jit
def terms_of(model, objective):
    return objective.terms(model, KEY, jnp.array(STEP))


def takes_in_batch(objective):
    pool = objective.windows.pool
    return [pool.values[first : first + 70].astype(float) for first in pool.order[:BATCH]]


def draws(*shapes, key=KEY):
    return [np.asarray(part) for part in normal_draws(key, shapes)]


def elu(x):
    return np.where(x > 0, x, np.exp(np.minimum(x, 0)) - 1)


def run(network, x):
    hidden = x
    for layer in network.layers[:-1]:
        hidden = hidden @ layer.weight + layer.bias
        hidden = elu(hidden) if network.activation == "elu" else hidden / (1 + np.exp(-hidden))
    output = hidden @ network.layers[-1].weight + network.layers[-1].bias
    return output if network.shortcut is None else output + x @ network.shortcut


def gaussian(output):
    return output[:D], np.exp(output[D : 2 * D])


def kl(mean, variance, prior=1.0):
    return 0.5 * np.sum(np.log(prior) - np.log(variance) - 1 + (mean**2 + variance) / prior)


def rho(model, frame, latents):
    return np.mean([np.pi * np.sum((frame - run(model.decoder, z)) ** 2) for z in latents])


def forces(forcing, take):
    units = [elu(take[t] @ forcing.frame_weights[t] + forcing.frame_biases[t, 0]) for t in range(70)]
    weights = (np.concatenate(units) @ forcing.basis_weights.reshape(700, -1)).reshape(50, D)
    result = []
    for t in range(70):
        psi = np.exp(-((70 * t / 69 - 70 * np.arange(50) / 49) ** 2) / (2 * 2.5**2))
        result.append(psi @ (weights + forcing.basis_biases) / psi.sum())
    return np.array(result)


def noise_of(dynamics, *inputs):
    hidden, output = dynamics.noise.hidden, dynamics.noise.output
    return gaussian(elu(np.concatenate(inputs) @ hidden.weight + hidden.bias) @ output.weight + output.bias)


def direct_terms(model, take, encodings, normal):
    """Reconstruction and KL of (frame index, mean, variance) triples."""
    return sum(
        np.array([rho(model, take[t], mean + np.sqrt(variance) * normal[:, n]), kl(mean, variance), 0])
        for n, (t, mean, variance) in enumerate(encodings)
    )


def check(model, objective, per_take):
    expected = np.mean([per_take(take, b) for b, take in enumerate(takes_in_batch(objective))], axis=0)
    np.testing.assert_allclose(terms_of(model, objective)[:3], expected, rtol=2e-4)


def test_chain_of_vaes():
    model, objective = problem(lm.VAE.paper(D, **SMALL))
    (normal,) = draws((L, 11, BATCH, D))

    def per_take(take, b):
        frames = [*range(OFFSET, OFFSET + 10), 0]
        encodings = [(t, *gaussian(run(model.encoder, take[t]))) for t in frames]
        return direct_terms(model, take, encodings, normal[:, :, b])

    check(model, objective, per_take)


def vtsfe_path_terms(model, take, first, second, normal):
    dynamics, k = model.dynamics, 0.25
    f, scale = forces(dynamics.forcing, take), np.exp(dynamics.log_noise_variance / 2)
    z, earlier, terms = [first, second], 0, np.zeros(3)
    for i in range(2, WINDOW):
        t = OFFSET + i
        m, s2 = noise_of(dynamics, take[t], f[t - 1], z[-2], z[-1])
        v, earlier = s2 + k**2 * earlier, earlier + s2
        noises = scale * m + scale * np.sqrt(v) * normal[:, i - 2]
        terms[0] += rho(model, take[t], 2 * z[-1] - z[-2] + k * (f[t - 1] + noises))
        terms[1] += kl(m, v, 1 + (i - 2) * k**2)
        z.append(2 * z[-1] - z[-2] + k * (f[t - 1] + scale * m))
    decoded = take.copy()
    decoded[OFFSET : OFFSET + WINDOW] = [run(model.decoder, point) for point in z]
    change = forces(dynamics.forcing, decoded) - f
    for i in range(2, WINDOW):
        variance = scale**2 * (1 + (i - 2) * k**2)
        terms[2] += 0.5 * np.sum(change[OFFSET + i - 1] ** 2 / variance + np.log(2 * np.pi * variance))
    return terms


@pytest.mark.parametrize("n_starts", [1, 3])
def test_vtsfe_light_and_full(n_starts):
    """The same calculation serves both, so one start is the light model."""
    encoder = lm.VTSFE.paper(D, window=WINDOW, n_noise_samples=M, n_start_samples=n_starts, **SMALL)
    model, objective = problem(encoder)
    direct, propagated = draws((L, 4, BATCH, D), (M, n_starts**2, WINDOW - 2, BATCH, D))
    others = jax.random.normal(jax.random.fold_in(KEY, 1), (n_starts - 1, 2, BATCH, D))
    starts = np.concatenate([np.zeros((1, 2, BATCH, D)), others])

    def per_take(take, b):
        encodings = [(t, *gaussian(run(model.encoder, take[t]))) for t in (OFFSET, OFFSET + 1, 0, 69)]
        sets = [mean + np.sqrt(var) * starts[:, n, b] for n, (_, mean, var) in enumerate(encodings[:2])]
        paths = [
            vtsfe_path_terms(model, take, *pair, propagated[:, p, :, b])
            for p, pair in enumerate(itertools.product(*sets))
        ]
        return direct_terms(model, take, encodings, direct[:, :, b]) + np.mean(paths, axis=0)

    check(model, objective, per_take)


@pytest.mark.parametrize("inference", ["chen", "adapted"])
def test_vaedmp(inference):
    encoder = lm.VAEDMP.paper(D, window=WINDOW, n_noise_samples=M, noise_inference=inference, **SMALL)
    model, objective = problem(encoder)
    dynamics, (direct, propagated) = model.dynamics, draws((L, 3, BATCH, D), (M, WINDOW - 1, BATCH, D))
    scale = np.exp(dynamics.log_noise_variance / 2)

    def per_take(take, b):
        here, first = (run(dynamics.start_encoder, take[t : t + 5].ravel()) for t in (OFFSET, 0))
        goal, goal_variance = gaussian(run(model.encoder, take[69]))
        encodings = [(OFFSET, *gaussian(here)), (0, *gaussian(first)), (69, goal, goal_variance)]
        terms = direct_terms(model, take, encodings, direct[:, :, b])
        f, z, y = forces(dynamics.forcing, take), here[:D], here[2 * D :]
        for t in range(OFFSET + 1, OFFSET + WINDOW):
            m, s2 = noise_of(dynamics, take[t], *([z] if inference == "chen" else [f[t - 1], z, y, goal]))
            noises = scale * (m + np.sqrt(s2) * propagated[:, t - OFFSET - 1, b])
            pull = 2 * (0.5 * (goal - z) - y) + f[t - 1]
            terms[:2] += rho(model, take[t], z + 0.5 * (y + 0.25 * (pull + noises))), kl(m, s2)
            y = y + 0.25 * (pull + scale * m)
            z = z + 0.5 * y
        return terms

    check(model, objective, per_take)


def test_dvbf_with_controls():
    torques = np.random.default_rng(2).normal(size=(4, 70, 1))
    takes = [lm.Recording(take, controls=torque) for take, torque in zip(TAKES, torques, strict=True)]
    encoder = lm.DVBF(D, window=WINDOW, observation_variance=1 / (2 * np.pi), **SMALL)
    model, objective = problem(encoder, takes)
    system, pool = model.dynamics, objective.windows.pool
    (normal,) = draws((WINDOW - 2, L, BATCH, D), key=jax.random.fold_in(KEY, 1))

    def rollout(frames, controls, normal):
        measured = [run(model.encoder, frame)[:D] for frame in frames]
        m, s2 = gaussian(run(system.start_encoder, np.concatenate(measured[:3])))
        z = run(system.start_decoder, m + np.sqrt(s2) * normal[0])
        terms = np.array([rho(model, frames[2], [z]), kl(m, s2), 0])
        for t in range(3, WINDOW):
            u = controls[t - 1]
            weights = np.exp(run(system.mixer, np.append(z, u)))
            mixed = sum(w * system.matrices[:, k] for k, w in enumerate(weights / weights.sum())).T
            a, b, c = np.eye(D) + mixed[:, :D], mixed[:, D : D + 1], mixed[:, D + 1 :]
            m, s2 = gaussian(run(system.noise_encoder, np.concatenate([measured[t] - a @ z - b @ u, z, u])))
            z = a @ z + b @ u + c @ (m + np.sqrt(s2) * normal[t - 2])
            terms[:2] += rho(model, frames[t], [z]), kl(m, s2)
        return terms

    windows = [slice(start, start + WINDOW) for start in objective.windows.at(STEP).start]
    expected = [
        rollout(pool.values[rows], pool.controls[rows], normal[:, sample, b])
        for b, rows in enumerate(windows)
        for sample in range(L)
    ]
    np.testing.assert_allclose(terms_of(model, objective)[:3], np.mean(expected, axis=0), rtol=1e-3)


def test_posture_terms_with_gaps_sensors_and_a_short_clip():
    holed = TAKES[0, :20].copy()
    holed[::3, 1] = np.nan
    clips = [holed, TAKES[1, :2], TAKES[2, :9]]
    model, objective = problem(lm.VAE(D, sensors={"a": [0, 1], "b": [2]}, **SMALL), clips)
    jitter = 0.1 * np.random.default_rng(3).normal(size=objective.postures.jitter.shape).astype("f")
    objective = replace(objective, postures=replace(objective.postures, jitter=jitter), smooths=True)
    pool, n = objective.postures.pool, 16 * BATCH
    visits = STEP * n + np.arange(n)
    rows, (normal,) = pool.order[visits], draws((L, n, D))
    frames = pool.values[rows] + jitter[visits]
    encoded = [gaussian(run(model.encoder, frame)) for frame in frames]
    errors = np.array(
        [
            np.mean([(run(model.decoder, m + np.sqrt(v) * e) - frame) ** 2 for e in normal[:, i]], axis=0)
            for i, (frame, (m, v)) in enumerate(zip(frames, encoded, strict=True))
        ]
    )
    misfit = 0
    for columns in ([0, 1], [2]):
        seen = errors[:, columns][pool.seen[rows][:, columns]]
        misfit += 80 / 2 / len(columns) * len(seen) / 2 * np.log(seen.mean() + 1e-5) / n

    spread, speeds, bends = np.std([m for m, _ in encoded], axis=0), [], []
    for visit in STEP * n // 4 + np.arange(n // 4):
        row = pool.order[visit]
        first, last = pool.bounds[row]
        if last - first >= 2:
            middle = np.clip(row, first + 1, last - 1)
            z = run(model.encoder, pool.values[middle - 1 : middle + 2] + jitter[visit])[:, :D] / spread
            speeds.append(np.diff(z, axis=0) ** 2)
            bends.append(np.diff(z, 2, axis=0) ** 2)
    expected = [misfit, np.mean([kl(*pair) for pair in encoded]), np.mean(bends) / np.mean(speeds)]
    np.testing.assert_allclose(terms_of(model, objective)[3:], expected, rtol=1e-3)


@eqx.filter_jit
def gradients_by_term(model, objective):
    return jax.jacrev(lambda model: jnp.stack(objective.terms(model, KEY, jnp.array(STEP))[:3]))(model)


def parts_moved(gradients, term):
    dynamics = gradients.dynamics
    parts = {"encoder": gradients.encoder, "noise": dynamics.noise, "decoder": gradients.decoder}
    parts |= {"forcing": dynamics.forcing, "scale": dynamics.log_noise_variance}
    return {name for name, part in parts.items() if any(np.any(g[term]) for g in jax.tree.leaves(part))}


def test_separated_scheme_masks_parameters_and_changes_no_other_gradient():
    settings = {"window": WINDOW, "n_noise_samples": M, **SMALL}
    separated = gradients_by_term(*problem(lm.VTSFE.paper(D, **settings)))
    together = gradients_by_term(*problem(lm.VTSFE.paper(D, gradients="all", **settings)))
    everything = {"encoder", "noise", "decoder", "forcing", "scale"}
    assert [parts_moved(separated, term) for term in range(3)] == [
        everything,
        {"encoder", "noise"},
        {"encoder", "noise", "decoder"},
    ]
    assert [parts_moved(together, term) for term in range(3)] == [
        everything,
        everything - {"decoder"},
        everything,
    ]
    for masked, whole in zip(jax.tree.leaves(separated), jax.tree.leaves(together), strict=True):
        for term in range(3):
            if np.any(masked[term]):
                np.testing.assert_allclose(masked[term], whole[term], rtol=1e-3, atol=1e-4)


def test_the_papers_loss_is_the_plain_sum_of_its_terms():
    model, objective = problem(lm.VAE.paper(D, kl_weight=1 / 3, **SMALL))
    terms = terms_of(model, objective)
    total = eqx.filter_jit(loss)(model, objective, KEY, jnp.array(STEP))
    np.testing.assert_allclose(total, terms.reconstruction + terms.kl / 3, rtol=1e-5)


def test_the_papers_epoch_sweeps_every_window_of_every_take_in_a_new_order():
    takes = np.random.default_rng(0).normal(size=(63, 70, 66))
    model, objective = problem(lm.VTSFE.paper(random_state=0), takes)
    spans = jax.jit(jax.vmap(lambda step: objective.windows.at(step)[1:4:2]))
    starts, offsets = (np.asarray(part).reshape(2, 279, -1) for part in spans(np.arange(2 * 279)))
    for epoch in range(2):
        visited = {(s, o[0]) for batch, o in zip(starts[epoch], offsets[epoch], strict=True) for s in batch}
        assert visited == set(itertools.product(range(0, 63 * 70, 70), range(0, 61, 2)))
    assert offsets[0, :32, 0].tolist() == [*range(0, 61, 2), 0]
    assert (starts[0] != starts[1]).any()
    assert sum(leaf.size for leaf in jax.tree.leaves(model)) == 160_476
    assert sum(leaf.size for leaf in jax.tree.leaves(problem(lm.VAE.paper(), takes)[0])) == 28_070
