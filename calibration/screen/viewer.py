"""Showing test pictures, and reading them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.bench import Bench
from optibench.core.bench.exposure import expose
from optibench.core.bench.scenes import whole_periods
from optibench.core.lens import Lens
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

    def see(self, picture: Array, roi: Roi, longer: float = 1.0) -> Array:
        """The signal for `exposure`, from one so many times as long."""
        self.bench.show(picture)
        self.bench.trim()
        seconds = np.clip(whole_periods(self.exposure * longer, self.period), *self.bench.camera.info.exposure_limits)
        frame = self.bench.grab(float(seconds), roi)
        return self.sensor.signal(frame) * np.float32(self.exposure / frame.exposure)

    def see_dot(self, picture: Array, roi: Roi) -> tuple[Array, float]:
        """A blurred dot above the screen's black, and the exposure that it took."""
        self.bench.show(picture)
        seconds = expose(self.bench, roi, self.sensor, 4 * self.exposure).exposure
        lit, black = (self.see(shown, roi, seconds / self.exposure) for shown in (picture, self.flat(0)))
        return lit - black, whole_periods(seconds, self.period)
