"""Public data sets. `credit(name)` says who made each and on what terms."""

import numpy as np
from jaxtyping import Float, Int

from latentmotion.datasets.sources import fetch, listing
from latentmotion.errors import InputError
from latentmotion.io.mocap.mvnx_body import SEGMENTS
from latentmotion.io.reading import read, read_all
from latentmotion.motion.recording import Recording

# The text export was divided by this; it follows from comparing a take with the MVNX file it was made from.
_XSENS_METRES = 1.003547

_CMU_TRUNK = dict.fromkeys(["lowerback", "upperback", "thorax", "lowerneck", "upperneck", "head"], "xyz")
_CMU_ARM = {
    "clavicle": "yz",
    "humerus": "xyz",
    "radius": "x",
    "wrist": "y",
    "hand": "xz",
    "fingers": "x",
    "thumb": "xz",
}
_CMU_LEG = {"femur": "xyz", "tibia": "x", "foot": "xz", "toes": "x"}
_CMU_JOINTS = (
    {"root": "xyz"}
    | _CMU_TRUNK
    | {side + bone: axes for limb in (_CMU_ARM, _CMU_LEG) for side in "rl" for bone, axes in limb.items()}
)
_CMU_TEST_TRIALS = (18, 29)
_CMU_TRAINING_TRIALS = tuple(trial for trial in range(1, 35) if trial not in (27, *_CMU_TEST_TRIALS))
_CMU_RUNS = range(17, 27)

_OIL_SPLITS = {"train": "Trn", "validation": "Vdn", "test": "Tst"}


def _read(name: str, suffix: str, pattern: str) -> list[Recording]:
    folder = fetch(name)
    return read_all([folder / file for file in listing(name) if file.endswith(suffix)], pattern=pattern)


def load_xsens() -> list[Recording]:
    """The VTSFE paper's 7 actions × 10 takes: 70 frames of 23 segment positions about the centre of mass.

    In metres, without a rate. The group is the take's number. Recorded at Inria by Chaveroche, Malaisé,
    Colas, Charpillet and Ivaldi, who call it open source; text export by Oriane Dermy.
    """
    channels = [f"{segment}_{axis}" for segment in SEGMENTS for axis in "xyz"]
    takes = _read("xsens", ".txt", "{label}/record{group}")
    return [take.replace(values=take.values * _XSENS_METRES, channels=channels, units="m") for take in takes]


def load_hdm05() -> list[Recording]:
    """287 clips of 11 actions by 5 actors: joint angles at 120 Hz, each on its actor's skeleton.

    The group is the actor. From HDM05, by Müller and colleagues in Bonn; CC BY-SA 3.0.
    """
    return _read("hdm05", ".amc", "HDM_{group}_{label}_{take}_{rate}")


def load_cmu35() -> list[Recording]:
    """33 walks and runs of CMU subject 35: the root's place and 59 angles in degrees, at 30 Hz.

    The group is the trial's number; published comparisons test on "18" and "29". From the CMU Graphics Lab,
    prepared by Neil Lawrence; free to use.
    """
    from scipy.io import loadmat

    arrays = loadmat(fetch("cmu35") / "cmu35WalkJog.mat")
    angles = [f"{joint}_r{axis}" for joint, axes in _CMU_JOINTS.items() for axis in axes]
    channels, units = ["root_tx", "root_ty", "root_tz", *angles], [""] * 3 + ["deg"] * len(angles)
    parts = (("Y", "lbls", _CMU_TRAINING_TRIALS), ("Ytest", "lblstest", _CMU_TEST_TRIALS))
    frames = {
        trial: arrays[values][is_member > 0]
        for values, members, trials in parts
        for trial, is_member in zip(trials, arrays[members].T, strict=True)
    }
    return [
        Recording(
            frames[trial],
            channels,
            units,
            30.0,
            label="run" if trial in _CMU_RUNS else "walk",
            group=str(trial),
            source=f"cmu35#{trial}",
        )
        for trial in sorted(frames)
    ]


def load_oil_flow(split: str = "train") -> tuple[Float[np.ndarray, "1000 12"], Int[np.ndarray, " 1000"]]:
    """Simulated readings of a pipe, and the kind of flow (0, 1 or 2), by Bishop and James.

    Args:
        split: "train", "validation" or "test".
    """
    if split not in _OIL_SPLITS:
        raise InputError(f"split must be one of {', '.join(_OIL_SPLITS)}, not {split!r}")
    stem = fetch("oil_flow") / f"Data{_OIL_SPLITS[split]}"
    return read(f"{stem}.txt").values, read(f"{stem}Lbls.txt").values.argmax(axis=1)


def load_frey_faces() -> Float[np.ndarray, "1965 560"]:
    """Successive video frames of Brendan Frey's face: a row is 28 × 20 grey levels from 0 to 255."""
    return np.ascontiguousarray(read(fetch("frey_faces") / "frey_rawface.mat").values.T)
