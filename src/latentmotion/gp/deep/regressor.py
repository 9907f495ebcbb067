"""Regression through several GP layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jaxtyping import Array

from latentmotion.core import cluster
from latentmotion.core.adam import run_adam
from latentmotion.core.estimator import check_choice, check_count
from latentmotion.core.padding import pad_rows
from latentmotion.core.threads import one_blas_thread
from latentmotion.core.training import Trained
from latentmotion.gp.deep.batches import Batches
from latentmotion.gp.deep.collapsed import CollapsedLayers, Rows, collapsed_bound, collapsed_stack
from latentmotion.gp.deep.stack import Stack, draw_stack, map_stack, predict_stack
from latentmotion.gp.deep.starts import (
    START_ROWS,
    hidden_widths,
    start_below_inputs,
    start_stochastic_hidden,
    start_stochastic_output,
)
from latentmotion.gp.deep.stochastic import StochasticLayers, expected_fit, stochastic_stack
from latentmotion.gp.kernels import Kernel, as_kernel
from latentmotion.gp.latent_training import train_latent_model
from latentmotion.gp.limits import padded_rows
from latentmotion.gp.mapping import SparseMapping
from latentmotion.gp.numerics import constrain, in_float64, to_numpy, unconstrain
from latentmotion.gp.posterior import Posterior
from latentmotion.gp.regressor import Inputs, Outputs, Regressor, output_table
from latentmotion.gp.starts import choose_inducing, some_rows, start_regression
from latentmotion.gp.variational import expected_log_density

_WIDEST = 30
_MOMENT_DRAWS = 64
_DENSITY_DRAWS = 512


class DeepGPRegressor(Regressor):
    """A composition of GPs, for jumps and for smoothness that changes.

    Args:
        n_layers: GP layers; one is a sparse GP.
        n_hidden: The width between layers, or one width for each gap. None: that of X, at most 30.
        method: "svi" trains on minibatches (Salimbeni and Deisenroth, 2017), and each hidden layer adds its
            function to its input. "collapsed" maximizes the bound of Damianou and Lawrence (2013).
        n_draws: Paths through the layers per row and step, for "svi".
        max_iter: Epochs for "svi" (None: 3,000 to 10,000 steps), iterations for "collapsed" (None: 1,000).

    Attributes:
        bound_: A lower bound on the log evidence of `y` in its own units; for "svi", an estimate of it.
    """

    shardable = True

    def __init__(
        self,
        n_layers: int = 2,
        *,
        n_hidden: int | Sequence[int] | None = None,
        n_inducing: int = 100,
        kernel: Kernel | str = "rbf",
        method: str = "svi",
        batch_size: int = 256,
        n_draws: int = 1,
        max_iter: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_layers = n_layers
        self.n_hidden = n_hidden
        self.n_inducing = n_inducing
        self.kernel = kernel
        self.method = method
        self.batch_size = batch_size
        self.n_draws = n_draws
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    @property
    def relevance_(self) -> list[np.ndarray]:
        """For each layer from the inputs on, one weight per input of that layer."""
        *hidden, (output,) = self.stack_.relevances()
        first, *others = *hidden, output
        return [first * self.varying_inputs_, *others]

    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """The log predictive density of each row of `y`, in its own units. It may have several modes.

        NaN in `y` is left out, and NaN in X is integrated over.
        """
        inputs = self._standardized(X)
        outputs = self.output_scaling_.apply(output_table(y, (len(inputs), len(self.output_scaling_.scale))))
        densities = map_stack(_log_density, self.stack_, _DENSITY_DRAWS, np.nan_to_num(inputs), outputs)
        for row in np.flatnonzero(np.isnan(inputs).any(axis=1)):
            (draws,) = self._input_draws(inputs[[row]])
            each = map_stack(_log_density, self.stack_, _DENSITY_DRAWS, draws, outputs[[row] * len(draws)])
            densities[row] = np.logaddexp.reduce(each) - np.log(len(draws))
        return densities - ~np.isnan(outputs) @ np.log(self.output_scaling_.scale)

    def _predict(self, inputs: Inputs) -> tuple[Outputs, Outputs]:
        mean, variance = predict_stack(self.stack_, inputs, n_draws=_MOMENT_DRAWS)
        return mean, variance + self.stack_.outputs[0].noise

    def _draw(self, inputs: Inputs, n_samples: int, rng: np.random.Generator, prior: bool) -> np.ndarray:
        return draw_stack(self.stack_, inputs, n_samples, rng, prior=prior)

    def _draw_unfitted(self, inputs: Inputs, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        kernel, widths = as_kernel(self.kernel), self._widths(inputs.shape[1])
        *hidden, output = (
            Posterior(kernel, None, 0.0, None, None, None, np.zeros(width, int)) for width in [*widths, 1]
        )
        skips = (self._takes_batches() * np.eye(*shape) for shape in pairwise([inputs.shape[1], *widths]))
        stack = Stack(tuple(hidden), tuple(skips), (output,))
        return draw_stack(stack, inputs, n_samples, rng, prior=True)[..., 0]

    def _takes_batches(self) -> bool:
        return check_choice("method", self.method, "svi", "collapsed") == "svi"

    def _widths(self, n_inputs: int) -> list[int]:
        return hidden_widths(self.n_layers, self.n_hidden, min(n_inputs, _WIDEST))

    def _units(self, width: int) -> np.ndarray:
        """A layer as wide as X starts as a copy of it, so given length scales are in X's units there."""
        return self.input_scaling_.scale if width == self.n_features_in_ else np.ones(width)

    def _hidden_kernel(self, width: int) -> Kernel:
        units = self._units(width)
        return as_kernel(self.kernel).started(units, np.sqrt(width)).rescaled(1 / units)

    def _start_mapping(self, points: Inputs, values: Outputs, rng: np.random.Generator) -> SparseMapping:
        units = self._units(points.shape[1])
        kernel, noise = start_regression(as_kernel(self.kernel), points, values, units, rng)
        return SparseMapping(kernel, choose_inducing(points, self.n_inducing, rng), noise)

    @in_float64
    def _fit(self, inputs: Inputs, outputs: Outputs, rng: np.random.Generator) -> None:
        check_count("n_inducing", self.n_inducing)
        train = self._train_on_batches if self._takes_batches() else self._train_collapsed
        with one_blas_thread():
            trained, bound, stack = train(inputs, outputs, rng)
        self.stack_, self.bound_ = to_numpy(stack), bound + self._log_jacobian(outputs)
        self.n_evals_, self.n_iter_ = trained.n_evals, len(trained.losses)

    def _train_on_batches(
        self, inputs: Inputs, outputs: Outputs, rng: np.random.Generator
    ) -> tuple[Trained, float, Stack]:
        batches = Batches.create(len(inputs), self.batch_size, rng)
        n_steps = batches.n_steps(self.max_iter, int(np.clip(2500 + batches.n_rows, 3000, 10_000)))
        n_draws, widths = check_count("n_draws", self.n_draws), self._widths(inputs.shape[1])
        few = some_rows(len(inputs), START_ROWS, rng)
        hidden, skips, points = start_stochastic_hidden(
            self._hidden_kernel, inputs[few], widths, self.n_inducing, rng
        )
        output = start_stochastic_output(self._start_mapping(points, outputs[few], rng), points, outputs[few])
        trained = run_adam(
            batch_loss,
            unconstrain(StochasticLayers(hidden, (output,))),
            Examples(batches.padded(inputs), batches.padded(outputs), skips, batches, n_draws),
            seed=int(rng.integers(2**31)),
            n_steps=n_steps,
            learning_rate=0.03,
            n_rows=len(inputs),
            title=type(self).__name__,
            verbose=self.verbose,
        )
        return trained, batches.final_bound(trained), stochastic_stack(constrain(trained.params), skips)

    def _train_collapsed(
        self, inputs: Inputs, outputs: Outputs, rng: np.random.Generator
    ) -> tuple[Trained, float, Stack]:
        max_iter = 1000 if self.max_iter is None else check_count("max_iter", self.max_iter)
        n_rows, widths = padded_rows(int(cluster.most(len(inputs)))), self._widths(inputs.shape[1])
        mappings, hidden, points = start_below_inputs(
            self._hidden_kernel, inputs, widths, self.n_inducing, n_rows, rng
        )
        start = CollapsedLayers(mappings, hidden, (self._start_mapping(points, outputs, rng),))
        padded, rows = pad_rows(inputs, n_rows), Rows.of([outputs], n_rows)
        trained = train_latent_model(
            collapsed_loss,
            start,
            (padded, rows),
            max_iter=max_iter,
            title=type(self).__name__,
            verbose=self.verbose,
        )
        stack = cluster.on_each(collapsed_stack, trained.params, padded, None, rows)
        return trained, -float(trained.losses[-1]), stack


class Examples(NamedTuple):
    """All that a training step is given."""

    inputs: Any
    outputs: Any
    skips: tuple
    batches: Batches
    n_draws: int


def batch_loss(free: StochasticLayers, data: Examples, key: Array, step: Array) -> Array:
    """Minus the bound per row, estimated on one batch."""
    layers, rows = constrain(free), data.batches.rows(step)
    fit = expected_fit(layers, data.skips, data.inputs[rows], [data.outputs[rows]], key, data.n_draws)
    return layers.kl() / data.batches.n_rows - fit


def collapsed_loss(free: CollapsedLayers, data: tuple[Array, Rows]) -> Array:
    """Minus the analytic bound."""
    return -collapsed_bound(constrain(free), data[0], None, data[1])


@partial(jax.jit, static_argnums=1)
def _log_density(stack: Stack, n_draws: int, inputs: Array, outputs: Array) -> Array:
    means, variances = stack.mixture(inputs, None, n_draws)
    each = expected_log_density(outputs[:, None], means, jnp.zeros(()), variances + stack.noise())
    return logsumexp(jnp.nansum(each, axis=2), axis=1) - np.log(means.shape[1])
