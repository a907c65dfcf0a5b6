"""Whole calibrations of simulated benches against their truth, on seeds that the method was not developed on."""

import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import optibench as ob
from benches import write_drivers
from benchmarks import recorded_stacks
from benchmarks.measure import at_least, at_most
from optibench import calibration
from optibench.core import geometry
from optibench.core.optics.imaging import offset
from optibench.core.types import Roi
from optibench.experiments.datasets import EXAMPLE_PHOTOS, read_photo
from optibench.workflows import scoring
from optibench.workflows.init import EXAMPLE_LENS

WHITE = {"source": {"wavelength": "550nm", "bandwidth": "150nm"}}


def rows(full):
    yield from laser(range(200, 220 if full else 203))
    yield from variant("second truth", range(300, 304 if full else 301), 35, {"mirror": "other"})
    yield from variant("no stage", range(400, 404 if full else 401), 20, {}, stage=None)
    if full:
        yield from variant("white 200 um fibre, Bayer", (513, 515, 517, 519), 50, {"source_diameter": "200um"}, **WHITE)
    yield from recorded_stacks.rows(full)


class Rendering:
    """The time that the simulated camera computes while the twin is fitted, which a real one does not need."""

    def __init__(self, bench):
        self.seconds, self._fitting, self._grab = 0.0, False, bench.camera.grab
        bench.camera.grab = self._timed

    def follow(self, task, done, total):
        self._fitting = task == "Fitting the twin" and done < total

    def _timed(self, *arguments):
        began, frame = time.perf_counter(), self._grab(*arguments)
        self.seconds += (time.perf_counter() - began) * self._fitting
        return frame


@contextmanager
def calibrated(seed, simulation, **tables):
    """Odd seeds have a Bayer camera. Yields the bench, its calibration, its true errors and the fit's own time."""
    with tempfile.TemporaryDirectory() as folder:
        keys = {"seed": seed, "colour": "RGGB" if seed % 2 else "mono"} | simulation
        with ob.Bench.open(write_drivers(Path(folder), simulation=keys, **tables), lambda request: None) as bench:
            began, rendering = time.perf_counter(), Rendering(bench)
            try:
                made = calibration.calibrate(bench, rendering.follow)
                made = calibration.settle_sign(bench)
            except calibration.CalibrationFailedError as error:
                made = error.calibration
            seconds, errors = time.perf_counter() - began, np.array(scoring.true_errors(bench, made)) * 1e9
            found, truth = made.findings, bench.mirror.world.truth
            named = found.weak_segments + found.dead_segments == [truth.faulty + 1]
            print(
                f"       seed {seed}: {'passed' if made.passed else 'FAILED'}, gain {found.gain:+.2f}; stated "
                f"{made.verdict.error_nm:.1f} nm, true {np.median(errors):.1f}, worst {errors.max():.1f}; residual "
                f"{made.verdict.residual_to_noise:.2f}; ghost {made.path.ghost.share:.2%}; faulty segment "
                f"{'named' if named else 'MISSED'}; twin {found.twin_seconds:.0f} s of {seconds:.0f}, "
                f"the simulator's {rendering.seconds:.0f} s included",
                flush=True,
            )
            yield bench, made, errors, found.twin_seconds - rendering.seconds


def wrongly(made, errors):
    return made.passed and np.median(errors) > 2 * made.verdict.error_nm


def laser(seeds):
    benches, used = [], []
    for seed in seeds:
        with calibrated(seed, {}) as (bench, made, errors, _):
            benches.append((made, errors))
            if made.passed:
                used.append(in_use(bench))
    medians, count = [np.median(errors) for _, errors in benches], len(seeds)
    refined, likeness, registration, prediction, checking, vendor = np.array(used).T
    seconds = [made.findings.twin_seconds for made, _ in benches]
    figures = {"open loop": medians, "uncalibrated": vendor, "refined": refined, "correlation": likeness}
    figures |= {"registration": registration, "prediction": prediction, "seconds for the twin": seconds}
    print("       medians:", "; ".join(f"{name} {np.median(values):.4g}" for name, values in figures.items()))
    yield at_least(f"benches that pass, of {count}", sum(made.passed for made, _ in benches), 0.95 * count)
    yield at_most(
        "benches that pass with a true error above twice the stated one", sum(wrongly(*b) for b in benches), 0
    )
    yield at_most("open-loop true_error_nm, worst bench", max(medians), 20)
    yield at_most("frames for the twin, most", max(made.findings.twin_frames for made, _ in benches), 250)
    yield at_most("seconds for the twin, most", max(seconds), 60)
    yield at_most("true error after refining, nm, worst bench", refined.max(), 10)
    yield at_least("PSF correlation after refining, worst bench", likeness.min(), 0.99)
    yield at_most("screen registration at a scene's corners, pixels, worst bench", registration.max(), 0.2)
    yield at_most("a capture's distance from its prediction, in noise, worst bench", prediction.max(), 1.5)
    yield at_most("seconds for check, with the simulated devices' waits, most", checking.max(), 60)


def variant(name, seeds, target, simulation, **tables):
    benches, own = [], []
    for seed in seeds:
        with calibrated(seed, simulation, **tables) as (_, made, errors, seconds):
            benches.append((made, errors))
            own.append(seconds)
    yield at_most(f"{name}: true_error_nm, worst of {len(seeds)}", max(np.median(e) for _, e in benches), target)
    yield at_most(
        f"{name}: benches that fail, or pass wrongly", sum(not b[0].passed or wrongly(*b) for b in benches), 0
    )
    yield at_most(f"{name}: ghosts missed", sum(not made.path.ghost.share for made, _ in benches), 0)
    yield at_most(f"{name}: seconds for the twin, the simulator's aside, most", max(own), 60)


def in_use(bench):
    """The example lens refined, a photo through it, a check, and last the vendor's way of loading."""
    fit, scene = bench.load(EXAMPLE_LENS), read_photo(EXAMPLE_PHOTOS / "coffee.jpg", 256)
    calibration.refine(bench)
    refined = scoring.true_wavefront(bench).distance(fit.reachable) * 1e9
    likeness = bench.likeness(bench.measure_psf())
    capture, expected = bench.capture(scene), bench.predict(scene).raw
    sensor, inside = bench.calibration.sensor, (slice(None), *capture.footprint.on_sensor().within(capture.roi))
    prediction = np.sqrt(np.mean(((capture.raw - expected) ** 2 / sensor.variance(expected - sensor.black))[inside]))
    registration = misregistration(bench, capture)
    began = time.perf_counter() + bench.clock.now()
    calibration.check(bench)
    checking = time.perf_counter() + bench.clock.now() - began
    vendor = np.median(
        [scoring.uncalibrated_error(bench, lens) for lens in scoring.unseen_lenses(bench.calibration)[:5]]
    )
    return refined, likeness, registration, prediction, checking, vendor * 1e9


def misregistration(bench, capture):
    """Sensor pixels from where a scene's corners are taken to be, to where the truth's PSF puts them."""
    world, staging = bench.mirror.world, bench.staging(bench.loaded)
    optics = world.optics("screen")
    true = replace(optics, wavelengths=optics.wavelengths[1:2], lines=12).psf_on(
        ob.Lens.from_dense(world.opd()), tuple(world.axis()), staging.psf.roi
    )
    moved = offset(*(gaussian_filter(np.asarray(psf), 3) for psf in (true[0], staging.psf.image[1])))
    shown = np.argwhere(staging.picture(np.full((*capture.footprint.shape, 3), 255, np.uint8)).any(-1))
    on_screen = geometry.corners(Roi(*shown.min(0), *(np.ptp(shown, axis=0) + 1)))
    truly = geometry.mapped(world.truth.monitor.homography, on_screen) + 0.5 + staging.psf.roi.centre + moved
    taken = geometry.mapped(capture.footprint.matrix, geometry.corners(Roi(0, 0, *capture.footprint.shape)))
    return np.linalg.norm(taken[:, None] - truly, axis=-1).min(1).max()
