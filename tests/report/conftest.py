import numpy as np
import pytest

import latentmotion as lm


@pytest.fixture(scope="package")
def model(model_file):
    return lm.load(model_file)


@pytest.fixture(scope="package")
def kick(takes_folder):
    """By a performer whom `model` has not seen."""
    return lm.read(takes_folder / "new.bvh").replace(label="kick")


@pytest.fixture(scope="package")
def markup():
    """Labels that HTML, JavaScript, Jinja or matplotlib would act on."""
    return ["</script><img src=x onerror=alert(1)>", r"$\frac{$ {{7*7}} 走る", "_first & 'last\""]


@pytest.fixture(scope="package")
def waves(markup):
    """Twelve bare tables of three channels, a frequency for each label, with markup in every name."""
    rng, frames = np.random.default_rng(0), np.arange(30)[:, None]
    return [
        lm.Recording(
            np.sin(0.1 * (1 + number % 3) * frames + [0, 1, 2]) + 0.02 * rng.normal(size=(30, 3)),
            channels=markup,
            label=markup[number % 3],
            source=f"/home/someone/<!--<script>{number}\udcff.csv",
        )
        for number in range(12)
    ]


@pytest.fixture(scope="package")
def wave_model(waves):
    return lm.MotionModel(lm.PCA(2), horizon=5, max_iter=3, random_state=0).fit(waves[:9])
