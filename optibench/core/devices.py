"""The interfaces that a driver implements, real or simulated. Only `Bench` calls them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from optibench.core.errors import DeviceError
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.operator import Operator, Request, at_the_terminal
from optibench.core.records import Frame
from optibench.core.settings import BenchSettings
from optibench.core.tables import Table
from optibench.core.types import Array, Roi, Shape

ARMS = 3
Part = Literal["segments", "arms"]
View = Literal["source", "scene"]
_RELAX_STEPS = 160


class Clock:
    """Seconds of real time."""

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class VirtualClock(Clock):
    """Time that passes only when something waits, and then at once."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        self._now += seconds


@dataclass(frozen=True)
class DriverContext:
    """What the drivers of one bench have in common.

    Attributes:
        claim: Takes a name such as "port COM3" for this process until the bench closes, or says who holds it.
        watchers: Are told each request that the operator has carried out.
        shared: Is the drivers' to use, such as for one SDK handle.
    """

    settings: BenchSettings
    clock: Clock
    operator: Operator = at_the_terminal
    claim: Callable[[str], None] = lambda name: None
    watchers: list[Operator] = field(default_factory=list)
    shared: dict[Any, Any] = field(default_factory=dict)

    def ask(self, request: Request) -> None:
        for told in (self.operator, *self.watchers):
            told(request)


class Device(ABC):
    """Constructing a device touches no hardware; `connect` does. Faults are raised as `DeviceError`."""

    Options: ClassVar[type[Table]] = Table
    """The driver's own keys in its table of `bench.toml`."""
    simulated: ClassVar[bool] = False
    wired: ClassVar[bool] = True
    """False where the computer moves nothing of this device's own: it is the operator's job, or there is none."""

    def __init__(self, options: Any, context: DriverContext) -> None:
        self.options, self.context = options, context

    @property
    @abstractmethod
    def serial(self) -> str:
        """Identifies the unit, so that a calibration is refused on another."""

    def connect(self) -> None:  # noqa: B027
        """Open the device, without moving it. It may be called again after `close`."""

    def close(self) -> None:  # noqa: B027
        """Release the device, which the bench has made safe. It is also called after `connect` has failed."""

    def identity(self) -> dict[str, Any]:
        """The device's own settings that a calibration depends on, as JSON values."""
        return {}

    def status(self) -> dict[str, Any]:
        """Fresh readings and settings, as JSON values: for `optibench doctor`, and kept with a run."""
        return {}

    def temperature(self) -> float | None:
        """A fresh reading in °C, if it has a sensor. It is kept with each capture, so it should be quick."""
        return None

    def troubles(self) -> list[DeviceError]:
        """What the connected device reports that would stop work, for `optibench doctor`."""
        return []


class Mirror(Device):
    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """The lowest and highest voltage of a segment. The mirror rests midway."""

    @property
    def arm_limits(self) -> tuple[float, float] | None:
        """The same for the three tilt arms, if it has them."""
        return None

    @abstractmethod
    def set_voltages(self, volts: Array) -> None:
        """Write all 40 segments. The bench has checked the whole pattern, and waits for it to settle."""

    def set_arms(self, volts: Array) -> None:
        """The same for the tilt arms."""
        raise DeviceError("this mirror has no tilt arms")

    def relaxation(self, part: Part) -> Array:
        """Patterns (steps × 40, or × 3) that swing about the resting voltage ever less, and end on it."""
        limits, count = (self.limits, SEGMENTS) if part == "segments" else (self.arm_limits or self.limits, ARMS)
        swings = np.linspace(1, 0, _RELAX_STEPS + 1) * (-1) ** np.arange(_RELAX_STEPS + 1)
        return np.repeat(np.interp(swings, (-1, 1), limits)[:, None], count, axis=1)


@dataclass(frozen=True)
class CameraInfo:
    """`bayer` names the colours of the sensor's first 2 × 2 pixels, such as `RGGB`; a mono camera has None."""

    shape: Shape
    bits: int
    exposure_limits: tuple[float, float]
    bayer: str | None = None

    @property
    def full_scale(self) -> int:
        return (1 << self.bits) - 1

    @property
    def sensor(self) -> Roi:
        return Roi(0, 0, *self.shape)


class Camera(Device):
    @property
    @abstractmethod
    def info(self) -> CameraInfo: ...

    @property
    def gain(self) -> float:
        """As the settings have it, in the camera's own unit, which is mostly dB."""
        return 0.0

    @property
    def gain_limits(self) -> tuple[float, float]:
        """What `amplify` takes."""
        return self.gain, self.gain

    def amplify(self, gain: float) -> None:
        """The gain of the next frame, which the bench states before each. Only a live view departs from `gain`."""

    @abstractmethod
    def grab(self, roi: Roi, exposure: float) -> Frame:
        """Linear raw `uint16` pixels of exactly this region, exposed wholly after the call began.

        The frame states the exposure that the camera really used, which may be its nearest step.
        """


class Source(Device):
    """The point source, or the shutter in front of it."""

    @abstractmethod
    def set_on(self, on: bool) -> None:
        """Return once the light is on, or off."""

    def picture(self, shape: Shape) -> Array | None:
        """What the screen shows while the source is on, if the screen is the source."""
        return None


class Flipper(Device):
    """Chooses whether the camera sees the point source or the scene."""

    @abstractmethod
    def select(self, view: View) -> None:
        """Return once it has arrived."""


class Screen(Device):
    @property
    @abstractmethod
    def shape(self) -> Shape: ...

    @abstractmethod
    def show(self, image: Array) -> None:
        """Present 8-bit sRGB (rows × columns × 3, the screen's own shape). The bench waits out the latency."""


class Stage(Device):
    """Carries the camera along the axis. Positions are in metres, and rise away from the last lens."""

    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]: ...

    @property
    @abstractmethod
    def position(self) -> float:
        """A fresh reading."""

    @abstractmethod
    def move_to(self, position: float) -> None:
        """Return once the stage has arrived and stands still."""

    def check(self, position: float) -> None:
        """Refuse a position outside the limits."""
        low, high = self.limits
        if not low <= position <= high:
            raise DeviceError(
                f"the stage cannot go to {position * 1e3:.3f} mm: it travels {low * 1e3:g} to {high * 1e3:g} mm"
            )

    def home(self) -> None:
        """Find the end of the travel, and return once it stands there."""
        raise DeviceError("this stage cannot be homed")
