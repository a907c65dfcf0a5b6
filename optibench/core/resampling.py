"""Moving images between pixel grids, one matrix for each axis, and between sRGB and linear light."""

from typing import Any, cast

import numpy as np

from optibench.core.types import Array, T

_TOE = 0.0031308  # below it, sRGB is linear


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


def encode_srgb(linear: T) -> T:
    """Both are from 0 to 1, as arrays or as tensors, whose gradient is finite at black."""
    light: Any = linear
    light = light.clip(0, 1)
    curve = 1.055 * (light.clip(_TOE) ** (1 / 2.4) - _TOE ** (1 / 2.4))
    return cast(T, 12.92 * light.clip(0, _TOE) + curve)


def to_srgb(linear: Array) -> Array:
    """Linear light as 8-bit sRGB, for people and for networks that were trained on photos."""
    return np.asarray(np.rint(encode_srgb(np.asarray(linear)) * 255), np.uint8)


def to_planes(picture: Array) -> Array:
    """An 8-bit sRGB picture, rows × columns × 3, as linear light: 3 × rows × columns."""
    return to_linear(picture).transpose(2, 0, 1)


def to_picture(planes: Array) -> Array:
    """The way back from `to_planes`."""
    return np.ascontiguousarray(to_srgb(planes).transpose(1, 2, 0))
