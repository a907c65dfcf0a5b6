"""The DMP40's driver."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import StrictBool

from optibench.core import zernike
from optibench.core.devices import ARMS, Mirror, Part
from optibench.core.errors import DeviceError, InputError
from optibench.core.lens.orders import vendor_index
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.mirror.voltages import checked_pattern
from optibench.core.tables import Table, beside
from optibench.core.types import Array
from optibench.drivers.choosing import Text, choose
from optibench.drivers.dmp40 import codes
from optibench.drivers.dmp40.library import Session, installed_folder

_log = logging.getLogger(__name__)

VENDOR_MODES = {f"Z{index}": mode for mode in zernike.modes(4) if (index := vendor_index(mode))}
"""The sliders of Thorlabs' software, Z4 to Z15, and the (n, m) of each."""
_TARGETS = {"segments": 0, "arms": 1}
_BOTH = 2
_ALL_MODES = 0xFFFFFFFF
_MOST_RELAX_STEPS = 1000  # the vendor documents 80


class Dmp40(Mirror):
    class Options(Table):
        serial: Text | None = None
        library: str | None = None
        hysteresis_compensation: StrictBool = False

    _session: Session | None = None
    _serial: str | None = None
    _limits: tuple[float, float]
    _arm_limits: tuple[float, float] | None
    compensation_found: bool
    """Whether the vendor's hysteresis compensation was on when the mirror was opened."""

    @property
    def serial(self) -> str:
        return self._serial or "unknown"

    @property
    def limits(self) -> tuple[float, float]:
        return self._limits

    @property
    def arm_limits(self) -> tuple[float, float] | None:
        return self._arm_limits

    @property
    def session(self) -> Session:
        if self._session is None:
            raise DeviceError("the mirror is not connected", 'call bench.reconnect("mirror")')
        return self._session

    def connect(self) -> None:
        """Find the mirror and read its limits, changing nothing. After the first time, only the same unit will do."""
        written = self.options.library
        session = Session(beside(self.context.settings.file, written) if written else installed_folder())
        units = _enumerate(session)
        hint = "check its USB cable and its power"
        serial = choose(units, self._serial or self.options.serial, "Thorlabs mirror", "mirror.serial", hint)
        self.context.claim(f"mirror {serial}")
        self._model, available, resource = units[serial]
        if not available:
            raise DeviceError(f"another program holds the mirror {serial}", "close Thorlabs' software")
        session.open(resource)
        self._session, self._serial = session, serial
        segments, low, high, _, arms, arm_low, arm_high, _ = session.call("TLDFM_get_device_configuration")
        if segments != SEGMENTS or arms not in (0, ARMS) or not (low < high and (arm_low < arm_high or not arms)):
            self.close()
            raise DeviceError(
                f"the {self._model} reports {segments} segments of {low:g} to {high:g} V and {arms} arms",
                f"optibench drives only mirrors of {SEGMENTS} segments, with {ARMS} arms or none",
            )
        self._limits, self._arm_limits = (low, high), (arm_low, arm_high) if arms else None
        self.compensation_found, self._prepared = self._compensating("segments"), False

    def close(self) -> None:
        session, self._session = self._session, None
        try:
            if session:
                session.close()
        except DeviceError as error:  # a handle whose cable is out cannot be closed, and must not block a new one
            _log.warning("closing the mirror: %s", error.cause)

    def identity(self) -> dict[str, Any]:
        return {"hysteresis compensation": "on" if self.options.hysteresis_compensation else "off"}

    def status(self) -> dict[str, Any]:
        driver, firmware = self.session.call("TLDFM_revision_query")
        return {
            "model": self._model,
            "library": driver,
            "firmware": firmware,
            "limits_v": self._limits,
            "arm_limits_v": self._arm_limits,
            "hysteresis_compensation": self._compensating("segments"),
            "temperatures_c": self.temperatures(),
            "supply_v": self.session.call("TLDFM_get_monitor_voltage")[0],
            "warnings": list(self.session.warnings.values()),
        }

    def temperatures(self) -> dict[str, float]:
        """In °C. The vendor does not calibrate the sensors."""
        places = ("amplifier_1", "amplifier_2", "mirror", "electronics")
        return dict(zip(places, self.session.call("TLDFM_get_temperatures"), strict=True))

    def temperature(self) -> float:
        return self.temperatures()["mirror"]

    def set_voltages(self, volts: Array) -> None:
        # What the library does with a bad voltage is undocumented, so none reaches it by any route.
        self._write("TLDFM_set_segment_voltages", checked_pattern(volts, "segment", SEGMENTS, self._limits))

    def set_arms(self, volts: Array) -> None:
        if self._arm_limits is None:
            raise DeviceError(f"the {self._model} has no tilt arms")
        self._write("TLDFM_set_tilt_voltages", checked_pattern(volts, "arm", ARMS, self._arm_limits))

    def relaxation(self, part: Part) -> Array:
        """The vendor's own sequence. Computing it does not move the mirror."""
        patterns = []
        for step in range(_MOST_RELAX_STEPS):
            segments, arms, remaining = self.session.call("TLDFMX_relax", _TARGETS[part], step == 0, False)
            patterns.append(segments if part == "segments" else arms)
            if remaining <= 0:
                return np.array(patterns)
        raise DeviceError(f"the vendor's relaxation did not end within {_MOST_RELAX_STEPS} steps", "report this")

    def vendor_pattern(self, amplitudes: Mapping[str, float]) -> Array:
        """The voltages of Thorlabs' sliders, as `{"Z5": 0.3}`, each from -1 to 1. It does not move the mirror.

        The vendor would clip a sum that needs too much voltage. Here it comes back whole, and the bench refuses it.
        """
        for name, amplitude in amplitudes.items():
            if name not in VENDOR_MODES or not -1 <= amplitude <= 1:
                raise InputError(f"{name}={amplitude:g}: the vendor's modes are Z4 to Z15, each from -1 to 1")
        self.session.call("TLDFMX_set_pattern_range_check", False)
        values = np.array([amplitudes.get(name, 0) for name in VENDOR_MODES], float)
        return np.asarray(self.session.call("TLDFMX_calculate_zernike_pattern", _ALL_MODES, values)[0])

    def _write(self, function: str, pattern: Array) -> None:
        """The compensation is set before the first write, and only if it differs: that drives all to 0 V and back."""
        if not self._prepared:
            wanted, parts = self.options.hysteresis_compensation, ["segments", *["arms"] * bool(self._arm_limits)]
            if any(self._compensating(part) != wanted for part in parts):
                self.session.call("TLDFM_enable_hysteresis_compensation", _BOTH if self._arm_limits else 0, wanted)
                if any(self._compensating(part) != wanted for part in parts):
                    raise DeviceError(
                        f"the mirror's hysteresis compensation stays {'off' if wanted else 'on'}",
                        "set mirror.hysteresis_compensation to that",
                    )
            self._prepared = True
        self.session.call(function, pattern)

    def _compensating(self, part: str) -> bool:
        return bool(self.session.call("TLDFM_enabled_hysteresis_compensation", _TARGETS[part])[0])


def _enumerate(session: Session) -> dict[str, tuple[str, bool, str]]:
    """Each mirror's model, whether it is free, and its resource name, by serial."""
    try:
        (count,) = session.call("TLDFM_get_device_count")
    except codes.StatusError as error:
        if error.code != codes.NOT_FOUND:  # which some versions give instead of a count of 0
            raise
        count = 0
    found = (session.call("TLDFM_get_device_information", index) for index in range(count))
    return {serial: (model, bool(free), resource) for _, model, serial, free, resource in found}
