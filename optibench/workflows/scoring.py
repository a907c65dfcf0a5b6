"""Scoring a finished calibration against the simulator's truth, which nothing else may read."""

import numpy as np

from optibench.calibration.patterns import random_lens
from optibench.core.bench import Bench
from optibench.core.lens import Lens
from optibench.core.mirror.fit import fit_wavefront
from optibench.core.mirror.model import MirrorModel
from optibench.core.twin import Twin
from optibench.drivers.sim import SimMirror

_LENSES = 21


def has_truth(bench: Bench) -> bool:
    return isinstance(bench.mirror, SimMirror)


def true_wavefront(bench: Bench) -> Lens:
    if not isinstance(bench.mirror, SimMirror):
        raise TypeError("only the simulated mirror has a known wavefront")
    return bench.mirror.world.wavefront()


def loading_error(bench: Bench, mirror: MirrorModel, lens: Lens) -> float:
    """Load a lens through a model: metres RMS from the true wavefront to the one that the model predicts."""
    volts = mirror.volts_for(fit_wavefront(lens, mirror))
    bench.approach(volts)
    return true_wavefront(bench).distance(mirror.lens(volts))


def uncalibrated_error(bench: Bench, lens: Lens) -> float:
    """The error of loading a lens by the data sheet alone."""
    return loading_error(bench, Twin.nominal(bench.settings).mirror, lens)


def true_errors(bench: Bench, mirror: MirrorModel) -> list[float]:
    """Loading errors of lenses that no calibration saw, using from a tenth to 80 % of the stroke."""
    rng = np.random.default_rng(1)
    strokes = rng.permutation(np.linspace(0.1, 0.8, _LENSES))
    return [loading_error(bench, mirror, random_lens(mirror, stroke, rng)) for stroke in strokes]
