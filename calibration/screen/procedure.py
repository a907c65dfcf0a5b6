"""The screen's calibration from start to end."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from optibench.calibration.screen.focus import fit_field, fit_focus, shoot_field, shoot_focus
from optibench.calibration.screen.photometry import fit_levels, fit_vignetting, shoot_levels, shoot_vignetting
from optibench.calibration.screen.registration import fit_homography, shoot_dots
from optibench.calibration.screen.timing import LONGEST_LATENCY, fit_flicker, measure_latency, shoot_flicker
from optibench.calibration.screen.viewer import Viewer, load_nearest
from optibench.calibration.watching import SCREEN
from optibench.core.bench import Bench
from optibench.core.bench.bench import WAIT_MARGIN
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError, LightError
from optibench.core.lens import Lens
from optibench.core.measured import ScreenModel
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.raw_frames import Shots
from optibench.core.twin import Twin
from optibench.core.types import Progress, Shape, silent

_STEPS = 5
_FOCUS = ("dot_plus_defocus", "dot_minus_defocus")
_TEST_DEFOCUS = 0.25e-6
_MOST_DIFFERENCE = 0.05


def measure_screen(bench: Bench, progress: Progress = silent) -> Calibration:
    """The bench's calibration with the screen in it, and with scenes in focus. The bench uses it; it is not saved."""
    progress(SCREEN, 0, _STEPS)
    viewer = Viewer(bench)
    load_nearest(bench, Lens({}))
    bench.latency = LONGEST_LATENCY
    bench.show(viewer.flat())
    viewer.exposure = expose(bench, viewer.around_axis(64), viewer.sensor, viewer.exposure).exposure
    shots = {"flicker": shoot_flicker(viewer)}
    viewer.period = fit_flicker(shots["flicker"], viewer.sensor) or 0.0
    latency = measure_latency(viewer)
    viewer.exposure *= 0.9  # of a frame that may have caught the backlight low

    def use(calibration: Calibration) -> None:
        bench.use(calibration)
        bench.latency = max(bench.latency, WAIT_MARGIN * latency)
        load_nearest(bench, Lens({}))

    use(bench.calibration)
    progress(SCREEN, 1, _STEPS)
    shots |= dict(zip(_FOCUS, shoot_focus(viewer), strict=True))
    scale = bench.settings.screen_scale * bench.calibration.path.f_number / bench.settings.f_number
    made, (low, high) = _refocused(bench.calibration, bench.settings, shots, scale), bench.stage.limits
    if made.spot.staged and not low <= made.stage_position <= high:
        distance = (made.stage_position - made.spot.position) * 1e3
        raise CalibrationError(f"the screen's focus is {distance:+.1f} mm from the source's, past the stage's travel")
    use(made)
    progress(SCREEN, 2, _STEPS)
    shots["three_dots"], shots["grid"] = shoot_dots(viewer)
    homography, _ = fit_homography(shots["three_dots"], shots["grid"], made.sensor, bench.twin)
    progress(SCREEN, 3, _STEPS)
    shots |= {"levels": shoot_levels(viewer), "vignetting": shoot_vignetting(viewer)}
    progress(SCREEN, 4, _STEPS)
    shots["field"] = shoot_field(viewer, homography)
    bench.show(None)
    source = {"source": made.settings["source"]}  # which the twin's frames are of
    made = replace(made, shots=made.shots | shots, settings=bench.settings.model_dump(mode="json") | source)
    bench.use(_with_screen(made, bench.settings, bench.screen.shape, latency))
    if fault := scene_fault(bench):
        raise CalibrationError(f"{fault}; is the screen steady, and its dynamic contrast off?")
    progress(SCREEN, _STEPS, _STEPS)
    return bench.calibration


def scene_fault(bench: Bench) -> str | None:
    """Capture a test scene of greys through a mild lens, and say so if it is not as the twin predicts."""
    greys = np.random.default_rng(0).integers(40, 230, (8, 8)).repeat(6, 0).repeat(6, 1).astype(np.uint8)
    try:
        load_nearest(bench, Lens({(2, 0): _TEST_DEFOCUS}))
        seen, expected = bench.capture(greys).develop(), bench.predict(greys).develop()
    except (CalibrationError, LightError):
        return "the screen is not seen where it was calibrated"
    difference = float(np.linalg.norm(seen - expected) / np.linalg.norm(expected))
    return None if difference <= _MOST_DIFFERENCE else f"a test scene differs from its prediction by {difference:.0%}"


def refit_screen(made: Calibration, settings: BenchSettings, old: ScreenModel) -> Calibration:
    """A calibration with the screen that its own frames give. The latency stays, as it was timed on the bench."""
    rows, columns = np.subtract(made.shots["grid"].notes["axis"], made.axis).tolist()  # it may have been recentred
    made = _refocused(made.shifted(rows, columns), settings, made.shots, old.scale(made.axis))
    return _with_screen(made, settings, old.shape, old.latency).shifted(-rows, -columns)


def _refocused(made: Calibration, settings: BenchSettings, shots: Mapping[str, Shots], scale: float) -> Calibration:
    """With scenes in focus: by the stage, or else by the mirror."""
    twin, both = Twin(settings, made.mirror, made), [shots[name] for name in _FOCUS]
    distance = fit_focus(both, made.sensor, twin, scale)
    if made.spot.staged:
        return replace(made, stage_position=both[0].notes["stage_position_m"] + distance)
    return made.refocused_by_mirror(distance, twin.optics())


def _with_screen(made: Calibration, settings: BenchSettings, shape: Shape, latency: float) -> Calibration:
    shots, sensor = made.shots, made.sensor
    homography, residual = fit_homography(shots["three_dots"], shots["grid"], sensor, Twin(settings, made.mirror, made))
    response, glow = fit_levels(shots["levels"], sensor)
    differences, field = fit_field(shots["field"], sensor, homography)
    screen = ScreenModel(
        homography,
        response,
        shape,
        made.spot.sensor,
        glow=glow,
        latency=latency,
        flicker=fit_flicker(shots["flicker"], sensor) or 0.0,
        residual=residual,
        differences=differences,
        field=field,
    )
    return replace(made, screen=fit_vignetting(shots["vignetting"], sensor, screen))
