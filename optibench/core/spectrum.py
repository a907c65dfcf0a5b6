"""The spectrum of a colour channel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.errors import InputError
from optibench.core.types import Array

SHORTEST, LONGEST = 100e-9, 20e-6
_TABLE_POINTS = 257


def check_wavelength(wavelength: float) -> float:
    if not SHORTEST <= wavelength <= LONGEST:
        raise InputError(f"a wavelength of {wavelength:g} m is outside 100 nm to 20 µm; check its unit")
    return wavelength


@dataclass(frozen=True)
class Spectrum:
    """Photons per wavelength interval, linear between the listed wavelengths (metres) and zero outside.

    One wavelength makes a laser line. `source * filter` is the light that passes.
    """

    wavelengths: tuple[float, ...]
    values: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.wavelengths) != len(self.values) or not self.values:
            raise InputError("a spectrum needs one value for each wavelength")
        for wavelength in self.wavelengths:
            check_wavelength(wavelength)
        if np.any(np.diff(self.wavelengths) <= 0):
            raise InputError("a spectrum's wavelengths must rise")
        if not (np.isfinite(self.values).all() and min(self.values) >= 0 and max(self.values) > 0):
            raise InputError("a spectrum's values must be finite, not negative, and not all zero")

    @classmethod
    def table(cls, wavelengths: ArrayLike, values: ArrayLike) -> "Spectrum":
        return cls(tuple(map(float, np.ravel(wavelengths))), tuple(map(float, np.ravel(values))))

    @classmethod
    def line(cls, wavelength: float) -> "Spectrum":
        return cls.table(wavelength, 1.0)

    @classmethod
    def band(cls, centre: float, width: float) -> "Spectrum":
        """A flat band, such as an interference filter's."""
        return cls.table([centre - width / 2, centre + width / 2], [1, 1]) if width else cls.line(centre)

    @classmethod
    def gaussian(cls, centre: float, width: float) -> "Spectrum":
        """A bell with this full width at half maximum, such as an LED's; cut where it falls to 0.2 %."""
        offsets = np.linspace(-1.5, 1.5, 61)
        return cls.table(centre + width * offsets, 16 ** -(offsets**2)) if width else cls.line(centre)

    def __mul__(self, other: "Spectrum") -> "Spectrum":
        low = max(self.wavelengths[0], other.wavelengths[0])
        high = min(self.wavelengths[-1], other.wavelengths[-1])
        if low > high:
            raise InputError("the two spectra do not overlap, so no light passes")
        grid = np.union1d(self.wavelengths, other.wavelengths)
        grid = np.union1d(grid[(low <= grid) & (grid <= high)], np.linspace(low, high, 33))
        return Spectrum.table(grid, self._at(grid) * other._at(grid))

    @property
    def total(self) -> float:
        """The integral of the spectrum, or a line's value."""
        return float(self._measure()[1].sum())

    @property
    def centre(self) -> float:
        wavelengths, weights = self._measure()
        return float(np.average(wavelengths, weights=weights))

    def samples(self, path_range: float, most: int | None = None) -> list[tuple[float, float]]:
        """Wavelengths, and weights that sum to 1, enough for a wavefront of this peak-to-valley (metres).

        They are the Gauss rule of the spectrum in wavenumber. Light from two points of the pupil beats
        `path_range` × the band's width in wavenumber times across the band, and the rule must resolve that.
        """
        if len(self.wavelengths) == 1:
            return [(self.wavelengths[0], 1.0)]
        wavelengths, weights = self._measure()
        low, high = 1 / wavelengths[-1], 1 / wavelengths[0]
        beats = (path_range + 4 * wavelengths[-1]) * (high - low)
        nodes = min(int(1.8 * beats) + 2, int(np.count_nonzero(weights)), most or len(weights))
        t = (2 / wavelengths - low - high) / (high - low)
        root = np.sqrt(weights / weights.sum())
        polynomials = np.linalg.qr(root[:, None] * np.polynomial.chebyshev.chebvander(t, nodes - 1))[0]
        roots, vectors = np.linalg.eigh(polynomials.T @ (t[:, None] * polynomials))
        chosen = 2 / (roots * (high - low) + low + high)
        return list(zip(chosen.tolist(), (vectors[0] ** 2).tolist(), strict=True))

    def at(self, wavelength: float) -> float:
        return float(np.interp(wavelength, self.wavelengths, self.values, left=0, right=0))

    def _at(self, wavelengths: Array) -> Array:
        return np.asarray(np.interp(wavelengths, self.wavelengths, self.values))

    def _measure(self) -> tuple[Array, Array]:
        """The spectrum as many weighted lines."""
        if len(self.wavelengths) == 1:
            return np.array(self.wavelengths), np.array(self.values)
        edges = np.linspace(self.wavelengths[0], self.wavelengths[-1], _TABLE_POINTS)
        edges = np.union1d(edges, self.wavelengths)
        middles = (edges[1:] + edges[:-1]) / 2
        return middles, self._at(middles) * np.diff(edges)
