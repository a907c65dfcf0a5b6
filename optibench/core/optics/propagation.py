"""From a wavefront in a pupil to the light on each pixel, at one wavelength.

Lengths on the sensor are in units of λF, the wavelength times the f-number. A pupil of N samples across gives
a pattern that repeats every N units, and whose intensity 2N samples describe exactly. From those samples,
integration over the pixels at any pitch is one real matrix for each axis.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from threading import Lock
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache, cached
from scipy.fft import next_fast_len
from torch import Tensor

from optibench.core.optics.pupil import Pupil
from optibench.core.optics.synthesis import Synthesis
from optibench.core.types import Array

MAX_SAMPLES = 3072
_FAST_LENGTHS = (32, 36, 40, 42, 45, 48, 50, 54, 56, 60)  # few, so that grids are reused, and quick for an FFT
_SAMPLE_COUNTS = sorted(length << doublings for length in _FAST_LENGTHS for doublings in range(7))
_GUARD = 12  # intensity samples; fading over these changes a PSF by under 0.1 %
_BATCH_CELLS = 1 << 19  # on a CPU, a batch is cut into pieces whose spectra stay in the cache


@contextmanager
def full_precision() -> Iterator[None]:
    """Sixteen bits do not hold a phase of many waves, so the optics leave a network's mixed precision."""
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield


class _Intensity(torch.autograd.Function):
    """|field|², without the square root of `abs` or the zero-filled gradients of `real` and `imag`."""

    @staticmethod
    def forward(ctx: Any, field: Tensor) -> Tensor:
        ctx.save_for_backward(field)
        return field.real.square().addcmul_(field.imag, field.imag)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        field: Tensor = ctx.saved_tensors[0]
        return field * (2 * gradient)


def intensity(field: Tensor) -> Tensor:
    result: Tensor = _Intensity.apply(field)
    return result


def samples_needed(farthest: float, typical: float, half_window: float) -> float:
    """Pupil samples across, from where the farthest and the RMS ray land and from the window's half-width.

    The pattern's period must hold the window, so that no light counts twice; it must keep the farthest ray's
    next copy out of the window; and where most of the light is, the phase must move little between samples.
    The last bound keeps pure defocus, the hardest case, within 1 % of a converged PSF.
    """
    return max(2 * half_window, farthest + half_window + 16, 9 * typical + 32)


def round_samples(needed: float) -> int:
    return next(samples for samples in _SAMPLE_COUNTS if samples >= needed)


@cached(LRUCache(768 << 20, getsizeof=lambda synthesis: synthesis.nbytes), lock=Lock())
@torch.inference_mode(False)
def _synthesis(order: int, samples: int, dtype: torch.dtype, device: torch.device) -> Synthesis:
    return Synthesis(order, _coordinates(samples), 1 + 1 / samples, torch.empty(0, dtype=dtype, device=device))


def _coordinates(samples: int) -> Array:
    return (np.arange(samples) - (samples - 1) / 2) * 2 / samples


@cached(LRUCache(128 << 20, getsizeof=lambda amplitude: amplitude.nbytes), lock=Lock())
@torch.inference_mode(False)
def _amplitude(pupil: Pupil, samples: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Each sample's share of the pupil, scaled so that a PSF sums to 1."""
    points = _coordinates(samples) + 1j * _coordinates(samples)[:, None]
    cover, light = np.clip((1 - pupil.radius(points)) * samples / 2 + 0.5, 0, 1), pupil.intensity(points)
    signs = 1 - 2 * (np.arange(samples) % 2)  # moves the axis to the middle of the transform
    amplitude = np.outer(signs, signs) * cover * np.sqrt(light / (cover * light).sum()) / (2 * samples)
    return torch.tensor(amplitude, dtype=dtype, device=device)


def _disc(diameter: float, count: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """The transfer function of an evenly lit disc, on `count` intensity samples across.

    It is summed over strips, each of which is separable. That is exact, and far quicker than a Bessel function.
    """
    strips = ceil(1.2 * diameter) + 6
    angles = (np.arange(strips) + 0.5) * np.pi / (2 * strips)
    rows = np.cos(np.pi * diameter * np.outer(np.fft.fftfreq(count, 0.5), np.cos(angles)))
    columns = np.sinc(diameter * np.outer(np.sin(angles), np.fft.rfftfreq(count, 0.5)))
    first, second = (torch.tensor(a, dtype=dtype, device=device) for a in (rows * np.sin(angles) ** 2, columns))
    return first @ second * (2 / strips)


@cached(LRUCache(256 << 20, getsizeof=lambda pixels: pixels[0].nbytes), lock=Lock())
@torch.inference_mode(False)
def _pixel_matrix(
    samples: int, pitch: float, size: int, margin: int, dtype: torch.dtype, device: torch.device, side: float = 0.0
) -> tuple[Tensor, slice]:
    """Pixels × intensity samples: band-limited interpolation, integrated over each pixel; and which samples.

    Where the period is longer than the window, samples fade out over a guard band, and those beyond are skipped.
    `margin` keeps so many more, for a source's blur to draw on. A square source of `side` is folded in.
    """
    frequencies = torch.arange(samples + 1, dtype=torch.float64) / samples
    centres = (torch.arange(size, dtype=torch.float64) - size // 2) * pitch + samples / 2
    angles = torch.outer(centres, frequencies).frac_().to(dtype).mul_(-2 * np.pi)
    aperture = (2 * pitch * torch.sinc(frequencies * pitch) * torch.sinc(frequencies * side)).to(dtype)
    matrix, used = torch.fft.irfft(torch.complex(aperture * angles.cos(), aperture * angles.sin())), slice(None)
    if (half := ceil((size + 1) * pitch) + margin + _GUARD) < samples:
        used = slice(samples - half, samples + half)
        depth = ((half - torch.arange(-half, half, dtype=dtype).abs()) / _GUARD).clamp(max=1)
        matrix = matrix[:, used] * torch.sin(np.pi / 2 * depth) ** 2
    return matrix.to(device), used


def _multiply(matrix: Tensor, batch: Tensor) -> Tensor:
    """matrix @ batch. On a CPU it runs as a 1 × 1 convolution, for which torch uses oneDNN: on AMD processors
    that is 2.5 times as fast as its BLAS. On CUDA a convolution would round to TF32.
    """
    if batch.is_cpu and torch.backends.mkldnn.is_available():
        return torch.nn.functional.conv2d(batch[:, :, None], matrix[..., None, None])[:, :, 0]
    return matrix @ batch


def propagate(
    phase: Tensor, order: int, samples: int, pitch: float, size: int, pupil: Pupil, source: float, square: bool = False
) -> Tensor:
    """Images (batch × size × size) of a disc of diameter `source`, or of a point, through dense Zernike
    coefficients in radians (batch × modes). With `square`, a square of the same spread stands for the disc.
    """
    synthesis = _synthesis(order, samples, phase.dtype, phase.device)
    amplitude = _amplitude(pupil, samples, phase.dtype, phase.device)
    pixels, used = _pixel_matrix(
        samples, pitch, size, ceil(source), phase.dtype, phase.device, square * source * 0.75**0.5
    )
    count, grid = pixels.shape[1], (next_fast_len(pixels.shape[1], real=True),) * 2
    disc = _disc(source, grid[0], phase.dtype, phase.device) if source and not square else None

    def piece(angle: Tensor) -> Tensor:
        field = torch.complex(amplitude * angle.cos(), amplitude * angle.sin())
        # Rows first, while the padding's rows of zeros are not yet there. Each pair of passes transposes once.
        light = intensity(torch.fft.fft(torch.fft.fft(field, 2 * samples).mT[:, used], 2 * samples)[..., used])
        if disc is not None:
            light = torch.fft.irfft2(torch.fft.rfft2(light, grid) * disc, grid)[..., :count, :count]
        return _multiply(pixels, _multiply(pixels, light).mT)

    step = max(_BATCH_CELLS // (2 * samples) ** 2, 1) if phase.device.type == "cpu" else len(phase)
    pieces = [piece(angle) for angle in synthesis(phase).split(step)]
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces)
