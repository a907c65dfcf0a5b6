"""Choosing exposures, and merging them."""

import logging

import numpy as np

from optibench.core.bench.rig import Rig
from optibench.core.errors import DeviceError
from optibench.core.records import Frame
from optibench.core.types import Array, Roi

_log = logging.getLogger(__name__)
_AIM, _LOWEST, _HIGHEST = 0.8, 0.55, 0.95
_SATURATED = 0.99  # a real sensor stops a little short of its format's last number
_BRACKET = (1, 8, 64)


def black_level(rig: Rig, roi: Roi, exposure: float) -> float:
    """The mean of a dark frame. It leaves the lights off."""
    rig.light(source=False)
    dark = rig.grab(exposure, roi).pixels
    if fault := clipping(dark):
        _log.warning("%s", fault)
    return float(dark.mean())


def clipping(dark: Array) -> DeviceError | None:
    """The fault, if a dark frame's noise is cut off at zero."""
    share = float(np.mean(dark == 0))
    if share <= 0.01:
        return None
    return DeviceError(
        f"{share:.0%} of a dark frame's pixels are zero, which biases faint light", "raise the camera's black_level"
    )


def expose(rig: Rig, roi: Roi, black: float, start: float = 1e-3) -> Frame:
    """A frame whose brightest pixel is high in the range and not saturated."""
    info = rig.camera.info
    shortest, longest = info.exposure_limits
    exposure = float(np.clip(start, shortest, longest))
    for _ in range(12):
        frame = rig.grab(exposure, roi)
        level = (float(frame.pixels.max()) - black) / (info.full_scale - black)
        if _LOWEST <= level <= _HIGHEST:
            return frame
        if level > _HIGHEST and exposure == shortest:
            raise DeviceError("the sensor saturates at its shortest exposure; dim the light")
        if level < _LOWEST and exposure == longest:
            if level < 0.05:
                raise DeviceError("no light reaches the camera; is the beam blocked, or the spot off the sensor?")
            return frame
        factor = 0.2 if level >= _SATURATED else _AIM / max(level, 0.01)
        exposure = float(np.clip(exposure * factor, shortest, longest))
    raise DeviceError("no exposure holds the brightness steady; is the light flickering?")


def merge_exposures(rig: Rig, roi: Roi, black: float) -> Array:
    """Signal per second from a bracket of exposures, so that a core and its faint wings are both measured."""
    info = rig.camera.info
    first = expose(rig, roi, black)
    longer = [first.exposure * step for step in _BRACKET[1:] if first.exposure * step <= info.exposure_limits[1]]
    signal, seconds = np.zeros(roi.shape), np.zeros(roi.shape)
    for frame in [first, *(rig.grab(exposure, roi) for exposure in longer)]:
        usable = frame.pixels <= black + _HIGHEST * (info.full_scale - black)
        signal += usable * (frame.pixels - black)
        seconds += usable * frame.exposure
    return signal / seconds
