import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import optibench as ob
from optibench.workflows.init import EXAMPLE_LENS

PAPER = ("--order", "noll", "--first", 1, "--norm", "rms", "--unit", "um", "--quantity", "glass")
OPTICS = ("--wavelength", "550nm", "--f-number", 10, "--pixel", "3.45 µm")


@pytest.fixture
def result(cli):
    def run(*arguments):
        status, output, errors = cli(*arguments, "--json")
        assert status == 0, errors
        return json.loads(output)

    return run


@pytest.fixture
def lens_file(tmp_path):
    EXAMPLE_LENS.save(tmp_path / "lens.json")
    return tmp_path / "lens.json"


@pytest.mark.slow
def test_from_init_to_report(result, cli, tmp_path, monkeypatch):
    folder = tmp_path / "my bench"
    result("init", folder)
    calibration = result("calibrate", "--bench", folder / "bench.toml")
    assert (calibration["passed"], calibration["simulated"]) == (True, True)
    assert calibration["true_error_nm"] < 30
    assert min(calibration["twin_frames"], calibration["twin_seconds"]) > 0
    fit = result("lens", "fit", folder / "lens.json", "--bench", folder / "bench.toml")
    assert (fit["calibrated"], fit["method"]) == (True, "wavefront")

    monkeypatch.chdir(folder)
    plan = folder / "plan.toml"
    second = '{ file = ".\\\\weak.txt", order = "noll", first = 4, norm = "rms", unit = "um", quantity = "surface" }'
    (folder / "weak.txt").write_text("0.25\n")
    plan.write_text(plan.read_text().replace('["lens.json"]', f'["lens.json", {second}]').replace("= 256", "= 64"))
    result("capture", "plan.toml", "--out", "run.h5")
    info = result("info", "run.h5")
    assert (info["planned"], info["captures"], info["complete"]) == (10, 10, True)
    scored = result("evaluate", "run.h5", "--only", "reconstruction")
    strong, weak = (view["headline"]["Reconstruction"] for view in scored["views"] if view["kind"] == "captured")
    assert strong["chance"] < strong["interval"][0] < strong["value"] < weak["value"]
    assert result("report", "run.h5")["views"] == scored["views"]
    assert (folder / "run.html").exists()

    kept = {file: file.read_bytes() for file in (folder / "run.h5", plan)}
    assert "never overwritten" in cli("capture", "plan.toml", "--out", "run.h5")[2]
    assert "ends in .html" in cli("report", "run.h5", "--out", "run.h5")[2]
    assert "already exists" in cli("init", folder)[2]
    assert kept == {file: file.read_bytes() for file in kept}


@pytest.mark.parametrize(
    ("lens", "conventions"), [("privhar_dmp40.csv", ("--unit", "um")), ("paper_camera/random.npz", PAPER)]
)
def test_the_demo_on_published_lenses_and_coco(result, data, tmp_path, lens, conventions, calibrated_once, monkeypatch):
    monkeypatch.setattr("optibench.workflows.init.EXAMPLE_BENCH", calibrated_once("mono"))  # to calibrate only once
    made = calibrated_once("mono").with_name("calibration.h5")
    monkeypatch.setattr(
        "optibench.experiments.capture.bench.engine.calibrate",
        lambda bench, progress: shutil.copy(made, bench.settings.calibration_file),
    )
    scenes = ("--scenes", data / "coco", "--first-scenes", 2)
    demo = result("demo", "--out", tmp_path, "--no-captions", *scenes, "--lens", data / "lenses" / lens, *conventions)
    assert (demo["simulated"], demo["captures"], demo["conditions"][0]["method"]) == (True, 2, "mtf")
    assert demo["wavefront_error_nm"]["calibrated"] < 30 < demo["wavefront_error_nm"]["uncalibrated"]
    assert demo["scenes_left_out"] == 2794
    assert "blur (MTF) was matched" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_show_convert_and_fit(result, cli, lens_file, tmp_path):
    row = "(2, 0) defocus 4 4 Z5 2.00000"
    assert row in " ".join(cli("lens", "show", lens_file, "--plot", tmp_path / "lens.png")[1].split())
    assert Image.open(tmp_path / "lens.png").width > 400
    result("lens", "convert", lens_file, "--out", tmp_path / "a.csv", "--to-order", "ansi", "--to-unit", "waves@500nm")
    result("lens", "convert", lens_file, "--out", tmp_path / "b.csv", "--to-unit", "waves", "--wavelength", "500nm")
    assert ob.Lens.load(tmp_path / "b.csv").distance(EXAMPLE_LENS) < 1e-15
    assert "\n4,2,0,4.0\n" in (tmp_path / "a.csv").read_text()
    terms = {(term["n"], term["m"]): term["opd_um"] for term in result("lens", "show", tmp_path / "a.csv")["terms"]}
    assert terms[3, -1] == pytest.approx(0.15)
    fit = result("lens", "fit", lens_file, "--out", tmp_path / "made.json", "--plot", tmp_path / "fit.svg")
    assert not fit["calibrated"]
    assert ob.Lens.load(tmp_path / "made.json").distance(EXAMPLE_LENS) * 1e9 == pytest.approx(fit["residual_nm"])
    assert "saturated segments" in cli("lens", "fit", lens_file)[1]


def test_a_terminal_is_asked_for_conventions(result, tmp_path, monkeypatch):
    (tmp_path / "lens.txt").write_text("1.5\n")
    answers = iter(["noll", "4", "rms", "waves", "surface", "500nm"])
    monkeypatch.setattr("typer.prompt", lambda question, err: next(answers))
    monkeypatch.setattr("optibench.cli.reading._at_a_terminal", lambda: True)
    assert result("lens", "show", tmp_path / "lens.txt")["terms"][0]["opd_um"] == 1.5


def test_psf(result, lens_file, calibrated, tmp_path):
    out = tmp_path / "psf.npy"
    lost = result("psf", lens_file, "--out", out, *OPTICS, "--wavelength", "460nm,640nm", "--size", 64)["lost"]
    optics = ob.Optics(wavelengths=[550e-9, 460e-9, 640e-9], f_number=10, pixel=3.45e-6, size=64)
    np.testing.assert_allclose(np.load(out), optics.psf(EXAMPLE_LENS), atol=1e-9)
    assert lost == pytest.approx(1 - np.load(out).sum((1, 2)))
    fitted = result("psf", lens_file, "--out", out, "--bench", calibrated)
    assert (fitted["wavelengths_nm"], fitted["lost"][0] < 0.01) == ([532], True)
    assert result("psf", lens_file, "--out", out, "--camera", "paper")["shape"] == [3, 256, 256]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("lens", "show", "absent.json"), "absent.json: no such file"),
        (("lens", "show", "."), "is a folder"),
        (("lens", "show", "empty.csv"), "empty"),
        (("lens", "show", "bare.txt"), "--order noll|ansi|fringe"),
        (("lens", "show", "bare.txt", "--order", "nol"), "'nol' is unknown"),
        (("lens", "show", "lens.json", "--colour"), "No such option"),
        (("lens", "convert", "lens.json", "--out", "lens.xlsx"), ".json or .csv"),
        (("lens", "convert", "lens.json", "--out", "a.csv", "--to-unit", "waves"), "wavelength"),
        (("lens", "fit", "steep.json"), "check its unit"),
        (("psf", "lens.json", "--out", "a.npy"), "--wavelength, --f-number, --pixel"),
        (("psf", "lens.json", "--out", "a.npy", *OPTICS, "--wavelength", 550), "needs a number and a unit"),
        (("psf", "lens.json", "--out", "a.npy", *OPTICS, "--size", 10**6), "outside the limits"),
        (("psf", "lens.json", "--out", "a.npy", *OPTICS, "--camera", "paper"), "fixes the optics"),
        (("psf", "steep.json", "--out", "a.npy", "--camera", "paper"), "too steep"),
        (("psf", "lens.json", "--out", "lens.json", *OPTICS), ".npy"),
        (("calibrate", "--bench", "lens.json"), "TOML is broken"),
        (("capture", "plan.toml", "--out", "run.h5"), "did you mean 'lenses'"),
        (("info", "lens.json"), "no HDF5 file"),
        (("init", "new", "--scenes", "absent"), "no such folder"),
        (("demo", "--out", "new", "--scenes", "."), "cut.jpg: it is damaged"),
        (("demo", "--out", "new", "--lens", "steep.json"), "check its unit"),
        (("demo", "--out", "lens.json"), "lens.json"),
        (("demo",), "--out"),
    ],
)
def test_a_mistake_gives_one_line(cli, lens_file, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name, text in {"empty.csv": "", "bare.txt": "1\n2\n", "plan.toml": "lensses = []", "cut.jpg": "x"}.items():
        (tmp_path / name).write_text(text)
    ob.Lens({(2, 0): 500e-6}).save("steep.json")
    status, output, errors = cli(*arguments, "--json")
    assert (status != 0, output, len(errors.strip().splitlines())) == (True, "", 1), errors
    assert cause in errors


def test_looking_at_files_loads_no_torch(lens_file, run_file):
    script = (
        "import sys; from optibench.cli import main\n"
        "assert [main(a) for a in (['--help'], ['lens', 'show', sys.argv[1]], ['info', sys.argv[2]])] == [0] * 3\n"
        "assert not {'torch', 'scipy', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, lens_file, run_file], check=True, capture_output=True)
