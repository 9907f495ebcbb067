"""The report in headless Chromium. Every page is also held to no console message and no request."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.distance import pdist

import latentmotion as lm
from latentmotion.motion.kinematics import as_points

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags, timeout=120_000)


@pytest.fixture
def open_report(browser, tmp_path):
    page, trouble, path = browser.new_page(), [], tmp_path / "report.html"
    page.set_default_timeout(120_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, trouble.append)
    page.on("request", lambda sent: sent.url.startswith(("data:", path.as_uri())) or trouble.append(sent.url))

    def write_and_open(*arguments, **settings):
        page.goto(lm.write_report(path, *arguments, **settings).as_uri())
        return page

    yield write_and_open
    page.close()
    assert trouble == []


def pixels(page, canvas):
    return page.evaluate("id => document.getElementById(id).toDataURL()", canvas)


def layers(page):
    return [box.get_attribute("id") for box in page.locator(".layers input:visible").all()]


def visit_every_scene(page):
    for _ in range(page.locator("#clip option").count()):
        page.click("#next")
        page.fill("#time", page.get_attribute("#time", "max"))


def test_the_slider_moves_every_panel_to_what_the_model_said_then(open_report, model, kick):
    page = open_report(model, [kick])
    pictures = {}
    for frame in (2, 25, 2):
        page.fill("#time", str(frame))
        pictures.setdefault(frame, []).append([pixels(page, "stage"), pixels(page, "latent")])
        shown = [int(text[:-1]) for text in page.locator(".bar span:last-child").all_inner_texts()]
        np.testing.assert_allclose(shown, 100 * model.predict_proba([kick[: frame + 1]])[0], atol=0.51)
        assert page.inner_text("#clock") == f"{frame / 30:.2f} s"
    assert pictures[2][0] == pictures[2][1]
    assert all(early != late for early, late in zip(pictures[2][0], pictures[25][0], strict=True))
    page.uncheck("#forecast")
    page.uncheck("#samples")
    body_alone = pixels(page, "stage")
    page.fill("#time", "25")
    assert pictures[2][0][0] != body_alone != pixels(page, "stage")


def test_the_ghost_is_the_forecast_from_the_frames_so_far(open_report, model, kick):
    fast = kick.replace(values=np.repeat(kick.values[:24], 2, axis=0), rate=60)
    page = open_report(model, [fast])
    scene = page.evaluate("unpackAll(DATA.scenes[0])")
    drawn = np.vstack([scene["recorded"][7], scene["forecast"][7][-1], scene["followed"][7]])
    frames = [fast.values[14], model.forecast([fast[:15]])[0, -1], fast.values[44]]
    expected = pdist(lm.joint_positions(fast.replace(values=frames)).reshape(-1, 3))
    np.testing.assert_allclose(pdist(drawn) / pdist(drawn).mean(), expected / expected.mean(), atol=1e-3)


def test_play_turn_choose_and_a_narrow_window(open_report, model, kick):
    page = open_report(model, [kick[:20], kick[:1]])
    page.fill("#time", "0")
    page.click("#play")
    expect(page.locator("#time")).not_to_have_value("0", timeout=60_000)
    page.click("#play")
    before = pixels(page, "stage")
    page.hover("#stage")
    page.mouse.down()
    page.mouse.move(100, 300, steps=2)
    page.mouse.up()
    assert pixels(page, "stage") != before
    page.dblclick("#stage")
    assert pixels(page, "stage") == before
    page.select_option("#clip", index=1)
    assert page.get_attribute("#time", "max") == "0"
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_tables_get_channel_plots_and_their_names_stay_text(open_report, wave_model, waves, markup):
    page = open_report(wave_model, waves[8:], title=markup[0])
    assert page.inner_text("h1") == markup[0]
    assert page.locator(".bar span:first-child").all_inner_texts() == sorted(markup)
    assert page.locator("#clip option").first.text_content() == "<!--<script>9 .csv"
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 6
    assert page.evaluate("DATA.scenes[0].channels") == markup
    before = pixels(page, "stage")
    page.fill("#time", "20")
    assert pixels(page, "stage") != before
    visit_every_scene(page)


def test_an_encoder_alone_shows_its_reconstruction_of_points_with_gaps(open_report, kick):
    points = as_points(kick).replace(skeleton=None, label=None)
    holed = points.replace(values=points.values.copy())
    holed.values[:, :3] = holed.values[10:30] = np.nan
    page = open_report(lm.PCA(1).fit([points]), [holed, points])
    assert page.evaluate("DATA.scenes.map((scene) => scene.body.isJointed)") == [False, False]
    assert layers(page) == ["decoded"]
    assert page.is_visible("#latent") and not page.is_visible("#bars") and not page.is_visible("#kind")
    visit_every_scene(page)


def test_a_recognizer_shows_labels_that_change_within_a_recording(open_report, wave_model, waves, markup):
    joined = waves[0].replace(values=np.vstack([waves[0], waves[1]]))
    page = open_report(wave_model.recognizer_, [joined], [np.repeat(markup[:2], 30)])
    assert layers(page) == ["decoded"]
    for frame, label in ((29, markup[0]), (30, markup[1])):
        page.fill("#time", str(frame))
        assert page.inner_text("#truth") == f"Labelled: {label}"


def test_a_model_without_labels_or_latent_space_only_forecasts(open_report, waves):
    tables = [clip.values for clip in waves]
    page = open_report(
        lm.MotionModel("none", horizon=5, max_iter=1, random_state=0).fit(tables[:9]), tables[9:]
    )
    assert layers(page) == ["forecast", "samples"]
    assert not page.is_visible("aside")
    assert page.locator("figcaption").all_inner_texts() == ["Forecast error held-out"]
    visit_every_scene(page)
