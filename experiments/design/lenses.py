"""The lenses that can be learned. Each gives its PSF on scene pixels, in red, green and blue."""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import sqrt

import torch
from torch import Tensor, nn

from optibench.core import paper, zernike
from optibench.core.errors import InputError
from optibench.core.lens import Lens, orders
from optibench.core.lens.reading import Scale
from optibench.core.optics import PaperCamera, Wavefront
from optibench.core.optics.path import add_image, ghost_spot
from optibench.core.optics.warping import scene_kernel
from optibench.core.twin import WHITE, Twin
from optibench.core.types import Roi
from optibench.experiments.evaluation.protections import Noise

_GLASS = 1e-6 * (paper.INDEX - 1)  # metres of optical path in a micrometre of it
_START_FOCUS, _THICKEST, _ROUGHNESS = -22.0, 1.0, 20e-9  # the authors': µm of glass, µm of glass, and metres
_START_DEFOCUS = 1e-6  # at the focus, no gradient says which way to blur
_RESERVE = 0.9  # of each segment's reach; the rest cancels creep and drift
_ERROR_ORDER, _LINES = 6, 2


class Learned(nn.Module, ABC):
    """In training, each PSF has the errors of the real thing, drawn anew."""

    noise: Noise

    @abstractmethod
    def psf(self) -> Tensor: ...

    @abstractmethod
    def lens(self, name: str) -> Lens: ...


def _limited(values: Tensor, limits: Tensor) -> Tensor:
    """As the authors do after each step. A gradient still reaches a value that stands at its limit."""
    with torch.no_grad():
        return values.clamp_(-limits, limits)


class Glass(Learned):
    """The paper's: micrometres of glass, from Noll's fourth term on, less what focuses."""

    limits: Tensor

    def __init__(self, terms: int, start: Lens | None, device: torch.device) -> None:
        super().__init__()
        self.noise, self._camera, self._modes = (
            Noise.usual(),
            PaperCamera(device),
            orders.modes_of(range(4, terms + 1), "noll"),
        )
        start = start or Lens({(2, 0): _START_FOCUS * _GLASS - paper.FOCUS_PATH})
        if Lens({mode: opd for mode, opd in start.terms.items() if mode not in self._modes}).rms:
            raise InputError(f"the lens {start.name!r} has terms beyond Noll's first {terms}; raise `terms`")
        self.thickness = nn.Parameter(torch.tensor([start.terms.get(mode, 0.0) / _GLASS for mode in self._modes]))
        limits = self.thickness.detach().abs().clamp(min=_THICKEST)
        self.register_buffer("limits", limits.index_fill(0, torch.tensor(0), torch.inf))

    def psf(self) -> Tensor:
        wavefront = Wavefront.from_modes(self._modes, _limited(self.thickness, self.limits) * _GLASS)
        return self._camera.psf(wavefront, _ROUGHNESS * self.training).flip(0)

    def lens(self, name: str) -> Lens:
        opd = (_limited(self.thickness, self.limits).double() * _GLASS).tolist()
        return Lens(dict(zip(self._modes, opd, strict=True)), name, Scale(paper.PIXEL, paper.F_NUMBER))


class Mirror(Learned):
    """The drives of a twin's 40 segments, with its aberration, its ghost, its sensor and its stated error."""

    limits: Tensor

    def __init__(self, twin: Twin, scale: float | None, start: Lens | None) -> None:
        super().__init__()
        start, made = start or Lens({(2, 0): _START_DEFOCUS}), twin.calibration
        scale = twin.scale_for(start, scale, 2 if made and made.spot.bayer else 1)
        self._mirror, self._error = twin.mirror, made.verdict.error_nm * 1e-9 if made else 0.0
        self._scale = Scale(scale * twin.settings.camera.pixel, twin.path.f_number)
        self.noise, pixel = Noise.of_sensor(twin.scene_sensor(scale), WHITE), self._scale.scene_pixel
        # A scene pixel shines over its area, as a square source of its own size does.
        self._optics = replace(
            twin.optics("screen"), pixel=pixel, lines=_LINES, source=pixel * sqrt(4 / 3), square_source=True
        )
        self._ghost, self._share = _ghost_kernel(twin, scale), twin.path.ghost.share
        self.drive = nn.Parameter(torch.tensor(twin.mirror.drive_of(twin.fit(start, scale=scale).used.volts)).float())
        reach = torch.tensor(_RESERVE * twin.mirror.hysteresis.reach).float()
        self.register_buffer("limits", torch.maximum(reach, self.drive.detach().abs()))

    def psf(self) -> Tensor:
        opd, first = self._mirror.wavefront(_limited(self.drive, self.limits)).opd, zernike.SHAPE.start
        wavefront = Wavefront(torch.cat([opd.new_zeros(first), opd[first:]]))
        centroid = (rays := wavefront.rays()).slope @ rays.share  # which the tilt arms bring to the axis
        wavefront += Wavefront.from_modes([(1, -1), (1, 1)], -centroid / 2)
        if self.training:
            error = torch.randn(zernike.count(_ERROR_ORDER), device=opd.device)
            wavefront += Wavefront(error * self._error / sqrt(len(error) - first))
        size = max(self._optics.window(wavefront), self._ghost.shape[-1])
        psf = (1 - self._share) * self._optics.sized(size).psf(wavefront)
        return add_image(
            psf, Roi.around((0, 0), (size, size)), self._ghost, Roi.around((0, 0), (self._ghost.shape[-1],) * 2)
        )

    def lens(self, name: str) -> Lens:
        drive = _limited(self.drive, self.limits).detach().double().cpu().numpy()
        return Lens.from_dense(self._mirror.opd(drive), name, self._scale).untilted()


def _ghost_kernel(twin: Twin, scale: float) -> Tensor:
    ghost = twin.path.ghost
    optics, place, window = ghost_spot(ghost, twin.optics("screen"), (0, 0))
    around = Roi.around((0, 0), (window.height + 2 * max(map(abs, window.centre)),) * 2)
    image = add_image(torch.zeros(3, *around.shape), around, optics.psf_on(Lens({}), place, window), window)
    return ghost.share * torch.from_numpy(scene_kernel(image.numpy(), scale))
