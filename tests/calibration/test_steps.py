"""Each step alone, and the faults that stop a calibration."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import optibench as ob
from benches import write_drivers
from optibench.calibration import calibrate, find_focus, measure_sensor, measure_settling
from optibench.calibration.screen.focus import fit_field, shoot_field
from optibench.calibration.screen.timing import fit_flicker, measure_latency, shoot_flicker
from optibench.calibration.screen.viewer import Viewer
from optibench.calibration.twin.evidence import Evidence
from optibench.calibration.twin.probing import Prober, Setup
from optibench.core.bench.exposure import merge_exposures
from optibench.core.errors import CalibrationError, OptibenchError
from optibench.core.optics.path import LightPath
from optibench.core.types import Roi

SMALL = {"camera_pixels": [768, 640]}


@pytest.fixture
def bench_file(request, tmp_path):
    keys = getattr(request, "param", {})
    return (
        request.getfixturevalue("calibrated")
        if keys == "calibrated"
        else write_drivers(tmp_path, **{"simulation": SMALL} | keys)
    )


def change(bench, **values):
    bench.mirror.world.truth = replace(bench.mirror.world.truth, **values)


def levels(change):
    return lambda frame: frame._replace(
        pixels=change(frame.pixels.astype(float)).round().clip(0, 4095).astype(np.uint16)
    )


@pytest.mark.parametrize("bench_file", [{}, {"simulation": SMALL | {"colour": "GRBG", "seed": 3}}], indirect=True)
def test_the_sensor(bench):
    sensor, truth = measure_sensor(bench), bench.mirror.world.truth
    found = sensor.summary()
    assert found["gain_dn_per_electron"] == pytest.approx(ob.Sensor().gain, rel=0.03)
    assert found["read_noise_electrons"] == pytest.approx(np.hypot(2.3, 12**-0.5 / ob.Sensor().gain), rel=0.04)
    assert (found["black_dn"], found["dark_electrons_per_s"]) == pytest.approx((32, 15), abs=0.5)
    assert found["linear_to_dn"] == 4095
    assert {*map(tuple, sensor.hot[:, :2])} == {*map(tuple, truth.hot[:, :2])}
    bench.light(source=False)
    assert bench.grab(0.3).pixels.max() > 1000
    assert sensor.signal(bench.grab(0.3)).max() < 120


def test_a_sensor_that_bends_early_is_used_below_its_knee(bench, faults):
    faults.alter("camera", "grab", levels(lambda pixels: np.minimum(pixels, 3000 + 0.3 * (pixels - 3000))))
    assert 2800 < measure_sensor(bench).ceiling < 3300


def test_merged_exposures_see_core_and_wings_under_a_flickering_source(bench, faults):
    sensor, rng = measure_sensor(bench), np.random.default_rng(0)
    bench.relax()
    bench.clock.sleep(60)
    roi = Roi.around(tuple(bench.mirror.world.axis().astype(int).tolist()), (128, 128))
    steady, _ = merge_exposures(bench, roi, sensor)
    rate = bench.mirror.world.truth.source_rate
    faults.alter("camera", "grab", lambda frame: change(bench, source_rate=rate * rng.uniform(0.8, 1.2)) or frame)
    merged, _ = merge_exposures(bench, roi, sensor)
    core, wings = steady > steady.max() / 10, steady < steady.max() / 1000
    assert merged[wings].sum() / merged[core].sum() == pytest.approx(steady[wings].sum() / steady[core].sum(), rel=0.03)


def test_the_focus_is_midway_between_two_line_foci_and_a_slow_mirror_is_timed(bench):
    change(bench, static=ob.Lens({(2, 2): 0.4e-6}).dense(40), focus=14e-3)
    bench.mirror.world.drive.delay = 12e-3
    bench.settle = 20e-3
    sensor = measure_sensor(bench)
    focus = find_focus(bench, sensor)
    assert bench.stage.position == focus.spot.position == pytest.approx(14e-3, abs=0.1e-3)
    assert focus.spot.axis == pytest.approx(bench.mirror.world.axis(), abs=1)
    assert measure_settling(bench, sensor, focus) == 16e-3


def room_light(bench, faults):
    faults.alter("camera", "grab", lambda frame: levels(lambda pixels: pixels + 2000 * frame.exposure)(frame))


def stuck_shutter(bench, faults):
    bench.mirror.world.source_on = True
    faults.alter("source", "set_on", lambda nothing: setattr(bench.mirror.world, "source_on", True))


def unpowered_mirror(bench, faults):
    change(bench, plate=replace(bench.mirror.world.truth.plate, gains=np.zeros(40)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda bench, faults: change(bench, source_rate=0), "no light reaches the camera; is the beam blocked"),
        (lambda bench, faults: change(bench, source_rate=1e12), "saturates at its shortest exposure"),
        (lambda bench, faults: change(bench, offset=np.array([0.0, 350.0])), "too near the sensor's edge"),
        (lambda bench, faults: change(bench, offset=np.array([0.0, 900.0])), "the spot off the sensor"),
        (lambda bench, faults: change(bench, focus=17.5e-3), r"move the camera [45]\.\d mm away from the lens"),
        (
            lambda bench, faults: faults.alter("camera", "grab", levels(lambda p: p - 32)),
            "raise the camera's black_level",
        ),
        (
            lambda bench, faults: faults.alter(
                "camera", "grab", levels(lambda p: 32 + 4063 * (abs(p - 32) / 4063) ** 0.7)
            ),
            "not linear",
        ),
        (room_light, "darken the room"),
        (stuck_shutter, "check that the shutter closes"),
        (unpowered_mirror, "does not move when the mirror does"),
    ],
)
def test_a_fault_stops_it_with_its_cause(bench, faults, spoil, cause):
    spoil(bench, faults)
    with pytest.raises(OptibenchError, match=cause):
        calibrate(bench)
    assert (bench.volts.tolist(), bench.settings.calibration_file.exists()) == ([100] * 40, False)


def test_a_focus_at_the_end_of_the_stage(bench):
    change(bench, focus=1.5e-3, static=np.zeros(861))
    bench.move_stage(1.6e-3)
    with pytest.raises(CalibrationError, match="mid-travel"):
        calibrate(bench)
    assert bench.stage.position == 1.6e-3


def test_an_interrupted_calibration_waits_for_no_operator(tmp_path):
    asked = []

    def operator(request):
        asked.append(request.text)
        if request.text == "Uncover the source":
            raise KeyboardInterrupt

    with (
        pytest.raises(KeyboardInterrupt),
        ob.Bench.open(write_drivers(tmp_path, source={"driver": None}), operator) as bench,
    ):
        calibrate(bench)
    assert asked == ["Cover the source", "Uncover the source"]


WHITE = {"source": {"wavelength": "550nm", "bandwidth": "150nm"}}


@pytest.mark.parametrize(
    "bench_file", [WHITE | {"simulation": SMALL | {"colour": "RGGB", "source_diameter": "200um"}}], indirect=True
)
def test_white_light_from_a_fibre_is_modelled_on_the_raw_mosaic(bench):
    world, sensor = bench.mirror.world, measure_sensor(bench)
    setup = Setup(bench.settings, sensor, find_focus(bench, sensor).spot, bench.mirror.limits)
    windows = setup.squares([setup.spot.axis], 128)
    frames = Evidence(Prober(bench, setup).take("one", np.full((1, 40), 100.0), np.array([2e-3]), windows), setup)
    bench.move_stage(setup.spot.position)
    opd, path = (
        world.wavefront("source").dense(),
        LightPath(world.truth.f_number, world.truth.pupil, world.truth.source_image),
    )
    opd = torch.from_numpy(opd + frames.tilt_towards(opd, path))[None].float()
    misfits = [
        float(frames.residuals(frames.predict(opd, through)).norm()) for through in (path, replace(path, source=0))
    ]
    assert misfits[0] < min(12e-9, misfits[1])


@pytest.mark.parametrize("bench_file", ["calibrated"], indirect=True)
def test_a_slow_screen_that_does_not_flicker(bench):
    change(bench, monitor=replace(bench.mirror.world.truth.monitor, flicker=(200, 0)))
    viewer = Viewer(bench)
    bench.mirror.world.picture.delay, bench.latency = 0.12, 0.5
    assert fit_flicker(shoot_flicker(viewer), viewer.sensor) == 0
    latency = measure_latency(viewer)
    assert latency == pytest.approx(0.12, abs=4e-3)
    bench.use(replace(bench.calibration, screen=replace(bench.calibration.screen, latency=latency)))
    assert bench.latency > 0.12


def test_a_beam_that_walks_limits_the_field_and_a_larger_scene_is_told_so(calibrated):
    file = write_drivers(calibrated.parent, simulation={"seed": 1, "beam_walk": 0.05})
    with ob.Bench.open(file) as bench:
        screen = bench.calibration.screen
        shots = shoot_field(Viewer(bench), screen.homography)
        differences, field = fit_field(shots, bench.calibration.sensor, screen.homography)
        assert differences[0, 0] > 10 * screen.differences[0, 0]
        bench.use(replace(bench.calibration, screen=replace(screen, field=field)))
        staging = bench.staging(bench.fit(ob.Lens({})))
    assert 100 < field < 600
    assert staging.beyond_field((32, 32)) is None
    assert f"holds only to {field:.0f}" in staging.beyond_field((400, 400))


def test_steps_and_faults_by_the_command_line(cli, tmp_path):
    file = write_drivers(tmp_path, simulation=SMALL)
    status, out, _ = cli("calibrate", "--bench", file, "--step", "focus")
    assert (status, out.count("#") > 100, "settles in 2 ms" in out) == (0, True, True)
    assert json.loads(cli("calibrate", "--bench", file, "--step", "sensor", "--json")[1])["sensor"]["hot_pixels"] == 49
    status, out, _ = cli("calibrate", "--bench", file, "--step", "screen", "--json")
    assert (status, json.loads(out)["passed"], "not calibrated" in json.loads(out)["reason"]) == (1, False, True)
    assert not list(tmp_path.glob("*.h5"))


def test_check_and_refine_by_the_command_line(cli, calibrated, tmp_path):
    status, out, _ = cli("check", "--bench", calibrated)
    assert (status, out.startswith("Valid (simulated bench)")) == (0, True)
    ob.Lens({(2, 0): 1e-6}).save(tmp_path / "lens.json")
    loaded = json.loads(
        cli("load", tmp_path / "lens.json", "--bench", calibrated, "--refine", "--hold", "0s", "--json")[1]
    )
    assert (loaded["refined_errors_nm"][-1] < 5, loaded["psf_correlation"] > 0.99) == (True, True)


DOT = {"source": {"driver": "screen", "wavelength": "540nm", "bandwidth": "60nm"}, "flipper": None}


@pytest.mark.parametrize("bench_file", [{}, DOT | {"simulation": SMALL | {"seed": 1}}], indirect=True)
def test_the_gain_from_a_dim_source(bench):
    change(bench, source_rate=2e6)
    assert measure_sensor(bench).gain == pytest.approx(ob.Sensor().gain, rel=0.1)


@pytest.mark.parametrize("bench_file", ["calibrated"], indirect=True)
def test_flicker_is_found_although_frames_start_late(bench, faults):
    rng, viewer = np.random.default_rng(1), Viewer(bench)
    change(bench, monitor=replace(bench.mirror.world.truth.monitor, flicker=(350, 0.11)))
    grab = bench.camera.grab
    bench.camera.grab = lambda *arguments: bench.clock.sleep(rng.uniform(0, 2e-3)) or grab(*arguments)
    assert 1 / fit_flicker(shoot_flicker(viewer), viewer.sensor) == pytest.approx(350, abs=0.5)


def test_a_beam_that_is_blocked_midway_leaves_the_stage_where_it_was(bench, faults):
    moves = faults.watch("stage", "move_to")
    faults.alter("stage", "move_to", lambda nothing: len(moves) == 2 and change(bench, source_rate=0))
    with pytest.raises(OptibenchError, match="no light"):
        calibrate(bench)
    assert (bench.stage.position, bench.mirror.world.source_on) == (12.5e-3, False)
