"""Voltage patterns to calibrate with, and lenses to test a calibration with."""

import numpy as np

from optibench.core import zernike
from optibench.core.lens import Lens
from optibench.core.mirror.model import MirrorModel
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.types import Array


def random_patterns(mirror: MirrorModel, count: int, stroke: float, rms: float, rng: np.random.Generator) -> Array:
    """Voltages that use up to a share `stroke` of each segment's range, yet bend the wavefront by at most about
    `rms`. The few combinations of segments that bend it most are damped; the hysteresis needs the rest large.
    """
    _, strengths, directions = np.linalg.svd(mirror.influence[zernike.SHAPE], full_matrices=False)
    parts = rng.uniform(-stroke, stroke, (count, 1, SEGMENTS)) @ directions.T
    damped = parts / np.hypot(1, strengths / np.geomspace(100 * strengths[0], 1e-3 * strengths[0], 64)[:, None])
    first_within = np.argmax(np.linalg.norm(damped * strengths, axis=-1) <= rms, axis=1)
    drives = np.clip(damped[np.arange(count), first_within] @ directions, -1, 1)
    return np.array([mirror.volts_for(drive) for drive in drives])


def random_lens(mirror: MirrorModel, stroke: float, rng: np.random.Generator, most_rms: float = np.inf) -> Lens:
    """A random lens of orders 2 to 4 that needs a share `stroke` of its busiest segment's drive.

    Combinations of segments under a twentieth as strong as the strongest only polish a shape, and do not count.
    """
    shape = Lens({(n, m): 1e-6 * rng.standard_normal() / (n - 1) ** 2 for n, m in zernike.modes(4)[zernike.SHAPE]})
    inverse = np.linalg.pinv(mirror.influence[zernike.SHAPE], rcond=0.05)
    busiest = np.abs(inverse @ shape.dense(zernike.mode_at(len(mirror.static) - 1)[0])[zernike.SHAPE]).max()
    return shape.scaled(min(stroke / busiest, most_rms / shape.rms))
