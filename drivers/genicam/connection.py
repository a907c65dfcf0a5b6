"""One opened camera, from setting it up to its frames. A reconnected camera gets a new one."""

import time
from math import nan
from typing import Any

import numpy as np

from optibench.core.devices import CameraInfo
from optibench.core.errors import DeviceError
from optibench.core.records import Frame
from optibench.core.types import Roi
from optibench.drivers.genicam import features
from optibench.drivers.genicam.history import History
from optibench.drivers.genicam.nodes import Nodes
from optibench.drivers.genicam.producers import Opened
from optibench.drivers.genicam.stream import Stream

_SLACK = 4  # a window up to this many times a region's area is kept, since a new one restarts the stream


class Connection:
    def __init__(self, opened: Opened, options: Any, history: History) -> None:
        self._opened, self._timeout, self._exposure_delay = opened, options.timeout, options.exposure_delay
        self._nodes = nodes = Nodes(opened.acquirer.remote_device.node_map)
        if nodes.node("PixelFormat") is None:
            raise DeviceError("the camera's description cannot be read", "use its maker's own producer")
        if nodes.writable("AcquisitionStop"):  # a program that was killed leaves it running, and locked
            nodes.node("AcquisitionStop").execute()
        nodes.offer("TLParamsLocked", 0)
        features.set_further(nodes, options.nodes)
        features.make_linear(nodes)
        self._format = features.set_format(nodes, options.pixel_format)
        features.make_linear(nodes)  # a format brings features of its own
        self._sensor = self._window = self._asked = features.set_window(nodes, None)
        for feature, key in (("Gain", "gain"), ("BlackLevel", "black_level")):
            wanted = history.levels.get(key, getattr(options, key))
            history.levels[key] = features.set_level(nodes, feature, key, wanted)
        self._gain, name = history.levels["gain"] or 0.0, nodes.first("Gain")
        self.gain_limits = nodes.span(name)[:2] if name and nodes.writable(name) else None
        triggered = features.set_trigger(nodes, options.trigger and not history.trigger_fails)
        self._stream = Stream(opened.acquirer, nodes, triggered, history)
        features.check_further(nodes, options.nodes)
        self._exposure = features.Exposure(nodes, options.exposure_unit, options.fixed_exposure)
        self._longest_pending = self._exposure.seconds
        stated = int(nodes.get("PixelDynamicRangeMax", 0)).bit_length() if self._format.bits == 16 else 0
        bits = options.bits or stated or self._format.bits
        if bits > self._format.bits:
            raise DeviceError(f"{self._format.name} cannot hold {bits} bits", "correct camera.bits")
        self.info = CameraInfo(self._sensor.shape, bits, self._exposure.limits, self._format.bayer)

    def status(self) -> dict[str, Any]:
        nodes = self._nodes
        names = [nodes.first(feature) for feature in ("Gain", "BlackLevel", "DeviceTemperature", "Temperature")]
        return {
            "model": self._opened.model,
            "producer": self._opened.producer.name,
            "pixel_format": self._format.name,
            "pixels": self._sensor.shape[::-1],
            "trigger": "software" if self._stream.triggered else "none",
        } | {name: nodes.get(name) for name in names if name}

    def amplify(self, gain: float) -> None:
        if gain != self._gain:
            self._gain = nan  # unknown, should this be cut short
            self._stream.drop_next()
            self._stream.stop()
            features.set_level(self._nodes, "Gain", "gain", gain)
            self._gain = gain

    def grab(self, roi: Roi, exposure: float) -> Frame:
        stream, window = self._stream, self._window
        too_large = window.height * window.width > _SLACK * roi.height * roi.width
        if window.overlap(roi) != roi or (too_large and self._nodes.readable("OffsetX") and roi != self._asked):
            stream.stop()
            self._window = Roi(0, 0, 0, 0)  # unknown, should this be cut short
            self._window = window = features.set_window(self._nodes, roi)
            self._asked = roi
            self._exposure.reread()
        self._longest_pending = max(exposure, self._longest_pending)
        if not self._exposure.holds(exposure):
            stream.drop_next()
            stream.stop()  # a running camera may pass a new exposure through a queue
            self._exposure.set(exposure)
            time.sleep(self._exposure_delay)
        seconds = self._exposure.seconds
        pixels = stream.fresh(self._format, window.shape, seconds, self._longest_pending + self._timeout)
        self._longest_pending = seconds
        pixels = np.ascontiguousarray(pixels[roi.within(window)])
        if pixels.max() > self.info.full_scale:
            raise DeviceError(
                f"the camera sent values past its {self.info.bits} bits", "correct camera.bits or camera.pixel_format"
            )
        return Frame(pixels, roi, seconds)
