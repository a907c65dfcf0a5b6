"""Plane projective maps between pixel grids. A point is (row, column), and pixel j spans j to j + 1."""

from math import ceil, floor

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.types import Array, Roi


def similarity(scale: float, shift: ArrayLike) -> Array:
    """The 3 × 3 map that scales, and then shifts."""
    matrix = np.diag([scale, scale, 1.0])
    matrix[:2, 2] = shift
    return matrix


def mapped(matrix: Array, points: ArrayLike) -> Array:
    """… × [row, column] in, and out."""
    projected = np.asarray(points, float) @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(projected[..., :2] / projected[..., 2:])


def jacobian(matrix: Array, point: ArrayLike) -> Array:
    """The linear map that a projective one is near a point."""
    at, step = np.asarray(point, float), np.eye(2) / 2
    return np.asarray((mapped(matrix, at + step) - mapped(matrix, at - step)).T)


def scale_at(matrix: Array, point: ArrayLike) -> float:
    return float(np.sqrt(abs(np.linalg.det(jacobian(matrix, point)))))


def corners(roi: Roi) -> Array:
    return np.array([[roi.top + down, roi.left + across] for down in (0, roi.height) for across in (0, roi.width)])


def bounding(points: Array) -> Roi:
    """The least rectangle of pixels that holds the points."""
    top, left = (floor(low + 1e-6) for low in points.min(0))
    bottom, right = (ceil(high - 1e-6) for high in points.max(0))
    return Roi(top, left, bottom - top, right - left)


def inscribed(quadrilateral: Array) -> Roi:
    """A rectangle of pixels within four corners that are nearly square to the grid."""
    _, first, last, _ = np.sort(quadrilateral, axis=0)
    top, left = (ceil(low - 1e-6) for low in first)
    bottom, right = (floor(high + 1e-6) for high in last)
    return Roi(top, left, max(bottom - top, 0), max(right - left, 0))
