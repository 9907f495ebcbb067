"""The search for a new sequence's latent path, under the bound of any model with a prior over time."""

from typing import Any, NamedTuple

from jaxtyping import Float

from latentmotion.core.lbfgs import Loss, run_lbfgs
from latentmotion.core.threads import one_blas_thread
from latentmotion.gp.inference import Layers
from latentmotion.gp.kernels import Kernel
from latentmotion.gp.latent_training import gaussian_steps
from latentmotion.gp.latents import IndependentLatents
from latentmotion.gp.numerics import constrain, unconstrain
from latentmotion.gp.temporal import TemporalLatents

_RESTARTS = (20, 50)


class Path(NamedTuple):
    """What is inferred of a sequence: its sites and, in a deep model, its points in the hidden layers."""

    site: Float[Any, "n q"]
    precision: Float[Any, "n q"]
    hidden: Layers

    def sites(self, kernel: Kernel) -> TemporalLatents:
        return TemporalLatents(kernel, self.site, self.precision)


def fit_path(loss: Loss, sites: TemporalLatents, hidden: Layers, given: Any, max_iter: int) -> Path:
    """L-BFGS on `loss(free, given)`, where `free` is an unconstrained `Path`, unlike the result."""
    with one_blas_thread():
        trained = run_lbfgs(
            loss,
            unconstrain(Path(sites.site, sites.precision, hidden)),
            given,
            max_iter=max_iter,
            tolerance=1e-5,
            step_sizes=_step_sizes,
            restarts=_RESTARTS,
            title="Inferring a sequence",
        )
    return constrain(trained.params)


def _step_sizes(free: Path, stage: int) -> Path:
    path = constrain(free)
    hidden = tuple(IndependentLatents(*gaussian_steps(layer.variance)) for layer in path.hidden)
    return Path(*gaussian_steps(1 / (1 + path.precision)), hidden)
