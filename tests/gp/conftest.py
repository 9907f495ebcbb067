import json
from pathlib import Path

import jax
import numpy as np
import pytest

from latentmotion.gp import kernels

KINDS = {
    "rbf": kernels.RBF,
    "matern32": kernels.Matern32,
    "matern52": kernels.Matern52,
    "periodic": kernels.Periodic,
}


def parse(node):
    if isinstance(node, dict) and "type" in node:
        values = {name: parse(value) for name, value in node.items() if name != "type"}
        return (
            kernels.Linear(values["variances"]) if node["type"] == "linear" else KINDS[node["type"]](**values)
        )
    if isinstance(node, dict):
        return {name: parse(value) for name, value in node.items()}
    if isinstance(node, list) and isinstance(node[0], dict):
        return [parse(value) for value in node]
    return np.array(node, dtype=float)


@pytest.fixture(scope="session")
def oracle():
    """From a case's name to its inputs and expected values, as arrays and kernels."""

    def load(name):
        case = json.loads((Path(__file__).parent / "oracles" / f"{name}.json").read_text())
        return parse(case["inputs"]), parse(case["expected"])

    return load


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield
