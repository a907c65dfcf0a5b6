"""Patterns to calibrate with, and lenses to test a calibration with."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np

from optibench.core import zernike
from optibench.core.lens import Lens
from optibench.core.mirror.model import MirrorModel
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.types import Array

_FINE_SHARES = (1, 0.25, 0.05)


def random_patterns(mirror: MirrorModel, count: int, stroke: float, rms: float, rng: np.random.Generator) -> Array:
    """Drives that use up to a share `stroke` of each segment's range, yet bend the wavefront by at most about
    `rms`. The few combinations of segments that bend it most are damped; the hysteresis needs the rest large.
    """
    _, strengths, directions = np.linalg.svd(mirror.influence[zernike.SHAPE], full_matrices=False)
    parts = rng.uniform(-stroke, stroke, (count, 1, SEGMENTS)) @ directions.T
    damped = parts / np.hypot(1, strengths / np.geomspace(100 * strengths[0], 1e-3 * strengths[0], 64)[:, None])
    first_within = np.argmax(np.linalg.norm(damped * strengths, axis=-1) <= rms, axis=1)
    return np.asarray(np.clip(damped[np.arange(count), first_within] @ directions, -1, 1))


def random_lenses(
    mirror: MirrorModel, strokes: Iterable[float], rng: np.random.Generator, most_rms: float = np.inf
) -> list[Lens]:
    """Random lenses of orders 2 to 4, each of which needs a share of its busiest segment's drive.

    They are in turn ever smoother, since a smooth lens gets a far larger wavefront from the same stroke.
    Combinations of segments under a twentieth as strong as the strongest only polish a shape, and do not count.
    """
    inverse, lenses = np.linalg.pinv(mirror.influence[zernike.SHAPE], rcond=0.05), []
    for stroke, fine in zip(strokes, cycle(_FINE_SHARES)):
        modes = zernike.modes(4)[zernike.SHAPE]
        shape = Lens({(n, m): 1e-6 * rng.standard_normal() * (1 if n == 2 else fine / (n - 1) ** 2) for n, m in modes})
        busiest = np.abs(inverse @ shape.dense(zernike.mode_at(len(mirror.static) - 1)[0])[zernike.SHAPE]).max()
        lenses.append(shape.scaled(min(stroke / busiest, most_rms / shape.rms)))
    return lenses
