"""The screen's calibration from start to end."""

from dataclasses import replace

import numpy as np

from optibench.calibration.screen.focus import measure_field, measure_focus
from optibench.calibration.screen.photometry import measure_levels, measure_vignetting
from optibench.calibration.screen.registration import measure_homography
from optibench.calibration.screen.timing import LONGEST_LATENCY, measure_flicker, measure_latency
from optibench.calibration.screen.viewer import Viewer, load_nearest
from optibench.core.bench import Bench
from optibench.core.bench.bench import WAIT_MARGIN
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError, LightError
from optibench.core.lens import Lens
from optibench.core.measured import ScreenModel
from optibench.core.storage.calibration import Calibration
from optibench.core.types import Progress, silent

_TASK, _STEPS = "Calibrating the screen", 5
_TEST_DEFOCUS = 0.25e-6
_MOST_DIFFERENCE = 0.05


def measure_screen(bench: Bench, progress: Progress = silent) -> Calibration:
    """The bench's calibration with the screen in it, and with scenes in focus. The bench uses it; it is not saved."""
    progress(_TASK, 0, _STEPS)
    viewer = Viewer(bench)
    load_nearest(bench, Lens({}))
    bench.latency = LONGEST_LATENCY
    bench.show(viewer.flat())
    viewer.exposure = expose(bench, viewer.around_axis(64), viewer.sensor, viewer.exposure).exposure
    viewer.period = measure_flicker(viewer)
    latency = measure_latency(viewer)
    viewer.exposure *= 0.9  # of a frame that may have caught the backlight low

    def use(calibration: Calibration) -> None:
        bench.use(calibration)
        bench.latency = max(bench.latency, WAIT_MARGIN * latency)
        load_nearest(bench, Lens({}))

    use(bench.calibration)
    progress(_TASK, 1, _STEPS)
    scale = bench.settings.screen_scale * bench.calibration.path.f_number / bench.settings.f_number
    use(refocused(bench, measure_focus(viewer, scale)))
    progress(_TASK, 2, _STEPS)
    homography, residual = measure_homography(viewer)
    progress(_TASK, 3, _STEPS)
    response, glow = measure_levels(viewer)
    screen = ScreenModel(homography, response, bench.screen.shape, viewer.whole.shape, glow=glow, residual=residual)
    screen = measure_vignetting(viewer, replace(screen, latency=latency, flicker=viewer.period))
    progress(_TASK, 4, _STEPS)
    differences, field = measure_field(viewer, homography)
    bench.show(None)
    screen, settings = replace(screen, differences=differences, field=field), bench.settings.model_dump(mode="json")
    source = {"source": bench.calibration.settings["source"]}  # which the twin's frames are of
    bench.use(replace(bench.calibration, screen=screen, settings=settings | source))
    if fault := scene_fault(bench):
        raise CalibrationError(f"{fault}; is the screen steady, and its dynamic contrast off?")
    progress(_TASK, _STEPS, _STEPS)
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


def refocused(bench: Bench, distance: float) -> Calibration:
    """With scenes in focus so much farther back: by the stage, or else by the mirror."""
    made = bench.calibration
    if made.spot.staged:
        low, high = bench.stage.limits
        if not low <= made.stage_position + distance <= high:
            raise CalibrationError(
                f"the screen's focus is {distance * 1e3:+.1f} mm from the source's, past the stage's travel"
            )
        return replace(made, stage_position=made.stage_position + distance)
    return made.refocused_by_mirror(distance, bench.twin.optics())
