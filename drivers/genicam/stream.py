"""Getting a frame that was exposed after a given moment, from a camera that queues frames."""

import logging
import time
from typing import Any

import numpy as np

from optibench.core.errors import DeviceError
from optibench.core.types import Array, Shape
from optibench.drivers.genicam.features import set_trigger
from optibench.drivers.genicam.formats import PixelFormat
from optibench.drivers.genicam.history import History
from optibench.drivers.genicam.nodes import Nodes
from optibench.drivers.genicam.sdk import gentl, harvesters, pfnc

_log = logging.getLogger(__name__)
_BUFFERS = 8
_POLL_SECONDS = 2e-4
_LOOK_SECONDS = 0.05  # some producers' count of waiting frames is always 0, so it is not trusted for longer
_SOONEST = 0.9  # a frame that comes before this share of its exposure has passed began earlier
_MOST_SPOILED = 5


class MissedFrameError(DeviceError):
    """A frame came incomplete, or not at all."""


def _optional(source: Any, field: str, default: Any) -> Any:
    """Producers need not report most facts."""
    try:
        return getattr(source, field)
    except gentl.GenericException:
        return default


class Stream(harvesters.Callback):  # type: ignore[misc]
    """With a software trigger the stream stays on, and holds no frame between two grabs. Without one it runs only
    during a grab, whose first frame is dropped: a camera's own queue is of unknown depth, and only a stop empties it.
    """

    def __init__(self, acquirer: Any, nodes: Nodes, triggered: bool, history: History) -> None:
        self._acquirer, self._nodes, self.triggered, self._counts = acquirer, nodes, triggered, history.counts
        self._history, self._just_started = history, False
        self._data = acquirer.data_streams[0].module
        self._format_names = pfnc.dict_by_ints | {e.value: e.symbolic for e in nodes.node("PixelFormat").entries}
        self._quiet = False  # whether no frame from before can still come
        self._outdated = False
        self._last_id: int | None = None
        acquirer.num_buffers = max(_BUFFERS, acquirer.min_num_buffers)
        acquirer.add_callback(acquirer.Events.INCOMPLETE_BUFFER, self)

    def emit(self, context: object = None) -> None:
        """harvesters has dropped an incomplete buffer."""
        self._counts["incomplete"] += 1
        self._last_id = None

    def stop(self) -> None:
        self._acquirer.stop()

    def drop_next(self) -> None:
        """The next frame may have older settings than the camera now reports."""
        self._outdated = True

    def fresh(self, pixels: PixelFormat, shape: Shape, exposure: float, patience: float) -> Array:
        """One frame, exposed wholly after this call began. `patience` is the deadline of each frame that it takes."""
        quiet, self._quiet = self._quiet, False  # until this call ends well; Ctrl-C may leave a frame on its way
        try:
            if self.triggered and not (quiet and self._nothing_waits()):
                self._prove_trigger(exposure, patience)
            if self._outdated or not self.triggered:
                self._take(self._begin(), exposure, patience)
            image = self._take(self._begin(), exposure * self.triggered, patience, (pixels, shape))
        finally:
            if not self.triggered:
                self.stop()
        self._quiet, self._outdated = True, False
        return np.asarray(image)

    def _nothing_waits(self) -> bool:
        return not (self._acquirer.is_acquiring() and _optional(self._data, "num_awaiting_delivery", 0))

    def _prove_trigger(self, exposure: float, patience: float) -> None:
        """Start anew, trigger once, and wait until frames stop coming. If they do not, go on without the trigger."""
        self.stop()
        began = self._begin()
        self._take(began, exposure, patience)
        pause = 1.5 * (time.perf_counter() - began) + _LOOK_SECONDS
        for _ in range(_BUFFERS):
            if not (buffer := self._fetch(time.perf_counter(), pause)):
                self._outdated = False
                return
            self._counts["stale"] += 1
            self._last_id = None
            buffer.parent.queue_buffer(buffer)
        _log.warning("the camera does not wait for its trigger; going on without one")
        self.stop()
        self.triggered = set_trigger(self._nodes, False)

    def _begin(self) -> float:
        began = time.perf_counter()
        self._just_started = not self._acquirer.is_acquiring()
        if self._just_started:
            self._last_id = None
            self._acquirer.start()
        if self.triggered:
            if self._just_started:
                time.sleep(self._history.arming)
            began = time.perf_counter()
            self._nodes.node("TriggerSoftware").execute()
        return began

    def _take(
        self, began: float, exposure: float, patience: float, layout: tuple[PixelFormat, Shape] | None = None
    ) -> Array | None:
        """The next frame that does not come too soon after `began`: decoded, or without a layout, dropped."""
        while buffer := self._fetch(began, patience, exposure):
            try:
                self._count_gap(_optional(buffer, "frame_id", None))
                if time.perf_counter() >= began + _SOONEST * exposure:
                    return self._decode(buffer, *layout) if layout else None
                self._counts["stale"] += 1
            finally:
                buffer.parent.queue_buffer(buffer)
        self._counts["lost"] += 1
        if self.triggered and self._just_started:
            self._history.missed_after_start()
        raise MissedFrameError(f"the camera sent no frame within {patience:.3g} s", "check its cable and its power")

    def _fetch(self, began: float, patience: float, soonest: float = 0.0) -> Any:
        """The next complete buffer, or None at the deadline.

        Waiting inside the producer would hold the GIL, and its timeout starts again at each incomplete buffer.
        """
        spoiled = self._counts["incomplete"] + (1 if self.triggered else _MOST_SPOILED)
        looked = began
        while looked < began + patience:
            now = time.perf_counter()
            if now - looked < _LOOK_SECONDS and not _optional(self._data, "num_awaiting_delivery", 1):
                time.sleep(min(max((began + soonest - now) / 2, _POLL_SECONDS), _LOOK_SECONDS))
                continue
            looked = now
            if buffer := self._acquirer.try_fetch(timeout=1e-3, is_raw=True):
                return buffer
            if self._counts["incomplete"] >= spoiled:
                raise MissedFrameError(
                    "the camera's frames arrive incomplete",
                    "give it a port of its own; on GigE, lower GevSCPSPacketSize or raise GevSCPD in camera.nodes",
                )
            time.sleep(_POLL_SECONDS)
        return None

    def _count_gap(self, frame_id: int | None) -> None:
        if frame_id is not None and self._last_id is not None:
            self._counts["lost"] += max(frame_id - self._last_id - 1, 0)
        self._last_id = frame_id

    def _decode(self, buffer: Any, expected: PixelFormat, shape: Shape) -> Array:
        """By the buffer's own format, which may be packed otherwise than was asked."""
        code = _optional(buffer, "pixel_format", None)
        name = expected.name if code is None else self._format_names.get(code, f"0x{code:08X}")
        found = PixelFormat.named(name)
        size = (_optional(buffer, "height", 0) or shape[0], _optional(buffer, "width", 0) or shape[1])
        if found is None or (found.bits, found.bayer, size) != (expected.bits, expected.bayer, shape):
            raise DeviceError(
                f"the camera sent {size} pixels of {name} in place of {shape} of {expected.name}",
                "try another camera.pixel_format",
            )
        data = np.frombuffer(buffer.raw_buffer, np.uint8)[: _optional(buffer, "size_filled", 0) or None]
        return found.decode(data[_optional(buffer, "image_offset", 0) :], shape, _optional(buffer, "padding_x", 0))
