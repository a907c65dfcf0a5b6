"""What a bench records, and how a raw capture becomes an image. All of it needs only NumPy."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optibench.core.resampling import area_matrix
from optibench.core.types import Array, Roi, Shape


class Frame(NamedTuple):
    pixels: Array
    roi: Roi
    exposure: float


@dataclass(frozen=True, eq=False)
class Psf:
    """The fraction of the light on each pixel of `roi`: channels × rows × columns."""

    image: Array
    roi: Roi

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.image, dtype, copy=copy)

    @property
    def reach(self) -> int:
        """Pixels from the middle of the window to its edge."""
        return self.roi.height // 2

    @property
    def lost(self) -> float:
        """The share of the light that falls outside the window, in the worst channel."""
        return max(1 - float(self.image.sum((-2, -1)).min()), 0.0)


@dataclass(frozen=True, eq=False)
class Response:
    """How the camera sees the screen at one exposure.

    `mixing[c, p]` is the signal, above `black`, in colour c when primary p is fully lit. A mono camera takes
    one frame for each primary, and those frames are its colours.
    """

    exposure: float
    black: float
    mixing: Array
    bayer: str | None


class Footprint(NamedTuple):
    """Where a scene lies on the sensor, once it is shifted as its PSF's window is.

    `top` and `left` are the scene's edges, where sensor pixel j spans j to j + 1. `scale` is sensor pixels
    per scene pixel.
    """

    top: float
    left: float
    scale: float
    height: int
    width: int

    @property
    def shape(self) -> Shape:
        return self.height, self.width


def site_masks(bayer: str | None, roi: Roi) -> Array:
    """Which pixels of a region are red, green and blue. On a mono sensor, every pixel is each."""
    if bayer is None:
        return np.ones((3, 1, 1), np.float32)
    rows, columns = np.ogrid[roi.top : roi.top + roi.height, roi.left : roi.left + roi.width]
    colours = np.array(["RGB".index(site) for site in bayer]).reshape(2, 2)[rows % 2, columns % 2]
    return np.asarray(colours == np.arange(3)[:, None, None], np.float32)


@dataclass(frozen=True, eq=False)
class Capture:
    """One scene as the sensor recorded it, margins included.

    Attributes:
        raw: Frames × rows × columns of digital numbers: one Bayer mosaic, or red, green and blue in turn.
        margin: How many sensor pixels the blur reaches beyond the scene.
        lost: The share of the scene's light that the twin expects to miss `roi`.
    """

    raw: Array
    roi: Roi
    footprint: Footprint
    response: Response
    margin: int
    lost: float

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.develop().transpose(1, 2, 0), dtype)

    @property
    def view(self) -> Roi:
        """The scene pixels that were recorded within the blur's reach, counted from the scene's first."""
        place, roi = self.footprint, self.roi
        first = np.ceil((np.array([roi.top, roi.left]) - (place.top, place.left)) / place.scale - 1e-6)
        ends = (roi.top + roi.height - place.top, roi.left + roi.width - place.left)
        counts = np.floor(np.array(ends) / place.scale + 1e-6) - first
        reach = int(np.ceil(self.margin / place.scale))
        blurred = Roi(0, 0, *place.shape).grown(reach)
        return blurred.overlap(Roi(*(int(n) for n in (*first, *counts))))

    def develop(self, view: Roi | None = None) -> Array:
        """Linear light on scene pixels, 1 being the screen's white: [R, G, B] × rows × columns.

        By default it covers the scene alone; `capture.develop(capture.view)` adds the margins.
        """
        place, roi = self.footprint, self.roi
        view = view or Roi(0, 0, *place.shape)
        rows = area_matrix(place.top - roi.top + view.top * place.scale, place.scale, view.height, roi.height)
        columns = area_matrix(place.left - roi.left + view.left * place.scale, place.scale, view.width, roi.width)
        masks = np.broadcast_to(site_masks(self.response.bayer, roi), (3, *roi.shape))
        signal = rows @ ((self.raw - np.float32(self.response.black)) * masks) @ columns.T
        area = rows @ masks @ columns.T if self.response.bayer else place.scale**2
        return np.asarray(np.einsum("pc,cij->pij", np.linalg.inv(self.response.mixing), signal / area), np.float32)
