"""The twin as a function of few, physical parameters, each with a prior."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from optibench.core import zernike
from optibench.core.measured import Ghost
from optibench.core.mirror import plate
from optibench.core.mirror.creep import LAG_SECONDS
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.model import ORDER, MirrorModel
from optibench.core.optics import Pupil
from optibench.core.optics.path import LightPath
from optibench.core.settings import BenchSettings
from optibench.core.storage.raw_frames import Probes
from optibench.core.types import Array

STATIC_ORDER = 14
_RESIDUAL_ORDER = 5
_THRESHOLDS = np.arange(16) / 16
_NOMINAL_WEIGHT = 0.72 / (len(_THRESHOLDS) - 1)
_NOMINAL_CREEP = 0.015
_SOURCE_PIXELS = 2.0  # the source's diameter that is assumed at first


def _orders(order: int) -> Array:
    """Of each mode but piston."""
    return np.array([n for n, _ in zernike.modes(order)[1:]])


_PRIOR_WIDTHS = {
    "static": 600e-9 / _orders(STATIC_ORDER) ** 1.5,
    "placement": np.array([0.1, 0.05, 0.05, 0.05]),  # rotation, decentre along x and y, scale
    "stretch": np.full(2, 0.01),
    "gain": np.array([0.3]),  # relative, as are the segments' gains and loops
    "segment_gains": np.full(plate.SEGMENTS, 0.15),
    "weights": np.full(len(_THRESHOLDS) - 1, 0.03),
    "segment_loops": np.full(plate.SEGMENTS, 0.1),
    "creep": np.array([0.01, 0.005, 0.002, 0.002]),  # of every decade, then of the first three apart
    "drift": 20e-9 / _orders(3) ** 2,  # per minute
    "residual": np.repeat(12e-9 / _orders(_RESIDUAL_ORDER), plate.SEGMENTS),  # what no plate explains
    "f_number": np.array([0.05]),  # relative
    "source": np.array([1.0]),  # the logarithm of its diameter
    "colour": np.array([0.05]),  # a broad source's wavelengths, relative, so that their error is not the f-number's
    "light": 0.2 / _orders(2),
    "fine_light": np.full(zernike.count(4) - zernike.count(2), 0.03),
}
OPTICAL = ("f_number", "source", "colour", "light", "fine_light")
"""The blocks that change the light path rather than the wavefront."""
_WIDTHS = np.concatenate(list(_PRIOR_WIDTHS.values()))
_ENDS = np.cumsum([len(widths) for widths in _PRIOR_WIDTHS.values()])
_SLICES = {name: slice(end - len(w), end) for (name, w), end in zip(_PRIOR_WIDTHS.items(), _ENDS, strict=True)}

_influence = lru_cache(maxsize=16)(plate.influence)


@dataclass(frozen=True, eq=False)
class Parameters:
    """`values` count prior widths away from a plate with the coarse `gain` and `orientation`.

    The wavefront is counted at the typed f-number, so that a change of the true one leaves the rays where they are.
    `epoch` is the moment, on the bench's clock, at which the static aberration holds.
    """

    settings: BenchSettings
    limits: tuple[float, float]
    coarse_gain: float = 1.0
    orientation: plate.Placement = field(default_factory=plate.Placement)
    values: Array = field(default_factory=lambda: np.zeros(len(_WIDTHS)))
    ghost: Ghost = field(default_factory=Ghost)
    squeeze: complex = 0j
    epoch: float = 0.0

    @staticmethod
    def indices(blocks: Iterable[str]) -> Array:
        return np.array([index for block in blocks for index in range(len(_WIDTHS))[_SLICES[block]]], int)

    def moved(self, indices: Array | int, step: Array | float) -> "Parameters":
        values = self.values.copy()
        values[indices] += step
        return replace(self, values=values)

    def plus(self, block: str, change: Array) -> "Parameters":
        """With the first parameters of a block changed, in their own units."""
        return self.moved(self.indices([block])[: len(change)], change / _PRIOR_WIDTHS[block][: len(change)])

    def at(self, epoch: float) -> "Parameters":
        """The same drifting bench, described at another moment."""
        return replace(self.plus("static", self.block("drift") * (epoch - self.epoch) / 60), epoch=epoch)

    def squeezed(self, squeeze: complex) -> "Parameters":
        """With an elliptical pupil of the same area. The unit disc then grows to hold its long axis."""
        wider = (1 - abs(self.squeeze)) / (1 - abs(squeeze))
        twin = replace(self, squeeze=squeeze).plus("f_number", -np.log([wider]))
        twin = twin.plus("placement", np.array([0, 0, 0, self.placement.scale * (wider - 1)]))
        twin = twin.plus("static", self.block("static") * (wider ** (_orders(STATIC_ORDER) - 1) - 1))
        return twin.plus("gain", (1 + self.block("gain")) * (1 / wider - 1))

    def block(self, name: str) -> Array:
        return np.asarray(self.values[_SLICES[name]] * _PRIOR_WIDTHS[name])

    @property
    def gains(self) -> Array:
        """Each segment's, against the data sheet."""
        return np.asarray(self.coarse_gain * (1 + self.block("gain")) * (1 + self.block("segment_gains")))

    @property
    def placement(self) -> plate.Placement:
        rotation, x, y, scale = self.block("placement").tolist()
        rotation += self.orientation.rotation
        return plate.Placement(
            rotation, self.orientation.flip, complex(x, y), 1 + scale, complex(*self.block("stretch"))
        )

    @property
    def shortening(self) -> float:
        """The true wavefront over the one counted here."""
        return float(np.exp(-self.block("f_number")[0]))

    @property
    def path(self) -> LightPath:
        light = np.concatenate([[0], self.block("light"), self.block("fine_light")])
        pupil = Pupil(tuple(light.tolist()), self.squeeze)
        source = _SOURCE_PIXELS * self.settings.camera.pixel * float(np.exp(self.block("source")[0]))
        reddening = 1 + float(self.block("colour")[0]) * self.settings.source.is_broad
        return LightPath(self.settings.f_number / self.shortening, pupil, source, 0.0, reddening, self.ghost)

    def mirror(self, order: int = ORDER) -> MirrorModel:
        diameter = self.settings.optics.pupil_diameter
        influence = _influence(ORDER, diameter, self.placement)[: zernike.count(order)] * self.gains
        residual = self.block("residual").reshape(-1, plate.SEGMENTS)
        influence[1 : 1 + len(residual)] += residual * abs(self.coarse_gain)
        static = np.zeros(len(influence))
        static[1 : zernike.count(STATIC_ORDER)] = self.block("static")
        loops = np.outer(1 + self.block("segment_loops"), _NOMINAL_WEIGHT + self.block("weights"))
        weights = np.hstack([np.ones((plate.SEGMENTS, 1)), loops])
        hysteresis = Hysteresis(_THRESHOLDS, weights / (weights @ (1 - _THRESHOLDS))[:, None])
        rate, *first = self.block("creep")
        creep = _NOMINAL_CREEP + rate + np.pad(first, (0, len(LAG_SECONDS) - len(first)))
        return MirrorModel(influence * self.shortening, static * self.shortening, hysteresis, self.limits, creep)

    def opd(self, probes: Sequence[Probes], order: int = ORDER) -> Array:
        """The wavefront of each frame, stage aside."""
        volts, lags, moments = (np.concatenate([getattr(p, n) for p in probes]) for n in ("volts", "lags", "time_s"))
        opd, drift = self.mirror(order).opd_of(volts, lags), self.block("drift") * self.shortening
        opd[:, 1 : 1 + len(drift)] += np.outer((moments - self.epoch) / 60, drift)
        return opd
