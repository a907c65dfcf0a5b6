"""Faults in any driver, simulated or real, injected between the bench and the driver."""

from collections.abc import Callable
from itertools import count
from typing import Any

from optibench.core.bench.rig import Rig
from optibench.core.errors import DeviceError, InputError
from optibench.core.tables import refuse_unknown

_Around = Callable[[Callable[[], Any], tuple[Any, ...]], Any]
_ON_THE_WIRE = (
    "status",
    "temperature",
    "set_voltages",
    "set_arms",
    "grab",
    "set_on",
    "select",
    "show",
    "position",
    "move_to",
    "home",
)


class Faults:
    """`device` is a table of `bench.toml`, and `call` a method or property of its driver."""

    def __init__(self, bench: Rig) -> None:
        self._bench = bench
        self._drivers: dict[str, type] = {}
        self._unplugged: set[str] = set()

    def fail(
        self, device: str, call: str, *, after: int = 0, times: int = 1, error: BaseException | None = None
    ) -> None:
        """Let `after` calls through, then raise `error` in place of the next `times`."""
        calls = count()

        def around(proceed: Callable[[], Any], arguments: tuple[Any, ...]) -> Any:
            if after <= next(calls) < after + times:
                raise error or DeviceError(f"an injected fault in the {device}'s {call}")
            return proceed()

        self._wrap(device, call, around)

    def delay(self, device: str, call: str, seconds: float) -> None:
        """Make each call take longer, on the bench's clock."""

        def around(proceed: Callable[[], Any], arguments: tuple[Any, ...]) -> Any:
            self._bench.clock.sleep(seconds)
            return proceed()

        self._wrap(device, call, around)

    def alter(self, device: str, call: str, change: Callable[[Any], Any]) -> None:
        """Pass each result through `change`, such as to blacken a frame."""
        self._wrap(device, call, lambda proceed, arguments: change(proceed()))

    def watch(self, device: str, call: str) -> list[tuple[Any, ...]]:
        """A list that receives the arguments of each call from now on."""
        seen: list[tuple[Any, ...]] = []

        def around(proceed: Callable[[], Any], arguments: tuple[Any, ...]) -> Any:
            seen.append(arguments)
            return proceed()

        self._wrap(device, call, around)
        return seen

    def unplug(self, device: str) -> None:
        """Fail every call, until `plug` and then `bench.reconnect`."""
        broken = True

        def connect(proceed: Callable[[], Any], arguments: tuple[Any, ...]) -> None:
            nonlocal broken
            if device in self._unplugged:
                raise DeviceError(f"no {device} is connected", "plug it in")
            proceed()
            broken = False

        def use(proceed: Callable[[], Any], arguments: tuple[Any, ...]) -> Any:
            if broken:
                raise DeviceError(f"the {device} was unplugged", "plug it in, and reconnect it")
            return proceed()

        self._wrap(device, "connect", connect)
        self._unplugged.add(device)
        for call in _ON_THE_WIRE:
            if hasattr(self._drivers[device], call):
                self._wrap(device, call, use)

    def plug(self, device: str) -> None:
        self._unplugged.discard(device)

    def mend(self) -> None:
        """Remove every fault."""
        for device, driver in self._drivers.items():
            self._bench.devices[device].__class__ = driver
        self._drivers.clear()
        self._unplugged.clear()

    def _wrap(self, device: str, call: str, around: _Around) -> None:
        """By a subclass of this one device, since an instance cannot override a property."""
        refuse_unknown([device], self._bench.devices)
        instance = self._bench.devices[device]
        driver: Any = type(instance)
        inner = getattr(driver, call, None)
        if isinstance(inner, property):
            wrapped: Any = property(lambda this: around(lambda: inner.__get__(this), ()))
        elif callable(inner):

            def wrapped(this: Any, *arguments: Any, **named: Any) -> Any:
                return around(lambda: inner(this, *arguments, **named), arguments)

        else:
            raise InputError(f"the {device}'s driver has no method or property {call!r}")
        self._drivers.setdefault(device, driver)
        instance.__class__ = type(driver)(driver.__name__, (driver,), {call: wrapped})
