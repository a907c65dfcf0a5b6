"""A calibrated bench: lenses in, PSFs and captures out."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.bench.exposure import black_level, merge_exposures
from optibench.core.bench.rig import Rig
from optibench.core.bench.staging import Staging, measure_response, record, scale_for
from optibench.core.devices import Part
from optibench.core.errors import CalibrationError, DeviceError, InputError
from optibench.core.lens import Lens
from optibench.core.mirror.fit import LensFit
from optibench.core.records import Capture, Psf, Response
from optibench.core.storage.calibration import Calibration
from optibench.core.twin import Twin
from optibench.core.types import Array, Progress, Roi, silent

_log = logging.getLogger(__name__)
_LEAST_BLUR, _MOST_DB = 0.5, 3.0  # a match that misses both is too sharp to stand in for a privacy lens


class Bench(Rig):
    """The devices of a `bench.toml`, with its calibration.

    ```python
    with Bench.open("bench.toml") as bench:
        bench.load(lens)
        capture = bench.capture(image)
    ```
    """

    _loaded: Staging | None = None

    @cached_property
    def calibration(self) -> Calibration:
        """The calibration in the file that the settings name. One from another bench is refused."""
        if not self.settings.calibration_file.exists():
            raise CalibrationError(
                f"the bench is not calibrated; run `optibench calibrate --bench {self.settings.file}`"
            )
        calibration = Calibration.load(self.settings.calibration_file)
        calibration.check_bench(self.identity())
        return calibration

    @property
    def twin(self) -> Twin:
        return Twin(self.settings, self.calibration.mirror, self.calibration)

    @cached_property
    def response(self) -> Response:
        """The exposure for scenes, and the camera's signal from each primary. It is measured on first use."""
        return measure_response(self, self.calibration.axis)

    def fit(self, lens: Lens, *, scale: float | None = None, progress: Progress = silent) -> LensFit:
        """Fit a lens to this mirror without moving it, and refuse one that would not protect as designed.

        `scale` is sensor pixels per scene pixel; by default the lens's own, if it has one.
        """
        fit = self.twin.fit(lens, scale=scale_for(self, lens, scale), progress=progress)
        if fit.used.blur < _LEAST_BLUR * fit.designed_blur and fit.used.mtf_difference > _MOST_DB:
            raise InputError(
                f"the mirror cannot make the lens {lens.name!r}: it blurs over {fit.designed_blur:.0f} scene "
                f"pixels, and the mirror reaches {fit.used.blur:.0f}; check its unit, or load the weaker lens "
                "that `optibench lens fit --out` writes"
            )
        if not fit.in_reach:
            _log.warning("%s: %s", lens.name or "lens", fit.verdict())
        return fit

    def staging(self, fit: LensFit) -> Staging:
        """Where scenes will land through a fitted lens."""
        if self.twin.mirror.lens(fit.used.volts).distance(fit.reachable) > 1e-9:
            raise CalibrationError("this fit was not made with the bench's calibration; fit the lens again")
        psf = self.twin.psf(fit.used.volts, "screen")
        return Staging(self, fit, psf, scale_for(self, fit.designed, fit.scene_pixel / self.settings.camera.pixel))

    def load(self, lens: Lens | LensFit, *, scale: float | None = None) -> LensFit:
        """Put a lens on the mirror. The result says how much of it the mirror makes."""
        if isinstance(lens, LensFit) and scale is not None:
            raise InputError("a fit already has its scale; give `scale` when fitting the lens")
        fit = lens if isinstance(lens, LensFit) else self.fit(lens, scale=scale)
        self.load_staged(self.staging(fit))
        return fit

    def load_staged(self, staging: Staging) -> None:
        """`load`, for a caller that has the lens's `staging` already: its broadband PSF is slow to compute."""
        self.move_stage(self.calibration.stage_position)
        self.approach(staging.fit.used.volts)
        self._loaded = staging

    def measure_psf(self) -> Psf:
        """The point source through the loaded lens, from merged exposures, scaled to the twin's sum."""
        predicted = self.twin.psf(self._staged().fit.used.volts)
        roi = predicted.roi.overlap(self.camera.info.sensor)
        black = black_level(self, roi, self.camera.info.exposure_limits[0])
        self.light(source=True)
        signal = merge_exposures(self, roi, black)
        self.light(source=False)
        rows, columns = np.ogrid[roi.top : roi.top + roi.height, roi.left : roi.left + roi.width]
        signal /= self.calibration.site_response[rows % 2, columns % 2]
        image, seen = np.zeros_like(predicted.image), (0, *roi.within(predicted.roi))
        image[seen] = signal * predicted.image[seen].sum() / signal.sum()
        return Psf(image, predicted.roi)

    def capture(self, image: ArrayLike, roi: Roi | None = None) -> Capture:
        """Show an 8-bit sRGB image (rows × columns, grey or RGB) and record it through the loaded lens."""
        scene, staging = _as_scene(image), self._staged()
        shape = (scene.shape[0], scene.shape[1])
        footprint, roi, response = staging.footprint(shape), roi or staging.roi(shape), self.response
        raw = record(self, staging.picture(scene), roi, response.exposure)
        capture = Capture(raw, roi, footprint, response, staging.psf.reach, 0.0)
        return replace(capture, lost=staging.lost(scene, capture.view))

    def _write(self, part: Part, pattern: Array) -> None:
        self._loaded = None
        super()._write(part, pattern)

    def _staged(self) -> Staging:
        if self._loaded is None:
            raise DeviceError("no lens is on the mirror", "call load(lens), or load(Lens({})) for a flat mirror")
        return self._loaded


def _as_scene(image: ArrayLike) -> Array:
    scene = np.asarray(image)
    if scene.dtype != np.uint8 or scene.ndim < 2 or scene.shape[2:] not in ((), (3,)) or not scene.size:
        raise InputError(
            f"a scene is 8-bit sRGB, rows × columns (× 3), not {scene.dtype} of shape {scene.shape}; "
            "optibench.experiments.datasets.read_photo reads any photo as that"
        )
    return scene if scene.ndim == 3 else np.stack([scene] * 3, axis=-1)
