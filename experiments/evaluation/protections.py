"""Ways to hide a photo that can be computed: a known blur with its noise, and the paper's two baselines."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image
from scipy.optimize import nnls

from optibench.core.lens import Lens
from optibench.core.optics import Blur, Optics, Sensor
from optibench.core.resampling import to_picture, to_planes
from optibench.core.types import Array, Roi
from optibench.experiments.attacks.restoration import Recording
from optibench.experiments.evaluation.cache import digest

_GREY = 0.18
_LEVELS = 8
_CAMERA = Optics(wavelengths=[615e-9, 540e-9, 455e-9], f_number=10, pixel=10.35e-6)
_PIXELS = 9  # of that camera's sensor in a scene pixel


class Protection(Protocol):
    """`margin` is how many pixels it records beyond the scene, and `key` a hash of all that it depends on."""

    @property
    def margin(self) -> int: ...

    @property
    def key(self) -> str: ...

    def record(self, photo: Array, generator: np.random.Generator) -> Recording:
        """Of an 8-bit sRGB photo."""


class Noise(NamedTuple):
    """Each colour's variance on a scene pixel is `floor` plus `slope` times its light, white being 1."""

    floor: Array
    slope: Array

    @classmethod
    def usual(cls) -> "Noise":
        return cls.of_sensor(Sensor(_PIXELS * Sensor.full_well, sqrt(_PIXELS) * Sensor.read_noise), 1.0)

    @classmethod
    def of_sensor(cls, sensor: Sensor, white: float) -> "Noise":
        """Of one that is a scene pixel, and that white fills to this share."""
        electrons = white * sensor.full_well
        return cls(np.full(3, (sensor.read_noise / electrons) ** 2), np.full(3, 1 / electrons))

    @classmethod
    def even(cls, rms: float) -> "Noise":
        return cls(np.full(3, rms**2), np.zeros(3))

    @classmethod
    def of(cls, lights: list[Array], residuals: list[Array]) -> "Noise | None":
        """From what a model leaves of some captures. Second differences and medians pass over what it gets wrong."""

        def curvature(planes: Array) -> Array:  # two pixels apart, since neighbours share sensor pixels
            rows = planes[:, 4:] - 2 * planes[:, 2:-2] + planes[:, :-4]
            return np.asarray(np.abs(rows[..., 4:] - 2 * rows[..., 2:-2] + rows[..., :-4]).reshape(3, -1) / 6)

        levels = np.hstack([light[:, 2:-2, 2:-2].reshape(3, -1) for light in lights]).clip(0)
        if levels.shape[1] < _LEVELS:
            return None
        fits = []
        for level, size in zip(levels, np.hstack(list(map(curvature, residuals))), strict=True):
            parts = np.array_split(level.argsort(), _LEVELS)
            variances = np.array([(1.4826 * np.median(size[part])) ** 2 for part in parts]) + 1e-14
            design = np.array([[1, np.median(level[part])] for part in parts])
            fits.append(nnls(design / variances[:, None], np.ones(_LEVELS))[0])
        return cls(*np.transpose(fits))

    def added_to(self, light: Array, generator: np.random.Generator) -> Array:
        floor, slope = np.array(self, np.float32)[..., None, None]
        return np.asarray(
            light + np.sqrt(floor + slope * light.clip(0)) * generator.standard_normal(light.shape, np.float32)
        )

    @property
    def at_grey(self) -> float:
        """RMS at 18 % grey, as a share of white."""
        return float(np.sqrt(np.mean(self.floor + self.slope * _GREY)))


def blurred(photo: Array, kernel: Array, margin: int = 0, black_beyond: bool = True) -> Array:
    """Linear light, with a margin around the photo. If that is not black beyond its edge, it is mirrored there."""
    beyond = 0 if black_beyond else margin + kernel.shape[-1] // 2
    light = np.pad(to_planes(photo), [(0, 0), *[(beyond, beyond)] * 2], "symmetric")
    view = Roi(beyond, beyond, *photo.shape[:2]).grown(margin)
    return Blur(torch.from_numpy(kernel), (light.shape[1], light.shape[2]), view)(torch.from_numpy(light)).numpy()


@dataclass(frozen=True, eq=False)
class Blurred:
    kernel: Array
    noise: Noise
    margin: int
    black_beyond: ClassVar[bool] = True

    @classmethod
    def defocus(cls, diameter: float, noise: Noise) -> "Blurred":
        """A disc that holds 90 % of its light within so many scene pixels. All of its spill is recorded."""
        rms = diameter / sqrt(0.9) * _CAMERA.pixel / (16 * sqrt(3) * _CAMERA.f_number)
        kernel = _CAMERA.psf(Lens({(2, 0): rms})).numpy()
        return cls(kernel, noise, kernel.shape[-1] // 2)

    @cached_property
    def key(self) -> str:
        return digest(self.kernel, *self.noise, self.margin)

    def record(self, photo: Array, generator: np.random.Generator) -> Recording:
        light = self.noise.added_to(blurred(photo, self.kernel, self.margin, self.black_beyond), generator)
        return Recording(light, Roi(self.margin, self.margin, *photo.shape[:2]), self.kernel, self.black_beyond)


class BlurredInRoom(Blurred):
    """Where a scene goes on beyond its edge."""

    black_beyond = False

    @cached_property
    def key(self) -> str:
        return digest(super().key, "in a room")


@dataclass(frozen=True)
class LowResolution:
    """An 8-bit camera of so many pixels a side, whose picture is enlarged to the scene's size."""

    size: int = 16
    noise: Noise | None = None
    margin = 0

    @property
    def key(self) -> str:
        return digest(self)

    def record(self, photo: Array, generator: np.random.Generator) -> Recording:
        planes = [Image.fromarray(plane) for plane in to_planes(photo)]
        small = np.stack([np.asarray(plane.resize((self.size,) * 2, Image.Resampling.BOX)) for plane in planes])
        small = to_picture(self.noise.added_to(small, generator) if self.noise else small)
        large = np.asarray(Image.fromarray(small).resize(planes[0].size, Image.Resampling.BICUBIC))
        return Recording(to_planes(large), Roi(0, 0, *photo.shape[:2]))
