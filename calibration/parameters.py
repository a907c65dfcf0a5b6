"""The twin's mirror as a function of few, physical parameters, each with a prior."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from optibench.core import zernike
from optibench.core.mirror import plate
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.model import ORDER, MirrorModel
from optibench.core.types import Array

STATIC_ORDER = 14
_RESIDUAL_ORDER = 4
_THRESHOLDS = np.arange(16) / 16
_STATIC_ORDERS = np.array([n for n, _ in zernike.modes(STATIC_ORDER)[1:]])

_PRIOR_WIDTHS = {
    "static": 600e-9 / _STATIC_ORDERS**1.5,
    "placement": np.array([0.1, 0.05, 0.05, 0.05]),  # rotation, decentre along x and y, scale
    "gain": np.array([0.3]),  # relative, as are the segments' gains and loops
    "segment_gains": np.full(plate.SEGMENTS, 0.15),
    "weights": np.full(len(_THRESHOLDS) - 1, 0.03),
    "segment_loops": np.full(plate.SEGMENTS, 0.1),
    "residual": np.full((zernike.count(_RESIDUAL_ORDER) - 1) * plate.SEGMENTS, 3e-9),  # what no plate explains
}
_WIDTHS = np.concatenate(list(_PRIOR_WIDTHS.values()))
_ENDS = np.cumsum([len(widths) for widths in _PRIOR_WIDTHS.values()])
_SLICES = {name: slice(end - len(w), end) for (name, w), end in zip(_PRIOR_WIDTHS.items(), _ENDS, strict=True)}
_NOMINAL_WEIGHT = 0.72 / (len(_THRESHOLDS) - 1)

_influence = lru_cache(maxsize=8)(plate.influence)


@dataclass(frozen=True, eq=False)
class Parameters:
    """`values` count prior widths away from a plate with the coarse `gain` and `orientation`."""

    pupil_diameter: float
    limits: tuple[float, float]
    coarse_gain: float
    orientation: plate.Placement
    values: Array

    @classmethod
    def nominal(cls, pupil_diameter: float, limits: tuple[float, float]) -> "Parameters":
        return cls(pupil_diameter, limits, 1.0, plate.Placement(), np.zeros(len(_WIDTHS)))

    @staticmethod
    def indices(blocks: Iterable[str]) -> Array:
        return np.concatenate([np.arange(len(_WIDTHS))[_SLICES[block]] for block in blocks])

    def moved(self, indices: Array | int, step: Array | float) -> "Parameters":
        values = self.values.copy()
        values[indices] += step
        return replace(self, values=values)

    @property
    def gain(self) -> float:
        return float(np.mean(self._gains))

    @property
    def placement(self) -> plate.Placement:
        rotation, x, y, scale = self._block("placement").tolist()
        rotation += self.orientation.rotation
        return plate.Placement(rotation, self.orientation.flip, complex(x, y), 1 + scale)

    def mirror(self, order: int = ORDER) -> MirrorModel:
        influence = _influence(ORDER, self.pupil_diameter, self.placement)[: zernike.count(order)] * self._gains
        residual = self._block("residual").reshape(-1, plate.SEGMENTS)
        influence[1 : 1 + len(residual)] += residual * abs(self.coarse_gain)
        static = np.zeros(len(influence))
        static[1 : zernike.count(STATIC_ORDER)] = self._block("static")
        loops = np.outer(1 + self._block("segment_loops"), _NOMINAL_WEIGHT + self._block("weights"))
        weights = np.hstack([np.ones((plate.SEGMENTS, 1)), loops])
        hysteresis = Hysteresis(_THRESHOLDS, weights / (weights @ (1 - _THRESHOLDS))[:, None])
        return MirrorModel(influence, static, hysteresis, self.limits)

    @property
    def _gains(self) -> Array:
        return np.asarray(self.coarse_gain * (1 + self._block("gain")) * (1 + self._block("segment_gains")))

    def _block(self, name: str) -> Array:
        return np.asarray(self.values[_SLICES[name]] * _PRIOR_WIDTHS[name])
