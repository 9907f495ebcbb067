"""What all GP regressors share: users' columns outside, standardized ones inside."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from scipy import linalg
from scipy.stats import qmc
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from latentmotion.core import cluster
from latentmotion.core.estimator import Estimator, check_count
from latentmotion.core.inputs import as_table
from latentmotion.core.scaling import Scaling
from latentmotion.core.training import seed_from
from latentmotion.errors import DataWarning, InputError

Inputs = Float[np.ndarray, "rows inputs"]
Outputs = Float[np.ndarray, "rows outputs"]

_DRAWS = 64  # of a row's missing inputs
_BLOCK = 1024


class Regressor(RegressorMixin, Estimator):
    """A subclass writes `_fit`, `_predict` and the draws, which see standardized columns and whole inputs.

    Missing inputs are integrated out under a Gaussian fitted to the training inputs.
    """

    random_state: Any
    n_evals_: int
    """Set last by `_fit`."""

    def _fit(self, inputs: Inputs, outputs: Outputs, rng: np.random.Generator) -> None:
        """NaN in `outputs` is missing."""
        raise NotImplementedError

    def _predict(self, inputs: Inputs) -> tuple[Outputs, Outputs]:
        """The mean and variance of an observation, noise included."""
        raise NotImplementedError

    def _predict_mean(self, inputs: Inputs) -> Outputs:
        return self._predict(inputs)[0]

    def _draw(self, inputs: Inputs, n_samples: int, rng: np.random.Generator, prior: bool) -> np.ndarray:
        """Whole functions (n_samples, rows, outputs)."""
        raise NotImplementedError

    def _draw_unfitted(self, inputs: Inputs, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        """Whole functions (n_samples, rows) from the settings alone, at inputs as they were given."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Learn from inputs (rows, inputs) and outputs (rows,) or (rows, outputs). NaN is missing."""
        self.check_cluster()
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs, outputs = _finite_table(X, "X"), output_table(y)
        if len(inputs) != len(outputs):
            raise InputError(f"X has {len(inputs)} rows, but y has {len(outputs)}")
        inputs, outputs = _usable_rows(inputs, outputs)
        self.__dict__.pop("feature_names_in_", None)
        if (names := _column_names(X)) is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_, self.flat_output_ = inputs.shape[1], np.asarray(y).ndim == 1
        self.input_scaling_, self.output_scaling_ = _standardizer(inputs), _standardizer(outputs)
        inputs = self.input_scaling_.apply(inputs)
        self.input_covariance_ = _covariance(inputs)
        rng = np.random.default_rng(seed_from(self.random_state))
        self._fit(self._completed(inputs), self.output_scaling_.apply(outputs), rng)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_evals_")

    @property
    def varying_inputs_(self) -> np.ndarray:
        """Whether each input varied in training. The others say nothing about the outputs."""
        return np.diag(self.input_covariance_) > 1e-6

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean of an observation at each row and, if asked, its standard deviation, noise included."""
        inputs = self._standardized(X)
        filled = np.nan_to_num(inputs)
        mean, variance = self._predict(filled) if return_std else (self._predict_mean(filled), None)
        for rows in _blocks_with_gaps(inputs):
            draws = self._input_draws(inputs[rows]).reshape(-1, inputs.shape[1])
            means, variances = (part.reshape(len(rows), _DRAWS, -1) for part in self._predict(draws))
            mean[rows] = means.mean(axis=1)
            if variance is not None:
                variance[rows] = variances.mean(axis=1) + means.var(axis=1)
        if variance is None:
            return self._restored(mean)
        return self._restored(mean), self._shaped(np.sqrt(variance) * self.output_scaling_.scale)

    def sample(
        self, X: Any, n_samples: int = 1, *, prior: bool = False, random_state: Any = None
    ) -> np.ndarray:
        """Whole functions at the rows of X, without noise: (n_samples, rows) or (n_samples, rows, outputs).

        With `prior`, they ignore the training outputs; before `fit`, they come from `kernel` as it was given.
        """
        rng, n_samples = np.random.default_rng(seed_from(random_state)), check_count("n_samples", n_samples)
        if self.__sklearn_is_fitted__() or not prior:
            inputs = self._standardized(X)
            return self._restored(self._draw(self._completed(inputs), n_samples, rng, prior))
        inputs = _finite_table(X, "X")
        if np.isnan(inputs).any():
            raise InputError("X has NaN, which only a fitted model can fill in")
        return self._draw_unfitted(inputs, n_samples, rng)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² over the observed values, averaged over outputs."""
        predicted = np.column_stack([self.predict(X)])
        truth = output_table(y, predicted.shape)
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        columns = zip(truth.T, predicted.T, ~np.isnan(truth.T), strict=True)
        scores = [r2_score(a[at], b[at], sample_weight=weights[at]) for a, b, at in columns if at.any()]
        return float(np.mean(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _standardized(self, X: Any) -> Inputs:
        """New inputs, matched by name where there are names; gaps are still NaN."""
        check_is_fitted(self)
        inputs, names = _finite_table(X, "X"), _column_names(X)
        if names is not None and hasattr(self, "feature_names_in_") and names != list(self.feature_names_in_):
            if absent := [name for name in self.feature_names_in_ if name not in names]:
                raise InputError(f"X lacks the column {absent[0]!r}, which the model was fitted on")
            inputs = inputs[:, [names.index(name) for name in self.feature_names_in_]]
        if inputs.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {inputs.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return np.where(self.varying_inputs_, self.input_scaling_.apply(inputs), 0.0)

    def _restored(self, outputs: np.ndarray) -> np.ndarray:
        """From standardized (..., outputs) to the units and the shape of `y`."""
        return self._shaped(self.output_scaling_.undo(outputs))

    def _shaped(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[..., 0] if self.flat_output_ else outputs

    def _log_jacobian(self, outputs: Outputs) -> float:
        """What turns a log density of these standardized outputs into one in the units of `y`."""
        return -float(cluster.total((~np.isnan(outputs)).sum(axis=0)) @ np.log(self.output_scaling_.scale))

    def _completed(self, inputs: Inputs) -> Inputs:
        """With the expected value in each gap."""
        blocks = _blocks_with_gaps(inputs)
        inputs = inputs.copy() if blocks else inputs
        for rows in blocks:
            inputs[rows] = self._input_draws(inputs[rows]).mean(axis=1)
        return inputs

    def _input_draws(self, inputs: Inputs) -> Float[np.ndarray, "rows draws inputs"]:
        """Mirrored Sobol draws of whole rows, moved by the Gaussian's regression to meet what was seen."""
        covariance, seen = self.input_covariance_, ~np.isnan(inputs)
        half = qmc.MultivariateNormalQMC(np.zeros(len(covariance)), covariance, rng=0).random(_DRAWS // 2)
        free = np.vstack([half, -half])
        misses = np.where(seen[:, None], inputs[:, None] - free, 0.0)
        among_seen = np.where(seen[:, None] & seen[:, :, None], covariance, np.eye(len(covariance)))
        moved = free + np.linalg.solve(among_seen, misses.mT).mT @ covariance
        return np.where(seen[:, None], inputs[:, None], moved)


def _blocks_with_gaps(inputs: Inputs) -> list[np.ndarray]:
    holed = np.flatnonzero(np.isnan(inputs).any(axis=1))
    return [holed[start : start + _BLOCK] for start in range(0, len(holed), _BLOCK)]


def _column_names(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _finite_table(X: Any, name: str) -> np.ndarray:
    table = as_table(X, name)
    if np.isinf(table).any():
        row, column = np.argwhere(np.isinf(table))[0] + 1
        raise InputError(f"{name}: row {row}, column {column} is infinite; use NaN for a missing value")
    return table


def output_table(y: Any, shape: tuple[int, ...] | None = None) -> Outputs:
    """`y` with a column for each output. `shape` is that of the predictions that it must match."""
    y = np.asarray(y)
    table = _finite_table(y[:, None] if y.ndim == 1 else y, "y")
    if shape not in (None, table.shape):
        raise InputError(f"y has shape {table.shape}, but the predictions have {shape}")
    return table


def _usable_rows(inputs: Inputs, outputs: Outputs) -> tuple[Inputs, Outputs]:
    """Filled-in inputs blur the function, so rows with gaps are used only where too few are whole."""
    keep = ~np.isnan(outputs).all(axis=1)
    whole = keep & ~np.isnan(inputs).any(axis=1)
    n_kept, n_whole = cluster.total((keep.sum(), whole.sum()))
    counts = cluster.total((~np.isnan(outputs[whole])).sum(axis=0))
    if n_kept > n_whole >= n_kept / 2 and counts.all():
        warnings.warn(f"X: {n_kept - n_whole} rows with gaps were left out", DataWarning, stacklevel=3)
        keep = whole
    if not keep.all():
        inputs, outputs = inputs[keep], outputs[keep]
    for name, table in ("y", outputs), ("X", inputs):
        if (empty := cluster.total((~np.isnan(table)).sum(axis=0)) == 0).any():
            raise InputError(f"{name}: column {empty.argmax() + 1} is NaN in every usable row")
    return inputs, outputs


def _standardizer(table: np.ndarray) -> Scaling:
    """Each column by itself, so that a constant one takes no scale from its neighbours."""
    parts = [Scaling.fit([column[:, None]]) for column in table.T]
    return Scaling(
        np.concatenate([part.center for part in parts]), np.concatenate([part.scale for part in parts])
    )


def _covariance(inputs: Inputs) -> Float[np.ndarray, "inputs inputs"]:
    """From the pairs that were seen together, made positive definite."""
    products, counts = np.zeros((2, inputs.shape[1], inputs.shape[1]))
    for block in np.array_split(inputs, len(inputs) // 2**16 + 1):
        seen, values = (~np.isnan(block)).astype(float), np.nan_to_num(block)
        products, counts = products + values.T @ values, counts + seen.T @ seen
    products, counts = cluster.total((products, counts))
    spectrum, vectors = linalg.eigh(products / np.maximum(counts, 1))
    # Gaps can make it indefinite, and by as much as it then is, its small eigenvalues are in doubt.
    least = np.where(np.abs(spectrum) > 1e-12, -spectrum[0], 0.0)
    return (vectors * (np.maximum(spectrum, least) + 1e-8)) @ vectors.T
