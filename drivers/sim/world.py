"""The state of a simulated bench: what each device was last told, and how far it has followed."""

from typing import Generic, TypeVar

import numpy as np
import torch

from optibench.core import zernike
from optibench.core.devices import ARMS, Clock, DriverContext
from optibench.core.lens import Lens
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.plate import SEGMENTS, VOLTS
from optibench.core.operator import Request
from optibench.core.optics import Optics
from optibench.core.twin import Light
from optibench.core.types import Array, Shape
from optibench.drivers.sim.piezo import Piezo
from optibench.drivers.sim.truth import Truth

T = TypeVar("T")

START_POSITION = 12.5e-3
_MIRROR_RESPONSE = 2e-3
_ARM_RESPONSE = 5e-3
_ARM_TILT = 2e-3  # of the beam, in radians, with one arm at full drive and the others at half against it
_ARM_ANGLES = np.radians([-90, 150, 30])  # on the mirror: top, lower left, lower right


class Lagging(Generic[T]):
    """A setting that the light follows only after a delay, so that a frame taken too soon is stale."""

    def __init__(self, value: T, delay: float, clock: Clock) -> None:
        self._shown = self.latest = value
        self.delay, self._clock, self._due = delay, clock, clock.now()

    def set(self, value: T) -> None:
        self._shown, self.latest, self._due = self.get(), value, self._clock.now() + self.delay

    def get(self) -> T:
        return self.latest if self._clock.now() >= self._due else self._shown


def _blocks(name: str, shape: Shape) -> Array:
    """A wall of coloured blocks, which is another for each name."""
    colours = np.random.default_rng(list(name.encode())).integers(30, 256, (*(n // 24 + 1 for n in shape), 3), np.uint8)
    return colours.repeat(24, 0).repeat(24, 1)[: shape[0], : shape[1]]


class World:
    """What the simulated devices of one bench share."""

    def __init__(self, context: DriverContext) -> None:
        self.settings, self.clock = context.settings, context.clock
        self.truth = truth = Truth.draw(self.settings, START_POSITION)
        self._began = now = self.clock.now()
        self._piezo = Piezo(truth.hysteresis, truth.creep, now)
        self.drive: Lagging[Array] = Lagging(np.zeros(SEGMENTS), _MIRROR_RESPONSE, self.clock)
        self.picture: Lagging[Array | None] = Lagging(None, truth.monitor.latency, self.clock)
        self.thing: Array | None = None
        """A physical scene, which stands before the screen."""
        self._arm_play: Array | float = 0.0
        self.tilt: Lagging[complex] = Lagging(0j, _ARM_RESPONSE, self.clock)
        """The beam's angle from the arms, as x + iy in radians."""
        self.source_on = False
        self.view: str | None = None
        """What a flipper lets through. Until one has moved, both lights reach the camera, as by a beam splitter."""
        self.stage_position = START_POSITION
        context.watchers.append(self.follow)

    @classmethod
    def of(cls, context: DriverContext) -> "World":
        if cls not in context.shared:
            context.shared[cls] = cls(context)
        world: World = context.shared[cls]
        return world

    def write(self, volts: Array) -> None:
        self.drive.set(self._piezo.write(np.interp(volts, VOLTS, (-1, 1)), self.clock.now()))

    def write_arms(self, volts: Array) -> None:
        hysteresis, placement = Hysteresis.nominal(ARMS), self.truth.plate.placement
        self._arm_play = hysteresis.advance(self._arm_play, np.interp(volts, VOLTS, (-1, 1)))
        tilt = complex(_ARM_TILT / 1.5 * hysteresis.output(self._arm_play) @ np.exp(1j * _ARM_ANGLES))
        self.tilt.set((tilt.conjugate() if placement.flip else tilt) * np.exp(1j * placement.rotation))

    def follow(self, request: Request) -> None:
        """Do what the operator was asked to, so that a bench without a device can be rehearsed too."""
        match request.device:
            case "source":
                self.source_on = bool(request.value)
            case "flipper":
                self.view = str(request.value)
            case "stage":
                self.stage_position = START_POSITION + float(request.value)
            case "scene":
                self.thing = _blocks(request.text, self.truth.monitor.shape) if request.value else None

    def axis(self, ahead: float = 0.0) -> Array:
        """Where the optical axis meets the sensor now, as row and column."""
        width, height = self.settings.simulation.camera_pixels
        drift = self.truth.drift.at(self.clock.now() + ahead - self._began)[:2]
        return np.asarray(np.array([height // 2, width // 2]) + self.truth.offset + drift)

    def optics(self, light: Light) -> Optics:
        """The true path for one light, with the camera where it stands."""
        truth, settings = self.truth, self.settings
        return Optics(
            wavelengths=[settings.source.spectrum] if light == "source" else settings.primaries,
            f_number=truth.f_number,
            pixel=settings.camera.pixel,
            defocus=self.stage_position - truth.focus - truth.monitor.defocus * (light == "screen"),
            pupil=truth.pupil,
            source=truth.source_image * (light == "source"),
        )

    def opd(self, ahead: float = 0.0, walk: complex = 0j) -> Array:
        """What mirror and relay add to a wavefront, so many seconds from now, as dense coefficients."""
        moment, truth = self.clock.now() + ahead, self.truth
        opd = truth.static + truth.plate.influence(walk) @ (self.drive.get() + self._piezo.creep(moment))
        opd[zernike.count(1) : zernike.count(3)] += truth.drift.at(moment - self._began)[2:]
        tilt = self.tilt.get() * self.settings.optics.pupil_diameter / 4
        opd[1:3] += tilt.imag, tilt.real
        return np.asarray(opd)

    def wavefront(self, light: Light = "screen") -> Lens:
        """The true wavefront now, the camera's defocus included."""
        optics, opd = self.optics(light), self.opd()
        defocus = optics.travel(torch.tensor(optics.defocus, dtype=torch.float64)).opd.numpy()
        opd[: len(defocus)] += defocus
        return Lens.from_dense(opd)
