"""The images that `propagate` makes, with their derivatives by every mode at once, for Gauss-Newton fits.

A mode Z changes the pupil's field by i Z times itself if it is a phase, and by Z / 2 times itself if it is a
logarithm of the light. One transform for each mode therefore gives both derivatives of the whole image, where
reverse-mode differentiation would need one pass for each pixel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, exp, pi, sqrt

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from optibench.core import zernike
from optibench.core.optics import propagation
from optibench.core.optics.pupil import EVEN

_KIND = torch.float32, torch.device("cpu")
_CELLS = 1 << 17  # transforms are made in pieces that stay in the cache
_STEP = 1e-3
_SMALL_DISC = 0.03  # a variance; the disc is 0.7 λF across


@dataclass(frozen=True)
class Imager:
    """One wavelength's way from the pupil to `size` × `size` pixels. Lengths are in λF.

    Attributes:
        samples: Of the pupil, across.
        spread: The variance, along one axis, of the source's image.
        sharpness: The share of `spread` that is an evenly lit disc's. The rest is a Gaussian's.
    """

    samples: int
    pitch: float
    size: int
    spread: float = 0.0
    sharpness: float = 1.0

    def modes(self, coefficients: Tensor) -> Tensor:
        """Dense Zernike coefficients (batch × modes) on the pupil's grid."""
        order = zernike.mode_at(coefficients.shape[-1] - 1)[0]
        return propagation._synthesis(order, self.samples, *_KIND)(coefficients.float()).contiguous()

    def fields(self, phase: Tensor, light: Tensor) -> Tensor:
        """The pupil under each of a batch of phases, given the logarithm of its light. Both are dense."""
        amplitude = propagation._amplitude(EVEN, self.samples, *_KIND) * (self.modes(light[None]) / 2).exp()
        angle = self.modes(phase)
        return torch.complex(amplitude * angle.cos(), amplitude * angle.sin())

    def images(self, fields: Tensor) -> Tensor:
        """The light on each pixel, where an evenly lit pupil passes 1."""
        return torch.cat([self._record(propagation.intensity(self._focus(part))) for part in self._pieces(fields)])

    def by_modes(self, field: Tensor, modes: Tensor, lights: int) -> Tensor:
        """One image's derivatives by the phase of each of `modes`, then by the light of the first `lights`."""
        focused = 2j * self._focus(field[None]).conj()
        by_phase, by_light = [], []
        for part in self._pieces(modes):
            product = self._focus(part * field).mul_(focused)
            by_phase.append(self._record_quickly(product.real))
            if lights > 0:
                by_light.append(self._record_quickly(product.imag[:lights] / 2))
            lights -= len(part)
        return torch.cat(by_phase + by_light)

    def by_settings(self, fields: Tensor) -> Tensor:
        """Batch × 3 × rows × columns: derivatives by `spread`, by `sharpness` and by the logarithm of `pitch`."""
        light = propagation.intensity(self._focus(fields))
        more, low, high = _STEP * (0.1 + self.spread), max(self.sharpness - 0.02, 0), min(self.sharpness + 0.02, 1)
        softer, sharper = (replace(self, sharpness=share)._transfer(self._grid) for share in (low, high))
        broader = replace(self, spread=self.spread + more)._transfer(self._grid)
        transfers = [(broader - self._blur) / more, (sharper - softer) / (high - low)]
        blurred = self._convolve(light, self._blur)
        wider, narrower = (self._matrix(self.pitch * exp(sign * _STEP)) for sign in (1, -1))
        by_pitch = (_both_axes(wider, blurred) - _both_axes(narrower, blurred)) / (2 * _STEP)
        by_source = [_both_axes(self._pixels, self._convolve(light, transfer)) for transfer in transfers]
        return torch.stack([*by_source, by_pitch], dim=1)

    def _pieces(self, batch: Tensor) -> Iterator[Tensor]:
        yield from batch.split(max(_CELLS // (2 * self.samples * self._pixels.shape[1]), 1))

    def _focus(self, fields: Tensor) -> Tensor:
        rows = torch.fft.fft(fields, 2 * self.samples).mT[:, self._used]
        focused: Tensor = torch.fft.fft(rows, 2 * self.samples)[..., self._used]
        return focused

    def _record(self, light: Tensor) -> Tensor:
        return _both_axes(self._pixels, self._convolve(light, self._blur) if self.spread else light.contiguous())

    def _record_quickly(self, light: Tensor) -> Tensor:
        """A Gaussian is separable, so it joins the pixels' matrix; and a small disc is much like one."""
        if self.spread * self.sharpness > _SMALL_DISC:
            return self._record(light)
        return _both_axes(self._blurring_pixels, light.contiguous())

    def _convolve(self, light: Tensor, transfer: Tensor) -> Tensor:
        count, grid = light.shape[-1], (self._grid, self._grid)
        blurred: Tensor = torch.fft.irfft2(torch.fft.rfft2(light, grid).mul_(transfer), grid)[..., :count, :count]
        return blurred

    def _transfer(self, count: int) -> Tensor:
        disc = propagation._disc(4 * sqrt(self.spread * self.sharpness), count, *_KIND)
        squared = np.fft.fftfreq(count, 0.5)[:, None] ** 2 + np.fft.rfftfreq(count, 0.5) ** 2
        return disc * torch.from_numpy(np.exp(-2 * pi**2 * self.spread * (1 - self.sharpness) * squared)).float()

    def _matrix(self, pitch: float) -> Tensor:
        whole = propagation._pixel_matrix(self.samples, pitch, self.size, self.samples, *_KIND)[0]
        return whole[:, self._used].contiguous()

    @cached_property
    def _sampling(self) -> tuple[Tensor, slice]:
        return propagation._pixel_matrix(self.samples, self.pitch, self.size, ceil(6 * sqrt(self.spread)), *_KIND)

    @property
    def _pixels(self) -> Tensor:
        return self._sampling[0]

    @property
    def _used(self) -> slice:
        return self._sampling[1]

    @cached_property
    def _grid(self) -> int:
        count: int = self._pixels.shape[1]
        return count if count == 2 * self.samples else int(next_fast_len(count, real=True))

    @cached_property
    def _blurring_pixels(self) -> Tensor:
        rows: Tensor = torch.fft.irfft(torch.fft.rfft(self._pixels, self._grid) * self._blur[0], self._grid)
        return rows[:, : self._pixels.shape[1]].contiguous()

    @cached_property
    def _blur(self) -> Tensor:
        return self._transfer(self._grid)


def _both_axes(pixels: Tensor, light: Tensor) -> Tensor:
    return propagation._multiply(pixels, propagation._multiply(pixels, light).mT)
