"""Other people's implementations, for tests and benchmarks to compare with."""

import hcipy
import numpy as np

from optibench import Lens
from optibench.core import zernike


def random_lens(order, rms, seed, falloff=1.0):
    orders = np.array([n for n, _ in zernike.modes(order)])
    opd = np.random.default_rng(seed).standard_normal(len(orders)) / np.maximum(orders, 1) ** falloff
    return Lens.from_dense(opd * rms / np.linalg.norm(opd[zernike.SHAPE]))


def relative_l2(found, expected):
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def hcipy_psf(lens, wavelengths, f_number, pixel, size, samples=512, nodes=5):
    """HCIPy's own modes and propagator, integrated over each pixel by a Gauss rule."""
    diameter = 10e-3
    pupil = hcipy.make_pupil_grid(samples, diameter * 1.01)
    aperture = hcipy.evaluate_supersampled(hcipy.make_circular_aperture(diameter), pupil, 8)
    cache = {}
    opd = sum(
        value * hcipy.zernike(n, m, diameter, pupil, radial_cutoff=False, cache=cache)
        for (n, m), value in lens.terms.items()
    )
    offsets, weights = np.polynomial.legendre.leggauss(nodes)
    positions = ((np.arange(size) - size // 2)[:, None] + offsets / 2).ravel() * pixel
    sensor = hcipy.CartesianGrid(hcipy.SeparatedCoords((positions, positions)))
    propagator = hcipy.FraunhoferPropagator(pupil, sensor, f_number * diameter)
    psfs = []
    for wavelength in wavelengths:
        field = hcipy.Wavefront(aperture * np.exp(2j * np.pi * opd / wavelength), wavelength)
        light = np.asarray(propagator(field).intensity).reshape(size, nodes, size, nodes)
        psfs.append(np.einsum("iajb,a,b->ij", light, weights, weights) * (pixel / 2) ** 2)
    return np.array(psfs) / (np.pi * diameter**2 / 4)
