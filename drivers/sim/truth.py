"""The hidden parameters of a simulated bench, drawn from a seed.

Only the simulator, tests and the scoring of a finished calibration may read them. The truth is finer than a
twin on purpose: more radial orders, other hysteresis thresholds, and a loop that differs between segments.
"""

from dataclasses import dataclass

import numpy as np

from optibench.core import zernike
from optibench.core.mirror import plate
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.model import MirrorModel
from optibench.core.types import Array

_ORDER = 40
_STATIC_RMS, _STATIC_ORDER = 300e-9, 12
_GAIN_SCATTER = 0.08
_OPERATORS = 17


@dataclass(frozen=True, eq=False)
class Truth:
    """`offset` is where the optical axis meets the sensor, in pixels from its middle (rows, columns)."""

    gain: float
    placement: plate.Placement
    mirror: MirrorModel
    offset: Array

    @classmethod
    def draw(cls, seed: int, pupil_diameter: float) -> "Truth":
        rng = np.random.default_rng([seed, 0])
        gain = rng.choice([-1, 1]) * 2 ** rng.uniform(-1, 1)
        placement = plate.Placement(
            rotation=rng.uniform(-np.pi, np.pi),
            flip=bool(rng.integers(2)),
            decentre=0.05 * np.sqrt(rng.uniform()) * np.exp(2j * np.pi * rng.uniform()),
            scale=rng.uniform(0.95, 1.05),
        )
        gains = gain * (1 + _GAIN_SCATTER * rng.standard_normal(plate.SEGMENTS))
        influence = plate.influence(_ORDER, pupil_diameter, placement) * gains
        mirror = MirrorModel(influence, _static(rng), _hysteresis(rng))
        return cls(float(gain), placement, mirror, rng.uniform(-40, 40, 2))


def _static(rng: np.random.Generator) -> Array:
    """Mostly low orders, as mounts and misalignment give, with a tail of polishing error."""
    orders = np.array([n for n, _ in zernike.modes(_ORDER)])
    opd = rng.standard_normal(len(orders)) / np.maximum(orders, 1) ** 2 * (orders > 1) * (orders <= _STATIC_ORDER)
    return np.asarray(opd * _STATIC_RMS / np.linalg.norm(opd))


def _hysteresis(rng: np.random.Generator) -> Hysteresis:
    """Loops of about 12 to 18 %, scattered by a twentieth between segments."""
    thresholds = np.append(0, (np.arange(_OPERATORS) + rng.uniform(0.25, 1, _OPERATORS)) * 0.95 / _OPERATORS)
    shares = rng.uniform(0.5, 1.5, _OPERATORS)
    loops = rng.uniform(0.55, 0.95) * (1 + 0.05 * rng.standard_normal((plate.SEGMENTS, 1)))
    weights = np.hstack([np.ones((plate.SEGMENTS, 1)), loops * shares / shares.sum()])
    return Hysteresis(thresholds, weights / (weights @ (1 - thresholds))[:, None])
