"""What a calibration knows of the sensor, the light path and the screen. All of it needs only NumPy."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optibench.core import geometry
from optibench.core.records import Frame, Response, less_hot_pixels
from optibench.core.types import Array, Shape

_BLOCK = 4  # screen pixels that share one factor of the vignetting
VIGNETTING_POWERS = [(down, across) for down in range(5) for across in range(5 - down)]


@dataclass(frozen=True, eq=False)
class SensorModel:
    """Levels are digital numbers.

    Attributes:
        black: The level of a dark frame at the shortest exposure.
        ceiling: The level up to which the response is linear.
        gain: Digital numbers per electron.
        dark_rate: How fast a dark frame rises, per second: dark current and stray light.
        hot: Row, column and further rate of each hot pixel.
    """

    black: float
    ceiling: float
    read_noise: float = 1.0
    gain: float = 1.0
    dark_rate: float = 0.0
    hot: Array = field(default_factory=lambda: np.zeros((0, 3)))

    def signal(self, frame: Frame) -> Array:
        """The light in a frame, as float32."""
        signal = frame.pixels.astype(np.float32) - np.float32(self.black + self.dark_rate * frame.exposure)
        return less_hot_pixels(signal, frame.roi, self.hot * (1, 1, frame.exposure), self.ceiling - self.black)

    def response(self, bayer: str | None) -> Response:
        """For a light of unknown colour: at an exposure of one second, white is 1."""
        black = np.full(3, self.black + self.dark_rate)
        return Response(1.0, black, np.eye(3), bayer, self.hot, self.ceiling, self.black)

    def variance(self, signal: Any) -> Any:
        return self.read_noise**2 + self.gain * signal * (signal > 0)

    def summary(self) -> dict[str, Any]:
        return {
            "black_dn": self.black,
            "gain_dn_per_electron": self.gain,
            "read_noise_electrons": self.read_noise / self.gain,
            "dark_electrons_per_s": self.dark_rate / self.gain,
            "hot_pixels": len(self.hot),
            "linear_to_dn": self.ceiling,
        }


@dataclass(frozen=True)
class Ghost:
    """A copy of the image that never met the mirror, such as from the beam splitter's other face.

    Attributes:
        share: Of all the light.
        offset: Rows and columns from the optical axis.
        defocus: How far the sensor stands from its focus.
    """

    share: float = 0.0
    offset: tuple[float, float] = (0.0, 0.0)
    defocus: float = 0.0


@dataclass(frozen=True, eq=False)
class ScreenModel:
    """How a picture becomes light on the sensor.

    Attributes:
        homography: From screen to sensor pixels, under a wavefront without tilt.
        response: For each primary, its light at each of 256 values, from 0 to 1.
        vignetting: The weight of each of `VIGNETTING_POWERS`, of the sensor's row and column scaled to ±1.
        shape: The screen's rows and columns, as `sensor` is the sensor's.
        dimmest: The least brightness in the field of view, the brightest being 1.
        glow: The light of black, as a share of white's.
        flicker: The backlight's period in seconds, or 0.
        residual: How far the homography misses the dots that it was fitted to, in sensor pixels RMS.
        differences: How the PSF at 3 × 3 points of the field differs from the middle one, as relative L2.
        field: How far from the middle one PSF holds, in sensor pixels.
    """

    homography: Array
    response: Array
    shape: Shape
    sensor: Shape
    vignetting: Array = field(default_factory=lambda: np.eye(len(VIGNETTING_POWERS))[0])
    dimmest: float = 1.0
    glow: float = 0.0
    latency: float = 0.0
    flicker: float = 0.0
    residual: float = 0.0
    differences: Array = field(default_factory=lambda: np.zeros((3, 3)))
    field: float = inf

    @classmethod
    def absent(cls, scale: float, axis: tuple[int, int], sensor: Shape) -> "ScreenModel":
        """For a bench with no screen: a plane square to the sensor, which says only where a physical scene lies."""
        side = 2 * round(2 * max(sensor) / scale)
        homography = geometry.similarity(scale, np.add(axis, 0.5) - scale * side / 2)
        return cls(homography, np.zeros((3, 256)), (side, side), sensor)

    def scale(self, axis: ArrayLike) -> float:
        """Sensor pixels across the screen pixel that is seen at a point of the sensor."""
        return 1 / geometry.scale_at(np.linalg.inv(self.homography), axis)

    def terms(self, on_sensor: Array) -> Array:
        """The polynomials of the vignetting at points of the sensor; beyond its edge, as at the edge."""
        down, across = np.moveaxis(np.clip(2 * on_sensor / self.sensor - 1, -1, 1), -1, 0)
        return np.stack([down**i * across**j for i, j in VIGNETTING_POWERS], -1)

    @cached_property
    def evening(self) -> Array:
        """The factor on each screen pixel's light that makes the camera see an even field."""
        places = np.meshgrid(*(np.arange(0, n, _BLOCK) + _BLOCK / 2 for n in self.shape), indexing="ij")
        brightness = self.terms(geometry.mapped(self.homography, np.stack(places, -1))) @ self.vignetting
        factors = (self.dimmest / np.maximum(brightness, self.dimmest)).astype(np.float32)
        return np.asarray(factors.repeat(_BLOCK, 0).repeat(_BLOCK, 1)[: self.shape[0], : self.shape[1]])

    @cached_property
    def white(self) -> Array:
        """The picture that the camera sees as an even white."""
        return self.values_for(np.stack([self.evening] * 3))

    def values_for(self, light: Array) -> Array:
        """The 8-bit picture (rows × columns × 3) that comes nearest to giving this light (3 × rows × columns)."""
        steps = (self.response[:, 1:] + self.response[:, :-1]) / 2
        return np.stack([np.searchsorted(*pair) for pair in zip(steps, light, strict=True)], -1).astype(np.uint8)

    def summary(self, axis: ArrayLike) -> dict[str, Any]:
        linear = geometry.jacobian(self.homography, geometry.mapped(np.linalg.inv(self.homography), axis))
        values = np.arange(64, 255)
        return {
            "sensor_pixels_per_screen_pixel": self.scale(axis),
            "rotation_deg": float(np.degrees(np.arctan2(*linear[:, 1]))),
            "mirrored": bool(np.linalg.det(linear) < 0),
            "homography_residual_pixels": self.residual,
            "gamma": [float(np.polyfit(np.log(values), np.log(light[values]), 1)[0]) for light in self.response],
            "black_level": self.glow,
            "vignetting": 1 - self.dimmest,
            "latency_ms": self.latency * 1e3,
            "flicker_hz": 1 / self.flicker if self.flicker else None,
            "psf_differences": self.differences.tolist(),
            "one_psf_holds_pixels": None if self.field == inf else self.field,
        }
