"""The hidden parameters of a simulated bench, drawn from a seed.

Only the simulator, tests and the scoring of a finished calibration may read them. The truth is finer than a
twin on purpose: more radial orders, other hysteresis thresholds and creep times, and segments that differ.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from optibench.core import zernike
from optibench.core.measured import Ghost
from optibench.core.mirror import plate
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.optics import Pupil
from optibench.core.settings import BenchSettings
from optibench.core.types import Array
from optibench.drivers.sim.monitor import Monitor
from optibench.drivers.sim.piezo import BoucWen, Creep

ORDER = 40
_ORDERS = np.array([n for n, _ in zernike.modes(ORDER)])
_STATIC_RMS, _STATIC_ORDER = 300e-9, 12
_GAIN_SCATTER = 0.08
_OPERATORS = 17
_DRIFT_SECONDS = np.geomspace(20 * 60, 6 * 3600, 6)  # the periods of its swings
_DRIFT_PIXELS, _DRIFT_RMS = 2.0, 15e-9
_HOT_SHARE = 1e-4

_influence = lru_cache(maxsize=32)(plate.influence)


@dataclass(frozen=True, eq=False)
class Plate:
    """`mixing` is what each electrode's voltage does to each, and `warp` a part that no plate explains."""

    diameter: float
    placement: plate.Placement
    gains: Array
    poisson: float = 0.3
    mixing: Array | None = None
    warp: Array | float = 0.0

    def influence(self, walk: complex = 0j) -> Array:
        """With the beam moved across the mirror by so many pupil radii."""
        placement = replace(self.placement, decentre=self.placement.decentre + walk)
        shapes = _influence(ORDER, self.diameter, placement, self.poisson) + self.warp
        return np.asarray((shapes if self.mixing is None else shapes @ self.mixing) * self.gains)


@dataclass(frozen=True, eq=False)
class Drift:
    """Slow swings, as of a room's temperature. Columns are two of pointing, in pixels, then modes of orders 2 and 3."""

    amplitudes: Array
    phases: Array

    def at(self, moment: float) -> Array:
        swings = np.sin(2 * np.pi * moment / _DRIFT_SECONDS[:, None] + self.phases) - np.sin(self.phases)
        return np.asarray((self.amplitudes * swings).sum(0))


@dataclass(frozen=True, eq=False)
class Truth:
    """Lengths are metres.

    Attributes:
        faulty: The index of the weak or dead segment.
        offset: Where the optical axis meets the sensor, in pixels from its middle (rows, columns).
        focus: The stage's position that focuses the point source, static aberration aside.
        source_image: The diameter of the source on the sensor.
        source_rate: Electrons per second, over the whole spot.
        hot: Row, column and electrons per second of each hot pixel.
    """

    gain: float
    plate: Plate
    faulty: int
    static: Array
    hysteresis: Hysteresis | BoucWen
    creep: Creep
    drift: Drift
    offset: Array
    f_number: float
    pupil: Pupil
    focus: float
    source_image: float
    source_rate: float
    ghost: Ghost
    dark_current: float
    hot: Array
    monitor: Monitor

    @classmethod
    def draw(cls, settings: BenchSettings, start: float) -> "Truth":
        """`start` is where the stage stands at first."""
        simulation, other = settings.simulation, settings.simulation.mirror == "other"
        rng = np.random.default_rng([simulation.seed, 0])
        gain = rng.choice([-1, 1]) * 2 ** rng.uniform(-1, 1)
        placement = plate.Placement(
            rotation=rng.uniform(-np.pi, np.pi),
            flip=bool(rng.integers(2)),
            decentre=0.05 * np.sqrt(rng.uniform()) * _turn(rng),
            scale=rng.uniform(0.95, 1.05),
        )
        gains = gain * (1 + _GAIN_SCATTER * rng.standard_normal(plate.SEGMENTS))
        static, hysteresis, offset = _static(rng), _hysteresis(rng), rng.uniform(-40, 40, 2)
        faulty = int(rng.integers(plate.SEGMENTS))
        gains[faulty] = gain * rng.choice([0, rng.uniform(0.3, 0.55)])
        squeeze = np.tan(np.radians(rng.uniform(0, 10)) / 2) ** 2 * _turn(rng)
        placement = replace(placement, stretch=squeeze, scale=placement.scale / (1 - abs(squeeze)))
        longer = 1 + 0.03 * rng.choice([-1, 1])  # the last lens, against its label
        magnification = settings.screen_scale * settings.camera.pixel / settings.screen.pitch * longer
        apart = rng.uniform(20, 100) * _turn(rng)
        width, height = simulation.camera_pixels
        hot = rng.uniform(0, 1, (round(_HOT_SHARE * width * height), 3))
        mirror, rngs = Plate(settings.optics.pupil_diameter, placement, gains), rng.spawn(7)
        return cls(
            gain=float(gain),
            plate=_perturbed(mirror, rngs[0]) if other else mirror,
            faulty=faulty,
            static=static,
            hysteresis=_bouc_wen(rngs[0]) if other else hysteresis,
            creep=_creep(rngs[1], other),
            drift=_drift(rngs[2]),
            offset=offset,
            f_number=settings.f_number * longer,
            pupil=_pupil(rngs[3], squeeze),
            focus=start + rngs[4].uniform(-0.8e-3, 0.8e-3),
            source_image=simulation.source_diameter * magnification,
            source_rate=2e8 * 2 ** rngs[5].uniform(-1, 1),
            ghost=Ghost(0.003, (apart.imag, apart.real)),
            dark_current=15.0,
            hot=np.column_stack([np.floor(hot[:, :2] * (height, width)), 200 * 100 ** hot[:, 2]]),
            monitor=Monitor.draw(settings, longer, rngs[6]),
        )


def _turn(rng: np.random.Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.uniform()))


def _static(rng: np.random.Generator) -> Array:
    """Mostly low orders, as mounts and misalignment give, with a tail of polishing error."""
    opd = rng.standard_normal(len(_ORDERS)) / np.maximum(_ORDERS, 1) ** 2 * (_ORDERS > 1) * (_ORDERS <= _STATIC_ORDER)
    return np.asarray(opd * _STATIC_RMS / np.linalg.norm(opd))


def _hysteresis(rng: np.random.Generator) -> Hysteresis:
    """Loops of about 12 to 18 %, scattered by a twentieth between segments."""
    thresholds = np.append(0, (np.arange(_OPERATORS) + rng.uniform(0.25, 1, _OPERATORS)) * 0.95 / _OPERATORS)
    shares = rng.uniform(0.5, 1.5, _OPERATORS)
    loops = rng.uniform(0.55, 0.95) * (1 + 0.05 * rng.standard_normal((plate.SEGMENTS, 1)))
    weights = np.hstack([np.ones((plate.SEGMENTS, 1)), loops * shares / shares.sum()])
    return Hysteresis(thresholds, weights / (weights @ (1 - thresholds))[:, None])


def _bouc_wen(rng: np.random.Generator) -> BoucWen:
    """Loops of about 12 to 18 %."""
    alpha = rng.uniform(0.33, 0.45) * (1 + 0.05 * rng.standard_normal(plate.SEGMENTS))
    return BoucWen(alpha, rng.uniform(1.7, 2.3), rng.uniform(0.1, 0.6))


def _perturbed(mirror: Plate, rng: np.random.Generator) -> Plate:
    """Another Poisson's ratio, 3 % of each voltage on the next electrode of its ring, and 3 % of random shape."""
    starts = np.cumsum([0, *(count for count, _, _ in plate.RINGS)])
    following = np.concatenate([np.roll(np.arange(*ring), -1) for ring in pairwise(starts)])
    mixing = np.eye(plate.SEGMENTS)
    mixing[following, np.arange(plate.SEGMENTS)] = 0.03 * rng.uniform(0.5, 1.5, plate.SEGMENTS)
    warp = rng.standard_normal((len(_ORDERS), plate.SEGMENTS)) * ((_ORDERS > 1) / np.maximum(_ORDERS, 1) ** 3)[:, None]
    sizes = np.linalg.norm(_influence(ORDER, mirror.diameter, mirror.placement, 0.3)[zernike.SHAPE], axis=0)
    warp *= 0.03 * sizes / np.linalg.norm(warp, axis=0)
    return replace(mirror, poisson=0.3 + rng.choice([-1, 1]) * rng.uniform(0.04, 0.08), mixing=mixing, warp=warp)


def _creep(rng: np.random.Generator, other: bool) -> Creep:
    """1 to 2 % of a step for each decade of time, scattered by a tenth between segments. The other's is a power law."""
    seconds = rng.uniform(0.05, 0.15) * 10 ** np.arange(0, 6, 0.5)
    shares = rng.uniform(0.01, 0.02) / 2 * (seconds ** (0.06 * rng.choice([-1, 1]) * other))
    return Creep(seconds, np.outer(shares, 1 + 0.1 * rng.standard_normal(plate.SEGMENTS)))


def _drift(rng: np.random.Generator) -> Drift:
    """Slower swings are wider."""
    amplitudes = rng.standard_normal((len(_DRIFT_SECONDS), 9)) * np.sqrt(_DRIFT_SECONDS)[:, None]
    for columns, rms in ((slice(0, 2), _DRIFT_PIXELS), (slice(2, 9), _DRIFT_RMS)):
        amplitudes[:, columns] *= rms * np.sqrt(2) / np.linalg.norm(amplitudes[:, columns])
    return Drift(amplitudes, rng.uniform(0, 2 * np.pi, amplitudes.shape))


def _pupil(rng: np.random.Generator, squeeze: complex) -> Pupil:
    """A Gaussian beam with 50 to 90 % of its peak at the rim, off centre, with 3 % of ripple."""
    fall, centre = -np.log(rng.uniform(0.5, 0.9)), 0.3 * np.sqrt(rng.uniform()) * _turn(rng)
    light = rng.standard_normal(zernike.count(6)) / np.maximum(_ORDERS[: zernike.count(6)], 1)
    light *= 0.03 / np.linalg.norm(light)
    light[1:3] += fall * centre.imag, fall * centre.real
    light[zernike.DEFOCUS] -= fall / (2 * np.sqrt(3))
    return Pupil(tuple(light.tolist()), squeeze)
