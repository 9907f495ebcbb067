import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import latentmotion as lm
from latentmotion.core import cluster
from latentmotion.core.adam import run_adam
from latentmotion.core.lbfgs import run_lbfgs
from latentmotion.errors import TrainingInterrupted, TrainingWarning

TARGET = np.array([1.0, -2.0, 3.0], np.float32)
START = {"w": np.zeros(3), "b": np.ones(())}


def noisy_bowl(params, data, key, step):
    target, breaks_at = data
    value = jnp.sum((params["w"] - target + 0.1 * jax.random.normal(key, (3,))) ** 2) + params["b"] ** 2
    return value * jnp.where(step == breaks_at, jnp.nan, 1)


def fit_bowl(n_steps, breaks_at=-1, **options):
    return run_adam(noisy_bowl, START, (TARGET, np.array(breaks_at)), seed=0, n_steps=n_steps, **options)


def rosenbrock(params, data):
    return (1 - params["x"]) ** 2 + 100 * (params["y"] - params["x"] ** 2) ** 2


def fit_rosenbrock(**options):
    with jax.enable_x64():
        return run_lbfgs(rosenbrock, {"x": -1.2, "y": 1.0}, None, **({"max_iter": 200} | options))


def test_adam_takes_the_steps_of_a_plain_optax_loop():
    optimizer, params = optax.adamw(0.1, weight_decay=0.01), jax.tree.map(np.float32, START)

    @jax.jit
    def plain_step(params, state, step):
        gradient = jax.grad(noisy_bowl)(
            params, (TARGET, -1), jax.random.fold_in(jax.random.key(0), step), step
        )
        update, state = optimizer.update(gradient, state, params)
        return optax.apply_updates(params, update), state

    state = optimizer.init(params)
    for step in range(30):
        params, state = plain_step(params, state, step)
    ours = fit_bowl(30, learning_rate=0.1, weight_decay=0.01, schedule="constant").params
    np.testing.assert_allclose(ours["w"], params["w"], rtol=1e-4)


def test_adam_converges_under_its_default_schedule():
    np.testing.assert_allclose(fit_bowl(1000, learning_rate=0.05).params["w"], TARGET, atol=0.03)


@pytest.mark.parametrize("breaks_at", [1, 2, 40, 258, 300])
def test_adam_keeps_the_last_state_whose_loss_was_finite(breaks_at):
    with pytest.warns(TrainingWarning, match=f"step {breaks_at};.*learning rate"):
        broken = fit_bowl(400, breaks_at, schedule="constant")
    np.testing.assert_array_equal(
        broken.params["w"], fit_bowl(breaks_at - 1, schedule="constant").params["w"]
    )


def test_a_loss_that_is_never_finite_is_an_error():
    with pytest.raises(lm.InputError, match="not finite at the start"):
        fit_bowl(5, breaks_at=0)


def test_lbfgs_solves_rosenbrock_in_few_evaluations():
    result = fit_rosenbrock()
    np.testing.assert_allclose([result.params["x"], result.params["y"]], 1, atol=1e-6)
    assert result.n_evals < 150
    assert (np.diff(result.losses) <= 0).all()


def test_lbfgs_holds_leaves_and_then_frees_them():
    def step_sizes(params, stage):
        return {"x": float(stage > 0), "y": 1.0}

    assert fit_rosenbrock(step_sizes=step_sizes).params == pytest.approx({"x": -1.2, "y": 1.44})
    freed = fit_rosenbrock(step_sizes=step_sizes, restarts=[20])
    assert freed.params == pytest.approx({"x": 1, "y": 1}, abs=1e-5)


def test_lbfgs_steps_back_from_where_the_loss_is_not_finite():
    result = run_lbfgs(lambda x, _: 50 * x - jnp.log(x), np.array(0.5), None, max_iter=50)
    assert result.params == pytest.approx(0.02, rel=1e-2)


@pytest.mark.parametrize("fit", [lambda: fit_bowl(2000), fit_rosenbrock])
def test_an_interrupted_fit_keeps_its_state_and_resumes_to_the_same_end(fit, tmp_path, monkeypatch):
    unbroken, compiled, calls = fit(), cluster.on_each, []

    def interrupted_once(*arguments):
        calls.append(1)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return compiled(*arguments)

    monkeypatch.setattr(cluster, "on_each", interrupted_once)
    with lm.checkpoints(tmp_path, every_seconds=0):
        with pytest.warns(TrainingInterrupted):
            cut = fit()
        resumed = fit()
        n_calls = len(calls)
        fit()
    assert 1 < len(cut.losses) < len(unbroken.losses)
    assert jax.tree.all(jax.tree.map(np.array_equal, resumed.params, unbroken.params))
    assert len(calls) - n_calls <= 1  # A finished loop is not run again.


def test_a_checkpoint_of_another_problem_is_not_picked_up(tmp_path):
    with lm.checkpoints(tmp_path, every_seconds=0):
        fit_bowl(50)
        other = fit_bowl(50, learning_rate=0.1)
    np.testing.assert_array_equal(other.params["w"], fit_bowl(50, learning_rate=0.1).params["w"])
