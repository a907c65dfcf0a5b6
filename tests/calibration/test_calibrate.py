from dataclasses import replace

import numpy as np
import pytest

import optibench as ob
from benches import write_bench, write_drivers
from optibench.calibration import CalibrationFailedError, calibrate
from optibench.core.errors import CalibrationError, DeviceError
from optibench.core.storage.calibration import Calibration
from optibench.drivers.sim import SimMirror, SimSource
from optibench.workflows import scoring

both_cameras = pytest.mark.parametrize("calibrated", ["mono", "RGGB"], indirect=True)


@both_cameras
def test_the_hidden_parameters_are_found(bench):
    found, truth = bench.calibration.findings, bench.mirror.world.truth
    assert found.passed
    assert found.flip == truth.placement.flip
    assert found.rotation_deg == pytest.approx(np.degrees(truth.placement.rotation), abs=0.5)
    assert found.gain == pytest.approx(truth.gain, rel=0.05)
    assert found.pupil_scale == pytest.approx(truth.placement.scale, abs=0.005)
    assert found.decentre == pytest.approx(abs(truth.placement.decentre), abs=0.005)
    assert found.hysteresis_loop == pytest.approx(truth.mirror.hysteresis.loop, abs=0.005)
    assert ob.Lens.from_dense(bench.twin.mirror.static).distance(ob.Lens.from_dense(truth.mirror.static)) < 15e-9


@both_cameras
def test_unseen_lenses_load_within_30_nm(bench):
    mirror = bench.twin.mirror
    strong = [ob.Lens({(2, 0): sign * 6e-6 * bench.calibration.findings.gain}) for sign in (1, -1)]
    assert max(scoring.true_errors(bench, mirror)) < 30e-9
    assert max(scoring.loading_error(bench, mirror, lens) for lens in strong) < 30e-9
    assert scoring.uncalibrated_error(bench, ob.Lens({(2, 0): 1e-6})) > 300e-9


def test_the_file_keeps_the_raw_frames(calibrated):
    stored = Calibration.load(calibrated.with_name("calibration.h5"), with_probes=True)
    fitted = [probes for step, probes in stored.probes.items() if step != "unseen"]
    assert sum(len(probes.frames) for probes in fitted) == stored.findings.twin_frames
    assert all(probes.frames.dtype == np.uint16 and 2000 < probes.frames.max() < 4095 for probes in fitted)
    assert stored.simulated


@pytest.mark.parametrize("calibrated", ["RGGB"], indirect=True)
def test_a_new_calibration_keeps_the_old_one(bench):
    calibrated = bench.settings.calibration_file
    old = calibrated.with_name("calibration.h5").read_bytes()
    assert calibrate(bench) is bench.calibration
    assert [file.read_bytes() for file in calibrated.parent.glob("calibration-*.h5")] == [old]
    assert (bench.stage.position, bench.volts.tolist()) == (12.5e-3, [100] * 40)


@pytest.mark.parametrize("calibrated", ["RGGB"], indirect=True)
def test_a_mirror_that_does_not_repeat_fails_and_replaces_nothing(bench, monkeypatch):
    calibrated = bench.settings.calibration_file
    good = calibrated.with_name("calibration.h5").read_bytes()
    rng, write = np.random.default_rng(0), SimMirror.set_voltages
    monkeypatch.setattr(
        SimMirror, "set_voltages", lambda self, volts: write(self, 100 + (volts - 100) * rng.uniform(0.6, 1, 40))
    )
    with pytest.raises(CalibrationFailedError, match="unseen") as caught:
        calibrate(bench)
    assert not caught.value.calibration.passed
    assert calibrated.with_name("calibration.h5").read_bytes() == good
    assert calibrated.with_name("calibration-failed.h5").exists()
    assert bench.calibration.passed


def test_a_blocked_beam(tmp_path, monkeypatch):
    monkeypatch.setattr(SimSource, "set_on", lambda self, on: None)
    with ob.Bench.open(write_bench(tmp_path)) as bench, pytest.raises(DeviceError, match="no light"):
        calibrate(bench)


def test_a_mirror_without_power(tmp_path, monkeypatch):
    monkeypatch.setattr(SimMirror, "set_voltages", lambda self, volts: None)
    with ob.Bench.open(write_bench(tmp_path)) as bench, pytest.raises(CalibrationError, match="does not move when"):
        calibrate(bench)


def test_a_spot_at_the_sensors_edge(tmp_path):
    with ob.Bench.open(write_bench(tmp_path)) as bench:
        world = bench.mirror.world
        world.truth = replace(world.truth, offset=np.array([0.0, 1190.0]))
        with pytest.raises(CalibrationError, match="edge"):
            calibrate(bench)
        assert not world.source_on


def test_without_stage_shutter_and_flipper_the_operator_does_their_work(tmp_path):
    asked = []
    file = write_drivers(tmp_path, stage=None, flipper=None, source={"driver": None})
    with ob.Bench.open(file, asked.append) as bench:
        assert max(scoring.true_errors(bench, calibrate(bench).mirror)) < 30e-9
    moves = [request.value for request in asked if request.device == "stage"]
    assert [request.text for request in asked[:3]] == [
        "Cover the source",
        "Let the camera see the point source",
        "Uncover the source",
    ]
    assert (len(asked) - len(moves), moves[-1]) == (3, 0)
    assert len(moves) == 14  # as the manual says


def test_an_interrupted_calibration_waits_for_no_operator(tmp_path):
    asked = []

    def operator(request):
        asked.append(request.device)
        if asked.count("stage") == 2:
            raise KeyboardInterrupt

    file = write_drivers(tmp_path, stage=None, source={"driver": None})
    with pytest.raises(KeyboardInterrupt), ob.Bench.open(file, operator) as bench:
        calibrate(bench)
    assert asked == ["source", "source", "stage", "stage"]


def test_a_slow_beam_and_large_bayer_pixels(tmp_path):
    """At f/20 the whole stack would need more travel than the stage has, and a screen pixel is under a Bayer cell."""
    file = write_bench(tmp_path, seed=2, colour="RGGB", edits=[('"10mm"', '"5mm"'), ('"3.45um"', '"5.86um"')])
    with ob.Bench.open(file) as bench:
        assert max(scoring.true_errors(bench, calibrate(bench).mirror)) < 30e-9
        bench.load(ob.Lens({}))
        assert bench.capture(np.zeros((32, 32), np.uint8)).footprint.scale == 2 * bench.settings.screen_scale
        bench.move_stage(1e-3)
        with pytest.raises(CalibrationError, match="mid-travel"):
            calibrate(bench)
