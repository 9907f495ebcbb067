"""The rival's side of `deep_gp.py step`: milliseconds per Adam step, on the better of 1 and 2 threads."""

import json

import gpytorch
import torch
from gpytorch.models.deep_gps import DeepGP, DeepGPLayer
from harness import median_seconds

torch.set_default_dtype(torch.float64)
X, Y = torch.randn(8000, 8), torch.randn(8000)


class Layer(DeepGPLayer):
    """With one kernel and one set of inducing inputs for all outputs, like ours."""

    def __init__(self, width):
        outputs = torch.Size([width] if width else [])
        q = gpytorch.variational.CholeskyVariationalDistribution(100, batch_shape=outputs)
        super().__init__(gpytorch.variational.VariationalStrategy(self, X[:100].clone(), q), 8, width)
        self.mean = gpytorch.means.LinearMean(8) if width else gpytorch.means.ZeroMean()
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=8))

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


class TwoLayers(DeepGP):
    def __init__(self):
        super().__init__()
        self.hidden, self.output = Layer(8), Layer(None)
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood()

    def forward(self, x):
        return self.output(self.hidden(x))


def milliseconds(n_draws, n_threads):
    torch.set_num_threads(n_threads)
    model = TwoLayers()
    bound = gpytorch.mlls.DeepApproximateMLL(gpytorch.mlls.VariationalELBO(model.likelihood, model, len(X)))
    adam = torch.optim.Adam(model.parameters(), lr=1e-3)

    def step():
        rows = torch.randint(len(X), (1000,))
        adam.zero_grad()
        with gpytorch.settings.num_likelihood_samples(n_draws):
            (-bound(model(X[rows]), Y[rows])).backward()
        adam.step()

    return round(1e3 * median_seconds(step, 15), 1)


print(json.dumps({n_draws: min(milliseconds(n_draws, 1), milliseconds(n_draws, 2)) for n_draws in (1, 10)}))
