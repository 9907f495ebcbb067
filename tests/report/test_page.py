import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

import latentmotion as lm
from latentmotion.cli.main import latentmotion
from latentmotion.report.player import varied_order


def data_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def test_the_command_scores_training_and_held_out_clips_apart(model_file, takes_folder, tmp_path):
    files = [
        takes_folder / "new.bvh",
        takes_folder / "takes/bend/p1_1.bvh",
        takes_folder / "takes/lift/p2_1.bvh",
    ]
    page = tmp_path / "report.html"
    result = CliRunner().invoke(latentmotion, ["report", *map(str, [model_file, *files, "-o", page])])
    assert (result.exit_code, result.stdout) == (0, f"{page}\n")
    assert [(scene["name"], scene["kind"]) for scene in data_of(page)["scenes"]] == [
        ("new.bvh", "held-out"),
        ("takes/bend/p1_1.bvh", "training"),
        ("takes/lift/p2_1.bvh", "training"),
    ]
    text = page.read_text("utf-8")
    assert "held-out</span> 1 recording<" in text
    assert "training</span> 2 recordings<" in text
    assert str(takes_folder) not in text


def test_a_recording_is_never_overwritten(model, kick, tmp_path):
    lm.write(take := tmp_path / "take.bvh", kick)
    with pytest.raises(lm.InputError, match=r"take\.bvh: a report's name must end in \.html"):
        lm.write_report(take, model, [kick])
    assert len(lm.read(take)) == len(kick)


def test_headlines_are_the_scores_of_the_held_out_clips(wave_model, waves, markup, tmp_path):
    held_out = [*waves[9:11], waves[11].replace(label=markup[0])]
    text = lm.write_report(tmp_path / "r.html", wave_model, [*waves[:9], *held_out]).read_text("utf-8")
    _, right, error, _, _, right_in_training, *_ = re.findall("<dt>(.*?)</dt>", text)
    assert (right, right_in_training) == ("66.7%", "100.0%")
    expected = lm.assess(wave_model, held_out).forecast.errors["absolute error"]["model"][-1]
    assert float(error) == pytest.approx(expected, rel=0.01)


def test_the_first_clips_chosen_cover_labels_and_groups():
    clips = [lm.Recording([[0]], label=i // 100, group=i % 100 // 20) for i in range(1000)]
    kinds = ["held-out" if clip.group == 4 else "training" for clip in clips]
    order = varied_order(clips, kinds)
    assert sorted(order) == list(range(1000))
    assert {(clips[i].label, kinds[i]) for i in order[:10]} == {(label, "held-out") for label in range(10)}
    assert {clips[i].group for i in order[:30]} == set(range(5))


def test_a_thousand_clips_stay_small(model, kick, tmp_path):
    clips = [kick.replace(label=number % 20) for number in range(1000)]
    page = lm.write_report(tmp_path / "r.html", model.encoder_, clips)
    assert page.stat().st_size < 15e6
    assert {scene["truth"][0] for scene in data_of(page)["scenes"]} == set(range(20))
    assert "of the 1,000 recordings" in page.read_text("utf-8")


def test_long_recordings_of_many_points_stay_small(tmp_path):
    rng = np.random.default_rng(0)
    names = [f"P{number}_{axis}" for number in range(300) for axis in "xyz"]
    clip = lm.Recording(rng.normal(size=900) + 0.01 * rng.normal(size=(3000, 900)), names, "m", rate=30)
    page = lm.write_report(tmp_path / "r.html", lm.PCA(2).fit([clip[:20]]), [clip] * 5)
    scenes = data_of(page)["scenes"]
    assert page.stat().st_size < 15e6
    assert [(scene["stride"], scene["recorded"]["shape"][1]) for scene in scenes] == [(3, 300)] * 4
