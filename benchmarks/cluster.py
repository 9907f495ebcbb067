"""A Bayesian GP-LVM's bound and gradient on 100,000 simulated rows: two one-core processes against one.

python benchmarks/cluster.py [ROWS]
"""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from harness import median_seconds

N_OUTPUTS, N_AXES, N_INDUCING = 12, 10, 50


def work(n_rows, n_processes, rank, address, output):
    import jax

    from latentmotion.core import cluster
    from latentmotion.core.flat import Layout
    from latentmotion.gp.kernels import RBF
    from latentmotion.gp.latent_model import LatentModel, Observations, latent_loss
    from latentmotion.gp.latent_training import rows_own
    from latentmotion.gp.latents import IndependentLatents
    from latentmotion.gp.mapping import SparseMapping
    from latentmotion.gp.numerics import unconstrain
    from latentmotion.gp.statistics import make_targets

    rng = np.random.default_rng(0)
    X, Y, Z = map(rng.standard_normal, [(n_rows, N_AXES), (n_rows, N_OUTPUTS), (N_INDUCING, N_AXES)])
    own = np.split(np.arange(n_rows), [round(0.505 * n_rows)])[rank] if n_processes > 1 else np.arange(n_rows)
    with cluster.cluster(address, n_processes, rank) if n_processes > 1 else nullcontext(), jax.enable_x64():
        size = int(cluster.most(len(own)))
        mean, variance = np.zeros((size, N_AXES)), np.ones((size, N_AXES))
        mean[: len(own)], variance[: len(own)] = X[own], 0.5
        mapping = SparseMapping(RBF(2.0).started(np.ones(N_AXES)), Z, np.array(0.1))
        free = unconstrain(LatentModel(IndependentLatents(mean, variance), (mapping,)))
        layout = Layout.of(free, rows_own(free))
        vector, data = layout.flatten(free), jax.device_put(Observations(None, (make_targets(Y[own], size),)))

        def objective(vector, data):
            loss, gradient = jax.value_and_grad(lambda at: latent_loss(layout.unflatten(at), data))(vector)
            return loss, layout.joined(gradient / n_processes)

        def evaluate():
            return jax.tree.map(np.asarray, cluster.on_each(objective, vector, data))

        seconds, (loss, gradient) = median_seconds(evaluate, 5), evaluate()
        rows = np.hstack(jax.tree.leaves(layout.unflatten(gradient).latents))[: len(own)]
        np.savez(output, seconds=seconds, loss=loss, rows=rows, shared=gradient[layout.shared])


def run(n_rows, n_processes, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cores, workers = sorted(os.sched_getaffinity(0)), []
    for rank in range(n_processes):
        os.sched_setaffinity(0, {cores[rank % len(cores)]})  # The child inherits it.
        arguments = [n_rows, n_processes, rank, address, folder / f"{rank}.npz"]
        workers.append(subprocess.Popen([sys.executable, __file__, *map(str, arguments)]))
    os.sched_setaffinity(0, cores)
    assert not any(worker.wait() for worker in workers)
    return [dict(np.load(folder / f"{rank}.npz")) for rank in range(n_processes)]


def main(n_rows=100_000):
    with tempfile.TemporaryDirectory() as folder:
        (one,), (first, second) = (run(n_rows, count, Path(folder)) for count in (1, 2))
    two = first | {"rows": np.vstack([first["rows"], second["rows"]])}
    for name, meaning in {"loss": "bound", "shared": "shared gradient", "rows": "rows' gradient"}.items():
        print(f"{meaning} differs by {np.abs(two[name] - one[name]).max() / np.abs(one[name]).max():.1e}")
    print(f"one: {one['seconds']:.3f} s, two: {two['seconds']:.3f} s, {one['seconds'] / two['seconds']:.2f}×")
    n_sums = 4 + N_INDUCING * N_OUTPUTS + N_INDUCING**2
    print(f"summed over processes, an evaluation: {8 * (2 * n_sums + len(one['shared'])):,} bytes")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        work(*map(int, sys.argv[1:4]), *sys.argv[4:])
    else:
        main(*map(int, sys.argv[1:]))
