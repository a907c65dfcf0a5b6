"""The backlight's flicker, and the screen's latency."""

import logging

import numpy as np
from scipy.signal import lombscargle

from optibench.calibration.screen.viewer import Viewer, seen
from optibench.core.errors import CalibrationError
from optibench.core.measured import SensorModel
from optibench.core.storage.raw_frames import Shots

_log = logging.getLogger(__name__)
LONGEST_LATENCY = 0.5
_BAND = (40.0, 1500.0)
_SAMPLES, _GLIMPSE = (40, 500), 0.3e-3
_CHANCE = 32  # noise explains at most this many samples' worth of the variance, at any frequency
_LEAST_DEPTH = 0.01


def shoot_flicker(viewer: Viewer) -> Shots:
    """Short frames at uneven times resolve a frequency far above the frame rate."""
    bench, roi, rng = viewer.bench, viewer.around_axis(32), np.random.default_rng(0)
    exposure = float(np.clip(min(_GLIMPSE, viewer.exposure / 2), *bench.camera.info.exposure_limits))
    bench.show(viewer.flat())
    bench.grab(exposure, roi)
    moments: list[float] = []
    frames = []
    for count in _SAMPLES:  # the more a frame's start jitters, the more it takes
        while len(moments) < count:
            bench.clock.sleep(rng.uniform(0, 0.01))
            moments.append(bench.clock.now())
            frames.append(bench.grab(exposure, roi))
        shots = viewer.noted(*frames, time_s=np.subtract(moments, moments[0]))
        if fit_flicker(shots, viewer.sensor) is not None:
            return shots
    _log.warning("the screen flickers with no period that can be found; use long exposures")
    return shots


def fit_flicker(shots: Shots, sensor: SensorModel) -> float | None:
    """The period; 0 for a steady light, and None for an unsteady one that shows none."""
    levels, times = seen(shots, sensor).mean((1, 2), dtype=float), np.array(shots.notes["time_s"])
    swings = levels / levels.mean() - 1
    if swings.std() < _LEAST_DEPTH:
        return 0.0
    frequencies = np.arange(*_BAND, min(0.25, 0.2 / times[-1]))
    power = lombscargle(times, swings, 2 * np.pi * frequencies, normalize=True)
    return float(1 / frequencies[power.argmax()]) if power.max() > min(_CHANCE / len(times), 0.6) else None


def measure_latency(viewer: Viewer) -> float:
    """From the driver's acknowledgement to the start of the first frame that shows the new picture in full."""
    bench, roi = viewer.bench, viewer.around_axis(32)
    exposure = float(np.clip(viewer.period or min(3e-3, viewer.exposure), *bench.camera.info.exposure_limits))

    def level() -> float:
        return float(viewer.sensor.signal(bench.grab(exposure, roi)).mean())

    pictures, levels, slowest = (viewer.flat(0), viewer.flat()), [], 0.0
    for picture in pictures:
        bench.show(picture)
        levels.append(level())
    for picture, final in zip(pictures, levels, strict=True):
        bench.latency = 0.0
        bench.show(picture)
        shown = bench.clock.now()
        while True:
            waited = bench.clock.now() - shown
            if abs(level() - final) < 0.05 * np.ptp(levels):
                break
            if waited > LONGEST_LATENCY:
                raise CalibrationError(f"the screen has not changed after {LONGEST_LATENCY} s; is it the one in view?")
        slowest = max(slowest, waited)
    return slowest
