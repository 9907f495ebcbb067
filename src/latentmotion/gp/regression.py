"""Exact and sparse GP regression."""

from __future__ import annotations

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from latentmotion.core import cluster
from latentmotion.core.adam import run_adam
from latentmotion.core.estimator import check_choice, check_count
from latentmotion.core.lbfgs import run_lbfgs
from latentmotion.core.padding import pad_rows
from latentmotion.core.threads import one_blas_thread
from latentmotion.core.training import Trained
from latentmotion.gp.exact import ExactMapping, check_exact_size
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, in_float64, to_numpy, unconstrain
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.prediction import draw_functions, draw_prior, predict_means, predict_rows
from latentmotion.gp.regressor import Inputs, Outputs, Regressor
from latentmotion.gp.starts import choose_inducing, some_rows, start_regression
from latentmotion.gp.statistics import Statistics, Targets, add_statistics, make_targets
from latentmotion.gp.variational import VariationalMapping, expected_log_density

_MOST_COLLAPSED_ROWS = 50_000
_PASS_ROWS = 32_768
_LEAST_STEPS = 1000
_SAMPLE_ROWS = 4096

_exact_posterior = jax.jit(ExactMapping.posterior)
_statistics = jax.jit(SparseMapping.statistics)


class SingleLayerRegressor(Regressor):
    """One function with a fitted `posterior_`. Outputs share its kernel and noise after standardizing."""

    kernel: Kernel | str
    posterior_: Posterior

    @property
    def kernel_(self) -> Kernel:
        """The fitted kernel, in the inputs' own units."""
        return self.posterior_.kernel.rescaled(self.input_scaling_.scale)

    @property
    def noise_std_(self) -> np.ndarray:
        """The noise of each output, in its own unit."""
        return self._shaped(np.sqrt(self.posterior_.noise) * self.output_scaling_.scale)

    @property
    def relevance_(self) -> np.ndarray:
        """One weight per input; see `Kernel.relevance`. It refers to standardized columns."""
        return self.posterior_.relevance() * self.varying_inputs_

    def _predict(self, inputs: Inputs) -> tuple[Outputs, Outputs]:
        mean, variance = predict_rows(self.posterior_, inputs)
        return mean, variance + self.posterior_.noise

    def _predict_mean(self, inputs: Inputs) -> Outputs:
        return predict_means(self.posterior_, inputs)

    def _draw(self, inputs: Inputs, n_samples: int, rng: np.random.Generator, prior: bool) -> np.ndarray:
        return draw_functions(self.posterior_, inputs, n_samples, rng, prior=prior)

    def _draw_unfitted(self, inputs: Inputs, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        return draw_prior(as_kernel(self.kernel), inputs, n_samples, rng).T

    def _start(self, inputs: Inputs, outputs: Outputs, rng: np.random.Generator) -> tuple[Kernel, np.ndarray]:
        return start_regression(as_kernel(self.kernel), inputs, outputs, self.input_scaling_.scale, rng)

    def _keep(self, trained: Trained, evidence: Array, posterior: Posterior, outputs: Outputs) -> None:
        self.posterior_ = to_numpy(posterior)
        self.log_evidence_ = float(evidence) + self._log_jacobian(outputs)
        self.n_evals_, self.n_iter_ = trained.n_evals, max(len(trained.losses) - 1, 1)


class GPRegressor(SingleLayerRegressor):
    """Exact GP regression (Rasmussen and Williams, 2006), for up to some thousands of rows.

    Attributes:
        log_evidence_: The log marginal likelihood of `y` in its own units; the higher, the better the model.
    """

    def __init__(
        self,
        kernel: Kernel | str = "rbf",
        *,
        max_iter: int = 200,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    @in_float64
    def _fit(self, inputs: Inputs, outputs: Outputs, rng: np.random.Generator) -> None:
        max_iter, n_rows = check_count("max_iter", self.max_iter, least=0), padded_rows(len(inputs))
        data = pad_rows(inputs, n_rows), make_targets(outputs, n_rows)
        check_exact_size(len(inputs), data[1], "GPRegressor", "SparseGPRegressor")
        free = unconstrain(ExactMapping(*self._start(inputs, outputs, rng)))
        trained = run_lbfgs(
            exact_loss, free, data, max_iter=max_iter, title="GPRegressor", verbose=self.verbose
        )
        posterior = _exact_posterior(constrain(trained.params), *data)
        self._keep(trained, -trained.losses[-1], posterior, outputs)


class SparseGPRegressor(SingleLayerRegressor):
    """GP regression through `n_inducing` points, in time and memory linear in the rows.

    Args:
        method: "collapsed" maximizes the bound of Titsias (2009) on all rows. "svi" learns the kernel and the
            inducing inputs on a sample of rows and then on minibatches (Hensman et al., 2013), and solves for
            the rest in one pass over all rows. "auto" takes the first up to 50,000 rows.
        max_iter: Iterations for "collapsed" (None: 300), epochs for "svi" (None: two, or 1000 steps if more).

    Attributes:
        log_evidence_: A lower bound on the log marginal likelihood of `y` in its own units.
    """

    shardable = True

    def __init__(
        self,
        n_inducing: int = 100,
        *,
        kernel: Kernel | str = "rbf",
        method: str = "auto",
        batch_size: int = 1024,
        max_iter: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.method = method
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    @in_float64
    def _fit(self, inputs: Inputs, outputs: Outputs, rng: np.random.Generator) -> None:
        method = check_choice("method", self.method, "auto", "collapsed", "svi")
        max_iter = 300 if self.max_iter is None else check_count("max_iter", self.max_iter, least=0)
        inducing = choose_inducing(inputs, check_count("n_inducing", self.n_inducing), rng)
        kernel, noise = self._start(inputs, outputs, rng)
        start = SparseMapping(kernel, inducing, noise)
        with one_blas_thread():
            if method == "svi" or (method == "auto" and cluster.total(len(inputs)) > _MOST_COLLAPSED_ROWS):
                fits = self._train_on_batches(start, inputs, outputs, rng)
            else:
                fits = [self._train_collapsed(start, inputs, outputs, max_iter)]
            results = [_one_pass(trained.params, inputs, outputs) for trained in fits]
        evidence, posterior = max(results, key=lambda result: np.nan_to_num(result[0], nan=-np.inf))
        self._keep(fits[-1], evidence, posterior, outputs)

    def _train_collapsed(
        self, start: SparseMapping, inputs: Inputs, outputs: Outputs, max_iter: int
    ) -> Trained:
        n_rows, title = padded_rows(int(cluster.most(len(inputs)))), type(self).__name__
        data = pad_rows(inputs, n_rows), make_targets(outputs, n_rows)
        trained = run_lbfgs(
            collapsed_loss, unconstrain(start), data, max_iter=max_iter, title=title, verbose=self.verbose
        )
        return trained._replace(params=constrain(trained.params))

    def _train_on_batches(
        self, start: SparseMapping, inputs: Inputs, outputs: Outputs, rng: np.random.Generator
    ) -> list[Trained]:
        """The fits on a sample and on minibatches. Adam alone would take long to come near the first."""
        few = some_rows(len(inputs), _SAMPLE_ROWS, rng)
        first = self._train_collapsed(start, inputs[few], outputs[few], 100)
        _, posterior = to_numpy(_one_pass(first.params, inputs[few], outputs[few]))
        batch_size, n_rows = check_count("batch_size", self.batch_size), int(cluster.most(len(inputs)))
        epoch, counts = -(-n_rows // batch_size), np.array([len(inputs), cluster.total(len(inputs))])
        tables = [jax.device_put(pad_rows(table, padded_rows(n_rows))) for table in (inputs, outputs)]
        trained = run_adam(
            batch_loss,
            unconstrain(VariationalMapping.from_posterior(posterior)),
            (*tables, counts, min(batch_size, n_rows)),
            seed=int(rng.integers(2**31)),
            n_steps=max(2 * epoch, _LEAST_STEPS) if self.max_iter is None else self.max_iter * epoch,
            learning_rate=0.01,
            n_rows=len(inputs),
            title=type(self).__name__,
            verbose=self.verbose,
        )
        fitted = constrain(trained.params)
        return [first, trained._replace(params=SparseMapping(fitted.kernel, fitted.inducing, fitted.noise))]


def exact_loss(free: ExactMapping, data: tuple[Array, Targets]) -> Array:
    """Minus the log marginal likelihood."""
    return -constrain(free).evidence(*data)


def collapsed_loss(free: SparseMapping, data: tuple[Array, Targets]) -> Array:
    """Minus the collapsed bound."""
    mapping, (inputs, targets) = constrain(free), data
    return -mapping.bound(cluster.across(mapping.statistics(inputs, None, targets)), targets.pattern)


def batch_loss(free: VariationalMapping, data: tuple, key: Array, step: Array) -> Array:
    """Minus the uncollapsed bound per row, estimated on a random batch."""
    layer, (inputs, outputs, (n_own, n_all), batch_size) = constrain(free), data
    rows = jax.random.randint(key, (batch_size,), 0, n_own, dtype=jnp.int32)
    seen, values = ~jnp.isnan(outputs[rows]), jnp.nan_to_num(outputs[rows])
    fit = seen * expected_log_density(values, *layer.marginals(inputs[rows]), layer.noise)
    return layer.kl() / n_all - fit.sum() / batch_size


def _one_pass(mapping: SparseMapping, inputs: Inputs, outputs: Outputs) -> tuple[Array, Posterior]:
    """The collapsed bound and posterior, from statistics added up chunk by chunk."""
    targets, size = make_targets(outputs), min(padded_rows(len(inputs)), _PASS_ROWS)

    def of_chunk(start: int) -> Any:
        rows, values, seen = (pad_rows(part[start : start + size], size) for part in (inputs, *targets[:2]))
        return to_numpy(_statistics(mapping, rows, None, Targets(values, seen, targets.pattern)))

    sums = reduce(add_statistics, map(of_chunk, range(0, len(inputs), size)))
    return _summarize(mapping, cluster.total(sums), targets.pattern)


@jax.jit
def _summarize(mapping: SparseMapping, statistics: Statistics, pattern: Array) -> tuple[Array, Posterior]:
    return mapping.bound(statistics, pattern), mapping.posterior(statistics, pattern)
