"""What an image's own spectrum says of its noise and of its scene."""

import torch
from torch import Tensor

from optibench.core.optics import Blur
from optibench.core.optics.propagation import intensity

_RATIOS = torch.logspace(-8, 0, 65)
_MOST_FREQUENCIES = 8000


def roughness(blur: Blur) -> Tensor:
    """The spectrum of ∇ᵀ∇ on the blur's grid."""
    rows, columns = torch.fft.fftfreq(blur.grid[0])[:, None], torch.fft.rfftfreq(blur.grid[1])
    return (4 * torch.sin(torch.pi * rows) ** 2 + 4 * torch.sin(torch.pi * columns) ** 2).to(blur.transfer.real)


def estimate_levels(image: Tensor, blur: Blur) -> tuple[Tensor, Tensor]:
    """For each channel, the variances of noise and of the scene's gradient under which its spectrum is likeliest."""
    rows, columns = (torch.hann_window(n + 2, periodic=False)[1:-1].sqrt().to(image) for n in image.shape[-2:])
    window = rows[:, None] * columns
    spectrum = intensity(torch.fft.rfft2(image * window, s=blur.grid)).flatten(-2) / window.square().sum()
    signal = (intensity(blur.transfer) / roughness(blur)).flatten(-2)
    some = slice(1, None, spectrum.shape[-1] // _MOST_FREQUENCIES | 1)
    variance = signal[..., None, some] + _RATIOS.to(image)[:, None]
    slopes = (spectrum[..., None, some] / variance).mean(-1).clamp(min=1e-20)
    best = (slopes.log() + variance.log().mean(-1)).argmin(-1, keepdim=True)
    slope = slopes.gather(-1, best)[..., None]
    return slope * _RATIOS.to(image)[best][..., None], slope
