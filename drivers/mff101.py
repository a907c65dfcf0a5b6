"""The Thorlabs MFF101 flipper, which shows the camera the point source or the scene."""

import struct
from typing import Any, Literal

import serial

from optibench.core.devices import Flipper, View
from optibench.core.errors import DeviceError
from optibench.core.tables import Duration
from optibench.drivers.ports import AptOptions, check_apt, find_apt, open_port, talking

_REQUEST_INFO, _REQUEST_STATUS, _MOVE = 0x0005, 0x0429, 0x046A  # a request's reply has the next number
_HOST, _CUBE, _HAS_PAYLOAD = 0x01, 0x50, 0x80
_REPLY_SECONDS = 1.0
_TRANSIT_SECONDS = 4.0  # its slowest setting takes 2.8
_POLL_SECONDS = 0.05


class Mff101(Flipper):
    class Options(AptOptions):
        source_position: Literal[1, 2] = 1
        settle: Duration = 0.2

    _link: serial.Serial | None = None
    _serial: str | None = None

    @property
    def serial(self) -> str:
        return self._serial or "unknown"

    def connect(self) -> None:
        wanted = self._serial or self.options.serial
        port = find_apt("MFF101", "37", "flipper", self.options.port, wanted)
        self._link = open_port(self.context, "MFF101", port, 115200)
        number, model = self._request(_REQUEST_INFO, 0, "<l8s")
        self._serial = check_apt("MFF101", "flipper", port, (model, number), wanted)

    def close(self) -> None:
        if self._link:
            self._link.close()

    def status(self) -> dict[str, Any]:
        return {"position": self._position()}

    def select(self, view: View) -> None:
        target = self.options.source_position if view == "source" else 3 - self.options.source_position
        if self._position() == target:
            return
        self._send(_MOVE, 1, target)
        clock = self.context.clock
        deadline = clock.now() + _TRANSIT_SECONDS
        while self._position() != target:
            if clock.now() > deadline:
                raise DeviceError(f"the flipper did not reach position {target}", "check its power, and free its arm")
            clock.sleep(_POLL_SECONDS)
        clock.sleep(self.options.settle)  # the arm rings after it hits its stop

    def _position(self) -> int | None:
        """1 or 2; None on the way."""
        _, bits = self._request(_REQUEST_STATUS, 1, "<HL")
        return {0x1: 1, 0x2: 2}.get(bits & 0x3)

    def _send(self, message: int, first: int, second: int) -> None:
        with talking("MFF101", self._link) as link:
            link.write(struct.pack("<H4B", message, first, second, _CUBE, _HOST))

    def _request(self, message: int, channel: int, layout: str) -> tuple[Any, ...]:
        """The reply's payload. It may come in pieces, and among messages that nobody asked for."""
        with talking("MFF101", self._link) as link:
            link.reset_input_buffer()
            self._send(message, channel, 0)
            heard, deadline = b"", self.context.clock.now() + _REPLY_SECONDS
            while self.context.clock.now() < deadline:
                heard += link.read(link.in_waiting or 1)
                for start in range(len(heard) - 5):
                    reply, length, to = struct.unpack_from("<HHB", heard, start)
                    whole = struct.calcsize(layout) <= length <= len(heard) - start - 6
                    if (reply, to) == (message + 1, _HOST | _HAS_PAYLOAD) and whole:
                        return struct.unpack_from(layout, heard, start + 6)
        raise DeviceError(f"no MFF101 answers on {link.port}", "switch it on, and check its cable and flipper.port")
