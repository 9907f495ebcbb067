import time

import numpy as np
import pytest

import latentmotion as lm
from latentmotion.core import cluster

ROWS = np.random.default_rng(0).normal(size=(200, 3))


def test_a_lost_process_gives_an_error_and_no_hang(start_cluster):
    shards = [(ROWS[:120],), (ROWS[120:],)]
    quick, endless = lm.VAE(2, max_iter=1, random_state=0), lm.VAE(2, max_iter=10**7, random_state=0)
    jobs = {"quick": (quick, shards), "endless": (endless, shards)}
    folder, (survivor, lost) = start_cluster(jobs, timeout=20)
    while not (folder / "quick-0.lm").exists():
        assert survivor.poll() is None, (folder / "log-0").read_text()
        time.sleep(0.1)
    lost.kill()
    assert survivor.wait(timeout=300) != 0
    assert "another process of the cluster was lost" in (folder / "log-0").read_text()


def test_a_model_that_cannot_be_shared_says_so(monkeypatch):
    monkeypatch.setattr(cluster, "n_processes", lambda: 2)
    with pytest.raises(lm.InputError, match="MotionModel cannot be fitted by a cluster"):
        lm.MotionModel().fit([ROWS])
