"""Deep GPs: `step` (beside GPyTorch), `collapsed`, `jump`, `kin8nm`, `highfive` and `digits`.

Run one of them by name: python benchmarks/deep_gp.py kin8nm
"""

import sys
from itertools import product

import jax
import matplotlib.pyplot as plt
import numpy as np
from harness import HERE, data_dir, median_seconds, rival_python, run_json, seconds
from scipy.io import loadmat
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier

import latentmotion as lm
from latentmotion.core.adam import run_adam
from latentmotion.core.flat import on_device
from latentmotion.core.threads import one_blas_thread
from latentmotion.gp.deep.batches import Batches
from latentmotion.gp.deep.collapsed import (
    CollapsedLayers,
    DeepLatentModel,
    DeepObservations,
    Rows,
    deep_latent_loss,
)
from latentmotion.gp.deep.regressor import Examples, batch_loss
from latentmotion.gp.deep.stochastic import StochasticLayers
from latentmotion.gp.kernels import RBF
from latentmotion.gp.latent_model import LatentModel, Observations, latent_loss, start_mapping
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.numerics import in_float64, unconstrain
from latentmotion.gp.statistics import make_targets
from latentmotion.gp.variational import VariationalMapping


@in_float64
def step_seconds(n_draws, n_covariances, n_steps=60):
    """One Adam step at widths 8-8-1, batch 1000 and 100 inducing points, in the loop that `fit` uses."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8000, 8)), rng.normal(size=(8000, 1))

    def layer(width, n_roots):
        q = np.zeros((100, width)), np.tile(np.eye(100), (n_roots, 1, 1))
        return (VariationalMapping(RBF().started(np.ones(8)), x[:100], np.array(0.1), *q),)

    free = unconstrain(StochasticLayers(layer(8, n_covariances), layer(1, 1)))
    data = Examples(x, y, (np.eye(8),), Batches.create(len(x), 1000, rng), n_draws)
    with one_blas_thread():
        return median_seconds(lambda: run_adam(batch_loss, free, data, seed=0, n_steps=n_steps), 1) / n_steps


def step():
    python = rival_python("gpytorch", "torch==2.13.0", "gpytorch")
    for n_draws, rival in run_json(python, HERE / "deep_gp_gpytorch.py").items():
        shared, own = (1e3 * step_seconds(int(n_draws), n_covariances) for n_covariances in (1, 8))
        print(f"{n_draws} draws: {shared:.1f} ms; {own:.1f} with a covariance per output; GPyTorch {rival}")


@in_float64
def collapsed():
    """Bound and gradient on 1000 rows of 12 columns with 50 inducing points: widths 5 and 10 beside 10."""
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(1000, 10)), make_targets(rng.normal(size=(1000, 12)))
    top, hidden = (IndependentLatents(points[:, :width], np.full((1000, width), 0.5)) for width in (5, 10))
    upper, lower = (start_mapping(RBF(), layer.mean, 50, rng) for layer in (top, hidden))
    deep = DeepLatentModel(top, CollapsedLayers((upper,), (hidden,), (lower,)))
    cases = {
        "one layer": (latent_loss, LatentModel(hidden, (lower,)), Observations(None, (targets,))),
        "two layers": (deep_latent_loss, deep, DeepObservations(None, Rows((targets,), np.ones((1000, 1))))),
    }
    for name, (loss, model, data) in cases.items():
        evaluate, given = jax.jit(jax.value_and_grad(loss)), on_device((unconstrain(model), data))
        with one_blas_thread():
            took = median_seconds(lambda f=evaluate, given=given: jax.block_until_ready(f(*given)), 51)
        print(f"{name}: {1e3 * took:.1f} ms")


def jump():
    """Mean test log density on a simulated step: 60 training rows, 500 test rows, noise 0.03."""
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, (560, 1))
        y = (x[:, 0] > 0) + 0.03 * rng.normal(size=560)
        shallow = lm.GPRegressor(random_state=seed).fit(x[:60], y[:60])
        scores = {"GP": norm.logpdf(y[60:], *shallow.predict(x[60:], return_std=True)).mean()}
        for method in "svi", "collapsed":
            deep = lm.DeepGPRegressor(method=method, random_state=seed).fit(x[:60], y[:60])
            scores[method] = deep.log_density(x[60:], y[60:]).mean()
        print(f"seed {seed}: " + ", ".join(f"{name} {score:.2f}" for name, score in scores.items()))


def kin8nm(n_layers=2, n_splits=3):
    folder = data_dir() / "gp" / "uci" / "kin8nm"
    table = np.loadtxt(folder / "data.txt")
    for seed in range(int(n_splits)):
        held = np.loadtxt(folder / f"index_test_{seed}.txt", dtype=int)
        (x, y), (new_x, new_y) = (
            (part[:, :-1], part[:, -1]) for part in (np.delete(table, held, 0), table[held])
        )
        model = lm.DeepGPRegressor(int(n_layers), random_state=seed)
        took = seconds(lambda model=model, x=x, y=y: model.fit(x, y))
        error = np.sqrt(np.mean((model.predict(new_x) - new_y) ** 2))
        density = model.log_density(new_x, new_y).mean()
        print(f"split and seed {seed}: log likelihood {density:.3f}, RMS error {error:.4f}, {took:.0f} s")


def highfive():
    """Also draws the relevances of the first seed into deep-highfive.png."""
    pair = loadmat(data_dir() / "gp" / "highfive" / "demHighFiveHgplvm1.mat", simplify_cells=True)["Y"]
    for seed in 2, 1, 0:
        for n_layers, n_components in (1, 10), (2, 5):
            model = lm.DeepGPLVM(n_components, n_layers=n_layers, random_state=seed)
            model.fit({"A": pair["YA"], "B": pair["YB"]})
            private = {name: len(axes) for name, axes in model.private_axes_.items()}
            axes = f"{len(model.shared_axes_)} shared, private {private}, {model.n_active_} active on top"
            print(f"seed {seed}, {n_layers} layers: bound {model.bound_:.0f}, {axes}")
    figure, panel = plt.subplots(figsize=(6, 2.2), layout="constrained")
    for name, weights, shift in zip("AB", model.relevance_[-1], (-0.2, 0.2), strict=True):
        panel.bar(np.arange(10) + shift, np.sqrt(weights / weights.max()), 0.4, label=f"person {name}")
    panel.set(xlabel="axis of the lowest layer", ylabel="relative slope", xticks=range(10))
    panel.legend()
    figure.savefig("deep-highfive.png")


def digits():
    """50 each of 0, 1 and 6: what sweeps along each layer's active axes change. Draws deep-digits.png."""
    table = np.loadtxt(data_dir() / "gp" / "usps" / "zip.test.gz")
    table = np.vstack([table[table[:, 0] == digit][:50] for digit in (0, 1, 6)])
    images, digit_of = table[:, 1:], KNeighborsClassifier(1).fit(table[:, 1:], table[:, 0]).predict
    for seed in 2, 1, 0:
        model = lm.DeepGPLVM(4, 30, n_layers=3, n_hidden=(8, 15), random_state=seed).fit(images)
        for layer, active in enumerate(model.active_axes_):
            starts = product(np.flatnonzero(active), range(0, len(images), 10))
            sweeps = np.array([model.sample_along(axis, layer=layer, row=row) for axis, row in starts])
            moved = np.mean(np.ptp(sweeps, axis=1) > 1)
            changed = np.mean(np.ptp(digit_of(sweeps.reshape(-1, 256)).reshape(len(sweeps), -1), axis=1) > 0)
            print(f"seed {seed}, layer {layer}: {active.sum()} active, {moved=:.2f}, {changed=:.2f}")
    figure, panels = plt.subplots(1, 3, figsize=(8, 1.2), layout="constrained")
    for layer, (panel, weights) in enumerate(zip(panels, model.relevance_, strict=True)):
        ranked = np.argsort(-weights)[: model.active_axes_[layer].sum()]
        middle = ranked[max(len(ranked) // 2 - 1, 0) :][:2]
        strips = [
            np.hstack(model.sample_along(axis, layer=layer, row=100).reshape(-1, 16, 16)) for axis in middle
        ]
        panel.imshow(np.vstack(strips), cmap="gray_r", vmin=-1, vmax=1)
        panel.set(title=f"layer {layer}", xticks=[], yticks=[])
    figure.savefig("deep-digits.png")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (step, collapsed, jump, kin8nm, highfive, digits)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
