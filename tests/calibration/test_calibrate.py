"""Whole calibrations of simulated benches, against their hidden truth."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import optibench as ob
from benches import write_drivers
from optibench.calibration import CalibrationFailedError, calibrate, check, recentre, refine, refit, settle_sign
from optibench.core import geometry
from optibench.core.errors import CalibrationError
from optibench.core.measured import Ghost
from optibench.core.storage.calibration import Calibration
from optibench.core.types import Roi
from optibench.workflows import scoring
from optibench.workflows.calibrating import draw_validation
from optibench.workflows.init import EXAMPLE_LENS

both_cameras = pytest.mark.parametrize("calibrated", ["mono", "RGGB"], indirect=True)
SMALL = {"camera_pixels": [1024, 900]}


def disturb(bench, **changes):
    world = bench.mirror.world
    world.truth = replace(world.truth, **{name: getattr(world.truth, name) + more for name, more in changes.items()})


@both_cameras
def test_the_mirror_and_the_light_path_are_found(bench):
    found, truth = bench.calibration.summary(), bench.mirror.world.truth
    placement, dead = truth.plate.placement, truth.plate.gains[truth.faulty] == 0
    assert (found["passed"], found["sign_known"], found["flip"]) == (True, True, placement.flip)
    assert found["rotation_deg"] == pytest.approx(np.degrees(placement.rotation), abs=0.5)
    assert found["gain"] == pytest.approx(np.median(truth.plate.gains), rel=0.02)
    assert found["pupil_scale"] == pytest.approx(placement.scale, abs=0.005)
    assert found["decentre"] == pytest.approx(abs(placement.decentre), abs=0.005)
    assert found["hysteresis_loop"] == pytest.approx(truth.hysteresis.loop, abs=0.005)
    assert found["creep_per_decade"] == pytest.approx(2 * truth.creep.shares.mean(), rel=0.15)
    assert (found["dead_segments"], found["weak_segments"]) == (
        ([truth.faulty + 1], []) if dead else ([], [truth.faulty + 1])
    )
    assert found["f_number"] == pytest.approx(truth.f_number, rel=0.0012)
    assert found["source_image_um"] == pytest.approx(truth.source_image * 1e6, abs=0.5)
    assert found["ghost_share"] == pytest.approx(0.003, rel=0.15)
    assert bench.calibration.path.pupil.light[1:6] == pytest.approx(truth.pupil.light[1:6], abs=0.015)
    assert found["twin_frames"] <= 250
    assert 0.95 < found["residual_to_noise"] < 2


@both_cameras
def test_the_screen_is_found(bench):
    found, monitor = bench.calibration.summary(), bench.mirror.world.truth.monitor
    screen = found["screen"]
    assert screen["gamma"] == pytest.approx(monitor.gamma, abs=0.02)
    assert screen["black_level"] == pytest.approx(monitor.glow, rel=0.1)
    assert screen["flicker_hz"] == pytest.approx(monitor.flicker[0], abs=0.5)
    assert monitor.latency - 1e-3 < screen["latency_ms"] * 1e-3 < monitor.latency + 1 / monitor.flicker[0]
    assert screen["mirrored"] == (np.linalg.det(monitor.homography) < 0)
    assert screen["one_psf_holds_pixels"] is None
    assert found["screen_focus_mm"] == pytest.approx(monitor.defocus * 1e3, abs=0.015)
    corners = geometry.corners(Roi.around((540, 960), (500, 500)))
    missed = geometry.mapped(bench.calibration.screen.homography, corners) - geometry.mapped(
        monitor.homography, corners
    )
    assert np.abs(missed - missed.mean(0)).max() < 0.2  # the common part is measured again with each lens


@both_cameras
def test_unseen_lenses_load_within_20_nm_and_twice_the_stated_error(bench):
    errors = np.array(scoring.true_errors(bench, bench.calibration)) * 1e9
    assert np.median(errors) < min(20, 2 * bench.calibration.verdict.error_nm)
    assert errors.max() < 30
    assert scoring.uncalibrated_error(bench, ob.Lens({(2, 0): 1e-6})) > 300e-9


@both_cameras
def test_refining_removes_what_came_after_the_calibration(bench):
    disturb(bench, static=ob.Lens({(2, 2): 40e-9, (3, -1): -25e-9, (2, 0): 30e-9}).dense(40))
    fit = bench.load(EXAMPLE_LENS)
    assert scoring.true_wavefront(bench).distance(fit.reachable) > 50e-9
    errors = refine(bench).errors_nm
    assert scoring.true_wavefront(bench).distance(fit.reachable) < 10e-9
    assert (errors[0] == pytest.approx(56, abs=8), errors[-1] < 5) == (True, True)
    assert bench.likeness(bench.measure_psf()) > 0.99


def test_check_tells_a_moved_spot_from_a_changed_bench(bench):
    assert check(bench).state == "valid"
    disturb(bench, offset=np.array([-150.0, 33.0]))
    found = check(bench)
    assert (found.state, found.shift) == ("re-centre", pytest.approx((-150, 33), abs=1.5))
    recentre(bench, found.shift)
    assert check(bench).state == "valid"
    bench.load(ob.Lens({}))
    assert bench.capture(np.full((40, 40), 255, np.uint8)).develop()[:, 10:30, 10:30].mean() == pytest.approx(
        1, abs=0.05
    )
    disturb(bench, static=ob.Lens({(2, 2): 60e-9}).dense(40))
    assert check(bench).state == "recalibrate"


def test_a_failed_calibration_replaces_nothing(bench):
    file = bench.settings.calibration_file
    good = file.read_bytes()
    disturb(bench, static=ob.Lens({(3, 3): 35e-9}).dense(40))
    with pytest.raises(CalibrationFailedError, match="unseen") as caught:
        calibrate(bench, only="screen")
    assert not caught.value.calibration.passed
    assert (file.read_bytes(), file.with_name("calibration-failed.h5").exists()) == (good, True)
    assert bench.calibration.passed


@pytest.mark.parametrize("calibrated", ["RGGB"], indirect=True)
def test_a_refit_needs_no_bench_and_keeps_the_old_file(cli, calibrated, monkeypatch):
    file = calibrated.with_name("calibration.h5")
    old = Calibration.load(file, with_frames=True)
    assert all(raw.frames.dtype == np.uint16 for raw in (old.probes | old.shots).values())
    screen = replace(old.screen, homography=np.diag([3.0, 3, 1]), response=old.screen.response**2, flicker=0, glow=0)
    spoiled = replace(old, screen=screen, sensor=replace(old.sensor, gain=9, dark_rate=50), stage_position=0)
    spoiled.save(file)
    content = file.read_bytes()
    monkeypatch.setattr(ob.Bench, "open", pytest.fail)
    status, out, _ = cli("calibrate", "--bench", calibrated, "--refit", "--json")
    new = Calibration.load(file, with_frames=True)
    assert (status, new.probes.keys(), new.screen.flicker) == (0, old.probes.keys(), old.screen.flicker)
    assert (new.sensor.summary(), new.screen.glow) == (old.sensor.summary(), old.screen.glow)
    assert np.array_equal(new.screen.response, old.screen.response)
    assert new.screen.homography == pytest.approx(old.screen.homography)
    assert new.stage_position == pytest.approx(old.stage_position, abs=5e-6)
    assert new.mirror.lens(np.full(40, 150)).distance(old.mirror.lens(np.full(40, 150))) < 3e-9
    assert [kept.read_bytes() for kept in file.parent.glob("calibration-2*.h5")] == [content]
    assert Image.open(json.loads(out)["picture"]).width > 1000


@pytest.mark.slow
def test_another_mirror_without_stage_shutter_or_flipper(tmp_path):
    """Its hysteresis, creep and plate are not the twin's. The operator moves the camera once, for the sign."""
    asked = []
    absent = {"stage": None, "flipper": None, "source": {"driver": None}}
    with ob.Bench.open(
        write_drivers(tmp_path, simulation=SMALL | {"mirror": "other", "seed": 1}, **absent), asked.append
    ) as bench:
        made = calibrate(bench)
        assert not made.findings.sign_known
        assert not [request for request in asked if request.device == "stage"]
        assert np.sign(made.findings.gain) != np.sign(bench.mirror.world.truth.gain)
        settled = settle_sign(bench)
        assert [request.value for request in asked if request.device == "stage"] == [pytest.approx(1.5e-3, abs=2e-4), 0]
        assert settled.findings.sign_known
        assert np.median(scoring.true_errors(bench, settled)) < 35e-9
        moved = recentre(bench, (12, -20))
        again = refit(bench.settings.file)
        assert (again.axis, again.findings.sign_known) == (moved.axis, True)
        assert again.screen.homography == pytest.approx(moved.screen.homography, rel=1e-3, abs=0.05)
        assert (
            again.mirror.lens(np.full(40, 150)).untilted().distance(moved.mirror.lens(np.full(40, 150)).untilted())
            < 10e-9
        )
        bench.use(settled)
        bench.load(EXAMPLE_LENS)
        assert bench.likeness(bench.measure_psf()) > 0.99


def test_a_slow_beam_on_a_small_bayer_sensor_with_no_ghost(tmp_path):
    """At f/20 the whole stack would need more travel than the stage has, and a screen pixel is under a Bayer cell."""
    bench_keys = {"optics": {"pupil_diameter": "5mm"}, "camera": {"pixel": "5.86um"}}
    with ob.Bench.open(
        write_drivers(tmp_path, simulation={"camera_pixels": [640, 480], "seed": 2, "colour": "RGGB"}, **bench_keys)
    ) as bench:
        bench.mirror.world.truth = replace(bench.mirror.world.truth, ghost=Ghost())
        made = calibrate(bench)
        assert np.median(scoring.true_errors(bench, made)) < 20e-9
        assert made.path.ghost.share == 0
        bench.load(ob.Lens({}))
        scale = bench.capture(np.zeros((32, 32), np.uint8)).footprint.scale
        assert scale == pytest.approx(2 * bench.twin.screen_scale, rel=1e-4)


@pytest.mark.parametrize("change", [{"defocus": 0.3e-3}, {"gamma": 0.3}, {"homography": np.diag([0, 0, 0.05])}])
def test_check_sees_a_changed_screen(bench, change):
    world = bench.mirror.world
    moved = {name: getattr(world.truth.monitor, name) + more for name, more in change.items()}
    world.truth = replace(world.truth, monitor=replace(world.truth.monitor, **moved))
    found = check(bench)
    assert (found.state, "--step screen" in found.reason) == ("recalibrate", True)


def test_the_screen_is_renewed_after_recentring_and_under_another_black_level(bench, faults):
    disturb(bench, offset=np.array([-150.0, 33.0]))
    recentre(bench, check(bench).shift)
    faults.alter("camera", "grab", lambda frame: frame._replace(pixels=np.minimum(frame.pixels + 10, 4095)))
    made = calibrate(bench, only="screen")
    assert draw_validation(made, bench.settings).exists()
    assert made.verdict.error_nm < 20
    assert (made.probes["unseen"].axes[0] - made.probes["pokes"].axes[0]).tolist() == pytest.approx([-150, 33], abs=2)


def test_settings_that_the_frames_or_the_screen_were_not_taken_under(cli, calibrated):
    write_drivers(calibrated.parent, simulation={"seed": 1}, source={"wavelength": "635nm"}, screen={"distance": "3m"})
    assert "another source" in cli("calibrate", "--bench", calibrated, "--refit")[2]
    with ob.Bench.open(calibrated) as bench, pytest.raises(CalibrationError, match="--step screen"):
        bench.staging(bench.fit(ob.Lens({})))
