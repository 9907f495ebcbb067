"""The encoding task for each neural encoder, and for VTSFE with parts taken out. Means over three seeds.

python benchmarks/neural_scores.py xsens VAE VAEDMP DVBF VTSFE-no-penalty
"""

import argparse
from functools import partial

import numpy as np
from harness import yardstick

import latentmotion as lm

MODELS = {
    "VTSFE": lm.VTSFE,
    "VAE": lm.VAE,
    "VAEDMP": lm.VAEDMP,
    "DVBF": lm.DVBF,
    "VTSFE-no-penalty": partial(lm.VTSFE, smoothness=0),
}


def fit(name, seed, clips, n_components):
    model = MODELS[name](n_components, random_state=seed).fit(clips)
    return model.transform, model.inverse_transform


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["xsens", "hdm05"])
    parser.add_argument("models", nargs="+", choices=MODELS)
    arguments, tasks = parser.parse_args(), yardstick()
    for name in arguments.models:
        runs = [tasks.encode(tasks.load(arguments.data), partial(fit, name, seed)) for seed in range(3)]
        print(name, *(f"{key} {np.mean([run[key] for run in runs]):.3g}" for key in runs[0]), sep="  ")
