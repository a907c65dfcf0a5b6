"""The raw frames that a calibration keeps, so that it can be fitted again with no bench."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optibench.core.records import Frame
from optibench.core.types import Array, Roi


@dataclass(frozen=True, eq=False)
class Probes:
    """Raw frames of the point source, of one size.

    Attributes:
        centres: The sensor pixel (row, column) at each frame's `size // 2`.
        volts: What the relaxed mirror was given.
        travel_m: How far the camera stood behind the source's focus.
        time_s: The middle of each exposure, on the bench's clock.
        lags: The bench's `Memory` of the mirror at that time.
        axes: Where the optical axis was, as `black` is the sensor's black level then.
    """

    frames: Array
    centres: Array
    exposure_s: Array
    volts: Array
    travel_m: Array
    time_s: Array
    lags: Array
    axes: Array
    black: Array

    def roi(self, index: int) -> Roi:
        return Roi.around(tuple(self.centres[index].tolist()), self.frames.shape[1:])


@dataclass(frozen=True, eq=False)
class Shots:
    """Raw frames of one region, from a step of the sensor's or the screen's calibration.

    `notes` are JSON values that say what was shown, and in which state the bench was.
    """

    frames: Array
    corner: tuple[int, int]
    exposure_s: Array
    notes: dict[str, Any]

    @classmethod
    def of(cls, frames: Sequence[Frame], **notes: Any) -> "Shots":
        pixels, exposures = np.stack([frame.pixels for frame in frames]), np.array([f.exposure for f in frames])
        plain = {name: np.asarray(value).tolist() for name, value in notes.items()}
        return cls(pixels, (frames[0].roi.top, frames[0].roi.left), exposures, plain)

    @property
    def roi(self) -> Roi:
        return Roi(*self.corner, *self.frames.shape[1:])

    def each(self) -> list[Frame]:
        return [Frame(pixels, self.roi, float(s)) for pixels, s in zip(self.frames, self.exposure_s, strict=True)]
