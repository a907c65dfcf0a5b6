from dataclasses import replace

import numpy as np
import pytest
import torch

import optibench as ob
from benches import write_bench
from optibench.core.errors import CalibrationError, DeviceError, InputError
from optibench.core.lens import Scale
from optibench.core.measured import Ghost
from optibench.core.optics import Blur
from optibench.core.optics.warping import scene_kernel
from optibench.core.resampling import to_linear
from optibench.experiments.datasets import EXAMPLE_PHOTOS, read_photo
from optibench.workflows.init import EXAMPLE_LENS
from optibench.workflows.scoring import true_wavefront
from peers import relative_l2

both_cameras = pytest.mark.parametrize("calibrated", ["mono", "RGGB"], indirect=True)
SCENE = read_photo(EXAMPLE_PHOTOS / "coffee.jpg", 151)


@both_cameras
def test_the_mirror_makes_what_lens_fit_predicts_whatever_came_before(bench, calibrated):
    predicted = ob.Twin.load(calibrated).fit(EXAMPLE_LENS)
    bench.set_voltages(np.random.default_rng(0).uniform(0, 200, 40))
    bench.load(EXAMPLE_LENS)
    assert predicted.in_reach
    assert true_wavefront(bench).distance(predicted.reachable) < 30e-9


@both_cameras
def test_the_measured_psf_is_the_twins(bench):
    fit = bench.load(EXAMPLE_LENS)
    measured, predicted = bench.measure_psf(), bench.twin.psf(fit.used.volts)
    assert measured.roi == predicted.roi
    assert bench.likeness(measured) > 0.99
    assert predicted.lost < 0.01


def test_a_lens_is_kept_from_creeping_and_from_the_creep_of_the_last(bench):
    world = bench.mirror.world
    world.truth = replace(world.truth, drift=replace(world.truth.drift, amplitudes=0 * world.truth.drift.amplitudes))
    bench.load(ob.Lens({(2, 0): -5e-6}))
    bench.clock.sleep(600)
    fit = bench.load(EXAMPLE_LENS)
    assert true_wavefront(bench).distance(fit.reachable) < 25e-9
    bench.clock.sleep(3600)
    assert true_wavefront(bench).distance(fit.reachable) > 150e-9
    bench.trim()
    assert true_wavefront(bench).distance(fit.reachable) < 25e-9


def test_the_arms_bring_the_spot_back_to_the_axis(bench):
    fit = bench.load(ob.Lens({(2, 0): 1e-6, (3, 1): 0.4e-6}))
    optics = bench.twin.optics()
    assert np.hypot(*optics.locate(bench.twin.mirror.lens(fit.used.volts), (0, 0)).centre) > 12
    assert np.hypot(*optics.locate(true_wavefront(bench), (0, 0)).centre) < 4


def test_psfs_hold_the_ghost_and_not_the_sources_size(bench):
    made, volts = bench.calibration, bench.fit(EXAMPLE_LENS).used.volts
    wide = replace(made, path=replace(made.path, source=40e-6))
    clean = replace(made, path=replace(made.path, ghost=Ghost()))
    psf, twins = (
        bench.twin.psf(volts, "screen"),
        [ob.Twin(bench.settings, made.mirror, other) for other in (wide, clean)],
    )
    assert np.array_equal(twins[0].psf(volts, "screen").image, psf.image)
    assert twins[0].psf(volts).image.max() > 1.5 * twins[0].source_image(volts).image.max()
    without = twins[1].psf(volts, "screen")
    extra = psf.image[1].copy()
    extra[without.roi.within(psf.roi)] -= without.image[1] * (1 - made.path.ghost.share)
    centre = np.array([extra.sum(1), extra.sum(0)]) @ np.arange(len(extra)) / extra.sum() + psf.roi[:2]
    assert extra.sum() == pytest.approx(0.003, rel=0.15)
    assert centre == pytest.approx(bench.mirror.world.axis() + bench.mirror.world.truth.ghost.offset, abs=2)


def test_the_benchs_own_aberration_does_not_put_a_flat_lens_out_of_reach(bench):
    fit = bench.load(ob.Lens({}))
    assert (fit.in_reach, fit.method) == (True, "wavefront")
    assert true_wavefront(bench).rms == pytest.approx(fit.floor, abs=10e-9)
    assert fit.floor < 100e-9


@both_cameras
@pytest.mark.parametrize("scale", [None, 4.4])
def test_a_capture_is_the_scene_in_linear_light_through_the_twins_psf(bench, scale):
    staging = bench.staging(bench.load(EXAMPLE_LENS, scale=scale))
    capture = bench.capture(SCENE)
    kernel = torch.from_numpy(scene_kernel(staging.psf.image, capture.footprint.linear))
    expected = Blur(kernel, SCENE.shape[:2], capture.view)(torch.from_numpy(to_linear(SCENE)).permute(2, 0, 1))
    assert len(capture.raw) == (1 if bench.camera.info.bayer else 3)
    assert relative_l2(capture.develop(capture.view), expected) < 0.04
    assert np.asarray(capture).shape == SCENE.shape
    expected = bench.predict(SCENE).raw
    noise = bench.calibration.sensor.variance(expected - bench.calibration.sensor.black)
    assert np.sqrt(np.mean((capture.raw - expected) ** 2 / noise)) < 1.5
    assert capture.lost < 0.01


def test_captures_are_registered_on_the_centroid_of_a_lopsided_psf(bench):
    bench.load(ob.Lens({(3, 1): 0.5e-6}))
    scene = np.zeros((64, 64), np.uint8)
    scene[20:25, 40:45] = 255
    capture = bench.capture(scene)
    light, view = capture.develop(capture.view)[1], capture.view
    light[light < 1e-3] = 0
    centroid = [light.sum(1 - axis) @ (np.arange(view.shape[axis]) + view[axis]) / light.sum() for axis in (0, 1)]
    assert centroid == pytest.approx([22, 42], abs=1)


def test_white_does_not_saturate(bench):
    bench.load(ob.Lens({}))
    capture = bench.capture(np.full((100, 100), 255, np.uint8))
    assert capture.raw.max() < 4095
    assert capture.develop()[:, 30:70, 30:70].mean() == pytest.approx(1, abs=0.01)


def test_margins_follow_a_wide_blur_and_what_misses_the_sensor_is_reported(bench):
    bench.load(ob.Lens({(2, 0): 4.5e-6}))
    small, large = (bench.capture(np.full((size, size), 200, np.uint8)) for size in (32, 630))
    assert small.margin > 180
    assert small.lost < 0.01 < 0.02 < large.lost
    seen = large.develop(large.view).mean(0).sum() / (630**2 * to_linear(np.uint8(200)))
    assert seen == pytest.approx(1 - large.lost, abs=0.01)


def test_refusals(bench):
    with pytest.raises(DeviceError, match="no lens"):
        bench.capture(SCENE)
    with pytest.raises(InputError, match=r"designed for 5\.\d+ sensor pixels"):
        bench.load(ob.Lens(EXAMPLE_LENS.terms, scale=Scale(10e-6, 5.0)), scale=3)
    with pytest.raises(CalibrationError, match="fit the lens again"):
        bench.load(ob.Twin.nominal(bench.settings).fit(EXAMPLE_LENS))
    with pytest.raises(InputError, match="already has its scale"):
        bench.load(bench.fit(EXAMPLE_LENS), scale=6)
    with pytest.raises(InputError, match="finer than a screen pixel"):
        bench.load(EXAMPLE_LENS, scale=2)
    bench.load(EXAMPLE_LENS)
    with pytest.raises(InputError, match="8-bit sRGB"):
        bench.capture(SCENE / 255)
    with pytest.raises(InputError, match="does not fit"):
        bench.capture(np.zeros((800, 800), np.uint8))
    bench.park()
    with pytest.raises(DeviceError, match="no lens"):
        bench.measure_psf()


@pytest.mark.parametrize("calibrated", ["RGGB"], indirect=True)
def test_a_lens_that_would_come_out_far_sharper_is_refused(bench):
    with pytest.raises(InputError, match="cannot make the lens"):
        bench.load(ob.Lens({(2, 0): 20e-6}))
    assert bench.volts.tolist() == [100] * 40


@pytest.mark.parametrize("change", [{"seed": 2}, {"colour": "RGGB"}, {"edits": [('"10mm"', '"9mm"')]}])
def test_a_calibration_is_refused_on_another_bench(calibrated, change):
    file = write_bench(calibrated.parent, **{"seed": 1} | change)
    with ob.Bench.open(file) as bench, pytest.raises(CalibrationError, match="another bench"):
        bench.load(EXAMPLE_LENS)
