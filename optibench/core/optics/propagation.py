"""From a wavefront in a round pupil to the light on each pixel, at one wavelength.

Lengths on the sensor are in units of λF, the wavelength times the f-number. A pupil of N samples across gives
a pattern that repeats every N units, and whose intensity 2N samples describe exactly. From those samples,
integration over the pixels at any pitch is one real matrix for each axis.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from optibench.core.optics.synthesis import Synthesis

MAX_SAMPLES = 3072
_SAMPLE_COUNTS = sorted(base << shift for base in (32, 40, 48, 56) for shift in range(7))  # fast for an FFT
_BATCH_CELLS = 1 << 19  # on a CPU, a batch is cut into pieces whose spectra stay in the cache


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
    return max(2 * half_window, farthest + half_window + 16, 7.5 * typical + 32)


def round_samples(needed: float) -> int:
    return next(samples for samples in _SAMPLE_COUNTS if samples >= needed)


@lru_cache(maxsize=12)
@torch.inference_mode(False)
def _pupil(order: int, samples: int, dtype: torch.dtype, device: torch.device) -> tuple[Synthesis, Tensor]:
    """The grid's modes, and each sample's share of the disc, scaled so that a PSF sums to 1."""
    pitch = 2 / samples
    coordinates = (np.arange(samples) - (samples - 1) / 2) * pitch
    cover = np.clip((1 - np.hypot(coordinates, coordinates[:, None])) / pitch + 0.5, 0, 1)
    amplitude = torch.tensor(cover / np.sqrt(cover.sum()) / (2 * samples), dtype=dtype, device=device)
    return Synthesis(order, coordinates, 1 + pitch / 2, amplitude), amplitude


@lru_cache(maxsize=128)
@torch.inference_mode(False)
def _pixel_matrix(samples: int, pitch: float, size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Pixels × intensity samples: band-limited interpolation, integrated over each pixel."""
    frequencies = np.arange(samples + 1) / samples
    centres = (np.arange(size) - size // 2) * pitch
    spectra = 2 * pitch * np.sinc(frequencies * pitch) * np.exp(-2j * np.pi * np.outer(centres, frequencies))
    return torch.tensor(np.fft.irfft(spectra), dtype=dtype, device=device)


def propagate(phase: Tensor, order: int, samples: int, pitch: float, size: int) -> Tensor:
    """PSFs (batch × size × size) of dense Zernike coefficients in radians (batch × modes)."""
    synthesis, amplitude = _pupil(order, samples, phase.dtype, phase.device)
    pixels = _pixel_matrix(samples, pitch, size, phase.dtype, phase.device)

    def piece(angle: Tensor) -> Tensor:
        field = torch.complex(amplitude * angle.cos(), amplitude * angle.sin())
        light = intensity(torch.fft.fft2(field, s=(2 * samples, 2 * samples)))
        return pixels @ (light @ pixels.T)

    step = max(_BATCH_CELLS // (2 * samples) ** 2, 1) if phase.device.type == "cpu" else len(phase)
    pieces = [piece(angle) for angle in synthesis(phase).split(step)]
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces)
