"""scikit-learn's checks of the interface. They use many widths, so the compiled steps are left out."""

import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

import latentmotion as lm
from latentmotion.core.training import Trained
from latentmotion.neural import estimator as base

ORDER_MATTERS = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "a table is one sequence"
)


@parametrize_with_checks(
    [model(1, hidden=(4,), max_iter=1) for model in (lm.VAE, lm.VTSFE, lm.VAEDMP, lm.DVBF)],
    expected_failed_checks=lambda model: ORDER_MATTERS if isinstance(model, lm.DVBF) else {},
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(
        base, "run_adam", lambda _, params, *__, n_steps, **___: Trained(params, np.ones(n_steps), 0)
    )
    check(estimator)
