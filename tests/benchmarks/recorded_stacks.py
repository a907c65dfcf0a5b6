"""Phase retrieval from recorded stacks: against the Cramér-Rao bound, against pyotf, and on a real mirror."""

import time
from dataclasses import replace

import numpy as np

from benches import SHARED_DATA
from benchmarks.hcipy_stacks import BENCH, DRY, MODES, WATER, random_wavefront
from benchmarks.measure import Row, at_least, at_most, race
from optibench.calibration.retrieval import Instrument, fit_influence, read_pokes, read_stack, retrieve
from optibench.core.lens import orders
from optibench.core.types import Roi
from peers import relative_l2

BEAD_FILE = "psf/pyotf_bead/psf_wl520nm_z300nm_x130nm_na0.85_n1.0.tif"
BEAD, BEAD_STEP = Instrument(wavelength=520e-9, na=0.85, pixel=130e-9), 300e-9
BEAD_RANGES = {6: (-0.21, -0.13), 8: (0.21, 0.29), 11: (0.14, 0.31), 22: (0.2, 0.35)}
BEAD_RANGES |= dict.fromkeys((5, 9, 10), (-0.05, 0.05))
"""Radians for each Noll term, from the data's SOURCE.md."""
MIRROR_FILE = "psf/mirao52_pokes/pokes.h5"
MIRROR = Instrument(wavelength=532e-9, na=1.2, index=1.333, pixel=104e-9)


def rows(full):
    yield from against_the_bound(range(1000, 1020 if full else 1004))
    if not all((SHARED_DATA / name).exists() for name in (BEAD_FILE, MIRROR_FILE)):
        print(f"       the rows of measured stacks are left out: no data in {SHARED_DATA}")
        return
    yield from bead()
    yield from mirror()


def instrument_of(setup):
    return Instrument(wavelength=setup.wavelength, na=setup.na, index=setup.index, pixel=setup.pixel)


def in_sheet_convention(noll, opd, instrument):
    """Radians where a PSF is |ifft2(pupil)|², as in the data's sheets: the pupil is turned by half a turn."""
    return (-1) ** orders.mode_of(noll, "noll")[1] * opd / instrument.radian


def within(name, value, low, high):
    return Row(name, float(value), f"{low:g} to {high:g}", bool(low <= value <= high))


def against_the_bound(seeds):
    """Each seed draws its own wavefront, of 0.05 to 0.25 waves RMS. The fit is told neither gain nor source."""
    setups = {"f/10 bench": BENCH, "NA 0.85 in air": DRY, "NA 1.2 in water": WATER}
    setups["f/10 bench, 12 um source, apodised"] = replace(BENCH, source=12e-6, apodisation=1.0)
    deviations, passed = [], []
    for number, (name, setup) in enumerate(setups.items()):
        errors, bounds = [], []
        for seed in seeds[:: 4 if setup.source else 1]:  # HCIPy needs 16 times as long for a disc
            seed += 1000 * number
            opd = random_wavefront(np.random.default_rng([seed, 2]).uniform(0.05, 0.25) * setup.wavelength, seed)
            found = retrieve(setup.record(setup.psfs(opd), seed), instrument_of(setup), setup.step)
            error = np.array([found.terms[mode] for mode in MODES]) - opd
            errors.append(np.linalg.norm(error[2:]))
            bounds.append(np.linalg.norm(setup.bound(opd)[2:]))
            deviations.extend(np.abs(error) / [found.sigmas[mode] for mode in MODES])
            passed.append(found.passed)
        ratios = np.divide(errors, bounds)
        print(
            f"       {len(errors)} stacks: error {np.mean(errors) * 1e9:.2f} nm, bound {np.mean(bounds) * 1e9:.2f} nm, "
            f"worst ratio {ratios.max():.2f}"
        )
        yield at_most(f"retrieval error over the Cramer-Rao bound, RMS, {name}", np.sqrt(np.mean(ratios**2)), 2)
    yield at_least(f"HCIPy stacks passed, of {len(passed)}", sum(passed), len(passed))
    yield within("share of terms within 1 sigma (claimed 0.683)", np.mean(np.less(deviations, 1)), 0.63, 0.74)
    yield within("share of terms within 2 sigma (claimed 0.954)", np.mean(np.less(deviations, 2)), 0.93, 0.98)


def _pyotf(frames, size=256, background=1.1):
    """pyotf's model. The defaults are those of its own example for this stack."""
    from pyotf.phaseretrieval import retrieve_phase
    from pyotf.utils import prep_data_for_PR

    settings = {"wl": 520, "na": 0.85, "ni": 1.0, "res": 130, "zres": 300}
    found = retrieve_phase(prep_data_for_PR(frames, size, background), settings, 100, 1e-4, 1e-4)
    found.fit_to_zernikes(45)
    return found.model.PSFi


def residual(data, model):
    """Relative L2 on raw counts, once the model has the best flux and flat background in each plane.

    Both methods get that freedom, so neither gains from how it treats the background. The reference is the data
    above each plane's median.
    """
    fitted = np.array([np.polyval(np.polyfit(m.ravel(), d.ravel(), 1), m) for d, m in zip(data, model, strict=True)])
    level = np.median(data, axis=(1, 2), keepdims=True)
    return relative_l2(fitted - level, data - level)


def bead():
    frames = read_stack(SHARED_DATA / BEAD_FILE)
    found = retrieve(frames, BEAD, BEAD_STEP)
    yield at_least("bead stack passed", found.passed, 1)
    for noll, limits in sorted(BEAD_RANGES.items()):
        value = in_sheet_convention(noll, found.terms[orders.mode_of(noll, "noll")], BEAD)
        yield within(f"bead stack, Z{noll}, rad", value, *limits)

    window = np.s_[:, *found.fit.roi.within(Roi(0, 0, *frames.shape[1:]))]
    data = frames[window].astype(float)
    ours = residual(data, found.fit.model)
    usual, best = (residual(data, _pyotf(frames, background=factor)[window]) for factor in (1.1, 1.5))
    print(f"       residual on {data.shape}: optibench {ours:.3f}; pyotf {usual:.3f}, or {best:.3f} at background x1.5")
    yield at_most("bead stack, residual over pyotf's lower one", ours / min(usual, best), 0.5)
    contenders = (lambda: retrieve(frames, BEAD, BEAD_STEP), lambda: _pyotf(frames), lambda: _pyotf(frames, size=128))
    ours, whole, cropped = race(*contenders, rounds=3, calls=1)
    print(f"       optibench {ours:.2f} s; pyotf {whole:.2f} s, or {cropped:.2f} s if told to crop to 128 x 128")
    yield at_least("bead stack, times as fast as pyotf, with its example's settings", whole / ours, 5)


def mirror():
    start = time.perf_counter()
    found = fit_influence(read_pokes(SHARED_DATA / MIRROR_FILE), MIRROR)
    summary, lowest = found.summary(), min(response.r2 or 0 for response in found.actuators.values())
    print(
        f"       {summary['stacks_passed']} of {summary['stacks']} stacks passed, {time.perf_counter() - start:.0f} s; "
        f"lowest R2 {lowest:.3f}; actuator 51 at {found.actuators['51'].relative:.2f} of the median response"
    )
    yield at_least("52-actuator mirror, median linearity R2", found.median_r2, 0.99)
    yield at_least("52-actuator mirror, actuator 51 reported weak", "51" in found.named("weak"), 1)
    yield at_least("52-actuator mirror, actuators reported good", len(found.named("good")), 51)
