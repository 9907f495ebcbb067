"""Free simulation of the second halves of five system identification series: NARX beside linear ARX."""

import numpy as np
from harness import data_dir, seconds
from scipy.io import loadmat

import latentmotion as lm

ORDERS = [(2, 2), (2, 6), (4, 4), (10, 10), (2, 20), (0, 20)]


def load_series():
    folder = data_dir() / "gp" / "sysid"
    actuator, drive = (loadmat(folder / f"{name}.mat", squeeze_me=True) for name in ("actuator", "drive"))
    return {
        "actuator": (actuator["u"], actuator["p"]),
        "drive": (drive["u1"], drive["z1"]),
        "ball and beam": np.loadtxt(folder / "ballbeam.dat").T,
        "dryer": np.loadtxt(folder / "dryer.dat").T,
        "gas furnace": np.loadtxt(folder / "gas_furnace.csv", delimiter=",", skiprows=1).T,
    }


def arx_error(u, y, cut, order):
    """The RMS error of a least-squares fit to the steps before `cut`, simulated from there on."""

    def row(outputs, t):
        return np.r_[outputs[t - order[0] : t], u[t - order[1] + 1 : t + 1], 1.0]

    first = max(order)
    weights = np.linalg.lstsq([row(y, t) for t in range(first, cut)], y[first:cut])[0]
    simulated = np.array(y)
    for t in range(cut, len(y)):
        simulated[t] = row(simulated, t) @ weights
    return np.sqrt(np.mean((simulated - y)[cut:] ** 2))


def narx_scores(u, y, half, seed):
    model = lm.NARX(random_state=seed)
    took = seconds(lambda: model.fit(u[:half], y[:half]))
    mean, std = model.predict(u[half:], return_std=True)
    miss = np.abs(mean - y[half:])
    return np.sqrt(np.mean(miss**2)), np.mean(miss < 1.645 * std), took, model.lags_


def main():
    for name, (u, y) in load_series().items():
        half = len(y) // 2
        *scores, lags = zip(*(narx_scores(u, y, half, seed) for seed in range(3)), strict=True)
        error, coverage, took = np.mean(scores, axis=1)
        chosen = min(ORDERS, key=lambda order: arx_error(u[:half], y[:half], 2 * half // 3, order))
        rivals = {"same lags": lags, "its own choice": [chosen], "(10, 10)": [(10, 10)]}
        errors = {rival: np.mean([arx_error(u, y, half, at) for at in of]) for rival, of in rivals.items()}
        print(f"{name}: RMS error {error:.4g}, 90% coverage {coverage:.2f}, {took:.1f} s, lags {set(lags)}")
        print("    ARX with " + ", ".join(f"{rival} {value:.4g}" for rival, value in errors.items()))


if __name__ == "__main__":
    main()
