"""Building and connecting the devices of a `bench.toml`, and finding every fault rather than the first."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from optibench.core.bench.registry import KINDS, find_driver, parse_options
from optibench.core.claims import Claims
from optibench.core.devices import Clock, DriverContext, VirtualClock
from optibench.core.errors import DeviceError, InputError, OptibenchError
from optibench.core.operator import Operator
from optibench.core.settings import BenchSettings


class Assembly:
    """Constructing it touches no hardware. A device that is at fault is in `faults` instead of `devices`."""

    def __init__(self, settings: BenchSettings, operator: Operator) -> None:
        self.settings = settings
        self.faults: dict[str, OptibenchError] = {}
        self.devices: dict[str, Any] = {}
        self._claims = Claims()
        drivers = {}
        for kind in KINDS:
            with self.checking(kind):
                drivers[kind] = find_driver(kind, settings.table(kind).driver)
        self.simulated = [kind for kind, driver in drivers.items() if driver.simulated]
        self.real = [kind for kind, driver in drivers.items() if driver.wired and not driver.simulated]
        self.clock = Clock() if self.real or settings.simulation.real_time else VirtualClock()
        self.context = context = DriverContext(settings, self.clock, operator, self._claims.take)
        for kind, driver in drivers.items():
            with self.checking(kind):
                self.devices[kind] = driver(parse_options(driver, kind, settings.table(kind)), context)

    @contextmanager
    def checking(self, kind: str) -> Iterator[None]:
        """Note a fault of one device, and go on."""
        try:
            yield
        except Exception as error:
            fault = DeviceError(f"the {kind}'s driver failed with {error!r}", "mend the driver, or what it needs")
            fault.__cause__ = error
            self.faults[kind] = error if isinstance(error, OptibenchError) else fault
            self.devices.pop(kind, None)

    def connect(self, stack: ExitStack) -> None:
        """Connect each device that can be; `stack` releases them. A bench that is in use is not touched."""
        stack.callback(self._claims.release)
        with self.checking("bench"):
            self._claims.take(f"bench {self.settings.file.resolve()}")
        if "bench" in self.faults:
            self.devices.clear()
        for kind, device in list(self.devices.items()):
            stack.callback(device.close)
            with self.checking(kind):
                device.connect()
                if kind in self.real:  # another bench.toml may name the same unit
                    self._claims.take(f"{kind} {device.serial}")

    def identity(self, kind: str) -> dict[str, Any]:
        """What a calibration depends on in one device."""
        device = self.devices[kind]
        return ({kind: device.serial} if kind in ("mirror", "camera") else {}) | dict(device.identity())

    def status(self, kind: str) -> dict[str, Any]:
        return {"serial": self.devices[kind].serial, **self.devices[kind].status()}

    def refuse_faults(self) -> None:
        if not self.faults:
            return
        first, *others = faults = list(self.faults.values())
        if all(isinstance(fault, InputError) for fault in faults):
            raise InputError(f"{self.settings.file}: {'. Also, '.join(map(str, faults))}") from first
        raise DeviceError(". Also, ".join(map(str, faults))) if others else first

    @property
    def mixture(self) -> str | None:
        """What is wrong if some devices are real and some simulated."""
        if not (self.real and self.simulated):
            return None
        return (
            f"this bench is part real ({', '.join(self.real)}) and part simulated ({', '.join(self.simulated)}), "
            "and no light passes between the parts"
        )
