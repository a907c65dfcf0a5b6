"""The shape of a pupil, and the light on it."""

from dataclasses import dataclass

import numpy as np

from optibench.core import zernike
from optibench.core.types import Array


@dataclass(frozen=True)
class Pupil:
    """Points are x + iy on the unit disc.

    Attributes:
        light: The logarithm of the intensity, as dense Zernike coefficients.
        squeeze: Makes it an ellipse within the disc. The short axis is (1 - |s|) / (1 + |s|) of the long one, and
            points along half the angle of s. A stop seen at an angle a has |s| = tan²(a / 2).
    """

    light: tuple[float, ...] = (0.0,)
    squeeze: complex = 0j

    def rounded(self, points: Array) -> Array:
        """Where points lie on the stop itself, which is round."""
        return np.asarray((points + self.squeeze * points.conj()) / (1 - abs(self.squeeze)))

    def radius(self, points: Array) -> Array:
        """1 on the rim."""
        return np.asarray(np.abs(self.rounded(points)))

    def intensity(self, points: Array) -> Array:
        inside = points / np.maximum(np.abs(points), 1)
        order = zernike.mode_at(len(self.light) - 1)[0]
        modes = zernike.basis(order, inside.real, inside.imag)[: len(self.light)]
        return np.asarray(np.exp(np.tensordot(self.light, modes, 1)))


EVEN = Pupil()
