"""The preprocessor on a simulated skeleton of 66 channels at 120 Hz: one live frame, and a million."""

import time

import numpy as np
from harness import median_seconds, peak_gigabytes, seconds

import latentmotion as lm
from latentmotion.core.preprocessor import Preprocessor
from latentmotion.motion.kinematics import as_points
from latentmotion.motion.skeleton import Joint

RATE = 120


def take(n_frames):
    """A root and five chains of four joints, each angle a slow wave."""
    joints = [Joint.euler("Root", -1, (0, 0, 0), "ZXY", moves=True)]
    for limb, offset in enumerate([(0, 15, 0), (15, 5, 0), (-15, 5, 0), (4, -22, 0), (-4, -22, 0)]):
        for link in range(4):
            joints.append(Joint.euler(f"Limb{limb}Link{link}", len(joints) - 1 if link else 0, offset, "ZXY"))
        joints.append(Joint(f"{joints[-1].name}_End", len(joints) - 1, offset))
    skeleton = lm.Skeleton(joints, unit="cm")
    values = np.outer(np.arange(n_frames) / RATE, np.random.default_rng(0).uniform(1, 6, 66))
    np.sin(values, out=values)
    values *= 25
    return lm.Recording(values, skeleton.channels, ["cm"] * 3 + ["deg"] * 63, RATE, skeleton=skeleton)


def time_stream(title, clip):
    preprocessor = Preprocessor.fit([clip])
    cursor, waits = preprocessor.start(), []
    for row in clip.values[:, None]:
        start = time.perf_counter()
        cursor.push(row)
        waits.append(time.perf_counter() - start)
    median, tail = np.quantile(waits, [0.5, 0.99]) * 1000
    steps = np.zeros((cursor.steps_for(60), preprocessor.n_features))
    back = median_seconds(lambda: cursor.extend(steps, 60)) * 1000
    print(
        f"{title}: a frame {median:.3f} ms, 99% within {tail:.3f} ms; 60 forecast frames back {back:.2f} ms"
    )


def main():
    clip = take(6000)
    time_stream("skeleton", clip)
    time_stream("22 markers", as_points(clip).take_channels(range(66)))
    time_stream("plain angles", clip.replace(skeleton=None))
    clip, start = take(1_000_000), time.perf_counter()
    preprocessor = Preprocessor.fit([clip])
    fitting = time.perf_counter() - start
    preparing = seconds(lambda: preprocessor.prepare(clip))
    print(f"a million frames: fit {fitting:.1f} s, prepare {preparing:.1f} s, peak {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
