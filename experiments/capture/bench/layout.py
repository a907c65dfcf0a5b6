"""What a plan will record on a bench, how long that takes, and where it needs the operator."""

import logging
from dataclasses import replace
from itertools import product
from math import ceil

import numpy as np

from optibench.calibration.screen.registration import DOT
from optibench.calibration.screen.viewer import GREEN
from optibench.core.bench import Bench
from optibench.core.bench.scenes import whole_periods
from optibench.core.bench.staging import Staging
from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.records import Response
from optibench.core.storage.conditions import Condition, Probe
from optibench.core.storage.recorder import Contents
from optibench.core.storage.run import Run
from optibench.core.types import Progress
from optibench.experiments.capture.blurs import blur_figures
from optibench.experiments.capture.inputs import Inputs, Setup
from optibench.experiments.capture.plan import Exposure

_log = logging.getLogger(__name__)
_COLOURS = ("red", "green", "blue")
_READOUT_PER_PIXEL = 5e-9  # seconds, for 12 bits over USB 3
_LOAD_SECONDS, _PSF_SECONDS = 2.0, 4.0  # typical ones, with the moves of stage and flipper


def source_is_automatic(bench: Bench) -> bool:
    return "operator" not in (bench.settings.table(kind).driver for kind in ("source", "flipper"))


def will_calibrate(inputs: Inputs, bench: Bench) -> bool:
    return inputs.plan.calibrate_if_missing and not bench.settings.calibration_file.exists()


def reference_name(inputs: Inputs, bench: Bench) -> str | None:
    """The PSF that is measured again and again. It never needs the operator."""
    if source_is_automatic(bench) and inputs.plan.psfs.source is not False:
        return "source"
    return "green" if bench.screen.wired else None


def missing_physical(run: Run) -> list[int]:
    lacking = [~run.done(index)[: run.physical_scenes].all(1) for index in range(len(run.conditions))]
    return [int(scene) for scene in np.flatnonzero(np.any(lacking, 0))]


def operator_needs(inputs: Inputs, bench: Bench, begun: Run | None = None) -> list[str]:
    """Each reason for which a run, or the rest of one, will wait for a person after its first seconds."""
    plan, physical = inputs.plan, len(missing_physical(begun) if begun else inputs.physical)
    by_source = plan.psfs.source or plan.psfs.through_focus
    needs = {
        "to calibrate the bench first": will_calibrate(inputs, bench) and not source_is_automatic(bench),
        f"to set up {physical} physical scenes, which come first": physical,
        "to change between point source and scene for each lens": by_source and not source_is_automatic(bench),
        "to move the camera": not bench.stage.wired and any([*plan.stage_positions, *plan.psfs.through_focus]),
        "if the bench drifts": plan.watch.on_drift == "pause",
    }
    return [need for need, holds in needs.items() if holds]


def refuse_impossible(inputs: Inputs, bench: Bench) -> None:
    """What can be told without a calibration."""
    plan = inputs.plan
    if not bench.screen.wired and (inputs.photos.shapes or plan.psfs.colours or plan.psfs.field > 1):
        raise InputError("this bench has no screen, so it takes only physical scenes and the point source's PSFs")
    low, high = bench.camera.info.exposure_limits
    for seconds in (plan.psfs.exposure, *(Exposure.parse(text).seconds for text in plan.exposures)):
        if seconds is not None and not low <= seconds <= high:
            raise InputError(f"an exposure of {seconds:g} s is outside the camera's {low:g} to {high:g} s")


def lay_out(inputs: Inputs, bench: Bench, progress: Progress) -> Contents:
    plan, made, asked = inputs.plan, bench.calibration, inputs.plan.sensor_pixels_per_scene_pixel
    for travel, further in product(plan.stage_positions, (0, *plan.psfs.through_focus)):
        if (travel or further) and not made.findings.sign_known:
            raise InputError("a camera that moves needs the twin's sign; run `optibench calibrate --settle-sign`")
        for focus in (made.stage_position, made.spot.position + further):
            bench.stage.check(focus + travel)
    fits = [bench.fit(lens, scale=asked, progress=progress) for lens in inputs.lenses]
    response = bench.measure_response() if inputs.photos.shapes else made.sensor.response(bench.camera.info.bayer)
    conditions, told = [], {}
    for number, setup in enumerate(setups := inputs.setups()):
        progress("Predicting PSFs", number, len(setups))
        scale = fits[0].scene_pixel / bench.settings.camera.pixel
        fit = bench.fit(Lens({}, "flat"), scale=scale) if setup.lens is None else fits[setup.lens]
        staging = bench.staging(fit, setup.travel)
        told[staging.beyond_field(inputs.largest)] = True
        conditions += _conditions(inputs, bench, setup, number, staging, response)
    progress("Predicting PSFs", len(setups), len(setups))
    for text in filter(None, told):
        _log.warning("%s", text)
    return inputs.contents(
        "bench", conditions, response, made, bench.simulated or made.simulated, devices=bench.status()
    )


def scene_seconds(bench: Bench, exposures: list[float], pixels: int) -> float:
    """For one scene at these exposures, each with its repeats, on so many pixels of the sensor."""
    frame = sum(exposures) + len(exposures) * pixels * _READOUT_PER_PIXEL
    return (1 if bench.camera.info.bayer else 3) * (bench.latency + frame)


def seconds_for(contents: Contents, bench: Bench) -> float:
    """The whole run's, but for the operator."""
    total = 0.0
    for number in {condition.setup for condition in contents.conditions}:
        first, *_ = same = [condition for condition in contents.conditions if condition.setup == number]
        exposures = [condition.exposure or 0.0 for condition in same] * first.repeats
        total += first.scenes * scene_seconds(bench, exposures, int(np.prod(first.roi.shape)))
        total += _LOAD_SECONDS + _PSF_SECONDS * sum(probe.times for probe in first.probes)
    return total


def _seconds(exposure: Exposure, automatic: float, bench: Bench) -> float:
    """A share is cut to whole periods of the backlight's flicker."""
    seconds, screen = exposure.given(automatic), bench.calibration.screen
    if screen and exposure.share not in (None, 1):
        seconds = whole_periods(seconds * (1 + 1e-6), screen.flicker)
    return float(np.clip(seconds, *bench.camera.info.exposure_limits))


def _conditions(
    inputs: Inputs, bench: Bench, setup: Setup, number: int, staging: Staging, response: Response
) -> list[Condition]:
    plan, photos, roi = inputs.plan, setup.scenes - len(inputs.physical), staging.roi(inputs.largest)
    exposures = [_seconds(exposure, response.exposure, bench) for exposure in setup.exposures.values()]
    each = scene_seconds(bench, exposures * plan.repeats, roi.height * roi.width)
    references = min(ceil(photos * each / max(plan.watch.every, 1e-9)), photos) + 1
    about = bench.twin.describe(staging.fit, setup.travel) | blur_figures(staging.psf, staging.scale)
    about["psfs"]["screen"] = staging.psf
    probes = _probes(inputs, bench, staging) if photos or setup.lens is not None else []
    name = reference_name(inputs, bench)
    about["probes"] = tuple(probe._replace(times=references) if probe.name == name else probe for probe in probes)
    shared = Condition("", roi, 1 if response.bayer else 3, setup.scenes, plan.repeats, number, staging.scale, **about)
    shared = replace(shared, travel=setup.travel, darks=plan.darks * references * bool(photos))
    return [
        replace(shared, name=name, exposure=seconds if photos else None)
        for name, seconds in zip(setup.exposures, exposures, strict=True)
    ]


def _probes(inputs: Inputs, bench: Bench, staging: Staging) -> list[Probe]:
    wanted, reference, volts = inputs.plan.psfs, reference_name(inputs, bench), staging.fit.used.volts
    travels = {"source": 0.0} if reference == "source" or wanted.source else {}
    travels |= {f"source {further * 1e3:+g} mm": further for further in wanted.through_focus}
    probes = [
        Probe(name, bench.twin.psf(volts, travel=staging.travel + further).roi, travel=staging.travel + further)
        for name, further in travels.items()
    ]
    window = staging.psf.roi.grown(ceil(DOT * bench.twin.screen_scale))
    for primary, name in enumerate(_COLOURS):
        if wanted.colours or name == reference:
            probes.append(Probe(name, window, primary, staging.travel))
    if wanted.field > 1:
        axes = (np.linspace(-1, 1, wanted.field) * side * staging.scale / 2 for side in inputs.largest)
        for (row, down), (column, across) in product(*(enumerate(axis.round().astype(int).tolist()) for axis in axes)):
            moved = window._replace(top=window.top + down, left=window.left + across)
            probes.append(Probe(f"field {row},{column}", moved, GREEN, staging.travel, (down, across)))
    return probes
