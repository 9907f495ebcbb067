import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import latentmotion as lm

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_configure(config):
    """Workers and subprocesses inherit these: they share compiled programs, and do not fight over cores."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("compiled")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real recordings, which is not part of the project."""
    if "LATENTMOTION_DATA" not in os.environ:
        pytest.skip("LATENTMOTION_DATA is not set")
    return Path(os.environ["LATENTMOTION_DATA"]).resolve()


@pytest.fixture(scope="session")
def takes_folder(tmp_path_factory):
    """Holds `takes/<action>/<performer>_1.bvh` for three simulated performers, and a fourth's `new.bvh`."""
    from latentmotion.datasets.simulation import write_takes

    folder = tmp_path_factory.mktemp("simulated")
    takes = lm.datasets.simulate(n_performers=4, n_takes=1)
    write_takes(folder / "takes", [take for take in takes if take.group != "p4"])
    lm.write(folder / "new.bvh", next(take for take in takes if (take.group, take.label) == ("p4", "kick")))
    return folder


@pytest.fixture(scope="session")
def model_file(takes_folder, tmp_path_factory):
    """A MotionModel, briefly trained on `takes_folder`."""
    path = tmp_path_factory.mktemp("fitted") / "takes.lm"
    clips = lm.read_folder(takes_folder / "takes")
    lm.MotionModel(lm.VTSFE(max_iter=20), max_iter=20, random_state=0).fit(clips).save(path)
    return path


@pytest.fixture(scope="session")
def start_cluster(tmp_path_factory):
    """Starts two real processes on loopback for {name: (estimator, [rank 0's arguments, rank 1's])}."""
    started = []

    def start(jobs, timeout=120):
        folder = tmp_path_factory.mktemp("cluster")
        (folder / "jobs").write_bytes(pickle.dumps(jobs))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        command = [sys.executable, Path(__file__).parent / "core/cluster_worker.py", address]
        on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}  # Two processes of a cluster cannot share one GPU.
        for rank in "01":
            with (folder / f"log-{rank}").open("w") as log:
                started.append(
                    subprocess.Popen(
                        [*command, rank, folder, str(timeout)], stdout=log, stderr=log, env=on_cpu
                    )
                )
        return folder, started[-2:]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def fit_in_cluster(start_cluster):
    """Takes jobs as `start_cluster` does, and gives {name: [rank 0's model, rank 1's]}."""

    def fit(jobs):
        folder, processes = start_cluster(jobs)
        statuses = [process.wait(timeout=900) for process in processes]
        assert statuses == [0, 0], "".join((folder / f"log-{rank}").read_text()[-3000:] for rank in "01")
        return {name: [lm.load(folder / f"{name}-{rank}.lm") for rank in "01"] for name in jobs}

    return fit
