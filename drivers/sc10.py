"""The Thorlabs SC10 shutter controller, in front of the point source."""

import re
from typing import Any, Literal

import serial

from optibench.core.devices import Source
from optibench.core.errors import DeviceError
from optibench.core.tables import Table
from optibench.drivers.ports import open_port, talking

_REPLY_SECONDS = 0.5
_TRANSIT_SECONDS = 1.0
_TRIES = 3
_MANUAL = "1"


class Sc10(Source):
    class Options(Table):
        port: str
        baud: Literal[9600, 115200] = 9600

    _link: serial.Serial | None = None

    @property
    def serial(self) -> str:
        """The unit reports none."""
        return f"on {self.options.port}"

    def connect(self) -> None:
        self._link = open_port(self.context, "SC10", self.options.port, self.options.baud)
        self._name = self._query("id?")
        if "SC10" not in self._name.upper():
            raise DeviceError(f"{self.options.port} is {self._name!r}, not an SC10", "correct source.port")

    def close(self) -> None:
        if self._link:
            self._link.close()

    def status(self) -> dict[str, Any]:
        return {"model": self._name, "closed": self._flag("closed?"), "interlock_tripped": self._flag("interlock?")}

    def troubles(self) -> list[DeviceError]:
        return [self._stuck(True)] if self._flag("interlock?") else []

    def set_on(self, on: bool) -> None:
        if self._query("mode?") != _MANUAL:  # in the other modes a timer or a trigger opens it
            self._switch(False)
            self._exchange(f"mode={_MANUAL}")
            if self._query("mode?") != _MANUAL:
                raise DeviceError("the SC10 does not go to manual mode", "switch it off and on")
        self._switch(on)
        deadline = self.context.clock.now() + _TRANSIT_SECONDS
        while self._flag("closed?") == on:
            if self.context.clock.now() > deadline:
                raise self._stuck(on)

    def _switch(self, on: bool) -> None:
        """`ens` toggles, so it is sent only after asking, also when its reply was lost."""
        for _ in range(_TRIES):
            if self._flag("ens?") == on:
                return
            self._exchange("ens")
        if self._flag("ens?") != on:
            raise self._stuck(on)

    def _stuck(self, on: bool) -> DeviceError:
        if on and self._flag("interlock?"):
            return DeviceError("the SC10's interlock keeps the shutter closed", "close the interlock and turn its key")
        return DeviceError(f"the shutter did not {'open' if on else 'close'}", "check its cable to the SC10")

    def _flag(self, query: str) -> bool:
        value = self._query(query)
        if value not in ("0", "1"):
            raise DeviceError(f"the SC10 answered {value!r} to {query}", "switch it off and on")
        return value == "1"

    def _query(self, query: str) -> str:
        """Stray bytes in the unit's buffer spoil one command, so a query is asked again."""
        for _ in range(_TRIES):
            if (value := self._exchange(query)) and "CMD_" not in value:
                return value
        raise DeviceError(
            f"no SC10 answers on {self.options.port} at {self.options.baud} baud",
            "switch it on, and check its cable, source.port and source.baud",
        )

    def _exchange(self, command: str) -> str | None:
        """What stands between this command's echo and the whole prompt; None if they do not come."""
        reply = re.compile(re.escape(command) + r"\r(.*?)> ", re.DOTALL)
        with talking("SC10", self._link) as link:
            link.reset_input_buffer()
            link.write(f"{command}\r".encode())
            heard, deadline = "", self.context.clock.now() + _REPLY_SECONDS
            while not (match := reply.search(heard)) and self.context.clock.now() < deadline:
                heard += link.read(link.in_waiting or 1).decode("latin-1")
        return match[1].strip() if match else None
