"""From one blurred picture and its PSF to the attacker's picture."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from optibench.core.errors import InputError
from optibench.core.files import check_suffix, replacing
from optibench.core.resampling import to_srgb
from optibench.core.types import Array
from optibench.experiments.attacks import deconvolve, is_black_beyond
from optibench.experiments.datasets.pictures import read_floats, read_psf


def attack_picture(
    picture: Path, psf_file: Path, out: Path, method: str, beyond: str = "auto", encoding: str | None = None
) -> dict[str, Any]:
    """A `.npy` result is linear light in the picture's own shape; a `.png` is 8-bit sRGB."""
    check_suffix(out, "the result", ".npy", ".png")
    if out.resolve() in (picture.resolve(), psf_file.resolve()):
        raise InputError(f"{out}: the result would replace an input; choose another name")
    light, shape = read_floats(picture, encoding)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    image, psf = (torch.tensor(array, device=device) for array in (light, read_psf(psf_file, encoding).image))
    if (image == image[0]).all():
        image, psf = image[:1], psf.mean(0, keepdim=True)
    black = is_black_beyond(image, psf) if beyond == "auto" else beyond == "black"
    planes = deconvolve(image, psf, method=method, black_beyond=black).cpu().numpy()
    with replacing(out) as temporary, temporary.open("wb") as file:
        if out.suffix.lower() == ".png":
            Image.fromarray(to_srgb(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))).save(file, "png")
        else:
            np.save(file, _laid_out(planes, shape))
    return {"out": str(out), "method": method, "beyond": "black" if black else "open"}


def _laid_out(planes: Array, shape: tuple[int, ...]) -> Array:
    """As a picture of this shape was stored, but for any alpha channel."""
    if shape[-2:] == planes.shape[1:]:
        return np.broadcast_to(planes[0] if len(shape) == 2 else planes, shape)
    return np.broadcast_to(planes.transpose(1, 2, 0), (*shape[:2], 3 if shape[2] > 2 else 1))
