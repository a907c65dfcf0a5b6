"""Everything that can be checked before the night, and what the night will take."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from optibench.calibration import check
from optibench.core.bench import Bench
from optibench.core.bench.scenes import in_turn
from optibench.core.errors import CalibrationError, LightError
from optibench.core.storage.recorder import Contents, check_room
from optibench.core.storage.run import Run
from optibench.core.twin import Twin, bench_optics
from optibench.core.types import FilePath, Progress, silent
from optibench.experiments.capture.bench import layout
from optibench.experiments.capture.bench.verify import expected_cells, judge
from optibench.experiments.capture.inputs import Inputs, earlier, refuse_other_calibration
from optibench.experiments.capture.plan import Plan
from optibench.experiments.capture.simulating import Simulation

_TYPICAL_EXPOSURE, _CALIBRATING_SECONDS = 0.03, 300.0


def dry_run(
    plan: Plan,
    out: FilePath | None = None,
    *,
    bench: Bench | None = None,
    resume: bool = False,
    through: str = "bench",
    progress: Progress = silent,
) -> dict[str, Any]:
    """Open every scene, check the calibration, try the brightest scene and look at the disk. No file is written.

    The arguments are those of `Runner`, and what would stop the run is raised. The figures are of what it still lacks.
    """
    with earlier(out, resume) as begun, ExitStack() as stack:
        inputs, left = Inputs.open(plan, bench.settings if bench else None, progress), 1.0
        if begun:
            inputs.refuse_changes(begun, through)
            left = 1 - (summary := begun.summary())["captures"] / summary["planned"]
        if through == "bench":
            found = _on_bench(inputs, bench or stack.enter_context(Bench.open(inputs.settings)), begun, progress)
        else:
            simulation = Simulation(inputs, through, progress)
            if begun:
                refuse_other_calibration(begun, simulation.calibration)
            found = {"bytes": simulation.contents().nbytes, "simulated": True, "calibration": "not checked"}
    setups, size = inputs.setups(), round(left * found["bytes"])
    return (
        {"operator": [], "brightest": None}
        | found
        | {
            "scenes": len(inputs.shapes),
            "conditions": [name for setup in setups for name in setup.exposures],
            "planned": round(left * plan.repeats * sum(setup.scenes * len(setup.exposures) for setup in setups)),
            "seconds": left * found["seconds"] if "seconds" in found else None,
            "bytes": size,
            "free_bytes": check_room(out or Path("run"), size),
        }
    )


def _on_bench(inputs: Inputs, bench: Bench, begun: Run | None, progress: Progress) -> dict[str, Any]:
    """A bench that the plan will first calibrate gets only a rough estimate."""
    layout.refuse_impossible(inputs, bench)
    found: dict[str, Any] = {"operator": layout.operator_needs(inputs, bench, begun), "simulated": bench.simulated}
    if begun:
        refuse_other_calibration(begun, bench.calibration)
    if layout.will_calibrate(inputs, bench):
        size, seconds = _roughly(inputs, bench)
        return found | {"calibration": "missing", "bytes": size, "seconds": seconds}
    progress("Checking the calibration", 0, 1)
    if (checked := check(bench)).state != "valid":
        raise CalibrationError(f"the calibration needs you to {checked.state}: {checked.reason}; see `optibench check`")
    progress("Checking the calibration", 1, 1)
    try:
        contents = layout.lay_out(inputs, bench, progress)
        found["brightest"] = _try_brightest(inputs, bench, contents) if inputs.photos.shapes else None
    finally:
        bench.make_safe()
    return found | {"calibration": "valid", "bytes": contents.nbytes, "seconds": layout.seconds_for(contents, bench)}


def _roughly(inputs: Inputs, bench: Bench) -> tuple[int, float]:
    """Bytes and seconds, by the typed optics and a typical screen."""
    plan, twin, size, seconds = inputs.plan, Twin.nominal(bench.settings), 0, _CALIBRATING_SECONDS
    for setup in inputs.setups():
        lens = inputs.lenses[setup.lens or 0]
        blur = bench_optics(bench.settings).window(lens.scaled(setup.lens is not None).untilted())
        sides = np.multiply(inputs.largest, twin.scale_for(lens, plan.sensor_pixels_per_scene_pixel)) + blur
        pixels = int(np.minimum(sides, bench.camera.info.shape).prod())
        exposures = [exposure.given(_TYPICAL_EXPOSURE) for exposure in setup.exposures.values()]
        size += setup.scenes * len(exposures) * plan.repeats * pixels * (2 if bench.camera.info.bayer else 6)
        seconds += setup.scenes * layout.scene_seconds(bench, exposures * plan.repeats, pixels)
    return size, seconds


def _try_brightest(inputs: Inputs, bench: Bench, contents: Contents) -> dict[str, Any]:
    """At the longest exposure, through the sharpest lens that has it."""
    scene = inputs.photos.found.scenes[inputs.photos.brightest]
    about = min(contents.conditions, key=lambda c: (-(c.exposure or 0), c.core))
    original, response = scene.read(inputs.plan.scene_size)[0], contents.response
    bench.load(bench.staging_of(about))
    staging = bench.register()
    (frames,), _ = bench.record(in_turn(staging.picture(original), response.bayer), about.roi, [about.exposure or 0])
    raw = np.stack([frame.pixels for frame in frames])
    capture, light = staging.capture(original, raw, about.roi, response.at(frames[0].exposure))
    tolerance = inputs.plan.watch.scene_tolerance
    mismatch, fault = judge(capture, expected_cells(capture, light), None, staging.screen.flicker, tolerance)
    if fault:
        raise LightError(f"{scene.name}: {fault}")
    level = (np.quantile(raw, 0.9999) - response.pedestal) / (response.ceiling - response.pedestal)
    figures = {"level": float(level), "saturated": capture.saturated, "mismatch": mismatch}
    return {"scene": scene.name, "condition": about.name, "exposure_s": frames[0].exposure} | figures
