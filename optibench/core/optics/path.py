"""A bench's light path as it was measured, and the PSFs that it makes with its ghost."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from optibench.core.lens import Lens
from optibench.core.measured import Ghost
from optibench.core.optics.pupil import EVEN, Pupil
from optibench.core.optics.relay import Optics
from optibench.core.spectrum import Spectrum
from optibench.core.types import Roi


@dataclass(frozen=True)
class LightPath:
    """Lengths are metres at the sensor.

    Attributes:
        source: The diameter of the point source's image.
        source_defocus: Where no stage refocuses: the travel that gives the source's wavefront from the screen's.
        reddening: The source's wavelengths, as the sensor sees them, over the typed ones.
    """

    f_number: float
    pupil: Pupil = EVEN
    source: float = 0.0
    source_defocus: float = 0.0
    reddening: float = 1.0
    ghost: Ghost = field(default_factory=Ghost)

    def optics(self, typed: Optics) -> Optics:
        """For a point."""
        return replace(typed, f_number=self.f_number, pupil=self.pupil)

    def source_optics(self, typed: Optics) -> Optics:
        """For the real source."""
        spectra = [Spectrum.table(np.multiply(s.wavelengths, self.reddening), s.values) for s in typed.spectra]
        return replace(self.optics(typed), wavelengths=spectra, source=self.source, defocus=self.source_defocus)


def ghost_spot(ghost: Ghost, optics: Optics, axis: tuple[int, int]) -> tuple[Optics, tuple[float, float], Roi]:
    """The optics that make a ghost, its place on the sensor, and the square that holds it."""
    blurring = replace(optics, defocus=optics.defocus + ghost.defocus)
    row, column = axis[0] + ghost.offset[0], axis[1] + ghost.offset[1]
    return blurring, (row, column), blurring.locate(Lens({}), (round(row), round(column)))


def add_image(onto: Tensor, roi: Roi, image: Tensor, place: Roi) -> Tensor:
    """Add an image of one region of the sensor to that of another, where they overlap."""
    both = roi.overlap(place)
    if np.prod(both.shape):
        onto[..., *both.within(roi)] += image[..., *both.within(place)].to(onto)
    return onto


def with_ghost(
    psf: Tensor, roi: Roi, ghost: Ghost, optics: Optics, framing: Optics, axis: tuple[int, int]
) -> tuple[Tensor, Roi]:
    """A PSF and its ghost, on a window about the same middle that holds both as `framing` would show them."""
    if not ghost.share:
        return psf, roi
    (blurring, place, _), window = ghost_spot(ghost, optics, axis), ghost_spot(ghost, framing, axis)[2]
    apart = max(abs(a - b) for a, b in zip(window.centre, roi.centre, strict=True))
    whole = roi.grown(max(apart + window.height // 4 - roi.height // 2, 0))
    image = add_image(torch.zeros((len(psf), *whole.shape)), whole, (1 - ghost.share) * psf, roi)
    return add_image(image, whole, ghost.share * blurring.psf_on(Lens({}), place, window), window), whole
