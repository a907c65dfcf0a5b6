"""Inverting a known blur by least squares, with its true boundary and a penalty on gradients."""

import torch
from torch import Tensor

from optibench.core.optics import Blur
from optibench.core.optics.propagation import intensity
from optibench.experiments.attacks.spectra import estimate_levels, roughness

_FOR_THE_EYE = 3.0  # sRGB magnifies noise in the shadows, so a picture gains from more smoothing than its light does


def least_squares(image: Tensor, blur: Blur, penalty: float | None = None, steps: int = 60) -> Tensor:
    """The scene x that minimises |blur(x) - image|² + penalty · |∇x|², channel by channel.

    `image` is linear light over `blur.view`. By default the penalty is chosen from the image alone.
    """
    weight = _FOR_THE_EYE * torch.div(*estimate_levels(image, blur)) if penalty is None else penalty
    inverse = 1 / (intensity(blur.transfer) + weight * roughness(blur) + 1e-12)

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
