"""The state of a simulated bench, and the light that it puts on the sensor."""

from math import ceil, floor
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from optibench.core.devices import ARMS, Clock, DriverContext
from optibench.core.lens import Lens
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.operator import Request
from optibench.core.optics import Blur, Optics, Wavefront
from optibench.core.resampling import area_matrix, to_linear
from optibench.core.spectrum import Spectrum
from optibench.core.types import Array, Roi, Shape
from optibench.drivers.sim.truth import Truth

T = TypeVar("T")

FOCUS_POSITION = 12.5e-3
_MIRROR_RESPONSE = 2e-3
_ARM_RESPONSE = 5e-3
_ARM_TILT = 2e-3  # of the beam, in radians, with one arm at full drive and the others at half against it
_ARM_ANGLES = np.radians([-90, 150, 30])  # on the mirror: top, lower left, lower right
_SCREEN_LATENCY = 40e-3
_SOURCE_ELECTRONS = 2e8  # per second, over the whole spot
_SCREEN_ELECTRONS = (1.8e5, 2.4e5, 1.5e5)  # per second and sensor pixel, for each primary fully lit
_TAILS = 32  # pixels rendered beyond the window that a twin would choose


class Lagging(Generic[T]):
    """A setting that the light follows only after a delay, so that a frame taken too soon is stale."""

    def __init__(self, value: T, delay: float, clock: Clock) -> None:
        self._shown = self.latest = value
        self._delay, self._clock, self._due = delay, clock, clock.now()

    def set(self, value: T) -> None:
        self._shown, self.latest, self._due = self.get(), value, self._clock.now() + self._delay

    def get(self) -> T:
        return self.latest if self._clock.now() >= self._due else self._shown


class World:
    """What the simulated devices of one bench share."""

    def __init__(self, context: DriverContext) -> None:
        self.settings = settings = context.settings
        self.truth = Truth.draw(settings.simulation.seed, settings.optics.pupil_diameter)
        self._piezo: Array | float = 0.0
        self.drive: Lagging[Array] = Lagging(np.zeros(SEGMENTS), _MIRROR_RESPONSE, context.clock)
        self.picture: Lagging[Array | None] = Lagging(None, _SCREEN_LATENCY, context.clock)
        self._arm_piezo: Array | float = 0.0
        self.tilt: Lagging[complex] = Lagging(0j, _ARM_RESPONSE, context.clock)
        """The beam's angle from the arms, as x + iy in radians."""
        self.source_on = False
        self.view: str | None = None
        """What a flipper lets through. Until one has moved, both lights reach the camera, as by a beam splitter."""
        self.stage_position = FOCUS_POSITION
        self._psf_state: tuple[bytes, complex, float] | None = None
        self._psfs: dict[Spectrum, tuple[Tensor, Roi]] = {}
        context.watchers.append(self.follow)

    @classmethod
    def of(cls, context: DriverContext) -> "World":
        if cls not in context.shared:
            context.shared[cls] = cls(context)
        world: World = context.shared[cls]
        return world

    def write(self, volts: Array) -> None:
        mirror = self.truth.mirror
        self._piezo = mirror.hysteresis.advance(self._piezo, mirror.command(volts))
        self.drive.set(mirror.hysteresis.output(self._piezo))

    def write_arms(self, volts: Array) -> None:
        nominal, placement = Hysteresis.nominal(), self.truth.placement
        hysteresis = Hysteresis(nominal.thresholds, nominal.weights[:ARMS])
        self._arm_piezo = hysteresis.advance(self._arm_piezo, self.truth.mirror.command(volts))
        tilt = complex(_ARM_TILT / 1.5 * hysteresis.output(self._arm_piezo) @ np.exp(1j * _ARM_ANGLES))
        self.tilt.set((tilt.conjugate() if placement.flip else tilt) * np.exp(1j * placement.rotation))

    def follow(self, request: Request) -> None:
        """Do what the operator was asked to, so that a bench without a device can be rehearsed too."""
        match request.device:
            case "source":
                self.source_on = bool(request.value)
            case "flipper":
                self.view = str(request.value)
            case "stage":
                self.stage_position = FOCUS_POSITION + float(request.value)

    def wavefront(self) -> Lens:
        """The true wavefront in the pupil now."""
        return Lens.from_dense(self.truth.mirror.opd(self.drive.get()))

    def flux(self, sensor: Shape, roi: Roi, colour_filter: Spectrum | None) -> Tensor:
        """Electrons per second on each pixel of a region, behind a filter."""
        centre = (sensor[0] // 2, sensor[1] // 2)
        flux = torch.zeros(roi.shape)
        if self.source_on and self.view != "scene":
            psf, window = self._psf(self.settings.source.spectrum, colour_filter, centre)
            seen = window.overlap(roi)
            flux[seen.within(roi)] += _SOURCE_ELECTRONS * psf[seen.within(window)]
        if (picture := self.picture.get()) is not None and self.view != "source":
            for primary, spectrum in enumerate(self.settings.primaries):
                if picture[..., primary].any():
                    psf, window = self._psf(spectrum, colour_filter, centre)
                    flux += _SCREEN_ELECTRONS[primary] * self._image(picture[..., primary], psf, window, roi)
        return flux

    def _image(self, plane: Array, psf: Tensor, window: Roi, roi: Roi) -> Tensor:
        """One primary of the screen through a PSF. The screen's middle pixel lies where the point source does."""
        scale = self.settings.screen_scale
        top, left = (window.centre[axis] + 0.5 - (plane.shape[axis] // 2 + 0.5) * scale for axis in (0, 1))
        rows, columns = (np.flatnonzero(plane.any(axis=other)).tolist() for other in (1, 0))
        plane = plane[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        top, left = top + rows[0] * scale, left + columns[0] * scale
        lit = Roi(floor(top), floor(left), *(ceil(n * scale) + 1 for n in plane.shape))
        seen = lit.overlap(roi.grown(window.height // 2))  # the sharp image, as far as its blur reaches the region
        if not min(seen.shape):
            return torch.zeros(roi.shape)
        down = area_matrix((seen.top - top) / scale, 1 / scale, seen.height, plane.shape[0])
        across = area_matrix((seen.left - left) / scale, 1 / scale, seen.width, plane.shape[1])
        sharp = torch.from_numpy(down) @ torch.from_numpy(to_linear(plane) * scale**2) @ torch.from_numpy(across).T
        return Blur(psf, seen.shape, Roi(roi.top - seen.top, roi.left - seen.left, *roi.shape))(sharp)

    def _psf(self, light: Spectrum, colour_filter: Spectrum | None, centre: tuple[int, int]) -> tuple[Tensor, Roi]:
        """The PSF times the share of the light that the filter passes, and where it lies on the sensor."""
        state = (self.drive.get().tobytes(), self.tilt.get(), self.stage_position)
        if state != self._psf_state:
            self._psf_state, self._psfs = state, {}
        spectrum = light if colour_filter is None else light * colour_filter
        if spectrum not in self._psfs:
            optics = Optics(
                wavelengths=[spectrum],
                f_number=self.settings.f_number,
                pixel=self.settings.camera.pixel,
                defocus=self.stage_position - FOCUS_POSITION,
                oversampling=1.25,
            )
            moved = self.tilt.get() * self.settings.optics.relay_focal_lengths[1] / self.settings.camera.pixel
            offset = self.truth.offset + np.array([moved.imag, moved.real])
            wavefront = Wavefront.of(self.wavefront()) + optics.shift(torch.from_numpy(offset))
            window = optics.locate(wavefront, centre).grown(_TAILS)
            self._psfs[spectrum] = (
                optics.psf_on(wavefront, centre, window)[0] * spectrum.total / light.total,
                window,
            )
        return self._psfs[spectrum]
