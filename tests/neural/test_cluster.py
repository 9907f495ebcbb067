"""Two processes, each with a part of the sheet that the other never sees."""

import numpy as np

import latentmotion as lm


def test_processes_with_uneven_shards_learn_one_model_of_all_the_data(fit_in_cluster, train, unseen):
    shards = [
        [clip[: len(clip) // 2] for clip in train],
        [clip[len(clip) // 2 :].copy() for clip in train[:25]],
    ]
    shards[1][0][3:6, 1] = np.nan
    small = {"hidden": (32,), "max_iter": 25, "learning_rate": 1e-2, "random_state": 0}
    models = {
        "vaedmp": lm.VAEDMP(2, refit=False, **small),
        "dvbf": lm.DVBF(2, **small | {"max_iter": 100}),
        "vtsfe": lm.VTSFE(2, **small),
    }
    fitted = fit_in_cluster({name: (model, [(shard,) for shard in shards]) for name, model in models.items()})
    holed = unseen[0].copy()
    holed[10:20, :2] = np.nan
    linear = lm.PCA(2).fit(train).score(unseen)
    for one, other in fitted.values():
        np.testing.assert_array_equal(
            one.impute(holed, return_std=True), other.impute(holed, return_std=True)
        )
        np.testing.assert_array_equal(one.sample(2, random_state=0), other.sample(2, random_state=0))
        assert one.score(unseen) > 0.7 * linear
