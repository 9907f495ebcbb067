"""Files of every released format version open whole, and answer as they did when they were saved.

Each version's folder was written once by `make.py`. Never write it again: migrate the files on loading.
"""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import latentmotion as lm
from latentmotion.classes import STORED
from latentmotion.core.model_file import FORMAT_VERSION

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("v*/*.lm"))


def answers(model, folder, source):
    """What `model` says about the input file `source` in its folder."""
    clip = lm.read(folder / source)
    if isinstance(model, lm.MotionModel):
        mean, std = model.forecast([clip], return_std=True)
        found = {"latent": model.transform([clip]), "probabilities": model.predict_proba([clip])}
        return found | {"mean": mean, "std": std}
    if isinstance(model, lm.Recognizer):
        return {"probabilities": model.predict_proba_frames(clip)}
    if hasattr(model, "transform"):
        latent = model.transform(clip)
        return {"latent": latent, "decoded": model.inverse_transform(latent)}
    mean, std = model.predict(
        [clip] if isinstance(model, lm.Forecaster) else clip.values[:, :2], return_std=True
    )
    return {"mean": mean, "std": std}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_file_answers_as_it_did(path):
    expected = dict(np.load(path.with_suffix(".npz")))
    source = expected.pop("source").item()
    found = answers(lm.load(path), path.parent, source)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=2e-3, atol=2e-3 * values.std(), err_msg=name)


def test_the_newest_files_hold_every_stored_class():
    held = set()
    for path in HERE.glob(f"v{FORMAT_VERSION}/*.lm"):
        with safe_open(path, "numpy") as file:
            header = json.dumps(json.loads(file.metadata()["latentmotion"]))
        held.update(re.findall(r'"class": "(\w+)"', header))
    # These two pass between the processes of a cluster, and no fitted model keeps them.
    assert held == set(STORED) - {"SparseMapping", "VariationalMapping"}
