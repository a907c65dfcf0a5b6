"""The textbook inversions of a known blur."""

import torch
from torch import Tensor

from optibench.core.optics import Blur
from optibench.core.optics.propagation import intensity
from optibench.experiments.attacks.spectra import estimate_levels, roughness

_LEAST_WIENER = 1e-3


def wiener(image: Tensor, blur: Blur) -> Tensor:
    """With the noise and a photo's falling spectrum estimated from the image. What was not seen is taken as black, so
    an image that is cut off within its blur rings, and is smoothed more.
    """
    noise, slope = estimate_levels(image, blur)
    whole = blur.view.overlap(blur.scene.grown(1)) == blur.scene.grown(1)
    penalty = (noise / slope).clamp(min=0 if whole else _LEAST_WIENER)
    return blur.filter(
        image, blur.transfer.conj() / (intensity(blur.transfer) + penalty * roughness(blur)), blur.scene.shape
    )


def richardson_lucy(image: Tensor, blur: Blur, steps: int = 500) -> Tensor:
    """With the true boundary. It stops once it explains the image to within the noise."""
    noise, data = estimate_levels(image, blur)[0].mean(), image.clamp(min=0)
    reached = blur.adjoint(torch.ones_like(image)).clamp(min=1e-3)
    scene = torch.ones_like(reached) * data.mean()
    for _ in range(steps):
        expected = blur(scene)
        if (expected - image).square().mean() <= noise:
            break
        scene = scene * (blur.adjoint(data / expected.clamp(min=1e-4)) / reached).clamp(min=0)
    return scene
