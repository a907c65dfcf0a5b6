"""How the tilt arms move the spot."""

from dataclasses import replace

import numpy as np
import torch

from optibench.calibration.spot import look, uniform
from optibench.calibration.twin.orientation import POKE_BIAS
from optibench.core.bench import Bench
from optibench.core.devices import ARMS
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.storage.calibration import Calibration
from optibench.core.twin import bench_optics
from optibench.core.types import Array, Roi

_DRIVE = 0.6
_LEAST_PIXELS = 3


def measure_arms(bench: Bench, made: Calibration) -> Array | None:
    """The tilt of each arm's full drive; None if there are no arms, or they do not move the spot both ways."""
    if bench.mirror.arm_limits is None:
        return None
    optics = replace(bench_optics(bench.settings), f_number=made.path.f_number)
    roi, centres = Roi.around(made.axis, (512, 512)).overlap(bench.camera.info.sensor), []
    if made.spot.staged:
        bench.move_stage(made.spot.position)
    bench.approach(uniform(bench, POKE_BIAS))
    bench.clock.sleep(1)
    for driven in np.tri(ARMS + 1, ARMS, -1):  # one more each time, so that each starts relaxed
        bench.set_arms(np.interp(Hysteresis.nominal(ARMS).command(_DRIVE * driven), (-1, 1), bench.mirror.arm_limits))
        centres.append(look(bench, made.sensor, roi).centre)
    moves = np.diff(centres, axis=0) / _DRIVE
    if np.linalg.svd(moves, compute_uv=False).min() < _LEAST_PIXELS:
        return None
    return np.asarray(optics.shift(torch.from_numpy(moves)).opd[:, 1:].numpy().T)
