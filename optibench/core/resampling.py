"""Moving images between pixel grids, one matrix for each axis, and between sRGB and linear light."""

import numpy as np

from optibench.core.types import Array


def area_matrix(start: float, step: float, count: int, cells: int) -> Array:
    """How much of each of `cells` unit cells lies in each of `count` intervals of length `step`.

    Cell j spans j to j + 1, and the first interval begins at `start`. The result is intervals × cells.
    """
    edges = start + step * np.arange(count + 1)
    covered = np.clip(edges[:, None] - np.arange(cells), 0, 1)
    return np.diff(covered, axis=0).astype(np.float32)


def decode_srgb(levels: Array) -> Array:
    """Both are from 0 to 1."""
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def to_linear(image: Array) -> Array:
    """8-bit sRGB as linear light from 0 to 1."""
    return np.asarray(decode_srgb(np.arange(256) / 255).astype(np.float32)[image])


def to_srgb(linear: Array) -> Array:
    """Linear light as 8-bit sRGB, for people and for networks that were trained on photos."""
    light = np.clip(linear, 0, 1)
    encoded = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(encoded * 255), np.uint8)


def to_planes(picture: Array) -> Array:
    """An 8-bit sRGB picture, rows × columns × 3, as linear light: 3 × rows × columns."""
    return to_linear(picture).transpose(2, 0, 1)


def to_picture(planes: Array) -> Array:
    """The way back from `to_planes`."""
    return np.ascontiguousarray(to_srgb(planes).transpose(1, 2, 0))
