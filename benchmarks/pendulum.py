"""DVBF on a simulated pendulum with torque, seen only through twelve noisy detectors around its circle."""

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import latentmotion as lm


def swings(n_clips, n_frames, seed):
    """Recordings at 10 Hz with the torque as their control, and the true angle and angular velocity."""
    rng = np.random.default_rng(seed)
    angle, speed, torque = rng.uniform(-1.5, 1.5, n_clips), rng.uniform(-2, 2, n_clips), np.zeros(n_clips)
    rows = []
    for _ in range(n_frames):
        torque = 0.7 * torque + 1.2 * rng.normal(size=n_clips)
        rows.append(np.column_stack([angle, speed, torque]))
        for _ in range(5):
            speed = speed + 0.02 * (torque - 9.81 * np.sin(angle) - 0.5 * speed)
            angle = angle + 0.02 * speed
    states = np.stack(rows, axis=1)
    seen = np.exp(2 * (np.cos(states[..., :1] - np.linspace(-np.pi, np.pi, 12, endpoint=False)) - 1))
    seen += 0.01 * rng.normal(size=seen.shape)
    clips = [lm.Recording(frames, controls=of[:, 2]) for frames, of in zip(seen, states, strict=True)]
    return clips, states[..., :2]


def read_out(model, train, test):
    """R² of angle and angular velocity on new swings, by linear regression, from the fourth frame on."""
    (latents, states), (new_latents, new_states) = (
        (np.concatenate([path[3:] for path in model.transform(clips)]), true[:, 3:].reshape(-1, 2))
        for clips, true in (train, test)
    )
    predicted = LinearRegression().fit(latents, states).predict(new_latents)
    return r2_score(new_states, predicted, multioutput="raw_values")


def errors_ahead(model, clips):
    """RMS error over frames 20 to 39: with the true torque, with none, and holding the last frame."""
    guesses = [
        [model.simulate(clip[:20], controls=clip.controls[20:40]) for clip in clips],
        [model.simulate(clip[:20], controls=np.zeros(20)) for clip in clips],
        [clip.values[19:20] for clip in clips],
    ]
    true = np.stack([clip.values[20:40] for clip in clips])
    return np.array([np.sqrt(np.mean((np.stack(guess) - true) ** 2)) for guess in guesses])


if __name__ == "__main__":
    train, test = swings(100, 60, seed=0), swings(20, 60, seed=2)
    models = [lm.DVBF(3, random_state=seed).fit(train[0]) for seed in range(3)]
    print(
        "R² of angle, angular velocity:", np.mean([read_out(m, train, test) for m in models], axis=0).round(3)
    )
    print("the same from PCA:", read_out(lm.PCA(3).fit(train[0]), train, test).round(3))
    print(
        "2 s ahead with the torque, without, holding:",
        np.mean([errors_ahead(m, test[0]) for m in models], axis=0),
    )
