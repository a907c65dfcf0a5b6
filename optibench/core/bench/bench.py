"""A calibrated bench: lenses in, PSFs and captures out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.bench.exposure import merge_exposures
from optibench.core.bench.rig import Rig
from optibench.core.bench.scenes import in_turn, measure_response, register
from optibench.core.bench.staging import Staging
from optibench.core.bench.steering import Steering
from optibench.core.devices import Part
from optibench.core.errors import CalibrationError, DeviceError, InputError
from optibench.core.lens import Lens
from optibench.core.measured import ScreenModel, SensorModel
from optibench.core.mirror.fit import LensFit, Method
from optibench.core.optics.imaging import offset
from optibench.core.records import Capture, Frame, Psf, Response
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.conditions import Condition
from optibench.core.twin import Twin
from optibench.core.types import Array, Progress, Roi, silent

LEAST_LIKENESS = 0.9
"""A measured PSF that correlates less with the intended one is of another lens."""
WAIT_MARGIN = 1.25  # on a measured settling time or latency


@dataclass
class _Loaded:
    fit: LensFit
    steering: Steering
    staging: Staging | None = None
    registered: bool = False

    @property
    def travel(self) -> float:
        return self.staging.travel if self.staging else 0.0


class Bench(Rig):
    """The devices of a `bench.toml`, with its calibration.

    ```python
    with Bench.open("bench.toml") as bench:
        bench.load(lens)
        capture = bench.capture(image)
    ```
    """

    _loaded: _Loaded | None = None
    _calibration: Calibration | None = None
    _response: Response | None = None

    @property
    def calibration(self) -> Calibration:
        """The calibration in the file that the settings name. One from another bench is refused."""
        if self._calibration is None:
            if not self.settings.calibration_file.exists():
                raise CalibrationError(
                    f"the bench is not calibrated; run `optibench calibrate --bench {self.settings.file}`"
                )
            calibration = Calibration.load(self.settings.calibration_file)
            calibration.check_bench(self.identity())
            self.use(calibration)
            return calibration
        return self._calibration

    def use(self, calibration: Calibration | None) -> None:
        """Work with this calibration, or with the file's again. The waits lengthen to what it measured."""
        self._calibration, self._loaded, self._response = calibration, None, None
        settle, screen = (calibration.spot.settle, calibration.screen) if calibration else (0, None)
        self.settle = max(self.settings.mirror.settle, WAIT_MARGIN * settle)
        self.latency = max(self.settings.screen.latency, WAIT_MARGIN * screen.latency if screen else 0)

    @property
    def twin(self) -> Twin:
        return Twin(self.settings, self.calibration.mirror, self.calibration)

    @property
    def response(self) -> Response:
        """The exposure for scenes, and the camera's signal from each primary. It is measured on first use."""
        return self._response or self.measure_response()

    def measure_response(self, exposure: float | None = None) -> Response:
        """Measure `response` anew, and at this exposure if one is given."""
        made, self._response = self.calibration, None
        self._response = measure_response(self, self.with_todays_black(made.sensor), self._screen, made.axis, exposure)
        return self._response

    @property
    def has_lens(self) -> bool:
        return self._loaded is not None

    @property
    def loaded(self) -> LensFit:
        """The lens that is on the mirror."""
        return self._lens.fit

    def fit(
        self, lens: Lens, *, method: Method | None = None, scale: float | None = None, progress: Progress = silent
    ) -> LensFit:
        """Fit a lens to this mirror without moving it, and refuse one that would not protect as designed.

        `scale` is sensor pixels per scene pixel; by default the lens's own, if it has one.
        """
        return self.twin.fit(lens, method=method, scale=self._scale_for(lens, scale), progress=progress).checked()

    def staging(self, fit: LensFit, travel: float = 0.0, psf: Psf | None = None) -> Staging:
        """Where scenes will land through a fitted lens, with the camera so far behind their focus.

        `psf` is its PSF in the screen's light, if that is at hand.
        """
        self._check_own(fit)
        made, scale = self.calibration, self._scale_for(fit.designed, fit.scene_pixel / self.settings.camera.pixel)
        screen = self._screen if self.screen.wired else ScreenModel.absent(scale, made.axis, made.spot.sensor)
        return Staging(screen, made.axis, fit, psf or self.twin.psf(fit.used.volts, "screen", travel), scale, travel)

    def staging_of(self, condition: Condition) -> Staging:
        """The very one that a run's condition was laid out with."""
        if condition.designed is None:
            raise InputError(f"the condition {condition.name!r} has no lens")
        fit = LensFit.from_summary(condition.designed, condition.fit, self.calibration.mirror)
        return self.staging(fit, condition.travel, condition.psfs["screen"])

    def load(self, lens: Lens | LensFit | Staging, *, scale: float | None = None) -> LensFit:
        """Put a lens on the mirror. The result says how much of it the mirror makes.

        A caller that has the lens's `staging` gives that, since its broadband PSF is slow to compute.
        """
        if not isinstance(lens, Lens) and scale is not None:
            raise InputError("a fit already has its scale; give `scale` when fitting the lens")
        staging = lens if isinstance(lens, Staging) else None
        fit = self.fit(lens, scale=scale) if isinstance(lens, Lens) else lens.fit if isinstance(lens, Staging) else lens
        self._check_own(fit)
        mirror, volts = self.calibration.mirror, fit.used.volts
        self.move_stage(self.calibration.stage_position + (staging.travel if staging else 0))
        self._loaded = _Loaded(
            fit, Steering(self, mirror, mirror.drive_of(volts), self.twin.arm_drives(volts)), staging
        )
        return fit

    def trim(self) -> None:
        """Cancel the loaded lens's creep so far. Every capture does this."""
        loaded = self._lens
        loaded.steering.trim()
        self._loaded = loaded

    def correct(self, change: Array) -> None:
        """Add to the loaded lens's drives, as `optibench.calibration.refine` does."""
        loaded = self._lens
        loaded.steering.correct(change)
        self._loaded = loaded

    def with_todays_black(self, sensor: SensorModel) -> SensorModel:
        """A black level drifts with the camera's temperature. This leaves the lights off."""
        self.light(source=False)
        corner = Roi(0, 0, 256, 256).overlap(self.camera.info.sensor)
        return replace(sensor, black=float(self.grab(self.camera.info.exposure_limits[0], corner).pixels.mean()))

    @contextmanager
    def source_in_focus(self, travel: float = 0.0) -> Iterator[SensorModel]:
        """The point source is on, and in the plane where scenes are. It gives the sensor, with today's black level."""
        calibration = self.calibration
        sensor = self.with_todays_black(calibration.sensor)
        self.move_stage(calibration.spot.position + travel)
        try:
            self.light(source=True)
            yield sensor
        except BaseException:
            if self.source.wired:
                with suppress(DeviceError):  # the first fault is the one to report
                    self.light(source=False)
            raise
        self.light(source=False)
        self.move_stage(calibration.stage_position + (self._loaded.travel if self._loaded else 0))

    def measure_psf(self, travel: float = 0.0, *, exposure: float | None = None, hdr: bool = True) -> Psf:
        """The point source through the loaded lens, from merged exposures, scaled to the twin's sum.

        The camera stands `travel` behind the focus for it. `exposure` is the shortest, and by default automatic.
        """
        predicted = self.twin.source_image(self.loaded.used.volts, travel=travel)
        roi = predicted.roi.overlap(self.camera.info.sensor)
        with self.source_in_focus(travel) as sensor:
            self.trim()
            signal, shortest = merge_exposures(self, roi, sensor, exposure, hdr)
            readings = self.readings() | {"exposure_s": shortest}
        rows, columns = np.ogrid[roi.top : roi.top + roi.height, roi.left : roi.left + roi.width]
        signal /= self.calibration.site_response[rows % 2, columns % 2]
        image, seen = np.zeros_like(predicted.image), (0, *roi.within(predicted.roi))
        image[seen] = signal * predicted.image[seen].sum() / signal.sum()
        return Psf(image, predicted.roi, readings)

    def likeness(self, measured: Psf, travel: float = 0.0) -> float:
        """The correlation of a measured PSF with the one intended for the loaded lens, wherever each stands."""
        volts = self.loaded.used.volts
        shift = offset(measured.image[0], self.twin.source_image(volts, travel=travel).image[0])
        intended = self.twin.source_image(volts, shift, travel)
        return float(np.corrcoef(measured.image.ravel(), intended.image.ravel())[0, 1])

    def register(self) -> Staging:
        """See where scenes land through the loaded lens now. The first capture does this itself."""
        loaded, response = self._lens, self.response
        self.trim()
        loaded.staging, loaded.registered = register(self, loaded.staging or self.staging(loaded.fit), response), True
        return loaded.staging

    def record(
        self, pictures: Sequence[Array], roi: Roi, exposures: Sequence[float]
    ) -> tuple[list[list[Frame]], dict[str, Any]]:
        """For each exposure, a frame of each full-screen picture through the loaded lens; and the `readings` then.

        The mirror is trimmed and the devices are read while the screen follows.
        """
        readings: dict[str, Any] = {}

        def prepare() -> None:
            if not readings:
                self.trim()
                readings.update(self.readings())

        shots: list[list[Frame]] = [[] for _ in exposures]
        for picture in pictures:
            self.show(picture, prepare)
            for frames, exposure in zip(shots, exposures, strict=True):
                frames.append(self.grab(exposure, roi))
        return shots, readings

    def capture(self, image: ArrayLike, roi: Roi | None = None) -> Capture:
        """Show an 8-bit sRGB image (rows × columns, grey or RGB) and record it through the loaded lens."""
        return self._capture(_as_scene(image), roi, predicted=False)

    def predict(self, image: ArrayLike, roi: Roi | None = None) -> Capture:
        """What the twin expects `capture` to give, without noise."""
        return self._capture(_as_scene(image), roi, predicted=True)

    def _capture(self, scene: Array, roi: Roi | None, predicted: bool) -> Capture:
        loaded, shape = self._lens, (scene.shape[0], scene.shape[1])
        loaded.staging = loaded.staging or self.staging(loaded.fit)
        roi, response = roi or replace(loaded.staging, shift=(0, 0)).roi(shape), self.response
        self.move_stage(self.calibration.stage_position + loaded.travel)
        staging = loaded.staging if loaded.registered else self.register()
        if predicted:
            raw = staging.expected(scene, roi, response)
            response = replace(response, hot=response.hot[:0])
        else:
            self.source.set_on(False)
            (frames,), _ = self.record(in_turn(staging.picture(scene), response.bayer), roi, [response.exposure])
            raw = np.stack([frame.pixels for frame in frames])
        return staging.capture(scene, raw, roi, response)[0]

    def _write(self, part: Part, pattern: Array) -> None:
        self._loaded = None
        super()._write(part, pattern)

    def _scale_for(self, lens: Lens, asked: float | None) -> float:
        return self.twin.scale_for(lens, asked, 2 if self.camera.info.bayer else 1)

    def _check_own(self, fit: LensFit) -> None:
        if self.calibration.mirror.lens(fit.used.volts).distance(fit.reachable) > 1e-9:
            raise CalibrationError("this fit was not made with the bench's calibration; fit the lens again")

    @property
    def _screen(self) -> ScreenModel:
        screen, then = self.calibration.screen, self.calibration.settings
        same = _view(then) == _view(self.settings.model_dump(mode="json"))
        if screen is None or screen.shape != self.screen.shape or not same:
            raise CalibrationError("this screen is not calibrated; run `optibench calibrate --step screen`")
        return screen

    @property
    def _lens(self) -> _Loaded:
        if self._loaded is None:
            raise DeviceError("no lens is on the mirror", "call load(lens), or load(Lens({})) for a flat mirror")
        return self._loaded


def _view(settings: dict[str, Any]) -> list[Any]:
    """The settings that say how the screen is seen."""
    return [settings["optics"], *(settings["screen"][key] for key in ("driver", "pitch", "distance"))]


def _as_scene(image: ArrayLike) -> Array:
    scene = np.asarray(image)
    if scene.dtype != np.uint8 or scene.ndim < 2 or scene.shape[2:] not in ((), (3,)) or not scene.size:
        raise InputError(
            f"a scene is 8-bit sRGB, rows × columns (× 3), not {scene.dtype} of shape {scene.shape}; "
            "optibench.experiments.datasets.read_photo reads any photo as that"
        )
    return scene if scene.ndim == 3 else np.stack([scene] * 3, axis=-1)
