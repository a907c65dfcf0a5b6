"""How like the original an image is."""

from typing import NamedTuple

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from optibench.core.types import Array

_WINDOW = 11


class Fidelity(NamedTuple):
    psnr: float
    ssim: float


def fidelity(original: Array, image: Array) -> Fidelity:
    """PSNR in dB and SSIM of 8-bit sRGB images, SSIM as Wang et al. define it. Too small an image has none."""
    with np.errstate(divide="ignore"):
        psnr = float(peak_signal_noise_ratio(original, image, data_range=255))
    if min(original.shape[:2]) < _WINDOW:
        return Fidelity(psnr, float("nan"))
    ssim = structural_similarity(
        original, image, data_range=255, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    return Fidelity(psnr, float(ssim))
