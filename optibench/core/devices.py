"""The interfaces that a driver implements, real or simulated. Only `Bench` calls them."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from optibench.core.settings import BenchSettings
from optibench.core.tables import Table
from optibench.core.types import Array, Roi, Shape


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
    """What the drivers of one bench have in common. `shared` is theirs to use, such as for one SDK handle."""

    settings: BenchSettings
    clock: Clock
    shared: dict[Any, Any] = field(default_factory=dict)


class Device(ABC):
    """Constructing a device touches no hardware; `connect` does. Faults are raised as `DeviceError`."""

    Options: ClassVar[type[Table]] = Table
    """The driver's own keys in its table of `bench.toml`."""
    simulated: ClassVar[bool] = False

    def __init__(self, options: Any, context: DriverContext) -> None:
        self.options, self.context = options, context

    @property
    @abstractmethod
    def serial(self) -> str:
        """Identifies the unit, so that a calibration is refused on another."""

    def connect(self) -> None:  # noqa: B027
        """Open the device, without moving it."""

    def close(self) -> None:  # noqa: B027
        """Release the device. The bench has already made it safe."""


class Mirror(Device):
    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """The lowest and highest voltage of a segment. The mirror rests midway."""

    @abstractmethod
    def set_voltages(self, volts: Array) -> None:
        """Write all 40 segments. The bench has checked the whole pattern, and waits for it to settle."""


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

    @abstractmethod
    def grab(self, roi: Roi, exposure: float) -> Array:
        """Linear raw `uint16` pixels of exactly this region, exposed wholly after the call began."""


class Source(Device):
    """The point source."""

    @abstractmethod
    def set_on(self, on: bool) -> None:
        """Return once the light is on, or off."""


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
    def position(self) -> float: ...

    @abstractmethod
    def move_to(self, position: float) -> None:
        """Return once the stage has arrived."""
