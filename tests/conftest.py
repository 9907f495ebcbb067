import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real recordings, which is not part of the project."""
    if "LATENTMOTION_DATA" not in os.environ:
        pytest.skip("LATENTMOTION_DATA is not set")
    return Path(os.environ["LATENTMOTION_DATA"]).resolve()
