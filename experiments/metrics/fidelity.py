"""How like the original an image is."""

from typing import NamedTuple

import numpy as np
from skimage.metrics import mean_squared_error, structural_similarity

from optibench.core.types import Array

_WINDOW = 11


class Fidelity(NamedTuple):
    psnr: float
    ssim: float


def psnr(original: Array, image: Array) -> float:
    """In dB. No error counts as less than that of rounding to 8 bits, so it is at most 58.9 and means stay finite."""
    return float(10 * np.log10(255**2 / max(mean_squared_error(original, image), 1 / 12)))


def fidelity(original: Array, image: Array) -> Fidelity:
    """PSNR and SSIM of 8-bit sRGB images, SSIM as Wang et al. define it."""
    decibels = psnr(original, image)
    short = [(0, max(_WINDOW - n, 0)) for n in original.shape[:2]]
    original, image = (np.pad(picture, [*short, (0, 0)], "symmetric") for picture in (original, image))
    ssim = structural_similarity(
        original, image, data_range=255, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    return Fidelity(decibels, float(ssim))
