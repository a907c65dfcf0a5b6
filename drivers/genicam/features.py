"""Putting a camera in linear raw mode, and setting its exposure, gain, black level, window and trigger."""

import re
from collections.abc import Mapping
from math import isclose, lcm
from typing import Any

from optibench.core.errors import DeviceError
from optibench.core.types import Roi
from optibench.drivers.genicam.formats import PixelFormat, best_format
from optibench.drivers.genicam.nodes import Nodes

_PREFERRED = {
    "AcquisitionFrameRateEnable": False,  # it would cap the exposure
    "AcquisitionFrameRateEnabled": False,
    "ChunkModeActive": False,
    "GainSelector": "All",
    "BlackLevelSelector": "All",
}
_LINEAR: dict[str, Any] = {
    "AcquisitionMode": "Continuous",
    "ExposureMode": "Timed",
    **dict.fromkeys(("ExposureAuto", "GainAuto", "BlackLevelAuto", "BalanceWhiteAuto"), "Off"),
    **dict.fromkeys(("TestPattern", "TestImageSelector", "BslLightSourcePreset", "LightSourceSelector"), "Off"),
    **dict.fromkeys(("GammaEnable", "GammaEnabled", "LUTEnable", "ColorTransformationEnable"), False),
    **dict.fromkeys(("SharpeningEnable", "SharpnessEnable", "SharpnessEnabled", "NoiseReductionEnable"), False),
    **dict.fromkeys(("TonemappingEnable", "DigitalShiftEnable", "HueEnable", "SaturationEnable"), False),
    **dict.fromkeys(("Sharpness", "Denoise", "SharpnessEnhancement"), 0),
    **dict.fromkeys(("IspEnable", "ReverseX", "ReverseY", "CenterX", "CenterY"), False),
    **dict.fromkeys(("NoiseReduction", "BslNoiseReduction", "DigitalShift", "BslBrightness", "BslContrast"), 0),
    **dict.fromkeys(("BinningHorizontal", "BinningVertical", "DecimationHorizontal", "DecimationVertical"), 1),
    "BslColorSpace": "Off",
}
_SECONDS = {"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "ns": 1e-9}
_BLACK_SHARE = 0.05
_AXES = (("Height", "OffsetY"), ("Width", "OffsetX"))


def make_linear(nodes: Nodes) -> None:
    """Turn off all that changes a pixel's value or place, and read it back."""
    for name, value in _PREFERRED.items():
        nodes.offer(name, value)
    stuck = [name for name, value in _LINEAR.items() if not _neutral(nodes, name, value)]
    if not _neutral(nodes, "Gamma", 1.0) and not isclose(nodes.get("Gamma"), 1, abs_tol=1e-3):
        stuck.append("Gamma")
    for colour in nodes.choices("BalanceRatioSelector"):
        ratio = nodes.offer("BalanceRatioSelector", colour) and nodes.first("BalanceRatio")
        if ratio and isinstance(nodes.get(ratio), float):  # an integer's unity is the maker's secret
            nodes.offer(ratio, 1.0)  # a gain on one colour is linear, but saturates it early
    if stuck:
        raise DeviceError(
            f"the camera is not linear and raw: {', '.join(f'{name} stays {nodes.get(name)}' for name in stuck)}",
            "turn that off in its maker's viewer, or load its factory settings",
        )


def _neutral(nodes: Nodes, name: str, value: Any) -> bool:
    """An amount does not matter once its switch is off. Some makers name the values of a number, as `Binning1`."""
    if value == 1 and isinstance(nodes.get(name), str):
        value = next((choice for choice in nodes.choices(name) if re.fullmatch(r"\D*1", choice)), value)
    switched_off = any(nodes.get(name + switch) is False for switch in ("Enable", "Enabled"))
    return nodes.offer(name, value) or switched_off or not nodes.readable(name)


def set_further(nodes: Nodes, wanted: Mapping[str, Any]) -> None:
    """The user's own `nodes`, in their order. A command runs if it is given as true."""
    for name, value in wanted.items():
        if nodes.node(name) is None:
            raise DeviceError(f"the camera has no feature {name}", "correct camera.nodes")
        if nodes.is_command(name):
            if value is True:
                nodes.node(name).execute()
        else:
            nodes.set(name, value)


def check_further(nodes: Nodes, wanted: Mapping[str, Any]) -> None:
    for name, value in wanted.items():
        if not nodes.is_command(name) and not name.endswith("Selector") and (got := nodes.get(name)) != value:
            close = isinstance(got, int | float) and not isinstance(got, bool) and not isinstance(value, str)
            if not (close and isclose(got, value, rel_tol=0.01)):
                raise DeviceError(
                    f"the camera's {name} is {got}, not {value}: it is out of range, or the driver has to set it",
                    "correct camera.nodes",
                )


def set_format(nodes: Nodes, wanted: str | None) -> PixelFormat:
    offered = nodes.choices("PixelFormat")
    chosen = best_format(name for name in offered if wanted is None or name.lower() == wanted.lower())
    if chosen is None:
        raw = ", ".join(name for name in offered if PixelFormat.named(name))
        raise DeviceError(
            f"the camera has no raw format{f' {wanted}' if wanted else ''} (it has {', '.join(offered)})",
            f"set camera.pixel_format to one of {raw}" if raw else "use a camera with a mono or Bayer format",
        )
    if not nodes.offer("PixelFormat", chosen.name):
        raise DeviceError(f"the camera's format stays {nodes.get('PixelFormat')}", "set camera.pixel_format to that")
    return chosen


def set_level(nodes: Nodes, feature: str, key: str, wanted: float | None) -> float | None:
    """Set `Gain` or `BlackLevel`, in the camera's own unit, and return it.

    By default the gain is 0, or the nearest to it; and a black level of 0 is raised, since it would clip the noise.
    """
    name = nodes.first(feature)
    if name is None:
        if wanted is not None:
            raise DeviceError(f"the camera has no {feature}", f"remove camera.{key}")
        return None
    span = nodes.span(name)
    if wanted is None:
        if nodes.writable(name) and (feature == "Gain" or nodes.get(name) <= 0):
            nodes.set(name, 0 if feature == "Gain" else _BLACK_SHARE * span.high)
    elif not span.low <= wanted <= span.high:
        raise DeviceError(f"the camera's {name} runs from {span.low:g} to {span.high:g}", f"correct camera.{key}")
    elif wanted != nodes.get(name) and abs((got := nodes.set(name, wanted)) - wanted) > max(
        span.step, 0.02 * (span.high - span.low)
    ):
        raise DeviceError(f"the camera's {name} stays {got:g}", f"set camera.{key} to that")
    return float(nodes.get(name))


def set_trigger(nodes: Nodes, wanted: bool) -> bool:
    """Turn every trigger off; then the software trigger on, if it is wanted and there. Returns whether it is on."""
    selectors = nodes.choices("TriggerSelector")
    for selector in selectors or [""]:
        if not selector or nodes.offer("TriggerSelector", selector):
            nodes.offer("TriggerMode", "Off")
    usable = [name for name in ("FrameStart", "ExposureStart") if name in selectors]
    if not wanted or nodes.node("TriggerSoftware") is None or (selectors and not usable):
        return False
    if usable and not nodes.offer("TriggerSelector", usable[0]):
        return False
    return nodes.offer("TriggerSource", "Software") and nodes.offer("TriggerMode", "On")


class Exposure:
    """The exposure in seconds, whatever the camera calls it and counts it in."""

    def __init__(self, nodes: Nodes, unit: float | None, fixed: float | None) -> None:
        self._nodes, self._name = nodes, nodes.first("ExposureTime")
        if (self._name is None) == (fixed is None):
            if fixed is None:
                raise DeviceError("the camera has no ExposureTime", "state its exposure as camera.fixed_exposure")
            raise DeviceError("the camera's exposure can be set", "remove camera.fixed_exposure")
        self._unit = 1.0 if self._name is None else unit or self._stated_unit(self._name)
        self.seconds = self._asked = fixed or 0.0
        self.reread()
        low, high, step = nodes.span(self._name) if self._name else (self.seconds, self.seconds, 0)
        self.limits, self._step = (max(low * self._unit, 1e-6), high * self._unit), step * self._unit

    def reread(self) -> None:
        """A new window can change the sensor's line time, and the exposure with it."""
        if self._name and (now := self._nodes.get(self._name) * self._unit) != self.seconds:
            self.seconds = self._asked = now

    def holds(self, seconds: float) -> bool:
        return self._name is None or seconds in (self._asked, self.seconds)

    def set(self, seconds: float) -> None:
        """Afterwards the attribute `seconds` is what the camera reports."""
        self._asked = self.seconds = 0.0  # unknown, should the write be cut short
        got = self._nodes.set(self._name or "ExposureTime", seconds / self._unit) * self._unit
        if abs(got - seconds) > max(self._step, 0.05 * seconds, 100e-6):  # a sensor may round to whole lines
            raise DeviceError(
                f"the camera was told an exposure of {seconds:g} s, and holds {got:g} s",
                "load its factory settings in its maker's viewer",
            )
        self._asked, self.seconds = seconds, got

    def _stated_unit(self, name: str) -> float:
        if (unit := self._nodes.node(name).unit) in _SECONDS:
            return _SECONDS[unit]
        if not name.endswith("Raw"):
            return 1e-6
        if base := self._nodes.get("ExposureTimeBaseAbs"):
            return float(base * 1e-6)
        raise DeviceError(
            "the camera counts its exposure in a unit that it does not state",
            'look it up, and set camera.exposure_unit, as "1us"',
        )


def set_window(nodes: Nodes, roi: Roi | None) -> Roi:
    """Read out the least that covers a region, or the whole sensor. The stream must be stopped.

    Offsets stay even, so that the Bayer pattern keeps its name.
    """
    for _, offset in _AXES:
        nodes.offer(offset, 0)  # they limit the size, as the size limits them
    for axis, (size, offset) in enumerate(_AXES):
        if not nodes.writable(size):
            continue
        low, high, step = map(int, nodes.span(size))
        start, length = 0, high
        if roi and nodes.writable(offset):
            grid, end = lcm(int(nodes.span(offset).step), 2), roi[axis] + roi.shape[axis]
            for start in range(roi[axis] // grid * grid, -1, -grid):
                length = low + max(-((low + start - end) // step), 0) * step
                if start + length <= high:
                    break
        nodes.set(size, length)
        if start:
            nodes.set(offset, start)
    window = Roi(nodes.get("OffsetY", 0), nodes.get("OffsetX", 0), nodes.get("Height"), nodes.get("Width"))
    if roi and window.overlap(roi) != roi:
        raise DeviceError(f"the camera reads out {window} when asked for {roi}", "load its factory settings")
    return window
