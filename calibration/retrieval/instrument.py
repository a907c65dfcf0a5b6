"""What the user knows of the instrument that recorded a stack."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, isfinite, pi, sqrt

import numpy as np
import torch

from optibench.core.errors import InputError
from optibench.core.optics import Optics
from optibench.core.spectrum import check_wavelength
from optibench.core.types import Array

MAX_SINE = 0.99
PITCHES = 0.02, 4.0
"""The least and the largest pixel, in λF."""


@dataclass(frozen=True, kw_only=True)
class Instrument:
    """Lengths are in metres. `na`, `index`, `pixel` and the planes' positions all belong to one space: the
    sample's in a microscope, the camera's on a bench, where NA is 1 / (2 × f-number).

    Attributes:
        wavelength: In vacuum.
        index: The refractive index of the medium through which the focus moves.
        gain: Counts for each photoelectron; by default estimated from the stack.
        saturation: Counts from which a pixel is left out; by default the level at which the stack is cut off.
    """

    wavelength: float
    na: float
    pixel: float
    index: float = 1.0
    gain: float | None = None
    saturation: float | None = None

    def __post_init__(self) -> None:
        check_wavelength(self.wavelength)
        if not 1 <= self.index <= 4:
            raise InputError(f"a refractive index of {self.index:g} is outside 1 to 4")
        if not 1e-3 <= self.na / self.index <= MAX_SINE:
            raise InputError(
                f"an NA of {self.na:g} is outside 0.001 to {MAX_SINE} times the medium's index, {self.index:g}; "
                "for an immersion objective give the index too"
            )
        if not PITCHES[0] <= self.pitch <= PITCHES[1]:
            raise InputError(
                f"a pixel of {self.pixel * 1e6:g} µm is {self.pitch:.3g} times λ / 2NA, outside {PITCHES[0]} to "
                f"{PITCHES[1]:g}; for a microscope, divide the camera's pitch by the magnification"
            )
        if self.gain is not None and not 0 < self.gain < inf:
            raise InputError(f"a gain of {self.gain:g} counts per photoelectron must be positive and finite")
        if self.saturation is not None and not isfinite(self.saturation):
            raise InputError("the saturation level must be a finite number of counts")

    @property
    def unit(self) -> float:
        """λF, which is λ / 2NA."""
        return self.wavelength / (2 * self.na)

    @property
    def pitch(self) -> float:
        """A pixel in λF."""
        return self.pixel / self.unit

    @property
    def radian(self) -> float:
        """The optical path of one radian of phase."""
        return self.wavelength / (2 * pi)

    @cached_property
    def defocus(self) -> Array:
        """Dense coefficients of the phase that one metre along z adds."""
        inside = self.wavelength / self.index
        optics = Optics(wavelengths=[inside], f_number=self.index / (2 * self.na), pixel=self.pixel)
        return optics.travel(torch.tensor(2 * pi / inside, dtype=torch.float64)).opd.numpy()

    def blur_radius(self, z: Array) -> float:
        """How far from the axis, in λF, the rim's rays meet the farthest plane."""
        return float(np.abs(z).max()) * self.na / sqrt(self.index**2 - self.na**2) / self.unit
