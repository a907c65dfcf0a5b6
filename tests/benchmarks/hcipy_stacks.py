"""Through-focus stacks made by HCIPy, and their Cramér-Rao bound. Nothing here uses optibench's optics."""

from dataclasses import dataclass
from functools import cache

import hcipy
import numpy as np

MODES = [(n, m) for n in range(1, 9) for m in range(-n, n + 1, 2)]


@cache
def _pupil(samples):
    grid = hcipy.make_pupil_grid(samples, 2.04)
    aperture = np.asarray(hcipy.evaluate_supersampled(hcipy.make_circular_aperture(2), grid, 8))
    known = {}
    modes = np.array([hcipy.zernike(n, m, 2, grid, radial_cutoff=False, cache=known) for n, m in MODES])
    return grid, aperture, modes * (aperture > 0), np.minimum(grid.x**2 + grid.y**2, 1)


def random_wavefront(rms, seed):
    """Metres for each of `MODES`, falling as 1 / n; `rms` leaves tilt aside."""
    opd = np.random.default_rng(seed).standard_normal(len(MODES)) / [n for n, _ in MODES]
    return opd * rms / np.linalg.norm(opd[2:])


@dataclass(frozen=True)
class Setup:
    """An instrument and its camera. Lengths are in metres; light and read noise in electrons.

    The pupil's intensity is exp(-`apodisation` ρ²), and `source` is the diameter of an incoherent disc.
    """

    wavelength: float
    na: float
    index: float
    pixel: float
    step: float
    planes: int = 5
    size: int = 64
    photons: float = 1e5
    background: float = 10.0
    read_noise: float = 2.0
    gain: float = 2.0
    offset: float = 100.0
    apodisation: float = 0.0
    source: float = 0.0

    def _light(self, opd, samples, nodes, derivatives):
        """Planes × (the image, then its derivative by each mode) × rows × columns."""
        grid, aperture, modes, squared = _pupil(samples)
        offsets, weights = np.polynomial.legendre.leggauss(nodes)
        positions = ((np.arange(self.size) - self.size // 2)[:, None] + offsets / 2).ravel() * self.pixel
        sensor = hcipy.CartesianGrid(hcipy.SeparatedCoords((positions, positions)))
        propagator = hcipy.FraunhoferPropagator(grid, sensor, 1 / self.na)
        wavenumber, lit = 2 * np.pi / self.wavelength, np.exp(-self.apodisation * squared)
        scale = (self.pixel / 2) ** 2 / np.sum(aperture * lit * grid.weights)

        def focus(field):
            return np.asarray(propagator(hcipy.Wavefront(hcipy.Field(field, grid), self.wavelength)).electric_field)

        def plane(z, y, x):
            path = opd @ modes + z * np.sqrt(self.index**2 - self.na**2 * squared) + self.na * (x * grid.x + y * grid.y)
            field = aperture * np.sqrt(lit) * np.exp(1j * wavenumber * path)
            focused = focus(field)
            changes = [2 * focus(1j * wavenumber * mode * field) for mode in (modes if derivatives else ())]
            light = (np.array([focused, *changes]) * focused.conj()).real
            return (light.reshape(-1, self.size, nodes, self.size, nodes) @ weights).swapaxes(2, 3) @ weights * scale

        points = [(0.0, 1.0)]
        if self.source:
            rings = zip(*np.polynomial.legendre.leggauss(2), strict=True)
            spokes = np.exp(2j * np.pi * np.arange(8) / 8) * self.source / 2
            points = [(np.sqrt((node + 1) / 2) * spoke, weight / 16) for node, weight in rings for spoke in spokes]
        heights = (np.arange(self.planes) - (self.planes - 1) / 2) * self.step
        return np.array([sum(w * plane(z, np.imag(p), np.real(p)) for p, w in points) for z in heights])

    def psfs(self, opd, samples=256):
        return self._light(opd, samples, 3, derivatives=False)[:, 0]

    def record(self, psfs, seed):
        random = np.random.default_rng([seed, 1])
        electrons = random.poisson(self.photons * psfs + self.background) + random.normal(
            0, self.read_noise, psfs.shape
        )
        return np.round(electrons * self.gain + self.offset).clip(0, 65535).astype(np.uint16)

    def bound(self, opd):
        """The least standard deviation of each mode, if all but one flux and one background were known.

        Read noise enters as that much more background, the usual approximation.
        """
        light = self._light(opd, 128, 2, derivatives=True).swapaxes(0, 1).reshape(len(MODES) + 1, -1)
        variance = self.photons * light[0] + self.background + self.read_noise**2 + 1 / (12 * self.gain**2)
        slopes = np.vstack(
            [light[1:] * self.photons * self.wavelength, light[0] * self.photons, np.ones_like(variance)]
        )
        return np.sqrt(np.diag(np.linalg.inv(slopes / variance @ slopes.T)))[: len(MODES)] * self.wavelength


BENCH = Setup(wavelength=633e-9, na=0.05, index=1.0, pixel=3.45e-6, step=0.8e-3)
DRY = Setup(wavelength=520e-9, na=0.85, index=1.0, pixel=130e-9, step=0.6e-6, planes=7, photons=2e4)
WATER = Setup(wavelength=532e-9, na=1.2, index=1.333, pixel=104e-9, step=0.6e-6, photons=1e6)
