"""The Python examples of each page run in order, in a folder of simulated takes."""

import os
import re
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_python_examples_run(page, request, takes_folder, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    shutil.copytree(takes_folder, tmp_path, dirs_exist_ok=True)
    if "takes.lm" in text:
        shutil.copy(request.getfixturevalue("model_file"), tmp_path / "takes.lm")
    if "LATENTMOTION_DATA" in os.environ:
        monkeypatch.setenv("LATENTMOTION_DATA", str(request.getfixturevalue("data_dir")))
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        if "LATENTMOTION_DATA" not in os.environ and re.search(
            r"datasets\.load_|LATENTMOTION_DATA", example[1]
        ):
            pytest.skip("the remaining examples need LATENTMOTION_DATA")
        lines_above = "\n" * text.count(
            "\n", 0, example.start(1)
        )  # So that tracebacks give the page's lines.
        exec(compile(lines_above + example[1], str(page), "exec"), namespace)
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings]
