"""A frame as a live view shows it: no more pixels than the screen has, and what can be read off them."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from optibench.core.devices import CameraInfo
from optibench.core.records import Frame
from optibench.core.types import Array, Roi, Shape

MARK = 255
"""The value of a saturated pixel in a picture."""
BINS = 128
_COARSE, _FINE = 96, 256  # samples across: to find the spot, and at most to measure it
_ABOVE_NOISE, _OF_PEAK = 6, 0.01  # where a spot ends
_CANDIDATES = 4
_LONE_PIXEL = 0.8  # one that holds so much of a spot's light is a hot pixel
_DARKEST, _HIGHEST_BLACK = 0.01, 0.06  # the quantile that is drawn black, and the share of the range that it may reach


class Framing(NamedTuple):
    """`visible` is the part of the sensor that is in view, on `size` pixels of the screen."""

    size: Shape = (600, 800)
    visible: Roi | None = None
    log: bool = True


class Spot(NamedTuple):
    """The brightest patch. `centre` is a row and column of the sensor, and `radius` is RMS.

    `sharpness` is 100,000 ΣI² / (ΣI)², which no exposure changes and every aberration lowers.
    """

    centre: tuple[float, float]
    radius: float
    sharpness: float


class Glance(NamedTuple):
    """Each pixel of `picture` is the brightest of those that it covers, so that no spot and no saturation is lost.

    Attributes:
        place: The sensor's pixels that the picture covers.
        level: The brightest pixel's share of the linear range.
        histogram: Pixels in each of `BINS` parts of the range. The dark ones of a large frame are sampled.
        contrast: In place of the spot, for a frame that is lit all over: its deviation in per cent of its mean.
    """

    picture: Array
    place: Roi
    roi: Roi
    exposure: float
    level: float
    saturated: int
    histogram: Array
    spot: Spot | None
    contrast: float | None


def glance(frame: Frame, camera: CameraInfo, ceiling: float, framing: Framing, of_spot: bool = True) -> Glance:
    pixels, roi = frame.pixels, frame.roi
    step = _step(roi.shape, framing.size)
    overview = _brightest(pixels, step)
    further = _step(overview.shape, (_COARSE, _COARSE))
    coarse = _brightest(overview, further)

    sample, stride = _sampled(pixels)
    levels = np.bincount(sample.ravel(), minlength=camera.full_scale + 1)
    black = min(int(np.searchsorted(levels.cumsum(), _DARKEST * sample.size)), int(_HIGHEST_BLACK * ceiling))
    spot, lit = _spot(frame, coarse, step * further) if of_spot else (None, pixels[:0])
    levels *= stride**2
    for bright in (lit, coarse):  # which the sample may have missed
        levels = np.maximum(levels, np.bincount(bright.ravel(), minlength=len(levels)))

    place, shown = (framing.visible or roi).overlap(roi), overview
    if place == roi or not min(place.shape):
        place = roi
    else:
        shown = _brightest(pixels[place.within(roi)], step := _step(place.shape, framing.size))
    peak = int(coarse.max())
    return Glance(
        picture=_tones(len(levels), black, ceil(ceiling), framing.log).take(shown, mode="clip"),
        place=Roi(place.top, place.left, shown.shape[0] * step, shown.shape[1] * step),
        roi=roi,
        exposure=frame.exposure,
        level=max(peak - black, 0) / (ceiling - black),
        saturated=int(np.count_nonzero(pixels >= ceil(ceiling))) if peak >= ceiling else 0,
        histogram=levels.reshape(BINS, -1).sum(1),
        spot=spot,
        contrast=None if of_spot else float(100 * sample.std() / max(sample.mean() - black, 1)),
    )


def _step(shape: tuple[int, ...], most: Shape) -> int:
    return max(ceil(count / max(room, 1)) for count, room in zip(shape, most, strict=True))


def _brightest(pixels: Array, step: int) -> Array:
    """Of each square of `step` pixels. Strided maxima are ten times as fast as one over a reshaped axis."""
    for _ in range(2 * (step > 1)):
        most = pixels[::step].copy("K")
        for part in (pixels[offset::step] for offset in range(1, step)):
            np.maximum(most[: len(part)], part, out=most[: len(part)])
        pixels = most.T
    return pixels


def _sampled(pixels: Array) -> tuple[Array, int]:
    """The stride is odd, so that it meets every colour of a mosaic."""
    stride = _step(pixels.shape, (_FINE, _FINE)) | 1
    return pixels[::stride, ::stride], stride


@lru_cache(maxsize=16)
def _tones(count: int, black: int, ceiling: int, log: bool) -> Array:
    light = np.maximum(np.arange(count) - black, 0)
    share = np.log1p(light / 4) / np.log1p((ceiling - black) / 4) if log else light / (ceiling - black)
    return np.where(np.arange(count) >= ceiling, MARK, np.minimum(share, 1) * (MARK - 1)).astype(np.uint8)


def _spot(frame: Frame, coarse: Array, cell: int) -> tuple[Spot | None, Array]:
    """And the pixels that it was measured on. The background is that of the frame's edge."""
    pixels = frame.pixels
    edge = np.sort(np.concatenate([pixels[0], pixels[-1], pixels[::3, 0], pixels[::3, -1]]))
    middle = edge[len(edge) // 6 : -(len(edge) // 6) or None]
    background, noise = float(middle.mean()), max(float(middle[-1] - middle[0]) / 2, 0.5)
    above = coarse - np.float32(background)
    labels, _ = ndimage.label(above > max(_ABOVE_NOISE * noise, _OF_PEAK * above.max()), np.ones((3, 3)))
    patches = ndimage.find_objects(labels)
    for label in np.argsort(-np.bincount(labels.ravel(), above.ravel())[1:])[:_CANDIDATES]:
        down, across = (slice(part.start * cell, part.stop * cell) for part in patches[label])
        lit, stride = _sampled(pixels[down, across])
        light = lit - np.float32(background)
        if 0 < light.max() <= _LONE_PIXEL * (flux := float(light.sum())):
            break
    else:
        return None, pixels[:0]
    centre, spread = [], 0.0
    for axis in (0, 1):
        shares = light.sum(1 - axis) / flux
        places = np.arange(len(shares)) * stride
        centre.append(float(shares @ places) + (down, across)[axis].start + frame.roi[axis])
        spread += float(shares @ (places - shares @ places) ** 2)
    power = max(float(np.square(light).sum()) - light.size * noise**2, 0)
    return Spot((centre[0], centre[1]), max(spread, 0) ** 0.5, 1e5 * power / (flux * stride) ** 2), lit
