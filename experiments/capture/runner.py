"""Carrying out a plan."""

import logging

from optibench.calibration import calibrate
from optibench.core.bench import Bench
from optibench.core.bench.staging import Staging
from optibench.core.descent import cores_for_torch
from optibench.core.errors import InputError
from optibench.core.files import naming
from optibench.core.storage.run import Condition, RunWriter, refuse_existing
from optibench.core.twin import Twin, bench_optics
from optibench.core.types import FilePath, Progress, Shape, silent, tracked
from optibench.experiments.capture.plan import MAX_SCENES, Plan
from optibench.experiments.datasets import find_photos, read_photo

_log = logging.getLogger(__name__)


def run_plan(plan: Plan, bench: Bench, out: FilePath, progress: Progress = silent) -> None:
    """Capture every scene through every lens into a new run. Every file is opened before anything moves."""
    refuse_existing(out)
    lenses = []
    for entry in plan.lenses:
        lenses.append(entry.read())
        with naming(entry.file):
            if lenses[-1].scale is None:  # a lens's own scale depends on the calibration
                Twin.nominal(bench.settings).scale_for(lenses[-1], plan.sensor_pixels_per_scene_pixel)
            bench_optics(bench.settings).window(lenses[-1].untilted(), spill=0.02)  # refuses an absurd blur
    photos = find_photos(plan.scenes)[: plan.first_scenes]
    if len(photos) > MAX_SCENES:
        raise InputError(f"{plan.scenes}: {len(photos)} photos are past the limit of {MAX_SCENES} for one run")
    shapes = {read_photo(photo, plan.scene_size).shape[:2] for photo in tracked(photos, "Opening scenes", progress)}

    if plan.calibrate_if_missing and not bench.settings.calibration_file.exists():
        calibrate(bench, progress)
    with cores_for_torch():
        fits = [bench.fit(lens, scale=plan.sensor_pixels_per_scene_pixel, progress=progress) for lens in lenses]
        stagings = [bench.staging(fit) for fit in fits]
        largest = (max(rows for rows, _ in shapes), max(columns for _, columns in shapes))
        for told in dict.fromkeys(filter(None, (staging.beyond_field(largest) for staging in stagings))):
            _log.warning("%s", told)
        provenance = {
            "plan": plan.model_dump(mode="json"),
            "settings": bench.settings.model_dump(mode="json"),
            "devices": bench.status(),
        }
        with RunWriter.create(
            out,
            names=[photo.relative_to(plan.scenes).as_posix() for photo in photos],
            scenes=(read_photo(photo, plan.scene_size) for photo in photos),
            conditions=[_condition(bench, staging, largest) for staging in stagings],
            response=bench.response,
            calibration=bench.calibration,
            provenance=provenance,
        ) as run:
            for index, (staging, condition) in enumerate(zip(stagings, run.conditions, strict=True)):
                bench.load(staging)
                measured = bench.measure_psf()
                run.add_psf(index, measured, bench.likeness(measured))
                for scene in tracked(range(len(photos)), f"Capturing through {condition.name}", progress):
                    run.add_capture(index, bench.capture(run.scene(scene), condition.roi))


def _condition(bench: Bench, staging: Staging, largest: Shape) -> Condition:
    fit = staging.fit
    reachable = bench.twin.psf(fit.used.volts)
    designed = bench.twin.designed_psf(fit, reachable.roi)
    return Condition(
        name=fit.designed.name or "lens",
        designed=fit.designed,
        reachable=fit.reachable,
        fit=fit.summary(),
        psfs={"designed": designed, "reachable": reachable, "screen": staging.psf},
        roi=staging.roi(largest),
        scale=staging.scale,
    )
