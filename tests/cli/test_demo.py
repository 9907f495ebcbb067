import re

from click.testing import CliRunner

import latentmotion as lm
from latentmotion.cli.main import latentmotion


def test_the_demo_beats_holding_the_last_frame_and_leaves_its_files(tmp_path):
    result = CliRunner().invoke(
        latentmotion, ["demo", str(tmp_path), "--max-iter", "6"], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    assert "held-out/kick/p5_1.bvh: kick" in result.stdout
    forecasts = result.stdout.partition("Forecast joint distance")[2]
    ours, held = (
        float(re.search(rf"^{name} .* (\S+)$", forecasts, re.M)[1]) for name in ("model", "last frame")
    )
    assert ours < 0.8 * held
    assert len(lm.read(tmp_path / "forecast.bvh")) == 15
    assert "Simulated takes" in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "latent-paths.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "README.txt").write_text("mine")
    result = CliRunner().invoke(latentmotion, ["demo", str(tmp_path)])
    assert (result.exit_code, (tmp_path / "README.txt").read_text()) == (2, "mine")
