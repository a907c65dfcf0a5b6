"""Light moved from one pixel grid to another through a projective map, each pixel collecting over its area."""

import numpy as np
import torch
from torch import Tensor

from optibench.core import geometry
from optibench.core.types import Array, Roi


def pixel_places(matrix: Array, roi: Roi) -> tuple[Tensor, Tensor]:
    """Where a map takes the centre of each pixel of a region: rows, and columns."""
    rows = torch.arange(roi.height, dtype=torch.float64)[:, None] + (roi.top + 0.5)
    columns = torch.arange(roi.width, dtype=torch.float64) + (roi.left + 0.5)
    down, across, depth = ((a * rows + c) + b * columns for a, b, c in matrix.tolist())
    return down / depth, across / depth


def warp(image: Tensor, covers: Roi, backward: Array, roi: Roi) -> Tensor:
    """The mean of `image` over each pixel of `roi`, which `backward` maps onto the image's grid.

    The image (channels × rows × columns) covers the region `covers`, and is black beyond it. A pixel is taken as a
    square on that grid, which is exact unless the grids are turned against each other.
    """
    half = geometry.scale_at(backward, roi.centre) / 2
    sums = torch.nn.functional.pad(image.double().cumsum(-1).cumsum(-2), (1, 0, 1, 0))[None]
    rows, columns = pixel_places(backward, roi)
    size = torch.tensor([covers.width, covers.height], dtype=torch.float64)
    grid = (torch.stack([columns - covers.left, rows - covers.top], -1) * (2 / size) - 1)[None]
    total = torch.zeros((len(image), *roi.shape), dtype=torch.float64)
    for across, down in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        corner = grid + torch.tensor([across, down]) * 2 * half / size
        summed = torch.nn.functional.grid_sample(sums, corner, padding_mode="border", align_corners=True)
        total.add_(summed[0], alpha=across * down)
    return total.div_(4 * half * half).float()


def scene_kernel(psf: Array, scale: float | Array) -> Array:
    """A PSF on sensor pixels as the blur of one scene pixel on the grid of scene pixels.

    `scale` is sensor pixels per scene pixel, or the 2 × 2 map from scene to sensor. The scene pixel emits over its
    area and the grid's cell collects over its own, which makes a triangle along each of the scene's axes.
    """
    backward = np.linalg.inv(scale * np.eye(2) if np.ndim(scale) == 0 else scale)
    offsets = np.stack(np.meshgrid(*(np.arange(n) - n // 2 for n in psf.shape[-2:]), indexing="ij"), -1)
    places = torch.from_numpy(offsets.reshape(-1, 2) @ backward.T)
    half = int(places.abs().max().ceil())
    first = (places + half).floor().clamp(max=2 * half - 1)
    share, size = (places + half - first).float(), 2 * half + 1
    light = torch.as_tensor(psf, dtype=torch.float32).flatten(-2)
    kernel = light.new_zeros((*light.shape[:-1], size * size))
    for down, across in ((0, 0), (0, 1), (1, 0), (1, 1)):
        weight = (share[:, 0] if down else 1 - share[:, 0]) * (share[:, 1] if across else 1 - share[:, 1])
        kernel.index_add_(-1, ((first[:, 0] + down) * size + first[:, 1] + across).long(), light * weight)
    return np.asarray(kernel.unflatten(-1, (size, size)))
