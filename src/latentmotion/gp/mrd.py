"""Manifold relevance determination: one latent space behind several views."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from latentmotion.gp.dynamical import TemporalEncoder
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.relevance import used_axes
from latentmotion.gp.views import ViewEncoder


class MRD(ViewEncoder, TemporalEncoder):
    """Each view has its own mapping, which picks the latent axes that it needs (Damianou et al., 2012).

    Args:
        views: From each view's name to its columns (indices, names or a slice), unless X is a dict of views.
        time_kernel: None for independent rows, or the kernel of a prior over time, as in `DynamicalGPLVM`.
    """

    def __init__(
        self,
        n_components: int = 8,
        n_inducing: int = 50,
        *,
        views: Mapping[Any, Any] | None = None,
        kernel: Kernel | str = "rbf",
        time_kernel: Kernel | str | None = None,
        max_iter: int = 400,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_inducing = n_inducing
        self.views = views
        self.kernel = kernel
        self.time_kernel = time_kernel
        self.max_iter = max_iter
        self.scale = scale
        self.body = body
        self.rate = rate
        self.random_state = random_state
        self.verbose = verbose

    @property
    def relevance_(self) -> np.ndarray:
        """Shape (views, axes), in the order of `view_names_`."""
        return self._relevances()

    @property
    def shared_axes_(self) -> np.ndarray:
        """The indices of the axes that more than one view uses."""
        return np.flatnonzero(used_axes(self._relevances()).sum(axis=0) > 1)

    @property
    def private_axes_(self) -> dict[Any, np.ndarray]:
        """For each view, the indices of the axes that it alone uses."""
        used = used_axes(self._relevances())
        return dict(zip(self.view_names_, map(np.flatnonzero, used & (used.sum(axis=0) == 1)), strict=True))

    def sample(
        self, n_samples: int = 1, n_frames: int = 70, *, start: Any = None, random_state: Any = None
    ) -> Any:
        """New rows of every view or, with a prior over time, sequences as in `DynamicalGPLVM.sample`."""
        samples = super().sample(n_samples, n_frames, start=start, random_state=random_state)
        return self._by_view(samples) if self.view_layouts_ else samples

    def forecast(self, X: Any, horizon: int, *, return_std: bool = False) -> Any:
        """With a prior over time, the next frames of every view."""
        result = super().forecast(X, horizon, return_std=return_std)
        return self._by_view(result, X) if isinstance(X, Mapping) else result
