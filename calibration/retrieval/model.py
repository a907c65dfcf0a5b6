"""A through-focus stack as a function of its unknowns. Phases are in radians, and lengths in λF."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import exp, pi, sqrt

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor

from optibench.calibration.retrieval.window import Window
from optibench.core import zernike
from optibench.core.optics import Wavefront
from optibench.core.optics.derivatives import Imager
from optibench.core.optics.propagation import round_samples, samples_needed
from optibench.core.types import Array

LIGHT_TERMS = zernike.count(4) - 1
SPREAD, SHARPNESS, PIXEL_SCALE, Z_SCALE = range(4)
FLUX, BACKGROUND, SHIFT = 0, 1, slice(2, 4)
TILT_PER_LENGTH = pi / 2
"""Radians of unit-RMS tilt that move the spot by one λF."""

_MAX_SAMPLES = 320
_MOST_CELLS = 1 << 18
_OVERSAMPLING = 1.5


class Grids(Enum):
    """How finely the pupil is sampled. Derivatives only steer a fit, so a coarse grid nearly always does for them."""

    COARSE = auto()
    FINE_IMAGES = auto()
    FINE = auto()


@dataclass(frozen=True, eq=False)
class Unknowns:
    """
    Attributes:
        phase: Dense Zernike coefficients after piston. Tilt counts from the window's axis.
        light: The same for the logarithm of the pupil's intensity.
        settings: The source's `SPREAD` and `SHARPNESS`, as `Imager` takes them; and the logarithms of the true
            pixel and z step over the stated ones.
        ramp: The background's rise across the window, along rows and along columns.
        planes: Each plane's `FLUX`, `BACKGROUND`, and `SHIFT` as a tilt along rows and along columns.
    """

    phase: Array
    light: Array
    settings: Array
    ramp: Array
    planes: Array

    def vector(self) -> Array:
        return np.concatenate([self.phase, self.light, self.settings, self.ramp, self.planes.ravel()])

    def at(self, vector: Array) -> "Unknowns":
        ends = np.cumsum([len(self.phase), len(self.light), len(self.settings), len(self.ramp)])
        phase, light, settings, ramp, planes = np.split(vector, ends)
        return Unknowns(phase, light, settings, ramp, planes.reshape(self.planes.shape))

    def filled(self, value: float) -> "Unknowns":
        return self.at(np.full(len(self.vector()), value))

    def up_to(self, order: int) -> "Unknowns":
        """With modes added or dropped."""
        terms = zernike.count(order) - 1
        return replace(self, phase=np.pad(self.phase, (0, terms))[:terms])


class StackModel:
    """Predicts a window. Its pupil grids suit wavefronts near `start`."""

    def __init__(self, window: Window, defocus: Array, start: Unknowns, grids: Grids) -> None:
        self.window = window
        terms = max(len(start.phase) + 1, len(defocus), LIGHT_TERMS + 1)
        self._defocus = np.pad(defocus, (0, terms - len(defocus)))
        rays = Wavefront(self._phases(start) / pi).rays()
        half = self._imager(start, 0).pitch * window.size / 2 + 2 * sqrt(start.settings[SPREAD])
        most = max(float(bound.abs().max()) for bound in rays.bounds(0.01))
        needed = samples_needed(rays.farthest(), rays.typical(), half)
        coarse = needed if grids is Grids.FINE else max(2 * half, most + half)
        self._coarse = round_samples(min(coarse, _MAX_SAMPLES))
        fine = round_samples(min(_OVERSAMPLING * needed, 3 * _MAX_SAMPLES))
        self._fine = self._coarse if grids is Grids.COARSE else fine
        across = np.linspace(-0.5, 0.5, window.size)
        self._ramps = np.stack(np.meshgrid(across, across, indexing="ij"))

    def spots(self, unknowns: Unknowns) -> Array:
        """Each plane at unit flux, without background."""
        imager = self._imager(unknowns, self._fine)
        return torch.cat([imager.images(fields) for fields in self._fields(imager, unknowns)]).double().numpy()

    def background(self, unknowns: Unknowns) -> Array:
        return np.asarray(unknowns.planes[:, BACKGROUND, None, None] + np.tensordot(unknowns.ramp, self._ramps, 1))

    def counts(self, unknowns: Unknowns, spots: Array) -> Array:
        return np.asarray(unknowns.planes[:, FLUX, None, None] * spots + self.background(unknowns))

    def caught(self, unknowns: Unknowns, counts: Array) -> Array:
        """The share of each plane's light that falls on recorded pixels."""
        x, y, shares = zernike.quadrature(12)
        passed = np.exp(np.r_[0, unknowns.light] @ zernike.basis(4, x, y)) @ shares
        seen = (counts - self.background(unknowns)) * (self.window.valid | self.window.saturated)
        return np.asarray(seen.sum((1, 2)) / (unknowns.planes[:, FLUX] * passed + 1e-300))

    def slopes(self, unknowns: Unknowns, spots: Array, free: Unknowns) -> Iterator[tuple[Tensor, Array]]:
        """For each plane, images and a matrix such that matrix.T @ images is its derivative by each unknown.

        Those by the pupil's light, and by the settings, are left zero if `free` marks none of them.
        """
        imager, terms = self._imager(unknowns, self._coarse), len(unknowns.phase)
        lights = LIGHT_TERMS if free.light.any() else 0
        shapes = np.eye(len(self._defocus))[1 : terms + 1]
        travel = np.abs(self.window.z).max()
        modes = imager.modes(torch.from_numpy(np.vstack([shapes, self._defocus * travel])))
        planes = (
            pair
            for fields in self._fields(imager, unknowns)
            for pair in zip(
                fields,
                imager.by_settings(fields) if free.settings.any() else torch.empty(len(fields), 0, *spots.shape[1:]),
                strict=True,
            )
        )
        flat = torch.from_numpy(np.concatenate([np.ones_like(self._ramps[:1]), self._ramps])).float()
        where = unknowns.at(np.arange(len(unknowns.vector())))
        for plane, (field, settings) in enumerate(planes):
            spot = torch.from_numpy(spots[plane : plane + 1]).float()
            images = torch.cat([imager.by_modes(field, modes, lights), settings, spot, flat])
            own, flux = where.planes[plane], unknowns.planes[plane, FLUX]
            stretch = self.window.z[plane] / travel * exp(unknowns.settings[Z_SCALE])
            columns = np.r_[
                where.phase,
                where.settings[Z_SCALE],
                where.light[:lights],
                where.settings[: len(settings)],
                own[[FLUX, BACKGROUND]],
                where.ramp,
            ]
            chain = np.zeros((len(images), where.planes.max() + 1))
            chain[np.arange(len(images)), columns] = 1
            chain[[0, 1], own[SHIFT]] = 1
            chain[terms] *= stretch
            chain[:-4] *= flux
            yield images.flatten(1), chain

    def _imager(self, unknowns: Unknowns, samples: int) -> Imager:
        spread, sharpness, pixel_scale, _ = unknowns.settings.tolist()
        return Imager(samples, self.window.pitch * exp(pixel_scale), self.window.size, spread, sharpness)

    def _phases(self, unknowns: Unknowns) -> Tensor:
        phases = np.outer(self.window.z * exp(unknowns.settings[Z_SCALE]), self._defocus)
        phases[:, 1 : len(unknowns.phase) + 1] += unknowns.phase
        phases[:, 1:3] += unknowns.planes[:, SHIFT]
        return torch.from_numpy(phases)

    def _fields(self, imager: Imager, unknowns: Unknowns) -> Iterator[Tensor]:
        """A few planes at a time, to bound the memory."""
        for phases in self._phases(unknowns).split(max(_MOST_CELLS // imager.samples**2, 1)):
            yield imager.fields(phases, torch.from_numpy(np.r_[0, unknowns.light]))


def prior(unknowns: Unknowns) -> Array:
    """The precision matrix of a weak belief in zero, which decides only what the data leave open.

    The planes' shifts sum to zero, so that tilt is the spot's mean position.
    """
    sigma = unknowns.filled(np.inf)
    sigma.phase[2:] = [40 / zernike.mode_at(index + 1)[0] ** 2 for index in range(2, len(sigma.phase))]
    sigma.light[:], sigma.settings[:], sigma.planes[:, SHIFT] = 0.3, (100, 3, 0.2, 0.2), 3
    planes = len(unknowns.planes)
    together = np.kron(np.ones((planes, planes)), np.diag([0, 0, 1e8, 1e8]))
    shared = len(sigma.vector()) - len(together)
    return np.asarray(np.diag(sigma.vector() ** -2) + block_diag(np.zeros((shared, shared)), together))


def bounds(unknowns: Unknowns) -> tuple[Array, Array]:
    low, high = unknowns.filled(-np.inf), unknowns.filled(np.inf)
    low.settings[:], high.settings[:] = (0, 0, -0.5, -2), (100, 1, 0.5, 2)
    low.light[:], high.light[:], low.planes[:, FLUX] = -2, 2, 0
    return low.vector(), high.vector()
