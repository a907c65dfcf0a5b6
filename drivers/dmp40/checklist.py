"""What only a real DMP40 can tell: the facts on which its driver and simulator rest without proof."""

from collections.abc import Callable
from typing import Any

import numpy as np

from optibench.core import zernike
from optibench.core.bench import Bench
from optibench.core.errors import OptibenchError
from optibench.core.mirror import plate
from optibench.core.operator import Operator, Request
from optibench.core.types import Array
from optibench.drivers.dmp40.codes import StatusError
from optibench.drivers.dmp40.mirror import VENDOR_MODES, Dmp40

_RING_GAINS = {
    "Z4": (0.317, -0.300, -1.131),
    "Z5": (0.500, 0.500, 0.500),
    "Z6": (0.280, -0.268, -1.137),
    "Z7": (0.019, 0.048, -0.956),
    "Z8": (0.255, 0.621, 0.029),
    "Z9": (0.240, 0.633, 0.042),
    "Z10": (-0.003, 0.038, -0.990),
    "Z11": (0.002, 0.030, -1.324),
    "Z12": (0.119, 0.502, -0.694),
    "Z13": (-0.407, 0.613, 0.047),
    "Z14": (0.087, 0.518, -0.704),
    "Z15": (0.000, 0.059, -1.324),
}
"""Inner, middle and outer ring, as shares of half the range: a fit to the patterns that a DMH40 logged."""
_FIT_ERROR = 0.15  # of that fit, at worst
_AMPLITUDE = 0.5  # at which no pattern reaches a limit
_CLOCKWISE = np.concatenate([plate.segment_angles(count) + np.pi / 2 for count, _, _ in plate.RINGS])
"""Each segment's angle from 12 o'clock on the vendor's drawing."""


class Checklist:
    def __init__(self, bench: Bench, mirror: Dmp40, operator: Operator) -> None:
        self._bench, self._mirror, self._operator = bench, mirror, operator

    def run(self, with_faults: bool) -> dict[str, dict[str, Any]]:
        """Each item's findings, with a `summary`. One that fails says why, and the others still run."""
        items: dict[str, Callable[[], dict[str, Any]]] = {
            "default_compensation": self._default_compensation,
            "self_test": self._self_test,
            "vendor_patterns": self._vendor_patterns,
            "coma_order": self._coma_order,
            "microns_per_mode": self._microns_per_mode,
            "voltages_after_close": self._voltages_after_close,
        }
        provoking = {
            "voltages_after_reset": self._voltages_after_reset,
            "code_for_bad_voltage": self._bad_voltage,
            "code_without_power": lambda: self._without("power supply"),
            "code_without_cable": lambda: self._without("USB cable"),
        }
        found = {}
        for name, item in (items | provoking).items():
            if name in provoking and not with_faults:
                found[name] = {"done": False, "summary": "not run without --with-faults"}
                continue
            try:
                found[name] = {"done": True} | item()
            except OptibenchError as error:
                found[name] = {"done": False, "summary": str(error)}
        return found

    def _default_compensation(self) -> dict[str, Any]:
        on = self._mirror.compensation_found
        return {"on": on, "summary": f"it was {'on' if on else 'off'} when the mirror was opened"}

    def _self_test(self) -> dict[str, Any]:
        result, text = self._mirror.session.call("TLDFM_self_test")
        return {"result": result, "summary": f"{text} ({result})"}

    def _swing(self, name: str) -> Array:
        """A vendor's pattern for amplitude 1, in shares of half the range."""
        limits = self._mirror.limits
        volts = self._mirror.vendor_pattern({name: _AMPLITUDE})
        return np.asarray((volts - np.mean(limits)) / (np.ptp(limits) / 2) / _AMPLITUDE)

    def _vendor_patterns(self) -> dict[str, Any]:
        swings, misses = {name: self._swing(name) for name in VENDOR_MODES}, {}
        for name, (_, m) in VENDOR_MODES.items():
            around = np.sin(-m * _CLOCKWISE) if m < 0 else np.cos(m * _CLOCKWISE)
            expected = np.repeat(_RING_GAINS[name], [count for count, _, _ in plate.RINGS]) * around
            misses[name] = float(np.abs(swings[name] - expected).max())
        others = [name for name, miss in misses.items() if miss > _FIT_ERROR]
        return {
            "swings": {name: swing.round(5).tolist() for name, swing in swings.items()},
            "largest_difference": misses,
            "as_expected": not others,
            "summary": f"not as expected: {', '.join(others)}" if others else "all 12 are as expected",
        }

    def _coma_order(self) -> dict[str, Any]:
        order = {}
        for name in ("Z8", "Z9"):
            harmonic = self._swing(name) @ np.exp(1j * _CLOCKWISE)
            order[name] = (3, -1 if abs(harmonic.imag) > abs(harmonic.real) else 1)
        expected = all(mode == VENDOR_MODES[name] for name, mode in order.items())
        summary = f"Z8 is {order['Z8']} and Z9 is {order['Z9']}, {'as' if expected else 'not as'} expected"
        return order | {"as_expected": expected, "summary": summary}

    def _microns_per_mode(self) -> dict[str, Any]:
        """Each pattern through the calibrated influences, in the frame of the vendor's drawing."""
        calibration = self._bench.calibration
        found, model = calibration.findings, calibration.mirror
        order = zernike.mode_at(len(model.static) - 1)[0]
        x, y, _ = zernike.quadrature(order)
        turned = 1j * plate.Placement(np.radians(found.rotation_deg), found.flip).on_mirror(x + 1j * y)
        shapes, low_modes = zernike.basis(order, x, y), zernike.basis(4, turned.real, turned.imag)
        modes = {}
        for name, mode in VENDOR_MODES.items():
            opd = model.influence @ self._swing(name) * 1e6
            opd[: zernike.count(1)] = 0
            terms = np.linalg.lstsq(low_modes.T, opd @ shapes)[0]
            modes[name] = {
                "wavefront_rms_um": float(terms[zernike.position(mode)]),
                "surface_pv_um": float(np.ptp(opd @ shapes) / 2),
                "strongest_mode": zernike.mode_at(int(np.abs(terms).argmax())),
            }
        defocus = modes["Z5"]
        summary = "Z5 = 1 is {wavefront_rms_um:+.2f} µm RMS of wavefront, {surface_pv_um:.1f} µm PV of surface"
        return {"modes": modes, "summary": summary.format(**defocus)}

    def _measured(self, moment: str) -> dict[str, Any]:
        (volts,) = self._mirror.session.call("TLDFM_get_measured_segment_voltages")
        return {"volts": volts.tolist(), "summary": f"{volts.min():.1f} to {volts.max():.1f} V {moment}"}

    def _voltages_after_close(self) -> dict[str, Any]:
        written = float(np.interp(0.55, (0, 1), self._mirror.limits))
        self._bench.set_voltages(np.full(plate.SEGMENTS, written))
        try:
            self._mirror.close()
            self._mirror.connect()
            again = {"compensation_on_reopening": self._mirror.compensation_found}
            return self._measured(f"after closing at {written:g} V") | again
        finally:
            self._bench.reconnect("mirror")

    def _voltages_after_reset(self) -> dict[str, Any]:
        try:
            self._mirror.session.call("TLDFM_reset")
            self._bench.clock.sleep(0.1)
            return self._measured("after TLDFM_reset")
        finally:
            self._bench.reconnect("mirror")
            self._bench.relax()

    def _bad_voltage(self) -> dict[str, Any]:
        """A tenth of a volt too little on one segment, and never too much."""
        volts = np.full(plate.SEGMENTS, np.mean(self._mirror.limits))
        volts[0] = self._mirror.limits[0] - 0.1
        try:
            return self._write_unchecked(volts)
        finally:
            self._bench.relax()

    def _without(self, cable: str) -> dict[str, Any]:
        self._operator(Request(f"Unplug the mirror's {cable}", "mirror", f"no {cable}"))
        try:
            return self._write_unchecked(np.full(plate.SEGMENTS, np.mean(self._mirror.limits)))
        finally:
            self._operator(Request(f"Plug the mirror's {cable} in again, and wait five seconds", "mirror", cable))
            self._bench.reconnect("mirror")

    def _write_unchecked(self, volts: Array) -> dict[str, Any]:
        try:
            self._mirror.session.call("TLDFM_set_segment_voltages", volts)
        except StatusError as error:
            return {"code": f"0x{error.code:08X}", "summary": error.cause}
        return {"code": None, "summary": "the write was accepted"}
