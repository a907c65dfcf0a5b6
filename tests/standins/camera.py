"""A camera as awkward as users report them: it starts non-linear, queues frames, and can be made to fail.

A frame shows the scene as it was when its exposure began, however late it is fetched.
"""

import time
from collections import deque
from typing import NamedTuple

import numpy as np
from harvesters.util.pfnc import dict_by_names

from optibench.core.types import Roi
from standins.features import Feature, choice

FORMAT_CODES = dict_by_names | {"Mono14p": 0x010E0104}
_OWN_QUEUE = 3
_LINE_US = 8.0


def pack(pixels, name, padding=0):
    """The bytes of a frame, written bit by bit from the layouts, apart from the driver's decoder."""
    bits = int("".join(filter(str.isdigit, name)))
    lines = pixels.astype("<u2").reshape(len(pixels) if padding else 1, -1)
    if name.endswith("Packed"):
        even = np.pad(lines, ((0, 0), (0, lines.shape[1] % 2)))
        first, second, rest = even[:, ::2], even[:, 1::2], bits - 8
        middle = first % 2**rest + 16 * (second % 2**rest)
        data = np.stack([first >> rest, middle, second >> rest], -1).astype(np.uint8).reshape(len(lines), -1)
        data = data[:, : -(-lines.shape[1] * 3 // 2)]
    elif name.endswith("p"):
        stream = np.unpackbits(lines[..., None].view(np.uint8), axis=-1, count=bits, bitorder="little")
        data = np.packbits(stream.reshape(len(lines), -1), axis=-1, bitorder="little")
    else:
        data = lines.astype(np.uint8) if bits == 8 else lines.view(np.uint8)
    return np.pad(data, ((0, 0), (0, padding)), constant_values=0xA5).tobytes() if padding else data.tobytes()


def ramp(start, roi, exposure):
    """A scene in which each pixel of the sensor has a number of its own."""
    rows, columns = np.ogrid[roi.top : roi.top + roi.height, roi.left : roi.left + roi.width]
    return (rows * 1021 + columns * 37 + 1).astype(np.uint16)


class Shot(NamedTuple):
    number: int
    start: float
    ready: float
    exposure: float
    roi: Roi
    format: str
    complete: bool


class Camera:
    """`names` is "modern", "abs" or "raw". `scene(start, roi, exposure)` gives the pixels, or their bytes."""

    def __init__(self, serial="C1", *, names="modern", trigger=True, shape=(256, 320), formats=None, scene=ramp):
        self.serial, self.scene, self._suffix = serial, scene, {"modern": "", "abs": "Abs", "raw": "Raw"}[names]
        self.features = self._features(shape, formats or ("Mono8", "Mono12p", "Mono12", "Mono16"), trigger)
        self.values = {name: feature.value for name, feature in self.features.items()}
        self.readout = 1e-3
        self.padding = 0
        self.sends_format = None  # in place of the one that is set
        self.ignored = set()  # features whose writes do nothing
        self.lose = self.spoil = 0  # so many of the next frames
        self.spare = 0  # so many frames before those
        self.late = 0.0  # the next frame is held up by this
        self.exposure_lags = self.keeps_a_frame = self.ignores_trigger = False
        self.held = self.unplugged = self.silent = False
        self.starts, self.arming = 0, 0.0
        self._running, self._number, self._free_at, self._exposure_was = False, 0, 0.0, None
        self._exposing, self._queue = deque(), deque()

    def _features(self, shape, formats, trigger):
        number = int if self._suffix == "Raw" else float
        features = {
            "TLParamsLocked": Feature(0, high=1),
            "PayloadSize": Feature(0, writable=False),
            "AcquisitionMode": choice("SingleFrame", "Continuous", locked=True),
            "AcquisitionStart": Feature(),
            "AcquisitionStop": Feature(),
            "PixelFormat": Feature(formats[0], entries={name: FORMAT_CODES[name] for name in formats}, locked=True),
            "Width": Feature(64, 16, lambda: shape[1] - self.values["OffsetX"], 16, locked=True),
            "Height": Feature(64, 2, lambda: shape[0] - self.values["OffsetY"], 2, locked=True),
            "OffsetX": Feature(32, 0, lambda: shape[1] - self.values["Width"], 4, locked=True),
            "OffsetY": Feature(33, 0, lambda: shape[0] - self.values["Height"], 1, locked=True),
            "ExposureAuto": choice("Continuous", "Off"),
            "GainAuto": choice("Continuous", "Off"),
            "Gamma": Feature(0.45, 0.1, 4.0),
            "ReverseX": Feature(True, locked=True),
            "BinningHorizontal": Feature(2, 1, 4, locked=True),
            "NoiseReduction": Feature(0.5, 0, 2.0),
            "DeviceTemperature": Feature(38.5, writable=False),
            "GevSCPSPacketSize": Feature(9000, 220, 16000, 4),
            f"Gain{self._suffix}": Feature(300, 192, 1023, 2) if number is int else Feature(6.0, 0.0, 24.0, 0.1),
            f"BlackLevel{self._suffix}": Feature(number(0), 0, number(640), number(1)),
            f"ExposureTime{self._suffix}": Feature(number(1000), number(24), number(10**7)),
        }
        if number is int:
            features["ExposureTimeBaseAbs"] = Feature(_LINE_US, writable=False)
            features["ExposureTimeRaw"] = Feature(125, 3, 10**6, 1)
        if trigger:
            features["TriggerSelector"] = choice("AcquisitionStart", "FrameStart")
            features |= {"TriggerMode": choice("Off", "On"), "TriggerSource": choice("Line1", "Software")}
            features["TriggerSoftware"] = Feature()
        return features

    @property
    def exposure(self):
        return self.values[f"ExposureTime{self._suffix}"] * (_LINE_US if self._suffix == "Raw" else 1) * 1e-6

    @property
    def roi(self):
        return Roi(*(self.values.get(name, 0) for name in ("OffsetY", "OffsetX", "Height", "Width")))

    @property
    def _waits(self):
        return self.values.get("TriggerMode") == "On" and not self.ignores_trigger

    def read(self, name):
        if name == "PayloadSize":
            return self.roi.height * (2 * self.roi.width + self.padding)
        return self.values[name]

    def write(self, name, value):
        now = time.perf_counter()
        self._expose_until(now)
        if name in self.ignored:
            return
        if name == "AcquisitionStart":
            self._running, self._free_at, self.starts = True, now + self.arming * self._waits, self.starts + 1
        elif name == "AcquisitionStop":
            kept = [*self._queue, *self._exposing][-1:] if self.keeps_a_frame else []
            self._running, self._queue, self._exposing = False, deque(kept), deque()
        elif name == "TriggerSoftware":
            armed = self.values["TriggerSelector"] == "FrameStart" and self.values["TriggerSource"] == "Software"
            if self._running and self._waits and armed and now >= self._free_at:
                self._expose(now)
        elif name.startswith("ExposureTime"):
            self._exposure_was = self.exposure if self.exposure_lags else None
            self.values[name] = value if self._suffix == "Raw" else round(value / _LINE_US) * _LINE_US
        elif self.features[name].value is not None:
            self.values[name] = value

    def next_frame(self):
        """The oldest frame that has been read out, if any."""
        self._expose_until(time.perf_counter())
        return self._queue.popleft() if self._queue and self._running and not self.silent else None

    def data(self, shot):
        pixels = self.scene(shot.start, shot.roi, shot.exposure)
        if isinstance(pixels, bytes):
            return pixels
        bits = int("".join(filter(str.isdigit, shot.format)))
        return pack(pixels & (2**bits - 1), shot.format, self.padding)

    def _expose(self, start):
        exposure, self._exposure_was = self._exposure_was or self.exposure, None
        self._free_at, self._number = start + exposure + self.readout, self._number + 1
        name = self.sends_format or self.values["PixelFormat"]
        self.spare -= 1
        if self.lose and self.spare < 0:
            self.lose -= 1
            return
        shot = Shot(self._number, start, self._free_at + self.late, exposure, self.roi, name, not self.spoil)
        self._exposing.append(shot)
        self.spoil, self.late = max(self.spoil - 1, 0), 0.0

    def _expose_until(self, now):
        while self._running and not self._waits and self._free_at <= now:
            self._expose(self._free_at)
        while self._exposing and self._exposing[0].ready <= now:
            shot = self._exposing.popleft()
            if len(self._queue) < _OWN_QUEUE:
                self._queue.append(shot)
