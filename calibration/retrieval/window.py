"""Finding the spot in a stack, and cutting out the pixels that are fitted."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy import ndimage

from optibench.calibration.retrieval.instrument import Instrument
from optibench.core.errors import InputError
from optibench.core.types import Array, Roi

MAX_WIDTH = 256
"""Of a window, in λF."""
MAX_FITTED = 10_000_000
_FINEST = 0.5
"""Pixels are binned up to this pitch in λF, which still holds all the detail that light has."""
_MARGIN = 4
_DETECTION = 7


@dataclass(frozen=True, eq=False)
class Window:
    """A square of each plane. Arrays are planes × rows × columns, of binned pixels.

    Attributes:
        counts: Above `pedestal`, which is each plane's level at the window's rim.
        valid: False where a pixel is saturated, not a number, an outlier, or off the frame.
        roi: Where the window lies in the frame, in the camera's pixels.
        pitch: A binned pixel in λF.
    """

    counts: Array
    valid: Array
    saturated: Array
    pedestal: Array
    z: Array
    roi: Roi
    pitch: float

    @property
    def size(self) -> int:
        return int(self.counts.shape[-1])

    @property
    def binning(self) -> int:
        return self.roi.height // self.size

    @property
    def axis(self) -> Array:
        """The frame's row and column at the centre of the window's pixel `size // 2`."""
        return np.add(self.roi[:2], self.size // 2 * self.binning + (self.binning - 1) / 2)

    def planes(self, chosen: Array) -> "Window":
        arrays = ("counts", "valid", "saturated", "pedestal", "z")
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})


def spaced(z: Array, most: int) -> Array:
    """The indices of a few planes, from one end of the stack to the other."""
    return np.asarray(np.argsort(z)[np.linspace(0, len(z) - 1, min(most, len(z))).round().astype(int)])


def saturation_level(frames: Array) -> float:
    """The largest value, if it is a converter's last or if several pixels are stuck at it; else infinity."""
    top = float(np.max(frames, where=np.isfinite(frames), initial=frames.dtype.type(0)))
    last_code = any(top == 2**bits - 1 for bits in (8, 10, 12, 14, 16))
    stuck = np.count_nonzero(frames == top)
    return top if last_code or (stuck > 2 and stuck > np.count_nonzero(frames == top - 1)) else np.inf


def _rim(images: Array) -> Array:
    return np.concatenate([images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]], axis=-1)


def _smoothed(frame: Array, width: int) -> tuple[Array, float]:
    """A frame above its background, without hot pixels or fine detail; and the background's roughness."""
    finite = np.isfinite(frame)
    filled = np.where(finite, frame, np.median(frame[finite]) if finite.any() else 0).astype(np.float32)
    neighbours = ndimage.maximum_filter(filled, footprint=[[0, 1, 0], [1, 0, 1], [0, 1, 0]], mode="mirror")
    smooth = ndimage.uniform_filter(np.minimum(filled, neighbours), width)
    rim = _rim(smooth[width // 2 : len(smooth) - width // 2, width // 2 : smooth.shape[1] - width // 2])
    level = np.median(rim)
    return smooth - level, 1.4826 * float(np.median(np.abs(rim - level)))


def find_spot(frames: Array, z: Array, instrument: Instrument) -> Roi | None:
    """The rectangle that the brightest spot lights in any plane, or None if nothing stands out of the noise."""
    width = min(max(round(1.5 / instrument.pitch), 3), min(frames.shape[1:]) // 4) | 1
    lit, total, seen = np.zeros(frames.shape[1:], bool), np.zeros(frames.shape[1:]), False
    for plane in spaced(z, 5):
        smooth, roughness = _smoothed(frames[plane], width)
        peak = float(smooth.max())
        seen |= peak > _DETECTION * roughness
        lit |= smooth > max(4 * roughness, 0.04 * peak)
        total += np.maximum(smooth, 0)
    if not seen:
        return None
    labels = ndimage.label(ndimage.maximum_filter(lit, width))[0]
    rows, columns = ndimage.find_objects(labels)[labels.flat[np.argmax(total * lit)] - 1]
    return Roi(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)


def cut_window(frames: Array, z: Array, instrument: Instrument, spot: Roi) -> Window:
    """The spot with a margin, and at least what defocus alone would light."""
    binning = max(min(int(_FINEST / instrument.pitch), min(frames.shape[1:]) // 16), 1)
    pitch = instrument.pitch * binning
    width = max(1.1 * max(spot.shape) * instrument.pitch, 2 * instrument.blur_radius(z), 16) + 2 * _MARGIN
    size = min(max(ceil(min(width, MAX_WIDTH) / pitch), 16), max(frames.shape[1:]) // binning)
    if len(frames) * size**2 > MAX_FITTED:
        raise InputError(
            f"the spot covers {size} × {size} pixels in each of {len(frames)} planes, past the limit of "
            f"{MAX_FITTED:,} pixels in all; use fewer planes"
        )
    side = size * binning
    top, left = (
        int(np.clip(centre - side // 2, min(length - side, 0), max(length - side, 0)))
        for centre, length in zip(spot.centre, frames.shape[1:], strict=True)
    )
    roi, frame = Roi(top, left, side, side), Roi(0, 0, *frames.shape[1:])
    common = roi.overlap(frame)
    recorded = frames[:, *common.within(frame)]
    level = saturation_level(recorded) if instrument.saturation is None else instrument.saturation
    pixels = np.full((len(frames), side, side), np.nan)
    pixels[:, *common.within(roi)] = recorded
    blocks = pixels.reshape(len(frames), size, binning, size, binning)
    saturated, counts = np.asarray((blocks >= level).any((2, 4))), blocks.sum((2, 4))
    finite = np.isfinite(counts)
    rims = [rim[np.isfinite(rim)] for rim in _rim(counts)]
    pedestal = np.array([np.median(rim) if rim.size else 0.0 for rim in rims])
    counts = np.where(finite, counts - pedestal[:, None, None], 0)
    return Window(counts, finite & ~saturated, saturated, pedestal, z, roi, pitch)
