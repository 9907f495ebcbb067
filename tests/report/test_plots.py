import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor

import latentmotion as lm
from latentmotion.motion.kinematics import as_points
from latentmotion.report.stick_figure import StickFigure

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture
def ax():
    yield Figure().subplots()
    assert not pyplot.get_fignums()


@pytest.fixture
def space():
    return Figure().add_subplot(projection="3d")


def drawn_texts(ax):
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    return [node.text for node in ElementTree.fromstring(file.getvalue()).iterfind(".//{*}text")]


def paths_of(ax):
    return [
        path for lines in ax.collections if type(lines) is LineCollection for path in lines.get_segments()
    ]


def band_edges(band):
    corners = pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1]
    return corners.min().to_numpy(), corners.max().to_numpy()


def test_latent_paths_lie_in_the_plane_of_widest_spread(model, kick, ax):
    assert lm.plot.latent_paths(model, kick, ax=ax) is ax
    expected = PCA(2).fit_transform(model.transform(kick))
    np.testing.assert_allclose(pdist(*paths_of(ax)), pdist(expected), atol=1e-9)


def test_latent_paths_take_chosen_axes_and_change_colour_with_frame_labels(model, kick, ax):
    labels = ["kick"] * 10 + ["walk"] * (len(kick) - 10)
    lm.plot.latent_paths(model, [kick], [labels], components=(2, 0), ax=ax)
    first, second = paths_of(ax)
    np.testing.assert_allclose(np.vstack([first, second[1:]]), model.transform(kick)[:, [2, 0]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["kick", "walk"]


def test_rows_of_a_table_are_dots(ax):
    table = np.random.default_rng(0).normal(size=(20, 4))
    encoder = lm.PCA(3).fit(table)
    lm.plot.latent_paths(encoder, table, np.arange(20) % 2, ax=ax)
    assert not paths_of(ax)
    np.testing.assert_allclose(ax.collections[1].get_offsets(), encoder.transform(table)[1::2, :2])


def test_labels_and_channel_names_stay_text(wave_model, waves, markup):
    latent, matrix, *fans = (Figure().subplots() for _ in range(5))
    lm.plot.latent_paths(wave_model, waves, ax=latent)
    lm.plot.confusion(lm.assess(wave_model.recognizer_, waves), ax=matrix)
    assert set(markup) <= set(drawn_texts(latent))
    assert set(markup) <= {text[:-3] for text in drawn_texts(matrix)}
    for name, fan in zip(markup, fans, strict=True):
        assert name in drawn_texts(lm.plot.forecast(wave_model, waves[0], 9, channel=name, ax=fan))


class Weighted(BaseEstimator):
    """Has the fitted attributes of a model with views, without the cost of compiling one."""

    def fit(self, relevance):
        self.relevance_, self.view_names_ = relevance, ["_left", "$right$"]
        return self


def test_relevance_has_a_scale_for_each_view_and_layer(ax):
    lm.plot.relevance(Weighted().fit([np.array([4.0, 1]), np.array([[2.0, 0, 1], [0, 3, 3]])]), ax=ax)
    assert [list(bars.datavalues) for bars in ax.containers] == [[1, 0.25], [1, 0, 0.5], [0, 1, 1]]
    assert [text.get_text() for text in ax.get_xticklabels()] == list("01012")
    assert {"layer 1", "layer 2", "_left", "$right$"} <= set(drawn_texts(ax))


def test_relevance_of_lags_has_one_scale(ax):
    lm.plot.relevance(
        Weighted().fit({"outputs": np.array([[4.0], [1]]), "controls": np.array([[2.0]])}), ax=ax
    )
    assert [list(bars.datavalues) for bars in ax.containers] == [[1, 0.25], [0.5]]


def test_regression_band_is_the_90_percent_interval_along_one_input(ax):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["load", "speed"])
    model = GaussianProcessRegressor(alpha=0.1, optimizer=None).fit(X, np.sin(X.speed))
    assert lm.plot.regression(model, X, np.sin(X.speed), column="speed", span=(-3, 4), ax=ax) is ax
    speeds, line = ax.lines[0].get_data()
    mean, std = model.predict(pd.DataFrame({"load": X.load.median(), "speed": speeds}), return_std=True)
    assert (speeds[0], speeds[-1]) == (-3, 4)
    np.testing.assert_allclose(line, mean)
    np.testing.assert_allclose(band_edges(ax.collections[1]), [mean - 1.645 * std, mean + 1.645 * std])


def test_forecast_fan_opens_at_the_last_frame_seen(model, kick, ax):
    lm.plot.forecast(model, kick, 14, channel=10, n_samples=3, ax=ax)
    mean, std = (part[0, :, 10] for part in model.forecast([kick[:14]], return_std=True))
    seen, followed, middle, *samples = ax.lines
    assert (len(seen.get_xdata()), len(samples)) == (14, 3)
    np.testing.assert_allclose(middle.get_xdata(), followed.get_xdata())
    np.testing.assert_allclose(middle.get_ydata(), [kick.values[13, 10], *mean])
    np.testing.assert_allclose(band_edges(ax.collections[0])[1][1:], mean + 1.645 * std)


def test_a_full_linear_code_reconstructs_the_recording(waves, ax):
    lm.plot.reconstruction(lm.PCA(3).fit(waves), waves[0], channel=1, ax=ax)
    for line in ax.lines:
        np.testing.assert_allclose(line.get_ydata(), waves[0].values[:, 1], atol=0.02)


def test_scores_are_drawn_as_evaluated(wave_model, waves, markup):
    mislabelled = [waves[0], waves[3], waves[1].replace(label=markup[0]), waves[2]]
    result, (matrix, curve, errors) = lm.assess(wave_model, mislabelled), Figure().subplots(3)
    lm.plot.confusion(result, ax=matrix)
    true, answer = (result.recognition.classes.index(label) for label in markup[:2])
    assert matrix.images[0].get_array()[true, answer] == pytest.approx(1 / 3)
    assert tuple(lm.plot.accuracy(result, ax=curve).lines[0].get_xydata()[-1]) == (1, 0.75)
    drawn = [list(line.get_ydata()) for line in lm.plot.forecast_error(result, ax=errors).lines]
    assert drawn == list(result.forecast.errors["absolute error"].values())


def test_a_body_stands_on_the_floor_facing_along_x_and_is_not_mirrored(kick):
    body = StickFigure.of(kick)
    pose = dict(zip(body.names, body.places(kick.values[0]), strict=True))
    assert pose["Head"][2] > 0.8 * body.size > 0.1 * body.size > abs(pose["LeftFoot"][2])
    assert pose["LeftFoot"][1] > 0 > pose["RightFoot"][1]
    assert pose["LeftFoot_End"][0] > pose["LeftFoot"][0] + 0.03 * body.size


def test_points_without_a_skeleton_are_joined_along_the_bones(kick):
    links = StickFigure.of(as_points(kick).replace(skeleton=None)).bones
    assert len(set(links) & set(kick.skeleton.bones)) >= 0.8 * len(kick.skeleton.bones)


def test_skeleton_has_the_bone_lengths_of_its_frame(kick, space):
    assert lm.plot.skeleton(kick, -1, ax=space) is space
    bones = np.transpose(space.lines[0].get_data_3d())[: 3 * len(kick.skeleton.bones)].reshape(-1, 3, 3)
    ends = lm.joint_positions(kick)[-1][np.array(kick.skeleton.bones)]
    np.testing.assert_allclose(pdist(bones[:, 1]), pdist(ends[:, 1]), atol=1e-9)


def test_animation_plays_at_true_speed(kick, space, tmp_path):
    fast = kick[:16].replace(rate=120)
    lm.plot.animate(fast, ghost=kick.values[16:32], ax=space).save(tmp_path / "kick.gif", "pillow", dpi=30)
    with Image.open(tmp_path / "kick.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (4, 30)


def test_without_axes_a_figure_is_made(wave_model, waves):
    ax = lm.plot.latent_paths(wave_model, waves)
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_mistakes_are_named(model, kick, waves, ax):
    scores = lm.assess(model.recognizer_, [kick])
    mistakes = {
        "two latent axes from 0": lambda: lm.plot.latent_paths(model, kick, components=(0, 99), ax=ax),
        "no latent space": lambda: lm.plot.latent_paths(lm.PCA(0).fit(waves), waves, ax=ax),
        "VTSFE has no relevance": lambda: lm.plot.relevance(model, ax=ax),
        "must be a regressor": lambda: lm.plot.regression(model, [[0]], [0], ax=ax),
        "seen must be a number of frames": lambda: lm.plot.forecast(model, kick, 0.2, ax=ax),
        "no channel 'Tail'": lambda: lm.plot.forecast(model, kick, channel="Tail", ax=ax),
        "one recording, but 2": lambda: lm.plot.reconstruction(model, [kick, kick], ax=ax),
        "share must be one of": lambda: lm.plot.confusion(scores, share=0.33, ax=ax),
        "no forecast scores": lambda: lm.plot.forecast_error(scores, ax=ax),
        "neither a skeleton nor points": lambda: lm.plot.animate(waves[0], ax=ax),
        "no frame 999": lambda: lm.plot.skeleton(kick, 999, ax=ax),
        "must be 3-D": lambda: lm.plot.skeleton(kick, ax=ax),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(lm.InputError, match=message):
            mistake()
