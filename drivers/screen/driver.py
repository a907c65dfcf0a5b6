"""The driver of a real monitor."""

from typing import Any

from optibench.core.devices import Screen
from optibench.core.errors import DeviceError
from optibench.core.tables import Table
from optibench.core.types import Array, Shape
from optibench.drivers import extras
from optibench.drivers.choosing import Text
from optibench.drivers.screen.child import Child

_UNSEEN_PLATFORMS = ("offscreen", "minimal", "vnc")


def _label(monitor: dict[str, Any]) -> str:
    return "{number} ({name})".format(**monitor)


class WindowScreen(Screen):
    """`monitor` is a name or a number from 1. By default it is the one beside the primary monitor."""

    class Options(Table):
        monitor: Text | None = None

    _child: Child | None = None
    _monitor: dict[str, Any] | None = None

    @property
    def serial(self) -> str:
        return _label(self._monitor) if self._monitor else "unknown"

    @property
    def shape(self) -> Shape:
        if self._monitor is None:
            raise DeviceError("the screen is not connected")
        width, height = self._monitor["pixels"]
        return height, width

    def connect(self) -> None:
        extras.require("screen")
        self._child = Child()
        desktop = self._child.exchange(b"")
        if desktop["platform"] in _UNSEEN_PLATFORMS:
            raise DeviceError(f"Qt draws {desktop['platform']}, on no monitor", "unset QT_QPA_PLATFORM")
        index = self._choose(desktop["monitors"])
        monitor = desktop["monitors"][index] | {"number": index + 1}
        if monitor["depth"] < 24 or monitor["ratio"] % 1:
            raise DeviceError(
                f"the desktop resamples or dithers monitor {_label(monitor)}",
                "set it to 24-bit colour and a scale of 100 %",
            )
        if self._monitor not in (None, monitor):
            raise DeviceError(f"monitor {self.serial} has gone, or has another resolution", "put it back as it was")
        self.context.claim(f"screen {_label(monitor)}")
        self._child.exchange(f"{index}\n".encode())
        self._monitor = monitor

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def status(self) -> dict[str, Any]:
        return {"pixels": self.shape[::-1]}

    def show(self, image: Array) -> None:
        if self._child is None or self._monitor is None:
            raise DeviceError("the screen is not connected", 'call bench.reconnect("screen")')
        if image.shape != (*self.shape, 3) or image.dtype != "uint8":
            raise DeviceError(f"the screen cannot show {image.dtype} of shape {image.shape}")
        self._child.exchange(image.tobytes())

    def _choose(self, monitors: list[dict[str, Any]]) -> int:
        wanted = self.options.monitor
        if wanted is None and len(monitors) == 2:
            return 1
        names = [(monitor["name"].casefold(), str(number)) for number, monitor in enumerate(monitors, 1)]
        matches = [index for index, known in enumerate(names) if wanted is None or wanted.casefold() in known]
        if wanted is not None and len(matches) == 1:
            return matches[0]
        listed = ", ".join("{} = {} ({} × {})".format(n, m["name"], *m["pixels"]) for n, m in enumerate(monitors, 1))
        if wanted is None and len(monitors) == 1:
            raise DeviceError(
                f"the scenes would cover the only monitor: {listed}",
                "extend the desktop to a second one, or set screen.monitor = 1",
            )
        cause = "several monitors could show the scenes" if matches else f"there is no monitor {wanted!r}"
        raise DeviceError(f"{cause}: {listed}", "choose one with screen.monitor")
