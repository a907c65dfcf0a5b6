"""A bench that stays open from one job to the next."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import inf
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from optibench.core.bench import Bench
from optibench.core.bench.exposure import SATURATED
from optibench.core.bench.steering import glide
from optibench.core.devices import CameraInfo
from optibench.core.errors import DeviceError, OptibenchError
from optibench.core.lens import Lens
from optibench.core.operator import Operator
from optibench.core.records import Frame
from optibench.core.twin import Twin
from optibench.core.types import Array, Progress
from optibench.experiments.capture.control import Control
from optibench.workflows.doctor import Diagnosis, diagnose
from optibench.workflows.lab.viewfinder import Framing, glance

_log = logging.getLogger(__name__)
_READ_EVERY = 2.0  # seconds between temperatures, during a long job


class Facts(NamedTuple):
    """What holds until the bench is calibrated or opened again. `uncalibrated` says why the twin is nominal."""

    twin: Twin
    uncalibrated: str | None
    simulated: bool
    camera: CameraInfo
    gain: float
    gain_limits: tuple[float, float]
    stage_limits: tuple[float, float]
    has_screen: bool


class Posture(NamedTuple):
    """Where the bench stands. `lens` is None unless one is held."""

    volts: tuple[float, ...]
    position: float | None
    lens: Lens | None


class Vitals(NamedTuple):
    """One device's state."""

    kind: str
    serial: str
    temperature: float | None = None
    fault: str | None = None


class Session:
    """`tell` is given `Facts`, `Posture` and `Vitals` as they change, and whatever a job shows on its way.

    Attributes:
        light: What the live view last turned on.
        held: The lens on the mirror, and its drives.
        strayed_from: Where the stage stood before a calibration that did not end.
    """

    def __init__(self, progress: Progress, operator: Operator, tell: Callable[[object], None]) -> None:
        self._progress, self._operator, self.tell = progress, operator, tell
        self._bench: Bench | None = None
        self._posture: Posture | None = None
        self._shown: Frame | None = None
        self._read_at = -inf
        self.facts: Facts
        self.light: str | None = None
        self.wobbling = False
        self.strayed_from: float | None = None
        self.held: tuple[Lens, Array] | None = None
        self._paused, self._control = False, Control()

    @property
    def bench(self) -> Bench:
        if self._bench is None:
            raise DeviceError("no bench is connected", "open one")
        return self._bench

    @property
    def ceiling(self) -> float:
        """The level from which a pixel counts as saturated."""
        made = self.facts.twin.calibration
        return made.sensor.ceiling if made else SATURATED * self.facts.camera.full_scale

    def take(self) -> Bench:
        """The bench, for a job that moves the mirror and the lights as it sees fit."""
        self.light, self.held, self.wobbling = None, None, False
        return self.bench

    def connect(self, file: Path) -> Diagnosis:
        """Close any other bench, and open this one if the doctor finds no fault. A stage need not be homed yet."""
        try:
            self.close()
        except DeviceError as fault:
            _log.error("%s", fault)
        diagnosis = diagnose(file)
        if all(finding.where == "stage" for finding in diagnosis.findings if finding.level == "fault"):
            try:
                self._bench = Bench.open(file, self._operator)
            except OptibenchError as error:
                if diagnosis.ok:
                    diagnosis.add("bench", error)
            else:
                self.refresh()
                self.examine()
                self.locate()
        return diagnosis

    def close(self) -> None:
        if self._bench:
            bench, self._bench, self._posture, self.strayed_from = self.take(), None, None, None
            bench.close()

    def refresh(self) -> None:
        """Read the calibration again."""
        bench, why = self.bench, None
        bench.use(None)
        try:
            twin = bench.twin
        except OptibenchError as error:
            twin, why = Twin.nominal(bench.settings), str(error)
            twin = replace(twin, mirror=replace(twin.mirror, limits=bench.mirror.limits))
        camera = bench.camera.info, bench.camera.gain, bench.camera.gain_limits
        self.facts = Facts(twin, why, bench.simulated, *camera, bench.stage.limits, bench.screen.wired)
        self.tell(self.facts)

    def park(self) -> None:
        """The mirror alone, at once. A fault is left for `make_safe` to report."""
        if self._bench:
            with suppress(DeviceError):
                self.take().park()
            self._posture = None  # so that it is told also if the mirror was at rest
            self.report()

    def shut(self) -> None:
        """The same for the source's shutter."""
        with suppress(DeviceError):
            self.take().shut()

    def make_safe(self) -> None:
        if self._bench:
            self.take().make_safe()
            self.locate()

    def locate(self) -> None:
        """Find a stage whose move was cut short."""
        with suppress(DeviceError):  # it is not homed
            if self.bench.position is None:
                self.bench.position = self.bench.stage.position

    def pause(self, paused: bool) -> None:
        """Any thread may call this. It holds for the run that is under way, or else for the next."""
        self._paused = paused
        (self._control.pause if paused else self._control.resume)()

    def steer(self, control: Control) -> None:
        """Let `pause` act on this run."""
        self._control = control
        self.pause(self._paused)

    def recover(self) -> None:
        """Connect each device again that does not answer."""
        self.take().recover()
        self.refresh()
        self.examine()

    def after_fault(self) -> bool:
        """Make safe what can be, and say whether a device has to be connected again."""
        try:
            self.make_safe()
        except DeviceError as fault:
            _log.error("%s", fault)
        return bool(self.examine())

    def examine(self, thorough: bool = True) -> list[DeviceError]:
        """Tell each device's `Vitals`, and return their faults. Unless `thorough`, only temperatures are read."""
        self._read_at, faults = monotonic(), []
        for kind, device in self._bench.devices.items() if self._bench else ():
            try:
                if thorough:
                    device.status()
                if (temperature := device.temperature()) is not None or thorough:
                    self.tell(Vitals(kind, device.serial if device.wired else "", temperature))
            except DeviceError as error:
                self.tell(Vitals(kind, device.serial, fault=str(error)))
                faults.append(error)
        return faults

    def tend(self, thorough: bool) -> None:
        """Between jobs: look at the devices, and keep the mirror's shape from creeping."""
        for fault in self.examine(thorough):
            raise fault
        if self.held and self.bench.has_lens:
            self.bench.trim()
        elif self.held and not self.wobbling:
            glide(self.bench, self.facts.twin.mirror, self.held[1])

    def progress(self, task: str, done: int, total: int) -> None:
        """A long job is between two steps here, so the devices can be read."""
        self._progress(task, done, total)
        if self._bench:
            if monotonic() > self._read_at + _READ_EVERY:
                self.examine(thorough=False)
            if (frame := self._bench.last_frame) is not self._shown and frame:
                self._shown = frame
                self.tell(glance(frame, self.facts.camera, self.ceiling, Framing()))

    def report(self) -> None:
        """Tell the `Posture`, if it has changed. Any thread may call this."""
        with suppress(DeviceError):  # there is no bench, or its lens went just now
            bench, held = self.bench, self.held
            volts, lens = bench.volts, bench.loaded.designed if bench.has_lens else held and held[0]
            if volts is not None and (posture := Posture(tuple(volts.tolist()), bench.position, lens)) != self._posture:
                self._posture = posture
                self.tell(posture)
