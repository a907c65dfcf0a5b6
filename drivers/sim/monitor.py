"""The simulated screen: where it stands, and what light its values give."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from optibench.core import geometry
from optibench.core.optics.warping import pixel_places, warp
from optibench.core.settings import BenchSettings
from optibench.core.types import Array, Roi, Shape

_ELECTRONS = np.array([1.8e5, 2.4e5, 1.5e5])  # per second and sensor pixel, for each primary fully lit
_FIELD = 1500  # sensor pixels from the axis, at which vignetting and perspective are stated


@dataclass(frozen=True, eq=False)
class Monitor:
    """Lengths are metres.

    Attributes:
        homography: From screen pixels to sensor pixels counted from the optical axis.
        defocus: How far behind the point source's focus the screen's lies.
        rates: Electrons per second on a sensor pixel, for each primary fully lit.
        glow: The light of black, as a share of white's.
        vignetting: The share of the light that is lost at the edge of the field.
        flicker: The backlight's frequency, and the depth of its swing.
    """

    shape: Shape
    homography: Array
    defocus: float
    rates: Array
    gamma: Array
    glow: float
    vignetting: float
    brightest: Array
    latency: float
    flicker: tuple[float, float]

    @classmethod
    def draw(cls, settings: BenchSettings, longer: float, rng: np.random.Generator) -> "Monitor":
        """It is turned by up to 2°, upside down or not, mirrored or not, and leans by about 3°."""
        width, height = settings.simulation.screen_pixels
        angle, scale = np.radians(rng.uniform(-2, 2) + 180 * rng.integers(2)), settings.screen_scale * longer
        view = np.eye(3)
        view[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]] * np.array(
            [1, rng.choice([-1, 1])]
        )
        view[2, :2] = rng.uniform(-0.004, 0.004, 2) / _FIELD
        middle = np.array([height // 2, width // 2]) + 0.5 + rng.uniform(-10, 10, 2)
        return cls(
            shape=(height, width),
            homography=view @ geometry.similarity(scale, -scale * middle),
            defocus=rng.uniform(-0.8e-3, 0.8e-3),
            rates=_ELECTRONS * 2 ** rng.uniform(-0.5, 0.5),
            gamma=rng.uniform(2.0, 2.5) + rng.uniform(-0.08, 0.08, 3),
            glow=rng.uniform(0.001, 0.002),
            vignetting=rng.uniform(0.1, 0.3),
            brightest=rng.uniform(-200, 200, 2),
            latency=rng.uniform(20e-3, 48e-3),
            flicker=(rng.uniform(120, 400), rng.uniform(0.1, 0.4)),
        )

    def backlight(self, start: float, exposure: float) -> float:
        """Its mean over an exposure."""
        frequency, depth = self.flicker
        return float(1 + depth * np.sinc(frequency * exposure) * np.cos(2 * np.pi * frequency * (start + exposure / 2)))

    def lit(self, plane: Array, axis: Array) -> Roi:
        """The sensor's pixels around the sharp image of all that is not black in one primary."""
        rows, columns = (np.flatnonzero(plane.any(axis=other)).tolist() for other in (1, 0))
        shown = Roi(rows[0], columns[0], rows[-1] + 1 - rows[0], columns[-1] + 1 - columns[0])
        return geometry.bounding(geometry.mapped(self._to_sensor(axis), geometry.corners(shown)))

    def sharp(self, plane: Array, primary: int, axis: Array, roi: Roi) -> Tensor:
        """Electrons per second from one primary's values, were there no blur."""
        backward = np.linalg.inv(self._to_sensor(axis))
        whole = Roi(0, 0, *self.shape)
        seen = geometry.bounding(geometry.mapped(backward, geometry.corners(roi))).grown(1).overlap(whole)
        light = (np.arange(256) / 255) ** self.gamma[primary] * self.rates[primary] * (1 - self.glow)
        image = torch.from_numpy(light[plane[seen.within(whole)]])[None]
        return warp(image, seen, backward, roi)[0] * self._falloff(axis, roi)

    def black(self, axis: Array, roi: Roi) -> Tensor:
        """The light of a black screen, as a share of `rates`. It is too smooth for any lens to blur."""
        rows, columns = pixel_places(np.linalg.inv(self._to_sensor(axis)), roi)
        inside = (rows > 0) & (rows < self.shape[0]) & (columns > 0) & (columns < self.shape[1])
        return self.glow * inside * self._falloff(axis, roi)

    def _to_sensor(self, axis: Array) -> Array:
        return np.asarray(geometry.similarity(1, axis + 0.5) @ self.homography)

    def _falloff(self, axis: Array, roi: Roi) -> Tensor:
        down, across = (
            ((torch.arange(roi.shape[n]) + roi[n] - float(axis[n] + self.brightest[n])) / _FIELD).square()
            for n in (0, 1)
        )
        slope = float((1 - self.vignetting) ** -0.5 - 1)
        return (1 + (down[:, None] + across) * slope).pow(-2)  # as cos⁴
