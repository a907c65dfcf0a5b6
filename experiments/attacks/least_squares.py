"""Inverting a known blur by least squares, with its true boundary and a penalty on gradients."""

import torch
from torch import Tensor

from optibench.core.optics import Blur
from optibench.core.optics.propagation import intensity

_PENALTIES = torch.logspace(-8, 0, 65)
_FOR_THE_EYE = 3.0  # sRGB magnifies noise in the shadows, so a picture gains from more smoothing than its light does


def least_squares(image: Tensor, blur: Blur, penalty: float | None = None, steps: int = 60) -> Tensor:
    """The scene x that minimises |blur(x) - image|² + penalty · |∇x|², channel by channel.

    `image` is linear light over `blur.view`. By default the penalty is chosen from the image alone.
    """
    power, roughness = intensity(blur.transfer), _roughness(blur)
    weight = _FOR_THE_EYE * _choose_penalty(image, blur) if penalty is None else penalty
    inverse = 1 / (power + weight * roughness + 1e-12)

    def normal(scene: Tensor) -> Tensor:
        return blur.adjoint(blur(scene)) + weight * _laplacian(scene)

    def dot(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum((-2, -1), keepdim=True)

    # Conjugate gradients. Were the blur periodic, `inverse` would solve the problem at once, so it preconditions.
    residual = blur.adjoint(image)
    scene, direction, before = torch.zeros_like(residual), torch.zeros_like(residual), residual.new_ones(())
    for _ in range(steps):
        guess = blur.filter(residual, inverse, blur.scene.shape)
        now = dot(residual, guess)
        direction = guess + now / before.clamp(min=1e-30) * direction
        change = normal(direction)
        length = now / dot(direction, change).clamp(min=1e-30)
        scene, residual, before = scene + length * direction, residual - length * change, now
    return scene


def _laplacian(scene: Tensor) -> Tensor:
    """∇ᵀ∇, with no difference taken across the scene's edge."""
    pad = torch.nn.functional.pad
    return -pad(scene.diff(dim=-1), (1, 1)).diff(dim=-1) - pad(scene.diff(dim=-2), (0, 0, 1, 1)).diff(dim=-2)


def _roughness(blur: Blur) -> Tensor:
    """The spectrum of ∇ᵀ∇ on the blur's grid."""
    rows, columns = torch.fft.fftfreq(blur.grid[0])[:, None], torch.fft.rfftfreq(blur.grid[1])
    return (4 * torch.sin(torch.pi * rows) ** 2 + 4 * torch.sin(torch.pi * columns) ** 2).to(blur.transfer.real)


def _choose_penalty(image: Tensor, blur: Blur) -> Tensor:
    """For each channel, the ratio of noise to gradient variance under which its spectrum is likeliest."""
    rows, columns = (torch.hann_window(n, periodic=False).sqrt().to(image) for n in image.shape[-2:])
    spectrum = intensity(torch.fft.rfft2(image * rows[:, None] * columns, s=blur.grid)).flatten(-2)[..., 1:]
    signal = (intensity(blur.transfer) / _roughness(blur)).flatten(-2)[..., 1:]
    costs = []
    for penalty in _PENALTIES:
        variance = signal + penalty
        costs.append((spectrum / variance).mean(-1).log() + variance.log().mean(-1))
    return _PENALTIES.to(image)[torch.stack(costs).argmin(0)][..., None, None]
