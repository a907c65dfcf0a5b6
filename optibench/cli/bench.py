"""`optibench init` and `optibench calibrate`."""

from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Annotated

from typer import Argument, Option

from optibench.cli.output import Json, emit, progress_bars

BenchFile = Annotated[Path, Option("--bench", help="The bench.toml.")]
Scenes = Annotated[Path | None, Option(help="A folder of photos; by default five public-domain ones.")]


def init(
    folder: Annotated[Path, Argument(help="Where to write. No file is overwritten.")],
    scenes: Scenes = None,
    as_json: Json = False,
) -> None:
    """Write a simulated bench, a plan and a lens that run as they are."""
    from optibench.workflows import init

    written = [str(path) for path in init.init(folder, scenes)]
    steps = ["calibrate --bench bench.toml", "capture plan.toml --out run.h5", "report run.h5"]
    lines = [f"Wrote {', '.join(written)}. Next, in that folder:", *(f"  optibench {step}" for step in steps)]
    emit(as_json, {"files": written}, lines)


def calibrate(bench: BenchFile, as_json: Json = False) -> None:
    """Fit the bench's twin from camera frames. Later commands on that bench use it."""
    from optibench import calibration
    from optibench.core.bench import Bench
    from optibench.workflows import scoring

    failure = None
    with Bench.open(bench) as opened:
        with progress_bars() as progress:
            try:
                made = calibration.calibrate(opened, progress)
            except calibration.CalibrationFailedError as error:
                made, failure = error.calibration, error
        true_error = median(scoring.true_errors(opened, made.mirror)) * 1e9 if scoring.has_truth(opened) else None
    found = made.findings
    result = asdict(found) | {"simulated": made.simulated}
    lines = [
        f"{'Passed' if found.passed else 'Failed'}{' (simulated bench)' * made.simulated}: {found.reason}.",
        f"  gain {found.gain:+.2f}, rotation {found.rotation_deg:.1f}°, {'flipped' if found.flip else 'not flipped'}",
        f"  static aberration {found.static_nm:.0f} nm RMS, hysteresis loop {found.hysteresis_loop:.1%}",
        f"  {found.twin_frames} frames in {found.twin_seconds:.0f} s",
    ]
    if true_error is not None:
        result["true_error_nm"] = true_error
        lines.append(f"  by the simulator's truth, unseen lenses load to {true_error:.1f} nm RMS (median)")
    if failure is None:
        result["file"] = str(opened.settings.calibration_file)
        lines.append(f"Saved {result['file']}")
    emit(as_json, result, lines)
    if failure is not None:
        raise failure
