"""After the calibration: whether it still holds, and settling the sign that a bench without a stage leaves open."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import torch

from optibench.calibration.keeping import keep
from optibench.calibration.procedure import leaving_safe, with_frames
from optibench.calibration.screen.procedure import scene_fault
from optibench.calibration.spot import look
from optibench.calibration.twin.evidence import Evidence, seen_through
from optibench.calibration.twin.probing import Prober
from optibench.calibration.validation import MOST_ERROR, compare, setup_of, take_unseen
from optibench.calibration.watching import Watcher, unwatched
from optibench.core.bench import Bench
from optibench.core.errors import CalibrationError
from optibench.core.lens import Lens
from optibench.core.mirror.fit import fit_wavefront
from optibench.core.optics import Wavefront
from optibench.core.storage.calibration import Calibration

_STROKES = (0.3, 0.15, 0.4)
_CENTRED = 8.0  # pixels; a smaller move is taken out whenever a lens is loaded
_SIGN_WAVES = 1.0


class Check(NamedTuple):
    """`shift` is how far the spot has moved, in rows and columns."""

    state: Literal["valid", "re-centre", "recalibrate"]
    reason: str
    error_nm: float
    psf_correlation: float
    shift: tuple[float, float]

    def text(self, simulated: bool) -> str:
        return f"{self.state.capitalize()}{' (simulated bench)' * simulated}: {self.reason}."


def check(bench: Bench, watch: Watcher = unwatched) -> Check:
    """Whether the calibration still predicts three lenses and a scene, and where."""
    made = bench.calibration
    with leaving_safe(bench):
        bench.use(made)
        with bench.source_in_focus() as sensor:
            volts = made.mirror.volts_for(fit_wavefront(Lens({}), made.mirror))
            bench.approach(volts)
            expected = bench.twin.as_seen.locate(made.mirror.lens(volts), made.axis).centre
            rough = np.subtract(look(bench, sensor, bench.camera.info.sensor).pixel, expected)
            moved = replace(made.shifted(*rough.tolist()), sensor=sensor)
            setup = setup_of(moved, bench.settings)
            found = compare(moved, take_unseen(Prober(bench, setup), moved, setup, _STROKES, 1), setup, watch)
        per_pixel = float(bench.twin.optics().shift(torch.ones(2)).opd[1])
        bench.use(moved)
        fault = scene_fault(bench) if moved.screen and found.verdict.passed and bench.screen.wired else None
    rows, columns = (rough + np.median(found.changes[:, 1:3], 0) / per_pixel).tolist()
    verdict, away = found.verdict, float(np.hypot(rows, columns))
    figures = verdict.error_nm, verdict.psf_correlation, (rows, columns)
    if not verdict.passed:
        return Check("recalibrate", verdict.reason, *figures)
    if fault:
        return Check("recalibrate", f"the twin holds, but {fault}; `--step screen` is enough", *figures)
    if away > _CENTRED:
        return Check("re-centre", f"{verdict.reason}, but the spot has moved by {away:.1f} pixels", *figures)
    return Check("valid", verdict.reason, *figures)


def recentre(bench: Bench, shift: tuple[float, float]) -> Calibration:
    """Save the calibration with its axis where `check` found it."""
    made = with_frames(bench).shifted(round(shift[0]), round(shift[1]))
    keep(made, bench.settings)
    bench.use(made)
    return made


def settle_sign(bench: Bench) -> Calibration:
    """Have the operator move the camera once, and keep the one of the two twins that predicts the spot there."""
    made = with_frames(bench)
    if made.findings.sign_known:
        return made
    setup = setup_of(made, bench.settings)
    optics, wave = seen_through(setup, made.path), _SIGN_WAVES * bench.settings.source.wavelength
    travel = np.round(wave / abs(optics.defocus_per_metre), 4)[None]
    volts = made.mirror.volts_for(fit_wavefront(Lens({(2, 0): 1.5 * wave}), made.mirror))[None]
    widest = Wavefront(torch.from_numpy(made.mirror.opd_of(volts))) + Wavefront.of(Lens({(2, 0): 1.5 * wave}))
    with leaving_safe(bench):
        setup = replace(setup, sensor=bench.with_todays_black(made.sensor))
        bench.light(source=True)
        probes = Prober(bench, setup).take("sign", volts, travel, setup.windows(optics, widest.opd.numpy()))
        bench.move_stage(0)
    frames = Evidence(probes, setup)

    def misfit(twin: Calibration) -> float:
        opd = twin.mirror.opd_of(probes.volts, probes.lags)[0]
        model = frames.predict(torch.from_numpy(opd + frames.tilt_towards(opd, twin.path))[None].float(), twin.path)
        return float(frames.residuals(model, 4).norm())

    (best, chosen), (worse, _) = sorted(
        ((misfit(twin), twin) for twin in (made, made.half_turned())), key=lambda p: p[0]
    )
    if worse < 1.5 * best + MOST_ERROR / 3:
        raise CalibrationError("the frame fits both signs alike; was the camera moved as asked?")
    chosen = replace(chosen, findings=replace(chosen.findings, sign_known=True))
    keep(chosen, bench.settings)
    bench.use(chosen)
    return chosen
