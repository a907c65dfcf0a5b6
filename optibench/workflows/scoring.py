"""Scoring a finished calibration against the simulator's truth, which nothing else may read."""

import numpy as np

from optibench.calibration.twin.patterns import random_lenses
from optibench.core.bench import Bench
from optibench.core.bench.steering import Steering
from optibench.core.lens import Lens
from optibench.core.mirror.fit import fit_wavefront
from optibench.core.storage.calibration import Calibration
from optibench.core.twin import Twin
from optibench.drivers.sim import SimMirror

_LENSES = 21
_HELD_SECONDS = 5.0  # each lens stays so long, and leaves its creep to the next


def has_truth(bench: Bench) -> bool:
    return all(device.simulated for device in bench.devices.values() if device.wired) and isinstance(
        bench.mirror, SimMirror
    )


def true_wavefront(bench: Bench, calibration: Calibration | None = None) -> Lens:
    """As scenes have it; or as the point source has, if the calibration knows no screen."""
    if not isinstance(bench.mirror, SimMirror):
        raise TypeError("only the simulated mirror has a known wavefront")
    return bench.mirror.world.wavefront("source" if calibration and not calibration.screen else "screen")


def loading_error(bench: Bench, calibration: Calibration, lens: Lens) -> float:
    """Load a lens in open loop: metres RMS from the true wavefront to the one that the calibration predicts.

    If it does not know its sign, the nearer of the two wavefronts that give one PSF counts.
    """
    mirror = calibration.mirror
    drive = fit_wavefront(lens, mirror)
    if calibration.spot.staged:
        bench.move_stage(calibration.stage_position)
    Steering(bench, mirror, drive, np.zeros(3))
    twins = [calibration] if calibration.findings.sign_known else [calibration, calibration.half_turned()]
    return min(true_wavefront(bench, calibration).distance(Lens.from_dense(twin.mirror.opd(drive))) for twin in twins)


def uncalibrated_error(bench: Bench, lens: Lens) -> float:
    """The error of loading a lens by the data sheet alone, as the vendor's software does."""
    mirror = Twin.nominal(bench.settings).mirror
    volts = mirror.volts_for(fit_wavefront(lens, mirror))
    bench.approach(volts)
    return true_wavefront(bench).distance(mirror.lens(volts))


def unseen_lenses(calibration: Calibration) -> list[Lens]:
    """Lenses that no calibration saw, using from a tenth to 80 % of the stroke, in random order."""
    rng = np.random.default_rng(1)
    return random_lenses(calibration.mirror, rng.permutation(np.linspace(0.1, 0.8, _LENSES)), rng)


def true_errors(bench: Bench, calibration: Calibration) -> list[float]:
    errors = []
    for lens in unseen_lenses(calibration):
        errors.append(loading_error(bench, calibration, lens))
        bench.clock.sleep(0 if bench.settings.simulation.real_time else _HELD_SECONDS)
    return errors
