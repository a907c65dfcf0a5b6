"""A camera's features, any of which may be absent, locked, or limited to steps."""

from contextlib import suppress
from typing import Any, NamedTuple

from optibench.core.errors import DeviceError
from optibench.drivers.genicam.sdk import genapi


class Span(NamedTuple):
    """The values of a number: `low + k × step`, up to `high`. A step of 0 is none."""

    low: float
    high: float
    step: float

    def snap(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if not self.step:
            return value
        steps = min(round((value - self.low) / self.step), (self.high - self.low + 1e-9) // self.step)
        return min(self.low + steps * self.step, self.high)


class Nodes:
    def __init__(self, node_map: Any) -> None:
        self._map = node_map
        self._found: dict[str, Any] = {}

    def node(self, name: str) -> Any:
        """None if the camera does not describe it."""
        if name not in self._found:
            self._found[name] = self._map.get_node(name) if self._map.has_node(name) else None
        return self._found[name]

    def readable(self, name: str) -> bool:
        return self.node(name) is not None and bool(genapi.is_readable(self.node(name).node.get_access_mode()))

    def writable(self, name: str) -> bool:
        return self.node(name) is not None and bool(genapi.is_writable(self.node(name).node.get_access_mode()))

    def is_command(self, name: str) -> bool:
        return isinstance(self.node(name), genapi.ICommand)

    def first(self, feature: str) -> str | None:
        """A feature's modern name, or else its legacy one."""
        return next((name for name in (feature, f"{feature}Abs", f"{feature}Raw") if self.readable(name)), None)

    def get(self, name: str, default: Any = None) -> Any:
        """From the camera, not from GenApi's memory of what was written."""
        return self.node(name).get_value(False, True) if self.readable(name) else default

    def choices(self, name: str) -> list[str]:
        return list(self.node(name).symbolics) if self.readable(name) else []

    def span(self, name: str) -> Span:
        node = self.node(name)
        return Span(node.min, node.max, node.inc if isinstance(node, genapi.IInteger) or node.has_inc() else 0)

    def set(self, name: str, value: Any) -> Any:
        """Write a value, a number at its nearest step, and return what the camera then holds."""
        if not self.writable(name):
            state = "is locked" if self.readable(name) else "does not exist"
            raise DeviceError(f"the camera's {name} {state}", "reset the camera in its maker's viewer")
        node = self.node(name)
        try:
            if isinstance(node, genapi.IInteger | genapi.IFloat):  # which take only Python's own numbers
                snapped = self.span(name).snap(float(value))
                value = round(snapped) if isinstance(node, genapi.IInteger) else float(snapped)
            node.value = value
        except (TypeError, ValueError, genapi.InvalidArgumentException, genapi.OutOfRangeException) as error:
            raise DeviceError(f"the camera's {name} cannot be {value!r}", "see its maker's viewer") from error
        return self.get(name)

    def offer(self, name: str, value: Any) -> bool:
        """Set it if the camera lets us, and say whether it has that value now."""
        if self.get(name) != value:
            with suppress(DeviceError, genapi.AccessException):
                self.set(name, value)
        return bool(self.get(name) == value)
