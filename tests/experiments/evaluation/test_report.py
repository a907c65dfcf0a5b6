import csv
import re
import shutil
import sys
from base64 import b64decode
from io import BytesIO

import h5py
import numpy as np
import pytest
import transformers
from PIL import Image

from optibench import Run
from optibench.core.errors import InputError
from optibench.core.resampling import to_srgb
from optibench.core.storage.run import Event
from optibench.experiments.datasets import EXAMPLE_PHOTOS
from optibench.experiments.evaluation import Evaluator, Score, Settings, evaluate
from optibench.experiments.report.tables import Sheet
from optibench.workflows.reporting import report

QUICK = {"classical_scenes": 0, "baselines": False, "captioner": ""}
MARKUP = '=1+1"><script>$x^$ 50% \\input{a}_&'


def page_of(runs, out, shareable=False, figures="svg", **changes):
    summary = report(runs, out, shareable=shareable, figures=figures, changes=QUICK | changes)
    return out.read_text(encoding="utf-8"), summary


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def test_the_page_is_whole_and_a_shareable_one_shows_only_captures(bench_run, tmp_path, tiny_captioner, monkeypatch):
    out, files = tmp_path / "report.html", tmp_path / "report.files"
    suspect = Event(0, "suspect", "from astronaut.jpg to cat.jpg")
    monkeypatch.setattr(Run, "events", lambda run: [suspect])
    page, summary = page_of(bench_run, out, captioner=tiny_captioner)
    assert set(re.findall(r'(?:src|href)="([^;"]*)', page)) == {"data:image/png", "data:image/svg+xml"}
    assert "undoes the privacy" in page[: page.index("<h2>")]
    for text in (
        "Simulated bench",
        "example (simulated)",
        "From simulation to the bench",
        "Faces: no scene is",
        suspect.text,
    ):
        assert text in page
    strongest = summary["views"][1]["headline"]["Reconstruction"]
    assert f"<b>{strongest['value']:.3f}</b>" in page
    assert str(strongest["value"]) in [row["value"] for row in rows_of(files / "scores.csv")]
    assert len(rows_of(files / "captions-texts.csv")) == 6
    assert (files / "psf-0.svg").exists()

    (files / "notes.txt").write_text("mine")
    page, _ = page_of(bench_run, out, shareable=True, captioner=tiny_captioner)
    shown = [np.asarray(Image.open(BytesIO(b64decode(png)))) for png in re.findall('base64,([^"]*)', page)]
    with Run.open(bench_run) as run:
        for scene, picture in zip((0, 1), shown, strict=True):
            assert np.abs(picture - to_srgb(np.asarray(run.capture(0, scene))).astype(int)).max() <= 1
    assert len(re.findall("<q>&lt;b&gt;word", page)) == len(rows_of(files / "captions-texts.csv")) == 2
    assert not list(files.glob("psf*"))
    assert (files / "notes.txt").exists()
    assert not any("astronaut" in file.read_text(encoding="utf-8") for file in (out, *files.iterdir()))


@pytest.mark.parametrize(("lacking", "cause"), [("model", "could not be downloaded"), ("extra", "needs the extra")])
def test_without_a_captioner_the_page_says_so_and_the_rest_stands(simulate, tmp_path, monkeypatch, lacking, cause):
    def offline(*arguments, **options):
        raise OSError("We couldn't connect")

    monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", offline)
    if lacking == "extra":
        monkeypatch.setitem(sys.modules, "transformers", None)
    run, results = simulate(EXAMPLE_PHOTOS, scene_size=32), tmp_path / "run.evaluation" / "results.json"
    page, summary = page_of(run, tmp_path / "r.html", captioner="some/model")
    assert cause in page
    assert cause in summary["not_run"][0]["why"]
    assert page.count("<figure>") == 15
    assert "some/model" not in page_of(run, tmp_path / "r.html", shareable=True, captioner="some/model")[0]
    before = results.stat().st_mtime_ns
    report(run, tmp_path / "r.html")
    assert results.stat().st_mtime_ns > before


def test_an_unfinished_run_is_evaluated_again_when_it_has_grown(simulate, tmp_path):
    run = simulate(EXAMPLE_PHOTOS, scene_size=32)
    for captures in (0, 1, 3):
        with h5py.File(run, "r+") as file:
            file["conditions/000000/captures/done"][:] = np.arange(5) < captures
        page, summary = page_of(run, tmp_path / "r.html")
        assert f"incomplete: {captures} of 5" in page
        assert summary["scored"] == captures
    results = tmp_path / "run.evaluation" / "results.json"
    before = results.stat().st_mtime_ns
    report(run, tmp_path / "r.html")
    assert results.stat().st_mtime_ns == before
    results.write_text("{")
    with pytest.raises(InputError, match="damaged; evaluate the run again"):
        report(run, tmp_path / "r.html")


class Brightness(Evaluator):
    title, kind, headline = "$\\bad{$", "utility", "mean"

    def score(self, pictures):
        yield Score("mean", np.mean(pictures[0]))


def test_several_runs_with_markup_in_their_names(simulate, tmp_path, tiny_captioner):
    first = simulate(EXAMPLE_PHOTOS, lens=MARKUP, scene_size=32, first_scenes=2)
    with h5py.File(first, "r+") as file:
        file["scene_names"][0] = MARKUP
    (tmp_path / "other").mkdir()
    runs = [first, shutil.copy(first, tmp_path / "other")]
    for run in runs:
        evaluate(run, Settings(**QUICK | {"captioner": tiny_captioner}, also=Brightness))
    report(runs, tmp_path / "both.html", figures="pdf")
    page, files = (tmp_path / "both.html").read_text(encoding="utf-8"), tmp_path / "both.files"
    assert "<script>" not in page
    assert "&lt;script&gt;$x^$" in page
    assert "Lens of other/run.h5" in page
    assert (files / "privacy-utility.pdf").read_bytes().startswith(b"%PDF")
    assert len({row["run"] for row in rows_of(files / "scores.csv")}) == 2
    assert rows_of(files / "2-captions-texts.csv")[0]["Scene"] == "'" + MARKUP
    escaped = r"\textless{}script\textgreater{}\$x\textasciicircum{}\$ 50\% \textbackslash{}input\{a\}\_\&"
    assert escaped in (files / "1-headline.tex").read_text(encoding="utf-8")


def test_numbers_stay_numbers_in_a_table():
    sheet = Sheet(["a", "b"], [[-1.5, " @x"], ["[1]", None]])
    assert sheet.as_csv() == "a,b\n-1.5,' @x\n[1],\n"
    assert "\n{[}1{]} &  \\\\\n" in sheet.as_latex()
