"""The paper's refractive camera: one piece of glass, and Fresnel propagation to the sensor."""

from math import pi

import numpy as np
import torch
from torch import Tensor

from optibench.core import paper, zernike
from optibench.core.errors import InputError
from optibench.core.optics.imaging import Blur
from optibench.core.optics.propagation import full_precision, intensity
from optibench.core.optics.synthesis import Synthesis
from optibench.core.optics.wavefront import Shapes, Wavefront
from optibench.core.resampling import area_matrix

_PADDED = paper.SAMPLES * 3 // 2


class PaperCamera:
    """The authors' optics, on their grid.

    A lens is given as everywhere else: optical path at 550 nm, apart from the term that focuses. The camera
    turns it back into glass, so its dispersion is modelled. Unlike the authors' code, it does not mask the
    PSF, blurs red at 640 nm, convolves linear light, and gives each image independently of its batch.
    """

    wavelengths = paper.WAVELENGTHS

    def __init__(self, device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self._syntheses: dict[int, Synthesis] = {}
        self._coordinates = np.linspace(-1, 1, paper.SAMPLES)
        wavenumbers = 2 * pi / np.array(paper.WAVELENGTHS)[:, None, None]
        per_path = wavenumbers * (np.array(paper.INDICES)[:, None, None] - 1) / (paper.INDEX - 1)

        # The source's sphere and the focusing term span millions of radians, so they are summed in float64.
        offsets = np.arange(paper.SAMPLES) - paper.SAMPLES // 2
        squared = offsets**2 + offsets[:, None] ** 2
        sphere = np.sqrt(paper.SAMPLE_PITCH**2 * squared + paper.SOURCE_DISTANCE**2)
        x, y = np.meshgrid(self._coordinates, self._coordinates)
        focus = paper.FOCUS_PATH * zernike.basis(2, x, y)[zernike.DEFOCUS] * (np.hypot(x, y) <= 1)
        aperture = squared < (paper.SAMPLES // 2 - 1) ** 2
        self._focused = self._tensor(aperture * np.exp(1j * (wavenumbers * sphere + per_path * focus)))

        frequencies = np.fft.fftfreq(_PADDED, paper.SAMPLE_PITCH)
        self._transfer = self._tensor(np.exp(-2j * pi**2 * paper.SENSOR_DISTANCE * frequencies**2 / wavenumbers))
        self._per_path = self._tensor(per_path)
        self._bins = self._tensor(area_matrix(0, paper.SAMPLES / paper.SIZE, paper.SIZE, paper.SAMPLES))

    @full_precision()
    def psf(self, lens: Shapes, height_noise: float = 0.0, generator: torch.Generator | None = None) -> Tensor:
        """(Batch ×) [460, 550, 640 nm] × 256 × 256, each channel summing to 1, the axis at (127.5, 127.5).

        `height_noise` is the half-width in metres of a uniform error on each sample of the glass. The
        authors train with 20 nm.
        """
        wavefront = Wavefront.of(lens, self.device)
        if 2 * paper.F_NUMBER * wavefront.rays().typical() > paper.SIZE * paper.PIXEL / 4:
            raise InputError("the lens is too steep for the paper's camera, whose sensor it overfills; check its unit")
        if wavefront.order not in self._syntheses:
            self._syntheses[wavefront.order] = Synthesis(wavefront.order, self._coordinates, 1.0, self._bins)
        path = self._syntheses[wavefront.order](wavefront.opd.float().reshape(-1, wavefront.opd.shape[-1]))
        if height_noise:
            uniform = torch.rand(path.shape, generator=generator, device=self.device)
            path = path + (2 * uniform - 1) * height_noise * (paper.INDEX - 1)
        angle = path[:, None] * self._per_path
        field = self._focused * torch.complex(angle.cos(), angle.sin())
        for _ in range(2):  # the transfer function is separable: along rows, then along columns
            field = torch.fft.ifft(torch.fft.fft(field, _PADDED) * self._transfer)[..., : paper.SAMPLES].mT
        psf = self._bins @ intensity(field) @ self._bins.T
        return (psf / psf.sum((-2, -1), keepdim=True)).reshape(*wavefront.opd.shape[:-1], *psf.shape[1:])

    def capture(self, scenes: Tensor, psf: Tensor) -> Tensor:
        """The light on the sensor, for scenes in linear light (… × [R, G, B] × rows × columns)."""
        return Blur(psf.flip(-3), (scenes.shape[-2], scenes.shape[-1]))(scenes)

    def _tensor(self, values: np.ndarray) -> Tensor:
        dtype = torch.complex64 if np.iscomplexobj(values) else torch.float32
        return torch.tensor(values, dtype=dtype, device=self.device)
