"""Finding the spot and its focus, and timing the mirror."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from optibench.calibration.blobs import Blob, blobs
from optibench.core.bench import Bench
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError
from optibench.core.measured import SensorModel
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.storage.calibration import Spot
from optibench.core.types import Array, Roi

_EDGE = 128  # pixels that the spot must keep from the sensor's edge
_SWEEP_F_NUMBERS = 30e-6  # times the f-number squared: 3 mm at f/10, which is 2 waves RMS
_SWEEP_DRIVE = 0.2
_POINTS = 7
_DELAYS = (0, 0.5e-3, 1e-3, 2e-3, 4e-3, 8e-3, 16e-3, 32e-3, 64e-3, 128e-3)
_SETTLED = 0.05  # of a step; creep alone moves it by 2 %


class Focus(NamedTuple):
    """The sweep: the spot's RMS `radii` in pixels at `settings`, which are stage positions or the mirror's drive."""

    spot: Spot
    best: float
    settings: Array
    radii: Array

    def summary(self) -> dict[str, Any]:
        unit, size = ("mm", 1e3) if self.spot.staged else ("drive", 1)
        sweep = list(zip((self.settings * size).tolist(), self.radii.tolist(), strict=True))
        return {"spot": self.spot.axis, "focus": self.best * size, "unit": unit, "sweep": sweep}


def uniform(bench: Bench, drive: float) -> Array:
    """The voltages that defocus the data sheet's mirror by this drive."""
    return np.interp(Hysteresis.nominal().command(np.full(SEGMENTS, drive)), (-1, 1), bench.mirror.limits)


def find_spot(bench: Bench, sensor: SensorModel) -> Blob:
    """Relax the mirror and turn the source on."""
    bench.relax()
    bench.light(source=True)
    whole = bench.camera.info.sensor
    spot = look(bench, sensor, whole)
    inner = whole.grown(-min(_EDGE, min(whole.shape) // 4))
    if not np.prod(Roi(*spot.pixel, 1, 1).overlap(inner).shape):
        raise CalibrationError("the spot is too near the sensor's edge; move it to the middle")
    return spot


def look(bench: Bench, sensor: SensorModel, roi: Roi, exposure: float = 1e-3) -> Blob:
    frame = expose(bench, roi, sensor, exposure)
    return blobs(sensor.signal(frame), roi, sensor.read_noise)[0]


def find_focus(bench: Bench, sensor: SensorModel) -> Focus:
    """Go to the least spot, which lies midway between two line foci. Without a stage, find it with the mirror."""
    info, first, staged = bench.camera.info, find_spot(bench, sensor), bench.stage.wired
    roi = Roi.around(first.pixel, (2 * (160 + int(2 * first.radius)),) * 2).overlap(info.sensor)
    go: Callable[[float], None] = bench.move_stage if staged else lambda drive: bench.approach(uniform(bench, drive))
    start, reach = (
        (bench.stage.position, _SWEEP_F_NUMBERS * bench.settings.f_number**2) if staged else (0, _SWEEP_DRIVE)
    )
    low, high = bench.stage.limits if staged else (-1, 1)
    settings, radii = np.linspace(max(start - reach, low), min(start + reach, high), _POINTS), []
    for setting in settings:
        go(setting)
        radii.append(look(bench, sensor, roi).radius)
    curve = np.polynomial.Polynomial.fit(settings, np.square(radii), 2)
    if np.ptp(radii) < 0.05 * max(radii) or curve.coef[2] <= 0:
        go(start)
        moved = "stage" if staged else "mirror"
        raise CalibrationError(f"the spot does not change when the {moved} moves; is it powered, and in the beam?")
    best = float(curve.deriv().roots()[0])
    if not settings[0] < best < settings[-1]:
        go(start)
        raise CalibrationError(
            f"the focus is beyond the sweep; {_advice(bench, best - start, curve(start), curve(best))}"
        )
    go(best)
    spot = Spot(look(bench, sensor, roi).pixel, bench.stage.position, staged, info.shape, info.bayer)
    return Focus(spot, best, settings, np.array(radii))


def _advice(bench: Bench, travel: float, now: float, least: float) -> str:
    if bench.stage.wired:
        return f"move the camera {abs(travel) * 1e3:.1f} mm {'away from' if travel > 0 else 'towards'} the lens"
    blur = np.sqrt(8 * max(now - least, 0)) * bench.settings.camera.pixel  # the diameter of a disc of that RMS radius
    return f"move the camera about {blur * bench.settings.f_number * 1e3:.1f} mm, whichever way makes the spot smaller"


def measure_settling(bench: Bench, sensor: SensorModel, focus: Focus) -> float:
    """The shortest wait after a step of the mirror at which the spot has its new size."""
    rest = 0.0 if focus.spot.staged else focus.best
    roi = Roi.around(focus.spot.axis, (320, 320)).overlap(bench.camera.info.sensor)
    sharp, wide = (uniform(bench, rest + step) for step in (0.02, 0.1))
    typed = bench.settle
    bench.set_voltages(sharp)
    bench.clock.sleep(_DELAYS[-1])
    exposure = expose(bench, roi, sensor).exposure / 2

    def radius() -> float:
        frame = bench.grab(max(exposure, bench.camera.info.exposure_limits[0]), roi)
        return blobs(sensor.signal(frame), roi, sensor.read_noise)[0].radius

    def radii(volts: Array, *waits: float) -> list[float]:
        bench.set_voltages(volts)
        found = []
        for wait in waits:
            bench.clock.sleep(wait)
            found.append(radius())
        return found

    try:
        bench.settle = 0.0
        for delay in _DELAYS:  # each step is compared with its own end, since hysteresis ends it elsewhere each time
            (before,), (early, final) = radii(wide, _DELAYS[-1]), radii(sharp, delay, _DELAYS[-1])
            if abs(before - final) < 0.05 * max(before, final):
                raise CalibrationError("the spot does not move when the mirror does; is it powered, and in the beam?")
            if abs(early - final) < _SETTLED * abs(before - final):
                return delay
        raise CalibrationError(f"the spot has not settled {_DELAYS[-1]} s after a step; is the table shaking?")
    finally:
        bench.settle = typed
