"""Byte-level emulators of the KDC101 and the MFF101. Neither uses the APT library's codec."""

import struct
import time
from collections import deque

from standins.serial_line import SerialDevice

COUNTS_PER_MM = 34554.96
_COUNTS_PER_SPEED = 1 / (2048 / 6e6 * 65536)
FORWARD_LIMIT, MOTOR, HOMING, HOMED, MOTION_ERROR, ENABLED = 0x1, 0x100, 0x200, 0x400, 0x4000, 0x80000000
_POWERED = 0x10100000


class AptDevice(SerialDevice):
    """`messages` holds the id and the parameters, or payload, of all that it heard."""

    def __init__(self, model, serial, notes):
        self.model, self.serial, self._notes = model, serial, notes
        self.messages, self.interject, self._heard = [], deque(), b""
        super().__init__()

    def heard(self, message):
        return [data for number, data in self.messages if number == message]

    def hear(self, data):
        self._heard += data
        while len(self._heard) >= 6:
            message, length, to, source = struct.unpack_from("<HHBB", self._heard)
            size = 6 + (length if to & 0x80 else 0)
            if len(self._heard) < size:
                return
            whole, self._heard = self._heard[:size], self._heard[size:]
            assert (to & 0x7F, source) == (0x50, 0x01), whole.hex()
            self.messages.append((message, whole[6:] or whole[2:4]))
            while self.interject:
                self.say(self.interject.popleft())
            if message == 0x0005:
                facts = (self.serial, self.model.encode(), 16, bytes([11, 2, 2, 0]), self._notes.encode(), 3, 0, 1)
                self.long(0x0006, struct.pack("<l8sH4s60s3H", *facts))
            else:
                self.obey(*self.messages[-1])

    def short(self, message, first, second=0):
        self.say(struct.pack("<H4B", message, first, second, 0x01, 0x50))

    def long(self, message, payload):
        self.say(struct.pack("<HHBB", message, len(payload), 0x81, 0x50) + payload)


class Kdc101(AptDevice):
    """It starts with its channel off and a speed of 0. `haste` multiplies its speed; `moved(mm)` hears its place."""

    def __init__(self, mm=12.5, homed=True, serial=27000123, haste=25, moved=lambda mm: None):
        self.position, self.haste, self._moved = round(mm * COUNTS_PER_MM), haste, moved
        self.bits, self.current, self.speed = _POWERED | MOTOR | HOMED * homed, 0, 0.0
        self.end_of_travel = round(25 * COUNTS_PER_MM)
        self.announces_arrival, self.delay = True, 0.15  # before a motion starts, and shows in the status
        self._motion = None
        super().__init__("KDC101", serial, "KDC101 DC Servo Drive")

    def table(self):
        return {"driver": "kdc101", "port": self.port, "travel": ["0mm", "25mm"]}

    @property
    def mm(self):
        return self.position / COUNTS_PER_MM

    @property
    def moving(self):
        return self._motion is not None

    def obey(self, message, data):
        match message:
            case 0x0210:
                self.bits = self.bits | ENABLED if data[1] == 1 else self.bits & ~ENABLED
            case 0x0211:
                self.short(0x0212, 1, 1 if self.bits & ENABLED else 2)
            case 0x0411:
                self.long(0x0412, struct.pack("<Hl", 1, self.position))
            case 0x0413:
                self.speed = struct.unpack("<H3l", data)[3] * _COUNTS_PER_SPEED
            case 0x0414:
                self.long(0x0415, struct.pack("<H3l", 1, 0, 393, round(self.speed / _COUNTS_PER_SPEED)))
            case 0x0417:
                self.long(0x0418, struct.pack("<HH4lH", 1, 2, 3455, 0, 393, 1545963, 2))
            case 0x043B:
                self.long(0x043C, struct.pack("<Hl", 1, 864))
            case 0x0441:
                self.long(0x0442, struct.pack("<3Hll", 1, 2, 1, 772981, 34555))
            case 0x0443:
                self._start(0, COUNTS_PER_MM, homing=True)
            case 0x0453:
                self._start(struct.unpack("<Hl", data)[1], self.speed, homing=False)
            case 0x0465:
                self._halt()
                self.long(0x0466, self._status())
            case 0x0490:
                self.long(0x0491, self._status())

    def tick(self):
        if self._motion is None:
            return
        began, origin, target, speed, homing = self._motion
        if (seconds := time.perf_counter() - began) < 0:
            return
        self.bits = self.bits & ~(0x30 | FORWARD_LIMIT) | (0x10 if target > origin else 0x20)
        if homing:
            self.bits = self.bits & ~HOMED | HOMING
        gone = min(round(seconds * speed * self.haste), abs(target - origin))
        self.position = min(origin + gone * (1 if target > origin else -1), self.end_of_travel)
        if self.position == target:
            self.position -= 2  # as in both recordings
            self.bits |= HOMED * homing
            self._halt()
            if self.announces_arrival:
                self.short(0x0444, 1) if homing else self.long(0x0464, self._status())
        elif self.position == self.end_of_travel and target > origin:
            self.bits |= FORWARD_LIMIT
            self._halt()
        self._moved(self.mm)

    def _start(self, target, speed, homing):
        if self.bits & ENABLED:
            self._motion = (time.perf_counter() + self.delay, self.position, target, speed, homing)

    def _halt(self):
        self._motion, self.bits = None, self.bits & ~(0x30 | HOMING)

    def _status(self):
        return struct.pack("<HlhHL", 1, self.position, 0, self.current, self.bits)


class Mff101(AptDevice):
    """`position` is 1 or 2, and None on the way."""

    def __init__(self, serial=37000456, moved=lambda position: None):
        self.position, self.transit, self._moved, self._going = 2, 0.1, moved, None
        super().__init__("MFF002", serial, "APT Filter Flipper")

    def table(self):
        return {"driver": "mff101", "port": self.port, "settle": "10ms"}

    def obey(self, message, data):
        if message == 0x046A and data[0] == 1:
            self.position, self._going = None, (time.perf_counter() + self.transit, data[1])
        elif message == 0x0429:
            self.long(0x042A, struct.pack("<HL", 1, ENABLED | (self.position or 0x10)))

    def tick(self):
        if self._going and time.perf_counter() >= self._going[0]:
            self.position, self._going = self._going[1], None
            self._moved(self.position)
            self.long(0x0464, struct.pack("<HlhHL", 1, 0, 0, 0, ENABLED | self.position))
