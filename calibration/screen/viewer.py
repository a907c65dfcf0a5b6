"""Showing test pictures, and reading them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.bench import Bench
from optibench.core.bench.exposure import expose
from optibench.core.bench.scenes import whole_periods
from optibench.core.lens import Lens
from optibench.core.measured import SensorModel
from optibench.core.records import Frame
from optibench.core.storage.raw_frames import Shots
from optibench.core.types import Array, Roi

GREEN = 1


def load_nearest(bench: Bench, lens: Lens) -> Array:
    """Load what comes nearest to a test lens, which need not be in reach, and return its voltages."""
    return bench.load(bench.twin.fit(lens, method="wavefront")).used.volts


class Viewer:
    """Test pictures are green, which a Bayer camera samples best. `exposure` suits a screen full of it."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.axis = bench, bench.calibration.axis
        self.sensor = bench.with_todays_black(bench.calibration.sensor)
        self.whole = bench.camera.info.sensor
        self.exposure, self.period = 10e-3, 0.0

    def around_axis(self, size: int) -> Roi:
        """On even pixels, so that it holds whole Bayer cells."""
        return Roi.around((self.axis[0] // 2 * 2, self.axis[1] // 2 * 2), (size, size)).overlap(self.whole)

    def flat(self, value: int = 255, primary: int = GREEN) -> Array:
        picture = np.zeros((*self.bench.screen.shape, 3), np.uint8)
        picture[..., primary] = value
        return picture

    def dots(self, places: ArrayLike, sizes: Iterable[int], primary: int = GREEN) -> Array:
        """Squares of odd sizes, about screen pixels."""
        picture, screen = self.flat(0), Roi(0, 0, *self.bench.screen.shape)
        for (row, column), size in zip(np.asarray(places, int).tolist(), sizes, strict=False):
            picture[(*Roi.around((row, column), (size, size)).overlap(screen).within(screen), primary)] = 255
        return picture

    def shoot(self, picture: Array, roi: Roi, longer: float = 1.0) -> Frame:
        """A frame of so many times `exposure`."""
        self.bench.show(picture)
        self.bench.trim()
        seconds = np.clip(whole_periods(self.exposure * longer, self.period), *self.bench.camera.info.exposure_limits)
        return self.bench.grab(float(seconds), roi)

    def noted(self, *frames: Frame, **notes: Any) -> Shots:
        """Frames with the state of the bench that they were just taken in."""
        bench = self.bench
        state = {"black": self.sensor.black, "axis": self.axis, "stage_position_m": bench.calibration.stage_position}
        volts = bench.loaded.used.volts if bench.has_lens else None
        return Shots.of(frames, unit_s=self.exposure, volts=volts, **state, **notes)

    def shoot_dot(self, picture: Array, roi: Roi) -> Shots:
        """A blurred dot, and the screen's black."""
        self.bench.show(picture)
        longer = expose(self.bench, roi, self.sensor, 4 * self.exposure).exposure / self.exposure
        return self.noted(*(self.shoot(shown, roi, longer) for shown in (picture, self.flat(0))))


def seen(shots: Shots, sensor: SensorModel) -> Array:
    """Each frame's signal, scaled to the viewer's exposure."""
    then, unit = replace(sensor, black=shots.notes["black"]), shots.notes["unit_s"]
    return np.stack([then.signal(frame) * np.float32(unit / frame.exposure) for frame in shots.each()])


def seen_dot(shots: Shots, sensor: SensorModel) -> Array:
    return np.asarray(np.subtract(*seen(shots, sensor)))
