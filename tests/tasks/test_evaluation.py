import json
import os

import joblib
import numpy as np
import pytest
from click.testing import CliRunner

import latentmotion as lm
from latentmotion.cli.main import latentmotion
from latentmotion.tasks.evaluation import assess

SPEEDS = {"fall": -1.0, "rise": 2.0}


def ramps(n_groups=3, units=("m", "deg"), **fields):
    """Each channel moves at a constant speed, so the baselines' errors are known. The angle wraps."""
    rng, clips = np.random.default_rng(0), []
    for group in range(n_groups):
        for label, speed in [*SPEEDS.items()] * 2:
            line = rng.normal(size=2) + speed * np.arange(24)[:, None] * [0.1, 10]
            values = np.c_[line[:, 0], (line[:, 1] + 180) % 360 - 180]
            known = {"label": label, "group": f"p{group}", "rate": 10} | fields
            clips.append(lm.Recording(values, ["height", "turn"], units, **known))
    return clips


def quick_recognizer():
    return lm.Recognizer("pca", random_state=0)


def quick_model():
    return lm.MotionModel("pca", max_iter=2, random_state=0)


@pytest.fixture(scope="module")
def result():
    return lm.evaluate(ramps(), model=quick_model(), shares=[0.5, 1])


def test_recognition_is_counted_once_for_every_clip(result):
    scores = result.recognition
    assert result.folds == [["p0"], ["p1"], ["p2"]]
    assert scores.classes == ["fall", "rise"]
    assert scores.errors == {"model": [0, 0], "nearest clip": [0, 0], "commonest action": [0.5, 0.5]}
    assert scores.confusion == [[[6, 0], [0, 6]]] * 2


def test_baseline_forecasts_miss_by_what_arithmetic_says(result):
    scores, ahead = result.forecast, np.arange(1, 6)
    assert scores.seconds == pytest.approx(ahead / 10)
    for measure, step in (("absolute error (m)", 0.15), ("absolute error (deg)", 15)):
        assert scores.errors[measure]["last frame"] == pytest.approx(step * ahead)
        assert scores.errors[measure]["last velocity"] == pytest.approx(0 * ahead, abs=1e-9)


def test_model_errors_and_coverage_are_those_of_its_own_forecasts():
    clips = ramps()
    model = quick_model().fit(clips[4:])
    short = [clip[:7] for clip in clips[:4]]
    mean, std = model.forecast([clip[:2] for clip in short], return_std=True)
    misses = np.abs(mean - [clip.values[2:] for clip in short])
    scores = assess(model, short).forecast
    assert scores.errors["absolute error (m)"]["model"] == pytest.approx(misses[..., 0].mean(axis=0))
    assert scores.coverage == pytest.approx((misses <= 1.645 * std).mean(axis=(0, 2)))
    assert assess(model, [clips[0][:4]]).forecast.coverage[2:] == [None] * 3

    in_mm = clips[2].replace(values=clips[2].values * [1000, 1], units=["mm", "deg"], label=None)
    mixed = assess(model, [clips[0], in_mm])
    assert mixed.forecast.errors["absolute error (m)"]["last frame"][0] == pytest.approx(0.1)
    assert mixed.recognition.n_actions == 1


def test_bodies_are_scored_by_the_distance_between_joints(model_file, takes_folder):
    from latentmotion.motion.kinematics import joint_positions

    model = lm.load(model_file)
    clip = lm.read(takes_folder / "new.bvh")[20 : 22 + model.forecaster_.horizon_.frames]
    ((measure, errors),) = assess(model, [clip]).forecast.errors.items()
    points = joint_positions(clip)
    assert measure.startswith("joint distance")
    assert errors["last frame"] == pytest.approx(np.linalg.norm(points[2:] - points[1], axis=2).mean(axis=1))


def test_results_print_as_tables_and_as_json(result):
    assert json.loads(result.to_json()) == result.to_dict()
    rows = [line.split() for line in str(result).splitlines()]
    assert ["commonest", "action", "50.0%", "50.0%"] in rows
    assert ["last", "frame", "15", "30", "45", "60", "75"] in rows
    assert ["2", "rise", ".", "6"] in rows


def test_no_fold_trains_or_scales_on_the_group_that_it_tests():
    seen = []

    class Spy(lm.Recognizer):
        def _fit(self, clips):
            groups = {clip.prepared.recording.group for clip in clips}
            seen.append((groups, np.concatenate([clip.prepared.steps for clip in clips]).mean(axis=0)))
            super()._fit(clips)

    clips = [clip.replace(values=clip.values + np.array([int(clip.group[1]), 0])) for clip in ramps(4)]
    result = lm.evaluate(clips, model=Spy("pca", random_state=0), n_folds=2)
    assert result.forecast is None
    for (groups, mean), held_out in zip(seen, result.folds, strict=True):
        assert groups == {"p0", "p1", "p2", "p3"} - set(held_out)
        assert mean == pytest.approx([0, 0], abs=1e-9)


def test_long_recordings_are_scored_run_by_run_and_an_action_of_one_group_counts_as_wrong():
    values = np.vstack([clip.values for clip in ramps(1)])
    labels = [np.repeat(["fall", "rise", "fall", last], 24) for last in ("rise", "odd")]
    result = lm.evaluate([values, values], labels, model=quick_recognizer())
    scores = result.recognition
    assert (scores.n_actions, scores.classes) == (8, ["fall", "odd", "rise"])
    assert scores.confusion[-1][1] == [0, 0, 1]
    assert "no groups" in str(result)


@pytest.mark.parametrize(
    ("clips", "settings", "message"),
    [
        (ramps(1), {}, "all others are of group 'p0'"),
        (ramps()[::5][:2], {}, r"with the fold of X\[0\] held out: .* one class"),
        (ramps(), {"n_folds": 1}, "n_folds must be"),
        (ramps(), {"shares": [20]}, "shares must be"),
        (ramps(), {"model": lm.PCA()}, "not a PCA"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(clips, settings, message):
    with pytest.raises(lm.InputError, match=message):
        lm.evaluate(clips, **settings)


def test_folds_on_a_dask_cluster_give_the_same_figures(tmp_path):
    distributed = pytest.importorskip("distributed")

    class Signing(lm.Recognizer):
        def _fit(self, clips):
            (tmp_path / str(os.getpid())).touch()
            super()._fit(clips)

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path / "dask",
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = lm.evaluate(ramps(), model=Signing("pca", random_state=0)).recognition
        workers = set(client.run(os.getpid).values())
    local = lm.evaluate(ramps(), model=quick_recognizer()).recognition
    signed = {int(path.name) for path in tmp_path.iterdir() if path.name.isdigit()}
    assert signed and signed <= workers
    assert (remote.errors, remote.confusion) == (local.errors, local.confusion)
    assert remote.calibration_error == pytest.approx(local.calibration_error, abs=1e-4)


def test_the_command_prints_what_the_function_gives(result, tmp_path):
    for number, clip in enumerate(ramps()):
        (tmp_path / clip.label).mkdir(exist_ok=True)
        lm.write(tmp_path / clip.label / f"{clip.group}_{number}.csv", clip)

    def run(*options):
        common = ["evaluate", str(tmp_path), "--pattern", "{group}_{take}", "--encoder", "pca", "-q"]
        return CliRunner().invoke(latentmotion, [*common, *options], catch_exceptions=False)

    figures = json.loads(run("--max-iter", "2", "--json").stdout)
    assert figures["folds"] == result.folds
    assert figures["recognition"]["confusion"][-1] == result.recognition.confusion[-1]
    assert figures["forecast"]["errors"].keys() == result.forecast.errors.keys()
    tables = run("--only", "recognition", "--folds", "2").stdout
    assert "3 groups held out in 2 folds" in tables
    assert "Forecast" not in tables
    assert run("--only", "recognition", "--horizon", "3").exit_code == 2
