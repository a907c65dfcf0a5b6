"""The devices of a bench, moved safely: limits, settling, fresh frames and the safe state on every exit."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from optibench.core import devices
from optibench.core.bench.assembly import Assembly
from optibench.core.errors import DeviceError, InputError
from optibench.core.exits import on_every_exit, uninterrupted
from optibench.core.mirror.creep import Memory
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.mirror.voltages import checked_pattern
from optibench.core.operator import Operator, at_the_terminal
from optibench.core.records import Frame
from optibench.core.settings import BenchSettings
from optibench.core.types import Array, FilePath, Roi

_log = logging.getLogger(__name__)
_ARM_SETTLE = 20e-3  # the arms carry the whole mirror, and respond in about 5 ms
_LAST_FRAME_SECONDS = 15.0


class Rig:
    """Open it with `open`, in a `with` block. Every exit parks the mirror and darkens the lights."""

    def __init__(self, settings: BenchSettings, operator: Operator = at_the_terminal) -> None:
        self._assembly = assembly = Assembly(settings, operator)
        assembly.refuse_faults()
        self.settings, self.clock, self.simulated = settings, assembly.clock, bool(assembly.simulated)
        self.devices: dict[str, devices.Device] = assembly.devices
        self.mirror: devices.Mirror = assembly.devices["mirror"]
        self.camera: devices.Camera = assembly.devices["camera"]
        self.source: devices.Source = assembly.devices["source"]
        self.flipper: devices.Flipper = assembly.devices["flipper"]
        self.screen: devices.Screen = assembly.devices["screen"]
        self.stage: devices.Stage = assembly.devices["stage"]
        self.volts: Array | None = None
        """The pattern last written to the segments."""
        self.arm_volts: Array | None = None
        self.ask: Operator = assembly.context.ask
        self.frames_taken = 0
        self.last_frame: Frame | None = None
        self.memory = Memory(self.clock.now())
        self.settle, self.latency = settings.mirror.settle, settings.screen.latency
        """The waits for mirror and screen: as typed, or longer where a calibration measured so."""
        self._arms_relaxed, self._screen_lit, self._open = False, True, True
        self._view: devices.View | None = None
        self.position: float | None = None
        """Where the stage was last sent, once it has arrived."""
        self._guard, self._opener = ExitStack(), os.getpid()
        self._closer: threading.Thread | None = None
        self._writing, self._grabbing = threading.RLock(), threading.RLock()  # against a thread that closes it
        with ExitStack() as stack:  # each step of a shutdown runs even if an earlier one fails
            stack.callback(setattr, self, "_open", False)
            assembly.connect(stack)
            self._serials = {kind: device.serial for kind, device in self.devices.items()}
            with assembly.checking("safety"):  # what did connect is made safe, whatever is missing
                self.make_safe()
            assembly.refuse_faults()
            self._guard.enter_context(on_every_exit(self.close))
            stack.callback(self._await_frame)
            stack.callback(self.make_safe)
            self._shutdown = stack.pop_all()
        if assembly.mixture:
            _log.warning("%s; what it records is marked as simulated", assembly.mixture)

    @classmethod
    def open(cls, settings: FilePath | BenchSettings, operator: Operator = at_the_terminal) -> Self:
        """Connect every device, or name each that cannot be. `operator` does what no device can."""
        return cls(settings if isinstance(settings, BenchSettings) else BenchSettings.load(settings), operator)

    def close(self) -> None:
        """Safe to repeat. A second Ctrl-C does not cut it short, and other threads are refused from its start."""
        if os.getpid() != self._opener:  # a forked child does not own the devices
            return
        try:
            with uninterrupted():
                with self._writing:
                    self._closer = self._closer or threading.current_thread()
                if self._closer is threading.current_thread():
                    self._shutdown.close()
        finally:
            if not self._open:  # or else the end of the program tries again
                self._guard.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self.close()
        except DeviceError as fault:
            if error is None:
                raise
            _log.error("%s", fault)  # the error that ended the block says more than its consequence

    def make_safe(self) -> None:
        """Park the mirror, close the shutter and blank the screen: each whatever became of the others.

        It never waits for the operator.
        """
        self._check_open()
        steps: dict[str, tuple[Callable[[], None], str]] = {
            "mirror": (self.park, "the mirror could not be parked"),
            "source": (self.shut, "the source may still be on"),
            "screen": (lambda: self.show(None), "the screen could not be blanked"),
        }
        faults: list[str] = []

        def attempt(kind: str) -> None:
            step, failure = steps[kind]
            try:
                try:
                    step()
                except DeviceError:  # a cable that was pulled may be back
                    self._connect_again(kind)
                    step()
            except DeviceError as error:
                faults.append(f"{failure}: {error}")

        with uninterrupted(), ExitStack() as stack:
            for kind in reversed(steps):
                if kind in self.devices and self.devices[kind].wired:
                    stack.callback(attempt, kind)
        if faults:
            raise DeviceError(". Also, ".join(faults))

    def reconnect(self, kind: str) -> None:
        """Connect one device again after a fault. The bench is then as `make_safe` leaves it."""
        self._check_open()
        if kind not in self.devices:
            raise InputError(f"a bench has no {kind!r}; its devices are {', '.join(self.devices)}")
        self._connect_again(kind)
        self.make_safe()

    def recover(self) -> None:
        """After a fault: connect each device again that does not answer, and make the bench safe."""
        for kind, device in self.devices.items():
            try:
                device.status()
            except DeviceError:
                self._check_open()
                self._connect_again(kind)
        self.make_safe()

    def readings(self) -> dict[str, Any]:
        """The state of the devices, as it is kept with each frame. It does not wait for the stage."""
        found = {"volts": self.volts, "arm_volts": self.arm_volts, "stage_position_m": self.position}
        temperatures = {"camera_c": self.camera.temperature(), "mirror_c": self.mirror.temperature()}
        return found | temperatures | {"gain": self.camera.gain, "unix_time_s": time.time()}

    def identity(self) -> dict[str, Any]:
        """The settings and serial numbers that a calibration depends on."""
        found = self.settings.identity()
        for kind in self.devices:
            found |= self._assembly.identity(kind)
        return found

    def status(self) -> dict[str, dict[str, Any]]:
        """Each device's serial, settings and fresh readings, such as temperatures and lost frames."""
        self._check_open()
        return {kind: self._assembly.status(kind) for kind in self.devices}

    def set_voltages(self, volts: ArrayLike) -> None:
        """Check the whole pattern, write it, and wait for it to settle. Nothing is clipped."""
        self._write("segments", self._checked("segments", volts))

    def set_arms(self, volts: ArrayLike) -> None:
        """The same for the three tilt arms. `park` and `relax` return them to rest."""
        self._write("arms", self._checked("arms", volts))

    def park(self) -> None:
        """Go to the middle of the range, where the mirror is nominally flat."""
        self.set_voltages(np.full(SEGMENTS, np.mean(self.mirror.limits)))
        if self.mirror.arm_limits:
            relaxed = self._arms_relaxed
            self.set_arms(np.full(devices.ARMS, np.mean(self.mirror.arm_limits)))
            self._arms_relaxed = relaxed

    def relax(self, *, arms: bool = True) -> None:
        """Swing about the middle of the range ever less, which erases the piezo's memory."""
        self._check_open()
        parts: list[devices.Part] = ["arms"] if arms and self.mirror.arm_limits and not self._arms_relaxed else []
        parts.append("segments")
        steps = [(part, self._checked(part, volts)) for part in parts for volts in self.mirror.relaxation(part)]
        for part, pattern in steps:
            self._write(part, pattern)
        self._arms_relaxed |= arms

    def approach(self, volts: ArrayLike) -> None:
        """Relax, then go straight to a pattern, so that it gives one shape whatever came before."""
        pattern = self._checked("segments", volts)
        self.relax()
        self.set_voltages(pattern)

    def move_stage(self, position: float) -> None:
        self._check_open()
        self.stage.check(position)
        self.position = None
        self.stage.move_to(position)
        self.position = position

    def home_stage(self) -> None:
        """Drive the stage to the end of its travel, whatever the limits in the settings. Nothing else does this."""
        self._check_open()
        self.position = None
        self.stage.home()

    def light(self, *, source: bool) -> None:
        """Let the camera see the point source alone, or darkness."""
        picture = self.source.picture(self.screen.shape) if source else None
        self.show(picture)
        if source and picture is None:
            self.look_at("source")
        with self._writing if self.source.wired else nullcontext():
            self._check_open()
            self.source.set_on(source)

    def shut(self) -> None:
        """Close the source's shutter, if it has one. The operator is not asked, and the screen stays as it is."""
        with self._writing:
            self._check_open()
            if self.source.wired:
                self.source.set_on(False)

    def show(self, image: Array | None, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Put a full-screen image up or black, and wait until the camera sees it. `meanwhile` uses the wait."""
        self._check_open()
        shape = (*self.screen.shape, 3)
        if image is not None:
            if image.shape != shape or image.dtype != np.uint8:
                raise InputError(f"the screen takes uint8 of shape {shape}, not {image.dtype} of shape {image.shape}")
            self.look_at("scene")
        due = self.clock.now()
        if image is not None or self._screen_lit:
            self._screen_lit = True
            self.screen.show(np.zeros(shape, np.uint8) if image is None else image)
            due = self.clock.now() + self.latency
        meanwhile()
        self.clock.sleep(max(due - self.clock.now(), 0))
        self._screen_lit = image is not None

    def grab(self, exposure: float, roi: Roi | None = None, gain: float | None = None) -> Frame:
        """One raw frame, exposed wholly after the last change settled. It states the exposure that it got.

        A `gain` holds for this frame alone, since a calibration is of the gain in the settings.
        """
        self._check_open()
        info = self.camera.info
        roi = roi or info.sensor
        if roi.overlap(info.sensor) != roi or min(roi.shape) < 1:
            raise InputError(f"{roi} is not within the sensor's {info.shape[0]} × {info.shape[1]} pixels")
        shortest, longest = info.exposure_limits
        if not shortest <= exposure <= longest:
            raise InputError(f"an exposure of {exposure:g} s is outside the camera's {shortest:g} to {longest:g} s")
        least, most = self.camera.gain_limits
        if gain is not None and not least <= gain <= most:
            raise InputError(f"a gain of {gain:g} is outside the camera's {least:g} to {most:g}")
        with self._grabbing:
            self._check_open()
            self.frames_taken += 1
            self.camera.amplify(self.camera.gain if gain is None else gain)
            self.last_frame = self.camera.grab(roi, exposure)
            return self.last_frame

    def _await_frame(self) -> None:
        """A camera is not closed under another thread's exposure."""
        if self._grabbing.acquire(timeout=_LAST_FRAME_SECONDS):
            self._grabbing.release()

    def _write(self, part: devices.Part, pattern: Array) -> None:
        if part == "segments":
            self.volts = None
            with self._writing:
                self._check_open()
                self.mirror.set_voltages(pattern)
            self.memory.write(np.interp(pattern, self.mirror.limits, (-1, 1)), self.clock.now())
            self.clock.sleep(self.settle)
            self.volts = pattern
        else:
            self._arms_relaxed = False
            with self._writing:
                self._check_open()
                self.mirror.set_arms(pattern)
            self.clock.sleep(max(self.settle, _ARM_SETTLE))
            self.arm_volts = pattern

    def _checked(self, part: devices.Part, volts: ArrayLike) -> Array:
        self._check_open()
        if part == "segments":
            return checked_pattern(volts, "segment", SEGMENTS, self.mirror.limits)
        if self.mirror.arm_limits is None:
            raise DeviceError("this mirror has no tilt arms")
        return checked_pattern(volts, "arm", devices.ARMS, self.mirror.arm_limits)

    def look_at(self, view: devices.View) -> None:
        """Turn the flipper, if it is not there yet. `light` and `show` do this themselves."""
        self._check_open()
        if view != self._view:
            self._view = None
            self.flipper.select(view)
            self._view = view

    def _connect_again(self, kind: str) -> None:
        device, serial = self.devices[kind], self._serials[kind]
        self._arms_relaxed, self._screen_lit = False, True
        if self.flipper.wired:  # an operator's stays as it is, and nobody may be there to ask
            self._view = None
        device.close()
        device.connect()
        if device.serial != serial:
            found = device.serial
            device.close()
            raise DeviceError(f"the {kind} was {serial} and is now {found}", "plug the first one in again")

    def _check_open(self) -> None:
        if not self._open or self._closer not in (None, threading.current_thread()):
            raise DeviceError("the bench is closed", "open it again")
