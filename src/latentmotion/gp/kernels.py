"""Covariance functions, each with one scale per input (automatic relevance determination).

Add and multiply them: `Matern32() * Periodic(period=1.0) + Linear()`. Values given are where the optimizer
starts. Length scales and periods are in the inputs' own units and variances are shares of the outputs'
variance; what is left out is chosen from the data.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import fields, replace
from functools import reduce
from operator import add, mul
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from latentmotion.errors import InputError
from latentmotion.gp.numerics import in_float64

__all__ = [
    "RBF",
    "Bias",
    "Kernel",
    "Linear",
    "Matern12",
    "Matern32",
    "Matern52",
    "Periodic",
    "Product",
    "Sum",
    "White",
]


class Kernel(eqx.Module):
    """The interface. Every field of a kernel is a positive parameter, or other kernels."""

    def __check_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name != "parts" and value is not None and not isinstance(value, jax.Array):
                _check_positive(value, type(self).__name__, field.name)

    @abstractmethod
    def cross(self, a: Float[Array, "n q"], b: Float[Array, "m q"]) -> Float[Array, "n m"]:
        """Covariances between two different sets of points."""

    def gram(self, points: Float[Array, "n q"]) -> Float[Array, "n n"]:
        """Covariances within one set of points."""
        return self.cross(points, points)

    def diagonal(self, points: Float[Array, "n q"]) -> Float[Array, " n"]:
        """The variance at each point."""
        return jnp.full(len(points), self.variance)  # type: ignore[attr-defined]

    def relevance(self) -> np.ndarray | float:
        """Per input, the prior variance of the function's slope (for Matérn kernels, up to a factor)."""
        return 0.0

    def started(self, spread: np.ndarray, reach: float = 1.0, period: Any = None) -> Kernel:
        """With NumPy values in every field, one per input where it has several.

        For inputs of this `spread`, length scales that were left out become `reach` times it, and periods
        `period`, which may be a function that finds them.
        """
        return jax.tree.map(np.asarray, jax.tree.map(float, self))

    def rescaled(self, factor: np.ndarray) -> Kernel:
        """The same started kernel, for inputs multiplied by `factor`."""
        return self

    @property
    def terms(self) -> tuple[Kernel, ...]:
        """The kernels that add up to this one."""
        return (self,)

    @in_float64
    def __call__(self, a: Any, b: Any = None) -> Any:
        """The covariance matrix as a NumPy array. Scales that were left out count as 1."""
        a = np.column_stack([a]).astype(float)
        kernel = self.started(np.ones(a.shape[1]), period=1.0)
        return kernel.gram(a) if b is None else kernel.cross(a, jnp.asarray(np.column_stack([b]), float))

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self.terms + other.terms) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel) -> Kernel:
        return Product((self, other)) if isinstance(other, Kernel) else NotImplemented


class Stationary(Kernel):
    """A function of r² = Σ (x - x')² / lengthscales²."""

    lengthscales: Any = None
    variance: Any = 1.0

    @abstractmethod
    def correlation(self, squared: Array) -> Array:
        """The correlation at r²."""

    def cross(self, a: Array, b: Array) -> Array:
        return self.variance * self.correlation(self._squared_distances(a, b))

    def gram(self, points: Array) -> Array:
        # Rounding leaves a point a little away from itself, which a square root would magnify.
        squared = jnp.where(jnp.eye(len(points), dtype=bool), 0.0, self._squared_distances(points, points))
        return self.variance * self.correlation(squared)

    def _squared_distances(self, a: Array, b: Array) -> Array:
        a, b = a / self.lengthscales, b / self.lengthscales
        if a.shape[1] == 1:
            return (a - b.T) ** 2
        # One matrix product gives the norms' terms too, so its gradient needs no further pass.
        left = jnp.column_stack([a, (a**2).sum(1), jnp.ones(len(a))])
        return left @ jnp.column_stack([-2 * b, jnp.ones(len(b)), (b**2).sum(1)]).T

    def relevance(self) -> np.ndarray:
        return self.variance / self.lengthscales**2

    def started(self, spread: np.ndarray, reach: float = 1.0, period: Any = None) -> Kernel:
        scales = _per_input(self, "lengthscales", reach * spread, len(spread))
        return replace(self, lengthscales=scales, variance=np.asarray(self.variance, float))

    def rescaled(self, factor: np.ndarray) -> Kernel:
        return replace(self, lengthscales=self.lengthscales * factor)


class RBF(Stationary):
    """variance · exp(-r² / 2): infinitely smooth."""

    def correlation(self, squared: Array) -> Array:
        return jnp.exp(-squared / 2)


class Matern12(Stationary):
    """variance · exp(-r): continuous but rough."""

    def correlation(self, squared: Array) -> Array:
        return jnp.exp(-_root(squared))


class Matern32(Stationary):
    """variance · (1 + √3 r) exp(-√3 r): once differentiable."""

    def correlation(self, squared: Array) -> Array:
        r = _root(3 * squared)
        return (1 + r) * jnp.exp(-r)


class Matern52(Stationary):
    """variance · (1 + √5 r + 5 r² / 3) exp(-√5 r): twice differentiable."""

    def correlation(self, squared: Array) -> Array:
        r = _root(5 * squared)
        return (1 + r + r**2 / 3) * jnp.exp(-r)


class Periodic(Kernel):
    """variance · exp(-½ Σ sin²(π (x - x') / period) / lengthscales²). These length scales have no unit."""

    period: Any = None
    lengthscales: Any = 1.0
    variance: Any = 1.0

    def cross(self, a: Array, b: Array) -> Array:
        # On a circle of diameter 1 the chord is the sine above, so this is an RBF kernel there.
        def on_circles(points: Array) -> Array:
            angles = 2 * jnp.pi * points / self.period
            return jnp.hstack([wave(angles) / (2 * self.lengthscales) for wave in (jnp.cos, jnp.sin)])

        return self.variance * RBF(1.0).cross(on_circles(a), on_circles(b))

    def relevance(self) -> np.ndarray:
        return self.variance * (np.pi / (self.period * self.lengthscales)) ** 2

    def started(self, spread: np.ndarray, reach: float = 1.0, period: Any = None) -> Kernel:
        if self.period is None and callable(period):
            period = period()
        periods = _per_input(self, "period", 4 * spread if period is None else period, len(spread))
        scales = _per_input(self, "lengthscales", 1.0, len(spread))
        return Periodic(periods, scales, np.asarray(self.variance, float))

    def rescaled(self, factor: np.ndarray) -> Kernel:
        return replace(self, period=self.period * factor)


class Linear(Kernel):
    """Σ variance · x x', with one variance per input."""

    variance: Any = None

    def cross(self, a: Array, b: Array) -> Array:
        return (a * self.variance) @ b.T

    def diagonal(self, points: Array) -> Array:
        return (points**2 * self.variance).sum(1)

    def relevance(self) -> np.ndarray:
        return self.variance

    def started(self, spread: np.ndarray, reach: float = 1.0, period: Any = None) -> Kernel:
        return Linear(_per_input(self, "variance", 1 / (len(spread) * spread**2), len(spread)))

    def rescaled(self, factor: np.ndarray) -> Kernel:
        return Linear(self.variance / factor**2)


class Bias(Kernel):
    """A constant offset with this variance."""

    variance: Any = 1.0

    def cross(self, a: Array, b: Array) -> Array:
        return jnp.full((len(a), len(b)), self.variance)


class White(Kernel):
    """Independent noise at each point, shared by no other."""

    variance: Any = 0.01

    def cross(self, a: Array, b: Array) -> Array:
        return jnp.zeros((len(a), len(b)))

    def gram(self, points: Array) -> Array:
        return self.variance * jnp.eye(len(points))


class Combination(Kernel):
    """Kernels joined entry by entry."""

    parts: tuple[Kernel, ...] = eqx.field(converter=tuple)

    @abstractmethod
    def join(self, matrices: list[Array]) -> Array:
        """One matrix from those of the parts."""

    def cross(self, a: Array, b: Array) -> Array:
        return self.join([part.cross(a, b) for part in self.parts])

    def gram(self, points: Array) -> Array:
        return self.join([part.gram(points) for part in self.parts])

    def diagonal(self, points: Array) -> Array:
        return self.join([part.diagonal(points) for part in self.parts])

    def relevance(self) -> np.ndarray | float:
        return sum(part.relevance() for part in self.parts)

    def started(self, spread: np.ndarray, reach: float = 1.0, period: Any = None) -> Kernel:
        # Parts of one kind start at different scales, or they would stay equal for ever.
        kinds = [type(part) for part in self.parts]
        reaches = [reach / 4 ** kinds[:place].count(kind) for place, kind in enumerate(kinds)]
        parts = zip(self.parts, reaches, strict=True)
        return replace(self, parts=tuple(part.started(spread, reach, period) for part, reach in parts))

    def rescaled(self, factor: np.ndarray) -> Kernel:
        return replace(self, parts=tuple(part.rescaled(factor) for part in self.parts))


class Sum(Combination):
    """What `a + b` gives."""

    def join(self, matrices: list[Array]) -> Array:
        return reduce(add, matrices)

    @property
    def terms(self) -> tuple[Kernel, ...]:
        return self.parts


class Product(Combination):
    """What `a * b` gives."""

    def join(self, matrices: list[Array]) -> Array:
        return reduce(mul, matrices)


_BY_NAME = {
    kind.__name__.lower(): kind for kind in (RBF, Matern12, Matern32, Matern52, Periodic, Linear, Bias, White)
}


def as_kernel(kernel: Kernel | str, argument: str = "kernel") -> Kernel:
    """A kernel, or the one that a formula of names such as "matern32 * periodic + white" describes."""
    if isinstance(kernel, Kernel):
        return kernel
    terms = [[name.strip().lower() for name in term.split("*")] for term in str(kernel).split("+")]
    if any(name not in _BY_NAME for names in terms for name in names):
        raise InputError(
            f"{argument} must be a kernel from latentmotion.kernels, or sums and products of the names "
            f"{', '.join(_BY_NAME)}; not {kernel!r}"
        )
    return reduce(add, [reduce(mul, [_BY_NAME[name]() for name in names]) for names in terms])


def _root(squared: Array) -> Array:
    """A square root whose gradient stays finite at zero."""
    return jnp.sqrt(jnp.maximum(squared, 1e-36))


def _per_input(kernel: Kernel, field: str, default: Any, n_inputs: int) -> np.ndarray:
    given = getattr(kernel, field)
    values = np.asarray(default if given is None else given, float)
    if values.size not in (1, n_inputs):
        raise InputError(f"{type(kernel).__name__}: {field} has {values.size} entries for {n_inputs} inputs")
    return np.broadcast_to(values, n_inputs).copy()


def _check_positive(value: Any, kernel: str, field: str) -> None:
    values = np.asarray(value)
    one_per_input = field != "variance" or kernel == "Linear"
    numeric = values.dtype.kind in "fiu" and values.ndim <= one_per_input
    if not (numeric and np.all((values > 0) & np.isfinite(values))):
        allowed = "a positive number" + ", or one per input" * one_per_input
        raise InputError(f"{kernel}: {field} must be {allowed}, not {value!r}")
