"""The bench's 4f path: a wavefront in the pupil gives a PSF on the sensor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil, inf, isfinite, pi
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from optibench.core import zernike
from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.optics.propagation import MAX_SAMPLES, full_precision, propagate, round_samples, samples_needed
from optibench.core.optics.pupil import EVEN, Pupil
from optibench.core.optics.wavefront import Rays, Shapes, Wavefront
from optibench.core.spectrum import Spectrum, check_wavelength
from optibench.core.types import Array, Roi

MAX_SIZE = 4096
_SPILL = 1e-3
"""The share of the rays that a fitted window may leave out on each side."""
_FRINGES = 24
"""Room, in λF, that a fitted window leaves around the rays. It holds 99 % of an Airy pattern."""


@lru_cache(maxsize=8)
def _defocus_terms(f_number: float) -> Array:
    """Dense coefficients of the path that one metre of sensor travel adds, without the paraxial shortcut."""
    x, y, project = zernike.projector(20)
    terms = project @ np.sqrt(1 - (x * x + y * y) / (2 * f_number) ** 2)
    terms[0] = 0
    order = zernike.mode_at(int(np.flatnonzero(np.abs(terms) > 1e-6 * np.abs(terms).max())[-1]))[0]
    return np.asarray(terms[: zernike.count(order)])


@dataclass(frozen=True, kw_only=True)
class Optics:
    """A pupil, focused on a sensor. Lengths are in metres.

    Attributes:
        wavelengths: One entry for each channel: a wavelength, or a `Spectrum`.
        f_number: Focal length of the last lens over the pupil's diameter.
        pixel: The pixel pitch. A pixel integrates over its area.
        size: Pixels across the PSF, the axis being at `size // 2`. None sizes it from each lens.
        defocus: How far the sensor stands behind the focus.
        pupil: Its shape and light; by default round and evenly lit.
        source: The diameter of the source's image on the sensor; by default a point.
        square_source: Take the source as a square of the same spread, which is quicker and blurs nearly alike.
        lines: The most wavelengths to sum in a channel; by default as many as its fringes need.
        oversampling: A factor on the pupil sampling, which is chosen from each wavefront's slope.
        device: Where to compute. By default a `Wavefront` stays on its device and a `Lens` goes to the CPU.
    """

    wavelengths: Sequence[float | Spectrum]
    f_number: float
    pixel: float
    size: int | None = None
    defocus: float = 0.0
    pupil: Pupil = EVEN
    source: float = 0.0
    square_source: bool = False
    lines: int | None = None
    oversampling: float = 1.0
    device: torch.device | str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "wavelengths", tuple(np.ravel(np.array(self.wavelengths, object))))
        if not self.wavelengths:
            raise InputError("the optics need at least one wavelength")
        for channel in self.wavelengths:
            if not isinstance(channel, Spectrum):
                check_wavelength(channel)
        if not 0.5 < self.f_number <= 1000:
            raise InputError(f"an f-number of {self.f_number:g} is outside 0.5 to 1000")
        if not 0 < self.pixel < 1e-2:
            raise InputError(f"a pixel of {self.pixel:g} m is outside 0 to 10 mm; check its unit")
        if self.size is not None and not 1 <= self.size <= MAX_SIZE:
            raise InputError(f"a PSF of {self.size} pixels across is outside the limits, 1 to {MAX_SIZE}")
        if not 0 <= self.source < MAX_SIZE * self.pixel:
            raise InputError(f"a source of {self.source:g} m is negative, or wider than any PSF; check its unit")
        if not isfinite(self.defocus) or not 0 < self.oversampling < inf:
            raise InputError("defocus must be finite, and oversampling finite and positive")

    @cached_property
    def spectra(self) -> list[Spectrum]:
        return [c if isinstance(c, Spectrum) else Spectrum.line(c) for c in self.wavelengths]

    def sized(self, size: int | None) -> "Optics":
        return replace(self, size=size)

    @full_precision()
    def psf(self, lens: Shapes, filters: Sequence[Spectrum] = ()) -> Tensor:
        """The fraction of the pupil's light on each pixel: (batch ×) channels × rows × columns.

        One minus a channel's sum is the light that missed the window. `filters`, such as a Bayer sensor's, make each
        channel into one for each filter, of the light that it passes.
        """
        wavefront = self._on_sensor(lens)
        rays = wavefront.rays()
        size = self.size or self._window(rays)
        farthest, typical = 2 * self.f_number * rays.farthest(), 2 * self.f_number * rays.typical()
        path_range = float((rays.path.amax(-1) - rays.path.amin(-1)).max())
        opd = wavefront.opd.reshape(-1, wavefront.opd.shape[-1])

        def monochrome(wavelength: float) -> Tensor:
            samples = self._samples(farthest, typical, size, wavelength)
            phase, unit = opd * (2 * pi / wavelength), wavelength * self.f_number
            source = self.source / unit, self.square_source
            return propagate(phase, wavefront.order, samples, self.pixel / unit, size, self.pupil, *source)

        def channel(spectrum: Spectrum) -> Tensor:
            light: Any = None
            for wavelength, weight in spectrum.samples(path_range, self.lines):
                line = monochrome(wavelength)[:, None]
                if filters or weight != 1:
                    line = (
                        line * line.new_tensor([weight * f.at(wavelength) for f in filters] or [weight])[:, None, None]
                    )
                light = line if light is None else light + line
            return cast(Tensor, light)

        # Rounding in the interpolation can leave a dark pixel a hair below zero.
        psf = torch.cat([channel(spectrum) for spectrum in self.spectra], dim=1).clamp_(min=0)
        return psf.reshape(*wavefront.opd.shape[:-1], *psf.shape[1:])

    def window(self, lens: Shapes, spill: float = _SPILL) -> int:
        """Pixels across a window on the axis that holds all but `spill` of the rays on each side."""
        return self._window(self._on_sensor(lens).rays(), spill)

    def locate(self, lens: Lens | Wavefront, axis: tuple[int, int], spill: float = _SPILL) -> Roi:
        """The square of a sensor, about its centroid, that holds a lens's PSF. `axis` is the axis's pixel."""
        rays = self._on_sensor(lens).rays()
        centroid = rays.slope @ rays.share
        rows, columns = (centroid * 2 * self.f_number / self.pixel).round().int().tolist()
        size = self._window(rays._replace(slope=rays.slope - centroid[:, None]), spill)
        return Roi.around((axis[0] + rows, axis[1] + columns), (size, size))

    def psf_on(
        self, lens: Lens | Wavefront, axis: tuple[float, float], roi: Roi, filters: Sequence[Spectrum] = ()
    ) -> Tensor:
        """The PSF on a square of a sensor's pixels."""
        wavefront = Wavefront.of(lens, self.device)
        offset = wavefront.opd.new_tensor(axis) - wavefront.opd.new_tensor(roi.centre)
        return self.sized(roi.height).psf(wavefront + self.shift(offset), filters)

    def shift(self, pixels: Tensor) -> Wavefront:
        """The tilt that moves a PSF by (batch ×) [rows, columns]."""
        return Wavefront.from_modes([(1, -1), (1, 1)], pixels * (self.pixel / (4 * self.f_number)))

    def travel(self, distance: Tensor) -> Wavefront:
        """The wavefront that stands for moving the sensor away from the lens by (a batch of) distances."""
        return Wavefront(distance[..., None] * torch.from_numpy(_defocus_terms(self.f_number)).to(distance))

    @property
    def defocus_per_metre(self) -> float:
        """The defocus coefficient that one metre of `travel` adds, with its sign."""
        return float(self.travel(torch.ones(())).opd[zernike.DEFOCUS])

    def _on_sensor(self, lens: Shapes) -> Wavefront:
        wavefront = Wavefront.of(lens, self.device)
        if self.defocus:
            return wavefront + self.travel(wavefront.opd.new_tensor(self.defocus))
        return wavefront

    def _window(self, rays: Rays, spill: float = _SPILL) -> int:
        low, high = rays.bounds(spill)
        blur = 2 * self.f_number * float(torch.maximum(-low, high).max()) + self.source / 2
        longest = max(spectrum.centre for spectrum in self.spectra)
        size = 2 * ceil((blur + _FRINGES * longest * self.f_number) / self.pixel)
        if size > MAX_SIZE:
            raise InputError(f"the lens spreads light over {size} pixels, past the limit of {MAX_SIZE}; check its unit")
        return size

    def _samples(self, farthest: float, typical: float, size: int, wavelength: float) -> int:
        unit = wavelength * self.f_number
        half_window = (size * self.pixel + self.source) / 2
        needed = samples_needed(farthest / unit, typical / unit, half_window / unit)
        if needed > MAX_SAMPLES:
            cause = "the lens is too steep; check its unit" if farthest > half_window else "ask for fewer pixels"
            raise InputError(
                f"this PSF needs {needed:.0f} pupil samples across, past the limit of {MAX_SAMPLES}: {cause}"
            )
        return round_samples(min(needed * self.oversampling, MAX_SAMPLES))
