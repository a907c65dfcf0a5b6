"""The twin: a differentiable model of one bench, which turns a lens into voltages and predicts its PSF."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

from optibench.core.lens import Lens
from optibench.core.mirror.fit import LensFit, Method, fit_lens
from optibench.core.mirror.model import MirrorModel
from optibench.core.optics import Optics
from optibench.core.records import Psf
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration
from optibench.core.types import Array, FilePath, Progress, Roi, silent

Light = Literal["source", "screen"]


def bench_optics(settings: BenchSettings, light: Light = "source") -> Optics:
    """The bench's path, for the point source (one channel) or for the screen (red, green and blue)."""
    spectra = [settings.source.spectrum] if light == "source" else settings.primaries
    return Optics(wavelengths=spectra, f_number=settings.f_number, pixel=settings.camera.pixel)


def default_scale(settings: BenchSettings, lens: Lens) -> float:
    """Sensor pixels per scene pixel: as the lens was designed for, or else the fewest whole screen pixels that
    cover a Bayer cell.
    """
    if lens.scale is None:
        return settings.screen_scale * ceil(2 / settings.screen_scale - 1e-6)
    return lens.scale.scene_pixel_at(settings.f_number) / settings.camera.pixel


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
        settings = BenchSettings.load(path)
        if not settings.calibration_file.exists():
            return cls.nominal(settings)
        calibration = Calibration.load(settings.calibration_file)
        calibration.check_bench(settings.identity())
        return cls(settings, calibration.mirror, calibration)

    @property
    def axis(self) -> tuple[int, int]:
        """The sensor pixel at which a wavefront without tilt comes to focus."""
        return self.calibration.axis if self.calibration else (0, 0)

    def optics(self, light: Light = "source") -> Optics:
        return bench_optics(self.settings, light)

    def fit(
        self,
        lens: Lens,
        *,
        method: Method | None = None,
        scale: float | None = None,
        progress: Progress = silent,
    ) -> LensFit:
        """How much of a lens the mirror can make. Blur is judged at `scale` sensor pixels per scene pixel."""
        pixel = (scale or default_scale(self.settings, lens)) * self.settings.camera.pixel
        optics = replace(self.optics(), wavelengths=[self.settings.source.wavelength], pixel=pixel)
        return fit_lens(lens, self.mirror, optics, method, progress)

    def psf(self, volts: Array, light: Light = "source") -> Psf:
        """The PSF that these voltages will make, on the pixels that hold it."""
        optics, lens = self.optics(light), self.mirror.lens(volts)
        roi = optics.locate(lens, self.axis)
        return Psf(optics.psf_on(lens, self.axis, roi).numpy(), roi)

    def designed_psf(self, fit: LensFit, roi: Roi) -> Psf:
        """The designed lens's PSF for the point source, moved to where the mirror will put its own."""
        tilt = {mode: opd for mode, opd in self.mirror.lens(fit.used.volts).terms.items() if mode[0] == 1}
        lens = Lens({**fit.designed.terms, **tilt})
        return Psf(self.optics().psf_on(lens, self.axis, roi).numpy(), roi)
