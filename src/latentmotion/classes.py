"""The one table of classes that a model file may name.

A file holds these names and never a module, so loading imports nothing that the file chooses. A class may
move to another module freely; a new name or a change to its fields needs a new format version.
"""

from importlib import import_module

STORED = {
    "Dense": "core.networks",
    "MLP": "core.networks",
    "PCA": "core.pca",
    "Preprocessor": "core.preprocessor",
    "Scaling": "core.scaling",
    "Joint": "motion.skeleton",
    "Skeleton": "motion.skeleton",
    "Acceleration": "neural.acceleration",
    "Independent": "neural.dynamics",
    "LatentModel": "neural.dynamics",
    "Forcing": "neural.forcing",
    "NoiseEncoder": "neural.forcing",
    "GapFiller": "neural.gaps",
    "Network": "neural.networks",
    "VTSFE": "neural.vtsfe",
}


def find_class(name: str) -> type:
    """The class stored under `name`; a KeyError if there is none."""
    return getattr(import_module(f"latentmotion.{STORED[name]}"), name)
