"""The whole job on the simulated bench."""

from itertools import count
from pathlib import Path
from typing import Any

from optibench.core.bench import Bench
from optibench.core.lens import Lens
from optibench.core.storage.run import Run
from optibench.core.types import FilePath, Progress, silent
from optibench.experiments.capture import Plan, run_plan
from optibench.experiments.datasets import find_photos
from optibench.experiments.networks import DEFAULT_CAPTIONER
from optibench.workflows.init import EXAMPLE_LENS, init
from optibench.workflows.reporting import report
from optibench.workflows.scoring import true_wavefront, uncalibrated_error


def demo(
    out: FilePath,
    *,
    scenes: FilePath | None = None,
    first_scenes: int | None = None,
    lens: Lens | None = None,
    captioner: str | None = DEFAULT_CAPTIONER,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Calibrate, load the lens, capture, attack, caption, and write `out/report.html`.

    Settings, calibration and run go into a new `out/bench-N`, so an earlier demo's are kept.
    """
    folder = next(path for n in count(1) if not (path := Path(out) / f"bench-{n}").exists())
    init(folder, scenes, lens or EXAMPLE_LENS)
    plan = Plan.load(folder / "plan.toml").model_copy(update={"first_scenes": first_scenes})
    run_file = folder / "run.h5"
    with Bench.open(plan.bench) as bench:
        run_plan(plan, run_file, bench=bench, progress=progress)
        with Run.open(run_file) as run:
            reachable = bench.load(bench.staging_of(run.conditions[0])).reachable
        calibrated = true_wavefront(bench).distance(reachable)
        errors = {"uncalibrated": uncalibrated_error(bench, reachable) * 1e9, "calibrated": calibrated * 1e9}
    changes = {"captioner": captioner or "", "classical_scenes": 0}
    summary = report(run_file, Path(out) / "report.html", changes=changes, progress=progress, true_errors_nm=errors)
    return summary | {
        "wavefront_error_nm": errors,
        "scenes_left_out": len(find_photos(plan.scenes[0].photos)) - summary["scenes"],
    }
