"""The DMP40 as a thin plate with a free edge, bent locally by 40 electrodes."""

from dataclasses import dataclass

import numpy as np

from optibench.core import zernike
from optibench.core.types import Array

SEGMENTS = 40
RINGS = ((8, 0.0, 2.8e-3), (16, 3.0e-3, 5.0e-3), (16, 5.2e-3, 6.35e-3))
"""Segments, inner radius and outer radius of each ring, scaled off the vendor's drawing."""
GAP = 0.2e-3
RADIUS = 6.35e-3
CLEAR_APERTURE = 11.5e-3
VOLTS = (0.0, 200.0)

_CURVATURE = 1.75  # per metre at full drive: half drive on all segments gives the data sheet's 6.5 µm
_HARMONICS = np.arange(1, 65)


@dataclass(frozen=True)
class Placement:
    """Where the pupil, as the camera sees it, lies on the mirror. Decentre is in pupil radii.

    `stretch` is the `squeeze` of a pupil that sees the mirror at an angle.
    """

    rotation: float = 0.0
    flip: bool = False
    decentre: complex = 0j
    scale: float = 1.0
    stretch: complex = 0j

    def on_mirror(self, pupil: Array) -> Array:
        turned = (pupil + self.stretch * pupil.conj()) * np.exp(-1j * self.rotation)
        return np.asarray(self.scale * (turned.conj() if self.flip else turned) + self.decentre)


def segment_angles(count: int) -> Array:
    """The middle of each segment of a ring, which starts at 12 o'clock and runs counter-clockwise."""
    return -np.pi / 2 - (np.arange(count) + 0.5) * 2 * np.pi / count


def surface(points: Array, poisson: float = 0.3) -> Array:
    """Metres of surface (points × segments) at full drive, at points x + iy in metres. Tilt is kept.

    With lengths in plate radii and u = z conj(s), curvature at s raises the surface at z by

        2πG = ln|z - s| + (1 - ν) / (2 + 2ν) |z|² + (1 - ν) / (3 + ν) (ln|1 - u| - (1 - |z|²) Re(u / (1 - u)))

    As a Fourier series in the angle between z and s, each term integrates over a sector in closed form.
    """
    r = np.maximum(np.abs(points) / RADIUS, 1e-9)[:, None]
    m = _HARMONICS
    turns = np.exp(1j * np.angle(points)[:, None] * m)
    rings = []
    for count, inner, outer in RINGS:
        a, b = max(inner / RADIUS, 1e-9), outer / RADIUS
        width = 2 * np.pi / count - 2 * GAP / (inner + outer)
        c = np.clip(r, a, b)  # the electrode lies nearer the centre than z from a to c, farther from c to b
        mean = np.log(r) * (c**2 - a**2) / 2 + (b**2 * (2 * np.log(b) - 1) - c**2 * (2 * np.log(c) - 1)) / 4
        mean += (1 - poisson) / (2 + 2 * poisson) * r**2 * (b**2 - a**2) / 2
        below, above = np.maximum(r, c), np.minimum(r, c)
        nearer = (c**2 * (c / below) ** m - a**2 * (a / below) ** m) / (m + 2)
        farther = (b**2 * (above / b) ** m - c**2 * (above / c) ** m) / np.where(m == 2, 1, 2 - m)
        farther[:, 1:2] = r**2 * np.log(b / c)
        edge = (1 - poisson) / (3 + poisson) * r**m * (b ** (m + 2) - a ** (m + 2)) / (m + 2)
        radial = -(nearer + farther + edge) / m - (1 - r**2) * edge
        sectors = (2 * np.sin(m * width / 2) / m)[:, None] * np.exp(-1j * np.outer(m, segment_angles(count)))
        rings.append(width * mean + ((radial * turns) @ sectors).real)
    return np.asarray(_CURVATURE * RADIUS**2 / (2 * np.pi) * np.hstack(rings))


def influence(order: int, pupil_diameter: float, placement: Placement, poisson: float = 0.3) -> Array:
    """Optical path at full drive, as dense Zernike coefficients × segments, without piston."""
    x, y, project = zernike.projector(order)
    matrix = 2 * project @ surface(placement.on_mirror(x + 1j * y) * pupil_diameter / 2, poisson)
    matrix[0] = 0
    return np.asarray(matrix)
