import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import latentmotion as lm


def arc(low, high, n_rows):
    """Rows along a stretch of one curve, and where each lies."""
    place = np.linspace(low, high, n_rows)[:, None]
    return np.sin(place * [1, 1, 2, 2] + [0, 1, 0, 1]) + 0.02 * np.random.default_rng(0).normal(
        size=(n_rows, 4)
    ), place


def test_two_processes_end_with_one_model_of_all_rows(fit_in_cluster):
    (early, before), (late, after) = arc(0, 2, 50), arc(2, 4, 30)
    small = {"n_inducing": 12, "random_state": 0}
    labelled = [(early, ["early"] * 50), (late, ["late"] * 30)]
    fitted = fit_in_cluster(
        {
            "regressor": (
                lm.DeepGPRegressor(batch_size=32, max_iter=200, **small),
                [(before, early), (after, late)],
            ),
            "autoencoder": (lm.GPAutoencoder(2, batch_size=32, max_iter=200, **small), [(early,), (late,)]),
            "latents": (lm.DeepGPLVM(2, use_labels=True, max_iter=100, **small), labelled),
        }
    )
    rows, places = arc(0.1, 3.9, 40)
    assert all(first.bound_ == second.bound_ for first, second in fitted.values())
    first, second = fitted["regressor"]
    assert_array_equal(first.predict(places), second.predict(places))
    assert_allclose(first.predict(places), rows, atol=0.2)
    first, second = fitted["autoencoder"]
    assert np.mean((first.inverse_transform(second.transform(rows)) - rows) ** 2) < 0.05 * rows.var()
    first, second = fitted["latents"]
    assert_allclose(first.inverse_transform(second.embedding_), late, atol=0.3)
    assert first.readout_(second.embedding_).argmax(axis=1).mean() > 0.8
