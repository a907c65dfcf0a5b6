"""The devices of a bench, moved safely: limits, settling, fresh frames and the safe state on every exit."""

from contextlib import ExitStack
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from optibench.core import devices
from optibench.core.bench.registry import construct, find_driver
from optibench.core.errors import DeviceError, InputError
from optibench.core.files import naming
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.records import Frame
from optibench.core.settings import BenchSettings
from optibench.core.types import Array, FilePath, Roi

_RELAX_STEPS = 160
_KINDS: dict[str, Any] = {
    "mirror": devices.Mirror,
    "camera": devices.Camera,
    "source": devices.Source,
    "screen": devices.Screen,
    "stage": devices.Stage,
}


class Rig:
    """Open it with `open`, in a `with` block. Leaving the block parks the mirror and darkens the lights."""

    def __init__(self, settings: BenchSettings) -> None:
        self.settings = settings
        tables = {name: table for name in _KINDS if (table := getattr(settings, name)) is not None}
        with naming(settings.file):
            drivers = {name: find_driver(_KINDS[name], table.driver) for name, table in tables.items()}
            self.simulated = any(driver.simulated for driver in drivers.values())
            virtual = all(d.simulated for d in drivers.values()) and not settings.simulation.real_time
            self.clock = devices.VirtualClock() if virtual else devices.Clock()
            context = devices.DriverContext(settings, self.clock)
            self._devices = {name: construct(drivers[name], name, tables[name], context) for name in tables}
        self.mirror: devices.Mirror = self._devices["mirror"]
        self.camera: devices.Camera = self._devices["camera"]
        self.source: devices.Source = self._devices["source"]
        self.screen: devices.Screen = self._devices["screen"]
        self.stage: devices.Stage | None = self._devices.get("stage")
        self.volts: Array | None = None
        """The pattern last written."""
        self._screen_lit = True
        self._open = True
        with ExitStack() as stack:  # each step of a shutdown runs even if an earlier one fails
            stack.callback(setattr, self, "_open", False)
            for device in self._devices.values():
                device.connect()
                stack.callback(device.close)
            stack.callback(self.show, None)
            stack.callback(self.source.set_on, False)
            stack.callback(self.park)
            self.light(source=False)
            self._shutdown = stack.pop_all()

    @classmethod
    def open(cls, settings: FilePath | BenchSettings) -> Self:
        return cls(settings if isinstance(settings, BenchSettings) else BenchSettings.load(settings))

    def close(self) -> None:
        """Safe to repeat."""
        self._shutdown.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def identity(self) -> dict[str, Any]:
        """The settings and serial numbers that a calibration depends on."""
        return self.settings.identity() | {"mirror": self.mirror.serial, "camera": self.camera.serial}

    def set_voltages(self, volts: ArrayLike) -> None:
        """Check the whole pattern, write it, and wait for it to settle. Nothing is clipped."""
        pattern = self._checked(volts)
        self.volts = None
        self.mirror.set_voltages(pattern)
        self.volts = pattern
        self.clock.sleep(self.settings.mirror.settle)

    def park(self) -> None:
        """Go to the middle of the range, where the mirror is nominally flat."""
        self.set_voltages(np.full(SEGMENTS, np.mean(self.mirror.limits)))

    def relax(self) -> None:
        """Swing about the middle of the range ever less, which erases the piezo's memory."""
        for step, swing in enumerate(np.linspace(1, 0, _RELAX_STEPS + 1)):
            self.set_voltages(np.full(SEGMENTS, np.interp(swing * (-1) ** step, (-1, 1), self.mirror.limits)))

    def approach(self, volts: ArrayLike) -> None:
        """Relax, then go straight to a pattern, so that it gives one shape whatever came before."""
        pattern = self._checked(volts)
        self.relax()
        self.set_voltages(pattern)

    def move_stage(self, position: float) -> None:
        self._check_open()
        if self.stage is None:
            raise DeviceError("this bench has no focus stage; add a [stage] table to its settings")
        low, high = self.stage.limits
        if not low <= position <= high:
            raise DeviceError(
                f"the stage cannot go to {position * 1e3:.3f} mm: it travels {low * 1e3:g} to {high * 1e3:g} mm"
            )
        self.stage.move_to(position)

    def light(self, *, source: bool) -> None:
        """Blank the screen, and turn the point source on or off."""
        self.show(None)
        self.source.set_on(source)

    def show(self, image: Array | None) -> None:
        """Put a full-screen image up, or black, and wait until it is there."""
        self._check_open()
        if image is not None or self._screen_lit:
            self._screen_lit = True
            self.screen.show(np.zeros((*self.screen.shape, 3), np.uint8) if image is None else image)
            self._screen_lit = image is not None
            self.clock.sleep(self.settings.screen.latency)

    def grab(self, exposure: float, roi: Roi | None = None) -> Frame:
        """One raw frame, exposed wholly after the last change settled."""
        self._check_open()
        info = self.camera.info
        roi = roi or info.sensor
        if roi.overlap(info.sensor) != roi or min(roi.shape) < 1:
            raise InputError(f"{roi} is not within the sensor's {info.shape[0]} × {info.shape[1]} pixels")
        shortest, longest = info.exposure_limits
        if not shortest <= exposure <= longest:
            raise InputError(f"an exposure of {exposure:g} s is outside the camera's {shortest:g} to {longest:g} s")
        return Frame(self.camera.grab(roi, exposure), roi, exposure)

    def _checked(self, volts: ArrayLike) -> Array:
        self._check_open()
        pattern = np.array(volts, float)
        if pattern.shape != (SEGMENTS,):
            raise InputError(f"the mirror takes {SEGMENTS} voltages, not an array of shape {pattern.shape}")
        low, high = self.mirror.limits
        for segment in np.flatnonzero(~((low <= pattern) & (pattern <= high))):
            raise InputError(
                f"segment {segment + 1} is asked for {pattern[segment]:g} V, outside {low:g} to {high:g} V; "
                "nothing was sent"
            )
        return pattern

    def _check_open(self) -> None:
        if not self._open:
            raise DeviceError("the bench is closed; open it again")
