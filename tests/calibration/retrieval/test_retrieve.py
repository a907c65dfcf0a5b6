"""Wavefronts from stacks that HCIPy made, and from a measured one."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.hcipy_stacks import BENCH, DRY, MODES, WATER, random_wavefront
from benchmarks.recorded_stacks import BEAD, BEAD_FILE, BEAD_RANGES, BEAD_STEP, in_sheet_convention, instrument_of
from optibench import Lens, Optics
from optibench.calibration.retrieval import Instrument, read_stack, retrieve
from optibench.core.errors import InputError
from optibench.core.lens import orders
from peers import random_lens

OPD = random_wavefront(0.1 * BENCH.wavelength, seed=3)
CAMERA = instrument_of(BENCH)
OPTIONS = ("--wavelength", "633nm", "--na", "0.05", "--pixel", "3.45um", "--z-step", "0.8mm")


@pytest.fixture(scope="module")
def psfs():
    return BENCH.psfs(OPD)


@pytest.fixture
def frames(psfs):
    return BENCH.record(psfs, seed=0)


def assert_found(found, opd=OPD, within=2e-9):
    """It passes, is near the truth, and its sigmas are of the errors' size."""
    error = np.array([found.terms[mode] for mode in MODES]) - opd
    assert found.passed, found.reason
    assert np.linalg.norm(error[2:]) < within
    assert 0.6 < np.sqrt(np.mean((error / [found.sigmas[mode] for mode in MODES]) ** 2)) < 1.5


@pytest.mark.parametrize(("setup", "waves", "seed"), [(BENCH, 0.0, 1), (DRY, 0.2, 11), (WATER, 0.3, 4)])
def test_the_error_is_near_the_bound(setup, waves, seed):
    opd = random_wavefront(waves * setup.wavelength, seed)
    found = retrieve(setup.record(setup.psfs(opd), seed), instrument_of(setup), setup.step)
    assert_found(found, opd, within=2 * np.linalg.norm(setup.bound(opd)[2:]))


def test_the_camera_is_estimated(psfs, frames):
    fit = retrieve(frames, CAMERA, BENCH.step).fit
    assert fit.gain == pytest.approx(BENCH.gain, rel=0.15)
    assert fit.background == pytest.approx([BENCH.offset + BENCH.gain * BENCH.background] * 5, abs=1)
    assert fit.flux == pytest.approx(BENCH.gain * BENCH.photons * psfs.sum((1, 2)), rel=0.02)
    assert np.nanstd((fit.data - fit.model) / fit.noise) == pytest.approx(1, abs=0.04)
    assert retrieve(frames, replace(CAMERA, gain=2.0), BENCH.step).fit.gain == 2


def test_a_disc_and_uneven_light_are_fitted():
    setup = replace(BENCH, source=16e-6, apodisation=1.5)
    found = retrieve(setup.record(setup.psfs(OPD, samples=160), 0), CAMERA, setup.step)
    assert_found(found, within=4e-9)
    assert found.fit.source == pytest.approx(16e-6 / 4, rel=0.05)
    assert found.fit.light[2, 0] == pytest.approx(-1.5 / 12**0.5, abs=0.03)


def test_the_spot_is_found_and_tilt_counts_from_the_middle_of_the_frame(psfs):
    wide = np.zeros((5, 200, 301))
    wide[:, 20:84, 220:284] = psfs
    found = retrieve(BENCH.record(wide, 0), CAMERA, BENCH.step)
    assert found.fit.roi.height < 100
    shift = np.array([52 - 100, 252 - 150]) * BENCH.pixel * BENCH.na / 2
    assert_found(found, OPD + np.r_[shift, np.zeros(len(OPD) - 2)])


def test_fine_pixels_are_binned():
    setup = replace(BENCH, pixel=1.5e-6, size=129)
    found = retrieve(setup.record(setup.psfs(OPD), 0), instrument_of(setup), setup.step)
    assert found.fit.binning == 2
    assert_found(found, within=2.5e-9)


def test_bad_pixels_flicker_and_a_wobbling_stage_do_no_harm(psfs):
    shaken = [
        np.roll(psf, shift, 1) * flux
        for psf, shift, flux in zip(psfs, (1, -1, 0, 1, -1), (1, 0.7, 1, 1.3, 1), strict=True)
    ]
    frames = BENCH.record(np.array(shaken), 0).astype(float)
    frames[:, [5, 30, 41], [9, 33, 20]] = [3e4, 2e4, np.nan]
    assert_found(retrieve(frames, CAMERA, BENCH.step))


def test_a_saturated_core_is_left_out(frames):
    found = retrieve(np.minimum(frames, 2000), CAMERA, BENCH.step)
    assert_found(found)
    assert np.isnan(found.fit.data).sum() == np.count_nonzero(frames >= 2000) > 10


def test_a_stack_without_noise_in_any_unit(psfs):
    found = retrieve(psfs * 1e-12, CAMERA, BENCH.step)
    assert found.passed
    assert found.lens.distance(Lens(dict(zip(MODES, OPD, strict=True)))) < 0.2e-9


def test_planes_may_come_in_any_order_and_spacing(frames):
    assert_found(retrieve(frames[[4, 0, 3, 2]], CAMERA, np.array([2, -2, 1, 0]) * BENCH.step))


def test_an_even_stack_has_z_0_between_its_middle_planes(frames):
    assert_found(retrieve(frames[[1, 3]], CAMERA, 2 * BENCH.step), within=4e-9)


def test_a_scale_that_is_a_little_off_is_fitted(frames):
    found = retrieve(frames, replace(CAMERA, na=BENCH.na * 1.03), BENCH.step)
    assert_found(found)
    assert (found.fit.pixel_scale, found.fit.z_scale) == pytest.approx((1 / 1.03, 1 / 1.03**2), abs=0.005)


def test_modes_past_the_fitted_order_widen_the_sigmas_until_they_are_fitted():
    lens = random_lens(12, 0.1 * BENCH.wavelength, seed=7, falloff=1.2)
    optics = Optics(wavelengths=[BENCH.wavelength], f_number=10, pixel=BENCH.pixel, size=64, oversampling=2)
    psfs = np.array([replace(optics, defocus=plane * BENCH.step).psf(lens)[0] for plane in range(-2, 3)], float)
    low, high = (retrieve(BENCH.record(psfs, 0), CAMERA, BENCH.step, order=order) for order in (8, 12))
    assert low.fit.widening > 2
    assert low.lens.distance(Lens({mode: lens.terms[mode] for mode in low.terms})) < 1.5 * low.error
    assert high.fit.widening < 1.2
    assert high.lens.distance(lens) < 1.5 * high.error < 3e-9


FAULTS = {
    "blank": (lambda psfs: BENCH.record(0 * psfs, 0), "blank"),
    "zeros": (lambda psfs: np.zeros_like(psfs), "blank"),
    "no numbers": (lambda psfs: psfs * np.nan, "blank"),
    "white": (lambda psfs: np.full(psfs.shape, 4095), "saturated"),
    "overexposed": (lambda psfs: np.minimum(BENCH.record(20 * psfs, 0), 4095), "saturated"),
    "one plane": (lambda psfs: BENCH.record(psfs[2], 0), "single plane"),
    "stuck stage": (lambda psfs: BENCH.record(psfs[[2] * 5], 0), "z step"),
    "shuffled": (lambda psfs: BENCH.record(psfs[[0, 3, 2, 4, 1]], 0), "model misses"),
    "two sources": (lambda psfs: BENCH.record(psfs + np.roll(psfs, 9, 1) / 2, 0), "model misses"),
    "clipped": (lambda psfs: np.maximum(BENCH.record(psfs, 0), 150), "clipped"),
    "cut off": (lambda psfs: BENCH.record(psfs[:, 32:], 0), "misses even the sharpest"),
    "faint": (lambda psfs: BENCH.record(psfs / 100, 0), "faint"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_stack_fails_with_its_cause(psfs, fault):
    make, cause = FAULTS[fault]
    found = retrieve(make(psfs), CAMERA, BENCH.step)
    assert not found.passed
    assert cause in found.reason
    assert json.loads(json.dumps(found.summary(), allow_nan=False))["passed"] is False


@pytest.mark.parametrize(
    ("changes", "step", "cause"),
    [
        ({}, 1.25, "z step 0.80 times"),
        ({}, 1e-3, "too little defocus"),
        ({}, 30, "at most 256"),
        ({"pixel": BENCH.pixel * 1.25}, 1, "pixel 0.80 times"),
        ({"wavelength": 500e-9}, 1, "scale is wrong"),
        ({"na": 0.025}, 1, "check the pixel"),
    ],
)
def test_a_wrong_scale_does_not_pass(frames, changes, step, cause):
    found = retrieve(frames, replace(CAMERA, **changes), BENCH.step * step)
    assert not found.passed
    assert cause in found.reason


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frames: Instrument(wavelength=532e-9, na=1.2, pixel=1e-7), "give the index"),
        (lambda frames: Instrument(wavelength=532e-9, na=0.8, pixel=6.5e-6), "magnification"),
        (lambda frames: Instrument(wavelength=532, na=0.8, pixel=1e-7), "check its unit"),
        (lambda frames: replace(CAMERA, gain=0), "gain"),
        (lambda frames: retrieve(frames, CAMERA, 0), "z step is zero"),
        (lambda frames: retrieve(frames, CAMERA, 0.8), "z step's unit"),
        (lambda frames: retrieve(frames, CAMERA, [0, 1e-3]), "each of the 5 planes"),
        (lambda frames: retrieve(frames, CAMERA, 1e-3, order=17), "4 to 16"),
        (lambda frames: retrieve(frames[:, :8], CAMERA, 1e-3), "16 pixels across"),
        (lambda frames: retrieve(frames * 1j, CAMERA, 1e-3), "real numbers"),
    ],
)
def test_bad_input_is_refused(frames, call, message):
    with pytest.raises(InputError, match=message):
        call(frames)


def test_the_command(frames, cli, tmp_path):
    np.save(tmp_path / "stack.npy", frames)
    outputs = ("--out", tmp_path / "lens.json", "--plot", tmp_path / "fit.png")
    status, out, _ = cli("retrieve", tmp_path / "stack.npy", *OPTIONS, *outputs, "--json")
    result = json.loads(out)
    assert (status, result["passed"]) == (0, True)
    assert [(term["n"], term["m"]) for term in result["terms"]] == MODES
    assert [term["opd_um"] for term in result["terms"]] == pytest.approx(OPD * 1e6, abs=2e-3)
    assert all(0 < term["sigma_um"] < 1e-3 for term in result["terms"])
    assert Lens.load(tmp_path / "lens.json").dense()[1:] == pytest.approx(OPD, abs=2e-9)
    assert (tmp_path / "fit.png").stat().st_size > 10**5
    assert "coma sin" in cli("retrieve", tmp_path / "stack.npy", *OPTIONS)[1]


def test_a_failed_verdict_exits_0_and_writes_no_lens(frames, cli, tmp_path):
    np.save(tmp_path / "stack.npy", frames[2])
    status, out, _ = cli("retrieve", tmp_path / "stack.npy", *OPTIONS, "--out", tmp_path / "lens.json")
    assert status == 0
    assert out.startswith("Failed: a single plane")
    assert not (tmp_path / "lens.json").exists()


def test_the_measured_bead(data):
    frames = read_stack(data / BEAD_FILE)
    found = retrieve(frames, BEAD, BEAD_STEP)
    assert found.passed
    for noll, (low, high) in BEAD_RANGES.items():
        assert low < in_sheet_convention(noll, found.terms[orders.mode_of(noll, "noll")], BEAD) < high
    assert not retrieve(frames[::2], replace(BEAD, pixel=160e-9), 2 * BEAD_STEP).passed
