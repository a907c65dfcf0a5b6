"""The live view. It asks for each frame once the last has come, so no frame is ever queued."""

from collections import deque
from functools import partial
from math import inf, pi, sin
from pathlib import Path
from time import monotonic

import numpy as np
from PyQt6.QtCore import QSignalBlocker, Qt, QTimer, pyqtSignal
from PyQt6.QtWidgets import QWidget

from optibench.core.types import Roi
from optibench.gui.controls import button, check, choice, column, enable, narrow, number, offer, row, toggle
from optibench.gui.lab import Lab
from optibench.gui.panels.finder import Finder, Readouts
from optibench.gui.panels.stage import StageRow
from optibench.workflows.lab import live
from optibench.workflows.lab.session import Facts
from optibench.workflows.lab.viewfinder import Glance

_FRAME_SECONDS = 1 / 50  # at least, so that a fast camera leaves the processor to others
_READ_EVERY = 0.1  # figures that change faster cannot be read
_WOBBLE_SECONDS = 1.5
_LEAST_CROP, _AROUND_SPOT = 16, 336  # sensor pixels
_LIGHTS = {"Point source": "source", "Test card": "card", "Room": "room", "Dark": "dark"}


class LivePanel(QWidget):
    shown = pyqtSignal(object)

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self.finder, self.readouts = lab, Finder(), Readouts()
        self.roi: Roi | None = None
        self._seen: Glance | None = None
        self._track = deque[tuple[float, tuple[float, float] | None]](maxlen=200)
        self._asked_at, self._read_at, self._awaited = -inf, -inf, False
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._ask)

        self.watch = toggle("Live", "Turn the chosen light on, and watch", self._switch, "F5")
        self.light = choice(_LIGHTS, "What the camera sees. The test card is on the screen.")
        self.light.currentIndexChanged.connect(self.readouts.clear)
        self.log = check("Log", "A logarithmic grey scale, which shows faint wings", True)
        self.cuts = check("Cuts", "The row and the column through the centroid", True)
        self.snapshot = button("Snapshot", "Keep a raw frame as a run", self._snap, "F6")
        self.exposure = number("ms", "Exposure in milliseconds", (0, 1e4), 1, 3)
        self.exposure.setStepType(self.exposure.StepType.AdaptiveDecimalStepType)
        self.automatic = check("Auto", "Keep the brightest pixel high in the range, within 100 ms", True)
        self.automatic.toggled.connect(self._update)
        self.gain = number("", "In the camera's unit, mostly dB. It holds for this view alone.", (0, 0), 0, 1)
        self.crop = toggle(
            "Crop", "The ROI: read out only what is zoomed in on, or else the spot. That is faster.", self._crop
        )
        tip = "Swing the defocus. If the spot walks, the beam misses the mirror's centre; put a 10 mm stop there."
        self.wobble = toggle("Wobble", tip, lambda on: self._track.clear(), "F7")
        self.swing = number("µm", "The wobble's defocus, in µm RMS each way", (0.01, 2), 0.3)
        self.stage = StageRow(lab, self.light.currentData)
        narrow(self.crop, self.wobble, self.watch)
        self.setLayout(
            layout := column(
                row(self.watch, (self.light, 1), self.log, self.cuts, self.snapshot),
                (self.finder, 7),
                (self.readouts, 2),
                row("Exposure", (self.exposure, 3), self.automatic, "Gain", (self.gain, 2), self.crop),
                row(self.wobble, (self.swing, 1), (self.stage, 3)),
            )
        )
        layout.setContentsMargins(5, 5, 5, 5)
        lab.calibrated.connect(self._learn)
        lab.changed.connect(self._update)
        lab.stopped.connect(self._halt)
        lab.cleared.connect(self._clear)
        lab.bench.told.connect(self._hear)

    def _learn(self, facts: Facts) -> None:
        self.exposure.setRange(*(limit * 1e3 for limit in facts.camera.exposure_limits))
        self.gain.setRange(*facts.gain_limits)
        self.gain.setValue(facts.gain)
        offer(self.light, {text: light for text, light in _LIGHTS.items() if facts.has_screen or light != "card"})

    def _clear(self) -> None:
        self._seen = None
        self.finder.clear()
        self.readouts.clear()
        self.crop.setChecked(False)

    def _update(self) -> None:
        ready = self._lab.ready
        enable(ready, self.watch, self.snapshot)
        enable(ready and self._lab.watching, self.wobble)
        enable(not self.automatic.isChecked(), self.exposure)
        if not (self._lab.watching or self._lab.bench.doing):
            self.readouts.outdate()
        self._ask()

    def _switch(self, on: bool) -> None:
        self._lab.watching = on
        self._track.clear()
        if on:
            self.readouts.clear()
        else:
            self.wobble.setChecked(False)
            if self._lab.facts and not self._lab.broken:
                self._lab.bench.submit(live.darken)
        self._update()

    def _halt(self) -> None:
        """The bench is being made safe by someone else."""
        with QSignalBlocker(self.watch):
            self.watch.setChecked(False)
        self.wobble.setChecked(False)
        self._lab.watching = False
        self._update()

    def _shot(self) -> live.Shot:
        swing = self.swing.value() * 1e-6 * sin(2 * pi * monotonic() / _WOBBLE_SECONDS)
        wobble = swing if self.wobble.isChecked() else None
        return live.Shot(self.light.currentData(), self.exposure.value() * 1e-3, self.gain.value(), self.roi, wobble)

    def _ask(self) -> None:
        if self._lab.watching and self._lab.ready and not self._awaited:
            self._awaited, self._asked_at = True, monotonic()
            job = partial(live.look, shot=self._shot(), framing=self.finder.framing(self.log.isChecked()))
            self._lab.bench.submit(job, self._arrived, after=self._again)

    def _again(self) -> None:
        failed, self._awaited = self._awaited, False
        if failed:  # it failed or was stopped, and asking again would not help
            self.watch.setChecked(False)
        self._timer.start(max(round((self._asked_at + _FRAME_SECONDS - monotonic()) * 1e3), 0))

    def _arrived(self, seen: Glance) -> None:
        self._seen, self._awaited = seen, False
        if self.automatic.isChecked():
            self.exposure.setValue(live.next_exposure(seen) * 1e3)
        self._track.append((monotonic(), seen.spot and seen.spot.centre))
        self._draw(seen)
        self.shown.emit(seen)

    def _draw(self, seen: Glance) -> None:
        self.finder.put(seen, self.cuts.isChecked())
        if (self._lab.watching or self._lab.bench.doing) and monotonic() > self._read_at + _READ_EVERY:
            self._read_at = monotonic()
            self.readouts.put(seen, self._lab.bench.doing or self._remark())

    def _remark(self) -> str:
        recent = [(time, centre) for time, centre in self._track if time > monotonic() - 2 * _WOBBLE_SECONDS]
        if self.wobble.isChecked() and (centres := [centre for _, centre in recent if centre]):
            down, across = np.ptp(centres, 0)
            return f"walks {across:.1f} px in x, {down:.1f} in y"
        return f"{(len(recent) - 1) / (recent[-1][0] - recent[0][0]):.0f} frames a second" if len(recent) > 2 else ""

    def _hear(self, news: object) -> None:
        if isinstance(news, Glance):
            self._draw(news)

    def _crop(self, on: bool) -> None:
        visible, seen = self.finder.visible, self._seen
        if seen and seen.spot and visible == seen.roi:
            side = max(round(12 * seen.spot.radius), _AROUND_SPOT)
            visible = Roi.around((round(seen.spot.centre[0]), round(seen.spot.centre[1])), (side, side * 4 // 3))
            visible = visible.overlap(seen.roi)
        self.roi = visible if on and visible and min(visible.shape) >= _LEAST_CROP else None
        self.crop.setChecked(self.roi is not None)

    def _snap(self) -> None:
        self._lab.bench.submit(partial(live.snapshot, shot=self._shot(), stay_lit=self._lab.watching), self._snapped)

    def _snapped(self, file: Path) -> None:
        self._lab.say(f"Saved {file}")
        self._lab.recorded.emit(file)
