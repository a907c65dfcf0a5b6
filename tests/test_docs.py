"""The manual's Python examples run, page by page, in a folder that `optibench init` made and that is calibrated."""

import re
import shutil
from unittest.mock import create_autospec

import pytest

from benches import ROOT
from optibench import Lens, calibration
from optibench.workflows.init import init

PAGES = {page.name: page for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[name].read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("name", sorted(name for name in PAGES if blocks(name, "python")))
def test_examples(name, calibrated, tmp_path, monkeypatch):
    init(tmp_path / "lab")
    shutil.copytree(calibrated.parent, tmp_path / "lab", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "lab")
    done_already = create_autospec(calibration.calibrate, side_effect=lambda bench, *more, **keys: bench.calibration)
    monkeypatch.setattr(calibration, "calibrate", done_already)
    exec(compile("\n".join(blocks(name, "python")), name, "exec"), {})


def test_the_example_lens_file(tmp_path):
    (tmp_path / "lens.json").write_text(blocks("lenses.md", "json")[0], encoding="utf-8")
    assert Lens.load(tmp_path / "lens.json").terms[3, -1] == pytest.approx(0.15e-6)


@pytest.mark.parametrize("name", sorted(PAGES))
def test_links_lead_somewhere(name):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", PAGES[name].read_text(encoding="utf-8")):
        assert (PAGES[name].parent / target).exists(), target
