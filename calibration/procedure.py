"""The calibration from start to end."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

import numpy as np
import torch

from optibench.calibration.evidence import Evidence
from optibench.calibration.orientation import find_orientation, poke_commands
from optibench.calibration.parameters import STATIC_ORDER, Parameters
from optibench.calibration.patterns import random_lens, random_patterns
from optibench.calibration.probing import Prober
from optibench.calibration.solver import fit
from optibench.calibration.validation import validate
from optibench.core import zernike
from optibench.core.bench import Bench
from optibench.core.descent import cores_for_torch
from optibench.core.errors import CalibrationError, DeviceError
from optibench.core.mirror.fit import fit_wavefront
from optibench.core.optics import Wavefront
from optibench.core.storage.calibration import Calibration, Findings
from optibench.core.types import Array, Progress, silent, tracked


class CalibrationFailedError(CalibrationError):
    """The twin did not predict unseen frames. `calibration` is the rejected result."""

    def __init__(self, message: str, calibration: Calibration) -> None:
        super().__init__(message)
        self.calibration = calibration


class _Rung(NamedTuple):
    """One rung of the ramp. Each is fitted well enough to predict the next, which is stronger."""

    frames: int
    stroke: float
    waves: float
    blocks: tuple[str, ...]


_PLATE = ("static", "placement", "gain", "segment_gains")
_PIEZO = (*_PLATE, "weights", "segment_loops")
_RAMP = (
    _Rung(12, 0.15, 0.4, _PLATE),
    _Rung(20, 0.5, 0.8, _PIEZO),
    _Rung(40, 1.0, 1.6, _PIEZO),
    _Rung(16, 1.0, 4.0, (*_PIEZO, "residual")),
)
_STACK_WAVES = np.array([-3.0, -1.5, 1.5, 3.0])  # defocus of the through-focus stack, RMS
_LEAST_STACK_WAVES = 1.5  # a short stage gets a shallower stack, down to this
_STATIC_STEPS = ((4, 2, 20), (8, 2, 20), (STATIC_ORDER, 1, 250))
"""Radial order, binning and evaluations. Fine modes are freed last, or they fit the fringes of a wrong shape."""
_DIVERSITY_WAVES = 1.0
_UNSEEN, _UNSEEN_WAVES = 6, 4.5


def calibrate(bench: Bench, progress: Progress = silent) -> Calibration:
    """Fit the bench's twin from frames of the point source, check it on others, and put it to use.

    The camera must stand near the focus. A calibration that passes is saved where the settings say, and the one
    before it is kept under a dated name. One that fails is saved beside it and raises `CalibrationFailedError`.
    """
    session = _Session(bench)
    try:
        with cores_for_torch():
            calibration = session.run(progress)
    except BaseException as error:
        with suppress(DeviceError):  # the first fault is the one to report
            bench.make_safe()
            if bench.stage.wired and isinstance(error, CalibrationError):  # not after Ctrl-C or a device's fault
                bench.move_stage(session.prober.home)
        raise
    bench.make_safe()
    bench.move_stage(session.prober.home)

    file = bench.settings.calibration_file
    if not calibration.passed:
        rejected = file.with_stem(f"{file.stem}-failed")
        calibration.save(rejected)
        message = f"the calibration failed: {calibration.findings.reason}; its frames are in {rejected}"
        raise CalibrationFailedError(message, calibration)
    if file.exists():
        stamp = f"{file.stem}-{datetime.fromtimestamp(file.stat().st_mtime, UTC):%Y%m%d-%H%M%S}"
        names = (file.with_stem(stamp + "+" * repeats) for repeats in count())
        next(name for name in names if not name.exists()).write_bytes(file.read_bytes())
    calibration.save(file)
    bench.calibration = calibration
    return calibration


class _Session:
    def __init__(self, bench: Bench) -> None:
        self._started = time.perf_counter()
        self._bench, self.prober = bench, Prober(bench)
        self._twin = Parameters.nominal(bench.settings.optics.pupil_diameter, bench.mirror.limits)
        self._evidence: dict[str, Evidence] = {}
        self._fitted: list[Evidence] = []
        self._rng = np.random.default_rng(0)
        self._wave = bench.settings.source.wavelength
        defocus = self.prober.optics.travel(torch.ones(())).opd[zernike.DEFOCUS]
        self._travel_per_wave = self._wave / abs(float(defocus))

    def run(self, progress: Progress) -> Calibration:
        steps = [
            self._find_static,
            self._find_orientation,
            *(lambda r=rung: self._climb(r) for rung in _RAMP),
        ]
        for step in tracked(steps, "Calibrating", progress):
            step()
        seconds = time.perf_counter() - self._started
        frames = sum(len(evidence) for evidence in self._evidence.values())

        mirror, placement = self._twin.mirror(), self._twin.placement
        lenses = [random_lens(mirror, 0.8, self._rng, _UNSEEN_WAVES * self._wave) for _ in range(_UNSEEN)]
        volts = np.array([mirror.volts_for(fit_wavefront(lens, mirror)) for lens in lenses])
        verdict = validate(mirror, self._take("unseen", volts, np.zeros(_UNSEEN)))
        findings = Findings(
            passed=verdict.passed,
            reason=verdict.reason,
            error_nm=verdict.error * 1e9,
            psf_correlation=verdict.correlation,
            gain=self._twin.gain,
            rotation_deg=float(np.angle(np.exp(1j * placement.rotation), deg=True)),
            flip=placement.flip,
            decentre=abs(placement.decentre),
            pupil_scale=placement.scale,
            static_nm=float(np.linalg.norm(mirror.static[zernike.SHAPE])) * 1e9,
            hysteresis_loop=mirror.hysteresis.loop,
            twin_frames=frames,
            twin_seconds=seconds,
        )
        return Calibration(
            mirror=mirror,
            axis=self.prober.axis,
            stage_position=self.prober.home,
            black=self.prober.black,
            site_response=self._fitted[-1].site_response(),
            simulated=self._bench.simulated,
            identity=self._bench.identity(),
            findings=findings,
            probes={name: evidence.probes for name, evidence in self._evidence.items()},
        )

    def _find_static(self) -> None:
        rest = np.tile(self.prober.rest, (len(_STACK_WAVES), 1))
        room = self.prober.free_travel / self._travel_per_wave
        if room < _LEAST_STACK_WAVES:
            raise CalibrationError(
                f"the stage must be free to move {_LEAST_STACK_WAVES * self._travel_per_wave * 1e3:.1f} mm each way "
                f"from the focus, and has {self.prober.free_travel * 1e3:.1f} mm; mount the camera so that the "
                "focus is in mid-travel, or lower the f-number"
            )
        waves = _STACK_WAVES * min(0.999 * room / _STACK_WAVES.max(), 1)
        self._fitted.append(self._take("through_focus", rest, waves, allowance=0.5))
        for order, binning, evaluations in _STATIC_STEPS:
            free = Parameters.indices(["static"])[: zernike.count(order) - 1]
            self._twin = fit(self._twin, free, self._fitted, evaluations, 12, binning)

    def _find_orientation(self) -> None:
        mirror = self._twin.mirror()
        volts = mirror.volts(poke_commands())
        pokes = self._take("pokes", volts, np.full(len(volts), _DIVERSITY_WAVES), allowance=2.0)
        self._twin = find_orientation(self._twin, pokes, self.prober.optics)

    def _climb(self, rung: _Rung) -> None:
        # The first rungs must be gentle in wavefront, which takes less of the stroke on a stronger mirror.
        stroke = rung.stroke if rung.stroke == 1 else min(rung.stroke / abs(self._twin.gain), 1.0)
        volts = random_patterns(self._twin.mirror(), rung.frames, stroke, rung.waves * self._wave, self._rng)
        waves = _DIVERSITY_WAVES * np.where(np.arange(rung.frames) < rung.frames // 2, 0.7, -0.7)
        self._fitted.append(self._take(f"ramp_{len(self._fitted)}", volts, waves))
        free = Parameters.indices(rung.blocks)
        if len(self._fitted) == 2:
            self._twin = fit(self._twin, free, self._fitted, 20, 3, binning=4)
        self._twin = fit(self._twin, free, self._fitted, 1200 // sum(map(len, self._fitted)), 2)

    def _take(self, name: str, volts: Array, waves: Array, allowance: float = 0.0) -> Evidence:
        """Frames at some waves RMS of defocus. `allowance` widens the window, by waves of defocus, while the
        twin cannot yet say where the light will go.
        """
        optics, travel = self.prober.optics, waves * self._travel_per_wave
        wider = torch.from_numpy(travel + np.sign(travel) * allowance * self._travel_per_wave)
        expected = self._twin.mirror().opd_of(np.tile(self.prober.rest, (len(volts), 1)) if allowance else volts)
        opd = (Wavefront(torch.from_numpy(expected)) + optics.travel(wider)).opd.numpy()
        bayer = self._bench.camera.info.bayer is not None
        self._evidence[name] = Evidence(self.prober.take(volts, travel, opd), self.prober, bayer)
        return self._evidence[name]
