import numpy as np

import latentmotion as lm


def test_performers_differ_but_start_from_one_stance_and_keep_to_the_floor():
    takes = lm.datasets.simulate(n_performers=3, n_takes=1)
    assert len({take.label for take in takes}) == 7
    assert len({take.skeleton.size for take in takes}) == 3
    assert np.ptp([take.values[0, 4:] for take in takes], axis=0).max() < 0.5
    for take in takes:
        places = lm.joint_positions(take)
        ankles = places[:, [take.skeleton.names.index(name) for name in ("LeftFoot", "RightFoot")]]
        assert np.ptp(ankles[..., 1].min(axis=1)) < 1e-6
        travel = np.linalg.norm((places[-1, 0] - places[0, 0])[[0, 2]])
        assert (travel > 100) == (take.label == "walk")
