from contextvars import ContextVar
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

import latentmotion as lm
from latentmotion.cli.fill import command
from latentmotion.core import cluster
from latentmotion.gp.filling import fill


@pytest.fixture(scope="module")
def markers():
    """Six simulated markers on a rigid body that tumbles through the room, in millimetres at 50 Hz."""
    rng = np.random.default_rng(0)
    turn, travel = gaussian_filter1d(rng.normal(size=(2, 250, 3)), 8, axis=1)
    points = (
        Rotation.from_rotvec(6 * turn).as_matrix() @ rng.normal(0, 100, (3, 6)) + 3000 * travel[..., None]
    )
    values = points.mT.reshape(250, 18) + rng.normal(0, 0.2, (250, 18))
    return lm.Recording(values, [f"M{m}_{axis}" for m in range(6) for axis in "xyz"], "mm", 50)


def cubic(values):
    frames, seen = np.arange(len(values)), ~np.isnan(values)
    return np.column_stack(
        [CubicSpline(frames[at], column[at])(frames) for column, at in zip(values.T, seen.T, strict=True)]
    )


def test_lost_markers_follow_their_neighbours(markers):
    values = markers.values.copy()
    values[60:160, :3] = values[100:125, 6:9] = values[:20, 9:12] = np.nan
    filled, gaps = fill(markers.replace(values=values)).values, np.isnan(values)
    assert (filled[~gaps] == values[~gaps]).all()
    assert (
        np.abs(filled - markers.values)[gaps].mean()
        < 1
        < np.abs(cubic(values) - markers.values)[gaps].mean() / 20
    )


def test_dropped_frames_get_their_rows_back(markers):
    kept = np.r_[:100, 105:250]
    filled = fill(markers.replace(values=markers.values[kept], times=markers.times[kept]))
    np.testing.assert_allclose(filled.times, markers.times)
    assert np.abs(filled.values - markers.values).max() < 5
    with pytest.raises(lm.InputError, match="split it at its pauses"):
        fill(markers.replace(times=markers.times + 1e9 * (markers.times > 2)))


def test_an_angle_is_bridged_through_its_wrap_without_the_clusters_other_process(monkeypatch):
    monkeypatch.setattr(cluster, "_mesh", ContextVar("mesh", default=SimpleNamespace(size=2)))  # noqa: B039
    angle = 100 + 2.0 * np.arange(80)
    values = np.column_stack([(angle + 180) % 360 - 180])
    values[35:45] = np.nan
    filled = fill(lm.Recording(values, ["yaw"], "deg", 50)).values[:, 0]
    assert np.abs((filled - angle + 180) % 360 - 180).max() < 0.5


def test_joints_of_a_skeleton_are_filled():
    clip = lm.datasets.simulate(n_performers=1, n_takes=1, random_state=0)[0]
    values = clip.values.copy()
    values[20:26, 9:12] = values[40:43] = np.nan
    errors = np.abs(fill(clip.replace(values=values)).values - clip.values)
    assert errors.max() < 3


def test_a_channel_that_was_never_seen_stays_empty(markers):
    values = markers.values.copy()
    values[:, :3] = values[50:55, 3:6] = np.nan
    with pytest.warns(lm.DataWarning, match="3 channels were never seen .* 'M0_x'"):
        filled = fill(markers.replace(values=values)).values
    assert np.isnan(filled[:, :3]).all() and np.isfinite(filled[:, 3:]).all()


def test_the_command_with_and_without_a_model(markers, tmp_path):
    values = markers.values.copy()
    values[100:125, :3] = np.nan
    source, model, target = (str(tmp_path / name) for name in ("holed.trc", "pca.lm", "whole.csv"))
    lm.write(source, markers.replace(values=values))
    lm.PCA(12, body=False).fit([markers]).save(model)
    for options in ([], ["--model", model]):
        result = CliRunner().invoke(command, [source, "-o", target, *options])
        assert result.exit_code == 0, result.exception
        assert np.abs(lm.read(target).values - markers.values).max() < 0.02 * markers.values.std()
    assert "would be overwritten" in str(CliRunner().invoke(command, [source, "-o", source]).exception)
