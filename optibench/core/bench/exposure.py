"""Choosing exposures, and merging them."""

import logging

import numpy as np

from optibench.core.bench.rig import Rig
from optibench.core.errors import DeviceError, LightError
from optibench.core.measured import SensorModel
from optibench.core.records import Frame
from optibench.core.types import Array, Roi

_log = logging.getLogger(__name__)
_AIM, _LOWEST, _HIGHEST = 0.8, 0.55, 0.95
SATURATED = 0.99  # a real sensor stops a little short of its format's last number
_BRACKET = (1, 8, 64)


def rough_sensor(rig: Rig, roi: Roi) -> SensorModel:
    """From one dark frame, for a bench that has no calibration. It leaves the lights off."""
    rig.light(source=False)
    dark = rig.grab(rig.camera.info.exposure_limits[0], roi).pixels
    if fault := clipping(dark):
        _log.warning("%s", fault)
    return SensorModel(float(dark.mean()), rig.camera.info.full_scale, max(float(dark.std()), 0.3))


def clipping(dark: Array) -> DeviceError | None:
    """The fault, if a dark frame's noise is cut off at zero."""
    share = float(np.mean(dark == 0))
    if share <= 0.01:
        return None
    return DeviceError(
        f"{share:.0%} of a dark frame's pixels are zero, which biases faint light", "raise the camera's black_level"
    )


def correction(level: float, lowest: float = _LOWEST) -> float:
    """The factor on an exposure whose brightest pixel reached this share of the linear range."""
    if lowest <= level <= _HIGHEST:
        return 1.0
    return 0.2 if level >= SATURATED else _AIM / max(level, 0.01)


def expose(rig: Rig, roi: Roi, sensor: SensorModel, start: float = 1e-3, lowest: float = _LOWEST) -> Frame:
    """A frame whose brightest pixel is high in the linear range: above `lowest` of it."""
    shortest, longest = rig.camera.info.exposure_limits
    exposure, span = float(np.clip(start, shortest, longest)), sensor.ceiling - sensor.black
    for _ in range(12):
        frame = rig.grab(exposure, roi)
        light = float(sensor.signal(frame).max()) / span
        level = light + sensor.dark_rate * frame.exposure / span
        if level > _HIGHEST and exposure == shortest:
            raise LightError("the sensor saturates at its shortest exposure", "dim the light")
        if level <= _HIGHEST and (level >= lowest or exposure == longest):
            if light < 0.1:
                raise LightError("no light reaches the camera", "is the beam blocked, or the spot off the sensor?")
            return frame
        exposure = float(np.clip(exposure * correction(level, lowest), shortest, longest))
    raise LightError("no exposure holds the brightness steady", "is the light flickering?")


def merge_exposures(
    rig: Rig, roi: Roi, sensor: SensorModel, shortest: float | None = None, hdr: bool = True
) -> tuple[Array, float]:
    """Signal per second from a bracket of exposures, so that a core and its faint wings are both measured; and the
    shortest of them, which is automatic unless it is given.

    Each is scaled to those before it where they overlap, since the source flickers.
    """
    first = expose(rig, roi, sensor) if shortest is None else rig.grab(shortest, roi)
    top = _HIGHEST * (sensor.ceiling - sensor.black)
    if not 0.01 * top < sensor.signal(first).max() <= top:
        raise LightError(
            f"the source is too dim or saturates at {first.exposure:.3g} s", "leave its exposure automatic"
        )
    signal, seconds = sensor.signal(first).astype(float), np.full(roi.shape, first.exposure)
    for exposure in (first.exposure * step for step in _BRACKET[1:] if hdr):
        if exposure > rig.camera.info.exposure_limits[1] or sensor.dark_rate * exposure > top / 4:
            break
        frame = rig.grab(exposure, roi)
        light, expected = sensor.signal(frame), signal / seconds * frame.exposure
        usable = (frame.pixels <= sensor.black + top) & (expected < top)
        both = usable & (expected + light > 0.1 * top) & (expected + light < top)
        lasted = frame.exposure * (light[both].sum() / expected[both].sum() if both.sum() >= 16 else 1)
        signal, seconds = signal + usable * light, seconds + usable * lasted
    return np.asarray(signal / seconds), first.exposure
