"""Inverting a known blur with a prior that suits photos: sparse edges, which the colours share, and no negative light.

ADMM splits off three constraints, so that each step is one division of spectra: the blur where it was seen, the
gradient, and the scene's extent. What lies beyond the view is unknown, not periodic.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from optibench.core.optics import Blur
from optibench.core.optics.propagation import intensity
from optibench.experiments.attacks.spectra import estimate_levels, roughness

# These were chosen on six COCO photos, through three lenses at two noise levels.
_STRENGTH, _CHROMA = 1.5, 3.0  # against a Laplace prior's weight; and of a change of hue against one of brightness
_TOE = 0.03  # sRGB magnifies errors in the shadows, so edges cost more there, down to this level of light
_DATA_STEP, _EDGE_STEP, _OVERSHOOT, _REWEIGH = 0.1, 8.0, 1.8, 10
_OPPONENT = torch.tensor([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / torch.tensor([[3], [2], [6]]).sqrt()


def total_variation(image: Tensor, blur: Blur, strength: float = 1.0, steps: int = 40) -> Tensor:
    """`image` is linear light over `blur.view`, channels × rows × columns. The prior's weight is `strength` times one
    that is chosen from the image alone.
    """
    noise, slope = (level.mean() for level in estimate_levels(image, blur))
    stiffness = _EDGE_STEP * strength * noise / slope
    inverse = 1 / (_DATA_STEP * intensity(blur.transfer) + stiffness * (roughness(blur) + 1))
    by_blur, by_rest = _DATA_STEP * blur.transfer.conj() * inverse, stiffness * inverse
    seen, scene = ((slice(None), slice(rows), slice(columns)) for rows, columns in (blur.view.shape, blur.scene.shape))
    gradient, divergence, costs = _differences(image)

    x = image.new_zeros((len(image), *blur.grid))
    x[scene] = blur.adjoint(image) / blur.adjoint(blur(torch.ones_like(x[scene]))).clamp(min=1e-3)
    blurred, edges, light = blur.filter(x, blur.transfer, blur.grid), gradient(x), x
    blurred[seen] = image
    sums = [blurred.clone(), edges.clone(), light.clone()]  # each split variable plus its multiplier
    for step in range(steps):
        pulls = [2 * own - total for own, total in zip((blurred, edges, light), sums, strict=True)]
        spectrum = torch.fft.rfft2(pulls[0]) * by_blur + torch.fft.rfft2(divergence(pulls[1]) + pulls[2]) * by_rest
        x, x_blurred = torch.fft.irfft2(spectrum, blur.grid), torch.fft.irfft2(spectrum * blur.transfer, blur.grid)
        for total, new, own in zip(sums, (x_blurred, gradient(x), x), (blurred, edges, light), strict=True):
            total.add_(new - own, alpha=_OVERSHOOT if step else 1)
        if step % _REWEIGH == 0:
            threshold = _thresholds(x, blur) * (_STRENGTH / _EDGE_STEP * slope.sqrt())
        blurred, light = sums[0].clone(), torch.zeros_like(x)
        blurred[seen].lerp_(image, 1 / (1 + _DATA_STEP))
        light[scene] = sums[2][scene].clamp(min=0)
        left = ((sums[1] / costs).square().sum((0, 1)).sqrt_() - threshold).clamp_(min=0)
        edges = sums[1] * (left / (left + threshold * costs + 1e-20))
    return light[scene]


def _differences(image: Tensor) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor], Tensor]:
    """The gradient of brightness and hue, its adjoint, and what an edge of each costs."""
    colour = len(image) == 3
    basis = (_OPPONENT if colour else torch.eye(len(image))).to(image)

    def gradient(x: Tensor) -> Tensor:
        turned = (basis @ x.flatten(1)).view_as(x)
        return torch.stack([turned.roll(-1, -1), turned.roll(-1, -2)]).sub_(turned)

    def divergence(edges: Tensor) -> Tensor:
        summed = edges[0].roll(1, -1) + edges[1].roll(1, -2) - edges[0] - edges[1]
        return (basis.T @ summed.flatten(1)).view_as(summed)

    return gradient, divergence, image.new_tensor([1, _CHROMA, _CHROMA] if colour else [1.0])[:, None, None]


def _thresholds(x: Tensor, blur: Blur) -> Tensor:
    """The relative cost of an edge at each pixel. The scene's own border is free."""
    height, width = blur.scene.shape
    level = torch.nn.functional.avg_pool2d(x.mean(0, keepdim=True).clamp(min=0), 5, 1, 2)[0] + _TOE
    weight = torch.zeros_like(level)
    weight[: height - 1, : width - 1] = (level[:height, :width].mean() / level[: height - 1, : width - 1]).sqrt()
    return weight
