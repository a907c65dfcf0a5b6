"""Simulated devices, behind the same interfaces as real ones."""

from typing import Any

import numpy as np
import torch

from optibench.core.devices import (
    Camera,
    CameraInfo,
    Device,
    DriverContext,
    Flipper,
    Mirror,
    Screen,
    Source,
    Stage,
    View,
)
from optibench.core.errors import DeviceError
from optibench.core.mirror import plate
from optibench.core.optics import Sensor
from optibench.core.records import Frame, site_masks
from optibench.core.spectrum import LONGEST, SHORTEST, Spectrum
from optibench.core.types import Array, Roi, Shape
from optibench.drivers.sim.light import Renderer
from optibench.drivers.sim.world import World

_STAGE_SPEED = 2e-3
_FLIP_SECONDS = 0.5
_ROOM_C = 22.0


def _dye(centre: float) -> Spectrum:
    """A Bayer filter: a bell about 95 nm wide, which leaks 4 % of every other colour."""
    wavelengths = np.arange(300e-9, 1101e-9, 10e-9)
    return Spectrum.table(wavelengths, 0.04 + 0.9 * np.exp(-(((wavelengths - centre) / 57e-9) ** 2)))


class _Simulated(Device):
    simulated = True

    def __init__(self, options: Any, context: DriverContext) -> None:
        super().__init__(options, context)
        self.world, self._simulation = World.of(context), context.settings.simulation

    @property
    def serial(self) -> str:
        return f"sim-{self._simulation.seed}"


class SimMirror(_Simulated, Mirror):
    @property
    def limits(self) -> tuple[float, float]:
        return plate.VOLTS

    @property
    def arm_limits(self) -> tuple[float, float]:
        return plate.VOLTS

    def temperature(self) -> float:
        return _ROOM_C

    def set_voltages(self, volts: Array) -> None:
        self.world.write(self._accepted(volts))

    def set_arms(self, volts: Array) -> None:
        self.world.write_arms(self._accepted(volts))

    def _accepted(self, volts: Array) -> Array:
        if not (self.limits[0] <= volts.min() and volts.max() <= self.limits[1]):
            raise DeviceError("the mirror refused a voltage out of range")
        return volts


class SimCamera(_Simulated, Camera):
    def __init__(self, options: Any, context: DriverContext) -> None:
        super().__init__(options, context)
        self._sensor = Sensor()
        self._noise = torch.Generator().manual_seed(self._simulation.seed)
        dyes = [_dye(centre) for centre in (610e-9, 535e-9, 460e-9)]
        self._renderer = Renderer(
            self.world, dyes if self.info.bayer else [Spectrum.table([SHORTEST, LONGEST], [1, 1])]
        )

    @property
    def serial(self) -> str:
        return "{}-{}-{}x{}".format(super().serial, self._simulation.colour, *self._simulation.camera_pixels)

    @property
    def info(self) -> CameraInfo:
        colour, (width, height) = self._simulation.colour, self._simulation.camera_pixels
        return CameraInfo((height, width), self._sensor.bits, (20e-6, 10.0), None if colour == "mono" else colour)

    @property
    def gain_limits(self) -> tuple[float, float]:
        return 0.0, 24.0

    def amplify(self, gain: float) -> None:
        self._sensor = Sensor(full_well=Sensor.full_well / 10 ** (gain / 20))

    def temperature(self) -> float:
        return _ROOM_C

    def grab(self, roi: Roi, exposure: float) -> Frame:
        end = self.context.clock.now() + exposure  # in real time, computing the frame is part of its exposure
        truth, electrons = self.world.truth, self._renderer.electrons(roi, exposure)
        if bayer := self.info.bayer:
            electrons *= torch.from_numpy(site_masks(bayer, roi))
        electrons = electrons.sum(0) + truth.dark_current * exposure
        rows, columns = (truth.hot[:, axis].astype(int) - roi[axis] for axis in (0, 1))
        inside = (rows >= 0) & (rows < roi.height) & (columns >= 0) & (columns < roi.width)
        electrons.numpy()[rows[inside], columns[inside]] += truth.hot[inside, 2] * exposure
        pixels = self._sensor.read(electrons, self._noise).numpy().astype(np.uint16)
        self.context.clock.sleep(max(end - self.context.clock.now(), 0))
        return Frame(pixels, roi, exposure)


class SimSource(_Simulated, Source):
    def set_on(self, on: bool) -> None:
        self.world.source_on = on


class SimFlipper(_Simulated, Flipper):
    def select(self, view: View) -> None:
        self.context.clock.sleep(_FLIP_SECONDS * (view != self.world.view))
        self.world.view = view


class SimScreen(_Simulated, Screen):
    @property
    def shape(self) -> Shape:
        width, height = self._simulation.screen_pixels
        return height, width

    def show(self, image: Array) -> None:
        self.world.picture.set(image.copy() if image.any() else None)


class SimStage(_Simulated, Stage):
    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, 25e-3

    @property
    def position(self) -> float:
        return self.world.stage_position

    def move_to(self, position: float) -> None:
        self.context.clock.sleep(abs(position - self.position) / _STAGE_SPEED)
        self.world.stage_position = position

    def home(self) -> None:
        self.move_to(self.limits[0])
