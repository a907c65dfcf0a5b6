"""Inverting the blur of one picture, by any of the attacks that know the PSF."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from optibench.core.errors import InputError
from optibench.core.optics import Blur
from optibench.core.tables import refuse_unknown
from optibench.core.types import Roi
from optibench.experiments.attacks.classical import richardson_lucy, wiener
from optibench.experiments.attacks.least_squares import least_squares
from optibench.experiments.attacks.phase_retrieval import against_blur
from optibench.experiments.attacks.total_variation import total_variation

METHODS: dict[str, Callable[[Tensor, Blur], Tensor]] = {
    "total-variation": total_variation,
    "least-squares": least_squares,
    "wiener": wiener,
    "richardson-lucy": richardson_lucy,
    "raf": partial(against_blur, "raf"),
    "taf": partial(against_blur, "taf"),
    "twf": partial(against_blur, "twf"),
}
BEST = "total-variation"
MAX_PIXELS = 4096 * 4096


def deconvolve(
    image: Tensor, psf: Tensor, scene: Roi | None = None, *, method: str = BEST, black_beyond: bool = True
) -> Tensor:
    """The scene's linear light, from an image of it (channels × rows × columns).

    Args:
        psf: For each channel, or one for all, with its axis at `size // 2`.
        scene: Where the scene lies in the image; by default it is the whole.
        black_beyond: Whether the scene is black beyond its edge, as on a screen. Otherwise it goes on.
    """
    refuse_unknown([method], METHODS, "method")
    view = Roi(0, 0, *image.shape[-2:])
    scene = scene or view
    unknown = scene if black_beyond else view.grown(max(psf.shape[-2:]) // 2)
    if max(view.height * view.width, unknown.height * unknown.width) > MAX_PIXELS:
        raise InputError(f"the picture and its blur are past the limit of {MAX_PIXELS:,} pixels; crop it")
    blur = Blur(psf, unknown.shape, Roi(-unknown.top, -unknown.left, *view.shape))
    return METHODS[method](image, blur)[:, *scene.within(unknown)]


def is_black_beyond(image: Tensor, psf: Tensor) -> bool:
    """Whether a picture that is cropped to its scene fades at its edge, as it does if no light comes from beyond."""
    grey, kernel = image.mean(0), psf.mean(0)
    fading = Blur(kernel / kernel.sum(), (image.shape[1], image.shape[2]))(torch.ones_like(grey))
    inner = (fading > 0.75 * fading.max()) & (fading < 0.95 * fading.max())
    edge = torch.ones_like(inner)
    edge[1:-1, 1:-1] = False
    if not inner.any():
        return True
    return bool(grey[edge].mean() <= grey[inner].mean() * (fading[edge].mean() / fading[inner].mean()).sqrt())
