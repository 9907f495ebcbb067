"""Rerun the VTSFE paper's study on the Xsens positions: ten folds, each holding out one take of every action.

Each finished run is a file in the output folder, so the command can be stopped and started again.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from harness import HERE, data_dir, yardstick
from scipy.spatial.distance import pdist, squareform

import latentmotion as lm
from latentmotion.io.atomic import replacing

SIZES = (2, 5, 7)
BENDS = ("bent_fw", "bent_fw_strongly")
MODELS = {
    "vae-paper": lambda d, seed: lm.VAE.paper(d, random_state=seed),
    "vae-paper-third-kl": lambda d, seed: lm.VAE.paper(d, kl_weight=1 / 3, random_state=seed),
    "vaedmp-paper": lambda d, seed: lm.VAEDMP.paper(d, random_state=seed),
    "vtsfe-paper": lambda d, seed: lm.VTSFE.paper(d, random_state=seed),
    "vae": lambda d, seed: lm.VAE(d, random_state=seed),
    "vaedmp": lambda d, seed: lm.VAEDMP(d, random_state=seed),
    "vtsfe": lambda d, seed: lm.VTSFE(d, random_state=seed),
    "pca": lambda d, seed: lm.PCA(d),
    "bayesian-gplvm": lambda d, seed: lm.BayesianGPLVM(n_components=d, random_state=seed),
}


def fold_of(data, fold):
    """All takes, scaled by the training takes' mean and largest deviation from it, and which are held out."""
    takes, held_out = np.stack(data.clips).astype(float), data.group.astype(int) == fold
    centred = takes - takes[~held_out].mean(axis=(0, 1))
    return centred / np.abs(centred[~held_out]).max(), held_out


def roughness(paths):
    """The yardstick's: squared second differences over squared first ones, on standardized axes."""
    paths = paths / paths.std(axis=(0, 1))
    return float(np.mean(np.diff(paths, 2, axis=1) ** 2) / np.mean(np.diff(paths, axis=1) ** 2))


def bend_gap(paths, labels):
    """The distance between the two bends' mean paths, over the mean distance between two actions'."""
    actions = sorted(set(labels))
    distances = pdist([paths[labels == action].mean(axis=0).ravel() for action in actions])
    return float(squareform(distances)[actions.index(BENDS[0]), actions.index(BENDS[1])] / distances.mean())


def run(data, name, size, fold, path):
    takes, held_out = fold_of(data, fold)
    began = time.process_time()
    model = MODELS[name](size, fold).fit(takes[~held_out])
    seconds = time.process_time() - began
    latents = model.transform(takes)
    decoded = model.inverse_transform(latents)
    scores = {
        "mse": 1000 * float(np.mean((decoded - takes)[held_out] ** 2)),
        "sum var": float(decoded.var(axis=1).sum()),
        "roughness": roughness(latents[held_out]),
        "bend gap": bend_gap(latents, data.label),
        "seconds": seconds,
    }
    with replacing(path) as file:
        np.savez(
            file, scores=json.dumps(scores), latents=latents, decoded=decoded[held_out].astype(np.float32)
        )
    print(f"fold {fold}, d={size}, {name}: " + ", ".join(f"{key} {x:.3g}" for key, x in scores.items()))


def path_of(folder, name, size, fold):
    return folder / f"{name}-d{size}-fold{fold}.npz"


def print_table(data, folder, names, folds):
    """Means over the folds, for each latent size."""
    scores = {
        (name, size): [
            json.loads(np.load(path_of(folder, name, size, fold))["scores"].item()) for fold in folds
        ]
        for name in names
        for size in SIZES
    }
    formats = {"mse": ".3g", "sum var": ".1f", "roughness": ".2g", "bend gap": ".2f", "seconds": ".0f"}
    print(f"\nFolds {', '.join(map(str, folds))}; d = 2 / 5 / 7\n")
    print(
        "| Model | Aligned MSE × 10³ | Sum var | Roughness | Bend gap | CPU seconds to fit |\n"
        + "|---" * 6
        + "|"
    )
    for name in names:
        cells = [
            " / ".join(format(np.mean([run[key] for run in scores[name, size]]), spec) for size in SIZES)
            for key, spec in formats.items()
        ]
        print(f"| {name} | " + " | ".join(cells) + " |")
    scaled = [fold_of(data, fold)[0] for fold in folds]
    amplitude = np.mean([takes.var(axis=1).sum() for takes in scaled])
    print(f"| the data | | {amplitude:.1f} | | {bend_gap(scaled[0], data.label):.2f} | |")


def draw_paths(plt, data, folder, names, fold):
    """The paper's figure 4: the held-out takes in two latent dimensions."""
    held_out = fold_of(data, fold)[1]
    n_rows = -(-len(names) // 3)
    figure, axes = plt.subplots(
        n_rows, 3, figsize=(10, 2.9 * n_rows + 0.5), layout="constrained", squeeze=False
    )
    for panel, name in zip(axes.flat, names, strict=False):
        paths = np.load(path_of(folder, name, 2, fold))["latents"][held_out]
        lines = [panel.plot(*path.T, ".-", markersize=2, linewidth=1)[0] for path in paths]
        panel.set_title(name)
    for panel in axes.flat[len(names) :]:
        panel.remove()
    figure.legend(lines, data.label[held_out], loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(folder / "latent-paths.png", dpi=80)


def draw_kick(plt, data, folder, names, fold):
    """The paper's figure 3: the channel that moves most in a held-out kick, and its reconstructions."""
    takes, held_out = fold_of(data, fold)
    kick = list(data.label[held_out]).index("kicking")
    true = takes[held_out][kick]
    channel = true.var(axis=0).argmax()
    title = np.load(data_dir() / "tasks" / "xsens.npz")["channels"][channel]
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained", sharey=True)
    for panel, size in zip(axes, (2, 7), strict=True):
        lines = panel.plot(true[:, channel], "k", linewidth=2.5)
        for name in names:
            decoded = np.load(path_of(folder, name, size, fold))["decoded"][kick, :, channel]
            lines += panel.plot(decoded, "--" if "paper" in name else "-", linewidth=1.2)
        panel.set(title=f"d = {size}", xlabel="frame")
    axes[0].set_ylabel(f"{title}, scaled")
    figure.legend(lines, ["recorded", *names], loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(folder / "kick.png", dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, nargs="+", choices=range(10), default=list(range(10)))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--out", type=Path, default=HERE / "results" / "paper-study")
    arguments = parser.parse_args()
    data, folder, names, folds = yardstick().load("xsens"), arguments.out, arguments.models, arguments.folds
    folder.mkdir(parents=True, exist_ok=True)
    for fold in folds:
        for size in SIZES:
            for name in names:
                if not (path := path_of(folder, name, size, fold)).exists():
                    run(data, name, size, fold, path)
    print_table(data, folder, names, folds)

    import matplotlib.pyplot as plt

    draw_paths(plt, data, folder, names, folds[0])
    draw_kick(plt, data, folder, names, folds[0])
    print(f"\nThe pictures of fold {folds[0]} are in {folder}")


if __name__ == "__main__":
    main()
