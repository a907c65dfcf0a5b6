"""How much a condition hides, by the PSF that its scenes really meet."""

from typing import Any

import torch

from optibench.core.optics import blur_diameter
from optibench.core.optics.warping import scene_kernel
from optibench.core.records import Psf


def blur_figures(psf: Psf, scale: float) -> dict[str, Any]:
    """A `Condition`'s `blur` and `core`, from a PSF whose pixels are `scale` to a scene pixel."""
    kernel = torch.from_numpy(scene_kernel(psf.image, scale))
    cores = kernel.sum((1, 2)) / kernel.square().sum((1, 2)).sqrt()
    return {"blur": blur_diameter(kernel[1]), "core": float(cores.min())}
