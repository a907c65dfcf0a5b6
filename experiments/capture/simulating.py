"""Runs that need no device: through the bench's twin, or through an ideal camera.

Their raw frames are binned to scene pixels, with the noise of the sensor pixels that each one covers.
"""

import logging
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import torch

from optibench.core import geometry
from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.optics import Blur
from optibench.core.optics.warping import scene_kernel
from optibench.core.records import Capture, Footprint, Psf, Response
from optibench.core.resampling import to_planes
from optibench.core.storage.conditions import Condition
from optibench.core.storage.recorder import Contents, Recorder
from optibench.core.storage.slots import Entry
from optibench.core.twin import WHITE, Twin
from optibench.core.types import Progress, Roi
from optibench.experiments.capture.blurs import blur_figures
from optibench.experiments.capture.control import Control, PausedError
from optibench.experiments.capture.inputs import Inputs, Setup
from optibench.experiments.capture.plan import Exposure

_log = logging.getLogger(__name__)
_BATCH_PIXELS = 1 << 20


class Simulation:
    def __init__(self, inputs: Inputs, through: str, progress: Progress) -> None:
        plan, self._inputs, self._through, self._progress = inputs.plan, inputs, through, progress
        if inputs.physical:
            raise InputError("physical scenes need the bench")
        if any(Exposure.parse(text).seconds for text in plan.exposures):
            raise InputError('without the bench, an exposure is a share of the automatic one, as in "25%"')
        self._twin = Twin.of(inputs.settings) if through == "twin" else Twin.nominal(inputs.settings)
        self.calibration = self._twin.calibration
        if through == "twin" and self.calibration is None:
            _log.warning("the bench is not calibrated, so its twin has the data sheet's mirror")
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def contents(self) -> Contents:
        inputs, conditions = self._inputs, []
        scales = [self._twin.scale_for(lens, inputs.plan.sensor_pixels_per_scene_pixel) for lens in inputs.lenses]
        for number, setup in enumerate(inputs.setups()):
            scale = scales[setup.lens or 0]
            about, psf = self._lens(setup, scale)
            kernel = scene_kernel(psf.image, scale)
            about["psfs"]["screen"] = Psf(kernel, Roi.around((0, 0), kernel.shape[1:]))
            about |= blur_figures(psf, scale)
            roi = Roi(0, 0, *inputs.largest).grown(about["psfs"]["screen"].reach)
            about |= {"repeats": inputs.plan.repeats, "setup": number, "scale": scale, "travel": setup.travel}
            conditions += [Condition(name, roi, 3, setup.scenes, **about) for name in setup.exposures]
        return inputs.contents(self._through, conditions, self._response(1.0), self.calibration, True)

    def fill(self, run: Recorder, control: Control) -> None:
        shares = [exposure.given(1.0) for setup in self._inputs.setups() for exposure in setup.exposures.values()]
        for index, (condition, share) in enumerate(zip(run.conditions, shares, strict=True)):
            missing, size = np.argwhere(~run.done(index)), max(_BATCH_PIXELS // prod(condition.roi.shape), 1)
            kernel = torch.from_numpy(condition.psfs["screen"].image).to(self._device)
            blur = Blur(kernel, self._inputs.largest, condition.roi)
            for start in range(0, len(missing), size):
                try:
                    control.checkpoint()
                except PausedError:
                    control.await_resume()
                run.commit(self._batch(run, index, missing[start : start + size].tolist(), blur, share))
                done = condition.planned - max(len(missing) - start - size, 0)
                self._progress(f"Simulating {condition.name}", done, condition.planned)

    def _lens(self, setup: Setup, scale: float) -> tuple[dict[str, Any], Psf]:
        """What a condition says of its lens, and its PSF in the screen's light."""
        twin, lens = self._twin, Lens({}, "flat") if setup.lens is None else self._inputs.lenses[setup.lens]
        if self._through == "twin":
            fit = twin.fit(lens, scale=scale, progress=self._progress).checked()
            return twin.describe(fit, setup.travel), twin.psf(fit.used.volts, "screen", setup.travel)
        source, screen = (replace(twin.optics(light), defocus=setup.travel) for light in ("source", "screen"))
        rois = [optics.locate(lens, (0, 0)) for optics in (source, screen)]
        point, psf = (
            Psf(o.psf_on(lens, (0, 0), roi).numpy(), roi) for o, roi in zip((source, screen), rois, strict=True)
        )
        return {"designed": lens, "fit": {}, "psfs": {"designed": point}}, psf

    def _response(self, share: float) -> Response:
        black, top = (sensor := self._twin.scene_sensor(1)).black_level, sensor.full_scale
        return Response.plain(WHITE * share * (top - black), black, top)

    def _batch(self, run: Recorder, index: int, wanted: list[list[int]], blur: Blur, share: float) -> list[Entry]:
        condition, response = run.conditions[index], self._response(share)
        light, sensor = torch.zeros((len(wanted), 3, *blur.scene.shape)), self._twin.scene_sensor(condition.scale)
        for canvas, (scene, _) in zip(light.numpy(), wanted, strict=True):
            original = run.scene(scene)
            canvas[:, : original.shape[0], : original.shape[1]] = to_planes(original)
        seed = np.random.SeedSequence([self._inputs.settings.simulation.seed, index, *wanted[0]]).generate_state(1)
        electrons = blur(light.to(self._device)) * (WHITE * share * sensor.full_well)
        frames = sensor.read(electrons, torch.Generator(self._device).manual_seed(int(seed[0]))).cpu().numpy()
        psf, entries = condition.psfs["screen"], []
        for raw, (scene, repeat) in zip(frames.astype(np.uint16), wanted, strict=True):
            footprint = Footprint(geometry.similarity(1, (0, 0)), *run.scene_shapes[scene].tolist())
            capture = Capture(raw, condition.roi, footprint, response, psf.reach, psf.lost)
            entries.append(run.entry(index, scene, repeat, capture, saturated=capture.saturated))
        return entries
