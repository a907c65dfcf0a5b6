"""What is missing or miswired on a bench: every fault at once, each with its remedy. Nothing is moved."""

import platform
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import atan, degrees, sqrt
from typing import Any, Literal, NamedTuple

import numpy as np

from optibench.core import zernike
from optibench.core.bench.assembly import Assembly
from optibench.core.bench.exposure import clipping
from optibench.core.devices import Camera, CameraInfo, Stage
from optibench.core.errors import DeviceError, OptibenchError, SettingsError
from optibench.core.mirror.model import MirrorModel
from optibench.core.operator import at_the_terminal
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration
from optibench.core.types import FilePath, Roi
from optibench.core.version import VERSION
from optibench.drivers import extras
from optibench.drivers.dmp40.library import BITS, installed_folder
from optibench.drivers.genicam.search import installed_producers

_LEAST_SAMPLING = 1.0  # pixels per λF#: under this, a focused spot's core falls within one pixel


class Finding(NamedTuple):
    """A fault stops work on the bench, and a warning does not."""

    level: Literal["fault", "warning"]
    where: str
    cause: str
    remedy: str


@dataclass
class Diagnosis:
    """`devices` holds the status of each that works, and `optics` what follows from the settings."""

    installation: dict[str, Any]
    findings: list[Finding] = field(default_factory=list)
    devices: dict[str, dict[str, Any]] = field(default_factory=dict)
    optics: dict[str, Any] = field(default_factory=dict)
    simulated: bool = False

    @property
    def ok(self) -> bool:
        return all(finding.level != "fault" for finding in self.findings)

    def summary(self) -> dict[str, Any]:
        found = {
            f"{level}s": [finding._asdict() for finding in self.findings if finding.level == level]
            for level in ("fault", "warning")
        }
        facts = {"optics": self.optics, "devices": self.devices, "installation": self.installation}
        return {"ok": self.ok, "simulated": self.simulated} | found | facts

    def add(self, where: str, error: OptibenchError, level: Literal["fault", "warning"] = "fault") -> None:
        if isinstance(error, DeviceError):
            pairs = [(error.cause, error.remedy or "check the device and its driver")]
        else:
            causes = error.faults if isinstance(error, SettingsError) else [str(error)]
            pairs = [(cause, "correct bench.toml; `optibench init` writes one with comments") for cause in causes]
        self.findings += [Finding(level, where, *pair) for pair in pairs]


def diagnose(bench: FilePath | None) -> Diagnosis:
    """Connect each device in turn. Without a bench, only say what is installed."""
    diagnosis = Diagnosis(_installation())
    if bench is None:
        return diagnosis
    try:
        settings = BenchSettings.load(bench)
    except OptibenchError as error:
        diagnosis.add("settings", error)
        return diagnosis
    assembly, identity, camera = Assembly(settings, at_the_terminal), settings.identity(), None
    with ExitStack() as stack:
        assembly.connect(stack)
        for kind, device in list(assembly.devices.items()):
            with assembly.checking(kind):
                if isinstance(device, Camera):
                    camera = device.info
                    _take_a_frame(device, diagnosis)
                elif isinstance(device, Stage):
                    _locate(device, diagnosis)
                for trouble in device.troubles():
                    diagnosis.add(kind, trouble)
                identity |= assembly.identity(kind)
                diagnosis.devices[kind] = {"driver": settings.table(kind).driver} | assembly.status(kind)
    for kind, fault in assembly.faults.items():
        diagnosis.add(kind, fault)
    for warning in diagnosis.devices.get("mirror", {}).get("warnings", ()):
        diagnosis.add("mirror", DeviceError(warning, "let it rest and cool before a long run"), "warning")
    if assembly.mixture:
        remedy = 'name a real driver for each, or "operator" or "none" for a device that you do not have'
        diagnosis.add("bench", DeviceError(assembly.mixture, remedy), "warning")
    diagnosis.simulated = bool(assembly.simulated)
    diagnosis.optics = _optics(settings, camera, _calibrated_mirror(settings, identity, diagnosis))
    if (sampling := diagnosis.optics["pixels_per_lambda_f"]) < _LEAST_SAMPLING:
        cause = f"at {sampling:.2f} pixels per λF# the PSF is undersampled"
        remedy = "check that pupil_diameter is a diameter; use a longer last relay lens, or smaller pixels"
        diagnosis.add("optics", DeviceError(cause, remedy), "warning")
    return diagnosis


def _installation() -> dict[str, Any]:
    return {
        "optibench": VERSION,
        "python": f"{platform.python_version()}, {BITS}-bit, on {platform.system()} {platform.release()}",
        "extras": {extra: extras.installed(extra) for extra in extras.MODULES},
        "mirror_library": (installed_folder() / f"TLDFMX_{BITS}.dll").is_file(),
        "producers": [file.name for file in installed_producers()],
    }


def _take_a_frame(camera: Camera, diagnosis: Diagnosis) -> None:
    """A corner at the shortest exposure is as dark as a frame gets without moving the shutter."""
    corner = Roi(0, 0, 64, 64).overlap(camera.info.sensor)
    if fault := clipping(camera.grab(corner, camera.info.exposure_limits[0]).pixels):
        diagnosis.add("camera", fault, "warning")


def _locate(stage: Stage, diagnosis: Diagnosis) -> None:
    (low, high), position = stage.limits, stage.position
    if not low - 1e-6 <= position <= high + 1e-6:
        cause = f"the stage is at {position * 1e3:.3f} mm, outside its travel of {low * 1e3:g} to {high * 1e3:g} mm"
        diagnosis.add("stage", DeviceError(cause, "move it with `optibench stage --to`"), "warning")


def _calibrated_mirror(settings: BenchSettings, identity: dict[str, Any], diagnosis: Diagnosis) -> MirrorModel:
    """The data sheet's, if there is no calibration that holds."""
    cause = "the bench is not calibrated"
    if settings.calibration_file.exists():
        try:
            calibration = Calibration.load(settings.calibration_file)
            calibration.check_bench(identity)
            return calibration.mirror
        except OptibenchError as error:
            cause = str(error).removesuffix("; run `optibench calibrate`")
    diagnosis.add("calibration", DeviceError(cause, f"run `optibench calibrate --bench {settings.file}`"), "warning")
    return MirrorModel.nominal(settings.optics.pupil_diameter)


def _optics(settings: BenchSettings, camera: CameraInfo | None, mirror: MirrorModel) -> dict[str, Any]:
    pixel, screen = settings.camera.pixel, settings.screen
    defocus = float(np.abs(mirror.influence[zernike.DEFOCUS]) @ mirror.hysteresis.reach)
    found: dict[str, Any] = {
        "f_number": settings.f_number,
        "pixels_per_lambda_f": settings.source.wavelength * settings.f_number / pixel,
        "sensor_pixels_per_screen_pixel": settings.screen_scale,
        "largest_blur_pixels": 16 * sqrt(3) * defocus * settings.f_number / pixel,  # 8 F# times its peak-to-valley
    }
    if camera:
        seen = [count / settings.screen_scale for count in camera.shape[::-1]]
        found["field_of_view"] = {
            "screen_pixels": seen,
            "mm": [count * screen.pitch * 1e3 for count in seen],
            "degrees": [degrees(2 * atan(count * screen.pitch / 2 / screen.distance)) for count in seen],
        }
    return found
