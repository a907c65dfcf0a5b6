"""What a bench records, and how a raw capture becomes an image. Only developing it needs torch."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from optibench.core import geometry
from optibench.core.types import Array, Roi, Shape


class Frame(NamedTuple):
    pixels: Array
    roi: Roi
    exposure: float


@dataclass(frozen=True, eq=False)
class Psf:
    """The fraction of the light on each pixel of `roi`: channels × rows × columns.

    One that was measured has the bench's `readings` of that moment.
    """

    image: Array
    roi: Roi
    readings: dict[str, Any] = field(default_factory=dict)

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

    `mixing[c, p]` is the signal, above `black[c]`, in colour c when primary p is fully lit. A mono camera takes
    one frame for each primary, and those frames are its colours. `hot` is the row, column and excess of each hot pixel.
    `pedestal` is the part of `black` that no exposure raises.
    """

    exposure: float
    black: Array
    mixing: Array
    bayer: str | None
    hot: Array
    ceiling: float
    pedestal: float = 0.0

    @classmethod
    def plain(cls, white: float, black: float, ceiling: float, exposure: float = np.nan) -> "Response":
        """Three planes whose colours do not mix, with no hot pixel."""
        return cls(exposure, np.full(3, black), white * np.eye(3), None, np.zeros((0, 3)), ceiling, black)

    def at(self, exposure: float) -> "Response":
        longer = exposure / self.exposure
        black, hot = self.pedestal + (self.black - self.pedestal) * longer, self.hot * (1, 1, longer)
        return replace(self, exposure=exposure, black=black, mixing=self.mixing * longer, hot=hot)


class Footprint(NamedTuple):
    """Where a scene lies on the sensor, once it is shifted as its PSF's window is.

    `matrix` maps the scene's pixels to the sensor's, as in `optibench.core.geometry`.
    """

    matrix: Array
    height: int
    width: int

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    @property
    def linear(self) -> Array:
        """The map near the scene's middle, as 2 × 2."""
        return geometry.jacobian(self.matrix, np.divide(self.shape, 2))

    @property
    def scale(self) -> float:
        """Sensor pixels per scene pixel."""
        return geometry.scale_at(self.matrix, np.divide(self.shape, 2))

    def on_sensor(self, margin: int = 0) -> Roi:
        """The sensor's pixels around the scene and so many more of its own pixels."""
        return geometry.bounding(geometry.mapped(self.matrix, geometry.corners(Roi(0, 0, *self.shape).grown(margin))))


def less_hot_pixels(signal: Array, roi: Roi, hot: Array, ceiling: float) -> Array:
    """Take each hot pixel's excess out of (frames of) a region. One that saturates gets a neighbour's value."""
    rows, columns = (hot[:, axis].astype(int) - roi[axis] for axis in (0, 1))
    inside = (rows >= 0) & (rows < roi.height) & (columns >= 0) & (columns < roi.width)
    rows, columns, excess = rows[inside], columns[inside], hot[inside, 2]
    beside = np.where(columns >= 2, columns - 2, np.minimum(columns + 2, roi.width - 1))  # of the same colour
    own = signal[..., rows, columns]
    signal[..., rows, columns] = np.where(
        (own < 0.9 * ceiling) & (excess < 0.5 * ceiling), own - excess, signal[..., rows, beside]
    )
    return signal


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
    def saturated(self) -> float:
        """The share of its pixels that are past the sensor's linear range."""
        return float(np.count_nonzero(self.raw >= int(self.response.ceiling)) / self.raw.size)

    @property
    def view(self) -> Roi:
        """The scene pixels that were recorded within the blur's reach, counted from the scene's first."""
        place = self.footprint
        reach = int(np.ceil(self.margin / place.scale))
        blurred = Roi(0, 0, *place.shape).grown(reach)
        if place.on_sensor(reach).overlap(self.roi) == place.on_sensor(reach):
            return blurred
        seen = geometry.inscribed(geometry.mapped(np.linalg.inv(place.matrix), geometry.corners(self.roi)))
        both = np.vstack([geometry.corners(seen), geometry.corners(Roi(0, 0, *place.shape))])
        return blurred.overlap(geometry.bounding(both))

    def develop(self, view: Roi | None = None) -> Array:
        """Linear light on scene pixels, 1 being the scene's white: [R, G, B] × rows × columns.

        By default it covers the scene alone; `capture.develop(capture.view)` adds the margins.
        """
        import torch

        from optibench.core.optics.warping import warp

        place, roi, response = self.footprint, self.roi, self.response
        view = view or Roi(0, 0, *place.shape)
        raw = less_hot_pixels(self.raw.astype(np.float32), roi, response.hot, response.ceiling)
        masks = site_masks(response.bayer, roi)
        light = torch.from_numpy((raw - response.black[:, None, None].astype(np.float32)) * masks)
        signal = warp(light, roi, place.matrix, view)
        if response.bayer:
            signal /= warp(torch.from_numpy(masks), roi, place.matrix, view).clamp(min=1e-3)
        return np.asarray(np.einsum("pc,cij->pij", np.linalg.inv(response.mixing), signal.numpy()), np.float32)
