"""A GP decoder with an encoder that takes one pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from latentmotion.core.encoder import Features, Latents
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.threads import one_blas_thread
from latentmotion.core.training import seed_from
from latentmotion.gp.deep.encoder import StackedEncoder
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.numerics import in_float64


class GPAutoencoder(StackedEncoder):
    """A Bayesian GP-LVM whose latent points are a learned function of their rows.

    Hensman and Lawrence (2014); Dai et al. (2016). It trains on minibatches, and encodes each frame by itself
    in one pass, so it is causal and quick enough for streams.

    Args:
        n_layers: GP layers of the decoder.
        n_hidden: The width between layers, or one for each gap. None: a few more than `n_components`.
        max_iter: Epochs. None: 1,500 to 8,000 steps, by the number of rows.

    Attributes:
        bound_: An estimate of the bound on the log evidence, in scaled features.
    """

    def __init__(
        self,
        n_components: int = 7,
        n_inducing: int = 100,
        *,
        n_layers: int = 1,
        n_hidden: int | Sequence[int] | None = None,
        kernel: Kernel | str = "rbf",
        batch_size: int = 128,
        max_iter: int | None = None,
        scale: str = "unit",
        body: bool = True,
        rate: str | float | None = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_inducing = n_inducing
        self.n_layers = n_layers
        self.n_hidden = n_hidden
        self.kernel = kernel
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.scale = scale
        self.body = body
        self.rate = rate
        self.random_state = random_state
        self.verbose = verbose

    @in_float64
    def _fit(self, clips: list[Prepared]) -> None:
        rng = np.random.default_rng(seed_from(self.random_state))
        rows = np.concatenate([clip.steps for clip in clips], dtype=np.float32)  # Half the memory.
        with one_blas_thread():
            self._fit_on_batches(rows, None, None, rng)

    def encode_next(self, rows: Features, state: Any = None) -> tuple[Latents, Any]:
        return self._recognize(self.projection_(rows))[0], None

    def _encode(self, clips: list[Prepared]) -> list[Latents]:
        return [self.encode_next(clip.frames)[0] for clip in clips]

    def _moments_given(self, rows: Features) -> tuple[Features, Features]:
        """The encoder cannot tell how unsure a gap leaves it, so such rows are fitted under the bound."""
        mean, variance = self._moments_from(0, self.encode_next(rows)[0], None)
        if (holed := np.isnan(rows).any(axis=1)).any():
            mean[holed], variance[holed] = self._moments_from(0, *self._infer_rows(rows[holed])[:2])
        return mean, variance
