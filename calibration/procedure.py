"""The calibration from start to end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from optibench.calibration.keeping import keep
from optibench.calibration.screen.procedure import measure_screen, refit_screen
from optibench.calibration.sensor import fit_sensor, shoot_sensor
from optibench.calibration.spot import find_focus, measure_settling
from optibench.calibration.twin.arms import measure_arms
from optibench.calibration.twin.probing import Frames, Prober, Replay, Setup
from optibench.calibration.twin.session import Session
from optibench.calibration.validation import STROKES, compare, setup_of, take_unseen
from optibench.calibration.watching import FOCUS, SENSOR, VALIDATION, Watcher, unwatched
from optibench.core import zernike
from optibench.core.bench import Bench
from optibench.core.bench.bench import WAIT_MARGIN
from optibench.core.descent import cores_for_torch
from optibench.core.errors import CalibrationError, DeviceError, LightError
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration, Findings, Verdict
from optibench.core.twin import Twin, bench_optics
from optibench.core.types import FilePath, Progress, silent

_WEAK, _DEAD = 0.65, 0.15  # of the median segment's gain
_LEAST_STACK_WAVES = 1.5  # a short stage gets a shallower stack, down to this
_UNJUDGED = Verdict(True, "not yet validated", 0.0, [], 0.0, 0.0)


def calibrate(
    bench: Bench,
    progress: Progress = silent,
    *,
    only: Literal["twin", "screen"] | None = None,
    watch: Watcher = unwatched,
) -> Calibration:
    """Measure the sensor, find the focus, fit the twin, measure the screen, and validate on unseen frames.

    `only` makes one without the screen, or renews the screen in the bench's own. A calibration that passes is
    saved where the settings say, and the one before it is kept under a dated name. One that fails is saved beside it
    and raises `CalibrationFailedError`.
    """
    if only == "screen" and not bench.screen.wired:
        raise CalibrationError("this bench has no screen to calibrate")
    with leaving_safe(bench):
        if only == "screen":
            made = with_frames(bench)
        else:
            bench.use(None)
            made = fit_twin(bench, progress, watch)
        bench.use(made)
        if only != "twin" and bench.screen.wired:
            try:
                made = measure_screen(bench, progress)
            except (CalibrationError, LightError) as error:
                if bench.settings.calibration_file.exists():
                    raise
                bench.use(made)
                keep(validate(bench, made), bench.settings)
                then = "the twin is saved, so mend that and run `optibench calibrate --step screen`"
                raise CalibrationError(f"{error}; {then}") from error
        made = validate(bench, made, progress, watch)
    keep(made, bench.settings)
    bench.use(made)
    return made


def with_frames(bench: Bench) -> Calibration:
    """The bench's calibration and its raw frames, which a changed one must keep."""
    made, saved = bench.calibration, Calibration.load(bench.settings.calibration_file, with_frames=True)
    return replace(made, probes=saved.probes, shots=saved.shots)


@contextmanager
def leaving_safe(bench: Bench) -> Iterator[None]:
    """Afterwards the bench is safe, and works with its saved calibration. After a failure the stage goes back too,
    but not after Ctrl-C or a fault of a device.
    """
    start = bench.stage.position
    try:
        with cores_for_torch():
            yield
    except BaseException as error:
        with suppress(DeviceError):  # the first fault is the one to report
            bench.make_safe()
            if bench.stage.wired and isinstance(error, CalibrationError | LightError):
                bench.move_stage(start)
        raise
    finally:
        bench.use(None)
    bench.make_safe()


def fit_twin(bench: Bench, progress: Progress = silent, watch: Watcher = unwatched) -> Calibration:
    """Sensor, focus and twin. The result has no screen, and is not yet validated."""
    progress(SENSOR, 0, 1)
    shots = shoot_sensor(bench)
    sensor = fit_sensor(shots)
    progress(SENSOR, 1, 1)
    progress(FOCUS, 0, 1)
    watch(focus := find_focus(bench, sensor))
    spot = replace(focus.spot, settle=measure_settling(bench, sensor, focus))
    bench.settle = max(bench.settle, WAIT_MARGIN * spot.settle)
    progress(FOCUS, 1, 1)
    setup, (low, high) = Setup(bench.settings, sensor, spot, bench.mirror.limits), bench.stage.limits
    room = 0.999 * min(spot.position - low, high - spot.position)
    needed = _LEAST_STACK_WAVES * bench.settings.source.wavelength / abs(bench_optics(bench.settings).defocus_per_metre)
    if spot.staged and room < needed:
        raise CalibrationError(
            f"the stage must be free to move {needed * 1e3:.1f} mm each way from the focus, and has {room * 1e3:.1f} "
            "mm; mount the camera so that the focus is in mid-travel, or lower the f-number"
        )
    about = {"simulated": bench.simulated, "identity": bench.identity(), "shots": shots}
    before = bench.frames_taken
    made = _fit(Prober(bench, setup), setup, 0 if spot.staged else focus.best, room, about, progress, watch)
    mirror = replace(made.mirror, arms=measure_arms(bench, made))
    return replace(made, mirror=mirror, findings=replace(made.findings, twin_frames=bench.frames_taken - before))


def validate(bench: Bench, made: Calibration, progress: Progress = silent, watch: Watcher = unwatched) -> Calibration:
    """The calibration with its verdict, from lenses that it has not seen."""
    progress(VALIDATION, 0, 1)
    setup = replace(setup_of(made, bench.settings), sensor=bench.with_todays_black(made.sensor))
    bench.light(source=True)
    unseen = take_unseen(Prober(bench, setup), made, setup, STROKES, 0)
    made = replace(made, verdict=compare(made, unseen, setup, watch).verdict, probes=made.probes | {"unseen": unseen})
    progress(VALIDATION, 1, 1)
    return made


def refit(bench_file: FilePath, progress: Progress = silent, watch: Watcher = unwatched) -> Calibration:
    """Fit sensor, twin and screen again from the frames in the bench's calibration file. No device is opened."""
    settings = BenchSettings.load(bench_file)
    old = Calibration.load(settings.calibration_file, with_frames=True)
    replace(old, verdict=_UNJUDGED).check_bench(settings.identity())
    if any(old.settings["source"][key] != getattr(settings.source, key) for key in ("wavelength", "bandwidth")):
        raise CalibrationError("the frames are of another source than the settings describe; run `optibench calibrate`")
    setup = replace(setup_of(old, settings), sensor=fit_sensor(old.shots))
    about = {"simulated": old.simulated, "identity": old.identity, "shots": old.shots}
    with cores_for_torch():
        made = _fit(Replay(old.probes), setup, 0, np.inf, about, progress, watch)
        if not old.spot.staged:  # the frames leave the sign open, and it may have been settled since
            made = made if made.findings.gain * old.findings.gain > 0 else made.half_turned()
            made = made.refocused_by_mirror(old.path.source_defocus, Twin(settings, made.mirror, made).optics())
        made = replace(
            made,
            mirror=replace(made.mirror, arms=old.mirror.arms),
            settings=old.settings,
            findings=replace(made.findings, sign_known=old.findings.sign_known),
        )
        if old.screen:
            made = refit_screen(made, settings, old.screen)
        made = replace(made, verdict=compare(made, old.probes["unseen"], setup, watch).verdict)
    keep(made, settings)
    return made


def _fit(
    frames: Frames, setup: Setup, rest: float, room: float, about: dict[str, Any], progress: Progress, watch: Watcher
) -> Calibration:
    started, session = time.perf_counter(), Session(frames, setup, rest, room)
    twin = session.run(progress, watch)
    mirror, placement = twin.mirror(), twin.placement
    shares = twin.gains / np.median(twin.gains)
    findings = Findings(
        gain=float(np.median(twin.gains)) * twin.shortening,
        sign_known=setup.spot.staged,
        rotation_deg=float(np.angle(np.exp(1j * placement.rotation), deg=True)),
        flip=placement.flip,
        decentre=abs(placement.decentre),
        pupil_scale=placement.scale,
        static_nm=float(np.linalg.norm(mirror.static[zernike.SHAPE])) * 1e9,
        hysteresis_loop=mirror.hysteresis.loop,
        creep_per_decade=float(mirror.creep[-1]),
        drift_nm_per_minute=float(np.linalg.norm(twin.block("drift")[2:])) * 1e9,
        weak_segments=(np.flatnonzero((shares >= _DEAD) & (shares < _WEAK)) + 1).tolist(),
        dead_segments=(np.flatnonzero(shares < _DEAD) + 1).tolist(),
        twin_frames=sum(len(probes.frames) for name, probes in frames.taken.items() if name != "unseen"),
        twin_seconds=time.perf_counter() - started,
    )
    return Calibration(
        mirror=mirror,
        path=twin.path,
        sensor=setup.sensor,
        spot=setup.spot,
        screen=None,
        stage_position=setup.spot.position,
        site_response=session.fitted[-1].site_response(),
        settings=setup.settings.model_dump(mode="json"),
        findings=findings,
        verdict=_UNJUDGED,
        probes=frames.taken,
        **about,
    )
