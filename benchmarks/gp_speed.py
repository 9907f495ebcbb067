"""One evaluation of an objective and its gradient, beside GPy, GPflow, GPyTorch and GPJax.

    python benchmarks/gp_speed.py [LIBRARY ...]

Each library runs in a process of its own, on the same simulated problems in float64, and must return the same
objective. It is timed on all cores and on one, and the faster counts.
"""

import json
import os
import sys

import numpy as np
from harness import median_seconds, peak_gigabytes, rival_python, run_json

# Rows, outputs, inputs and inducing points.
CASES = {
    "Bayesian GP-LVM, large": (5000, 62, 10, 100),
    "Bayesian GP-LVM, small": (1000, 12, 10, 50),
    "sparse regression": (20_000, 1, 8, 200),
    "exact regression": (2000, 1, 8, 0),
}
REQUIREMENTS = {
    "gpy": ["GPy matplotlib"],
    "gpflow": ["gpflow tensorflow-cpu==2.19.* tf-keras==2.19.* setuptools"],
    "gpytorch": ["torch==2.13.0", "gpytorch"],
    "gpjax": ["gpjax"],
}
LENGTHSCALE, NOISE, LATENT_VARIANCE = 2.0, 0.1, 0.5


def latentmotion(case, X, Y, Z, scales):
    import jax

    from latentmotion.core.threads import one_blas_thread
    from latentmotion.gp.exact import ExactMapping
    from latentmotion.gp.kernels import RBF
    from latentmotion.gp.latent_model import LatentModel, Observations, latent_loss
    from latentmotion.gp.latents import IndependentLatents
    from latentmotion.gp.mapping import SparseMapping
    from latentmotion.gp.numerics import unconstrain
    from latentmotion.gp.regression import collapsed_loss, exact_loss
    from latentmotion.gp.statistics import make_targets

    jax.config.update("jax_enable_x64", True)
    kernel, noise, targets = RBF().started(scales), np.array(NOISE), make_targets(Y)
    loss, model, data = collapsed_loss, SparseMapping(kernel, Z, noise), (X, targets)
    if "LVM" in case:
        model = LatentModel(IndependentLatents(X, np.full_like(X, LATENT_VARIANCE)), (model,))
        loss, data = latent_loss, Observations(None, (targets,))
    elif "exact" in case:
        loss, model = exact_loss, ExactMapping(kernel, noise)
    compiled, arguments = jax.jit(jax.value_and_grad(loss)), jax.device_put((unconstrain(model), data))

    def evaluate():
        with one_blas_thread():
            return jax.block_until_ready(compiled(*arguments))[0]

    return (lambda: jax.block_until_ready(compiled(*arguments))[0]) if "exact" in case else evaluate


def gpy(case, X, Y, Z, scales):
    import GPy

    kernel = GPy.kern.RBF(X.shape[1], lengthscale=scales, ARD=True)
    if "LVM" in case:
        variance = np.full_like(X, LATENT_VARIANCE)
        model = GPy.models.BayesianGPLVM(Y, X.shape[1], X, variance, num_inducing=len(Z), Z=Z, kernel=kernel)
    elif "sparse" in case:
        model = GPy.models.SparseGPRegression(X, Y, kernel, Z)
    else:
        model = GPy.models.GPRegression(X, Y, kernel)
    model.likelihood.variance = NOISE
    start = model.optimizer_array.copy()
    # A new point each time, as in training: GPy caches by value.
    return lambda: model._objective_grads(start + 1e-12 * np.random.default_rng().normal(size=len(start)))[0]


def gpflow(case, X, Y, Z, scales):
    import gpflow
    import tensorflow as tf

    kernel = gpflow.kernels.RBF(lengthscales=scales)
    if "LVM" in case:
        model = gpflow.models.BayesianGPLVM(
            Y, X, np.full_like(X, LATENT_VARIANCE), kernel, inducing_variable=Z
        )
    elif "sparse" in case:
        model = gpflow.models.SGPR((X, Y), kernel, Z)
    else:
        model = gpflow.models.GPR((X, Y), kernel)
    model.likelihood.variance.assign(NOISE)

    @tf.function
    def compiled():
        with tf.GradientTape() as tape:
            loss = model.training_loss()
        return loss, tape.gradient(loss, model.trainable_variables)

    return lambda: compiled()[0].numpy()


def gpytorch(case, X, Y, Z, scales):
    import gpytorch
    import torch

    torch.set_default_dtype(torch.float64)
    X, y, likelihood = torch.tensor(X), torch.tensor(Y[:, 0]), gpytorch.likelihoods.GaussianLikelihood()
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1]))
    kernel.outputscale, kernel.base_kernel.lengthscale, likelihood.noise = 1.0, torch.tensor(scales), NOISE

    class Model(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)), self.kernel(x))

    model = Model(X, y, likelihood)
    model.kernel = (
        gpytorch.kernels.InducingPointKernel(kernel, torch.tensor(Z), likelihood) if len(Z) else kernel
    )
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)

    def evaluate():
        with gpytorch.settings.max_cholesky_size(10**6):  # Its default is a stochastic estimate.
            model.zero_grad()
            loss = -len(X) * evidence(model(X), y)
            loss.backward()
        return loss.item()

    return evaluate


def gpjax(case, X, Y, Z, scales):
    import jax

    jax.config.update("jax_enable_x64", True)
    import gpjax as gpx

    data = gpx.Dataset(jax.numpy.array(X), jax.numpy.array(Y))

    def loss(lengthscale, variance, noise_std, inducing, data):
        prior = gpx.gps.Prior(
            gpx.kernels.RBF(lengthscale=lengthscale, variance=variance), gpx.mean_functions.Zero()
        )
        model = prior * gpx.likelihoods.Gaussian(obs_stddev=noise_std)
        if "exact" in case:
            return -gpx.objectives.conjugate_mll(model, data)
        family = gpx.variational_families.CollapsedVariationalGaussian(model, inducing)
        return -gpx.objectives.collapsed_elbo(family, data)

    compiled, arguments = jax.jit(jax.value_and_grad(loss, (0, 1, 2, 3))), (scales, 1.0, NOISE**0.5, Z)
    return lambda: jax.block_until_ready(compiled(*arguments, data))[0]


def measure(library):
    """In the library's own process. The peak is the process's, up to and including each case."""
    results = {}
    for case, (n_rows, n_outputs, n_inputs, n_inducing) in CASES.items():
        if "LVM" in case and library in ("gpytorch", "gpjax"):
            continue  # They have no collapsed Bayesian GP-LVM.
        rng = np.random.default_rng(0)
        X, Y, Z = map(rng.standard_normal, [(n_rows, n_inputs), (n_rows, n_outputs), (n_inducing, n_inputs)])
        evaluate = globals()[library](case, X, Y, Z, np.full(n_inputs, LENGTHSCALE))
        seconds = median_seconds(
            lambda evaluate=evaluate: results.update({"loss": evaluate()}), 9 if n_rows == 1000 else 3
        )
        results[case] = {"ms": 1000 * seconds, "GB": peak_gigabytes(), "loss": float(results.pop("loss"))}
    return results


def run_on(cores, python, library):
    os.sched_setaffinity(0, cores)  # The child inherits it.
    return run_json(python, __file__, "--measure", library)


def main(libraries):
    ours, everywhere = None, os.sched_getaffinity(0)
    for library in ["latentmotion", *libraries]:
        python = rival_python(library, *REQUIREMENTS[library]) if ours else sys.executable
        runs = [run_on(cores, python, library) for cores in (everywhere, {min(everywhere)})]
        best = {case: min((run[case] for run in runs), key=lambda result: result["ms"]) for case in runs[0]}
        ours = ours or best
        for case, result in best.items():
            assert np.isclose(result["loss"], ours[case]["loss"], rtol=1e-3), (
                library,
                case,
                result,
                ours[case],
            )
            times = " / ".join(f"{run[case]['ms']:.1f}" for run in runs)
            ratio = result["ms"] / ours[case]["ms"]
            print(f"{library:13}{case:24}{times:>16} ms (all / one) {ratio:5.1f}× {result['GB']:5.2f} GB")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2])))
    else:
        main(sys.argv[1:] or list(REQUIREMENTS))
