"""`bench.toml`: the bench as its user describes it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PrivateAttr, StrictBool, StrictInt, model_validator

from optibench.core.errors import InputError
from optibench.core.files import existing_file, naming
from optibench.core.mirror.plate import CLEAR_APERTURE
from optibench.core.spectrum import Spectrum, check_wavelength
from optibench.core.tables import Duration, Length, Table, Width, beside, read_toml
from optibench.core.types import FilePath

EXAMPLE_BENCH = Path(__file__).with_name("bench.toml")
"""A simulated bench, with comments."""

Wavelength = Annotated[Length, AfterValidator(check_wavelength)]
_Pixels = Annotated[StrictInt, Field(ge=256, le=8192)]


class OpticsSettings(Table):
    objective_focal_length: Length
    relay_focal_lengths: tuple[Length, Length]
    pupil_diameter: Length

    @model_validator(mode="after")
    def _fits_the_mirror(self) -> Self:
        if self.pupil_diameter > CLEAR_APERTURE:
            raise InputError(f"pupil_diameter is past the mirror's clear aperture, {CLEAR_APERTURE * 1e3} mm")
        return self


class Band(Table):
    wavelength: Wavelength
    bandwidth: Width

    @property
    def is_broad(self) -> bool:
        return self.bandwidth > 0.03 * self.wavelength

    @property
    def spectrum(self) -> Spectrum:
        return Spectrum.gaussian(self.wavelength, self.bandwidth)


class DeviceSettings(Table):
    """Keys beyond those of its class belong to the driver, which checks them when the bench opens."""

    model_config = ConfigDict(extra="allow")
    driver: str


class MirrorSettings(DeviceSettings):
    settle: Duration


class CameraSettings(DeviceSettings):
    pixel: Annotated[Length, Field(le=1e-4)]


class SourceSettings(Band, DeviceSettings):
    model_config = ConfigDict(extra="allow")
    driver: str = "operator"


class ScreenSettings(DeviceSettings):
    pitch: Length
    distance: Length
    latency: Duration
    primaries: tuple[Band, Band, Band]


class SimulationSettings(Table):
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    real_time: StrictBool = False
    mirror: Literal["plate", "other"] = "plate"
    source_diameter: Width = 50e-6
    beam_walk: Annotated[float, Field(ge=0, le=0.3)] = 0.0
    colour: Literal["mono", "RGGB", "GRBG", "GBRG", "BGGR"] = "mono"
    camera_pixels: tuple[_Pixels, _Pixels] = (2448, 2048)
    screen_pixels: tuple[_Pixels, _Pixels] = (1920, 1080)


class BenchSettings(Table):
    calibration: str = "calibration.h5"
    optics: OpticsSettings
    mirror: MirrorSettings
    camera: CameraSettings
    source: SourceSettings
    screen: ScreenSettings
    flipper: DeviceSettings | None = None
    stage: DeviceSettings = DeviceSettings(driver="operator")
    simulation: SimulationSettings = SimulationSettings()
    _file: Path = PrivateAttr(Path("bench.toml"))

    @model_validator(mode="after")
    def _screen_is_imaged(self) -> Self:
        if self.screen.distance <= self.optics.objective_focal_length:
            raise InputError("screen.distance must be longer than the objective's focal length")
        return self

    @classmethod
    def load(cls, path: FilePath) -> Self:
        file = existing_file(path)
        with naming(file):
            settings = cls.parse(read_toml(file))
        settings._file = file.absolute()
        return settings

    @property
    def file(self) -> Path:
        return self._file

    @property
    def calibration_file(self) -> Path:
        return beside(self._file, self.calibration)

    def table(self, kind: str) -> DeviceSettings:
        """A device's settings. Without a flipper the operator changes the view, if there are two to choose from."""
        if kind == "flipper" and self.flipper is None:
            one_view = self.source.driver == "screen" or self.screen.driver == "none"
            return DeviceSettings(driver="none" if one_view else "operator")
        settings: DeviceSettings = getattr(self, kind)
        return settings

    @property
    def f_number(self) -> float:
        return self.optics.relay_focal_lengths[1] / self.optics.pupil_diameter

    @property
    def screen_scale(self) -> float:
        """Sensor pixels across one screen pixel."""
        objective, (first, second) = self.optics.objective_focal_length, self.optics.relay_focal_lengths
        magnification = objective / (self.screen.distance - objective) * second / first
        return self.screen.pitch * magnification / self.camera.pixel

    @property
    def primaries(self) -> list[Spectrum]:
        """The screen's red, green and blue."""
        return [band.spectrum for band in self.screen.primaries]

    def identity(self) -> dict[str, Any]:
        """The settings that a calibration depends on."""
        return {
            "last relay lens": self.optics.relay_focal_lengths[1],
            "pupil diameter": self.optics.pupil_diameter,
            "pixel": self.camera.pixel,
            "mirror driver": self.mirror.driver,
            "camera driver": self.camera.driver,
            "stage driver": self.stage.driver,
            "simulation seed": self.simulation.seed,
        }
