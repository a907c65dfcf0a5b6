"""`optibench calibrate` and `optibench check`."""

from pathlib import Path
from statistics import median
from typing import Annotated, Any, Literal

import typer
from typer import Option

from optibench.cli.bench import BenchFile
from optibench.cli.output import Json, emit, progress_bars
from optibench.core.errors import CalibrationError, DeviceError, InputError

Step = Literal["sensor", "focus", "twin", "screen"]


def calibrate(
    bench: BenchFile,
    step: Annotated[
        Step | None, Option(help="Only this: sensor and focus report; twin leaves the screen out; screen renews it.")
    ] = None,
    refit: Annotated[bool, Option("--refit", help="Fit again from the kept frames, with no device.")] = False,
    settle_sign: Annotated[
        bool, Option("--settle-sign", help="Without a stage: move the camera once, to settle the even modes' sign.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Calibrate sensor, mirror and screen from camera frames. Later commands on that bench use the result."""
    if bool(step) + refit + settle_sign > 1:
        raise InputError("give only one of --step, --refit and --settle-sign")
    try:
        if step in ("sensor", "focus"):
            _look(bench, step, as_json)
        else:
            _calibrate(bench, step, refit, settle_sign, as_json)
    except (CalibrationError, DeviceError) as error:
        if not hasattr(error, "calibration"):  # which has had its report
            emit(as_json, {"passed": False, "reason": str(error)}, [])
        raise


def _calibrate(bench: Path, only: Any, refit: bool, settle_sign: bool, as_json: bool) -> None:
    from contextlib import ExitStack

    from optibench import calibration
    from optibench.core.bench import Bench
    from optibench.core.settings import BenchSettings
    from optibench.workflows import calibrating, scoring

    settings, failure, truth = BenchSettings.load(bench), None, {}
    before = calibrating.stated_error(settings)
    with ExitStack() as stack:
        opened = None if refit else stack.enter_context(Bench.open(settings))
        with progress_bars() as progress:
            try:
                if opened is None:
                    made = calibration.refit(bench, progress)
                else:
                    made = (
                        calibration.settle_sign(opened)
                        if settle_sign
                        else calibration.calibrate(opened, progress, only=only)
                    )
            except calibration.CalibrationFailedError as error:
                made, failure = error.calibration, error
        if opened and scoring.has_truth(opened):
            truth["true_error_nm"] = median(scoring.true_errors(opened, made)) * 1e9
            errors = (scoring.uncalibrated_error(opened, lens) for lens in scoring.unseen_lenses(made))
            truth["uncalibrated_error_nm"] = median(errors) * 1e9
    result: dict[str, Any] = made.summary() | truth | {"picture": str(calibrating.draw_validation(made, settings))}
    lines = list(calibrating.describe(result, settings))
    if before is not None and failure is None:
        lines.append(f"The calibration before it stated {before:.1f} nm, and is kept under a dated name.")
    if truth:
        lines.append(
            "By the simulator's truth, unseen lenses load to {true_error_nm:.1f} nm RMS (median); by the data sheet "
            "alone, to {uncalibrated_error_nm:.0f} nm.".format(**truth)
        )
    if failure is None:
        result["file"] = str(settings.calibration_file)
    emit(
        as_json, result, [*lines, f"Saved {' and '.join(result[key] for key in ('file', 'picture') if key in result)}"]
    )
    if failure is not None:
        raise failure


def _look(bench: Path, step: str, as_json: bool) -> None:
    from optibench.core.bench import Bench
    from optibench.workflows.calibrating import describe_first_steps, first_steps

    with Bench.open(bench) as opened:
        result = first_steps(opened, step == "focus")
    sensor, *rest = describe_first_steps(result)
    sweep = dict(result.get("sweep", ()))
    bars = {at: "#" * round(50 * radius / max(sweep.values())) for at, radius in sweep.items()}
    curve = [f"{at:9.3f} {result['unit']}  {bars[at]:<50} {radius:.1f} pixels" for at, radius in sweep.items()]
    emit(as_json, result, [sensor, *curve, *rest])


def check(
    bench: BenchFile,
    recentre: Annotated[bool, Option("--recentre", help="If only the spot has moved, save its new place.")] = False,
    as_json: Json = False,
) -> None:
    """Say whether the calibration still holds: valid, re-centre or recalibrate."""
    from optibench import calibration
    from optibench.core.bench import Bench

    with Bench.open(bench) as opened:
        found = calibration.check(opened)
        if recentred := recentre and found.state == "re-centre":
            calibration.recentre(opened, found.shift)
    advice = {"re-centre": "Run `optibench check --recentre`.", "recalibrate": "Run `optibench calibrate`."}
    lines = [found.text(opened.simulated)]
    lines += ["Saved the spot's new place."] if recentred else [advice[found.state]] if found.state in advice else []
    emit(as_json, found._asdict() | {"recentred": recentred, "simulated": opened.simulated}, lines)
    if found.state != "valid" and not recentred:
        raise typer.Exit(1)
