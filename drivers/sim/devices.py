"""Simulated devices, behind the same interfaces as real ones."""

from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field

from optibench.core.devices import Camera, CameraInfo, Device, DriverContext, Mirror, Screen, Source, Stage
from optibench.core.errors import DeviceError
from optibench.core.mirror import plate
from optibench.core.optics import Sensor
from optibench.core.records import site_masks
from optibench.core.spectrum import Spectrum
from optibench.core.tables import Table
from optibench.core.types import Array, Roi, Shape
from optibench.drivers.sim.world import World

_Pixels = Annotated[int, Field(ge=256, le=8192)]
_STAGE_SPEED = 2e-3


def _dye(centre: float) -> Spectrum:
    """A Bayer filter: a bell about 95 nm wide, which leaks 4 % of every other colour."""
    wavelengths = np.arange(300e-9, 1101e-9, 10e-9)
    return Spectrum.table(wavelengths, 0.04 + 0.9 * np.exp(-(((wavelengths - centre) / 57e-9) ** 2)))


class _Simulated(Device):
    simulated = True

    def __init__(self, options: Any, context: DriverContext) -> None:
        super().__init__(options, context)
        self.world = World.of(context)

    @property
    def serial(self) -> str:
        return f"sim-{self.context.settings.simulation.seed}"


class SimMirror(_Simulated, Mirror):
    @property
    def limits(self) -> tuple[float, float]:
        return plate.VOLTS

    def set_voltages(self, volts: Array) -> None:
        if not (self.limits[0] <= volts.min() and volts.max() <= self.limits[1]):
            raise DeviceError("the mirror refused a voltage out of range")
        self.world.write(volts)


class SimCamera(_Simulated, Camera):
    class Options(Table):
        colour: Literal["mono", "RGGB", "GRBG", "GBRG", "BGGR"] = "mono"
        width: _Pixels = 2448
        height: _Pixels = 2048

    def __init__(self, options: Any, context: DriverContext) -> None:
        super().__init__(options, context)
        self._sensor = Sensor()
        self._noise = torch.Generator().manual_seed(context.settings.simulation.seed)
        self._dyes = [_dye(centre) for centre in (610e-9, 535e-9, 460e-9)]

    @property
    def serial(self) -> str:
        return f"{super().serial}-{self.options.colour}-{self.options.width}x{self.options.height}"

    @property
    def info(self) -> CameraInfo:
        bayer = None if self.options.colour == "mono" else self.options.colour
        return CameraInfo((self.options.height, self.options.width), self._sensor.bits, (20e-6, 10.0), bayer)

    def grab(self, roi: Roi, exposure: float) -> Array:
        info = self.info
        if info.bayer is None:
            flux = self.world.flux(info.shape, roi, None)
        else:
            colours = torch.stack([self.world.flux(info.shape, roi, dye) for dye in self._dyes])
            flux = (colours * torch.from_numpy(site_masks(info.bayer, roi))).sum(0)
        self.context.clock.sleep(exposure)
        return self._sensor.read(flux * exposure, self._noise).numpy().astype(np.uint16)


class SimSource(_Simulated, Source):
    def set_on(self, on: bool) -> None:
        self.world.source_on = on


class SimScreen(_Simulated, Screen):
    class Options(Table):
        width: _Pixels = 1920
        height: _Pixels = 1080

    @property
    def shape(self) -> Shape:
        return self.options.height, self.options.width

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
