import numpy as np

import latentmotion as lm


def test_a_wide_loud_sensor_does_not_drown_a_narrow_quiet_one():
    """Two latent axes for three sources: two of the wide sensor, and one of the narrow one."""
    rng = np.random.default_rng(0)
    strong, weak, own = rng.normal(size=(3, 2000, 1))
    wide = 1000 * (
        strong * [1, -1, 1, 1, -1] + 0.3 * weak * [1, 1, -1, 1, 1] + 0.1 * rng.normal(size=(2000, 5))
    )
    rows = np.hstack([wide, 0.01 * own])

    def fit(sensors):
        model = lm.VAE(2, sensors=sensors, max_iter=20, random_state=0).fit(rows[:1500])
        decoded = model.inverse_transform(model.transform(rows[1500:]))
        return model, np.mean((decoded - rows[1500:]) ** 2, axis=0) / rows.var(axis=0)

    assert fit(None)[1][5] > 0.9
    model, lost = fit({"suit": slice(0, 5), "glove": [5]})
    assert lost[5] < 0.02
    assert lost[:5].max() < 0.15
    assert model.noise_["glove"] < 0.15 < model.noise_["suit"] < 0.4


def test_each_unit_has_its_own_noise_level_and_spread(train):
    rng = np.random.default_rng(0)
    noise = np.array([0, 0, 0, 0, 0.3, 0.3])
    clips = [lm.Recording(c + noise * rng.normal(size=c.shape), units=["m"] * 4 + ["N"] * 2) for c in train]
    model = lm.VAE(2, max_iter=40, random_state=0).fit(clips)
    _, std = model.inverse_transform(np.zeros((1, 2)), return_std=True)
    np.testing.assert_allclose(std[0, 4:], 0.3, rtol=0.2)
    assert std[0, :4].max() < 0.1
    assert model.noise_["N"] > 3 * model.noise_["m"]
