"""The paper's refractive camera: one piece of glass, and Fresnel propagation to the sensor."""

from math import pi
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from optibench.core import paper, zernike
from optibench.core.errors import InputError
from optibench.core.optics.imaging import Blur
from optibench.core.optics.propagation import full_precision, intensity
from optibench.core.optics.synthesis import Synthesis
from optibench.core.optics.wavefront import Shapes, Wavefront
from optibench.core.resampling import area_matrix

_PADDED = paper.SAMPLES * 3 // 2
_CACHED_ROWS = 128


def _fresnel(field: Tensor, transfer: Tensor) -> Tensor:
    """The transfer function is separable: along rows, then along columns. A CPU takes as many as its cache holds."""
    rows = paper.SAMPLES if field.is_cuda else _CACHED_ROWS
    for _ in range(2):
        turned = torch.empty_like(field)
        for part, place in zip(field.split(rows, -2), turned.split(rows, -1), strict=True):
            place.copy_(torch.fft.ifft(torch.fft.fft(part, _PADDED).mul_(transfer))[..., : paper.SAMPLES].mT)
        field = turned
    return field


class _Sensed(torch.autograd.Function):
    """From optical path to the light on the pixels. Its gradient needs two fields of each colour, and no more."""

    @staticmethod
    def forward(ctx: Any, path: Tensor, *constants: Tensor) -> Tensor:
        focus, per_path, aperture, transfer, bins = ctx.constants = constants
        fields, lights = [], []
        for colour in range(len(focus)):
            angle = torch.addcmul(focus[colour], path, per_path[colour])
            fields.append(torch.complex(angle.cos().mul_(aperture), angle.sin_().mul_(aperture)))
            fields.append(_fresnel(fields[-1], transfer[colour]))
            lights.append(bins @ intensity(fields[-1]) @ bins.T)
        ctx.save_for_backward(*fields)
        return torch.stack(lights, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        _, per_path, _, transfer, bins = ctx.constants
        total = torch.zeros_like(ctx.saved_tensors[0].real)
        for colour, (left, arrived) in enumerate(zip(ctx.saved_tensors[::2], ctx.saved_tensors[1::2], strict=True)):
            weights = bins.T @ (2 * per_path[colour] * gradient[:, colour]) @ bins
            back = _fresnel(arrived * weights, transfer[colour].conj().resolve_conj())
            total.addcmul_(back.imag, left.real).addcmul_(back.real, left.imag, value=-1)
        return total, *[None] * len(ctx.constants)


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
        self._aperture = self._tensor(squared < (paper.SAMPLES // 2 - 1) ** 2)
        self._focus = self._tensor((wavenumbers * sphere + per_path * focus) % (2 * pi))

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
        psf: Tensor = _Sensed.apply(path, self._focus, self._per_path, self._aperture, self._transfer, self._bins)
        return (psf / psf.sum((-2, -1), keepdim=True)).reshape(*wavefront.opd.shape[:-1], *psf.shape[1:])

    def capture(self, scenes: Tensor, psf: Tensor) -> Tensor:
        """The light on the sensor, for scenes in linear light (… × [R, G, B] × rows × columns)."""
        return Blur(psf.flip(-3), (scenes.shape[-2], scenes.shape[-1]))(scenes)

    def _tensor(self, values: np.ndarray) -> Tensor:
        dtype = torch.complex64 if np.iscomplexobj(values) else torch.float32
        return torch.tensor(values, dtype=dtype, device=self.device)
