"""A GenTL producer of our own, with no network in it. A C shim exports the names, and all the logic is here."""

import ctypes
import functools
import shutil
import struct
import time
import traceback
from collections import deque
from dataclasses import dataclass, field

from standins import build, features
from standins.camera import FORMAT_CODES

NOT_IMPLEMENTED, IN_USE, DENIED, IO, TIMEOUT = -1003, -1004, -1005, -1010, -1011
SYSTEM, INTERFACE, DEVICE, REMOTE, STREAM, EVENT, BUFFER = (kind << 16 for kind in range(1, 8))
"""A handle is its kind plus the index of its camera, or of its buffer."""
_XML_ADDRESS = 0x100000
_STRING, _INT32, _UINT64, _BOOL, _SIZE = 1, 5, 8, 11, 12

EXPORTS = """GCInitLib GCCloseLib GCGetInfo GCGetLastError GCGetPortInfo GCGetNumPortURLs GCGetPortURLInfo GCReadPort
GCWritePort TLOpen TLClose TLUpdateInterfaceList TLGetNumInterfaces TLGetInterfaceID TLOpenInterface IFClose IFGetInfo
IFUpdateDeviceList IFGetNumDevices IFGetDeviceID IFGetDeviceInfo IFOpenDevice DevClose DevGetInfo DevGetPort
DevGetNumDataStreams DevGetDataStreamID DevOpenDataStream DSClose DSGetInfo DSAnnounceBuffer DSRevokeBuffer
DSQueueBuffer DSFlushQueue DSStartAcquisition DSStopAcquisition DSGetBufferInfo GCRegisterEvent EventGetInfo
EventGetData EventFlush GCGetPortURL GCUnregisterEvent GCReadPortStacked GCWritePortStacked EventGetDataInfo EventKill
TLGetInfo TLGetInterfaceInfo IFGetParentTL DevGetParentIF DSGetParentDev DSAllocAndAnnounceBuffer
DSAnnounceCompositeBuffer DSGetBufferID DSGetBufferChunkData DSGetNumBufferParts DSGetBufferPartInfo DSGetNumFlows
DSGetFlowInfo DSGetNumBufferSegments DSGetBufferSegmentInfo""".split()  # noqa: SIM905
_Dispatch = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32, *[ctypes.c_uint64] * 7)


@functools.cache
def _shim():
    declared, passed = ", ".join(f"word {name}" for name in "abcdefg"), ", ".join("abcdefg")
    lines = ["typedef unsigned long long word;", f"int (*dispatch)(int index, {declared});"]
    for index, name in enumerate(EXPORTS):
        lines.append(f"int {name}({declared}) {{ return dispatch ? dispatch({index}, {passed}) : -1002; }}")
    source = build.folder() / "shim.c"
    source.write_text("\n".join(lines))
    return build.compile_library("shim.so", source, "-Wl,-Bsymbolic")


def _put(address, layout, *values):
    if address:
        data = struct.pack(layout, *values)
        ctypes.memmove(address, data, len(data))


def _answer(value, kind_at, out, size_at):
    """An info call, which comes with a null buffer to ask for the size. A number is `(type, value)`."""
    if value is None:
        return NOT_IMPLEMENTED
    if isinstance(value, str):
        kind, data = _STRING, value.encode() + b"\0"
    else:
        kind, number = (_BOOL, value) if isinstance(value, bool) else value
        data = struct.pack({_INT32: "<i", _BOOL: "<?"}.get(kind, "<Q"), number)
    _put(kind_at, "<i", kind)
    _put(out, f"{len(data)}s", data)
    _put(size_at, "<Q", len(data))
    return 0


@dataclass
class _Stream:
    free: deque = field(default_factory=deque)
    filled: deque = field(default_factory=deque)
    on: bool = False


@dataclass
class _Buffer:
    address: int
    size: int
    user: int
    shot: object = None
    filled: int = 0


class Producer:
    """`file` is the `.cti`. `reports` holds the optional facts that it can tell, and a test may remove them."""

    def __init__(self, file, *cameras):
        self.file, self.cameras = shutil.copy(_shim(), file), cameras
        self.reports = {"size", "padding", "format", "frame id", "awaiting"}
        self.awaiting_is_zero = False
        self.open, self.crashes, self.seconds = False, [], 0.0
        self._listed, self._opened, self._streams, self._buffers, self._announced = [], set(), {}, {}, 0
        self._callback = _Dispatch(self._dispatch)
        self._pointer = ctypes.c_void_p.in_dll(ctypes.CDLL(self.file), "dispatch")
        self._pointer.value = ctypes.cast(self._callback, ctypes.c_void_p).value

    def close(self):
        self._pointer.value = None
        assert not self.crashes, self.crashes[0]

    def table(self):
        return {"driver": "genicam", "producer": str(self.file)}

    def _dispatch(self, index, *words):
        began = time.perf_counter()
        try:
            method = getattr(self, EXPORTS[index], None)
            return NOT_IMPLEMENTED if method is None else method(*words[: method.__code__.co_argcount - 1]) or 0
        except Exception:
            self.crashes.append(traceback.format_exc())
            return -1001
        finally:
            self.seconds += time.perf_counter() - began

    def _camera(self, handle):
        return self.cameras[handle & 0xFFFF]

    def _named(self, address):
        return next(i for i, camera in enumerate(self.cameras) if f"id-{camera.serial}" == _text(address))

    # The library, its one system and its one interface

    def GCInitLib(self):
        was_open, self.open = self.open, True
        return IN_USE * was_open

    def GCCloseLib(self):
        self.open = False
        self._opened.clear()

    def GCGetInfo(self, command, kind, out, size):
        facts = dict.fromkeys(range(8), "StandIn") | {4: "Custom", 8: (_INT32, 0), 9: (6, 1), 10: (6, 5)}
        return _answer(facts.get(command & 0xFFFFFFFF), kind, out, size)

    def GCGetLastError(self, code, out, size):
        _put(code, "<i", IO)
        return _answer("the stand-in refused", 0, out, size)

    def TLOpen(self, out):
        _put(out, "<Q", SYSTEM)

    def TLClose(self):
        pass

    IFClose = EventFlush = TLUpdateInterfaceList = TLClose

    def TLGetNumInterfaces(self, system, out):
        _put(out, "<I", 1)

    GCGetNumPortURLs = DevGetNumDataStreams = TLGetNumInterfaces

    def TLGetInterfaceID(self, system, index, out, size):
        return _answer("only", 0, out, size)

    DevGetDataStreamID = TLGetInterfaceID

    def TLOpenInterface(self, system, name, out):
        _put(out, "<Q", INTERFACE)

    def IFGetInfo(self, interface, command, kind, out, size):
        return _answer({0: "only", 1: "only", 2: "Custom"}.get(command & 0xFFFFFFFF), kind, out, size)

    def IFUpdateDeviceList(self):
        self._listed = [camera for camera in self.cameras if not camera.unplugged]

    def IFGetNumDevices(self, interface, out):
        _put(out, "<I", len(self._listed))

    def IFGetDeviceID(self, interface, index, out, size):
        return _answer(f"id-{self._listed[index & 0xFFFFFFFF].serial}", 0, out, size)

    # Devices and their ports

    def IFGetDeviceInfo(self, interface, name, command, kind, out, size):
        return self.DevGetInfo(self._named(name), command, kind, out, size)

    def DevGetInfo(self, device, command, kind, out, size):
        serial = self._camera(device).serial
        facts = {0: f"id-{serial}", 1: "optibench", 2: "StandIn", 3: "Custom", 4: serial, 5: (_INT32, 1), 7: serial}
        return _answer(facts.get(command & 0xFFFFFFFF), kind, out, size)

    def IFOpenDevice(self, interface, name, flags, out):
        index = self._named(name)
        if self.cameras[index].held or index in self._opened:
            return DENIED
        self._opened.add(index)
        return _put(out, "<Q", DEVICE + index)

    def DevClose(self, device):
        self._opened.discard(device & 0xFFFF)

    def DevGetPort(self, device, out):
        _put(out, "<Q", device - DEVICE + REMOTE)

    def _xml(self, port):
        return features.describe(self._camera(port).features) if port & ~0xFFFF == REMOTE else features.description()

    def GCGetPortInfo(self, port, command, kind, out, size):
        facts = dict.fromkeys((0, 1, 2, 4, 11), "StandIn") | {3: "Custom", 12: "Device"}
        facts |= {5: True, 6: False, 7: True, 8: True, 9: False, 10: False}
        return _answer(facts.get(command & 0xFFFFFFFF), kind, out, size)

    def GCGetPortURLInfo(self, port, index, command, kind, out, size):
        url = f"local:standin.xml;{_XML_ADDRESS:X};{len(self._xml(port)):X}"
        return _answer({0: url}.get(command & 0xFFFFFFFF), kind, out, size)

    def GCReadPort(self, port, address, out, size):
        (count,) = struct.unpack("<Q", ctypes.string_at(size, 8))
        if address >= _XML_ADDRESS:
            return _put(out, f"{count}s", self._xml(port)[address - _XML_ADDRESS :])
        camera = self._camera(port)
        if camera.unplugged:
            return IO
        name, is_maximum = features.locate(camera.features, address)
        feature = camera.features[name]
        high = feature.high() if callable(feature.high) else feature.high
        return _put(out, "8s", feature.pack(high if is_maximum else camera.read(name)))

    def GCWritePort(self, port, address, data):
        camera = self._camera(port)
        if camera.unplugged:
            return IO
        self._deliver(port)
        name, _ = features.locate(camera.features, address)
        return camera.write(name, camera.features[name].unpack(ctypes.string_at(data, 8)))

    # Streams, buffers and their event

    def DevOpenDataStream(self, device, name, out):
        self._streams[device & 0xFFFF] = _Stream()
        _put(out, "<Q", device - DEVICE + STREAM)

    def DSClose(self, stream):
        del self._streams[stream & 0xFFFF]

    def _deliver(self, handle):
        stream, camera = self._streams.get(handle & 0xFFFF), self._camera(handle)
        while stream and stream.on and stream.free and not camera.unplugged and (shot := camera.next_frame()):
            self._buffers[stream.free[0]].shot = shot
            stream.filled.append(stream.free.popleft())
        return stream

    def DSGetInfo(self, stream, command, kind, out, size):
        facts = {0: "only", 9: False, 10: "Custom", 12: (_SIZE, 1), 13: (_SIZE, 1)}
        if command & 0xFFFFFFFF == 5 and "awaiting" in self.reports:
            facts[5] = (_SIZE, 0 if self.awaiting_is_zero else len(self._deliver(stream).filled))
        return _answer(facts.get(command & 0xFFFFFFFF), kind, out, size)

    def DSAnnounceBuffer(self, stream, address, size, user, out):
        self._announced += 1
        self._buffers[BUFFER + self._announced] = _Buffer(address, size, user)
        _put(out, "<Q", BUFFER + self._announced)

    def DSRevokeBuffer(self, stream, handle, address_at, user_at):
        buffer = self._buffers.pop(handle)
        _put(address_at, "<Q", buffer.address)
        _put(user_at, "<Q", buffer.user)

    def DSQueueBuffer(self, stream, handle):
        buffer = self._buffers[handle]
        ctypes.memset(buffer.address, 0xEE, buffer.filled)  # so that a view of a requeued buffer shows
        self._deliver(stream).free.append(handle)

    def DSFlushQueue(self, stream):
        self._streams[stream & 0xFFFF].free.clear()
        self._streams[stream & 0xFFFF].filled.clear()

    def DSStartAcquisition(self, stream):
        self._streams[stream & 0xFFFF].on = True

    def DSStopAcquisition(self, stream):
        self._streams[stream & 0xFFFF].on = False
        return IO * self._camera(stream).unplugged

    def DSGetBufferInfo(self, stream, handle, command, kind, out, size):
        buffer = self._buffers[handle]
        facts = {0: (10, buffer.address), 1: (_SIZE, buffer.size), 2: (10, buffer.user), 8: "Custom", 30: False}
        if shot := buffer.shot:
            facts |= {7: not shot.complete, 9: (_SIZE, buffer.filled), 19: (_SIZE, 1)}
            optional = {
                "size": {10: (_SIZE, shot.roi.width), 11: (_SIZE, shot.roi.height)},
                "padding": {14: (_SIZE, self._camera(stream).padding), 18: (_SIZE, 0)},
                "format": {20: (_UINT64, FORMAT_CODES[shot.format])},
                "frame id": {16: (_UINT64, shot.number)},
            }
            for name in self.reports & optional.keys():
                facts |= optional[name]
        return _answer(facts.get(command & 0xFFFFFFFF), kind, out, size)

    def GCRegisterEvent(self, source, kind, out):
        if source & ~0xFFFF != STREAM or kind & 0xFFFFFFFF != 1:
            return NOT_IMPLEMENTED
        return _put(out, "<Q", source - STREAM + EVENT)

    def EventGetInfo(self, event, command, kind, out, size):
        return _answer({0: (_INT32, 1), 3: (_SIZE, 16), 4: (_SIZE, 16)}.get(command & 0xFFFFFFFF), kind, out, size)

    def EventGetData(self, event, out, size, milliseconds):
        deadline = time.perf_counter() + milliseconds * 1e-3
        while not (stream := self._deliver(event)).filled:
            if time.perf_counter() >= deadline:
                return TIMEOUT
            time.sleep(1e-4)
        handle = stream.filled.popleft()
        buffer = self._buffers[handle]
        data = self._camera(event).data(buffer.shot)[: buffer.size]
        buffer.filled = len(data) if buffer.shot.complete else len(data) // 2
        ctypes.memmove(buffer.address, data, buffer.filled)
        _put(out, "<QQ", handle, buffer.user)
        return _put(size, "<Q", 16)


def _text(address):
    return ctypes.string_at(address).decode()
