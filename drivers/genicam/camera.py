"""The GenICam driver: its settings, and the retries around each frame."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, StrictBool, StrictInt

from optibench.core.devices import Camera, CameraInfo, DriverContext
from optibench.core.errors import DeviceError
from optibench.core.records import Frame
from optibench.core.tables import Duration, Table, beside
from optibench.core.types import Roi
from optibench.drivers import extras
from optibench.drivers.choosing import Text
from optibench.drivers.genicam.history import History
from optibench.drivers.genicam.search import SEARCH_PATH, installed_producers

if TYPE_CHECKING:
    from optibench.drivers.genicam.connection import Connection
    from optibench.drivers.genicam.producers import Opened

_log = logging.getLogger(__name__)
_Seconds = Annotated[Duration, Field(gt=0)]
_TRIES = 3


class GenICamCamera(Camera):
    class Options(Table):
        producer: str | None = None
        serial: Text | None = None
        pixel_format: str | None = None
        bits: Annotated[StrictInt, Field(ge=8, le=16)] | None = None
        gain: float | None = None
        black_level: float | None = None
        trigger: StrictBool = True
        timeout: _Seconds = 2.0
        exposure_delay: Duration = 0.0
        exposure_unit: _Seconds | None = None
        fixed_exposure: _Seconds | None = None
        nodes: dict[str, bool | int | float | str] = Field(default_factory=dict)

    def __init__(self, options: Any, context: DriverContext) -> None:
        super().__init__(options, context)
        self._history = History()
        self.counts = self._history.counts
        self._info: CameraInfo | None = None
        self._opened: Opened | None = None
        self._connection: Connection | None = None
        self._serial: str | None = None
        self._amplified: float | None = None

    @property
    def serial(self) -> str:
        return self._serial or "unknown"

    @property
    def info(self) -> CameraInfo:
        if self._info is None:
            raise DeviceError("the camera is not connected")
        return self._info

    def connect(self) -> None:
        """After the first time, only the same unit will do."""
        extras.require("camera")
        from optibench.drivers.genicam import connection, producers, sdk

        self._opened = producers.open_camera(self._producers(), self._serial or self.options.serial, self.context.claim)
        self._serial = self._opened.serial
        with sdk.translating("being set up"):
            made = connection.Connection(self._opened, self.options, self._history)
        if self._info not in (None, made.info):
            raise DeviceError(f"the camera came back as {made.info}, and was {self._info}", "open the bench again")
        self._connection, self._info = made, made.info

    def close(self) -> None:
        opened, self._opened, self._connection = self._opened, None, None
        if opened:
            from optibench.drivers.genicam import producers

            producers.close_camera(opened.acquirer)

    def identity(self) -> dict[str, Any]:
        return {
            "sensor": "{} × {}, {}".format(*self.info.shape, self.info.bayer or "mono"),
            "camera's bits": self.info.bits,
            "camera's gain": self._history.levels.get("gain"),
        }

    @property
    def gain(self) -> float:
        return float(self._history.levels.get("gain") or 0)

    @property
    def gain_limits(self) -> tuple[float, float]:
        return (self._connection and self._connection.gain_limits) or super().gain_limits

    def amplify(self, gain: float) -> None:
        self._amplified = gain

    def status(self) -> dict[str, Any]:
        from optibench.drivers.genicam.sdk import translating

        if self._connection is None:
            raise DeviceError("the camera is not connected", 'call bench.reconnect("camera")')
        with translating("being read"):
            return self._connection.status() | self.counts

    def temperature(self) -> float | None:
        status = self.status()
        return status.get("DeviceTemperature", status.get("Temperature"))

    def grab(self, roi: Roi, exposure: float) -> Frame:
        """A frame that is missed is asked for again, and before the last try the camera is connected anew."""
        from optibench.drivers.genicam.sdk import LinkError, translating
        from optibench.drivers.genicam.stream import MissedFrameError

        fault: DeviceError | None = None
        for attempt in range(1, _TRIES + 1):
            connection = self._connection if attempt < _TRIES and self._connection else self._reconnect(fault)
            try:
                with translating("taking a frame"):
                    connection.amplify(self.gain if self._amplified is None else self._amplified)
                    frame = connection.grab(roi, exposure)
            except (LinkError, MissedFrameError) as error:
                fault = error
                _log.debug("frame missed: %s", error.cause)
            else:
                self.counts["frames"] += 1
                return frame
        assert fault
        raise fault

    def _reconnect(self, fault: DeviceError | None) -> "Connection":
        self.close()
        try:
            self.connect()
        except DeviceError as error:
            if fault is None:
                raise
            raise DeviceError(f"{fault.cause}, and then {error.cause}", error.remedy) from error
        self.counts["reconnects"] += 1
        _log.warning("the camera was reconnected%s", f": {fault.cause}" if fault else "")
        assert self._connection
        return self._connection

    def _producers(self) -> list[Path]:
        if self.options.producer is None:
            if found := installed_producers():
                return found
            raise DeviceError(
                f"no GenTL producer is on {SEARCH_PATH}",
                "install the camera maker's software with its producer, or name the .cti file as camera.producer",
            )
        file = beside(self.context.settings.file, self.options.producer).resolve()
        if not file.is_file():
            raise DeviceError(f"the GenTL producer {file} is not a file", "correct camera.producer")
        return [file]
