"""The twin: a differentiable model of one bench, which turns a lens into voltages and predicts its PSF."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Literal

import numpy as np
import torch

from optibench.core.devices import ARMS
from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.mirror.fit import LensFit, Method, fit_lens
from optibench.core.mirror.model import MirrorModel
from optibench.core.optics import Optics, Sensor, Wavefront
from optibench.core.optics.path import LightPath, with_ghost
from optibench.core.records import Psf
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration
from optibench.core.types import Array, FilePath, Progress, Roi, silent

Light = Literal["source", "screen"]

WHITE = 0.8
"""Of the sensor's range, at the automatic exposure."""
_SAME_SCALE = 0.02
_TYPED_SCALE = 0.06  # a scale that is typed to be one screen pixel's may be this far from the measured one
_NEAR_AXIS = 8  # pixels; the arms rest for a spot that is nearer
_LINES = 32  # wavelengths in a channel, at most; a scene's pixels blur the fine fringes that they leave
_ARM_REACH = 0.95


def bench_optics(settings: BenchSettings, light: Light = "source") -> Optics:
    """The path as it is typed, for the point source (one channel) or for the screen (red, green and blue)."""
    spectra = [settings.source.spectrum] if light == "source" else settings.primaries
    return Optics(wavelengths=spectra, f_number=settings.f_number, pixel=settings.camera.pixel)


@dataclass(frozen=True, eq=False)
class Twin:
    """A bench's settings with its calibration, or with the data sheet's mirror if it has none."""

    settings: BenchSettings
    mirror: MirrorModel
    calibration: Calibration | None = None

    @classmethod
    def nominal(cls, settings: BenchSettings) -> "Twin":
        return cls(settings, MirrorModel.nominal(settings.optics.pupil_diameter))

    @classmethod
    def load(cls, path: FilePath) -> "Twin":
        """The twin of the bench that a `bench.toml` describes. No device is opened."""
        return cls.of(BenchSettings.load(path))

    @classmethod
    def of(cls, settings: BenchSettings) -> "Twin":
        if not settings.calibration_file.exists():
            return cls.nominal(settings)
        calibration = Calibration.load(settings.calibration_file)
        calibration.check_bench(settings.identity())
        return cls(settings, calibration.mirror, calibration)

    @property
    def axis(self) -> tuple[int, int]:
        """The sensor pixel at which a wavefront without tilt comes to focus."""
        return self.calibration.axis if self.calibration else (0, 0)

    @property
    def path(self) -> LightPath:
        return self.calibration.path if self.calibration else LightPath(self.settings.f_number)

    @property
    def screen_scale(self) -> float:
        """Sensor pixels across one screen pixel."""
        screen = self.calibration and self.calibration.screen
        return screen.scale(self.axis) if screen else self.settings.screen_scale

    def optics(self, light: Light = "source") -> Optics:
        """For a point: the source's own size is not in it."""
        return replace(self.path.optics(bench_optics(self.settings, light)), lines=_LINES)

    def scale_for(self, lens: Lens, asked: float | None = None, least: int = 1) -> float:
        """Sensor pixels per scene pixel: as asked, or as the lens was designed for, or else the fewest whole screen
        pixels that cover a Bayer cell. One that would misstate the lens's privacy is refused.
        """
        screen_scale = self.screen_scale
        own = self._designed_scale(lens)
        if own and asked is not None and abs(asked / own - 1) > _SAME_SCALE:
            raise InputError(
                f"the lens {lens.name!r} was designed for {own:.3g} sensor pixels per scene pixel on this bench, "
                f"not {asked:.3g}; use that scale, or remove the scale from the lens"
            )
        scale = (own or screen_scale * ceil(2 / screen_scale - 1e-6)) if asked is None else asked
        if not least - 1e-6 <= scale <= 64:
            raise InputError(f"{scale:.3g} sensor pixels per scene pixel is outside {least} to 64 on this camera")
        if scale < screen_scale * (1 - _TYPED_SCALE):
            raise InputError(
                f"a scene pixel of {scale:.3g} sensor pixels is finer than a screen pixel, which covers "
                f"{screen_scale:.3g}, so the screen itself would blur the scene; move it farther away"
            )
        return scale

    def fit(
        self,
        lens: Lens,
        *,
        method: Method | None = None,
        scale: float | None = None,
        progress: Progress = silent,
    ) -> LensFit:
        """How much of a lens the mirror can make. Blur is judged at `scale` sensor pixels per scene pixel."""
        if scale is None:
            scale = self._designed_scale(lens) or self.scale_for(lens)
        pixel = scale * self.settings.camera.pixel
        optics = replace(self.optics(), wavelengths=[self.settings.source.wavelength], pixel=pixel)
        return fit_lens(lens, self.mirror, optics, method, progress)

    def scene_sensor(self, scale: float) -> Sensor:
        """The sensor pixels of one scene pixel, as one. On a Bayer camera each colour gets a third of them."""
        own, pixels = Sensor(), scale**2
        if made := self.calibration:
            electrons = (made.sensor.ceiling - made.sensor.black) / made.sensor.gain
            own = Sensor(electrons, made.sensor.read_noise / made.sensor.gain)
            pixels /= 3 if made.spot.bayer else 1
        return Sensor(own.full_well * pixels, own.read_noise * pixels**0.5, bits=16, black_level=512.0)

    def arm_drives(self, volts: Array) -> Array:
        """The drives of the tilt arms that bring the spot of these voltages back to the axis, as far as they can."""
        optics = self.optics()
        away = np.array(optics.locate(self.mirror.lens(volts), (0, 0)).centre, float)
        if self.mirror.arms is None or np.hypot(*away) < _NEAR_AXIS:
            return np.zeros(ARMS)
        drives = np.linalg.lstsq(self.mirror.arms, -optics.shift(torch.from_numpy(away)).opd[1:].numpy())[0]
        return np.asarray(drives / max(np.abs(drives).max() / _ARM_REACH, 1))

    def lens(self, volts: Array) -> Lens:
        """The wavefront that `Bench.load` makes with these voltages, the arms' tilt included."""
        arms = np.zeros(2) if self.mirror.arms is None else self.mirror.arms @ self.arm_drives(volts)
        return self.mirror.plus(np.append(0, arms)).lens(volts)

    def psf(self, volts: Array, light: Light = "source", travel: float = 0.0) -> Psf:
        """The PSF that these voltages will make, with the ghost, on the pixels that hold it.

        `travel` is how far the camera stands behind the focus.
        """
        return self._image(volts, self.optics(light), self.as_seen if light == "source" else self.optics(light), travel)

    def source_image(self, volts: Array, shift: tuple[float, float] = (0, 0), travel: float = 0.0) -> Psf:
        """What the camera will see of the point source, which has a size, on the same pixels as its `psf`."""
        return self._image(volts, self.as_seen, self.as_seen, travel, shift)

    @property
    def as_seen(self) -> Optics:
        """The optics of the real source."""
        return replace(self.path.source_optics(bench_optics(self.settings)), lines=_LINES)

    def designed_psf(self, fit: LensFit, roi: Roi, travel: float = 0.0) -> Psf:
        """The designed lens's PSF for the point source, moved to where the mirror will put its own."""
        tilt = {mode: opd for mode, opd in self.lens(fit.used.volts).terms.items() if mode[0] == 1}
        lens = Lens({**fit.designed.terms, **tilt})
        return Psf(replace(self.optics(), defocus=travel).psf_on(lens, self.axis, roi).numpy(), roi)

    def describe(self, fit: LensFit, travel: float = 0.0) -> dict[str, Any]:
        """What a run's `Condition` keeps of a fitted lens."""
        reachable = self.psf(fit.used.volts, travel=travel)
        psfs = {"designed": self.designed_psf(fit, reachable.roi, travel), "reachable": reachable}
        return {"designed": fit.designed, "reachable": fit.reachable, "fit": fit.summary(), "psfs": psfs}

    def _designed_scale(self, lens: Lens) -> float | None:
        return lens.scale and lens.scale.scene_pixel_at(self.path.f_number) / self.settings.camera.pixel

    def _image(
        self, volts: Array, optics: Optics, framing: Optics, travel: float, shift: tuple[float, float] = (0, 0)
    ) -> Psf:
        optics, framing = (replace(each, defocus=each.defocus + travel) for each in (optics, framing))
        wavefront = Wavefront.of(self.lens(volts))
        roi = framing.locate(wavefront, self.axis)
        image = optics.psf_on(wavefront, (self.axis[0] + shift[0], self.axis[1] + shift[1]), roi)
        image, roi = with_ghost(image, roi, self.path.ghost, optics, framing, self.axis)
        return Psf(image.numpy(), roi)
