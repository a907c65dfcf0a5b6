"""thorlabs-apt-device's KDC101, made to block, to report faults and to notice a dead link.

The library's thread reads, writes and polls. This keeps what it hears, in place of the library's own status, which
cannot say how old it is.
"""

import atexit
import struct
import threading
import time
from collections.abc import Callable
from typing import Any

from thorlabs_apt_device import KDC101, EndPoint, protocol

from optibench.core.errors import DeviceError
from optibench.drivers.ports import PORT_FAULTS

_SILENCE_SECONDS = 2.0  # a healthy link reports about 9 times a second


class Link(KDC101):  # type: ignore[misc]
    def __init__(self, port: str) -> None:
        self.name = port
        self._news = threading.Condition()
        self._heard: dict[str, Any] = {}
        self._broken: Exception | None = None
        self._complaint: str | None = None
        super().__init__(port, home=False)
        atexit.unregister(self._atexit)  # the bench closes it, after its last use
        self._unpacker.on_error = "continue"
        self._loop.call_soon_threadsafe(self._schedule_keepalives)

    def identify_unit(self) -> Any:
        """The controller's model and serial."""
        self._loop.call_soon_threadsafe(self._write, protocol.hw_req_info(dest=EndPoint.USB, source=EndPoint.HOST))
        return self._wait(lambda: self._heard.get("hw_get_info"))

    def next_status(self) -> Any:
        """A status that arrives after this call began."""
        self.forget("mot_get_dcstatusupdate")
        return self._wait(lambda: self._heard.get("mot_get_dcstatusupdate"))

    def forget(self, message: str) -> None:
        with self._news:
            self._heard.pop(message, None)

    def has_heard(self, message: str) -> bool:
        return message in self._heard

    def shut(self) -> None:
        """Stop the motor, and return once the port is free."""
        self.close()
        self._thread.join(_SILENCE_SECONDS)

    def _wait(self, heard: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + _SILENCE_SECONDS
        with self._news:
            while not (self._broken or self._complaint or heard()) and time.monotonic() < deadline:
                self._news.wait(0.1)  # in short spells, since Ctrl-C cannot end a wait on Windows
            complaint, self._complaint = self._complaint, None
            if self._broken:
                raise DeviceError(f"the link to the KDC101 on {self.name} failed: {self._broken}", "check its cable")
            if complaint:
                raise DeviceError(f"the KDC101 reports {complaint}", "check the stage; switch it off and on")
            if not (message := heard()):
                raise DeviceError(f"no KDC101 answers on {self.name}", "check its cable; switch it off and on")
            return message

    def _process_message(self, m: Any) -> None:
        with self._news:
            self._heard[m.msg] = m
            if m.msg == "hw_richresponse":
                self._complaint = "error {}: {}".format(m.code, m.notes.partition(b"\0")[0].decode("latin-1"))
            elif m.msg == "hw_response":
                self._complaint = "an unspecified fault"
            self._news.notify_all()

    def _schedule_reads(self) -> None:
        """The library's, which would stop reading for good at the first exception."""
        try:
            super()._schedule_reads()
        except PORT_FAULTS as error:
            self._broken = error
        except (struct.error, ValueError, IndexError):  # one malformed reply, which the parser has consumed
            self._loop.call_soon(self._schedule_reads)

    def _write(self, command_bytes: bytes) -> None:
        try:
            super()._write(command_bytes)
        except PORT_FAULTS as error:
            self._broken = error
