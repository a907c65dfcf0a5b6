"""Keeping a shape on the mirror, and checking that it is the one meant."""

from math import inf

import numpy as np

from optibench.core.bench import Bench
from optibench.core.devices import Clock
from optibench.core.mirror.fit import LensFit

LEAST_CORRELATION = 0.9
_WATCH_SECONDS = 1.0


def psf_correlation(bench: Bench, fit: LensFit) -> float:
    """Between the loaded lens's measured PSF and the twin's."""
    measured, predicted = bench.measure_psf(), bench.twin.psf(fit.used.volts)
    return float(np.corrcoef(measured.image.ravel(), predicted.image.ravel())[0, 1])


def hold(bench: Bench, seconds: float | None = None) -> None:
    """Wait for so much real time, or for ever. A mirror that is unplugged or overheats ends the wait with its error."""
    clock = Clock()
    end = clock.now() + (inf if seconds is None else seconds)
    while (left := end - clock.now()) > 0:
        clock.sleep(min(left, _WATCH_SECONDS))
        bench.mirror.status()
