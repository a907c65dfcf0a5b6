"""Where the light is in a frame, and how widely it spreads."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from optibench.core.types import Array, Roi

_SMOOTHING = 6  # even, so that it evens out a Bayer mosaic


class Blob(NamedTuple):
    """`centre` is a row and column of the sensor, counted so that pixel j is centred on j. `radius` is RMS."""

    centre: Array
    radius: float
    flux: float
    box: Roi

    @property
    def pixel(self) -> tuple[int, int]:
        return round(self.centre[0]), round(self.centre[1])


def blobs(signal: Array, roi: Roi, noise: float, count: int = 1) -> list[Blob]:
    """The connected patches that hold the most light, above a background that is the frame's median."""
    signal = signal - np.median(signal[::3, ::3])
    smooth = ndimage.uniform_filter(signal, _SMOOTHING)
    labels, found = ndimage.label(smooth > max(noise, 2e-3 * float(smooth.max())))
    lit = np.flatnonzero(labels)
    fluxes = np.bincount(labels.ravel()[lit], signal.ravel()[lit], found + 1)
    boxes, patches = ndimage.find_objects(labels), []
    for label in np.argsort(-fluxes[1:])[:count] + 1:
        down, across = boxes[label - 1]
        light = (signal[down, across] * (labels[down, across] == label)).astype(float)
        box = Roi(roi.top + down.start, roi.left + across.start, *light.shape)
        profiles = [(light.sum(1 - axis) / light.sum(), np.arange(box.shape[axis]) + box[axis]) for axis in (0, 1)]
        centre = np.array([shares @ places for shares, places in profiles])
        spread = sum(shares @ (places - mean) ** 2 for (shares, places), mean in zip(profiles, centre, strict=True))
        patches.append(Blob(centre, float(np.sqrt(max(spread, 0))), float(light.sum()), box))
    return patches
