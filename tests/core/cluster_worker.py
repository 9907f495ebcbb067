"""One process of a cluster: `python cluster_worker.py ADDRESS RANK FOLDER TIMEOUT`.

Fits each pickled (estimator, arguments by rank) in FOLDER/jobs, and saves it as FOLDER/<job>-<rank>.lm.
"""

import pickle
import sys
from pathlib import Path

import latentmotion as lm

address, rank, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
with lm.cluster(address, 2, rank, timeout=int(sys.argv[4])):
    for name, (estimator, shards) in pickle.loads((folder / "jobs").read_bytes()).items():
        estimator.fit(*shards[rank]).save(folder / f"{name}-{rank}.lm")
