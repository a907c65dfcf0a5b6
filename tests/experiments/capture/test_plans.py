"""What plans ask for, by the shipped examples; and what they may not."""

import json
import runpy
import shutil

import numpy as np
import pytest
import torch

import optibench as ob
from benches import ROOT, write_drivers
from optibench.core.errors import InputError
from optibench.core.optics import blur_diameter
from optibench.experiments.capture import Plan, run_plan
from optibench.experiments.datasets import EXAMPLE_PHOTOS
from optibench.experiments.evaluation import Settings, evaluate
from optibench.workflows.init import init
from peers import relative_l2


def attack_gain(run_file):
    """In dB, on the first condition."""
    (section,) = evaluate(run_file, Settings(only="reconstruction", baselines=False, gallery=0)).sections
    before, after, *_ = (entry.value for entry in section.entries if entry.metric == "PSNR, dB")
    return after - before


@pytest.fixture
def lab(calibrated, tmp_path, monkeypatch):
    """The current folder: one from `optibench init`, calibrated, with a mild lens and the examples."""
    init(tmp_path / "lab", lens=ob.Lens({(2, 0): 0.5e-6}, "mild"))
    for folder in (calibrated.parent, ROOT / "docs" / "examples"):
        shutil.copytree(folder, tmp_path / "lab", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "lab")
    return tmp_path / "lab"


def centroid(psf):
    image = np.where(psf.image[0] > psf.image.max() / 20, psf.image[0], 0)
    return (np.indices(image.shape) * image).sum((1, 2)) / image.sum() + psf.roi[:2]


@pytest.mark.parametrize("calibrated", ["RGGB"], indirect=True)
def test_every_key(lab, out):
    summary = run_plan(Plan.load("night.toml"), out)
    names = ["mild", "mild, 25%", "mild, -0.5 mm", "mild, -0.5 mm, 25%", "flat"]
    assert ([c["name"] for c in summary["conditions"]], summary["captures"], summary["retries"]) == (names, 20, 0)
    with ob.Run.open(out) as run:
        full, short, moved = (run.slots(index).records() for index in range(3))
        assert short["exposure_s"] == pytest.approx(full["exposure_s"] / 4, rel=0.5)
        assert moved["stage_position_m"] == pytest.approx(full["stage_position_m"] - 0.5e-3)
        assert 0 < relative_l2(run.capture(1, 1, 1).develop(), run.capture(0, 1).develop()) < 0.1
        assert not np.array_equal(run.capture(0, 1, 0).raw, run.capture(0, 1, 1).raw)
        assert [condition.is_clear for condition in run.conditions] == [False] * 4 + [True]
        assert run.slots(1, "darks").done().tolist() == [True] * 4
        for index in (0, 2):
            for probe in run.conditions[index].probes:
                assert run.slots(index, f"lens/measured/{probe.name}").record(0)["likeness"] > 0.97, probe.name
        sizes = [
            blur_diameter(torch.from_numpy(run.measured_psf(*key).image[0]))
            for key in ((2,), (0,), (0, "source +1 mm"))
        ]
        assert sizes in (sorted(sizes), sorted(sizes, reverse=True))
        apart = centroid(run.measured_psf(0, "field 1,0")) - centroid(run.measured_psf(0, "green"))
        assert apart == pytest.approx([128, -128], abs=3)


@pytest.mark.parametrize("calibrated", ["mono", "RGGB"], indirect=True)
def test_physical_scenes_come_first_and_have_the_flat_mirrors_original(lab, out, caplog):
    asked = []
    summary = run_plan(Plan.load("physical.toml"), out, operator=lambda request: asked.append(request.text))
    assert "to set up 2 physical scenes" in caplog.text
    assert [text.split(": ")[-1] for text in asked] == [
        "a mug on the table",
        "a person in the chair",
        "Clear the view of the screen",
    ]
    assert [(c["name"], c["captures"]) for c in summary["conditions"]] == [("mild", 3), ("flat", 2)]
    with ob.Run.open(out) as run:
        assert (run.labels(0)["captions"], run.scene(0).shape) == (["A mug stands on a table."], (96, 96, 3))
        flat, blurred, other = (run.capture(*key).develop() for key in ((1, 0), (0, 0), (0, 1)))
        assert blurred.mean() == pytest.approx(flat.mean(), rel=0.05)
        assert np.abs(np.diff(blurred)).max() < 0.5 * np.abs(np.diff(flat)).max()
        assert relative_l2(blurred, flat) < 0.5 * relative_l2(other, flat)
    assert attack_gain(out) > 0


def test_a_bench_without_a_screen_takes_physical_scenes(plan, calibrated, out):
    write_drivers(calibrated.parent, simulation={"seed": 1}, screen={"driver": "none"})
    with pytest.raises(InputError, match="has no screen"):
        run_plan(plan(), out)
    assert run_plan(plan(scenes={"physical": "a mug"}), out, operator=lambda request: None)["captures"] == 2
    with ob.Run.open(out) as run:
        assert (run.likeness(0) > 0.99, run.scene(0).std() > 5) == (True, True)


def test_the_papers_experiment(lab, cli, out):
    glass = torch.zeros(350, 1, 1)
    glass[3], glass[4] = -21.5, 0.2
    torch.save(
        {"model": {"optics.zernike_coeffs_no_train": glass[:3], "optics.zernike_coeffs_train": glass[3:]}}, "Model.pth"
    )
    shutil.copytree(EXAMPLE_PHOTOS, "coco/val2014")
    images = [
        {"filepath": "val2014", "filename": name, "split": split, "cocoid": 7, "sentences": [{"raw": "A cat."}]}
        for name, split in (("rocket.jpg", "train"), ("cat.jpg", "test"))
    ]
    (lab / "coco" / "dataset_coco.json").write_text(json.dumps({"images": images}))
    status, _, error = cli("capture", "paper.toml", "--out", out)
    assert status == 0, error
    with ob.Run.open(out) as run:
        assert (run.scene_names, run.labels(0)["captions"]) == (["cat.jpg"], ["A cat."])
        assert [condition.name for condition in run.conditions] == ["learned", "flat"]
        assert all(run.measured_psf(0, name) for name in ("source", "red", "green", "blue"))


def test_the_script(lab, capsys):
    runpy.run_path("sweep.py", run_name="__main__")
    errors = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[1:]]
    assert (len(errors), errors) == (3, sorted(errors))


@pytest.mark.parametrize("through", ["twin", "ideal"])
def test_a_simulated_run_is_like_the_benchs(run_file, calibrated, tmp_path, monkeypatch, through):
    with ob.Run.open(run_file) as run:
        lens, expected = run.conditions[0].designed, run.capture(0, 1).develop()
    monkeypatch.setattr(ob.Bench, "open", pytest.fail)
    plan = Plan(
        bench=calibrated, lenses=lens, scenes=EXAMPLE_PHOTOS, first_scenes=2, repeats=2, exposures=["auto", "25%"]
    )
    summary = run_plan(plan, tmp_path / "run.h5", through=through)
    assert (summary["captures"], summary["simulated"], summary["through"]) == (8, True, through)
    with ob.Run.open(tmp_path / "run.h5") as run:
        assert (
            relative_l2(run.capture(0, 1).develop(), expected) < {"twin": 0.02, "ideal": 0.06}[through]
        )  # the ideal lens is not the mirror's
        noise = [np.std(run.capture(c, 1, 0).develop() - run.capture(c, 1, 1).develop()) / np.sqrt(2) for c in (0, 1)]
    assert noise == pytest.approx([np.sqrt(expected.mean() / (9 * 8400 * share)) for share in (1, 0.25)], rel=0.15)
    assert attack_gain(tmp_path / "run.h5") > 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("repeat = 2", "did you mean 'repeats'"),
        ("[psfs]\ncolors = true", "psfs: unknown key 'colors'; did you mean 'colours'"),
        ("[watch]\nevery = 5", "needs a number and a unit"),
        ('exposures = ["half"]', "needs a number and a unit"),
        ('exposures = ["0%"]', "is no exposure"),
        ('stage_positions = ["1mm", "1000um"]', "twice"),
        ("repeats = 0", "repeats"),
        ('scenes = { photos = ".", format = "coko", labels = "a.json" }', "did you mean 'coco'"),
        ('scenes = { photos = ".", label = "a.json" }', "did you mean 'labels'"),
        ('scenes = { photos = ".", labels = "a.json" }', "labels need their format"),
        ('scenes = [{ physical = "mug", caption = "A mug." }]', "did you mean 'captions'"),
        ("scenes = 5", "scenes"),
    ],
)
def test_a_mistake_in_a_plan_is_named(tmp_path, text, cause):
    scenes = "" if text.startswith("scenes") else 'scenes = "."\n'
    (tmp_path / "plan.toml").write_text(f'bench = "b.toml"\nlenses = ["l.json"]\n{scenes}{text}\n')
    with pytest.raises(InputError, match=f"plan.toml: .*{cause}"):
        Plan.load(tmp_path / "plan.toml")


def test_a_plan_in_python_is_checked_alike():
    with pytest.raises(InputError, match="did you mean 'flat'"):
        Plan(bench="b.toml", lenses="l.json", scenes=".", flats=True)
