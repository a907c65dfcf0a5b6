"""A first week by the command line, with no simulated driver: each real one talks to its stand-in."""

import json

import numpy as np
import pytest

import optibench as ob
from optibench.drivers.dmp40 import VENDOR_MODES
from optibench.workflows.init import EXAMPLE_LENS, init


@pytest.mark.slow
def test_calibrate_load_and_capture(cli, lab, tmp_path, calibrated_once):
    def run(*arguments):
        status, out, err = cli(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    made = run("calibrate", "--bench", lab.file)
    assert (made["passed"], made["simulated"]) == (True, False)
    assert made["gain"] == pytest.approx(lab.truth.gain, rel=0.05)
    assert made["screen"]["flicker_hz"] == pytest.approx(lab.truth.monitor.flicker[0], abs=1)

    with ob.Bench.open(lab.file) as bench:
        fit = bench.load(EXAMPLE_LENS)
        assert lab.wavefront().distance(fit.reachable) < 30e-9
        assert bench.likeness(bench.measure_psf()) > 0.99
    init(tmp_path / "plan")

    plan = tmp_path / "plan" / "plan.toml"
    plan.write_text("first_scenes = 2\n" + plan.read_text().replace('"bench.toml"', '"../bench.toml"'))
    assert run("capture", plan, "--out", tmp_path / "run.h5")["complete"]
    with ob.Run.open(tmp_path / "run.h5") as captured, ob.Bench.open(calibrated_once("mono")) as simulated:
        devices = captured.provenance["devices"]
        assert (devices["camera"]["producer"], devices["camera"]["BlackLevel"]) == ("standin.cti", 32)
        simulated.load(EXAMPLE_LENS)  # the same seed, so the same light
        for scene in range(2):
            expected = simulated.capture(captured.scene(scene)).develop()
            assert np.abs(captured.capture(0, scene).develop() - expected).mean() < 0.01
    assert (lab.mirror.outputs()[-1].tolist(), lab.shutter.is_open) == ([100] * 43, False)

    modes = run("first-day", "--bench", lab.file, "--out", tmp_path / "day.json")["checklist"]["microns_per_mode"][
        "modes"
    ]
    assert [tuple(mode["strongest_mode"]) for mode in modes.values()] == list(VENDOR_MODES.values())
    assert len({np.sign(mode["wavefront_rms_um"]) for mode in modes.values()}) == 1
    assert modes["Z5"]["surface_pv_um"] == pytest.approx(6.5 * abs(made["gain"]), rel=0.15)
