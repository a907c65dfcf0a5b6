"""The camera that a design's settings describe."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optibench.core.errors import InputError
from optibench.core.optics.warping import scene_kernel
from optibench.core.storage.run import Run
from optibench.core.twin import Twin
from optibench.core.types import Array, Roi
from optibench.experiments.attacks.restoration import Recording
from optibench.experiments.datasets.pictures import read_psf
from optibench.experiments.design.config import CameraSettings
from optibench.experiments.design.lenses import Glass, Learned, Mirror
from optibench.experiments.design.photos import only_condition
from optibench.experiments.evaluation.protections import Blurred, LowResolution, Noise, Protection
from optibench.experiments.networks.running import ranks

_log = logging.getLogger(__name__)


class Camera(NamedTuple):
    """A protection that is fixed, a lens that can learn, or neither. `simulated` is of the bench that it models."""

    fixed: Protection | None = None
    lens: Learned | None = None
    simulated: bool = False


@dataclass(frozen=True)
class _Blank:
    """No image, for the score that language alone earns."""

    margin, key = 0, "blank"

    def record(self, photo: Array, generator: np.random.Generator) -> Recording:
        return Recording(np.zeros((3, *photo.shape[:2]), np.float32), Roi(0, 0, *photo.shape[:2]))


def make_camera(settings: CameraSettings) -> Camera:
    stated = None if settings.noise is None else Noise.even(settings.noise)
    noise, start = stated or Noise.usual(), settings.lens.read() if settings.lens else None
    match settings.kind:
        case "clear":
            return Camera(stated and Blurred(np.ones((3, 1, 1), np.float32), stated, 0))
        case "blank":
            return Camera(_Blank())
        case "low-resolution":
            return Camera(LowResolution(settings.pixels, stated))
        case "defocus":
            return Camera(Blurred(Blurred.defocus(settings.blur, noise).kernel, noise, 0))
        case "psf":
            kernel, simulated = _measured(settings)
            return Camera(Blurred(kernel, noise, 0), simulated=simulated)
        case "glass":
            lens: Learned = Glass(settings.terms, start, ranks().device)
            simulated = False
        case "mirror":
            twin = Twin.load(settings.bench or "")
            if twin.calibration is None:
                _log.warning("the bench is not calibrated, so the lens is learned for the data sheet's mirror")
            lens, simulated = Mirror(twin, settings.scale, start), bool(twin.calibration and twin.calibration.simulated)
    lens.noise = stated or lens.noise
    return Camera(lens=lens.to(ranks().device), simulated=simulated)


def _measured(settings: CameraSettings) -> tuple[Array, bool]:
    """A run's PSF, turned to its scenes' pixels; or a file's, which is on them already."""
    assert settings.file
    if settings.file.suffix.lower() != ".h5":
        return read_psf(settings.file, settings.encoding).image, False
    with Run.open(settings.file) as run:
        psfs, scenes = run.conditions[index := only_condition(run, settings.condition)].psfs, run.captured(index)
        if "screen" not in psfs or not scenes:
            raise InputError(f"{run.path}: that condition has no PSF, or no capture to give its scale")
        return scene_kernel(psfs["screen"].image, run.capture(index, scenes[0]).footprint.linear), run.simulated
