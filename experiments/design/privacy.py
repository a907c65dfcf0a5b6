"""What a lens's PSF is charged for."""

import torch
from torch import Tensor

from optibench.experiments.evaluation.protections import Noise

_LONGEST_PERIOD = 64  # scene pixels; coarser patterns are the scene's layout, which no lens hides
_CORE = 32  # pixels, the radius of the authors' disc


def recoverable(psf: Tensor, scenes: Tensor, noise: Noise) -> Tensor:
    """The share of the scenes' detail that the best linear attacker gets back, from 0 to 1.

    Knowing the PSF and the scenes' power S, and seeing all the light, it recovers |H|²S / (|H|²S + N) of the variance
    at each frequency. That is averaged over colours and over periods from 2 to 64 pixels, each octave counting alike.

    Args:
        psf: Colours × rows × columns.
        scenes: A batch of them, in linear light.
    """
    size, side = scenes.shape[-1], max(psf.shape[-1], scenes.shape[-1])
    power = _rings(torch.fft.rfft2(scenes.detach()).abs().square().mean(0) / size**2)
    radius = _radii(side, psf.device)
    signal = torch.view_as_real(torch.fft.rfft2(psf, (side, side))).square().sum(-1)
    signal = signal * power[:, (radius * size).round().long().clamp(1, size // 2)]
    floor, slope = (psf.new_tensor(part) for part in noise)
    variance = (floor + slope * scenes.detach().mean((0, 2, 3)))[:, None, None] + 1e-12
    weights = ((radius >= 1 / _LONGEST_PERIOD) & (radius <= 0.5)) / radius.clamp(min=1 / side).square()
    weights[:, 0] /= 2  # every other column stands for its mirror image too
    return (signal / (signal + variance) * weights).sum() / (len(psf) * weights.sum())


def core_and_halo(psf: Tensor) -> Tensor:
    """The PSF's norm within the authors' disc, which their code lowers, and beyond it, which their poster does."""
    offsets = torch.arange(psf.shape[-1], device=psf.device) - psf.shape[-1] // 2
    inside = offsets.square() + offsets[:, None].square() <= _CORE**2
    return torch.stack([(psf * inside).norm(), (psf * ~inside).norm()])


def _radii(size: int, device: torch.device) -> Tensor:
    return torch.hypot(torch.fft.fftfreq(size, device=device)[:, None], torch.fft.rfftfreq(size, device=device))


def _rings(power: Tensor) -> Tensor:
    """The mean over directions."""
    ring = (_radii(power.shape[-2], power.device) * power.shape[-2]).round().long().flatten()
    counts = ring.bincount()
    return power.new_zeros(len(power), len(counts)).index_add(1, ring, power.flatten(1)) / counts
