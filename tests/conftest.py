import os
from pathlib import Path

import pytest
from hypothesis import settings

import latentmotion as lm

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")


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
