"""A lens: what it is, what the mirror can make of it, and what the mirror does make."""

from functools import partial
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QWidget

from optibench.core.lens import Conventions, Lens
from optibench.core.lens.formats import native
from optibench.core.mirror import plate
from optibench.core.mirror.voltages import headroom
from optibench.gui import dialogs
from optibench.gui.controls import button, check, choice, column, enable, narrow, number, readout, row, scrolling
from optibench.gui.lab import Lab
from optibench.gui.panels.portraits import Portraits
from optibench.gui.panels.segments import SegmentMap
from optibench.gui.panels.sliders import Sliders
from optibench.workflows.lab import shaping
from optibench.workflows.lab.drafts import unused_file
from optibench.workflows.lab.session import Posture

_AT_REST_MS = 400  # a slider that has stood still for so long gets its prediction
_METHODS = {"Fit as needed": None, "Fit wavefront": "wavefront", "Match blur": "mtf"}
_LENS_FILES = "JSON (*.json);;CSV (*.csv)"


class MirrorPanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self.sliders, self.map = lab, Sliders(), SegmentMap()
        self._exposed, self._unsaved, self._version = False, False, 0
        self.shown: shaping.Comparison | None = None
        self._name, self.state = readout(), readout("The volts to the nearer limit of the segment that has the fewest")
        self.portraits = Portraits()
        self._rest = QTimer(self)
        self._rest.setSingleShot(True)
        self._rest.timeout.connect(self._predict)

        opener = button("Open…", "Read a lens file, or drop one on the window. Nothing moves.", self._choose, "Ctrl+O")
        saver = button("Save…", "Write the lens as it is here", lambda: self._save(self.sliders.lens), "Ctrl+S")
        self.save_reachable = button("Save reachable…", "Write the lens that the mirror makes", self._save_reachable)
        self.method = choice(_METHODS, "By default the blur is matched if the wavefront is out of reach")
        self.method.currentIndexChanged.connect(self._outdate)
        self.load = button("Load", "Relax, put the lens on the mirror, and measure it", self._load, "F9", main=True)
        self.refine = check("Refine", "Correct the lens in closed loop as it is loaded")
        self.flat = button("Flat", "Load the shape that cancels the bench's own aberration", self._flatten, "F10")
        self.relax = button("Relax", "Erase the piezo's memory, and rest at mid-range", self._relax)
        self.follows = check(
            "Mirror follows", "Send the lens to the mirror, and again with each move of a slider", True
        )
        self.share = number("%", "The share of the lens that Scale keeps", (-1000, 1000), 80, 0)
        self.scale = button("Scale", "Multiply every term. Nothing moves.", self._scale)
        narrow(opener, saver, self.load, self.flat, self.relax, self.scale)
        left = column(
            self._name,
            (scrolling(self.sliders), 4),
            row(self.follows, None, self.scale, self.share),
            (self.map, 3),
            self.state,
        )
        top = row(opener, saver, self.save_reachable, None, self.method, self.refine, self.load, self.flat, self.relax)
        self.setLayout(column(top, (row((left, 1), (self.portraits, 2)), 1)))
        self.sliders.moved.connect(self._moved)
        self.follows.clicked.connect(self._follow)
        lab.cleared.connect(self._clear)
        lab.changed.connect(self._update)
        lab.calibrated.connect(self._outdate)
        lab.bench.told.connect(self._hear)
        kept = lab.memory.value("lens", "")
        self.put(Lens.from_reading(native.read(kept), Conventions()) if kept else self.sliders.lens)

    def open(self, file: Path) -> None:
        text = "The sliders have changes that are not saved."
        if self._unsaved and dialogs.ask(self, text, "Replace them", "Cancel") == "Cancel":
            return
        if read := dialogs.read_lens(self, file):
            self.put(read[0])
            self._unsaved = False

    def put(self, lens: Lens) -> None:
        """A whole lens reaches the mirror only when that is asked for, and not by the touch of a slider."""
        self.sliders.put(lens)
        self.follows.setChecked(self.follows.isChecked() and not lens.rms)
        self._outdate()

    def remember(self) -> None:
        self._lab.memory.setValue("lens", native.to_json(self.sliders.lens, Conventions()))

    def expose(self, exposed: bool) -> None:
        """Nothing is computed for a panel that is out of sight."""
        self._exposed = exposed
        self._predict()

    def _update(self) -> None:
        ready, facts = self._lab.ready, self._lab.facts
        enable(ready, self.relax)
        enable(ready and facts and not facts.uncalibrated, self.load, self.flat)
        enable(not self._lab.bench.doing, self.sliders)
        enable(self.shown and self.shown.fit.designed == self.sliders.lens, self.save_reachable)

    def _outdate(self) -> None:
        """What is shown is of another lens or calibration now."""
        lens, self._version = self.sliders.lens, self._version + 1
        self._name.setText(f"{lens.name}: {lens.rms * 1e6:.3g} µm RMS")
        self._lab.desk.forget(shaping.preview)
        if self.shown:
            self._draw(self._version, None)
        self._rest.start(_AT_REST_MS)

    def _predict(self) -> None:
        if (facts := self._lab.facts) and self._exposed and not self.shown and not self._lab.bench.has(shaping.load):
            job = partial(shaping.preview, facts.twin, self.sliders.lens, self.method.currentData())
            self._lab.desk.call(job, partial(self._draw, self._version))

    def _moved(self) -> None:
        self._unsaved = True
        self._follow()
        self._outdate()

    def _follow(self) -> None:
        if self._lab.ready and self.follows.isChecked():
            self._lab.bench.submit(partial(shaping.follow, lens=self.sliders.lens))

    def _load(self, lens: Lens | None = None) -> None:
        self._outdate()
        options = {"method": self.method.currentData(), "refined": self.refine.isChecked()}
        job = partial(shaping.load, lens=lens or self.sliders.lens, **options)
        then = partial(self._loaded, self._version)
        self._lab.bench.submit(job, then, after=self._predict, title="Loading the lens")

    def _loaded(self, version: int, found: shaping.Comparison) -> None:
        self._draw(version, found)
        self.follows.setChecked(found.fit.designed == self.sliders.lens)

    def _flatten(self) -> None:
        self._load(Lens({}, "flat"))

    def _relax(self) -> None:
        self._lab.bench.submit(shaping.relax, title="Relaxing")

    def _scale(self) -> None:
        self.put(self.sliders.lens.scaled(self.share.value() / 100))

    def _choose(self) -> None:
        if file := dialogs.choose_file(self, "Open a lens", self._lab.folder, dialogs.LENSES):
            self.open(file)

    def _save(self, lens: Lens) -> None:
        start = unused_file(self._lab.folder / "lens.json")
        if file := dialogs.choose_target(self, "Save the lens", start, _LENS_FILES):
            lens.save(file)
            self._unsaved &= lens != self.sliders.lens
            self._lab.say(f"Saved {file}")

    def _save_reachable(self) -> None:
        if self.shown:
            self._save(self.shown.fit.reachable)

    def _draw(self, version: int, found: shaping.Comparison | None) -> None:
        if version == self._version:
            self.shown = found
            self.portraits.put(found)
            self._update()

    def _clear(self) -> None:
        self._outdate()
        self.map.put(None, plate.VOLTS)
        self.state.setText("\n")

    def _hear(self, news: object) -> None:
        if isinstance(news, Posture) and (facts := self._lab.facts):
            volts, limits = np.array(news.volts), facts.twin.mirror.limits
            room = headroom(volts, limits)
            saturated = ", ".join(map(str, np.flatnonzero(room == 0) + 1))
            self.map.put(volts, limits)
            left = f"saturated: {saturated}" if saturated else f"headroom {room.min():.0f} V"
            name = news.lens.name if news.lens else "no lens"
            self.state.setText(f"On the mirror: {name}\n{volts.min():.0f} to {volts.max():.0f} V; {left}")
