"""Taking frames of the point source."""

import numpy as np
from scipy.ndimage import uniform_filter

from optibench.core.bench import Bench
from optibench.core.bench.exposure import expose
from optibench.core.errors import CalibrationError
from optibench.core.lens import Lens
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.storage.calibration import Probes
from optibench.core.twin import bench_optics
from optibench.core.types import Array, Roi

BINNING = 8
"""Frames come in multiples of this size, so that a fit can bin them."""


class Prober:
    """Finds the spot, and then photographs it under any voltages. It leaves the point source on."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._sensor = bench, bench.camera.info.sensor
        self.optics = bench_optics(bench.settings)
        self.home = bench.stage.position
        self.free_travel = min(self.home - bench.stage.limits[0], bench.stage.limits[1] - self.home)
        self.rest = np.full(SEGMENTS, np.mean(bench.mirror.limits))

        bench.relax()
        bench.light(source=False)
        dark = bench.grab(bench.camera.info.exposure_limits[0]).pixels
        self.black, self.noise = float(dark.mean()), max(float(dark.std()), 0.3)
        bench.light(source=True)
        frame = expose(bench, self._sensor, self.black)
        self._exposure = frame.exposure
        brightest = np.argmax(uniform_filter(frame.pixels.astype(np.float32), 5))
        row, column = np.unravel_index(brightest, self._sensor.shape)
        self.axis = int(row), int(column)

    def take(self, volts: Array, travel: Array, expected: Array) -> Probes:
        """One frame for each row of voltages and of stage travel, on a window that suits the expected
        wavefronts (rows of dense coefficients, the travel included).
        """
        windows = [self.optics.locate(Lens.from_dense(opd), self.axis, spill=0.02) for opd in expected]
        size = BINNING * (max(window.height for window in windows) // BINNING)
        frames = []
        for pattern, distance, window in zip(volts, travel, windows, strict=True):
            roi = Roi.around(window.centre, (size, size))
            if roi.overlap(self._sensor) != roi:
                raise CalibrationError(
                    f"the spot is too near the sensor's edge for frames of {size} pixels; move it to the middle"
                )
            self._bench.move_stage(self.home + distance)
            self._bench.approach(pattern)
            frames.append(expose(self._bench, roi, self.black, self._exposure))
            self._exposure = frames[-1].exposure
        return Probes(
            frames=np.stack([frame.pixels for frame in frames]),
            centres=np.array([frame.roi.centre for frame in frames]),
            exposure_s=np.array([frame.exposure for frame in frames]),
            volts=volts,
            travel_m=travel,
        )
